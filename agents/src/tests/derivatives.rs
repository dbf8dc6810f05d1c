//! The meta-gradient and the Fisher product against finite differences in `f64`.

use quickpaw_envs::Stream;

use super::{Toy, assert_close, settings, workers};
use crate::Learner;
use crate::dams::Dams;
use crate::kernels::normals;
use crate::maml::Maml;
use crate::trpo::Problem;
use crate::vector::{add_scaled, dot, storable, widen};

/// Hands `check` the problem of a first iteration, at parameters away from their special start.
fn pose<T>(config: &str, check: impl Fn(&dyn Problem, &[f64]) -> T) -> T {
    let toy = if config.contains("# discrete") { Toy::levers() } else { Toy::ragged() };
    let settings = settings(config);
    let learner = Learner::new(&settings, &toy.spaces, Stream::new(0), workers(1));
    let mut arena = toy.arena(1, 4);
    arena.set_tasks(toy.tasks(0, 3));
    let shake = |parameters: &mut Vec<f64>| {
        // Brings ln σ up from −9 to where it matters.
        parameters.iter_mut().filter(|value| **value == -9.0).for_each(|value| *value = -2.0);
        let noise = direction(0, parameters.len());
        add_scaled(parameters, 0.1, &noise);
        *parameters = storable(parameters);
    };
    if config.contains("'maml'") {
        let mut agent = Maml::new(learner);
        shake(&mut agent.weights);
        agent.pose(&mut arena, |problem| check(problem, &agent.weights)).unwrap()
    } else {
        let mut agent = Dams::new(learner, settings.own.dams);
        shake(&mut agent.parameters);
        agent.pose(&mut arena, |problem, _| check(problem, &agent.parameters)).unwrap().0
    }
}

fn direction(seed: u64, size: usize) -> Vec<f64> {
    widen(&normals(seed, size, 1.0))
}

const EXACT: [&str; 10] = [
    "agent.kind = 'maml'\nagent.maml = { inner_steps = 2, inner_lr = 0.3 }",
    "agent.kind = 'maml'\nagent.maml = { inner_steps = 2, inner_objective = 'ratio' } # discrete",
    "agent.dams = { inner_steps = 2, inner_lr = 0.3, particle_std = 0.1 }",
    "agent.dams = { inner_steps = 2, inner_lr = 0.3, weight_noise = true } # discrete",
    "agent.dams = { sampler = 'affine', max_particles = 3, elbo_weight = 0.01 }",
    "agent.kind = 'maml'",
    "agent.kind = 'maml'\nagent.inner_objective = 'ratio'\nagent.inner_lr = 0.3",
    "agent.dams = { particle_std = 0.1, elbo_weight = 0.01, weight_noise = true, product_weight = 0 }",
    "agent.kind = 'dams'",
    "agent.dams = { inner_lr = 0.3, elbo_weight = 0.01, weight_noise = true, particle_std = 0.1 }",
];

#[test]
fn gradient_and_fisher_product_match_finite_differences() {
    for config in EXACT {
        pose(&format!("{config}\nagent.backend = 'dfdx'"), |problem, parameters| {
            let gradient = problem.gradient();
            let size = parameters.len();
            let step = 1e-4;
            let moved = |u: &[f64], a: f64, v: &[f64], b: f64| {
                let mut trial = parameters.to_vec();
                add_scaled(&mut trial, a * step, u);
                add_scaled(&mut trial, b * step, v);
                problem.change(&trial)
            };
            let mut slopes = (vec![], vec![]);
            let mut curvatures = (vec![], vec![]);
            for seed in 1..4 {
                let u = direction(seed, size);
                let v = direction(seed + 10, size);
                slopes.extend([(
                    dot(&gradient, &u),
                    (moved(&u, 1.0, &v, 0.0).gain - moved(&u, -1.0, &v, 0.0).gain) / (2.0 * step),
                )]);
                let corners = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)]
                    .map(|(a, b)| a * b * moved(&u, a, &v, b).kl);
                curvatures.extend([(
                    dot(&problem.fisher_product(&v), &u),
                    corners.iter().sum::<f64>() / (4.0 * step * step),
                )]);
            }
            assert_close(&slopes.0, &slopes.1, 1e-5);
            assert_close(&curvatures.0, &curvatures.1, 1e-5);
        });
    }
}

#[test]
fn the_fused_backend_poses_the_same_problem() {
    for config in
        EXACT.into_iter().chain(["agent.kind = 'maml'\nagent.first_order = true\ntrpo.fisher_fraction = 0.5"])
    {
        let [fused, dfdx] = ["fused", "dfdx"].map(|backend| {
            pose(&format!("{config}\nagent.backend = '{backend}'"), |problem, parameters| {
                let tangent = direction(1, parameters.len());
                let mut trial = parameters.to_vec();
                add_scaled(&mut trial, 0.02, &tangent);
                let change = problem.change(&trial);
                [problem.gradient(), problem.fisher_product(&tangent), vec![change.gain, change.kl]]
            })
        });
        fused.iter().zip(&dfdx).for_each(|(fused, dfdx)| assert_close(fused, dfdx, 1e-3));
    }
}

#[test]
fn first_order_leaves_out_the_hessian_and_a_subset_stays_symmetric() {
    let gradient =
        |more: &str| pose(&format!("agent.kind = 'maml'\n{more}"), |problem, _| problem.gradient());
    assert_ne!(gradient("agent.first_order = true"), gradient(""));
    assert_eq!(gradient("agent.first_order = true\nagent.inner_lr = 0"), gradient("agent.inner_lr = 0"));
    assert_eq!(gradient("trpo.fisher_fraction = 0.3"), gradient(""));
    for config in EXACT {
        pose(&format!("{config}\ntrpo.fisher_fraction = 0.3"), |problem, parameters| {
            let u = direction(1, parameters.len());
            let v = direction(2, parameters.len());
            assert_close(&[problem.curvature(&u)], &[dot(&u, &problem.fisher_product(&u))], 1e-4);
            assert_close(
                &[dot(&u, &problem.fisher_product(&v))],
                &[dot(&v, &problem.fisher_product(&u))],
                1e-4,
            );
        });
    }
}

#[test]
fn dams_without_its_sampler_is_maml() {
    let train = |agent: &str| {
        Toy::ragged().train(&format!("batch = {{ tasks = 4, episodes = 5 }}\n{agent}"), 1, 3).unwrap()
    };
    let (maml, maml_rows) = train("agent.kind = 'maml'");
    let (dams, dams_rows) = train("agent.dams = { sampler = 'none', inner_lr = 0.1, inner_gae_lambda = 1 }");
    assert_eq!(dams_rows, maml_rows);
    assert!(maml.state().iter().all(|(name, tensor)| dams.state()[name] == *tensor));
}
