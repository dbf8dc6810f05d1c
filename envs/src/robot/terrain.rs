//! A height field: a grid whose cells are each cut into two triangles, along the diagonal that rises in x and y.

use std::ops::RangeInclusive;

#[derive(Debug, Clone)]
pub(crate) struct Terrain {
    /// The x and y of the first point.
    pub corner: [f64; 2],
    /// From one point to the next, along x and y.
    pub spacing: [f64; 2],
    /// The points along x and y.
    pub counts: [usize; 2],
    /// Over the ground's height, with x changing fastest.
    pub heights: Vec<f32>,
    /// No point is higher.
    pub top: f64,
}

impl Terrain {
    /// The cells along an `axis` that lie within `reach` of a `position` on it.
    pub fn cells(&self, axis: usize, position: f64, reach: f64) -> RangeInclusive<isize> {
        let [first, last] =
            [-reach, reach].map(|side| ((position + side - self.corner[axis]) / self.spacing[axis]).floor());
        (first as isize).max(0)..=(last as isize).min(self.counts[axis] as isize - 2)
    }

    /// The point of the grid in this `column` and `row`.
    pub fn point(&self, column: isize, row: isize) -> [f64; 3] {
        [
            self.corner[0] + column as f64 * self.spacing[0],
            self.corner[1] + row as f64 * self.spacing[1],
            self.heights[row as usize * self.counts[0] + column as usize].into(),
        ]
    }
}
