//! Every fused pass against dfdx, on each instruction set that this processor has.

use quickpaw_envs::Spaces;
use quickpaw_nn::simd::on_each_instruction_set;
use quickpaw_nn::{Activation, Device, View};

use super::assert_close;
use crate::acting::TaskPolicies;
use crate::backend::batched::Batched;
use crate::backend::fused::Fused;
use crate::backend::{Backend, Objective, TaskBatch};
use crate::data::Samples;
use crate::kernels::Inputs;
use crate::kernels::checks::{self, passes, sampler_passes};
use crate::policy::ActionKind;
use crate::vector::scaled;

fn cases() -> impl Iterator<Item = Inputs> {
    checks::cases().into_iter().map(|[first, _]| first)
}

#[test]
fn passes_match_dfdx() {
    for tasks in checks::cases().into_iter().chain(checks::gated_cases()) {
        let expected = passes(&Batched::exact(tasks[0].network.clone(), 1), &tasks);
        on_each_instruction_set(|| {
            for (found, expected) in
                passes(&Fused::new(tasks[0].network.clone()), &tasks).iter().zip(&expected)
            {
                assert_close(&found.1, &expected.1, 1e-4);
            }
        });
    }
}

#[test]
fn losses_match_dfdx() {
    let expected = crate::kernels::losses(Some(&Device::exact()));
    on_each_instruction_set(|| {
        for (found, expected) in crate::kernels::losses(None).iter().zip(&expected) {
            assert_close(&found.1, &expected.1, 2e-4);
        }
    });
}

fn with_hessians() -> impl Iterator<Item = Inputs> {
    cases().filter(|inputs| inputs.network.mlp.activation != Activation::RmsSilu)
}

#[test]
fn a_cache_changes_no_bit_whether_new_filled_or_reused() {
    for inputs in with_hessians() {
        let backend = Fused::new(inputs.network.clone());
        let batch = inputs.batch();
        let tangent = &inputs.tangent;
        for objective in [Objective::LogLikelihood, Objective::Ratio] {
            let all = |before, after| {
                let products = [
                    backend.hessian_product(before, objective, tangent),
                    backend.fisher_product(after, tangent),
                ];
                (products, backend.gradient(after, objective))
            };
            let caches = [backend.cache(), backend.cache()];
            let [before, after] = caches.each_ref().map(|cache| TaskBatch { cache: cache.as_ref(), ..batch });
            assert!((0..2).all(|_| all(before, after) == all(batch, batch)));
        }
    }
}

#[test]
fn no_batch_leaves_a_trace_in_the_next() {
    for inputs in with_hessians() {
        let backend = Fused::new(inputs.network.clone());
        let batch = inputs.batch();
        let tangent = &inputs.tangent;
        let all = |batch: TaskBatch| {
            let product = backend.hessian_product(batch, Objective::Ratio, tangent);
            [product, backend.gradient(batch, Objective::Ratio), backend.fisher_product(batch, tangent)]
        };
        let first = all(batch);
        for wild in [1e3, 1e30, f64::NAN] {
            let [weights, particles] = [batch.weights, batch.particles].map(|values| scaled(wild, values));
            all(TaskBatch { weights: &weights, particles: &particles, ..batch });
            assert!(all(batch) == first, "after {wild}");
        }
    }
}

#[test]
fn acting_uses_the_policy_that_the_learner_sees() {
    for inputs in cases() {
        let network = inputs.network.clone();
        let batch = inputs.batch();
        let particles = batch.particles.chunks(network.particle_size()).zip(&batch.samples.episodes);
        let particles: Vec<_> = particles.flat_map(|(particle, rows)| particle.repeat(rows.len())).collect();
        let mut policies =
            TaskPolicies::new(&network, &Spaces::discrete(1, 1, 1), vec![batch.weights.into()]);
        policies.params[0].particles = particles;
        policies.noise[0] = batch.noise.into();
        let (params, mut trace) = policies.ready(0, 0..batch.samples.rows());
        let found =
            network.mlp.run(&params, View::dense(&batch.samples.inputs, network.input_size()), &mut trace);
        let outputs = (0..found.rows).flat_map(|row| found.row(row)).copied().collect();
        let divergence = |batch| Batched::exact(network.clone(), 1).surrogates(&[batch])[0].kl;
        let before = divergence(batch);
        let samples = Samples {
            log_std: batch.weights[network.range(network.log_std)].to_vec(),
            outputs,
            ..batch.samples.clone()
        };
        assert!(
            (before > 1e-3 || network.actions == ActionKind::Discrete && network.output_size() == 1)
                && divergence(TaskBatch { samples: &samples, ..batch }) < 1e-9
        );
    }
}

#[test]
fn the_sampler_matches_dfdx() {
    for dimensions in [1, 7, 50] {
        let expected = sampler_passes(&Device::exact(), dimensions);
        on_each_instruction_set(|| {
            for (found, expected) in sampler_passes(&Device::cpu(), dimensions).iter().zip(&expected) {
                assert_close(&found.1, &expected.1, 2e-5);
            }
        });
    }
}
