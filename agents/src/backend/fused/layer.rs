//! The multiplicative layer's weights in one episode.

use quickpaw_nn::{Block, Matrix, Params, Register, with_simd};

pub(super) struct Layer {
    /// A row for each input, then the biases.
    pub weights: Matrix,
    /// `[outputs, inputs]`, for passes that go backward.
    pub transposed: Matrix,
}

impl Layer {
    pub fn zeros([inputs, outputs]: [usize; 2]) -> Self {
        Self { weights: Matrix::zeros(inputs + 1, outputs), transposed: Matrix::zeros(outputs, inputs) }
    }

    pub fn inputs(&self) -> usize {
        self.transposed.columns
    }

    pub fn update_transposed(&mut self) {
        self.transposed.transpose(&self.weights);
    }

    /// Sets a `block` of `params` to `self + Σ z ∘ μ` over `terms` of `(z, μ)`, where the one row of `z` scales
    /// inputs.
    pub fn compose<const N: usize>(
        &self,
        terms: [(&Matrix, &Self); N],
        params: &mut Params,
        block: Block,
        backward: bool,
    ) {
        let inputs = self.inputs();
        let mut unused = Matrix::default();
        let (weights, transposed) =
            if backward { params.with_transpose_mut(block) } else { (&mut params[block], &mut unused) };
        with_simd!(|simd| {
            for input in 0..inputs {
                for register in 0..weights.width(simd) {
                    let mut sum = self.weights.get(simd, input, register);
                    for (z, means) in terms {
                        sum = sum.all(z.row(0)[input]).fma(means.weights.get(simd, input, register), sum);
                    }
                    weights.set(input, register, sum);
                }
            }
            for output in 0..transposed.rows {
                for register in 0..transposed.width(simd) {
                    let mut sum = self.transposed.get(simd, output, register);
                    for (z, means) in terms {
                        sum = z.get(simd, 0, register).fma(means.transposed.get(simd, output, register), sum);
                    }
                    transposed.set(output, register, sum);
                }
            }
        });
    }
}

/// The parts of `W = z ∘ μ + N` with `N = σ ∘ ξ`, or their tangents.
pub(super) struct Factors {
    /// One row: the current episode's.
    pub particle: Matrix,
    pub means: Layer,
    pub noise: Layer,
}

impl Factors {
    pub fn zeros(shape: [usize; 2]) -> Self {
        Self { particle: Matrix::zeros(1, shape[0]), means: Layer::zeros(shape), noise: Layer::zeros(shape) }
    }

    /// Takes `μ` from a `block` of `params`.
    pub fn load(&mut self, params: &Params, block: Block, backward: bool) {
        self.means.weights.clone_from(&params[block]);
        if backward {
            self.means.transposed.clone_from(params.transposed(block));
        }
    }

    /// `Ṅ = N ∘ tangent`, for a tangent of `ln σ` and the `N` of `values`.
    pub fn load_noise_tangent(&mut self, tangent: &[f64], values: &Self) {
        let inputs = self.noise.inputs();
        let noise = &mut self.noise.weights;
        noise.load(tangent);
        noise.scale_cells(&values.noise.weights, inputs);
    }

    /// The chain rule from one episode's gradient `G` of `W`: adds `z ∘ G` to the gradient of `μ`,
    /// `N ∘ G` to that of `ln σ`, and each row's `μ · G` to that of `z`.
    pub fn distribute(
        &self,
        gradient: &Matrix,
        means: &mut Matrix,
        log_sigma: &mut Matrix,
        particle: &mut [f64],
    ) {
        with_simd!(|simd| for (input, (&z, particle)) in
            self.particle.row(0).iter().zip(&mut *particle).enumerate()
        {
            let mut dot = Register::splat(simd, 0.0);
            for register in 0..gradient.width(simd) {
                let cell = gradient.get(simd, input, register);
                dot = cell.fma(self.means.weights.get(simd, input, register), dot);
                means.set(input, register, cell.fma(cell.all(z), means.get(simd, input, register)));
                let noise = self.noise.weights.get(simd, input, register);
                log_sigma.set(input, register, cell.fma(noise, log_sigma.get(simd, input, register)));
            }
            *particle += f64::from(dot.sum());
        });
    }
}
