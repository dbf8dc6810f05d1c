//! Positions, directions, and the five ways in which MJCF writes an orientation.

use nalgebra::{Isometry3, Matrix3, Quaternion, UnitQuaternion, UnitVector3, Vector3};

use super::element::Element;
use super::source::Tag;
use crate::Error;

pub(super) const ORIENTATIONS: &str = "quat axisangle euler xyaxes zaxis";

/// How a file writes angles.
#[derive(Clone, Copy)]
pub(super) struct Angles {
    /// Radians in its unit.
    pub unit: f64,
    /// The axes of `euler`: a small letter turns with the frame, and a capital does not.
    pub sequence: [u8; 3],
}

impl Element<'_> {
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
