//! `check` finds each of the faults that it looks for.

use std::sync::atomic::{AtomicU32, Ordering};

use quickpaw_envs::{
    Draw, Environment, Error, Family, Outcome, Settings, Spaces, Step, Task, Tasks, check, family_of,
    quick_check,
};

static DRAWS: AtomicU32 = AtomicU32::new(0);

/// The steps since any instance was reset.
static CLOCK: AtomicU32 = AtomicU32::new(0);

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
        if self.fault == "shares" {
            CLOCK.store(0, Ordering::Relaxed);
        }
        observation[..if self.fault == "short" { 1 } else { 2 }].fill(self.position);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        assert!(self.fault != "panics", "no steps today");
        self.position += action[0];
        observation.fill(self.position);
        let reward = match self.fault {
            "nan" => f32::NAN,
            "shares" => self.goal + CLOCK.fetch_add(1, Ordering::Relaxed) as f32,
            "sparse" => f32::from(self.position > 1e3 + self.goal) - action[0].powi(2),
            "distant" => {
                f32::from((self.position.abs() - 3.0 - self.goal).abs() < 0.3) - 0.01 * self.position.abs()
            }
            _ => self.position - self.goal,
        };
        Ok(Step::new(reward, Outcome::Continues))
    }
}

fn faulty(fault: &'static str) -> Box<dyn Family> {
    let goal = vec![("goal", Draw::Uniform(vec![0.0, 1.0]))];
    let tasks = Tasks::read(&mut Settings::new("env", Default::default()), goal).unwrap();
    let spaces = Spaces::new(2, vec![if fault == "bounds" { (2.0, 3.0) } else { (-1.0, 1.0) }], 5);
    family_of(spaces, tasks, move || Faulty { fault, goal: 0.0, position: 0.0 })
}

/// Says whether training would be refused, fail, or start with or without a warning.
fn start_of_training(family: &dyn Family) -> &'static str {
    match quick_check(family) {
        Ok(None) => "starts",
        Ok(Some(_)) => "warns",
        Err(Error::Input(_)) => "refused",
        Err(_) => "fails",
    }
}

#[test]
fn each_fault_has_its_finding_and_a_sound_family_has_none() {
    for (fault, passes, part, start) in [
        ("", true, None, "starts"),
        ("short", false, Some("observation[1] was not written"), "warns"),
        ("nan", false, Some("the reward is NaN"), "fails"),
        ("panics", false, Some("no steps today"), "fails"),
        ("unseeded", false, Some("give different episodes"), "warns"),
        ("remembers", false, Some("depends on the episodes before it"), "warns"),
        ("shares", false, Some("disturb each other"), "refused"),
        ("forgets", false, Some("lost on reset"), "warns"),
        ("sparse", true, Some("none if the reward is sparse"), "warns"),
        ("distant", true, None, "warns"),
        ("large", true, Some("normalize_observations"), "starts"),
        ("bounds", true, Some("scale_actions"), "starts"),
    ] {
        let family = faulty(fault);
        assert_eq!(start_of_training(&*family), start, "{fault}");
        let checkup = check(&*family);
        let found: Vec<_> = checkup.findings.iter().map(ToString::to_string).collect();
        assert_eq!((checkup.passed(), found.len()), (passes, part.iter().len()), "{fault}: {found:?}");
        assert!(part.is_none_or(|part| found[0].contains(part)), "{fault}: {found:?}");
    }
}
