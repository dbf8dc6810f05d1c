//! RL² (Duan et al. 2016; Wang et al. 2016). A GRU reads each transition, and keeps its state through a whole
//! trial. The policy and the value network see that state, and PPO trains all three together.

use quickpaw_nn::{Bound, Var};

use crate::belief::{Belief, BeliefSpec, Memory, Posterior, Replay, TrainedBy, read_gru};
use crate::learner::Method;

pub(super) fn method() -> Method {
    Method::with_belief("rl2", |table, spaces, layout| {
        let (gru, columns) = read_gru(table, spaces, layout)?;
        let span = table.count("span", 50, 2..=1_000_000)?;
        let value_weight = table.number("value_weight", 0.5, 0.0..=1000.0)?;
        Ok(Rl2(BeliefSpec {
            columns,
            explores: true,
            replay: Replay::Whole { capacity: 0, keep_share: 0.0 },
            trained_by: TrainedBy::Policy { span, value_weight },
            ..BeliefSpec::new(Memory::Gru(gru.clone()), gru.width)
        }))
    })
}

struct Rl2(BeliefSpec);

impl Belief for Rl2 {
    fn spec(&self) -> BeliefSpec {
        self.0.clone()
    }

    fn infer<'g>(&self, _params: Bound<'g>, state: Var<'g>, _noise: Var<'g>) -> Posterior<'g> {
        Posterior { latents: state, moments: None }
    }
}
