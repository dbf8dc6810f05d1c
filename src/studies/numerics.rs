//! The draws, the schedule and the check for divergence that several studies use.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::Error;

pub(super) fn normals(rng: &mut dyn Rng, count: usize, deviation: f64) -> Vec<f64> {
    (0..count).map(|_| deviation * rng.sample::<f64, _>(StandardNormal)).collect()
}

/// `1` at the start of `steps`, falling along half a cosine to a twentieth at their end.
pub(super) fn cosine_decay(step: usize, steps: usize) -> f64 {
    0.05 + 0.475 * (1.0 + (std::f64::consts::PI * step as f64 / steps as f64).cos())
}

pub(super) fn require_finite(values: &[f64], what: &str) -> Result<(), Error> {
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(()),
        false => Err(Error::Failed(format!("{what} diverged: try a smaller rate"))),
    }
}
