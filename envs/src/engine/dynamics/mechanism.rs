//! The seam between the engines: where the links are, and what touches.

use super::algebra::Vector;
use super::ground_contacts::GroundContacts;
use super::model::Model;
use super::pair_contacts::{Contact, PairContacts};
use super::tree::Tree;

/// The contacts of one solve.
pub(crate) struct Contacts<L, const N: usize> {
    pub ground: GroundContacts<L>,
    pub pairs: PairContacts<L, N>,
}

/// A contact as it was found, before it is made into rows.
#[derive(Clone, Copy)]
pub(super) struct Listed<L> {
    /// What tells it from the others, and is the same in the next solve.
    pub key: [usize; 2],
    /// See [`Model::contact`].
    pub surface: usize,
    /// `None` is the world.
    pub links: [Option<usize>; 2],
    pub contact: Contact<L>,
    /// What its first tangent lies along, unless its normal decides that.
    pub guide: Option<Vector<L>>,
}

impl<L, const N: usize> Contacts<L, N> {
    /// Has `find` list the contacts, and make no rows of them.
    pub(super) fn list(&mut self, find: impl FnOnce(&mut Self)) {
        self.ground.listed.clear();
        self.pairs.listed.clear();
        (self.ground.is_listing, self.pairs.is_listing) = (true, true);
        find(self);
        (self.ground.is_listing, self.pairs.is_listing) = (false, false);
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = &Listed<L>> {
        self.ground.listed.iter().chain(&self.pairs.listed)
    }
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
