//! `check` finds each of the faults that it looks for.

use std::sync::atomic::{AtomicU32, Ordering};

use quickpaw_envs::{
    Draw, Environment, Error, Outcome, Settings, Spaces, Step, Task, Tasks, check, family_of,
};

static DRAWS: AtomicU32 = AtomicU32::new(0);

struct Faulty {
    fault: &'static str,
    goal: f32,
    position: f32,
}

impl Environment for Faulty {
    fn reset(&mut self, task: &Task, _: u64, observation: &mut [f32]) -> Result<(), Error> {
        self.goal = if self.fault == "forgets" { 0.0 } else { task.value("goal")? as f32 };
        self.position = match self.fault {
            "remembers" => self.position,
            "unseeded" => DRAWS.fetch_add(1, Ordering::Relaxed) as f32,
            "large" => 1e4,
            _ => 0.0,
        };
        observation[..if self.fault == "short" { 1 } else { 2 }].fill(self.position);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        assert!(self.fault != "panics", "no steps today");
        self.position += action[0];
        observation.fill(self.position);
        Ok(Step::new(
            if self.fault == "nan" { f32::NAN } else { self.position - self.goal },
            Outcome::Continues,
        ))
    }
}

#[test]
fn each_fault_has_its_finding_and_a_sound_family_has_none() {
    for (fault, passes, part) in [
        ("", true, None),
        ("short", false, Some("observation[1] was not written")),
        ("nan", false, Some("the reward is NaN")),
        ("panics", false, Some("no steps today")),
        ("unseeded", false, Some("give different episodes")),
        ("remembers", false, Some("depends on the episodes before it")),
        ("forgets", false, Some("lost on reset")),
        ("large", true, Some("normalize_observations")),
        ("bounds", true, Some("scale_actions")),
    ] {
        let tasks = Tasks::read(
            &mut Settings::new("env", Default::default()),
            vec![("goal", Draw::Uniform(vec![0.0, 1.0]))],
        )
        .unwrap();
        let spaces = Spaces::new(2, vec![if fault == "bounds" { (2.0, 3.0) } else { (-1.0, 1.0) }], 5);
        let checkup = check(&*family_of(spaces, tasks, move || Faulty { fault, goal: 0.0, position: 0.0 }));
        let found: Vec<_> = checkup.findings.iter().map(ToString::to_string).collect();
        assert_eq!((checkup.passed(), found.len()), (passes, part.iter().len()), "{fault}: {found:?}");
        assert!(part.is_none_or(|part| found[0].contains(part)), "{fault}: {found:?}");
    }
}
