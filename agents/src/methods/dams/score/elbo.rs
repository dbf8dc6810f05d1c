//! Adds the rest of the ELBO (eq. 3) to the meta-objective, which stands for its log-likelihood.

use std::cell::OnceCell;

use quickpaw_bayes::MultiplicativeLayer;
use quickpaw_nn::{Device, Graph, Var};

use super::proposal::{ParticleInputs, Proposal};
use crate::backend::Surrogate;
use crate::optim::{MetaObjective, MetaProblem, Problem};
use crate::policy::MULTIPLICATIVE;
use crate::vector::{add_scaled, widen};

/// The terms are estimated from one adapted particle of each of this many tasks: they run on one thread.
const TASKS: usize = 4;

pub(super) struct Regularised<'a> {
    problem: &'a MetaProblem<'a>,
    proposal: &'a Proposal,
    clouds: &'a [ParticleInputs],
    parameters: &'a [f64],
    /// The terms at `parameters`, and their gradient.
    old: OnceCell<(f64, Vec<f64>)>,
}

impl<'a> Regularised<'a> {
    pub fn new(
        problem: &'a MetaProblem,
        proposal: &'a Proposal,
        clouds: &'a [ParticleInputs],
        parameters: &'a [f64],
    ) -> Self {
        Self {
            problem,
            proposal,
            clouds: &clouds[..TASKS.min(clouds.len())],
            parameters,
            old: OnceCell::new(),
        }
    }

    /// Hands the weighted terms at `parameters`, and the leaves that they depend on, to `read`.
    fn terms<T: Send>(&self, parameters: &[f64], read: impl FnOnce(&Graph, Var, &[Var]) -> T + Send) -> T {
        let policies = self.problem.after.policies;
        let clouds = self.clouds;
        let Proposal { settings, flow } = self.proposal;
        let dimensions = flow.dimensions;
        let width = flow.dimensions + flow.context;
        let inputs: Vec<_> = clouds.iter().flat_map(|cloud| &cloud.inputs[..width]).copied().collect();
        let offsets: Vec<_> = clouds.iter().flat_map(|cloud| &cloud.offsets[..dimensions]).copied().collect();
        let weight_blocks = policies.network.layout.shapes().len();
        let shapes = policies.network.layout.then(&self.proposal.layout()).shapes();
        Device::exact().run(|graph| {
            let leaves = graph.matrices(parameters, None, &shapes);
            let (weights, rest) = leaves.split_at(weight_blocks);
            let (flow_parameters, &[shift, probe, mean, spread]) =
                rest.split_last_chunk().expect("the proposal ends with these");

            let inputs = graph.matrix(&inputs, [clouds.len(), width]);
            let (flowed, log_density) = flow.sample(graph.bind_leaves(&flow.layout, flow_parameters), inputs);
            let particles = flowed * settings.particle_std
                + inputs.columns(dimensions..width).matmul(shift) * settings.learned_step
                + graph.matrix(&offsets, [clouds.len(), dimensions]);
            let log_density = log_density + -(dimensions as f64) * settings.particle_std.ln();

            let network = &policies.network;
            let weights = graph.bind_leaves(&network.layout, weights);
            let means = weights.weights(network.mlp.layers[MULTIPLICATIVE]);
            let noise = || graph.matrix(&widen(&policies.noise[0]), means.shape());
            let spread_of_weights = network.log_sigma.map(|block| [weights.weights(block), noise()]);
            let layer =
                MultiplicativeLayer { means, spread: spread_of_weights, auxiliary: [probe, mean, spread] };
            read(
                graph,
                layer.elbo_terms(particles, log_density).sum() * (settings.elbo_weight / clouds.len() as f64),
                &leaves,
            )
        })
    }

    fn old(&self) -> &(f64, Vec<f64>) {
        self.old.get_or_init(|| {
            self.terms(self.parameters, |graph, terms, leaves| {
                (terms.values()[0], graph.gradient(terms, leaves))
            })
        })
    }
}

impl MetaObjective for Regularised<'_> {
    fn clipped_gradient(&self, parameters: &[f64], clip: f32) -> Vec<f64> {
        let mut gradient = self.problem.clipped_gradient(parameters, clip);
        add_scaled(
            &mut gradient,
            1.0,
            &self.terms(parameters, |graph, terms, leaves| graph.gradient(terms, leaves)),
        );
        gradient
    }
}

impl Problem for Regularised<'_> {
    fn gradient(&self) -> Vec<f64> {
        let mut gradient = self.problem.gradient();
        add_scaled(&mut gradient, 1.0, &self.old().1);
        gradient
    }

    fn fisher_product(&self, tangent: &[f64]) -> Vec<f64> {
        self.problem.fisher_product(tangent)
    }

    fn curvature(&self, tangent: &[f64]) -> f64 {
        self.problem.curvature(tangent)
    }

    fn surrogate(&self, parameters: &[f64]) -> Surrogate {
        let change = self.problem.surrogate(parameters);
        let terms = self.terms(parameters, |_, terms, _| terms.values()[0]);
        Surrogate { gain: change.gain + terms - self.old().0, ..change }
    }
}
