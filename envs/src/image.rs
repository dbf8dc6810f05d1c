//! A picture that an environment draws by itself.

/// Pixels, as Gymnasium's `rgb_array` has them.
#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    /// Pixels in a row.
    pub width: usize,
    /// Red, green and blue, row after row from the top.
    pub pixels: Vec<[u8; 3]>,
    /// Seconds from one step to the next.
    pub step_seconds: f64,
}

impl Image {
    /// The number of rows.
    pub fn height(&self) -> usize {
        self.pixels.len() / self.width
    }
}
