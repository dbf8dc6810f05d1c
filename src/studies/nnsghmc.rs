//! NNSGHMC (Gong, Li and Hernández-Lobato 2019): SGHMC whose curl `Q` and diffusion `D` are small
//! networks, shared by all coordinates and meta-trained through the chain's own steps.
//!
//! ```text
//! p′ = (1 − ηD)·p + ηQ·∇ln π + η(∂Q/∂θ + ∂D/∂p) + N(0, 2ηD)
//! θ′ = θ + ηQ·p′ − η·∂Q/∂p
//! ```
//!
//! The derivatives keep the target stationary, whatever the networks are. `Q` reads the energy and `p`, and
//! `D` the score too. Each is SGHMC's constant times a bounded factor, so training starts from SGHMC.

use quickpaw_bayes::{Adapter, Target};
use quickpaw_nn::{Adam, Device, Graph, Var};
use rand::Rng;
use rand::seq::index::sample;

use super::numerics::normals;

const HIDDEN: usize = 16;
/// Weights, biases and output weights, of `Q` and then of `D`.
const SHAPES: [[usize; 2]; 6] =
    [[2, HIDDEN], [1, HIDDEN], [HIDDEN, 1], [3, HIDDEN], [1, HIDDEN], [HIDDEN, 1]];
/// The networks' factors lie within `e^±RANGE`.
const RANGE: f64 = 1.5;
/// SGHMC's `α`.
pub(super) const FRICTION: f64 = 0.1;
/// The steps that a meta-gradient goes back through.
const WINDOW: usize = 10;
/// The most coordinates that a meta-gradient is taken on.
const FOLLOWED: usize = 2000;
/// Coordinates that are stepped at once, which then stay in cache.
const BLOCK: usize = 1024;
const META_RATE: f64 = 0.01;

/// A target that knows its density, and not only the slope.
pub(super) trait Energy: Target {
    /// What `−ln π` is divided by to be of about unit size.
    fn unit(&self) -> f64;
    /// `−ln π` of each particle in that unit, and the scores.
    fn energies_and_scores(&self, particles: &[f64], rng: &mut dyn Rng) -> [Vec<f64>; 2];
}

/// What a step reads of one coordinate: its chain's energy, `p`, the score in units of `1/η`, and noise.
type Reading = [f64; 4];

/// The networks, and the step size `η`.
pub(super) struct Nnsghmc {
    device: Device,
    parameters: Vec<f64>,
    step: f64,
}

/// A position and a momentum for each coordinate of each chain.
pub(super) struct Chains {
    pub positions: Vec<f64>,
    momenta: Vec<f64>,
}

impl Chains {
    pub fn at_rest(positions: Vec<f64>) -> Self {
        Self { momenta: vec![0.0; positions.len()], positions }
    }
}

/// A network's factor for each row of `inputs`, and its derivative by each input.
fn factor<'a>(network: &[Var<'a>], inputs: Var<'a>) -> (Var<'a>, Var<'a>) {
    let hidden = (inputs.matmul(network[0]) + network[1]).tanh();
    let output = hidden.matmul(network[2]).tanh();
    let factor = (output * RANGE).exp();
    let slopes = (hidden.square() * -1.0 + 1.0).matmul(network[0].transpose() * network[2]);
    (factor, slopes * (factor * (output.square() * -RANGE + RANGE)))
}

impl Nnsghmc {
    /// An untrained sampler, which is SGHMC with this `rate`.
    pub fn new(rate: f64, device: &Device, rng: &mut dyn Rng) -> Self {
        let block = |[rows, columns]: [usize; 2]| normals(rng, rows * columns, 0.5 * f64::from(columns > 1));
        Self {
            device: device.clone(),
            parameters: SHAPES.into_iter().flat_map(block).collect(),
            step: rate.sqrt(),
        }
    }

    /// The change of position and the next momentum, as columns. As in the paper, no gradient passes
    /// through the networks' inputs.
    fn advance<'a>(
        &self,
        graph: &'a Graph,
        networks: &[Var<'a>],
        momenta: Option<Var<'a>>,
        readings: &[Reading],
        unit: f64,
    ) -> [Var<'a>; 2] {
        let read = graph.constant(readings.as_flattened(), [readings.len(), 4]);
        let [momentum, score, noise] = [1, 2, 3].map(|at| read.columns(at..at + 1));
        let (curl, curl_slopes) = factor(&networks[..3], read.columns(0..2));
        let (diffusion, diffusion_slopes) = factor(&networks[3..], read.columns(0..3));
        let friction = diffusion * FRICTION;
        let momentum = momenta.unwrap_or(momentum);
        let push = score * (curl - curl_slopes.columns(0..1) * (1.0 / unit))
            + diffusion_slopes.columns(1..2) * FRICTION;
        let next = momentum - momentum * friction + push + ((friction * 2.0).ln() * 0.5).exp() * noise;
        [(curl * next - curl_slopes.columns(1..2)) * self.step, next]
    }

    /// Moves every chain by one step, and returns what the step read.
    pub fn step(&self, chains: &mut Chains, target: &dyn Energy, rng: &mut dyn Rng) -> Vec<Reading> {
        let [energies, scores] = target.energies_and_scores(&chains.positions, rng);
        let noise = normals(rng, scores.len(), 1.0);
        let size = target.dimensions();
        let unit = target.unit();
        let read = |at: usize| [energies[at / size], chains.momenta[at], self.step * scores[at], noise[at]];
        let readings: Vec<_> = (0..scores.len()).map(read).collect();
        let block = if self.device.is_cuda() { readings.len() } else { BLOCK };
        let states = chains.positions.chunks_mut(block).zip(chains.momenta.chunks_mut(block));
        for ((positions, momenta), readings) in states.zip(readings.chunks(block)) {
            let [moves, next] = self.device.run(|graph| {
                let networks = graph.matrices(&self.parameters, None, &SHAPES);
                self.advance(graph, &networks, None, readings, unit).map(Var::values)
            });
            positions.iter_mut().zip(moves).for_each(|(position, change)| *position += change);
            momenta.copy_from_slice(&next);
        }
        readings
    }

    /// Lowers the chains' KL divergence from `target` over `steps` steps, starting them anew from `start`
    /// every `lifetime`. The divergence's gradient is estimated across the chains, by Stein's method.
    pub fn train(
        &mut self,
        target: &dyn Energy,
        start: &mut dyn FnMut(&mut dyn Rng) -> Vec<f64>,
        [steps, lifetime]: [usize; 2],
        rng: &mut dyn Rng,
        tick: &dyn Fn(),
    ) {
        let mut adam = Adam::for_vector(self.parameters.len());
        let mut chains = Chains::at_rest(Vec::new());
        let unit = target.unit();
        for first in (0..steps).step_by(WINDOW) {
            if first % lifetime < WINDOW {
                chains = Chains::at_rest(start(rng));
            }
            let count = chains.positions.len();
            let followed = sample(rng, count, count.min(FOLLOWED)).into_vec();
            let mut window = Vec::new();
            for _ in first..steps.min(first + WINDOW) {
                let before = chains.positions.clone();
                let readings = self.step(&mut chains, target, rng);
                let scores: Vec<_> = readings.iter().map(|reading| reading[2] / self.step).collect();
                let velocities = Adapter::new(0.5, 0.0).velocities(&before, &scores, target.dimensions());
                let kept: (Vec<_>, Vec<_>) =
                    followed.iter().map(|&at| (readings[at], velocities[at])).unzip();
                window.push(kept);
                tick();
            }
            let gradient = self.device.run(|graph| {
                let networks = graph.matrices(&self.parameters, None, &SHAPES);
                let mut moved = graph.constant(&[0.0], [1, 1]);
                let mut gain = moved;
                let mut momenta = None;
                for (readings, velocities) in &window {
                    gain = gain + moved * graph.constant(velocities, [velocities.len(), 1]);
                    let [change, next] = self.advance(graph, &networks, momenta, readings, unit);
                    moved = moved + change;
                    momenta = Some(next);
                }
                graph.gradient(gain, &networks)
            });
            adam.ascend(&mut self.parameters, &gradient, META_RATE);
        }
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;

    use super::*;
    use crate::statistics::mean;

    struct Normal;

    impl Target for Normal {
        fn dimensions(&self) -> usize {
            1
        }

        fn scores(&self, particles: &[f64], _: &mut dyn Rng) -> Vec<f64> {
            particles.iter().map(|z| -z).collect()
        }
    }

    impl Energy for Normal {
        fn unit(&self) -> f64 {
            2.0
        }

        fn energies_and_scores(&self, particles: &[f64], rng: &mut dyn Rng) -> [Vec<f64>; 2] {
            [particles.iter().map(|z| z * z / 4.0).collect(), self.scores(particles, rng)]
        }
    }

    fn moments(sampler: &Nnsghmc, start: Vec<f64>, steps: usize) -> [f64; 2] {
        let mut chains = Chains::at_rest(start);
        let mut rng = Stream::new(1).rng();
        (0..steps).for_each(|_| drop(sampler.step(&mut chains, &Normal, &mut rng)));
        [1, 2].map(|power| mean(chains.positions.iter().map(|z| z.powi(power))))
    }

    #[test]
    fn random_networks_keep_the_target() {
        let mut rng = Stream::new(0).rng();
        let mut sampler = Nnsghmc::new(0.003, &Device::cpu(), &mut rng);
        sampler.parameters = normals(&mut rng, sampler.parameters.len(), 0.3);
        let [first, second] = moments(&sampler, normals(&mut rng, 4000, 1.0), 600);
        assert!(first.abs() < 0.06 && (second - 1.0).abs() < 0.1, "{first}, {second}");
    }

    #[test]
    fn training_speeds_up_a_slow_chain() {
        let mut rng = Stream::new(0).rng();
        let mut sampler = Nnsghmc::new(0.001, &Device::cpu(), &mut rng);
        let before = moments(&sampler, vec![4.0; 200], 50)[0];
        let mut start = |rng: &mut dyn Rng| normals(rng, 50, 4.0);
        sampler.train(&Normal, &mut start, [500, 50], &mut rng, &|| ());
        let after = moments(&sampler, vec![4.0; 200], 50)[0];
        assert!(before > 2.0 && after.abs() < before / 2.0, "{before}, {after}");
    }
}
