//! The particles of an iteration as a function of the proposal's parameters.

use nalgebra::{DMatrix, DMatrixView};

use super::flow::{Draws, Sampler};
use super::proposal::{ParticleInputs, Proposal};
use crate::backend::Executor;
use crate::optim::{ParticleMap, Particles};
use crate::vector::add_scaled;

/// Particles that go through the flow together: enough to pay for unpacking its parameters.
const GROUP: usize = 100;

pub(super) struct ProposalMap<'a> {
    proposal: &'a Proposal,
    executor: &'a Executor,
    /// The flow at the old parameters.
    sampler: Sampler<'a>,
    parameter_count: usize,
    tasks: usize,
    /// Every task's adapted cloud, then every task's prior one if an inner step needs them.
    clouds: Vec<&'a ParticleInputs>,
    /// Clouds to a group, and each group's inputs.
    size: usize,
    groups: Vec<Draws>,
}

impl<'a> ProposalMap<'a> {
    pub fn new(
        proposal: &'a Proposal,
        executor: &'a Executor,
        parameters: &[f64],
        prior: &'a [ParticleInputs],
        adapted: &'a [ParticleInputs],
    ) -> Self {
        let sampler = proposal.flow.sampler(&executor.device, parameters);
        let clouds: Vec<_> = adapted.iter().chain(prior).collect();
        let size = GROUP
            .div_ceil(adapted[0].offsets.len() / proposal.flow.dimensions)
            .max(executor.backend.tasks_at_once());
        let inputs = |group: &[&ParticleInputs]| {
            group.iter().map(|cloud| &cloud.inputs[..]).collect::<Vec<_>>().concat()
        };
        Self {
            proposal,
            executor,
            sampler,
            parameter_count: parameters.len(),
            tasks: adapted.len(),
            groups: clouds.chunks(size).map(inputs).map(Draws::new).collect(),
            size,
            clouds,
        }
    }

    /// Runs `work` on groups of clouds: it gets the first one's index, the clouds and their inputs.
    fn in_groups<T: Send>(
        &self,
        work: impl Fn(usize, &[&ParticleInputs], &Draws) -> T + Sync,
        take: impl FnMut(T) + Send,
    ) {
        let groups: Vec<_> = self.clouds.chunks(self.size).collect();
        let of_group = |index: usize| work(index * self.size, groups[index], &self.groups[index]);
        self.executor.workers.run(groups.len(), of_group, take);
    }

    /// `finish` turns each cloud's share of what `flow` gives into particles or their tangents.
    fn each(
        &self,
        flow: impl Fn(&Draws) -> Vec<f64> + Sync,
        finish: impl Fn(&ParticleInputs, &[f64]) -> Vec<f64> + Sync,
    ) -> Vec<Particles> {
        let mut all = Vec::new();
        let of_group = |_, clouds: &[&ParticleInputs], draws: &Draws| {
            let flowed = flow(draws);
            clouds
                .iter()
                .zip(flowed.chunks(clouds[0].offsets.len()))
                .map(|(cloud, flowed)| finish(cloud, flowed))
                .collect()
        };
        self.in_groups(of_group, |group: Vec<_>| all.extend(group));
        let mut prior = all.split_off(self.tasks).into_iter();
        all.into_iter()
            .map(|adapted| Particles { prior: prior.next().unwrap_or_default(), adapted })
            .collect()
    }
}

impl ParticleMap for ProposalMap<'_> {
    fn at(&self, parameters: &[f64]) -> Vec<Particles> {
        let sampler = self.proposal.flow.sampler(&self.executor.device, parameters);
        self.each(
            |draws| sampler.sample(&draws.inputs),
            |cloud, flowed| {
                let mut particles = self.proposal.combine(cloud, flowed, parameters);
                add_scaled(&mut particles, 1.0, &cloud.offsets);
                particles
            },
        )
    }

    fn moved(&self, parameters: &[f64]) -> Box<dyn ParticleMap + '_> {
        Box::new(ProposalMap {
            sampler: self.proposal.flow.sampler(&self.executor.device, parameters),
            clouds: self.clouds.clone(),
            groups: self.groups.iter().map(|draws| Draws::new(draws.inputs.clone())).collect(),
            ..*self
        })
    }

    fn push_forward(&self, tangent: &[f64]) -> Vec<Particles> {
        let flow = self.proposal.split(tangent).0;
        self.each(
            |draws| self.sampler.push_forward(draws, flow),
            |cloud, flowed| self.proposal.combine(cloud, flowed, tangent),
        )
    }

    fn pull_back(&self, cotangents: &[Particles]) -> Vec<f64> {
        let Proposal { settings, flow } = self.proposal;
        let adapted = cotangents.iter().map(|particles| &particles.adapted[..]);
        let cotangents: Vec<_> =
            adapted.chain(cotangents.iter().map(|particles| &particles.prior[..])).collect();
        let of_group = |first: usize, clouds: &[&ParticleInputs], draws: &Draws| {
            let cotangents = &cotangents[first..][..clouds.len()];
            let mut shift = DMatrix::zeros(flow.dimensions, flow.context);
            for (cloud, cotangent) in clouds.iter().zip(cotangents) {
                let total =
                    DMatrixView::from_slice(cotangent, flow.dimensions, cotangent.len() / flow.dimensions)
                        .column_sum();
                shift.ger(settings.learned_step, &total, &self.proposal.context(cloud).column(0), 1.0);
            }
            (self.sampler.pull_back(draws, &cotangents.concat()), shift)
        };
        let mut sum = vec![0.0; self.parameter_count];
        self.in_groups(of_group, |(flowed, shift)| {
            add_scaled(&mut sum, settings.particle_std, &flowed);
            add_scaled(&mut sum[flowed.len()..], 1.0, shift.as_slice());
        });
        sum
    }
}
