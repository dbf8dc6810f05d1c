//! The backend on dfdx, in `f64`: slow, short, and the oracle of the fused one.

use quickpaw_bayes::{Graph, Niaf, Var};

use crate::backend::{Backend, Change, Draws, Job, Objective, Point, Sampler};
use crate::gaussian::MIN_LOG_STD;
use crate::network::{Activation, MULTIPLICATIVE, Network};
use crate::vector::widen;

pub(crate) struct Reference {
    network: Network,
}

/// A Gaussian over actions at every sample.
#[derive(Clone, Copy)]
struct Distribution<'a> {
    mean: Var<'a>,
    log_std: Var<'a>,
}

impl<'a> Distribution<'a> {
    fn new(mean: Var<'a>, log_std: Var<'a>) -> Self {
        Self { mean, log_std: (log_std + -MIN_LOG_STD).relu() + MIN_LOG_STD }
    }

    fn standardise(self, values: Var<'a>) -> Var<'a> {
        (values - self.mean) * (self.log_std * -1.0).exp()
    }

    /// Up to a constant.
    fn log_likelihood(self, actions: Var<'a>) -> Var<'a> {
        (self.standardise(actions).square() * -0.5 - self.log_std).row_sums()
    }
}

/// A job on a graph.
struct Recorded<'a> {
    graph: &'a Graph,
    /// The weights' blocks, then the particles if there are any.
    leaves: Vec<Var<'a>>,
    policy: Distribution<'a>,
    old: Distribution<'a>,
    actions: Var<'a>,
    advantages: Var<'a>,
    rows: f64,
}

impl<'a> Recorded<'a> {
    fn objective(&self, objective: Objective) -> Var<'a> {
        let log_likelihood = self.policy.log_likelihood(self.actions);
        let weights = match objective {
            Objective::LogLikelihood => log_likelihood,
            Objective::Ratio => (log_likelihood - self.old.log_likelihood(self.actions)).exp() + -1.0,
        };
        (weights * self.advantages).sum() * (1.0 / self.rows)
    }

    fn frozen(&self, var: Var) -> Var<'a> {
        self.graph.matrix(&var.values(), var.shape())
    }
}

impl Reference {
    pub fn new(network: Network) -> Self {
        Self { network }
    }

    fn record<'a>(&self, graph: &'a Graph, job: Job, tangent: Option<&Point>) -> Recorded<'a> {
        let (network, samples, rows) = (&self.network, job.samples, job.samples.rows());
        let data = |values: &[f32]| graph.matrix(&widen(values), [rows, values.len() / rows]);
        let mut leaves =
            graph.matrices(job.weights, tangent.map(|tangent| &tangent.weights[..]), &network.shapes());
        let mut x = data(&samples.observations);
        for layer in 0..network.layers() {
            let (mut inputs, mut bias) = (x, leaves[2 * layer + 1]);
            if layer == MULTIPLICATIVE && !job.particles.is_empty() {
                if network.weight_noise {
                    let log_sigma = leaves[leaves.len() - 1];
                    bias =
                        bias + x.matmul(log_sigma.exp() * graph.matrix(&widen(job.noise), log_sigma.shape()));
                }
                let shape = [samples.episodes.len(), network.particle_size()];
                leaves.extend(graph.matrices(
                    job.particles,
                    tangent.map(|tangent| &tangent.particles[..]),
                    &[shape],
                ));
                let in_episode =
                    |row| samples.episodes.iter().map(move |episode| f32::from(episode.contains(&row)));
                inputs = x * data(&(0..rows).flat_map(in_episode).collect::<Vec<_>>())
                    .matmul(leaves[leaves.len() - 1]);
            }
            x = inputs.matmul(leaves[2 * layer]) + bias;
            if layer + 1 < network.layers() {
                x = match network.activation {
                    Activation::Relu => x.relu(),
                    Activation::Tanh => x.tanh(),
                };
            }
        }
        Recorded {
            policy: Distribution::new(x, leaves[2 * network.layers()]),
            old: Distribution::new(
                data(&samples.means),
                graph.matrix(&samples.log_std, [1, network.action_size()]),
            ),
            actions: data(&samples.actions),
            advantages: data(&samples.advantages),
            rows: rows as f64,
            graph,
            leaves,
        }
    }

    fn differentiate(
        &self,
        job: Job,
        tangent: Option<&Point>,
        scalar: impl for<'a> Fn(&Recorded<'a>) -> Var<'a> + Sync,
    ) -> Point {
        let mut weights = Graph::run(|graph| {
            let recorded = self.record(graph, job, tangent);
            graph.gradient(scalar(&recorded), &recorded.leaves)
        });
        Point { particles: weights.split_off(job.weights.len()), weights }
    }
}

impl Backend for Reference {
    fn change(&self, job: Job) -> Change {
        Graph::run(|graph| {
            let recorded = self.record(graph, job, None);
            let (new, old) = (recorded.policy, recorded.old);
            let growth = new.log_std - old.log_std;
            let divergence =
                (new.standardise(old.mean).square() + (growth * -2.0).exp() + -1.0) * 0.5 + growth;
            Change {
                gain: recorded.objective(Objective::Ratio).values()[0],
                kl: divergence.sum().values()[0] / recorded.rows,
            }
        })
    }

    fn gradient(&self, job: Job, objective: Objective) -> Point {
        self.differentiate(job, None, |recorded| recorded.objective(objective))
    }

    fn hessian_product(&self, job: Job, objective: Objective, tangent: &Point) -> Point {
        self.differentiate(job, Some(tangent), |recorded| recorded.objective(objective).tangent())
    }

    fn fisher_product(&self, job: Job, tangent: &Point) -> Point {
        self.differentiate(job, Some(tangent), |recorded| {
            let Distribution { mean, log_std } = recorded.policy;
            let pull = recorded.frozen(mean.tangent() * (log_std * -2.0).exp());
            (mean * pull).sum() * (1.0 / recorded.rows)
                + (log_std * recorded.frozen(log_std.tangent())).sum() * 2.0
        })
    }

    fn sampler(&self, flow: Niaf, parameters: &[f64]) -> Box<dyn Sampler> {
        Box::new(ReferenceSampler { flow, parameters: parameters.to_vec() })
    }
}

struct ReferenceSampler {
    flow: Niaf,
    parameters: Vec<f64>,
}

impl ReferenceSampler {
    fn run(
        &self,
        inputs: &[f64],
        tangent: Option<&[f64]>,
        read: impl for<'a> Fn(&'a Graph, Var<'a>, &[Var]) -> Vec<f64> + Sync,
    ) -> Vec<f64> {
        let width = self.flow.dimensions() + self.flow.context();
        Graph::run(|graph| {
            let leaves = graph.matrices(&self.parameters, tangent, &self.flow.shapes());
            read(
                graph,
                self.flow.sample(graph, &leaves, graph.matrix(inputs, [inputs.len() / width, width])).0,
                &leaves,
            )
        })
    }
}

impl Sampler for ReferenceSampler {
    fn sample(&self, inputs: &[f64]) -> Vec<f64> {
        self.run(inputs, None, |_, samples, _| samples.values())
    }

    fn push_forward(&self, draws: &Draws, tangent: &[f64]) -> Vec<f64> {
        self.run(&draws.inputs, Some(tangent), |_, samples, _| samples.tangent().values())
    }

    fn pull_back(&self, draws: &Draws, cotangent: &[f64]) -> Vec<f64> {
        self.run(&draws.inputs, None, |graph, samples, leaves| {
            graph.gradient(samples * graph.matrix(cotangent, samples.shape()), leaves)
        })
    }
}
