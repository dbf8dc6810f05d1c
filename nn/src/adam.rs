//! Adam (Kingma and Ba 2015) on [`Params`], with the gradient's norm clipped.

use crate::{Layout, Params, with_simd};

const DECAYS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
/// A moment below this becomes 0. A dead unit's would decay into subnormal numbers, which are slow.
const NEGLIGIBLE: f32 = 1e-30;
/// Beyond this the count of steps no longer matters, and an `f32` still holds it.
const MAX_STEPS: u32 = 1 << 20;

/// The optimiser's state.
#[derive(Clone)]
pub struct Adam {
    /// The running mean of each gradient.
    pub means: Params,
    /// The running mean of each gradient's square.
    pub squares: Params,
    /// Steps taken.
    pub steps: u32,
}

impl Adam {
    /// The state before any step.
    pub fn new(layout: &Layout) -> Self {
        Self { means: Params::zeros(layout), squares: Params::zeros(layout), steps: 0 }
    }

    /// Moves `params` down `gradient`, each by about `rate`, after shortening the gradient to
    /// `max_norm`. Returns the norm that it had. If that is not finite, nothing moves.
    pub fn descend(&mut self, params: &mut Params, gradient: &Params, rate: f32, max_norm: f32) -> f32 {
        let norm = gradient.norm();
        if !norm.is_finite() {
            return norm;
        }
        self.steps = MAX_STEPS.min(self.steps + 1);
        let clipping = (max_norm / norm).min(1.0);
        let [mean_bias, square_bias] = DECAYS.map(|decay| 1.0 - decay.powi(self.steps as i32));
        let step = rate * square_bias.sqrt() / mean_bias;
        let moments = self.means.blocks_mut().iter_mut().zip(self.squares.blocks_mut());
        let blocks = params.blocks_mut().iter_mut().zip(gradient.blocks());
        with_simd!(|_simd| for ((values, slopes), (means, squares)) in blocks.zip(moments) {
            let moments = means.padded_mut().iter_mut().zip(squares.padded_mut());
            for ((value, slope), (mean, square)) in
                values.padded_mut().iter_mut().zip(slopes.padded()).zip(moments)
            {
                let slope = clipping * slope;
                *mean = flushed(*mean + (1.0 - DECAYS[0]) * (slope - *mean));
                *square = flushed(*square + (1.0 - DECAYS[1]) * (slope * slope - *square));
                *value -= step * *mean / (square.sqrt() + EPSILON);
            }
        });
        norm
    }
}

#[inline(always)]
fn flushed(moment: f32) -> f32 {
    if moment.abs() < NEGLIGIBLE { 0.0 } else { moment }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_have_the_rate_long_gradients_are_clipped_and_nan_is_skipped() {
        let mut layout = Layout::default();
        layout.matrix("x", [1, 3]);
        let mut adam = Adam::new(&layout);
        let mut params = Params::zeros(&layout);
        for gradient in [[3.0, -4.0, 0.0], [f64::NAN, 1.0, 1.0], [3e3, -4e3, 0.0]] {
            adam.descend(&mut params, &Params::new(&layout, &gradient), 0.1, 5.0);
        }
        let found = params.to_vec();
        assert!((found[0] + 0.2).abs() + (found[1] - 0.2).abs() + found[2].abs() < 1e-4, "{found:?}");
    }
}
