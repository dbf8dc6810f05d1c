//! A trained agent in one task, whose episodes the caller runs.
//!
//! No method has code for this. Its `adapt` runs as in an evaluation, on a collector that answers with
//! the caller's episodes in place of new ones.

use std::num::NonZeroUsize;
use std::sync::Arc;

use quickpaw_envs::{Error, Family, Outcome, Spaces, Stream, Task};

use crate::learner::Agent;
use crate::rollout::{Actor, Collector, Episode, Follower, Recorded, Slot, Transition, deliver};
use crate::workers::Workers;

/// An agent in one new task, in any simulator with the spaces that it was trained in.
///
/// Call [`Self::act`] and [`Self::observe`] in turn, and [`Self::adapt`] between episodes.
pub struct Trial {
    adapter: Adapter,
    /// The episodes of each adaptation step so far, and last those that have ended since.
    batches: Vec<Vec<Episode>>,
    /// With `Some`, the actor is the one that collects for the next step, and has room for so many episodes.
    exploring: Option<usize>,
    playing: Playing,
    /// The steps of the episode under way, or only the outcome of one that has ended.
    episode: Episode,
    /// What the policy drew for the step that has not been observed yet.
    drawn: Option<Vec<f32>>,
}

/// Gets actors out of an agent.
struct Adapter {
    agent: Box<dyn Agent>,
    family: Arc<dyn Family>,
    stream: Stream,
    /// The episodes of a batch in training.
    episodes: usize,
}

/// One episode twice, with drawn actions and with the likeliest, so that each step can take either.
type Followers<'a> = [Follower<'a>; 2];

self_cell::self_cell!(
    struct Playing {
        owner: (Actor, Spaces),
        #[covariant]
        dependent: Followers,
    }
);

impl Adapter {
    /// What the agent's `adapt` gives for `steps`, and the actor of the last batch that it asked for.
    fn replay(
        &self,
        batches: &[Vec<Episode>],
        steps: usize,
        next_episodes: usize,
    ) -> (Result<Vec<Actor>, Error>, Option<Actor>) {
        let mut collector =
            Collector::new(self.family.clone(), Workers::new(NonZeroUsize::MIN), self.episodes);
        collector.set_tasks(vec![(Task::new(0), self.stream)]);
        collector.recorded = Some(Recorded { batches: batches.to_vec(), next_episodes, last_actor: None });
        let actors = self.agent.adapt(&mut collector, steps, next_episodes);
        (actors, collector.recorded.and_then(|recorded| recorded.last_actor))
    }

    /// The actor after a step on each of `batches`. With `exploring`, the one that would collect so many
    /// episodes for another step.
    fn actor(&self, batches: &[Vec<Episode>], exploring: Option<usize>) -> Result<Actor, Error> {
        let steps = batches.len() + usize::from(exploring.is_some());
        match self.replay(batches, steps, exploring.unwrap_or(self.episodes)) {
            (Err(_), Some(asked)) if exploring.is_some() => Ok(asked),
            (actors, _) => (actors?.into_iter().nth(batches.len()))
                .ok_or_else(|| Error::Failed("the agent's `adapt` gave too few actors".into())),
        }
    }

    /// Whether the agent collects with the policies that it is tested with, as its `first` step shows.
    fn learns_from_own_episodes(&self, first: &[Vec<Episode>]) -> Result<bool, Error> {
        let (actors, asked) = self.replay(first, 1, self.episodes);
        Ok(actors?
            .first()
            .zip(asked)
            .is_none_or(|(tested, asked)| Arc::ptr_eq(&tested.behaviour, &asked.behaviour)))
    }

    /// Starts `episode` of the batch after `steps`, which is the actor's episode `place`.
    fn play(&self, actor: Actor, steps: usize, episode: usize, place: usize) -> Playing {
        let stream = Collector::batch_stream(self.stream, steps).at(episode);
        Playing::new((actor, self.family.spaces().clone()), |(actor, spaces)| {
            let slot = Slot::new(0, place, stream, actor.memory(0, place));
            [false, true].map(|mean_actions| Follower::new(actor, spaces, Slot { mean_actions, ..slot }))
        })
    }
}

impl Trial {
    /// Starts `agent` in a new task. It was trained in the spaces of `family`, on batches of `episodes`.
    /// `stream` decides its actions and its particles.
    ///
    /// # Errors
    /// If the agent's `adapt` fails.
    pub fn new(
        agent: Box<dyn Agent>,
        family: Arc<dyn Family>,
        episodes: NonZeroUsize,
        stream: Stream,
    ) -> Result<Self, Error> {
        let adapter = Adapter { agent, family, stream, episodes: episodes.get() };
        let exploring = Some(adapter.episodes);
        let playing = adapter.play(adapter.actor(&[], exploring)?, 0, 0, 0);
        Ok(Self {
            adapter,
            batches: vec![vec![]],
            exploring,
            playing,
            episode: Episode::default(),
            drawn: None,
        })
    }

    /// The spaces that the agent was trained in.
    pub fn spaces(&self) -> &Spaces {
        self.adapter.family.spaces()
    }

    /// The adaptation steps taken.
    pub fn steps(&self) -> usize {
        self.batches.len() - 1
    }

    /// An action within the bounds: a drawn one, or with `mean` the likeliest. A discrete action is one
    /// number, its index. After an episode's end, this starts the next.
    ///
    /// # Errors
    /// [`Error::Input`] if the observation has the wrong length, or it or the action is not finite.
    pub fn act(&mut self, observation: &[f32], mean: bool) -> Result<Vec<f32>, Error> {
        require_numbers("the observation", observation, self.spaces().observation_size)?;
        self.start_next_episode()?;
        let mut actions = self
            .playing
            .with_dependent_mut(|_, followers| followers.each_mut().map(|one| one.act(observation)));
        let mut action = std::mem::take(&mut actions[usize::from(mean)]);
        if !action.iter().all(|value| value.is_finite()) {
            return Err(Error::Input(
                "the action is not finite: an observation or a reward was too large".into(),
            ));
        }
        self.drawn = Some(action.clone());
        deliver(self.spaces(), &mut action);
        Ok(action)
    }

    /// Takes in one step, which ends its episode if it is `done`. The action need not be the agent's own.
    ///
    /// # Errors
    /// [`Error::Input`] if a part has the wrong length or is not finite, or if there is no such discrete
    /// action. The step is then left out.
    pub fn observe(
        &mut self,
        observation: &[f32],
        action: &[f32],
        reward: f32,
        next_observation: &[f32],
        done: bool,
    ) -> Result<(), Error> {
        let spaces = self.spaces().clone();
        require_numbers("the observation", observation, spaces.observation_size)?;
        require_numbers("the action", action, spaces.action_size())?;
        require_numbers("the reward", &[reward], 1)?;
        require_numbers("the next observation", next_observation, spaces.observation_size)?;
        if let Some(choices) = spaces.choices
            && (action[0].fract() != 0.0 || !(0.0..choices as f32).contains(&action[0]))
        {
            return Err(Error::Input(format!(
                "the action is {}: expected a whole number below {choices}",
                action[0]
            )));
        }
        if self.drawn.is_none() {
            self.act(observation, true)?;
        }
        // A policy gradient needs what was drawn, of which clipping has lost a part.
        let delivered = |drawn: &[f32]| {
            let mut action = drawn.to_vec();
            deliver(&spaces, &mut action);
            action
        };
        let drawn = self.drawn.take().filter(|drawn| delivered(drawn) == action).unwrap_or_else(|| {
            let scales = action.iter().zip(spaces.action_scales());
            scales
                .map(|(value, (offset, factor))| if factor > 0.0 { (value - offset) / factor } else { 0.0 })
                .collect()
        });
        let outcome = match done {
            false => Outcome::Continues,
            true if self.episode.rewards.len() + 1 < spaces.horizon => Outcome::Terminated,
            true => Outcome::Truncated,
        };
        let transition =
            Transition { observation, action: &delivered(&drawn), reward, next_observation, outcome };
        self.playing
            .with_dependent_mut(|_, followers| followers.iter_mut().for_each(|one| one.observe(transition)));

        self.episode.observations.extend_from_slice(observation);
        self.episode.actions.extend(drawn);
        self.episode.rewards.push(reward);
        self.episode.last_observation = next_observation.into();
        if done {
            self.end_episode(outcome);
        }
        Ok(())
    }

    /// Takes one adaptation step, on the episodes since the last. One that is under way ends here.
    ///
    /// With `explore`, the agent then acts as it does to collect for a further step. That differs from its
    /// adapted policy only where a method always learns from its prior. Such a method would misread its
    /// adapted policy's episodes, so they are dropped: no step is taken, and the result is `false`.
    ///
    /// # Errors
    /// [`Error::Input`] if no step has been observed since the last.
    pub fn adapt(&mut self, explore: bool) -> Result<bool, Error> {
        if !self.episode.rewards.is_empty() {
            self.end_episode(Outcome::Truncated);
        }
        if self.batches[self.steps()].is_empty() {
            return Err(Error::Input(
                "there is nothing to adapt to: expected `observe` to be called first".into(),
            ));
        }
        let exploring = explore.then_some(self.adapter.episodes);
        let is_usable =
            self.exploring.is_some() || self.adapter.learns_from_own_episodes(&self.batches[..1])?;
        let steps = self.steps() + usize::from(is_usable);
        let actor = self.adapter.actor(&self.batches[..steps], exploring)?;
        self.batches.truncate(steps);
        self.batches.push(vec![]);
        self.exploring = exploring;
        self.playing = self.adapter.play(actor, self.steps(), 0, 0);
        self.episode = Episode::default();
        self.drawn = None;
        Ok(is_usable)
    }

    /// The agent's belief after the latest step, if it has one: see [`crate::Acting::belief`].
    pub fn belief(&self) -> Option<Vec<f32>> {
        self.playing.borrow_dependent()[0].acting.belief(0)
    }

    /// The agent's particles after the latest step, if it has any.
    pub fn particles(&self) -> Option<Vec<Vec<f32>>> {
        self.playing.borrow_dependent()[0].acting.particles(0)
    }

    fn end_episode(&mut self, outcome: Outcome) {
        let ended = std::mem::replace(&mut self.episode, Episode { outcome, ..Episode::default() });
        let steps = self.steps();
        self.batches[steps].push(Episode { outcome, ..ended });
    }

    /// An ended episode stays until the next starts, so that its last belief can be read.
    fn start_next_episode(&mut self) -> Result<(), Error> {
        if self.episode.outcome == Outcome::Continues {
            return Ok(());
        }
        let steps = self.steps();
        let episode = self.batches[steps].len();
        let mut actor = self.playing.borrow_owner().0.clone();
        // Each exploring episode needs the particle that its replay will have. Adapted ones are taken in turn.
        if self.exploring == Some(episode) {
            actor = self.adapter.actor(&self.batches[..steps], Some(2 * episode))?;
            self.exploring = Some(2 * episode);
        }
        let place = episode % self.exploring.unwrap_or(self.adapter.episodes);
        self.playing = self.adapter.play(actor, steps, episode, place);
        self.episode = Episode::default();
        Ok(())
    }
}

fn require_numbers(what: &str, values: &[f32], count: usize) -> Result<(), Error> {
    if values.len() != count {
        return Err(Error::Input(format!("{what} has {} numbers: expected {count}", values.len())));
    }
    match values.iter().find(|value| !value.is_finite()) {
        Some(value) => Err(Error::Input(format!("{what} has {value}: expected finite numbers"))),
        None => Ok(()),
    }
}
