//! The samplers that DAMS is measured against.

use rand::Rng;

use super::{Sampler, StepInfo, Target};
use crate::dams::Adapter;
use crate::random::normals;
use quickpaw_nn::Adam;

/// Stein variational gradient descent (Liu and Wang 2016), with Adam's step sizes.
#[derive(Debug, Clone)]
pub struct Svgd {
    particles: Vec<f64>,
    adapter: Adapter,
    adam: Adam,
    /// The size of a step. A falling one lets the samples settle.
    pub rate: f64,
}

impl Svgd {
    /// Starts from `particles`. See [`Adapter::new`] for `bandwidth_factor`.
    pub fn new(particles: Vec<f64>, bandwidth_factor: f64, rate: f64) -> Self {
        Self {
            adam: Adam::for_vector(particles.len()),
            particles,
            adapter: Adapter::new(bandwidth_factor, 0.0),
            rate,
        }
    }
}

impl Sampler for Svgd {
    fn step(&mut self, target: &dyn Target, rng: &mut dyn Rng) -> StepInfo {
        let scores = target.scores(&self.particles, rng);
        let velocities = self.adapter.velocities(&self.particles, &scores, target.dimensions());
        self.adam.ascend(&mut self.particles, &velocities, self.rate);
        StepInfo::of(&scores)
    }

    fn samples(&self) -> &[f64] {
        &self.particles
    }
}

/// Stochastic-gradient Langevin dynamics (Welling and Teh 2011), a chain for each particle:
/// `z += h·s + √(2h)·ξ`.
#[derive(Debug, Clone)]
pub struct Sgld {
    particles: Vec<f64>,
    /// The size of a step. A falling one lets the samples settle.
    pub rate: f64,
}

impl Sgld {
    /// Starts from `particles`, with `h = rate`.
    pub fn new(particles: Vec<f64>, rate: f64) -> Self {
        Self { particles, rate }
    }
}

impl Sampler for Sgld {
    fn step(&mut self, target: &dyn Target, rng: &mut dyn Rng) -> StepInfo {
        let scores = target.scores(&self.particles, rng);
        for ((z, score), noise) in self.particles.iter_mut().zip(&scores).zip(normals(rng, scores.len())) {
            *z += self.rate * score + (2.0 * self.rate).sqrt() * noise;
        }
        StepInfo::of(&scores)
    }

    fn samples(&self) -> &[f64] {
        &self.particles
    }
}

/// Stochastic-gradient Hamiltonian Monte Carlo (Chen et al. 2014), a chain for each particle:
/// `v = (1 − α)·v + η·s + √(2αη)·ξ`, then `z += v`.
#[derive(Debug, Clone)]
pub struct Sghmc {
    particles: Vec<f64>,
    velocities: Vec<f64>,
    /// The size of a step. A falling one lets the samples settle.
    pub rate: f64,
    friction: f64,
}

impl Sghmc {
    /// Starts from `particles` at rest, with `η = rate` and `α = friction`.
    pub fn new(particles: Vec<f64>, rate: f64, friction: f64) -> Self {
        Self { velocities: vec![0.0; particles.len()], particles, rate, friction }
    }
}

impl Sampler for Sghmc {
    fn step(&mut self, target: &dyn Target, rng: &mut dyn Rng) -> StepInfo {
        let scores = target.scores(&self.particles, rng);
        let spread = (2.0 * self.friction * self.rate).sqrt();
        let pushes = scores.iter().zip(normals(rng, scores.len()));
        for ((z, velocity), (score, noise)) in self.particles.iter_mut().zip(&mut self.velocities).zip(pushes)
        {
            *velocity += self.rate * score + spread * noise - self.friction * *velocity;
            *z += *velocity;
        }
        StepInfo::of(&scores)
    }

    fn samples(&self) -> &[f64] {
        &self.particles
    }
}
