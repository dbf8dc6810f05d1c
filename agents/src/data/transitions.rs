//! A step as the models of a task read it: the reward, the observation, the action as the
//! environment got it, and the change of the observation. A discrete action is one-hot.

use quickpaw_envs::{Outcome, Spaces};

use crate::rollout::{Episode, Transition, deliver};

/// The numbers in a step's row.
pub(crate) fn transition_size(spaces: &Spaces) -> usize {
    1 + 2 * spaces.observation_size + spaces.choices.unwrap_or(spaces.action_size())
}

/// Appends the row of a `transition`, or zeros for a slot that has none.
pub(crate) fn write_transition(spaces: &Spaces, transition: Option<Transition>, rows: &mut Vec<f32>) {
    let Some(Transition { observation, action, reward, next_observation, .. }) = transition else {
        return rows.resize(rows.len() + transition_size(spaces), 0.0);
    };
    rows.push(reward);
    rows.extend(observation);
    match spaces.choices {
        Some(choices) => rows.extend((0..choices).map(|choice| f32::from(choice == action[0] as usize))),
        None => rows.extend(action),
    }
    rows.extend(next_observation.iter().zip(observation).map(|(after, before)| after - before));
}

/// Appends the row of one `step` of a recorded episode.
pub(crate) fn write_step(spaces: &Spaces, episode: &Episode, step: usize, rows: &mut Vec<f32>) {
    let mut action = episode.actions[step * spaces.action_size()..][..spaces.action_size()].to_vec();
    deliver(spaces, &mut action);
    let transition = Transition {
        observation: episode.observation(step),
        action: &action,
        reward: episode.rewards[step],
        next_observation: episode.observation(step + 1),
        outcome: if step + 1 == episode.rewards.len() { episode.outcome } else { Outcome::Continues },
    };
    write_transition(spaces, Some(transition), rows);
}
