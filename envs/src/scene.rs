//! A side view of a robot, in metres, with x to the right, y away from the viewer and z up.

/// A capsule seen from the side.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// `[x, z]` of the two ends of its axis.
    pub ends: [[f64; 2]; 2],
    /// The y of those ends.
    pub depths: [f64; 2],
    /// The capsule's radius.
    pub radius: f64,
    /// The body that it belongs to. The root is 0.
    pub body: usize,
}

/// A flat piece of a shape, seen from the side.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Face {
    /// `[x, z]` of its corners, in order around it.
    pub corners: [[f64; 2]; 4],
    /// The y of those corners.
    pub depths: [f64; 4],
    /// The body that it belongs to. The root is 0.
    pub body: usize,
}

/// Where a task wants a robot to go.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// The point `[x, y]` on the ground.
    Point([f64; 2]),
    /// The direction at this angle from +x toward +y, in radians.
    Direction(f64),
}

/// What a side view would hide of a robot that can leave the x–z plane.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Bearing {
    /// The y of the root body.
    pub depth: f64,
    /// The root's yaw, from +x toward +y, in radians.
    pub heading: f64,
    /// The root's speed over the ground.
    pub speed: f64,
    /// The goal, if it is a place or a direction.
    pub target: Option<Target>,
}

/// One moment of an episode.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Scene {
    /// The robot's capsules and spheres, over the ground at z = 0.
    pub segments: Vec<Segment>,
    /// The faces of the robot's other shapes.
    pub faces: Vec<Face>,
    /// The x of the root body.
    pub position: f64,
    /// The forward velocity that the last reward was computed from.
    pub velocity: f64,
    /// Present if the robot can leave the x–z plane.
    pub bearing: Option<Bearing>,
    /// The task in words.
    pub goal: String,
    /// Seconds from one step to the next.
    pub step_seconds: f64,
}
