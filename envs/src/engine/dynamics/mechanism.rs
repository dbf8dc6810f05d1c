//! The seam between the engines: where the links are, and what touches.

use super::ground_contacts::GroundContacts;
use super::model::Model;
use super::pair_contacts::PairContacts;
use super::tree::Tree;

/// The contacts of one solve.
pub(crate) struct Contacts<L, const N: usize> {
    pub ground: GroundContacts<L>,
    pub pairs: PairContacts<L, N>,
}

/// The joints and shapes of all of an engine's robots. What it finds in a lane may depend on nothing but that
/// lane's own past since it was [cleared](Self::clear).
pub(crate) trait Mechanism<L, G, const N: usize>: Send {
    /// Readies a `lane` of a `register` for another episode.
    fn clear(&mut self, _register: usize, _lane: usize) {}

    /// Moves the joints to the tree's coordinates, and brings its frames up to date.
    fn forward_kinematics(&mut self, model: &Model, tree: &mut Tree<L, G, N>);

    /// Adds the contacts at the tree's frames, each kind in the model's order.
    fn find_contacts(&mut self, model: &Model, tree: &Tree<L, G, N>, contacts: &mut Contacts<L, N>);
}
