//! The map from noise to particles: the NIAF, or the affine map that it is measured against.

use std::sync::Mutex;

use quickpaw_nn::{Block, Bound, Device, Init, Layout, Linearised, Niaf, NiafStart, Params, Var};

use crate::vector::narrow;
use crate::workers::lock;

#[derive(Debug, Clone)]
enum Map {
    Niaf(Niaf),
    /// `z = exp(s) ∘ ε + m`.
    Affine {
        log_scales: Block,
        offsets: Block,
    },
}

/// It reads a row `[ε, Γ]` for each sample.
#[derive(Debug, Clone)]
pub(crate) struct Flow {
    map: Map,
    pub layout: Layout,
    /// The numbers in a sample, and in Γ.
    pub dimensions: usize,
    pub context: usize,
}

impl Flow {
    pub fn new(is_affine: bool, dimensions: usize, context: usize) -> Self {
        let mut layout = Layout::default();
        let map = if is_affine {
            let [log_scales, offsets] = ["sampler.log_scale", "sampler.offset"]
                .map(|name| layout.add(name, [1, dimensions], Init::Constant(0.0)));
            Map::Affine { log_scales, offsets }
        } else {
            Map::Niaf(Niaf::new(&mut layout, "sampler.", dimensions, context, false, NiafStart::Smooth))
        };
        Self { map, layout, dimensions, context }
    }

    fn transform<'g>(&self, params: Bound<'g>, inputs: &[f64]) -> Var<'g> {
        let width = self.dimensions + self.context;
        let inputs = params.graph().constant(inputs, [inputs.len() / width, width]);
        if let Map::Niaf(niaf) = &self.map {
            niaf.transform(params, inputs)
        } else {
            self.sample(params, inputs).0
        }
    }

    /// As [`Niaf::sample`].
    pub fn sample<'g>(&self, params: Bound<'g>, inputs: Var<'g>) -> (Var<'g>, Var<'g>) {
        match self.map {
            Map::Niaf(ref niaf) => niaf.sample(params, inputs),
            Map::Affine { log_scales, offsets } => {
                let noise = inputs.columns(0..self.dimensions);
                let log_density =
                    noise.square() * -0.5 - 0.5 * std::f64::consts::TAU.ln() - params.weights(log_scales);
                (noise * params.weights(log_scales).exp() + params.weights(offsets), log_density.row_sums())
            }
        }
    }

    /// The flow at the leading `parameters`.
    pub fn sampler<'a>(&'a self, device: &'a Device, parameters: &[f64]) -> Sampler<'a> {
        let parameters = parameters[..self.layout.size()].to_vec();
        Sampler { flow: self, device, params: Params::new(&self.layout, &parameters), parameters }
    }
}

/// The inputs of many products with one sampler.
pub(crate) struct Draws {
    pub inputs: Vec<f64>,
    linearised: Mutex<Option<Linearised>>,
}

impl Draws {
    pub fn new(inputs: Vec<f64>) -> Self {
        Self { inputs, linearised: Mutex::default() }
    }
}

/// A flow at fixed parameters ψ.
pub(crate) struct Sampler<'a> {
    flow: &'a Flow,
    device: &'a Device,
    params: Params,
    /// The same before rounding, for a device in `f64`.
    parameters: Vec<f64>,
}

impl Sampler<'_> {
    /// What `product` gives, if there is a kernel for it.
    fn by_kernel(
        &self,
        draws: &Draws,
        product: impl FnOnce(&mut Linearised) -> Vec<f64>,
    ) -> Option<Vec<f64>> {
        let (Map::Niaf(niaf), true) = (&self.flow.map, self.device.is_cpu()) else { return None };
        Some(product(
            lock(&draws.linearised)
                .get_or_insert_with(|| Linearised::new(niaf, &self.params, narrow(&draws.inputs))),
        ))
    }

    pub fn sample(&self, inputs: &[f64]) -> Vec<f64> {
        self.device.run(|graph| {
            let params = match self.device.is_cpu() {
                true => graph.bind_frozen(&self.params),
                false => graph.bind_vector(&self.flow.layout, &self.parameters, None).0,
            };
            self.flow.transform(params, inputs).values()
        })
    }

    /// `∂z/∂ψ · tangent`.
    pub fn push_forward(&self, draws: &Draws, tangent: &[f64]) -> Vec<f64> {
        let layout = &self.flow.layout;
        self.by_kernel(draws, |linearised| linearised.push_forward(&Params::new(layout, tangent)))
            .unwrap_or_else(|| {
                self.device.run(|graph| {
                    let (params, _) = graph.bind_vector(layout, &self.parameters, Some(tangent));
                    self.flow.transform(params, &draws.inputs).tangent().values()
                })
            })
    }

    /// `(∂z/∂ψ)ᵀ · cotangent`.
    pub fn pull_back(&self, draws: &Draws, cotangent: &[f64]) -> Vec<f64> {
        self.by_kernel(draws, |linearised| linearised.pull_back(cotangent).to_vec()).unwrap_or_else(|| {
            self.device.run(|graph| {
                let (params, leaves) = graph.bind_vector(&self.flow.layout, &self.parameters, None);
                let samples = self.flow.transform(params, &draws.inputs);
                graph.gradient(samples * graph.constant(cotangent, samples.shape()), &leaves)
            })
        })
    }
}
