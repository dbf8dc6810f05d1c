//! A side view of a robot, in metres, with x to the right and z up.

/// A capsule seen from the side.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// `[x, z]` of the two ends of its axis.
    pub ends: [[f64; 2]; 2],
    /// The capsule's radius.
    pub radius: f64,
    /// The body that it belongs to. The root is 0.
    pub body: usize,
}

/// A side of a box, seen from the side.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Face {
    /// `[x, z]` of its corners, in order around it.
    pub corners: [[f64; 2]; 4],
    /// The body that it belongs to. The root is 0.
    pub body: usize,
}

/// One moment of an episode.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Scene {
    /// The robot's capsules and spheres, over the ground at z = 0.
    pub segments: Vec<Segment>,
    /// The sides of the robot's boxes.
    pub faces: Vec<Face>,
    /// The x of the root body.
    pub position: f64,
    /// The forward velocity that the last reward was computed from.
    pub velocity: f64,
    /// The task in words.
    pub goal: String,
    /// Seconds from one step to the next.
    pub step_seconds: f64,
}
