//! An MJCF element whose attributes fall back on those of its class.

use std::collections::HashMap;

use nalgebra::{Isometry3, Matrix3, Quaternion, UnitQuaternion, UnitVector3, Vector3};

use super::source::Tag;
use crate::{Error, suggestion};

pub(super) const ORIENTATIONS: &str = "quat axisangle euler xyaxes zaxis";
/// In `<default>`, all of these set the one default actuator.
const ACTUATORS: [&str; 6] = ["motor", "general", "position", "velocity", "intvelocity", "damper"];
/// Beyond it a number is a mistake, and its square would overflow the engines' `f32`.
const LARGEST: f64 = 1e12;

/// Each class's `<default>` elements, from the outermost in.
#[derive(Default)]
pub(super) struct Classes<'a>(HashMap<&'a str, Vec<&'a Tag>>);

impl<'a> Classes<'a> {
    pub fn read(root: &'a Tag) -> Result<Self, Error> {
        let outermost: Vec<_> = root.named("default").collect();
        let mut classes = Self::default();
        classes.0.insert("main", outermost.clone());
        for default in &outermost {
            classes.0.extend(default.attribute("class").map(|name| (name, outermost.clone())));
            classes.add_children(default, &outermost)?;
        }
        Ok(classes)
    }

    fn add_children(&mut self, parent: &'a Tag, above: &[&'a Tag]) -> Result<(), Error> {
        for default in parent.named("default") {
            let name = default.attribute("class").ok_or_else(|| default.error("`class` is missing"))?;
            let chain = [above, &[default]].concat();
            self.add_children(default, &chain)?;
            if self.0.insert(name, chain).is_some() {
                return Err(default.error(&format!("there are two classes called `{name}`")));
            }
        }
        Ok(())
    }

    /// `tag` under its own class, or else the `inherited` one. See [`Element::new`] for `known`.
    pub fn element(&self, tag: &'a Tag, inherited: &str, known: &[&str]) -> Result<Element<'a>, Error> {
        let name = tag.attribute("class").unwrap_or(inherited);
        let Some(chain) = self.0.get(name) else {
            let mut names: Vec<_> = self.0.keys().copied().collect();
            names.sort_unstable();
            return Err(tag.error(&format!("there is no class `{name}`{}", suggestion(name, &names))));
        };
        let applies = |default: &&Tag| {
            default.name == tag.name || [default, tag].iter().all(|one| ACTUATORS.contains(&&*one.name))
        };
        let defaults = chain.iter().flat_map(|default| &default.children).filter(applies);
        Element { layers: defaults.chain([tag]).collect() }.checked(known)
    }
}

/// How a file writes angles.
#[derive(Clone, Copy)]
pub(super) struct Angles {
    /// Radians in its unit.
    pub unit: f64,
    /// The axes of `euler`: a small letter turns with the frame, and a capital does not.
    pub sequence: [u8; 3],
}

pub(super) struct Element<'a> {
    /// The defaults, and last the element itself.
    layers: Vec<&'a Tag>,
}

impl<'a> Element<'a> {
    /// Refuses attributes that are not among the words of `known`, since ignoring one could change
    /// the physics unseen.
    pub fn new(tag: &'a Tag, known: &[&str]) -> Result<Self, Error> {
        Self { layers: vec![tag] }.checked(known)
    }

    fn checked(self, known: &[&str]) -> Result<Self, Error> {
        let known: Vec<_> = known.iter().flat_map(|words| words.split_whitespace()).collect();
        for layer in self.layers.iter().filter(|layer| layer.name == self.tag().name) {
            if let Some((name, _)) = layer.attributes.iter().find(|(name, _)| !known.contains(&&**name)) {
                return Err(layer.error(&format!("`{name}` is not supported{}", suggestion(name, &known))));
            }
        }
        Ok(self)
    }

    pub fn tag(&self) -> &'a Tag {
        self.layers[self.layers.len() - 1]
    }

    pub fn error(&self, message: &str) -> Error {
        self.tag().error(message)
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.layers.iter().rev().find_map(|layer| layer.attribute(name))
    }

    /// One of `options` in any letter case, or the first if it is absent.
    pub fn word(&self, name: &str, options: &[&'static str]) -> Result<&'static str, Error> {
        let given = self.text(name).unwrap_or(options[0]).trim();
        options.iter().copied().find(|option| option.eq_ignore_ascii_case(given)).ok_or_else(|| {
            self.error(&format!("{name}=\"{given:.40}\" is not supported: expected {}", options.join(" or ")))
        })
    }

    /// Between `least` and `N` numbers. Those that a layer leaves out come from the one before it.
    pub fn leading<const N: usize>(
        &self,
        name: &str,
        least: usize,
        mut values: [f64; N],
    ) -> Result<[f64; N], Error> {
        for (layer, text) in self.layers.iter().filter_map(|layer| Some((layer, layer.attribute(name)?))) {
            let words =
                text.split_whitespace().map(|word| word.parse().ok().filter(|x: &f64| x.abs() <= LARGEST));
            let numbers =
                words.collect::<Option<Vec<_>>>().filter(|numbers| (least..=N).contains(&numbers.len()));
            let numbers = numbers.ok_or_else(|| {
                let count = if least == N { N.to_string() } else { format!("{least} to {N}") };
                layer.error(&format!(
                    "`{name}` is \"{text:.80}\": expected {count} number(s) within ±{LARGEST:e}, separated by spaces"
                ))
            })?;
            values[..numbers.len()].copy_from_slice(&numbers);
        }
        Ok(values)
    }

    /// Exactly `N` numbers, if the attribute is there.
    pub fn numbers<const N: usize>(&self, name: &str) -> Result<Option<[f64; N]>, Error> {
        self.text(name).map(|_| self.leading(name, N, [0.0; N])).transpose()
    }

    pub fn number(&self, name: &str, default: f64) -> Result<f64, Error> {
        Ok(self.leading(name, 1, [default])?[0])
    }

    /// A number that is not negative.
    pub fn amount(&self, name: &str, default: f64) -> Result<f64, Error> {
        let value = self.number(name, default)?;
        if value < 0.0 {
            Err(self.error(&format!("`{name}` is {value}: expected 0 or more")))
        } else {
            Ok(value)
        }
    }

    /// Refuses any of the words of `names` that is set to something with an effect.
    pub fn require_off(&self, names: &str) -> Result<(), Error> {
        let is_off =
            |text: &str| text.split_whitespace().all(|word| word == "false" || word.parse() == Ok(0.0));
        match names.split_whitespace().find(|name| !self.text(name).is_none_or(is_off)) {
            Some(name) => Err(self.error(&format!("`{name}` changes the physics, and is not supported"))),
            None => Ok(()),
        }
    }

    /// The range called `name`, if it is in force by the attribute `switch`.
    pub fn range(&self, name: &str, switch: &str) -> Result<Option<[f64; 2]>, Error> {
        let range = self.numbers(name)?.unwrap_or([0.0; 2]);
        match self.word(switch, &["auto", "true", "false"])? {
            "false" => Ok(None),
            "auto" if range == [0.0; 2] => Ok(None),
            _ if range[0] < range[1] => Ok(Some(range)),
            _ => {
                Err(self
                    .error(&format!("it is limited, so `{name}` must go from a lower number to a higher")))
            }
        }
    }

    pub fn direction(&self, name: &str, vector: Vector3<f64>) -> Result<UnitVector3<f64>, Error> {
        UnitVector3::try_new(vector, 1e-10).ok_or_else(|| self.error(&format!("`{name}` gives no direction")))
    }

    /// `pos`, and whichever orientation is given.
    pub fn pose(&self, angles: Angles) -> Result<Isometry3<f64>, Error> {
        let position: Vector3<f64> = self.numbers("pos")?.unwrap_or_default().into();
        Ok(Isometry3::from_parts(position.into(), self.orientation(angles)?))
    }

    fn orientation(&self, angles: Angles) -> Result<UnitQuaternion<f64>, Error> {
        let given = |layer: &&Tag| -> Vec<_> {
            ORIENTATIONS.split(' ').filter(|name| layer.attribute(name).is_some()).collect()
        };
        let name = match self.layers.iter().rev().map(given).find(|names| !names.is_empty()).as_deref() {
            None => return Ok(UnitQuaternion::identity()),
            Some(&[name]) => name,
            Some(names) => {
                return Err(self.error(&format!("it has several orientations: {}", names.join(", "))));
            }
        };
        Ok(match name {
            "quat" => {
                let [w, x, y, z] = self.leading(name, 4, [0.0; 4])?;
                UnitQuaternion::try_new(Quaternion::new(w, x, y, z), 1e-10)
                    .ok_or_else(|| self.error("`quat` is zero"))?
            }
            "axisangle" => {
                let [x, y, z, angle] = self.leading(name, 4, [0.0; 4])?;
                UnitQuaternion::from_axis_angle(
                    &self.direction(name, Vector3::new(x, y, z))?,
                    angle * angles.unit,
                )
            }
            "euler" => {
                let turns = angles.sequence.into_iter().zip(self.leading(name, 3, [0.0; 3])?);
                turns.fold(UnitQuaternion::identity(), |so_far, (letter, angle)| {
                    let axis = Vector3::ith_axis(usize::from(letter.to_ascii_lowercase() - b'x'));
                    let turn = UnitQuaternion::from_axis_angle(&axis, angle * angles.unit);
                    if letter.is_ascii_lowercase() { so_far * turn } else { turn * so_far }
                })
            }
            "xyaxes" => {
                let both = self.leading(name, 6, [0.0; 6])?;
                let x = *self.direction(name, Vector3::from_row_slice(&both[..3]))?;
                let z = *self.direction(name, x.cross(&Vector3::from_row_slice(&both[3..])))?;
                let axes = Matrix3::from_columns(&[x, z.cross(&x), z]);
                UnitQuaternion::from_rotation_matrix(&nalgebra::Rotation3::from_matrix_unchecked(axes))
            }
            _ => turn_z_to(self.direction(name, self.leading(name, 3, [0.0; 3])?.into())?),
        })
    }
}

/// The shortest turn, or half a turn about x.
pub(super) fn turn_z_to(direction: UnitVector3<f64>) -> UnitQuaternion<f64> {
    let across = Vector3::z().cross(&direction);
    let axis = UnitVector3::try_new(across, 1e-12).unwrap_or(Vector3::x_axis());
    UnitQuaternion::from_axis_angle(&axis, across.norm().atan2(direction.z))
}
