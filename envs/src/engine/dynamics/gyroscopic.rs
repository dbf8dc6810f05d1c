//! Under `implicitfast`, MuJoCo takes the gyroscopic forces of a free body with no other joint at the end of the
//! step, to first order. Taken at its start, they would make a spinning body ever faster.
//!
//! With the mass matrix `H` and the derivative `B` of the bias forces by the velocities, the accelerations
//! `a₀` of the explicit step become the `a` of `(H + dt · B) a = H a₀`.

use super::algebra::{Vector, unrolled};
use super::articulated::Solution;
use super::constants::MassProperties;
use super::geometry::{Coordinate, Geometry};
use super::lanes::{Lanes, vectorized};
use super::tree::Tree;

/// The body in its own frame.
struct Spinner<'a, L> {
    body: &'a MassProperties<L>,
    spin: Vector<L>,
    /// Of each of the six joints, with the implicit share of their damping.
    armature: L,
    timestep: L,
}

/// What a change of the angular acceleration leads to.
struct Response<L> {
    /// The change of the linear acceleration that keeps the forces in balance.
    linear: Vector<L>,
    /// The moment that is then left over.
    moment: Vector<L>,
}

impl<L: Lanes> Spinner<'_, L> {
    /// The response, which is linear, to an angular acceleration that moves by `change` and ends at `total`.
    #[inline(always)]
    fn response(&self, change: Vector<L>, total: Vector<L>) -> Response<L> {
        let &MassProperties { mass, centre, ref tensor } = self.body;
        let spin = self.spin;
        let gain = total * self.timestep;
        let centripetal = gain.cross(spin.cross(centre)).plus_cross(spin, gain.cross(centre));
        let gyroscopic = gain.cross(tensor.times(spin)).plus_cross(spin, tensor.times(gain));
        let linear = centripetal.plus_cross(change, centre) * (-mass / (mass + self.armature));
        let rotor = change.plus_cross(linear, centre) * self.armature;
        Response { linear, moment: tensor.times(change) + rotor + gyroscopic }
    }
}

/// Corrects the `solution` of the free joint that starts at `link`, whose turns are in the body's frame.
#[inline(never)]
pub(super) fn make_implicit<L: Lanes, G: Geometry<L, N>, const N: usize>(
    timestep: f64,
    tree: &Tree<L, G, N>,
    link: usize,
    solution: &mut [Solution<L, N>],
) {
    vectorized!(tree.zero, {
        let zero = tree.zero;
        let none = Vector::all(zero);
        let solution = &mut solution[link..][..6];
        let spinner = Spinner {
            body: &tree.constants.masses[link + 5],
            spin: Coordinate::triple(&tree.coordinates[link + 3..]).velocity,
            armature: tree.constants.joints[link].armature,
            timestep: zero.splat(timestep),
        };
        let explicit = Vector([solution[3].acceleration, solution[4].acceleration, solution[5].acceleration]);

        // Cramer's rule, in a unit that keeps the determinant within the range of `f32`.
        let [[xx, ..], [_, yy, _], [.., zz]] = spinner.body.tensor.0;
        let unit = zero.splat(1.0) / (xx + yy + zz + spinner.armature);
        let mut columns = [none; 3];
        unrolled!(i < 3 => {
            columns[i][i] = unit;
            columns[i] = spinner.response(columns[i], columns[i]).moment;
        });
        let [x, y, z] = columns;
        let excess = spinner.response(none, explicit).moment;
        let change = excess.along(&[y.cross(z), z.cross(x), x.cross(y)]) * (-unit / x.dot(y.cross(z)));

        let linear = tree.frames[link + 5].pose.rotate(spinner.response(change, explicit + change).linear);
        unrolled!(i < 3 => {
            solution[i].acceleration = solution[i].acceleration + linear[i];
            solution[3 + i].acceleration = explicit[i] + change[i];
        });
    });
}
