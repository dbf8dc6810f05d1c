//! The sizes and bounds of observations and actions.

/// What an agent sees and may do.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Spaces {
    /// Numbers in an observation.
    pub observation_size: usize,
    /// `(low, high)` of each action dimension. Actions are clipped to them before a step.
    pub action_bounds: Vec<(f32, f32)>,
    /// Steps after which an episode is truncated.
    pub horizon: usize,
    /// With discrete actions, how many there are. An action is then one whole number, from the low bound on.
    pub choices: Option<usize>,
    /// Whether a policy acts within ±1, which is then stretched over each finite pair of bounds.
    pub scales_actions: bool,
    /// How long a step takes, if the environment has a clock.
    pub step_seconds: Option<f64>,
    /// For each servo that holds a pose: the control that a policy acts about, and how far a scaled action reaches.
    #[doc(hidden)]
    pub action_centres: Vec<Option<(f32, f32)>>,
    /// The chance at each step that the task is drawn again.
    #[doc(hidden)]
    pub task_changes: f64,
}

impl Spaces {
    /// The baseline's regression grows with the cube of an observation's size.
    const MAX_SIZE: usize = 4096;

    /// Spaces with continuous actions.
    pub fn new(observation_size: usize, action_bounds: Vec<(f32, f32)>, horizon: usize) -> Self {
        Self {
            observation_size,
            action_bounds,
            horizon,
            choices: None,
            scales_actions: false,
            step_seconds: None,
            action_centres: vec![],
            task_changes: 0.0,
        }
    }

    /// Spaces in which an action is one of `choices`.
    pub fn discrete(observation_size: usize, choices: usize, horizon: usize) -> Self {
        Self {
            choices: Some(choices),
            ..Self::new(observation_size, vec![(0.0, choices as f32 - 1.0)], horizon)
        }
    }

    /// `(offset, factor)` of the map from what a policy draws to each action dimension.
    pub fn action_scales(&self) -> impl Iterator<Item = (f32, f32)> + Clone {
        self.action_bounds.iter().enumerate().map(|(index, &(low, high))| {
            // Some environments write the largest number for "no bound".
            let is_scaled = self.scales_actions && low.abs().max(high.abs()) < 1e30;
            match (self.choices, self.action_centres.get(index).copied().flatten()) {
                (Some(_), _) => (low, 1.0),
                (_, Some((centre, reach))) => (centre, if self.scales_actions { reach } else { 1.0 }),
                _ if is_scaled => (low / 2.0 + high / 2.0, high / 2.0 - low / 2.0),
                _ => (0.0, 1.0),
            }
        })
    }

    /// Says what makes these spaces unusable.
    pub(crate) fn fault(&self) -> Option<String> {
        let most = Self::MAX_SIZE;
        let sizes = [
            ("observation size", self.observation_size),
            ("action size", self.action_size()),
            ("number of choices", self.choices.unwrap_or(1)),
        ];
        let size = sizes.into_iter().find(|(_, size)| !(1..=most).contains(size));
        let bounds = self
            .action_bounds
            .iter()
            .find(|&&(low, high)| !(low <= high && low < f32::INFINITY && high > f32::NEG_INFINITY));
        (size.map(|(name, size)| format!("the {name} is {size}: expected 1 to {most}")))
            .or(bounds.map(|bounds| {
                format!("an action has the bounds {bounds:?}: expected a low end and then a high end")
            }))
            .or((self.horizon == 0).then(|| "the horizon is 0: expected at least 1".to_owned()))
    }

    /// Numbers in an action.
    pub fn action_size(&self) -> usize {
        self.action_bounds.len()
    }

    /// Clips one action, or several in a row, to the bounds.
    pub fn clip(&self, actions: &mut [f32]) {
        for (action, &(low, high)) in actions.iter_mut().zip(self.action_bounds.iter().cycle()) {
            *action = action.max(low).min(high);
        }
    }
}
