//! Every fused pass against dfdx, on each instruction set that this processor has.

use pulp::Arch;
use quickpaw_bayes::Niaf;

use super::simd::FORCED;
use super::{Fused, Inference};
use crate::backend::{Backend, Draws, Job, Objective};
use crate::kernels::{Inputs, normals};
use crate::network::{Activation, Network};
use crate::reference::Reference;
use crate::tests::assert_close;
use crate::vector::{add_scaled, scaled, widen};

fn on_each_instruction_set(check: impl Fn()) {
    let mut all = vec![Arch::new(), Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    all.extend(pulp::x86::V3::try_new().map(Arch::V3));
    for arch in all {
        FORCED.set(Some(arch));
        check();
    }
}

fn cases() -> Vec<Inputs> {
    let mut cases = Vec::new();
    for widths in [vec![20, 100, 64, 6], vec![1, 1, 1], vec![3, 17, 33, 81, 19]] {
        for activation in [Activation::Relu, Activation::Tanh] {
            for (particles, weight_noise) in [(false, false), (true, false), (true, true)] {
                cases.push(Inputs::random(
                    Network { widths: widths.clone(), activation, weight_noise },
                    &[1, 131, 8, 23],
                    particles,
                ));
            }
        }
    }
    cases
}

#[test]
fn passes_match_dfdx() {
    for inputs in cases() {
        let all = |backend: &dyn Backend| {
            let mut points = vec![backend.fisher_product(inputs.job(), &inputs.tangent)];
            for objective in [Objective::LogLikelihood, Objective::Ratio] {
                points.push(backend.gradient(inputs.job(), objective));
                points.push(backend.hessian_product(inputs.job(), objective, &inputs.tangent));
            }
            let (change, spread) = (backend.change(inputs.job()), inputs.network.log_std().end);
            let parts = points
                .into_iter()
                .flat_map(|mut point| [point.weights.split_off(spread), point.weights, point.particles]);
            parts.chain([vec![change.gain, change.kl]]).collect::<Vec<_>>()
        };
        let expected = all(&Reference::new(inputs.network.clone()));
        on_each_instruction_set(|| {
            for (found, expected) in all(&Fused::new(inputs.network.clone())).iter().zip(&expected) {
                assert_close(found, expected, 1e-4);
            }
        });
    }
}

#[test]
fn a_memo_changes_no_bit_whether_new_filled_or_reused() {
    for inputs in cases() {
        let (backend, job, tangent) = (Fused::new(inputs.network.clone()), inputs.job(), &inputs.tangent);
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
        let (backend, job, tangent) = (Fused::new(inputs.network.clone()), inputs.job(), &inputs.tangent);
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
    for mut inputs in cases() {
        let (network, job) = (inputs.network.clone(), inputs.job());
        let particles = job.particles.chunks(network.particle_size()).zip(&job.samples.episodes);
        let particles: Vec<_> = particles.flat_map(|(particle, rows)| particle.repeat(rows.len())).collect();
        let mut means = job.samples.means.clone();
        Inference::new(&network, job.weights, &particles, job.noise, job.samples.rows())
            .means(&job.samples.observations, &mut means);
        let before = Reference::new(network.clone()).change(job).kl;
        (inputs.samples.log_std, inputs.samples.means) = (job.weights[network.log_std()].to_vec(), means);
        assert!(before > 1e-3 && Reference::new(network).change(inputs.job()).kl < 1e-9);
    }
}

#[test]
fn the_sampler_matches_dfdx() {
    let network = Network { widths: vec![1, 1, 1], activation: Activation::Relu, weight_noise: false };
    for dimensions in [1, 7, 50] {
        let flow = Niaf::new(dimensions, 3);
        let mut parameters = flow.initial(&mut quickpaw_envs::Stream::new(0).rng());
        let [change, tangent] = [1, 2].map(|seed| widen(&normals(seed, parameters.len(), 0.15)));
        add_scaled(&mut parameters, 1.0, &change);
        let (inputs, cotangent) =
            (widen(&normals(3, 11 * (dimensions + 3), 1.5)), widen(&normals(4, 11 * dimensions, 1.0)));
        let all = |backend: &dyn Backend| {
            let (sampler, draws) = (backend.sampler(flow, &parameters), Draws::new(inputs.clone()));
            [
                sampler.sample(&inputs),
                sampler.push_forward(&draws, &tangent),
                sampler.pull_back(&draws, &cotangent),
            ]
        };
        let expected = all(&Reference::new(network.clone()));
        on_each_instruction_set(|| {
            for (found, expected) in all(&Fused::new(network.clone())).iter().zip(&expected) {
                assert_close(found, expected, 2e-5);
            }
        });
    }
}
