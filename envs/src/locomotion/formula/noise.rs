//! The noise on an episode's first state.

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::engine::State;
use crate::{Draw, Error, Settings};

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum ResetNoise {
    /// Each position and velocity is uniform within ± this.
    Within(f64),
    Drawn {
        qpos: Draw,
        qvel: Draw,
    },
}

impl ResetNoise {
    pub fn read(env: &mut Settings, default: Self) -> Result<Self, Error> {
        let expected =
            "a number from 0 to 100, or a draw each for `qpos` and `qvel`, such as { normal = [0, 0.1] }";
        env.checked("reset_noise", default, expected, |noise| match noise {
            Self::Within(reach) => (0.0..=100.0).contains(reach),
            Self::Drawn { qpos, qvel } => {
                [qpos, qvel].iter().all(|draw| draw.is_valid() && draw.suffixes().len() == 1)
            }
        })
    }

    pub fn add_to(&self, state: &mut State, rng: &mut impl Rng) {
        let positions = state.qpos.len();
        for (index, value) in state.qpos.iter_mut().chain(&mut state.qvel).enumerate() {
            *value += match self {
                Self::Within(reach) => reach * rng.random_range(-1.0..1.0),
                Self::Drawn { qpos, qvel } => if index < positions { qpos } else { qvel }.sample(rng)[0],
            };
        }
    }
}
