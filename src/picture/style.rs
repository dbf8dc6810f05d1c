//! The colours and strokes of series.

/// Okabe and Ito's colours, which colour-blind readers can tell apart, and then some of Tol's.
pub(crate) const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933",
    "#332288", "#ddcc77", "#888888",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stroke {
    Solid,
    /// With hollow dots. It is for the lesser of a group's quantities.
    Dashed,
    /// A line for reference, without dots.
    Level,
}

pub(super) fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

impl Stroke {
    /// A line through `points`, in a picture whose font has the size `em`.
    pub(super) fn line(self, points: &str, colour: &str, em: f64) -> String {
        let (width, pattern) = match self {
            Self::Solid => (0.16, ""),
            Self::Dashed => (0.11, " stroke-dasharray=\"5 3\""),
            Self::Level => (0.13, " stroke-dasharray=\"1.5 2\""),
        };
        format!(
            "<polyline points=\"{points}\" fill=\"none\" stroke=\"{colour}\" stroke-linejoin=\"round\" \
             stroke-width=\"{:.1}\"{pattern}/>\n",
            width * em
        )
    }

    pub(super) fn dot(self, (x, y): (f64, f64), colour: &str, em: f64) -> String {
        let fill = if self == Self::Dashed { "#fff" } else { colour };
        format!(
            "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{:.1}\" fill=\"{fill}\" stroke=\"{colour}\" stroke-width=\"{:.1}\"/>\n",
            0.4 * em - 1.6,
            0.11 * em
        )
    }
}
