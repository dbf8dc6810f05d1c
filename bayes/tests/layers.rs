//! The layers' hand-derived passes against dfdx in `f64`, on each instruction set.

use quickpaw_bayes::Graph;
use quickpaw_nn::simd::on_each_instruction_set;
use quickpaw_nn::{Activation, Gru, Layout, Matrix, Mlp, Params};

const ROWS: usize = 29;

fn numbers(frequency: f64, count: usize, size: f64) -> Vec<f64> {
    (1..=count).map(|index| size * ((index * index) as f64 * frequency).sin()).collect()
}

fn values(matrix: &Matrix) -> Vec<f64> {
    let mut values = vec![0.0; matrix.rows * matrix.columns];
    matrix.store(&mut values);
    values
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(found, expected)| (found - expected).powi(2)).sum();
    let length: f64 = expected.iter().map(|value| value * value).sum();
    assert!(length > 0.0 && error < 1e-9 * length, "off by {error:e} in {length:e}");
}

#[test]
fn a_perceptron_matches_dfdx_with_and_without_a_gate() {
    for (widths, activation, is_gated) in [
        (vec![5, 40, 3], Activation::Relu, false),
        (vec![5, 17, 70, 19], Activation::Tanh, true),
        (vec![7, 33, 1], Activation::Relu, true),
        (vec![5, 128, 100, 128], Activation::Relu, true),
    ] {
        let mut layout = Layout::default();
        let mut mlp = Mlp::new(&mut layout, "", widths.clone(), activation);
        if is_gated {
            mlp = mlp.gated(&mut layout, "gate", 4..7);
        }
        let weights = numbers(0.37, layout.size(), 0.3);
        let tangent = numbers(0.91, layout.size(), 1.0);
        let inputs = numbers(1.3, ROWS * 7, 1.0);
        let output_size = widths[widths.len() - 1];
        let cotangent = numbers(2.1, ROWS * output_size, 1.0);
        let [outputs, pushed, pulled] = Graph::run(|graph| {
            let mut leaves = graph.matrices(&weights, Some(&tangent), &layout.shapes());
            let all = graph.constant(&inputs, [ROWS, 7]);
            let mut x = graph.matrix(&all.columns(0..widths[0]).values(), [ROWS, widths[0]]);
            leaves.push(x);
            for layer in 0..widths.len() - 1 {
                if layer > 0 {
                    x = if activation == Activation::Relu { x.relu() } else { x.tanh() };
                }
                if layer == 1 && is_gated {
                    x = x * (all.columns(4..7).matmul(leaves[leaves.len() - 2]) + 1.0);
                }
                x = x.matmul(leaves[2 * layer]) + leaves[2 * layer + 1];
            }
            let objective = x * graph.constant(&cotangent, x.shape());
            [x.values(), x.tangent().values(), graph.gradient(objective, &leaves)]
        });
        on_each_instruction_set(|| {
            let params = Params::new(&layout, &weights);
            let inputs = Matrix::from_rows(&inputs, 7);
            let mut trace = mlp.trace(ROWS);
            assert_close(&values(mlp.forward(&params, inputs.view(ROWS), &mut trace)), &outputs);
            mlp.push_forward(&params, &Params::new(&layout, &tangent), inputs.view(ROWS), &mut trace);
            assert_close(&values(trace.head().1), &pushed);
            trace.head().2.load(&cotangent);
            let mut gradient = Params::zeros(&layout);
            mlp.backward(&params, inputs.view(ROWS), &mut trace, &mut gradient);
            assert_close(&gradient.to_vec(), &pulled[..layout.size()]);
            let mut by_inputs = Matrix::zeros(ROWS, widths[0]);
            mlp.input_gradient(&params, &trace, ROWS, &mut by_inputs);
            assert_close(&values(&by_inputs), &pulled[layout.size()..]);
        });
    }
}

#[test]
fn a_gru_matches_dfdx_through_time() {
    const WIDTH: usize = 128;
    const STEPS: usize = 5;
    const SPAN: usize = 3;
    let mut layout = Layout::default();
    let gru = Gru::new(&mut layout, "", 3, 7, WIDTH);
    let weights = numbers(0.37, layout.size(), 0.2);
    let inputs = numbers(0.5, STEPS * ROWS * 3, 1.0);
    let first = numbers(1.1, ROWS * WIDTH, 0.5);
    let cotangent = numbers(2.1, (STEPS + 1) * ROWS * WIDTH, 1.0);
    let [states, pulled] = Graph::run(|graph| {
        let leaves = graph.matrices(&weights, None, &layout.shapes());
        let mut h = graph.constant(&first, [ROWS, WIDTH]);
        let mut states = first.clone();
        let mut objective = h * 0.0;
        for (step, (x, by)) in inputs.chunks(ROWS * 3).zip(cotangent.chunks(ROWS * WIDTH).skip(1)).enumerate()
        {
            h = if step % SPAN == 0 { h.detach() } else { h };
            let embedded = (graph.constant(x, [ROWS, 3]).matmul(leaves[0]) + leaves[1]).relu();
            let shares = [embedded.matmul(leaves[2]) + leaves[3], h.matmul(leaves[4]) + leaves[5]];
            let [x, u] =
                shares.map(|all| [0, 1, 2].map(|gate| all.columns(gate * WIDTH..(gate + 1) * WIDTH)));
            let [r, z] = [0, 1].map(|gate| (x[gate] + u[gate]).log_sigmoid().exp());
            let n = (x[2] + r * u[2]).tanh();
            h = n + z * (h - n);
            states.extend(h.values());
            objective = objective + h * graph.constant(by, h.shape());
        }
        [states, graph.gradient(objective, &leaves)]
    });
    on_each_instruction_set(|| {
        let params = Params::new(&layout, &weights);
        let inputs = Matrix::from_rows(&inputs, 3);
        let mut trace = gru.trace(ROWS, STEPS);
        trace.states.load(&first);
        gru.forward(&params, inputs.view(inputs.rows), &mut trace);
        assert_close(&values(&trace.states), &states);
        trace.by_states.load(&cotangent);
        let mut gradient = Params::zeros(&layout);
        gru.backward(&params, inputs.view(inputs.rows), SPAN, &mut trace, &mut gradient);
        assert_close(&gradient.to_vec(), &pulled);
    });
}
