use nalgebra::DMatrix;

use super::*;
use crate::random::seeded;

/// Far from the identity, with eight observations and their labels.
fn shaken(seed: u64) -> (Bruno, Vec<f64>, Vec<f64>) {
    let mut rng = seeded(seed);
    let mut model = Bruno::new(RealNvp { depth: 2, ..RealNvp::new(5, 2, 3, 6) }, &Device::exact(), &mut rng);
    let noise = normals(&mut rng, model.parameters.len());
    model.parameters.iter_mut().zip(noise).for_each(|(value, noise)| *value += 0.2 * noise);
    (model, normals(&mut rng, 40), normals(&mut rng, 16))
}

#[test]
fn the_flow_inverts_and_its_determinant_matches_finite_differences() {
    for seed in 0..5 {
        let (model, observations, labels) = shaken(seed);
        let (latents, log_determinants) = model.encode(&observations, &labels);
        assert!(model.decode(&latents, &labels).iter().zip(&observations).all(|(a, b)| (a - b).abs() < 1e-9));
        let moved: Vec<_> =
            (0..25).map(|at| observations[at % 5] + 1e-7 * f64::from(at % 5 == at / 5)).collect();
        let ahead = model.encode(&moved, &labels[..2].repeat(5)).0;
        let jacobian =
            DMatrix::from_fn(5, 5, |output, input| (ahead[5 * input + output] - latents[output]) / 1e-7);
        assert!(
            (jacobian.determinant().ln() - log_determinants[0]).abs() < 1e-5
                && log_determinants[0].abs() > 0.01
        );
        assert_ne!(model.encode(&observations[..5], &labels[2..4]).0, latents[..5]);
    }
}

#[test]
fn the_joint_likelihood_does_not_depend_on_the_order() {
    let (model, observations, labels) = shaken(0);
    let joint = |order: [usize; 8]| {
        let mut belief = model.process().prior();
        let terms = order.map(|at| {
            let x = &observations[5 * at..][..5];
            let h = &labels[2 * at..][..2];
            let term = model.score(&belief, x, h)[0];
            model.observe(&mut belief, x, h);
            term
        });
        assert_eq!((belief.count, belief.means.len(), belief.variances.len()), (8, 5, 5));
        (terms.iter().sum::<f64>(), terms[7])
    };
    let one = joint([0, 1, 2, 3, 4, 5, 6, 7]);
    let other = joint([5, 7, 0, 3, 1, 6, 2, 4]);
    assert!((one.0 - other.0).abs() < 1e-9 && (one.1 - other.1).abs() > 0.01);
}

#[test]
fn training_climbs_what_the_recurrences_score() {
    let (mut model, observations, labels) = shaken(1);
    let mut belief = model.process().prior();
    let mut scores = model.score(&belief, &observations[..20], &labels[..8]);
    model.observe(&mut belief, &observations[20..35], &labels[8..14]);
    scores.extend(model.score(&belief, &observations[35..], &labels[14..]));
    let sequences = Sequences { observations, labels, given: vec![0, 3] };
    let (gradient, value) = model.gradient(&sequences);
    assert!((value - scores.iter().sum::<f64>() / 25.0).abs() < 1e-9);

    let tangent = normals(&mut seeded(2), gradient.len());
    model.parameters.iter_mut().zip(&tangent).for_each(|(value, change)| *value += 1e-8 * change);
    let slope: f64 = gradient.iter().zip(&tangent).map(|(g, v)| g * v).sum();
    assert!(((model.gradient(&sequences).1 - value) / 1e-8 / slope - 1.0).abs() < 1e-4);
}

#[test]
fn it_learns_what_a_sequence_shares_and_samples_from_that() {
    let mut rng = seeded(3);
    let mut model = Bruno::new(RealNvp::new(2, 1, 2, 16), &Device::cpu(), &mut rng);
    let mut adam = Adam::for_vector(model.parameters.len());
    // x = (θ + 2h, noise), with one θ for a sequence.
    for _ in 0..600 {
        let shared = normals(&mut rng, 8);
        let labels = normals(&mut rng, 64);
        let noise = normals(&mut rng, 128);
        let observations = (0..64)
            .flat_map(|at| [shared[at / 8] + 2.0 * labels[at] + 0.1 * noise[at], noise[64 + at]])
            .collect();
        model.train(
            &Sequences { observations, labels, given: (0..8).map(|at| at % 4).collect() },
            &mut adam,
            0.01,
        );
    }
    let mut belief = model.process().prior();
    model.observe(&mut belief, &[1.0 - 1.0, 0.3], &[-0.5]);
    let samples = model.sample(&belief, &[0.5; 200], 1.0, &mut rng);
    let error = samples.iter().step_by(2).map(|x| (x - 2.0).powi(2)).sum::<f64>() / 200.0;
    assert!(error < 0.15, "{error}");
}

#[test]
fn a_saved_model_loads_and_a_damaged_one_is_refused() {
    let (model, ..) = shaken(4);
    let bytes = model.save();
    let device = Device::exact();
    let loaded = Bruno::load(&bytes, &device).unwrap();
    assert_eq!((loaded.flow(), loaded.parameters), (model.flow(), model.parameters));
    assert!(Bruno::load(&bytes[..bytes.len() - 8], &device).unwrap_err().contains("damaged"));
}
