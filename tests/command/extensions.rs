//! A user's own method or environment, in a run.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use quickpaw::agents::{Actor, Agent, Collector, Diagnostics, Learner, Method, Tensors};
use quickpaw::{Config, Error, EvalSettings, Registry, Run, Training, Which};

use crate::Desk;

/// Adapts `steps` times by gradient, and never improves its prior.
struct Stepper {
    learner: Learner,
    steps: usize,
    /// The norms that it reports, from the last iteration to the first.
    gradient_norms: Vec<f64>,
}

impl Agent for Stepper {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let actors = self.adapt(collector, self.steps, collector.episodes())?;
        collector.run(&actors[self.steps])?;
        Ok(vec![
            ("gradient_norm", self.gradient_norms.pop().unwrap_or(1.0)),
            ("rate", self.learner.inner_lr()),
        ])
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, _: usize) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![
            self.learner.actor(vec![vec![0.1; self.learner.initial_weights().len()]; collector.tasks()]),
        ];
        for done in 0..steps {
            let samples = self.learner.collect(collector, &actors[done])?;
            actors.push(self.learner.adapt(&actors[done], &samples, self.learner.inner_lr()));
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        Tensors::new()
    }

    fn restore(&mut self, _: &Tensors) -> Result<(), Error> {
        Ok(())
    }
}

/// Has the method `stepper`, which takes its steps from `key`.
fn with_stepper(key: &'static str, gradient_norms: Vec<f64>) -> Registry {
    let method = Method::new("stepper", move |table| {
        let steps = table.count(key, 3, 1..=9)?;
        table.number("inner_lr", 0.25, 0.0..=1.0)?;
        table.choice("backend", Some(0), &[("mine", 0), ("fused", 1)])?;
        let gradient_norms = gradient_norms.clone();
        Ok(move |learner| Stepper { learner, steps, gradient_norms: gradient_norms.clone() })
    });
    method.add_to(Registry::builtin())
}

/// Trains `tiny.toml` in `run`, and opens the result.
fn train(desk: &Desk, assignments: &[&str], registry: &Registry) -> Result<Run, Error> {
    let config = Config::load(desk.path("tiny.toml"), assignments, registry)?;
    Training::create(&config, desk.path("run"), NonZeroUsize::MIN)?.run(|_| ControlFlow::Continue(()))?;
    Run::open(desk.path("run"), registry)
}

#[test]
fn a_shared_key_has_one_value_for_the_method_the_learner_and_the_saved_run() {
    let registry = with_stepper("inner_steps", vec![]);
    for (given, steps, rate) in [
        (&[][..], 3, 0.25),
        (&["agent.inner_steps=1", "agent.inner_lr=0.1", "agent.stepper.backend=fused"], 1, 0.1),
        (&["agent.inner_steps=5", "agent.stepper.inner_steps=2", "agent.stepper.inner_lr=0.5"], 2, 0.5),
    ] {
        let desk = Desk::new();
        train(&desk, &[&["agent.kind=stepper", "iterations=1"], given].concat(), &registry).unwrap();
        let mut resumed = Training::resume(desk.path("run"), Some(2), NonZeroUsize::MIN, &registry).unwrap();
        resumed.run(|_| ControlFlow::Continue(())).unwrap();
        // A batch has 400 steps.
        assert_eq!(desk.column("run", "env_steps"), [400.0, 800.0].map(|batch| batch * f64::from(steps + 1)));
        assert_eq!(desk.column("run", "rate"), [rate; 2]);
        let config: toml::Table = desk.read("run/config.toml").parse().unwrap();
        assert_eq!(config["agent"]["inner_steps"], steps.into());
        assert_eq!(config["agent"]["backend"], "fused".into());
        assert_eq!(config["agent"]["stepper"]["backend"], if steps == 1 { "fused" } else { "mine" }.into());
    }
}

#[test]
fn the_test_return_comes_after_as_many_steps_as_training_takes() {
    let desk = Desk::new();
    let assignments = ["agent.kind=stepper", "iterations=1", "eval_every=1"];
    let run = train(&desk, &assignments, &with_stepper("steps", vec![])).unwrap();
    let mut settings = EvalSettings::default();
    settings.tasks = 5;
    let steps = run.evaluate(Which::Last, &settings).unwrap().steps;
    assert_eq!(desk.column("run", "return_test"), [steps[3].mean]);
    assert_ne!(steps[1].mean, steps[3].mean);
}

#[test]
fn a_run_fails_when_its_gradients_stay_lost_and_not_before() {
    let lost = |count| vec![f64::NAN; count];
    for (norms, iterations, failure) in [
        ([lost(9), vec![1.0], lost(9)].concat(), 19, None),
        ([lost(20), vec![1.0]].concat(), 30, Some(("since iteration 2", 11))),
        (vec![f64::INFINITY; 2], 2, Some(("since iteration 1", 2))),
    ] {
        let desk = Desk::new();
        let assignments = ["agent.kind=stepper", "env.horizon=2", &format!("iterations={iterations}")];
        let message =
            train(&desk, &assignments, &with_stepper("steps", norms)).err().map(|error| error.to_string());
        assert_eq!(message.is_some(), failure.is_some(), "{message:?}");
        let (part, rows) = failure.unwrap_or(("", iterations));
        assert!(message.unwrap_or_default().contains(part));
        assert_eq!(desk.column("run", "iteration").len(), rows);
    }
}
