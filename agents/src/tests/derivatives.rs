//! The meta-gradient and the Fisher product against finite differences in `f64`.

use quickpaw_envs::{Settings, Stream};

use super::{Toy, assert_close, workers};
use crate::Collector;
use crate::kernels::{normals, relative_error};
use crate::learner::{GradientAgent, InnerLoop, Learner};
use crate::methods::dams::score::{SamplerKind, ScoreConfig, ScoreDams};
use crate::methods::maml::Maml;
use crate::optim::MetaObjective;
use crate::vector::{add_scaled, dot, storable, widen};

/// Hands `check` the problem of a first iteration, at parameters away from their special start.
fn collect_problem<T>(config: &str, check: impl Fn(&dyn MetaObjective, &[f64]) -> T) -> T {
    let toy = if config.contains("# discrete") { Toy::levers() } else { Toy::ragged() };
    let learner = toy.settings(config).learner(Stream::new(0), workers(1));
    let mut collector = toy.collector(1, 4);
    collector.set_tasks(toy.tasks(0, 3));
    let GradientAgent { learner, prior, mut inner } = match config.contains("'maml'") {
        true => GradientAgent::new(learner, Maml),
        false => score_dams(config, learner),
    };
    let mut parameters = prior.params.to_vec();
    // Brings ln σ up from −9 to where it matters.
    parameters.iter_mut().filter(|value| **value == -9.0).for_each(|value| *value = -2.0);
    let noise = direction(0, parameters.len());
    add_scaled(&mut parameters, 0.1, &noise);
    let parameters = storable(&parameters);
    let mut found = None;
    let solve = &mut |_: &Collector, problem: &dyn MetaObjective, _: &[_]| {
        found = Some(check(problem, &parameters));
        vec![]
    };
    inner.train(&learner, &parameters, &mut collector, solve).unwrap();
    found.unwrap()
}

fn score_dams(config: &str, learner: Learner) -> GradientAgent {
    let keys = config.parse::<toml::Table>().unwrap()["agent"]
        .get("dams")
        .map(|keys| keys.clone().try_into().unwrap());
    let mut table = Settings::new("", keys.unwrap_or_default());
    let sampler = table.choice("sampler", Some(SamplerKind::Niaf), &SamplerKind::NAMES).unwrap();
    let inner = ScoreDams::new(ScoreConfig::read(&mut table, sampler).unwrap(), &learner.network);
    GradientAgent::new(learner, inner)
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
        collect_problem(&format!("{config}\nagent.backend = 'dfdx'"), |problem, parameters| {
            let gradient = problem.gradient();
            let size = parameters.len();
            let step = 1e-4;
            let moved = |u: &[f64], a: f64, v: &[f64], b: f64| {
                let mut trial = parameters.to_vec();
                add_scaled(&mut trial, a * step, u);
                add_scaled(&mut trial, b * step, v);
                problem.surrogate(&trial)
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
fn the_clipped_gradient_is_the_surrogates_until_the_clip_bites() {
    for config in EXACT {
        collect_problem(&format!("{config}\nagent.backend = 'dfdx'"), |problem, parameters| {
            let mut moved = parameters.to_vec();
            add_scaled(&mut moved, 0.05, &direction(7, parameters.len()));
            let unclipped = problem.clipped_gradient(&moved, 1e6);
            let step = 1e-4;
            let (found, expected): (Vec<_>, Vec<_>) = (1..4)
                .map(|seed| {
                    let along = direction(seed, moved.len());
                    let [ahead, behind] = [step, -step].map(|length| {
                        let mut trial = moved.clone();
                        add_scaled(&mut trial, length, &along);
                        problem.surrogate(&trial).gain
                    });
                    (dot(&unclipped, &along), (ahead - behind) / (2.0 * step))
                })
                .unzip();
            assert_close(&found, &expected, 1e-4);
            assert!(relative_error(&problem.clipped_gradient(&moved, 0.01), &unclipped) > 0.1, "{config}");
        });
    }
}

#[test]
fn the_fused_backend_poses_the_same_problem() {
    for config in
        EXACT.into_iter().chain(["agent.kind = 'maml'\nagent.first_order = true\ntrpo.fisher_fraction = 0.5"])
    {
        let [fused, dfdx] = ["fused", "dfdx"].map(|backend| {
            collect_problem(&format!("{config}\nagent.backend = '{backend}'"), |problem, parameters| {
                let tangent = direction(1, parameters.len());
                let mut trial = parameters.to_vec();
                add_scaled(&mut trial, 0.02, &tangent);
                let change = problem.surrogate(&trial);
                [problem.gradient(), problem.fisher_product(&tangent), vec![change.gain, change.kl]]
            })
        });
        fused.iter().zip(&dfdx).for_each(|(fused, dfdx)| assert_close(fused, dfdx, 1e-3));
    }
}

#[test]
fn first_order_leaves_out_the_hessian() {
    let toy = Toy::ragged();
    // How far the meta-gradient is from the mean of the adapted policies' own gradients.
    let distance = |is_first_order: bool| {
        let config = format!("agent = {{ kind = 'maml', inner_lr = 0.5, first_order = {is_first_order} }}");
        let learner = toy.settings(&config).learner(Stream::new(0), workers(1));
        let prior = learner.initial_weights();
        let [mut collector, mut again] = [(); 2].map(|()| toy.collector(1, 4));
        collector.set_tasks(toy.tasks(0, 3));
        again.set_tasks(toy.tasks(0, 3));
        let first = crate::learner::Adapted::prior(Maml.start(&learner, &prior, &again, 4));
        let adapted = Maml.step(&learner, &prior, &mut again, &first, 4).unwrap().actor;
        let mut plain = vec![0.0; prior.len()];
        for gradient in learner.gradients(&adapted, &learner.collect(&mut again, &adapted).unwrap()) {
            add_scaled(&mut plain, 1.0 / 3.0, &gradient);
        }
        let solve = &mut |_: &Collector, problem: &dyn MetaObjective, _: &[_]| {
            vec![("", relative_error(&problem.gradient(), &plain))]
        };
        Maml.train(&learner, &prior, &mut collector, solve).unwrap()[0].1
    };
    assert!(distance(true) < 1e-12 && distance(false) > 0.05, "{} {}", distance(true), distance(false));
}

#[test]
fn a_subset_changes_no_gradient_and_stays_symmetric() {
    let gradient = |more: &str| {
        collect_problem(&format!("agent.kind = 'maml'\n{more}"), |problem, _| problem.gradient())
    };
    assert_eq!(gradient("trpo.fisher_fraction = 0.3"), gradient(""));
    for config in EXACT {
        collect_problem(&format!("{config}\ntrpo.fisher_fraction = 0.3"), |problem, parameters| {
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
