//! The task values that change the physics.

use crate::robot::{Quantity, Robot, Scales};
use crate::{Error, Task, Tasks};

/// The values that act on the whole robot, and the least that each may be.
pub(super) const WHOLE: [(&str, f64); 3] =
    [("mass_scale", 1e-3), ("friction_scale", 0.0), ("motor_scale", -1e6)];
/// Those that act on its world.
const WORLD: [(&str, f64); 3] =
    [("gravity_scale", -1e6), ("roughness_scale", 0.0), ("slope", f64::NEG_INFINITY)];

/// The task values that act on one quantity each, such as `thigh_mass_scale`.
pub(super) struct PartScales {
    named: Vec<(String, Quantity)>,
    drawn: Vec<OnePart>,
}

/// `one_KIND_scale`, which acts on the quantity that `one_KIND` counts to.
struct OnePart {
    factor: String,
    index: String,
    quantities: Vec<Quantity>,
}

/// What a task makes of a robot.
#[derive(Clone)]
pub(super) struct Physics {
    pub scales: Scales,
    /// The motors whose factor is negative.
    pub reversed: Vec<usize>,
}

fn least_of(quantity: Quantity) -> f64 {
    match quantity {
        Quantity::Mass { .. } | Quantity::Inertia { .. } => 1e-3,
        Quantity::Friction { .. } | Quantity::Damping { .. } => 0.0,
        Quantity::Motor { .. } => -1e6,
    }
}

/// The name of the draw that stands for one of each quantity of a `kind`.
fn group(kind: &str) -> String {
    format!("each_{kind}_scale")
}

impl OnePart {
    fn new(robot: &Robot, kind: &str) -> Self {
        let quantities = robot.quantities().into_iter().filter(|quantity| quantity.kind() == kind).collect();
        Self { factor: format!("one_{kind}_scale"), index: format!("one_{kind}"), quantities }
    }

    fn quantity(&self, index: f64) -> Result<Quantity, Error> {
        let found = self.quantities.get(index as usize).filter(|_| index >= 0.0 && index.fract() == 0.0);
        found.copied().ok_or_else(|| self.wrong_index())
    }

    fn wrong_index(&self) -> Error {
        let count = self.quantities.len();
        Error::Input(format!(
            "the task's `{}` must be a choice of whole numbers from 0 to below {count}",
            self.index
        ))
    }
}

impl PartScales {
    /// Writes out the groups among `tasks`, and refuses draws that could make the physics impossible.
    pub fn read(robot: &Robot, tasks: &mut Tasks) -> Result<Self, Error> {
        let mut named: Vec<_> =
            robot.quantities().into_iter().map(|one| (one.name(robot) + "_scale", one)).collect();
        let mut drawn = Vec::new();
        for kind in Quantity::KINDS {
            let members = named.iter().filter(|(_, quantity)| quantity.kind() == kind);
            tasks.expand(&group(kind), members.map(|(name, _)| name.clone()));
            let one = OnePart::new(robot, kind);
            // A part may itself be called `one`.
            if tasks.has(&one.factor) && named.iter().all(|(name, _)| *name != one.factor) {
                if one.quantities.is_empty() {
                    return Err(Error::Input(format!(
                        "`env.task.{}`: the robot has no {kind} to vary",
                        one.factor
                    )));
                }
                tasks.add_index(&one.index, one.quantities.len());
                let choices = tasks.choices(&one.index).ok_or_else(|| one.wrong_index())?;
                choices.iter().try_for_each(|&index| one.quantity(index).map(drop))?;
                drawn.push(one);
            }
        }
        named.retain(|(name, _)| tasks.has(name));
        let scales = Self { named, drawn };
        for (name, least) in tasks.least() {
            if let Some((_, bound)) = scales.bounds().find(|&(own, bound)| own == name && least < bound) {
                return Err(Error::Input(format!(
                    "`env.task.{name}` can be {least}: expected at least {bound}"
                )));
            }
        }
        Ok(scales)
    }

    /// The name of each value that changes the physics, and the least that it may be.
    fn bounds(&self) -> impl Iterator<Item = (&str, f64)> {
        let named = self.named.iter().map(|(name, quantity)| (&**name, least_of(*quantity)));
        let drawn = self.drawn.iter().map(|one| (&*one.factor, least_of(one.quantities[0])));
        WHOLE.into_iter().chain(WORLD).chain(named).chain(drawn)
    }

    /// Every name that a task value could have been meant to have, to change the physics of `robot`.
    pub fn spellings(robot: &Robot) -> Vec<String> {
        let parts = robot.quantities().into_iter().map(|quantity| quantity.name(robot) + "_scale");
        let ones = Quantity::KINDS.map(|kind| OnePart::new(robot, kind)).map(|one| [one.factor, one.index]);
        let whole = WHOLE.into_iter().chain(WORLD).map(|(name, _)| name.to_owned());
        whole.chain(Quantity::KINDS.map(group)).chain(ones.into_iter().flatten()).chain(parts).collect()
    }

    pub fn of_task(&self, robot: &Robot, task: &Task) -> Result<Physics, Error> {
        for (name, least) in self.bounds() {
            if let Some(value) = task.values.get(name).filter(|&&value| value < least || value.is_nan()) {
                return Err(Error::Input(format!(
                    "the task's `{name}` is {value}: expected at least {least}"
                )));
            }
        }
        let factor = |name: &str| task.values.get(name).copied().unwrap_or(1.0);
        let mut parts = Vec::from_iter(self.named.iter().map(|(name, quantity)| (*quantity, factor(name))));
        for one in &self.drawn {
            parts.push((one.quantity(task.value(&one.index)?)?, factor(&one.factor)));
        }
        let mut motors = vec![factor("motor_scale").signum(); robot.motors.len()];
        parts.retain(|&(quantity, factor)| match quantity {
            Quantity::Motor { motor } => {
                motors[motor] *= factor;
                false
            }
            _ => true,
        });
        let scales = Scales {
            mass: factor("mass_scale"),
            friction: factor("friction_scale"),
            motor: factor("motor_scale").abs(),
            motors: motors.iter().map(|own| own.abs()).collect(),
            gravity: factor("gravity_scale"),
            slope: task.values.get("slope").copied().unwrap_or(0.0),
            roughness: factor("roughness_scale"),
            variant: (!parts.is_empty()).then(|| robot.varied(parts).into()),
        };
        Ok(Physics { scales, reversed: (0..motors.len()).filter(|&motor| motors[motor] < 0.0).collect() })
    }
}
