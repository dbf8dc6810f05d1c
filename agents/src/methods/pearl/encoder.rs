//! The product of Gaussian factors. Transition `i` gives a mean `mᵢ` and a precision `pᵢ = 1 / softplus(lᵢ)`:
//!
//! ```text
//! P = Σ pᵢ        μ = Σ pᵢ mᵢ / P        z = μ + ε / √P
//! loss = Σ z · ∂(Q's loss)/∂z + kl_weight · Σ KL(N(μ, 1/P) ‖ N(0, 1))
//! ```

use quickpaw_bayes::{Graph, Var};
use quickpaw_nn::{Layout, Mlp, MlpTrace, Params, View};

use crate::optim::{Loss, forward_on_graph, rows_on_graph};

const MIN_VARIANCE: f32 = 1e-7;

/// A factor's precision, from its `l`.
pub(super) fn precision(l: f32) -> f32 {
    1.0 / (l.max(0.0) + (-l.abs()).exp().ln_1p() + MIN_VARIANCE)
}

/// The contexts of some tasks, one after another.
pub(crate) struct Encoding {
    encoder: Mlp,
    layout: Layout,
    tasks: usize,
    /// The transitions of each task.
    context: usize,
    kl_weight: f64,
    /// Standardised transitions.
    pub rows: Vec<f32>,
    /// `ε` and the gradient of `z`, with a row for each task.
    pub noise: Vec<f32>,
    pub by_latents: Vec<f32>,
    trace: MlpTrace,
    /// Each latent's `μ` and `P`, if the trace has these rows at the current parameters.
    posteriors: Option<Vec<[f32; 2]>>,
}

impl Encoding {
    pub fn new(encoder: Mlp, layout: Layout, [tasks, context]: [usize; 2], kl_weight: f64) -> Self {
        let trace = encoder.trace(tasks * context);
        let [rows, noise, by_latents] = Default::default();
        Self { encoder, layout, tasks, context, kl_weight, rows, noise, by_latents, trace, posteriors: None }
    }

    /// Each task's `z`. A gradient at the same `params` may follow.
    pub fn draw(&mut self, params: &Params) -> Vec<f32> {
        let posteriors = self.encode(params);
        let drawn = self.posteriors.insert(posteriors).iter().zip(&self.noise);
        drawn.map(|([mean, precision], noise)| mean + noise / precision.sqrt()).collect()
    }

    fn encode(&mut self, params: &Params) -> Vec<[f32; 2]> {
        let latents = self.noise.len() / self.tasks;
        let rows = View::dense(&self.rows, self.rows.len() / (self.tasks * self.context));
        let outputs = self.encoder.forward(params, rows, &mut self.trace);
        let mut sums = vec![[0.0; 2]; self.noise.len()];
        for row in 0..rows.shape[0] {
            let (means, ls) = outputs.row(row).split_at(latents);
            for (sums, (mean, &l)) in
                sums[row / self.context * latents..].iter_mut().zip(means.iter().zip(ls))
            {
                let precision = precision(l);
                *sums = [sums[0] + precision * mean, sums[1] + precision];
            }
        }
        sums.into_iter().map(|[weighted, total]| [weighted / total, total]).collect()
    }
}

impl Loss for Encoding {
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64 {
        let posteriors = self.posteriors.take().unwrap_or_else(|| self.encode(params));
        let latents = self.noise.len() / self.tasks;
        let beta = self.kl_weight as f32;
        let (outputs, _, pulled) = self.trace.head();
        let mut loss = 0.0;
        for (at, &[mean, total]) in posteriors.iter().enumerate() {
            let by_latent = self.by_latents[at];
            let shift = self.noise[at] / total.sqrt();
            let kl = 0.5 * (mean * mean + 1.0 / total - 1.0 + total.ln());
            loss += f64::from(by_latent * (mean + shift) + beta * kl);
            let by_mean = by_latent + beta * mean;
            let by_total = 0.5 * (beta * (1.0 - 1.0 / total) - by_latent * shift) / total;
            let latent = at % latents;
            for row in (at / latents * self.context..).take(self.context) {
                let [own_mean, l] = [latent, latents + latent].map(|column| outputs.row(row)[column]);
                let own = precision(l);
                let by_own = by_total + by_mean * (own_mean - mean) / total;
                pulled.row_mut(row)[latent] = by_mean * own / total;
                pulled.row_mut(row)[latents + latent] = -by_own * own * own / (1.0 + (-l).exp());
            }
        }
        let rows = View::dense(&self.rows, self.rows.len() / (self.tasks * self.context));
        self.encoder.backward(params, rows, &mut self.trace, gradient);
        loss
    }

    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a> {
        let latents = self.noise.len() / self.tasks;
        let rows = self.tasks * self.context;
        let outputs =
            forward_on_graph(&self.encoder, &self.layout, leaves, rows_on_graph(graph, &self.rows, rows));
        let variances =
            (outputs.columns(latents..2 * latents) * -1.0).log_sigmoid() * -1.0 + f64::from(MIN_VARIANCE);
        let precisions = (variances.ln() * -1.0).exp();
        let is_own = (0..self.tasks * rows).map(|at| f64::from(at % rows / self.context == at / rows));
        let of_task = graph.constant(&Vec::from_iter(is_own), [self.tasks, rows]);
        let log_total = of_task.matmul(precisions).ln();
        let variance = (log_total * -1.0).exp();
        let mean = of_task.matmul(precisions * outputs.columns(0..latents)) * variance;
        let drawn = mean + rows_on_graph(graph, &self.noise, self.tasks) * (log_total * -0.5).exp();
        let kl = (mean.square() + variance + log_total + -1.0) * 0.5;
        (drawn * rows_on_graph(graph, &self.by_latents, self.tasks) + kl * self.kl_weight).sum()
    }
}
