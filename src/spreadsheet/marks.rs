//! Tells a decimal mark from a separator of thousands: `1,050` may be 1.05 or 1050.

const MARKS: [char; 2] = [',', '.'];

/// How the numbers of one column are written. Its arrays are by mark: the comma, then the point.
#[derive(Clone, Default)]
pub(crate) struct Marks {
    has_whole_numbers: bool,
    /// Whether some cell has the mark where it can only be a decimal one.
    is_decimal: [bool; 2],
    /// A cell in which the mark may be either: one that ends in 0, if there is such.
    doubtful: [Option<String>; 2],
}

impl Marks {
    /// Takes note of a cell that reads as a number.
    pub fn add(&mut self, cell: &str) {
        let Some(mark) = MARKS.iter().position(|&mark| cell.contains(mark)) else {
            self.has_whole_numbers = true;
            return;
        };
        let (whole, fraction) = cell.split_once(MARKS[mark]).unwrap_or_default();
        let whole = whole.trim_start_matches(['+', '-', '\u{2212}']);
        let may_be_thousands = (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && fraction.len() == 3
            && fraction.bytes().all(|byte| byte.is_ascii_digit());
        if !may_be_thousands {
            self.is_decimal[mark] = true;
        } else if self.doubtful[mark].as_ref().is_none_or(|earlier| !earlier.ends_with('0')) {
            self.doubtful[mark] = Some(cell.to_owned());
        }
    }

    /// A cell whose mark may well separate thousands, given the table's other `columns`. Where all cells
    /// of a column are alike, that changes only its unit.
    pub fn doubt(&self, columns: &[Self], separator: u8) -> Option<&str> {
        let is_used = |mark: usize| columns.iter().any(|column| column.is_decimal[mark]);
        [(0, 1), (1, 0)].into_iter().find_map(|(mark, other)| {
            let cell = self.doubtful[mark].as_deref().filter(|_| !self.is_decimal[mark])?;
            let has_both_marks = self.is_decimal[other] || self.doubtful[other].is_some();
            // A point is usually a decimal one, but what writes 950 for 950.000 would write 1.05 for 1.050.
            let is_odd = MARKS[mark] == ',' || separator != b',' && cell.ends_with('0');
            let is_suspect = self.has_whole_numbers && (is_used(other) || is_odd && !is_used(mark));
            (has_both_marks || is_suspect).then_some(cell)
        })
    }
}
