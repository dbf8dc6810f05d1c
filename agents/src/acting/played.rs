//! An exported program in the environment, called as its user would call it.

use std::sync::Arc;

use quickpaw_envs::Spaces;

use crate::policy::Program;
use crate::rollout::{Acting, Actor, Behaviour, Episode, Slot, Transitions};
use crate::vector::{narrow, widen};

struct Played {
    program: Arc<Program>,
    spaces: Spaces,
}

impl Program {
    /// An actor that runs it in so many `tasks`.
    pub fn actor(self: &Arc<Self>, spaces: &Spaces, tasks: usize) -> Actor {
        Actor::new(Arc::new(Played { program: self.clone(), spaces: spaces.clone() }), tasks)
    }
}

impl Behaviour for Played {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        let size = self.program.inputs.get(3).map_or(0, |state| state.width());
        let memory =
            |slot: &Slot| if slot.memory.is_empty() { vec![0.0; 1 + size] } else { narrow(slot.memory) };
        let memories: Vec<_> = slots.iter().map(memory).collect();
        Box::new(Episodes { played: self, next: memories.clone(), memories, is_first: true })
    }
}

struct Episodes<'a> {
    played: &'a Played,
    /// For each slot, the last reward and then the state; and the same if its action is taken.
    memories: Vec<Vec<f32>>,
    next: Vec<Vec<f32>>,
    is_first: bool,
}

impl Acting for Episodes<'_> {
    fn act(&mut self, observations: &[f32], actions: &mut [f32]) {
        let Played { program, spaces } = self.played;
        let first = [f32::from(std::mem::take(&mut self.is_first))];
        let rows = observations
            .chunks_exact(spaces.observation_size)
            .zip(actions.chunks_exact_mut(spaces.action_size()));
        for ((memory, next), (observation, action)) in self.memories.iter().zip(&mut self.next).zip(rows) {
            let outputs = program.trace.run(&[observation, &memory[..1], &first, &memory[1..]]);
            next[1..].copy_from_slice(outputs.get(1).map_or(&[], |state| state));
            // The rollout scales it again.
            for ((action, own), (offset, factor)) in
                action.iter_mut().zip(&outputs[0]).zip(spaces.action_scales())
            {
                *action = if factor > 0.0 { (own - offset) / factor } else { 0.0 };
            }
        }
    }

    fn observe(&mut self, transitions: &Transitions) {
        for ((memory, next), transition) in self.memories.iter_mut().zip(&self.next).zip(transitions.iter()) {
            if let Some(step) = transition {
                memory.copy_from_slice(next);
                memory[0] = step.reward;
            }
        }
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        episode.memory = widen(&self.memories[slot]);
    }
}
