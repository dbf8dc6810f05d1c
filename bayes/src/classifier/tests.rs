use super::*;
use crate::random::seeded;
use quickpaw_nn::Adam;

/// Noisy 5 × 6 images with two channels, in which the class is the brighter channel.
fn batch(rng: &mut dyn Rng, count: usize) -> Batch {
    let labels: Vec<_> = (0..count).map(|index| index % 2).collect();
    let noise = normals(rng, count * 60).into_iter().enumerate();
    Batch { images: noise.map(|(at, noise)| noise + f64::from(at % 2 == labels[at / 60])).collect(), labels }
}

fn classifier(particles: usize, device: &Device) -> Classifier {
    Classifier::new(
        Cnn { normalises: true, ..Cnn::new([5, 6, 2], vec![3, 4], vec![5], 2) },
        particles,
        50.0,
        device,
    )
}

#[test]
fn gradient_and_hessian_product_match_finite_differences() {
    let [plain, last] = [0, 3].map(|particles| classifier(particles, &Device::exact()));
    for model in [plain, last.clone(), last.on_every_layer()] {
        let mut rng = seeded(0);
        let parameters = model.initial(&mut rng);
        let batch = batch(&mut rng, 4);
        let draw = model.draw(&parameters, None, &mut rng);
        let size = model.split(&parameters).0.len();
        let tangent = normals(&mut rng, size);
        let at = |step: f64| {
            let mut moved = parameters.clone();
            moved.iter_mut().zip(&tangent).for_each(|(value, change)| *value += step * change);
            model.gradient(&moved, &mut draw.clone(), &batch)
        };
        let ahead = at(1e-6);
        let behind = at(-1e-6);
        let slope = at(0.0).0.iter().zip(&tangent).map(|(g, v)| g * v).sum::<f64>();
        assert!((slope - (ahead.1 - behind.1) / 2e-6).abs() < 1e-6);
        for (index, product) in
            model.hessian_product(&parameters, &draw, &batch, &tangent)[..size].iter().enumerate()
        {
            assert!((product - (ahead.0[index] - behind.0[index]) / 2e-6).abs() < 1e-5);
        }
    }
}

#[test]
fn it_learns_and_the_adapter_trains_the_flow() {
    learns(&classifier(4, &Device::cpu()));
    learns(&classifier(4, &Device::cpu()).on_every_layer());
}

#[test]
fn a_reset_changes_the_dense_layers_alone() {
    let model = classifier(2, &Device::cpu()).on_every_layer();
    let mut parameters = vec![9.0; model.initial(&mut seeded(0)).len()];
    model.reset_dense_layers(&mut parameters, &mut seeded(0));
    // Their means, biases, deviations and auxiliary rows.
    assert_eq!(
        parameters.iter().filter(|&&value| value != 9.0).count(),
        (80 + 5 + 80 + 48) + (10 + 2 + 10 + 15)
    );
    let draw = model.draw(&model.initial(&mut seeded(0)), None, &mut seeded(1));
    assert_eq!(draw.particles.len(), 2 * (18 + 27 + 16 + 5));
}

#[test]
fn without_data_the_flows_entropy_spreads_the_particles() {
    // One particle has no repulsion, and under the prior of one example it would collapse.
    let model = Classifier::new(Cnn::new([1, 1, 1], vec![], vec![], 2), 1, 1.0, &Device::cpu());
    let mut rng = seeded(2);
    let mut parameters = model.initial(&mut rng);
    let network = model.split(&parameters).0.len();
    let mut adam = Adam::for_vector(parameters.len());
    let mut squares = Vec::new();
    for _ in 0..1500 {
        let mut draw = model.draw(&parameters, None, &mut rng);
        let mut gradient =
            model.gradient(&parameters, &mut draw, &Batch { images: vec![0.0], labels: vec![0] }).0;
        gradient[..network].fill(0.0);
        adam.ascend(&mut parameters, &gradient, 0.003);
        squares.push((draw.particles[0] - 1.0).powi(2));
    }
    // The auxiliary posterior has the deviation 1/2.
    let deviation = (squares[1000..].iter().sum::<f64>() / 500.0).sqrt();
    assert!((deviation - 0.5).abs() < 0.07, "{deviation}");
}

fn learns(model: &Classifier) {
    let mut rng = seeded(1);
    let first = model.initial(&mut rng);
    let mut parameters = first.clone();
    let mut adam = Adam::for_vector(first.len());
    let mut draw = PosteriorDraw::default();
    for _ in 0..150 {
        draw = model.draw(&parameters, Some(&draw), &mut rng);
        let gradient = model.gradient(&parameters, &mut draw, &batch(&mut rng, 16)).0;
        adam.ascend(&mut parameters, &gradient, 0.01);
    }
    let test = batch(&mut rng, 100);
    let probabilities = model.predict(&parameters, &draw, &test.images);
    assert!(probabilities.chunks(2).all(|row| (row[0] + row[1] - 1.0).abs() < 1e-5));
    assert!(probabilities.chunks(2).zip(&test.labels).filter(|(row, label)| row[**label] > 0.5).count() > 90);
    assert_ne!(model.split(&parameters).1, model.split(&first).1);
}
