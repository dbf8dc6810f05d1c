//! An agent with a belief as one function of an observation and a state: what [`super::filter`] does step by step.
//!
//! A call reads the step that led to its observation, and then acts. When an episode starts, the last observation of
//! the one before is not known, so its last step is read as if the observation had changed as in the step before.

use quickpaw_envs::{Error, Stream};
use quickpaw_nn::{Bound, Trace, Var};

use super::filter::Believing;
use super::{Memory, Posterior, SUMMARY, Steps, kalman};
use crate::data::Column;
use crate::policy::{Delivered, Port, Program, deliver_on_tape};
use crate::vector::standard_normals;

/// The rows of noise that stand for random draws, and are taken in turn.
const DRAWS: usize = 64;

/// Where the step that is being read lies.
pub(super) struct Clock<'g> {
    /// Its number in its episode, from 1; and that modulo some stride.
    pub steps: Var<'g>,
    pub beat: Var<'g>,
    /// The episodes before its own.
    pub episodes: Var<'g>,
    /// 1 if it is the last of its own.
    pub done: Var<'g>,
}

/// The parts of a state, which are all zero in a new task.
#[derive(Clone, Copy)]
struct State<T> {
    memory: T,
    latents: T,
    /// Of the last call: its observation, the change that led to that, and its action as a belief reads it.
    observation: T,
    change: T,
    action: T,
    /// The last reward that was read, and whether it was the same as the one before it.
    reward: T,
    is_steady: T,
    steps: T,
    beat: T,
    episodes: T,
    /// The episodes, modulo [`DRAWS`].
    turn: T,
}

impl<T> State<T> {
    fn parts(self) -> [T; 11] {
        let Self {
            memory,
            latents,
            observation,
            change,
            action,
            reward,
            is_steady,
            steps,
            beat,
            episodes,
            turn,
        } = self;
        [memory, latents, observation, change, action, reward, is_steady, steps, beat, episodes, turn]
    }

    fn map<U>(self, own: impl FnMut(T) -> U) -> State<U> {
        let [memory, latents, observation, change, action, reward, is_steady, steps, beat, episodes, turn] =
            self.parts().map(own);
        State { memory, latents, observation, change, action, reward, is_steady, steps, beat, episodes, turn }
    }
}

/// A `count` that may just have reached `period`, modulo that.
fn cycled(count: Var<'_>, period: usize) -> Var<'_> {
    count * (-count + (period as f64 - 0.5)).is_positive()
}

/// The row with this `index` of a `table` that has [`DRAWS`].
fn look_up<'g>(table: &[f32], index: Var<'g>) -> Var<'g> {
    let indices = index.graph().input(&Vec::from_iter((0..DRAWS).map(|at| at as f32)), DRAWS);
    (-(index - indices).square() + 0.25).is_positive().matmul(index.graph().input(table, table.len() / DRAWS))
}

fn identity(memory: Var<'_>, size: usize) -> Var<'_> {
    memory.graph().input(&Vec::from_iter((0..size * size).map(|at| f32::from(at % size == at / size))), size)
}

impl Believing {
    /// `maps` standardise the observations that the policy sees.
    pub(super) fn trace(&self, maps: &[(f32, f32)]) -> Result<Program, Error> {
        let spec = &self.filter.spec;
        let spaces = &self.filter.format.spaces;
        let sizes = State {
            memory: match spec.memory {
                Memory::Sums(size) => size,
                Memory::Gru(ref gru) => gru.width,
                Memory::Kalman(size) => size * (1 + size),
                Memory::Pools(_) => SUMMARY,
            },
            latents: spec.latents,
            observation: spaces.observation_size,
            change: spaces.observation_size,
            action: Column::size(&[Column::Action], spaces),
            reward: 1,
            is_steady: 1,
            steps: 1,
            beat: 1,
            episodes: 1,
            turn: 1,
        };
        let size = sizes.parts().iter().sum();
        let inputs = vec![
            Port::Row("observation", spaces.observation_size),
            Port::Number("reward"),
            Port::Number("first"),
            Port::Row("state", size),
        ];
        let mut outputs =
            vec![Port::action(spaces.action_size(), spaces.choices.is_some()), Port::Row("next_state", size)];
        if !spec.priors.is_empty() {
            outputs
                .extend(["posterior_mean", "posterior_std"].map(|name| Port::Row(name, spec.priors.len())));
        }
        let trace = Trace::record(&Vec::from_iter(inputs.iter().map(|port| port.width())), |inputs| {
            let mut start = 0;
            let state = sizes.map(|size| {
                start += size;
                inputs[3].columns(start - size..start)
            });
            self.define_call(maps, inputs[0], inputs[1], (inputs[2] - 0.5).is_positive(), state)
        });
        let cause =
            "this agent cannot be exported whole, since its belief takes numbers off the tape: give a task";
        Ok(Program { trace: trace.ok_or_else(|| Error::Input(cause.into()))?, inputs, outputs })
    }

    fn define_call<'g>(
        &self,
        maps: &[(f32, f32)],
        observation: Var<'g>,
        reward: Var<'g>,
        first: Var<'g>,
        state: State<Var<'g>>,
    ) -> Vec<Var<'g>> {
        let filter = &self.filter;
        let spaces = &filter.format.spaces;
        let graph = observation.graph();
        let params = graph.bind_frozen(&filter.params);
        let mut next = self.define_reading(params, observation, reward, first, state);

        // A robot's one long episode gets the median particle.
        let mut noise = standard_normals(DRAWS * filter.spec.latents, &mut Stream::new(0).rng());
        noise[..filter.spec.latents].fill(0.0);
        let memory = match filter.spec.memory {
            Memory::Sums(_) | Memory::Gru(_) => next.memory,
            Memory::Pools(pools) => pools.define_summary(next.memory),
            Memory::Kalman(size) => {
                let lessening = next.memory.columns(size..size * (1 + size)).reshape([size, size]);
                Var::concat(&[
                    next.memory.columns(0..size),
                    (lessening * identity(reward, size)).column_sums() + 1.0,
                ])
            }
        };
        let Posterior { latents, moments } = filter.belief.define(params, memory, look_up(&noise, next.turn));
        let is_held = (next.steps - 1.5).is_positive();
        next.latents =
            if filter.spec.within_episode { latents } else { is_held.select(state.latents, latents) };

        let rows = |pairs: Vec<(f32, f32)>| {
            let (offsets, factors): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            [offsets, factors].map(|row| graph.input(&row, row.len()))
        };
        let [means, factors] = rows(maps.into());
        let inputs = Var::concat(&[(observation - means) * factors, next.latents]);
        let mut outputs = self.policy.define(inputs).expect("one network serves all tasks");
        if spaces.choices.is_none() {
            let [offsets, factors] = rows(spaces.action_scales().collect());
            outputs = outputs * factors + offsets;
        }
        let Delivered { action, column } =
            deliver_on_tape(outputs, &spaces.action_bounds, spaces.choices.is_some());
        next.action = column;
        let moments = moments.filter(|_| !filter.spec.priors.is_empty());
        let mut all = vec![action, Var::concat(&next.parts())];
        all.extend(moments.into_iter().flat_map(|normal| [normal.mean, (normal.variance + 1e-30).sqrt()]));
        all
    }

    /// The `state` after the step that led to an `observation`, but for its latents and its action.
    fn define_reading<'g>(
        &self,
        params: Bound<'g>,
        observation: Var<'g>,
        reward: Var<'g>,
        first: Var<'g>,
        state: State<Var<'g>>,
    ) -> State<Var<'g>> {
        let filter = &self.filter;
        let spec = &filter.spec;
        let reward = if filter.format.sees_reward { reward } else { params.graph().input(&[0.0], 1) };
        let has_acted = state.steps.is_positive();
        let goes_on = has_acted * (-first + 1.0);
        let clock =
            Clock { steps: state.steps, beat: state.beat, episodes: state.episodes, done: has_acted * first };
        let change = goes_on.select(observation - state.observation, state.change);
        let rise = (state.steps - 1.5).is_positive() * (reward - state.reward);
        let has_risen = rise.is_positive() + (-rise).is_positive();
        let column = |column: &Column| match column {
            Column::Reward => reward,
            Column::Observation => state.observation,
            Column::Action => state.action,
            Column::Change => change,
            Column::RewardChange => rise,
            Column::Done => clock.done,
        };
        let mut steps =
            Steps::of_rows(&filter.format, Var::concat(&Vec::from_iter(spec.columns.iter().map(column))));
        let padding = standard_normals(DRAWS * spec.padding(), &mut Stream::new(1).rng());
        steps.padding = (spec.padding() > 0).then(|| look_up(&padding, clock.beat));
        let evidence = filter.belief.evidence(params, steps);

        let mut is_read = has_acted;
        let mut stride = DRAWS;
        let memory = match spec.memory {
            Memory::Sums(_) => state.memory + evidence * ((clock.steps - 1.0) * spec.step_decay().ln()).exp(),
            Memory::Gru(ref gru) => gru.apply(params, state.memory, evidence).rows(&[1]),
            Memory::Pools(pools) => {
                stride = pools.stride();
                is_read = is_read * pools.define_reads(state.memory, &clock, state.is_steady * has_risen);
                pools.define_add(state.memory, evidence)
            }
            // The state holds the covariance less the prior's.
            Memory::Kalman(size) => {
                let prior = identity(evidence, size);
                let mut mean = state.memory.columns(0..size);
                let mut covariance =
                    state.memory.columns(size..size * (1 + size)).reshape([size, size]) + prior;
                kalman::define_step(
                    &mut mean,
                    &mut covariance,
                    evidence.columns(0..1),
                    evidence.columns(1..1 + size),
                );
                Var::concat(&[mean, (covariance - prior).reshape([1, size * size])])
            }
        };
        State {
            memory: is_read.select(memory, state.memory),
            observation,
            change: change * goes_on,
            reward: reward * goes_on,
            is_steady: (-has_risen + 1.0) * goes_on,
            steps: clock.steps * goes_on + 1.0,
            beat: cycled(clock.beat * goes_on + 1.0, stride),
            episodes: clock.episodes + clock.done,
            turn: cycled(state.turn + clock.done, DRAWS),
            ..state
        }
    }
}
