//! Adam (Kingma and Ba 2015), as gradient ascent.

const DECAYS: [f64; 2] = [0.9, 0.999];

/// The optimiser's state.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Adam {
    /// The running mean of each gradient, and of its square.
    pub moments: [Vec<f64>; 2],
    /// The number of steps taken.
    pub steps: u32,
}

impl Adam {
    /// Starts an optimiser for `count` parameters.
    pub fn new(count: usize) -> Self {
        Self { moments: [vec![0.0; count], vec![0.0; count]], steps: 0 }
    }

    /// Moves `parameters` up `gradient`, each by about `rate`. A gradient that is not finite is skipped.
    pub fn ascend(&mut self, parameters: &mut [f64], gradient: &[f64], rate: f64) {
        if !gradient.iter().fold(true, |finite, slope| finite & (slope.abs() < 1e18)) {
            return;
        }
        self.steps = self.steps.saturating_add(1);
        let [first, second] = DECAYS.map(|decay| 1.0 / (1.0 - decay.powf(self.steps.into())));
        let [means, squares] = &mut self.moments;
        for ((parameter, slope), (mean, square)) in
            parameters.iter_mut().zip(gradient).zip(means.iter_mut().zip(squares))
        {
            *mean += (1.0 - DECAYS[0]) * (slope - *mean);
            *square += (1.0 - DECAYS[1]) * (slope * slope - *square);
            *parameter += rate * first * *mean / ((second * *square).sqrt() + 1e-8);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_have_the_rate_whatever_the_slope_and_skip_nan() {
        let mut adam = Adam::new(2);
        let mut at = [0.0; 2];
        for gradient in [[1e3, -0.01], [f64::NAN, 1.0], [1e3, -0.01]] {
            adam.ascend(&mut at, &gradient, 0.1);
        }
        assert!((at[0] - 0.2).abs() + (at[1] + 0.2).abs() < 1e-6);
    }
}
