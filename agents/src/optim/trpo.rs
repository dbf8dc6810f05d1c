//! Trust-region policy optimisation (Schulman et al. 2015): one natural-gradient step.

use quickpaw_envs::{Error, Settings};

use super::Diagnostics;
use crate::backend::Surrogate;
use crate::vector::{add_scaled, dot, storable};
use crate::workers::{Phase, Workers};

/// An objective to raise, and the KL that says how far a step goes, both at fixed old parameters.
pub(crate) trait Problem {
    fn gradient(&self) -> Vec<f64>;
    /// The Hessian of the KL times `tangent`.
    fn fisher_product(&self, tangent: &[f64]) -> Vec<f64>;
    /// `tangent` times that product, which can cost less.
    fn curvature(&self, tangent: &[f64]) -> f64 {
        dot(tangent, &self.fisher_product(tangent))
    }
    fn surrogate(&self, parameters: &[f64]) -> Surrogate;
}

/// What finds the natural gradient.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Solver {
    ConjugateGradient,
    /// For a meta-objective, it is conjugate gradient's preconditioner.
    Kfac,
}

/// An approximate inverse of the Fisher matrix, times a vector.
pub(crate) type Preconditioner<'a> = Box<dyn Fn(&[f64]) -> Vec<f64> + 'a>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Trpo {
    pub solver: Solver,
    pub max_kl: f64,
    /// The share of samples in Fisher products.
    pub fisher_fraction: f64,
    cg_steps: usize,
    cg_damping: f64,
    backtracks: usize,
    backtrack_ratio: f64,
}

impl Trpo {
    pub fn read(trpo: &mut Settings) -> Result<Self, Error> {
        Ok(Self {
            solver: trpo.choice(
                "solver",
                Some(Solver::ConjugateGradient),
                &[("cg", Solver::ConjugateGradient), ("kfac", Solver::Kfac)],
            )?,
            max_kl: trpo.number("max_kl", 0.01, 1e-8..=10.0)?,
            fisher_fraction: trpo.number("fisher_fraction", 1.0, 0.001..=1.0)?,
            cg_steps: trpo.count("cg_steps", 10, 1..=1000)?,
            cg_damping: trpo.number("cg_damping", 1e-5, 0.0..=1000.0)?,
            backtracks: trpo.count("backtracks", 15, 0..=100)?,
            backtrack_ratio: trpo.number("backtrack_ratio", 0.8, 0.01..=0.99)?,
        })
    }

    /// These settings at `share` of the bound on the KL.
    pub fn at(self, share: f64) -> Self {
        Self { max_kl: share * self.max_kl, ..self }
    }

    /// Moves `parameters`, or leaves them if no trial both gains and stays within the KL.
    pub fn step(
        &self,
        problem: &dyn Problem,
        precondition: &Preconditioner,
        parameters: &mut Vec<f64>,
        workers: &Workers,
    ) -> Diagnostics {
        let gradient = workers.during(Phase::Gradient, || problem.gradient());
        let solve = || conjugate_gradient(problem, precondition, self.cg_damping, &gradient, self.cg_steps);
        let (direction, curvature) = workers.during(Phase::Fisher, solve);
        let length = (2.0 * self.max_kl / curvature).sqrt();

        let attempt = |backtracks: usize| {
            let mut trial = parameters.clone();
            add_scaled(&mut trial, length * self.backtrack_ratio.powi(backtracks as i32), &direction);
            let trial = Some(storable(&trial)).filter(|trial| trial.iter().all(|value| value.is_finite()))?;
            let change = problem.surrogate(&trial);
            (change.gain.is_finite() && change.gain > 0.0 && change.kl <= self.max_kl)
                .then_some((trial, change, backtracks))
        };
        let found = workers.during(Phase::LineSearch, || (0..=self.backtracks).find_map(attempt));
        let failed = found.is_none();
        let (change, backtracks);
        (*parameters, change, backtracks) =
            found.unwrap_or_else(|| (parameters.clone(), Surrogate::default(), self.backtracks));
        vec![
            ("kl", change.kl),
            ("gain", change.gain),
            ("gradient_norm", dot(&gradient, &gradient).sqrt()),
            ("backtracks", backtracks as f64),
            ("line_search_failed", failed.into()),
        ]
    }
}

/// An approximate solution of `A x = target`, for the Fisher matrix plus `damping`, and `xᵀ A x`.
fn conjugate_gradient(
    problem: &dyn Problem,
    precondition: &Preconditioner,
    damping: f64,
    target: &[f64],
    steps: usize,
) -> (Vec<f64>, f64) {
    let mut solution = vec![0.0; target.len()];
    let mut residual = target.to_vec();
    let mut search = precondition(target);
    let mut norm = dot(target, &search);
    let mut curvature = 0.0;
    let solved = norm * 1e-14;
    for left in (0..steps).rev() {
        if norm <= solved {
            break;
        }
        // The last step needs its length, and no new residual.
        let product = (left > 0).then(|| problem.fisher_product(&search));
        let along =
            product.as_ref().map_or_else(|| problem.curvature(&search), |product| dot(&search, product));
        let length = norm / (along + damping * dot(&search, &search));
        if !(length.is_finite() && length > 0.0) {
            break;
        }
        add_scaled(&mut solution, length, &search);
        // The directions are conjugate, so their curvatures add up.
        curvature += length * norm;
        let Some(product) = product else { break };
        add_scaled(&mut residual, -length, &product);
        add_scaled(&mut residual, -length * damping, &search);
        let eased = precondition(&residual);
        let previous = std::mem::replace(&mut norm, dot(&residual, &eased));
        search.iter_mut().zip(&eased).for_each(|(search, eased)| *search = eased + norm / previous * *search);
    }
    (solution, curvature)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use super::*;

    fn matrix(v: &[f64]) -> Vec<f64> {
        vec![4.0 * v[0] + v[1], v[0] + 3.0 * v[1]]
    }

    /// A linear objective, whose KL is `stretch` times what the Fisher product promises.
    struct Quadratic {
        gradient: [f64; 2],
        stretch: f64,
    }

    impl Problem for Quadratic {
        fn gradient(&self) -> Vec<f64> {
            self.gradient.into()
        }
        fn fisher_product(&self, tangent: &[f64]) -> Vec<f64> {
            matrix(tangent)
        }
        fn surrogate(&self, at: &[f64]) -> Surrogate {
            Surrogate { gain: dot(&self.gradient, at), kl: self.stretch * 0.5 * dot(at, &matrix(at)) }
        }
    }

    fn plain() -> Preconditioner<'static> {
        Box::new(<[f64]>::to_vec)
    }

    fn step(gradient: [f64; 2], stretch: f64) -> (Vec<f64>, Diagnostics) {
        let trpo = Trpo::read(&mut Settings::new("trpo", toml::Table::new())).unwrap();
        let mut parameters = vec![0.0; 2];
        let diagnostics = trpo.step(
            &Quadratic { gradient, stretch },
            &plain(),
            &mut parameters,
            &Workers::new(NonZeroUsize::MIN),
        );
        (parameters, diagnostics)
    }

    #[test]
    fn with_the_inverse_for_a_preconditioner_one_step_solves() {
        let inverse: Preconditioner = Box::new(|v| vec![3.0 * v[0] - v[1], 4.0 * v[1] - v[0]]);
        let (x, _) = conjugate_gradient(
            &Quadratic { gradient: [0.0; 2], stretch: 1.0 },
            &inverse,
            0.0,
            &[1.0, 2.0],
            1,
        );
        assert!((x[0] - 1.0 / 11.0).abs() + (x[1] - 7.0 / 11.0).abs() < 1e-12);
    }

    #[test]
    fn conjugate_gradient_solves_a_small_system() {
        let (x, curvature) = conjugate_gradient(
            &Quadratic { gradient: [0.0; 2], stretch: 1.0 },
            &plain(),
            0.0,
            &[1.0, 2.0],
            2,
        );
        assert!(
            (x[0] - 1.0 / 11.0).abs() + (x[1] - 7.0 / 11.0).abs() + (curvature - 15.0 / 11.0).abs() < 1e-12
        );
    }

    #[test]
    fn the_step_is_natural_and_backtracks_into_the_region() {
        let (parameters, diagnostics) = step([1.0, 2.0], 2.0);
        assert!((parameters[1] / parameters[0] - 7.0).abs() < 1e-3);
        assert!((diagnostics[0].1 - 0.02 * 0.8f64.powi(4)).abs() < 1e-6);
        assert_eq!(diagnostics[3..], [("backtracks", 2.0), ("line_search_failed", 0.0)]);
    }

    #[test]
    fn a_failed_search_keeps_the_parameters_and_says_so() {
        for (gradient, stretch) in
            [([1.0, 2.0], 1e9), ([0.0, 0.0], 1.0), ([f64::NAN, 1.0], 1.0), ([1.0, 2.0], f64::NAN)]
        {
            let (parameters, diagnostics) = step(gradient, stretch);
            assert_eq!((parameters, diagnostics[4]), (vec![0.0; 2], ("line_search_failed", 1.0)));
        }
    }
}
