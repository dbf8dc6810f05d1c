//! Each kernel against its layer's definition in `f64`, on each instruction set that this processor has.

use rand::SeedableRng;

use crate::simd::on_each_instruction_set;
use crate::*;

const ROWS: usize = 27;

fn numbers(frequency: f64, count: usize, size: f64) -> Vec<f64> {
    (1..=count).map(|at| size * (frequency * (at * at % 1009) as f64).sin()).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let length = |values: &mut dyn Iterator<Item = f64>| values.map(|x| x * x).sum::<f64>().sqrt();
    let error = length(&mut found.iter().zip(expected).map(|(a, b)| a - b));
    let size = length(&mut expected.iter().copied());
    assert!(
        found.len() == expected.len() && size > 0.0 && error < 1e-4 * size,
        "off by {error:e} in {size:e}"
    );
}

fn shaken(layout: &Layout) -> Params {
    let first = layout.initial(&mut rand_xoshiro::SplitMix64::seed_from_u64(0));
    let values = first.iter().zip(numbers(0.37, first.len(), 0.1)).map(|(value, shift)| value + shift);
    Params::new(layout, &Vec::from_iter(values))
}

/// Compares the outputs, and the gradients of the parameters and of an input of so many `columns`.
fn check(layout: &Layout, columns: usize, apply: impl for<'g> Fn(Bound<'g>, Var<'g>) -> Var<'g> + Sync) {
    let mut layout = layout.clone();
    let input = layout.add("input", [ROWS, columns], Init::Normal(1.0));
    let params = shaken(&layout);
    let on = |device: Device| {
        let mut outputs = vec![];
        let gradient = device.gradient(&params, |params| {
            let y = apply(params, params.weights(input));
            outputs = y.values();
            y * params.graph().constant(&numbers(2.1, outputs.len(), 1.0), y.shape())
        });
        let mut slopes = gradient.params.to_vec();
        [outputs, slopes.split_off(layout.range(input).start), slopes]
    };
    let expected = on(Device::exact());
    on_each_instruction_set(|| {
        on(Device::cpu()).iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
    });
}

#[test]
fn perceptrons() {
    for (widths, activation, is_gated) in [
        (&[7, 3][..], Activation::Relu, false),
        (&[4, 17, 33, 2], Activation::Tanh, true),
        (&[6, 20, 1], Activation::Relu, true),
        (&[5, 37, 128, 9, 3], Activation::RmsSilu, true),
        (&[5, 128, 100, 128], Activation::Relu, false),
    ] {
        let mut layout = Layout::default();
        let mut mlp = Mlp { activation, ..Mlp::new(&mut layout, "", widths, 1.0) };
        if is_gated {
            mlp = mlp.gated(&mut layout, "gate", 4..7);
        }
        check(&layout, 7, |params, x| mlp.apply(params, x));
    }
}

#[test]
fn a_gru_through_time() {
    let mut layout = Layout::default();
    let mut gru = Gru::new(&mut layout, "", 3, 7, 128);
    gru.span = 4;
    check(&layout, 3, |params, x| {
        gru.apply(params, params.graph().constant(&numbers(1.1, 384, 0.5), [3, 128]), x)
    });
}

#[test]
fn flows_and_their_linearisation() {
    for (dimensions, start) in [(1, NiafStart::Smooth), (7, NiafStart::Modes), (100, NiafStart::Smooth)] {
        let mut layout = Layout::default();
        let niaf = Niaf::new(&mut layout, "", dimensions, 3, dimensions < 10, start);
        let width = dimensions + 3;
        check(&layout, width, |params, x| niaf.transform(params, x));
        check(&layout, width, |params, x| niaf.sample(params, x).1);

        let params = shaken(&layout);
        let tangent = numbers(0.9, layout.size(), 1.0);
        let inputs = Vec::from_iter(numbers(1.3, ROWS * width, 1.5).into_iter().map(|x| x as f32));
        let cotangent = numbers(2.1, ROWS * dimensions, 1.0);
        let [pushed, pulled] = Device::exact().run(|graph| {
            let (bound, leaves) = graph.bind_vector(&layout, &params.to_vec(), Some(&tangent));
            let z = niaf.transform(bound, graph.input(&inputs, width));
            [z.tangent().values(), graph.gradient(z * graph.constant(&cotangent, z.shape()), &leaves)]
        });
        on_each_instruction_set(|| {
            let mut linearised = Linearised::new(&niaf, &params, inputs.clone());
            assert_close(&linearised.push_forward(&Params::new(&layout, &tangent)), &pushed);
            assert_close(&linearised.pull_back(&cotangent).to_vec(), &pulled);
        });
    }
}
