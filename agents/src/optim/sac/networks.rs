//! SAC's policy and its two Q networks. The policy reads an observation and its task's latents, and they read the
//! action after those.

use quickpaw_envs::Spaces;
use quickpaw_nn::{Bound, Layout, Mlp, Var};

use super::SacSettings;
use crate::policy::Network;
use crate::policy::squashed::Draws;

/// If the latents gate the policy, they gate the Q networks too.
pub(crate) struct Networks {
    pub(super) actor: Mlp,
    pub actor_layout: Layout,
    critics: [Mlp; 2],
    pub critic_layout: Layout,
}

/// `min Q(a)` and `ln π(a)`, as columns.
pub(super) struct SoftValue<'g> {
    pub value: Var<'g>,
    pub log_density: Var<'g>,
}

impl Networks {
    pub fn new(settings: &SacSettings, policy: &Network, spaces: &Spaces) -> Self {
        let mlp = |layout: &mut Layout, prefix: &str, widths: &[usize], output_gain: f64| {
            let mlp = Mlp::new(layout, prefix, widths, output_gain);
            match &policy.mlp.gate {
                Some(gate) => mlp.gated(layout, &format!("{prefix}gate"), gate.columns.clone()),
                None => mlp,
            }
        };
        let mut actor_layout = Layout::default();
        let widths = [&policy.mlp.widths[..policy.layers()], &[2 * spaces.action_size()]].concat();
        let mut actor = mlp(&mut actor_layout, "", &widths, 0.03);
        actor.activation = policy.mlp.activation;
        let mut critic_layout = Layout::default();
        let widths = [&[policy.input_size() + spaces.action_size()], &settings.hidden[..], &[1]].concat();
        let critics = ["q1.", "q2."].map(|prefix| mlp(&mut critic_layout, prefix, &widths, 0.3));
        Self { actor, actor_layout, critics, critic_layout }
    }

    pub(super) fn values<'g>(&self, critics: Bound<'g>, inputs: Var<'g>) -> [Var<'g>; 2] {
        self.critics.each_ref().map(|critic| critic.apply(critics, inputs))
    }

    /// Values the action that the policy draws from `noise`.
    pub(super) fn soft_value<'g>(
        &self,
        actor: Bound<'g>,
        critics: Bound<'g>,
        inputs: Var<'g>,
        noise: Var<'g>,
    ) -> SoftValue<'g> {
        let draws = Draws::new(self.actor.apply(actor, inputs), noise);
        let [first, second] = self.values(critics, Var::concat(&[inputs, draws.actions]));
        SoftValue { value: first.minimum(second), log_density: draws.log_densities() }
    }
}
