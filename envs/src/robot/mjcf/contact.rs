//! The contact parameters of a geom, and how those of two geoms mix.

use super::element::Element;
use crate::Error;
use crate::robot::{Softness, Surface};

/// What a geom brings to each of its contacts.
#[derive(Clone, Copy)]
pub(super) struct ContactParameters {
    contype: u32,
    conaffinity: u32,
    priority: f64,
    /// The geom's index among the robot's frictions.
    index: usize,
    pub friction: f64,
    /// The friction against spinning and against rolling.
    turning: [f64; 2],
    dimensions: usize,
    margin: f64,
    softness: Softness,
}

impl ContactParameters {
    /// What holds between the two, by MuJoCo's rules, if their filters let them touch.
    pub fn against(&self, other: &Self) -> Option<Surface> {
        let [first, second] = match self.priority.total_cmp(&other.priority) {
            std::cmp::Ordering::Greater => [self; 2],
            std::cmp::Ordering::Less => [other; 2],
            std::cmp::Ordering::Equal => [self, other],
        };
        let dimensions = first.dimensions.max(second.dimensions);
        (self.contype & other.conaffinity != 0 || other.contype & self.conaffinity != 0).then(|| Surface {
            friction: (dimensions > 1).then_some(first.friction.max(second.friction)),
            dimensions,
            sideways: None,
            turning: [0, 1, 1].map(|at| first.turning[at].max(second.turning[at])),
            friction_sources: [first.index, second.index],
            margin: self.margin + other.margin,
            softness: first.softness.mixed(&second.softness),
        })
    }

    pub fn read(geom: &Element, index: usize, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let contype = geom.amount("contype", 1.0)? as u32;
        let conaffinity = geom.amount("conaffinity", 1.0)? as u32;
        let [friction, spinning, rolling] = geom.leading("friction", 1, [1.0, 0.005, 0.0001])?;
        if (contype != 0 || conaffinity != 0) && geom.amount("solmix", 1.0)? != 1.0 {
            warnings.push("`solmix` has no effect, as in MuJoCo 4.2: two geoms weigh the same".into());
        }
        Ok(Self {
            contype,
            conaffinity,
            index,
            priority: geom.number("priority", 0.0)?,
            friction: friction.max(0.0),
            turning: [spinning, rolling],
            dimensions: dimensions(geom),
            margin: geom.amount("margin", 0.0)?,
            softness: softness(geom, ["solref", "solimp"], warnings)?,
        })
    }
}

fn dimensions(element: &Element) -> usize {
    element.word("condim", &["3", "1", "4", "6"]).parse().expect("each of the words is a number")
}

/// What a `<pair>` says of its contacts, in which its geoms have no part. Its sliding friction is the robot's of this
/// `index`, and is returned too.
pub(super) fn of_pair(
    pair: &Element,
    index: usize,
    warnings: &mut Vec<String>,
) -> Result<(Surface, f64), Error> {
    pair.require_off("solreffriction");
    let dimensions = dimensions(pair);
    let [along, across, turning @ ..] =
        pair.leading("friction", 1, [1.0, 1.0, 0.005, 0.0001, 0.0001])?.map(|own| own.max(0.0));
    let surface = Surface {
        friction: (dimensions > 1).then_some(along),
        friction_sources: [index; 2],
        dimensions,
        sideways: (across != along).then_some(across),
        turning,
        margin: pair.amount("margin", 0.0)?,
        softness: softness(pair, ["solref", "solimp"], warnings)?,
    };
    Ok((surface, along))
}

/// Reads the attributes named `solref` and `solimp`.
pub(super) fn softness(
    element: &Element,
    [solref, solimp]: [&str; 2],
    warnings: &mut Vec<String>,
) -> Result<Softness, Error> {
    let values = element.leading(solref, 1, [0.02, 1.0])?;
    if (values[0] > 0.0) != (values[1] > 0.0) {
        return Err(element.error(&format!("the two numbers of `{solref}` must have the same sign")));
    }
    let [touching, deep, width, midpoint, power] =
        element.leading(solimp, 1, [0.9, 0.95, 0.001, 0.5, 2.0])?;
    if [midpoint, power] != [0.5, 2.0] {
        warnings.push(format!("the midpoint and power of `{solimp}` are taken as 0.5 and 2"));
    }
    Ok(Softness { solref: values, solimp: [touching, deep, width] })
}
