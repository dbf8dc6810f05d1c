//! `<keyframe>`: the state that episodes start from.

use super::source::Tag;
use crate::robot::{Motor, Robot};
use crate::{Error, suggestion};

/// The largest magnitude of a position or a velocity in a keyframe.
const LARGEST: f64 = 1e6;

/// A robot's state, in MuJoCo's order, signs and frames.
pub(crate) struct Keyframe {
    pub qpos: Vec<f64>,
    pub qvel: Vec<f64>,
    /// For each motor that is a position servo, the control that holds this pose.
    pub controls: Vec<Option<f32>>,
}

impl Keyframe {
    pub fn at_rest(robot: &Robot) -> Self {
        Self { qpos: robot.qpos0(), qvel: vec![0.0; robot.nv()], controls: vec![] }
    }

    /// Reads the `<key>` called `name`. One without a name goes by its number, from 0.
    pub(super) fn read(root: &Tag, robot: &Robot, name: &str) -> Result<Self, Error> {
        let keys: Vec<_> = root.named("keyframe").flat_map(|section| section.named("key")).collect();
        let name_of =
            |(index, key): (usize, &&Tag)| key.attribute("name").map_or(index.to_string(), String::from);
        let names: Vec<_> = keys.iter().enumerate().map(name_of).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let Some(index) = names.iter().position(|other| *other == name) else {
            let hint = suggestion(name, &names);
            return Err(root
                .error(&format!("there is no keyframe `{name}`: it has [{:.200}]{hint}", names.join(", "))));
        };
        let mut keyframe = Self::at_rest(robot);
        overwrite(&mut keyframe.qpos, keys[index], "qpos")?;
        overwrite(&mut keyframe.qvel, keys[index], "qvel")?;
        let holding = |motor: &Motor| {
            let position = keyframe.qpos[robot.links[motor.link].joint.position_index];
            -(motor.bias[0] + motor.bias[1] * motor.gear * position) / motor.gain
        };
        let mut controls = Vec::from_iter(robot.motors.iter().map(holding));
        overwrite(&mut controls, keys[index], "ctrl")?;
        let of_servo = |(motor, control): (&Motor, f64)| {
            let [low, high] = motor.control_range;
            (motor.bias[1] != 0.0 && control.is_finite()).then(|| control.clamp(low, high) as f32)
        };
        keyframe.controls = robot.motors.iter().zip(controls).map(of_servo).collect();
        Ok(keyframe)
    }

    /// A warning that names the joints which this state puts outside their ranges, if there are any.
    pub fn outside_limits(&self, robot: &Robot) -> Option<String> {
        let of_joint = |joint: &crate::robot::Joint| {
            let [low, high] = joint.stated_range()?;
            let position = self.qpos[joint.position_index];
            // A keyframe on a limit has it rounded.
            ((low - position).max(position - high) > 1e-3 * (high - low))
                .then(|| format!("{} outside {low:.3}..{high:.3} (at {position:.3})", joint.label()))
        };
        let outside: Vec<_> = robot.links.iter().filter_map(|link| of_joint(&link.joint)).collect();
        (!outside.is_empty()).then(|| {
            format!(
                "episodes start with joint {}, so the limit kicks the robot: set `env.keyframe` to a <key> within the limits",
                outside.join(", joint ")
            )
        })
    }
}

/// Replaces the first of `values` by the numbers of the attribute `name`.
fn overwrite(values: &mut [f64], key: &Tag, name: &str) -> Result<(), Error> {
    let words = key.attribute(name).unwrap_or_default().split_whitespace();
    let numbers: Option<Vec<_>> =
        words.map(|word| word.parse().ok().filter(|x: &f64| x.abs() <= LARGEST)).collect();
    let count = values.len();
    let numbers = (numbers.filter(|numbers| numbers.len() <= count)).ok_or_else(|| {
        key.error(&format!("`{name}`: expected up to {count} number(s) within ±{LARGEST:e}"))
    })?;
    values[..numbers.len()].copy_from_slice(&numbers);
    Ok(())
}
