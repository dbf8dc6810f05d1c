//! Every fused pass against dfdx, on each instruction set that this processor has.

use pulp::Arch;

use super::simd::FORCED;
use super::{Fused, Inference};
use crate::Samples;
use crate::backend::{Backend, Job, Objective};
use crate::batched::Batched;
use crate::kernels::{self, Inputs, passes, sampler_passes};
use crate::tests::assert_close;
use crate::vector::scaled;

fn on_each_instruction_set(check: impl Fn()) {
    let mut all = vec![Arch::new(), Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    all.extend(pulp::x86::V3::try_new().map(Arch::V3));
    for arch in all {
        FORCED.set(Some(arch));
        check();
    }
}

fn cases() -> impl Iterator<Item = Inputs> {
    kernels::cases().into_iter().map(|[first, _]| first)
}

#[test]
fn passes_match_dfdx() {
    for tasks in kernels::cases() {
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
fn a_memo_changes_no_bit_whether_new_filled_or_reused() {
    for inputs in cases() {
        let backend = Fused::new(inputs.network.clone());
        let job = inputs.job();
        let tangent = &inputs.tangent;
        for objective in [Objective::LogLikelihood, Objective::Ratio] {
            let all = |before, after| {
                let products = [
                    backend.hessian_product(before, objective, tangent),
                    backend.fisher_product(after, tangent),
                ];
                (products, backend.gradient(after, objective))
            };
            let memos = [backend.memo(), backend.memo()];
            let [before, after] = memos.each_ref().map(|memo| Job { memo: memo.as_ref(), ..job });
            assert!((0..2).all(|_| all(before, after) == all(job, job)));
        }
    }
}

#[test]
fn no_job_leaves_a_trace_in_the_next() {
    for inputs in cases() {
        let backend = Fused::new(inputs.network.clone());
        let job = inputs.job();
        let tangent = &inputs.tangent;
        let all = |job: Job| {
            let product = backend.hessian_product(job, Objective::Ratio, tangent);
            [product, backend.gradient(job, Objective::Ratio), backend.fisher_product(job, tangent)]
        };
        let first = all(job);
        for wild in [1e3, 1e30, f64::NAN] {
            let [weights, particles] = [job.weights, job.particles].map(|values| scaled(wild, values));
            all(Job { weights: &weights, particles: &particles, ..job });
            assert!(all(job) == first, "after {wild}");
        }
    }
}

#[test]
fn acting_uses_the_policy_that_the_learner_sees() {
    for inputs in cases() {
        let network = inputs.network.clone();
        let job = inputs.job();
        let particles = job.particles.chunks(network.particle_size()).zip(&job.samples.episodes);
        let particles: Vec<_> = particles.flat_map(|(particle, rows)| particle.repeat(rows.len())).collect();
        let mut means = job.samples.means.clone();
        Inference::new(&network, job.weights, &particles, job.noise, job.samples.rows())
            .means(&job.samples.observations, &mut means);
        let divergence = |job| Batched::exact(network.clone(), 1).changes(&[job])[0].kl;
        let before = divergence(job);
        let samples =
            Samples { log_std: job.weights[network.log_std()].to_vec(), means, ..job.samples.clone() };
        assert!(
            (before > 1e-3 || network.is_categorical && network.action_size() == 1)
                && divergence(Job { samples: &samples, ..job }) < 1e-9
        );
    }
}

#[test]
fn the_sampler_matches_dfdx() {
    let network = cases().next().unwrap().network;
    for dimensions in [1, 7, 50] {
        let expected = sampler_passes(&Batched::exact(network.clone(), 1), dimensions);
        on_each_instruction_set(|| {
            for (found, expected) in
                sampler_passes(&Fused::new(network.clone()), dimensions).iter().zip(&expected)
            {
                assert_close(&found.1, &expected.1, 2e-5);
            }
        });
    }
}
