//! The model on the tape: conditional Real NVP (Dinh et al. 2017), and the processes that its latents follow.
//!
//! Each coupling scales and shifts one half of `x` by functions of the other half. Every layer of those also
//! reads features of the label `h`.

use quickpaw_nn::{Activation, Block, Bound, Init, Layout, Mlp, Var};

/// A coupling's log-scale is this times the tanh of what its network gives.
const SCALE_LIMIT: f64 = 2.0;
/// Where `ρ / ν` starts.
const INITIAL_CORRELATION: f64 = 0.2;

/// The shape of a flow. The first half of `x` is its first `⌈dimensions / 2⌉` numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct RealNvp {
    /// Numbers in an observation `x`: at least 2.
    pub dimensions: usize,
    /// Numbers in its label `h`: at least 1.
    pub label_size: usize,
    /// The number of coupling layers. They change the second half and the first in turn.
    pub couplings: usize,
    /// Units in each hidden layer.
    pub width: usize,
    /// Hidden layers in a coupling.
    pub depth: usize,
    /// The number of features that the label is mapped to.
    pub features: usize,
}

impl RealNvp {
    /// A flow with one hidden layer in each coupling, and as many features as units.
    pub fn new(dimensions: usize, label_size: usize, couplings: usize, width: usize) -> Self {
        Self { dimensions, label_size, couplings, width, depth: 1, features: width }
    }
}

#[derive(Debug, Clone)]
struct Coupling {
    hidden: Vec<Mlp>,
    log_scales: Mlp,
    shifts: Mlp,
}

impl Coupling {
    /// The log-scales and the shifts.
    fn apply<'g>(&self, params: Bound<'g>, read: Var<'g>, features: Var<'g>) -> [Var<'g>; 2] {
        let x =
            self.hidden.iter().fold(read, |x, layer| layer.apply(params, Var::concat(&[x, features])).relu());
        [self.log_scales.apply(params, x).tanh() * SCALE_LIMIT, self.shifts.apply(params, x)]
    }
}

/// The blocks of a [`Layout`] that are a flow and its processes.
#[derive(Debug, Clone)]
pub struct BrunoModel {
    pub(super) flow: RealNvp,
    features: Mlp,
    couplings: Vec<Coupling>,
    /// The row of each process's `μ`.
    pub means: Block,
    /// That of its `ln(ν − ρ)`.
    pub log_within: Block,
    /// That of its `ln ρ`.
    pub log_between: Block,
}

impl BrunoModel {
    /// Adds to `layout` a flow that starts close to the identity, and then the processes.
    pub fn new(layout: &mut Layout, flow: RealNvp) -> Self {
        let mut affine = |name: String, shape, weights, bias_deviation| {
            let block = layout.affine(&name, shape, weights, Init::Normal(bias_deviation));
            Mlp::of_layers(layout, vec![block], Activation::Relu)
        };
        let weights = Init::with_gain(2f64.sqrt(), flow.label_size);
        let features = affine("flow.labels".into(), [flow.label_size, flow.features], weights, 0.3);
        let halves = [flow.dimensions.div_ceil(2), flow.dimensions / 2];
        let coupling = |index: usize| {
            let layer = |layer: usize| {
                let below = if layer == 0 { halves[index % 2] } else { flow.width };
                let scales = [below, flow.features].map(|rows| vec![(rows as f64).sqrt().recip(); rows]);
                let weights = Init::ScaledRows(Init::Normal(1.0).into(), scales.concat());
                affine(
                    format!("flow.coupling{index}.layer{layer}"),
                    [below + flow.features, flow.width],
                    weights,
                    0.0,
                )
            };
            let hidden = (0..flow.depth).map(layer).collect();
            let [log_scales, shifts] = ["log_scales", "shifts"].map(|name| {
                let shape = [flow.width, halves[1 - index % 2]];
                affine(format!("flow.coupling{index}.{name}"), shape, Init::with_gain(0.01, flow.width), 0.0)
            });
            Coupling { hidden, log_scales, shifts }
        };
        let couplings = (0..flow.couplings).map(coupling).collect();
        let mut row = |name: &str, value: f64| layout.add(name, [1, flow.dimensions], Init::Constant(value));
        Self {
            flow,
            features,
            couplings,
            means: row("process.means", 0.0),
            log_within: row("process.log_within", (1.0 - INITIAL_CORRELATION).ln()),
            log_between: row("process.log_between", INITIAL_CORRELATION.ln()),
        }
    }

    fn halves<'g>(&self, rows: Var<'g>) -> [Var<'g>; 2] {
        let middle = self.flow.dimensions.div_ceil(2);
        [rows.columns(0..middle), rows.columns(middle..self.flow.dimensions)]
    }

    /// `z = f_h(x)`. `each` sees the log-scales of every coupling.
    pub fn encode<'g>(
        &self,
        params: Bound<'g>,
        observations: Var<'g>,
        labels: Var<'g>,
        mut each: impl FnMut(Var<'g>),
    ) -> Var<'g> {
        let features = self.features.apply(params, labels).relu();
        let mut halves = self.halves(observations);
        for (index, coupling) in self.couplings.iter().enumerate() {
            let [log_scales, shifts] = coupling.apply(params, halves[index % 2], features);
            halves[1 - index % 2] = halves[1 - index % 2] * log_scales.exp() + shifts;
            each(log_scales);
        }
        Var::concat(&halves)
    }

    /// `z`, and `ln |det ∂z/∂x|` as a column.
    pub(super) fn forward<'g>(
        &self,
        params: Bound<'g>,
        observations: Var<'g>,
        labels: Var<'g>,
    ) -> (Var<'g>, Var<'g>) {
        let mut log_determinant = labels.columns(0..1) * 0.0;
        let add = |log_scales: Var<'g>| log_determinant = log_determinant + log_scales.row_sums();
        (self.encode(params, observations, labels, add), log_determinant)
    }

    /// `x` from `z`.
    pub(super) fn inverse<'g>(&self, params: Bound<'g>, latents: Var<'g>, labels: Var<'g>) -> Var<'g> {
        let features = self.features.apply(params, labels).relu();
        let mut halves = self.halves(latents);
        for (index, coupling) in self.couplings.iter().enumerate().rev() {
            let [log_scales, shifts] = coupling.apply(params, halves[index % 2], features);
            halves[1 - index % 2] = (halves[1 - index % 2] - shifts) * (-log_scales).exp();
        }
        Var::concat(&halves)
    }

    /// The mean `ln p(xₙ | hₙ, x₁…ₘ, h₁…ₘ)` over all `n > m`, per dimension. The rows are sequences of equal
    /// length, and `given` has the `m` of each.
    pub fn log_likelihood<'g>(
        &self,
        params: Bound<'g>,
        observations: Var<'g>,
        labels: Var<'g>,
        given: &[usize],
    ) -> Var<'g> {
        let [rows, size] = observations.shape();
        let count = given.len();
        let length = rows / count;
        let is_given = Vec::from_iter((0..rows).map(|row| f32::from(row % length < given[row / length])));
        let predicted = rows as f32 - is_given.iter().sum::<f32>();
        let is_given = params.graph().input(&is_given, 1);
        let of_sequence = is_given.restack([count, 1, length]);

        let (latents, log_determinants) = self.forward(params, observations, labels);
        let centred = latents.restack([count, length, size]) - params.weights(self.means);
        let log_within = params.weights(self.log_within);
        let between = params.weights(self.log_between).exp();
        // The recurrences in closed form: m draws give the gain ρ / (ν − ρ + mρ) to their sum.
        let gain = between / (log_within.exp() + of_sequence.row_sums() * between);
        let log_variance = log_within + (gain + 1.0).ln();
        let squares = (centred - of_sequence.matmul(centred) * gain).square() * (-log_variance).exp();
        let terms = (squares + (log_variance + std::f64::consts::TAU.ln())).row_sums();
        let log_densities = log_determinants - terms.restack([1, rows, 1]) * 0.5;
        (log_densities * (-is_given + 1.0)).sum() * (1.0 / (size as f64 * f64::from(predicted)))
    }
}
