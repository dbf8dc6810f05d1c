//! Parameters under training, and Adam (Kingma and Ba 2015).

use crate::{Init, Layout, Params, with_simd};

/// The norm that every gradient is shortened to.
const MAX_NORM: f32 = 1.0;
const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.999;
pub(crate) const EPSILON: f32 = 1e-8;
/// A moment below this becomes 0. A dead unit's would decay into subnormal numbers, which are slow.
const NEGLIGIBLE: f32 = 1e-30;
/// Beyond this the count of steps no longer matters, and an `f32` still holds it.
pub(crate) const MAX_STEPS: u32 = 1 << 20;

/// A loss, and its gradient.
#[derive(Clone)]
pub struct Gradient {
    /// The loss, or another figure that goes with the gradient.
    pub value: f64,
    /// The derivative by each parameter.
    pub params: Params,
}

impl Gradient {
    /// The mean over the shards of a minibatch.
    ///
    /// # Panics
    /// If there are none.
    pub fn mean(shards: impl IntoIterator<Item = Self>) -> Self {
        let mut count = 1.0;
        let mean = shards.into_iter().reduce(|mut mean, other| {
            count += 1.0;
            mean.params.polyak_update(&other.params, 1.0 / count);
            Self { value: mean.value + (other.value - mean.value) / f64::from(count), ..mean }
        });
        mean.expect("a minibatch has a shard")
    }
}

/// A rule that turns gradients into steps.
pub trait Optimizer: Send + Sync {
    /// Moves `params` down `scale · gradient`.
    fn step(&mut self, params: &mut Params, gradient: &Params, scale: f32, rate: f32);

    /// All that its steps have changed, by name.
    fn state(&self) -> Vec<(&'static str, Vec<f64>)>;

    /// Takes the parts of a [`Self::state`], in their order. Zeros are the state before any step.
    fn restore(&mut self, state: &[Vec<f64>]);
}

/// Adam's running means of each gradient and of its square.
#[derive(Debug, Clone)]
pub struct Adam {
    means: Params,
    squares: Params,
    steps: u32,
}

impl Adam {
    /// The state before any step.
    pub fn new(layout: &Layout) -> Self {
        Self { means: Params::zeros(layout), squares: Params::zeros(layout), steps: 0 }
    }

    /// The state for a flat vector of `count` numbers, which [`Self::ascend`] moves.
    pub fn for_vector(count: usize) -> Self {
        let mut layout = Layout::default();
        layout.add("vector", [1, count], Init::Constant(0.0));
        Self::new(&layout)
    }

    /// Moves a flat vector up `gradient`, each number by about `rate`. A gradient that is not finite is skipped.
    pub fn ascend(&mut self, parameters: &mut [f64], gradient: &[f64], rate: f64) {
        let gradient = Params::new(self.means.layout(), gradient);
        if gradient.norm().is_finite() {
            let mut change = Params::zeros(gradient.layout());
            self.step(&mut change, &gradient, -1.0, rate as f32);
            parameters.iter_mut().zip(change.to_vec()).for_each(|(value, change)| *value += change);
        }
    }
}

impl Optimizer for Adam {
    fn step(&mut self, params: &mut Params, gradient: &Params, scale: f32, rate: f32) {
        self.steps = MAX_STEPS.min(self.steps + 1);
        let bias = |decay: f32| 1.0 - decay.powi(self.steps as i32);
        let step = rate * bias(SQUARE_DECAY).sqrt() / bias(MEAN_DECAY);
        if let Some(device) = gradient.device() {
            return device.run(|graph| {
                let [values, slopes, means, squares] =
                    [&*params, gradient, &self.means, &self.squares].map(|own| own.row_on(graph));
                let [scale, step, first, second] = [scale, step, MEAN_DECAY, SQUARE_DECAY].map(f64::from);
                let means = means * first + slopes * ((1.0 - first) * scale);
                let squares = squares * second + slopes.square() * ((1.0 - second) * scale * scale);
                params.keep(values - means / (squares.sqrt() + f64::from(EPSILON)) * step);
                self.means.keep(means);
                self.squares.keep(squares);
            });
        }
        let moments = self.means.matrices_mut().zip(self.squares.matrices_mut());
        let blocks = params.matrices_mut().zip(gradient.matrices());
        with_simd!(|_simd| for ((values, slopes), (means, squares)) in blocks.zip(moments) {
            let moments = means.padded_mut().iter_mut().zip(squares.padded_mut());
            for ((value, slope), (mean, square)) in
                values.padded_mut().iter_mut().zip(slopes.padded()).zip(moments)
            {
                let slope = scale * slope;
                *mean = flushed(*mean + (1.0 - MEAN_DECAY) * (slope - *mean));
                *square = flushed(*square + (1.0 - SQUARE_DECAY) * (slope * slope - *square));
                *value -= step * *mean / (square.sqrt() + EPSILON);
            }
        });
    }

    fn state(&self) -> Vec<(&'static str, Vec<f64>)> {
        vec![
            ("mean", self.means.to_vec()),
            ("square", self.squares.to_vec()),
            ("steps", vec![self.steps.into()]),
        ]
    }

    fn restore(&mut self, state: &[Vec<f64>]) {
        self.means.load(&state[0]);
        self.squares.load(&state[1]);
        self.steps = state[2][0] as u32;
    }
}

#[inline(always)]
pub(crate) fn flushed(moment: f32) -> f32 {
    if moment.abs() < NEGLIGIBLE { 0.0 } else { moment }
}

/// Parameters, with the optimiser that trains them.
pub struct TrainState {
    /// The current values.
    pub params: Params,
    /// What moves them.
    pub optimizer: Box<dyn Optimizer>,
    /// The norm of the last gradient.
    pub gradient_norm: f32,
}

impl TrainState {
    /// Starts from the flat `values`, with Adam.
    pub fn new(layout: &Layout, values: &[f64]) -> Self {
        Self {
            params: Params::new(layout, values),
            optimizer: Box::new(Adam::new(layout)),
            gradient_norm: 0.0,
        }
    }

    /// Takes one step at `rate` down `gradient`, and returns its value.
    pub fn apply_gradients(&mut self, gradient: &Gradient, rate: f64) -> f64 {
        self.apply_part(&gradient.params, gradient.params.norm(), rate);
        gradient.value
    }

    /// The same for a part of a gradient, whose whole has this `norm`. If that is not finite, nothing moves.
    pub fn apply_part(&mut self, gradient: &Params, norm: f32, rate: f64) {
        self.gradient_norm = norm;
        if norm.is_finite() {
            self.optimizer.step(&mut self.params, gradient, (MAX_NORM / norm).min(1.0), rate as f32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_have_the_rate_long_gradients_are_clipped_and_nan_is_skipped() {
        let mut flat = Adam::for_vector(3);
        let layout = flat.means.layout().clone();
        let mut state = TrainState::new(&layout, &[0.0; 3]);
        let mut vector = [0.0; 3];
        for (size, slopes) in [(1.0, [3.0, -4.0, 0.0]), (1.0, [f64::NAN, 1.0, 1.0]), (1e3, [3.0, -4.0, 0.0])]
        {
            let params = Params::new(&layout, &slopes.map(|slope| size * slope));
            state.apply_gradients(&Gradient { value: 0.0, params }, 0.1);
            flat.ascend(&mut vector, &slopes, -0.1);
        }
        for found in [state.params.to_vec(), vector.into()] {
            assert!((found[0] + 0.2).abs() + (found[1] - 0.2).abs() + found[2].abs() < 1e-4, "{found:?}");
        }
    }
}
