//! The task values that change the physics.

use crate::robot::{Quantity, Robot, Scales};
use crate::{Error, Task, Tasks};

/// The values that act on the whole robot, and the least that each may be.
pub(super) const WHOLE: [(&str, f64); 3] =
    [("mass_scale", 1e-3), ("friction_scale", 0.0), ("motor_scale", -1e6)];

/// The task values that act on one quantity each, such as `thigh_mass_scale`.
pub(super) struct PartScales(Vec<(String, Quantity)>);

fn least_of(quantity: Quantity) -> f64 {
    if matches!(quantity, Quantity::Mass { .. } | Quantity::Inertia { .. }) { 1e-3 } else { 0.0 }
}

/// The name of the draw that stands for one of each quantity of a `kind`.
fn group(kind: &str) -> String {
    format!("each_{kind}_scale")
}

impl PartScales {
    /// Writes out the groups among `tasks`, and refuses draws that could make the physics impossible.
    pub fn read(robot: &Robot, tasks: &mut Tasks) -> Result<Self, Error> {
        let mut parts: Vec<_> =
            robot.quantities().into_iter().map(|one| (one.name(robot) + "_scale", one)).collect();
        for kind in Quantity::KINDS {
            let members = parts.iter().filter(|(_, quantity)| quantity.kind() == kind);
            tasks.expand(&group(kind), members.map(|(name, _)| name.clone()));
        }
        let drawn: Vec<_> = tasks.least().collect();
        parts.retain(|(name, _)| drawn.iter().any(|(other, _)| other == name));
        let scales = Self(parts);
        for (name, least) in drawn {
            if let Some((_, bound)) = scales.bounds().find(|&(own, bound)| own == name && least < bound) {
                return Err(Error::Input(format!(
                    "`env.task.{name}` can be {least}: expected at least {bound}"
                )));
            }
        }
        Ok(scales)
    }

    /// The name of each value that changes the physics, and the least that it may be.
    pub fn bounds(&self) -> impl Iterator<Item = (&str, f64)> {
        WHOLE.into_iter().chain(self.0.iter().map(|(name, quantity)| (&**name, least_of(*quantity))))
    }

    /// Every name that a task value could have been meant to have, to change the physics of `robot`.
    pub fn spellings(robot: &Robot) -> Vec<String> {
        let parts = robot.quantities().into_iter().map(|quantity| quantity.name(robot) + "_scale");
        WHOLE
            .map(|(name, _)| name.to_owned())
            .into_iter()
            .chain(Quantity::KINDS.map(group))
            .chain(parts)
            .collect()
    }

    /// What `task` makes of `robot`.
    pub fn of_task(&self, robot: &Robot, task: &Task) -> Result<Scales, Error> {
        let factor = |(name, least): (&str, f64)| match task.values.get(name).copied().unwrap_or(1.0) {
            value if value >= least => Ok(value),
            value => Err(Error::Input(format!("the task's `{name}` is {value}: expected at least {least}"))),
        };
        let factors: Vec<_> = self.bounds().map(factor).collect::<Result<_, _>>()?;
        let parts = self.0.iter().map(|(_, quantity)| *quantity).zip(factors[WHOLE.len()..].iter().copied());
        let variant = (!self.0.is_empty()).then(|| robot.varied(parts).into());
        Ok(Scales { mass: factors[0], friction: factors[1], motor: factors[2], variant })
    }
}
