//! A trained agent in one task, whose episodes the caller runs.
//!
//! No method has code for this. It adapts as in an evaluation, on a collector that answers with the caller's
//! episodes in place of new ones.

use std::num::NonZeroUsize;
use std::sync::Arc;

use quickpaw_envs::{Error, Family, Outcome, Spaces, Stream, Task};

use crate::learner::{Adapted, Agent};
use crate::rollout::{Actor, Collector, Draws, Episode, Follower, Recorded, Slot, Transition, deliver};
use crate::workers::Workers;

/// An agent in one new task, in any simulator with the spaces that it was trained in.
///
/// Call [`Self::act`] and [`Self::observe`] in turn, and [`Self::adapt`] between episodes.
pub struct Trial {
    adapter: Adapter,
    /// The episodes that have ended since the last adaptation step.
    batch: Vec<Episode>,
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
    adapted: Adapted,
    /// The batches so far, if the agent is a user's own, whose `adapt` can only start from the first.
    kept: Vec<Vec<Episode>>,
    /// Whether episodes have the randomness of an evaluation's measured ones.
    is_tested: bool,
}

/// What came of asking an agent for its next step.
struct Attempt {
    adapted: Result<Adapted, Error>,
    /// The actor that it wanted that step's batch from.
    explorer: Option<Actor>,
    /// Whether that is the policy that it is tested with.
    learns_from_own_episodes: bool,
    starts_anew: bool,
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
    fn collector(family: &Arc<dyn Family>, stream: Stream, episodes: usize) -> Collector {
        let mut collector = Collector::new(family.clone(), Workers::new(NonZeroUsize::MIN), episodes);
        collector.set_tasks(vec![(Task::new(0), stream)]);
        collector
    }

    fn prior(
        agent: &dyn Agent,
        family: &Arc<dyn Family>,
        stream: Stream,
        episodes: usize,
    ) -> Result<Adapted, Error> {
        let actors = agent.adapt(&mut Self::collector(family, stream, episodes), 0, episodes)?;
        Ok(Adapted::prior(actors.into_iter().next().ok_or_else(too_few_actors)?))
    }

    /// The next step, on `batch`. Without one, it fails where the agent asks for so many `episodes`.
    fn attempt(&self, batch: Option<&[Episode]>, episodes: usize) -> Attempt {
        let steps = self.adapted.steps;
        let mut collector = Self::collector(&self.family, self.stream, self.episodes);
        collector.recorded = Some(Recorded {
            earlier: steps - self.kept.len(),
            batches: self.kept.iter().cloned().chain(batch.map(Vec::from)).collect(),
            next_episodes: episodes,
            last_actor: None,
        });
        let mut tested = self.adapted.actor.clone();
        let further = self.agent.adapt_further(&mut collector, &self.adapted, episodes);
        let starts_anew = further.is_none();
        let adapted = further.unwrap_or_else(|| {
            let actors = self.agent.adapt(&mut collector, steps + 1, episodes)?;
            let [before, after] =
                actors.get(steps..).and_then(<[_]>::first_chunk).ok_or_else(too_few_actors)?.clone();
            tested = before;
            Ok(self.adapted.then(after))
        });
        let explorer = collector.recorded.and_then(|recorded| recorded.last_actor);
        let learns_from_own_episodes =
            explorer.as_ref().is_none_or(|explorer| Arc::ptr_eq(&explorer.behaviour, &tested.behaviour));
        Attempt { adapted, explorer, learns_from_own_episodes, starts_anew }
    }

    /// The actor after the steps so far. With `exploring`, the one that would collect so many episodes for another.
    fn actor(&self, exploring: Option<usize>) -> Result<Actor, Error> {
        match exploring.map(|episodes| self.attempt(None, episodes)) {
            Some(Attempt { adapted: Err(cause), explorer, .. }) => explorer.ok_or(cause),
            _ => Ok(self.adapted.actor.clone()),
        }
    }

    /// Starts `episode` of the batch after `steps`, which is the actor's episode `place`.
    fn play(&self, actor: Actor, steps: usize, episode: usize, place: usize) -> Playing {
        let stream = match self.is_tested {
            true => Collector::test_stream(self.stream).at(episode),
            false => Collector::batch_stream(self.stream, steps).at(episode),
        };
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
        let episodes = episodes.get();
        let adapted = Adapter::prior(&*agent, &family, stream, episodes)?;
        let adapter = Adapter { agent, family, stream, episodes, adapted, kept: vec![], is_tested: false };
        let exploring = Some(episodes);
        let playing = adapter.play(adapter.actor(exploring)?, 0, 0, 0);
        Ok(Self { adapter, batch: vec![], exploring, playing, episode: Episode::default(), drawn: None })
    }

    /// Starts over, with the randomness of the evaluation's task that has `stream`.
    #[doc(hidden)]
    pub fn follow(&mut self, stream: Stream) -> Result<(), Error> {
        let adapter = &mut self.adapter;
        adapter.adapted = Adapter::prior(&*adapter.agent, &adapter.family, stream, adapter.episodes)?;
        adapter.stream = stream;
        adapter.kept.clear();
        adapter.is_tested = false;
        self.begin_batch(true)
    }

    /// Goes on as in the measured episodes of an evaluation.
    #[doc(hidden)]
    pub fn test(&mut self) -> Result<(), Error> {
        self.adapter.is_tested = true;
        self.begin_batch(false)
    }

    fn begin_batch(&mut self, explore: bool) -> Result<(), Error> {
        let exploring = explore.then_some(self.adapter.episodes);
        self.playing = self.adapter.play(self.adapter.actor(exploring)?, self.steps(), 0, 0);
        self.exploring = exploring;
        self.batch.clear();
        self.episode = Episode::default();
        self.drawn = None;
        Ok(())
    }

    /// The spaces that the agent was trained in.
    pub fn spaces(&self) -> &Spaces {
        self.adapter.family.spaces()
    }

    /// The adaptation steps taken.
    pub fn steps(&self) -> usize {
        self.adapter.adapted.steps
    }

    /// An action within the bounds: a drawn one, or with `mean` the likeliest. A discrete action is one
    /// whole number. After an episode's end, this starts the next.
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
        let (low, high) = spaces.action_bounds[0];
        if spaces.choices.is_some() && (action[0].fract() != 0.0 || !(low..=high).contains(&action[0])) {
            return Err(Error::Input(format!(
                "the action is {}: expected a whole number from {low} to {high}",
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
        if self.batch.is_empty() {
            return Err(Error::Input(
                "there is nothing to adapt to: expected `observe` to be called first".into(),
            ));
        }
        let attempt = self.adapter.attempt(Some(&self.batch), self.adapter.episodes);
        let adapted = attempt.adapted?;
        let batch = std::mem::take(&mut self.batch);
        let is_usable = self.exploring.is_some() || attempt.learns_from_own_episodes;
        if is_usable {
            self.adapter.adapted = adapted;
            self.adapter.kept.extend(attempt.starts_anew.then_some(batch));
        }
        self.begin_batch(explore).map(|()| is_usable)
    }

    /// The agent's belief after the latest step, if it has one: see [`crate::Acting::belief`].
    pub fn belief(&self) -> Option<Vec<f32>> {
        self.playing.borrow_dependent()[0].acting.belief(0)
    }

    /// The agent's particles after the latest step, if it has any.
    pub fn particles(&self) -> Option<Vec<Vec<f32>>> {
        self.playing.borrow_dependent()[0].acting.particles(0)
    }

    /// So many draws of each of the task's values from the agent's posterior after the latest step. An agent without
    /// one gives none.
    pub fn posterior(&self, count: usize) -> Vec<Draws> {
        self.playing.borrow_dependent()[0].acting.posterior(0, count)
    }

    fn end_episode(&mut self, outcome: Outcome) {
        let ended = std::mem::replace(&mut self.episode, Episode { outcome, ..Episode::default() });
        self.batch.push(Episode { outcome, ..ended });
    }

    /// An ended episode stays until the next starts, so that its last belief can be read.
    fn start_next_episode(&mut self) -> Result<(), Error> {
        if self.episode.outcome == Outcome::Continues {
            return Ok(());
        }
        let steps = self.steps();
        let episode = self.batch.len();
        let mut actor = self.playing.borrow_owner().0.clone();
        // Each exploring episode needs the particle that its replay will have. Adapted ones are taken in turn.
        if self.exploring == Some(episode) {
            actor = self.adapter.actor(Some(2 * episode))?;
            self.exploring = Some(2 * episode);
        }
        let place = episode % self.exploring.unwrap_or(self.adapter.episodes);
        self.playing = self.adapter.play(actor, steps, episode, place);
        self.episode = Episode::default();
        Ok(())
    }
}

fn too_few_actors() -> Error {
    Error::Failed("the agent's `adapt` gave too few actors".into())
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
