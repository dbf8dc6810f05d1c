//! The map from noise to particles: the NIAF, or the affine map that it is measured against.

use quickpaw_bayes::{Graph, Niaf, Var};
use quickpaw_nn::Layout;
use rand::Rng;

use super::super::settings::SamplerKind;
use crate::backend::{Backend, Draws, Sampler};

#[derive(Debug, Clone, Copy)]
pub(super) struct Flow {
    niaf: Niaf,
    /// `z = exp(s) ∘ ε + m` stands in for the NIAF.
    is_affine: bool,
}

impl Flow {
    pub fn new(kind: SamplerKind, dimensions: usize, context: usize) -> Option<Self> {
        let flow = Self { niaf: Niaf::new(dimensions, context), is_affine: kind == SamplerKind::Affine };
        (kind != SamplerKind::None).then_some(flow)
    }

    pub fn dimensions(&self) -> usize {
        self.niaf.dimensions()
    }

    pub fn context(&self) -> usize {
        self.niaf.context()
    }

    pub fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        if self.is_affine {
            layout.matrix("sampler.log_scale", [1, self.dimensions()]);
            layout.matrix("sampler.offset", [1, self.dimensions()]);
        } else {
            for (name, shape) in
                ["hidden", "features", "flow"].iter().zip(self.niaf.shapes().into_iter().step_by(2))
            {
                layout.affine(format!("sampler.{name}"), shape);
            }
        }
        layout
    }

    pub fn parameter_count(&self) -> usize {
        self.layout().size()
    }

    pub fn initial(&self, rng: &mut impl Rng) -> Vec<f64> {
        if self.is_affine { vec![0.0; self.parameter_count()] } else { self.niaf.initial(rng) }
    }

    pub fn sampler(&self, backend: &dyn Backend, parameters: &[f64]) -> Box<dyn Sampler> {
        if !self.is_affine {
            return backend.sampler(self.niaf, parameters);
        }
        let (log_scales, offsets) = parameters.split_at(self.dimensions());
        let scales = log_scales.iter().map(|log_scale| log_scale.exp()).collect();
        Box::new(Affine { scales, offsets: offsets.to_vec(), width: self.dimensions() + self.context() })
    }

    /// As [`Niaf::sample`].
    pub fn sample<'a>(
        &self,
        graph: &'a Graph,
        parameters: &[Var<'a>],
        inputs: Var<'a>,
    ) -> (Var<'a>, Var<'a>) {
        if !self.is_affine {
            return self.niaf.sample(graph, parameters, inputs);
        }
        let noise = inputs.columns(0..self.dimensions());
        let log_density = noise.square() * -0.5 + -0.5 * std::f64::consts::TAU.ln() - parameters[0];
        (noise * parameters[0].exp() + parameters[1], log_density.row_sums())
    }
}

struct Affine {
    scales: Vec<f64>,
    offsets: Vec<f64>,
    /// The numbers in a row `[ε, Γ]`.
    width: usize,
}

impl Affine {
    /// Each dimension's index and `exp(s) · ε`, sample after sample.
    fn scaled_noise(&self, inputs: &[f64]) -> impl Iterator<Item = (usize, f64)> {
        let of_row = |row: &[f64]| row.iter().zip(&self.scales).map(|(a, b)| a * b).collect::<Vec<_>>();
        inputs.chunks_exact(self.width).flat_map(move |row| of_row(row).into_iter().enumerate())
    }
}

impl Sampler for Affine {
    fn sample(&self, inputs: &[f64]) -> Vec<f64> {
        self.scaled_noise(inputs).map(|(at, scaled)| scaled + self.offsets[at]).collect()
    }

    fn push_forward(&self, draws: &Draws, tangent: &[f64]) -> Vec<f64> {
        let (log_scales, offsets) = tangent.split_at(self.scales.len());
        self.scaled_noise(&draws.inputs).map(|(at, scaled)| scaled * log_scales[at] + offsets[at]).collect()
    }

    fn pull_back(&self, draws: &Draws, cotangent: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; 2 * self.scales.len()];
        for ((at, scaled), cotangent) in self.scaled_noise(&draws.inputs).zip(cotangent) {
            gradient[at] += scaled * cotangent;
            gradient[self.scales.len() + at] += cotangent;
        }
        gradient
    }
}
