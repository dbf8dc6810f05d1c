//! What an agent says of its task.

use std::fmt;

use crate::vector::mean;

/// What an agent believes of one named value of its task.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Draws {
    /// The value's name.
    pub name: String,
    /// Whether it is one of a few choices.
    pub is_choice: bool,
    /// Draws from the posterior, in the task's own units. Those in one place of each value belong together.
    pub values: Vec<f64>,
}

impl Draws {
    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.values.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    /// The values below which these `shares` of the draws lie. Without draws they are NaN.
    pub fn quantiles<const N: usize>(&self, shares: [f64; N]) -> [f64; N] {
        let sorted = self.sorted();
        shares.map(|share| {
            *sorted.get((share * sorted.len() as f64) as usize).or(sorted.last()).unwrap_or(&f64::NAN)
        })
    }

    /// The value that was drawn most often, and its share of the draws.
    pub fn likeliest(&self) -> (f64, f64) {
        let sorted = self.sorted();
        let most = sorted.chunk_by(|left, right| left == right).max_by_key(|equal| equal.len());
        most.map_or((f64::NAN, 0.0), |equal| (equal[0], equal.len() as f64 / sorted.len() as f64))
    }
}

/// As `goal 2.31 ± 0.02`, with a mean and a deviation, or as `motor 4 (98%)` for a choice.
impl fmt::Display for Draws {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_choice {
            let (value, share) = self.likeliest();
            return write!(f, "{} {} ({:.0}%)", self.name, value as f32, 100.0 * share);
        }
        let centre = mean(self.values.iter().copied());
        let deviation = mean(self.values.iter().map(|value| (value - centre).powi(2))).sqrt();
        let decimals = (0.99 - deviation.log10()).clamp(0.0, 9.0) as usize;
        write!(f, "{} {centre:.decimals$} ± {deviation:.decimals$}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_belief_is_stated_to_the_digits_that_it_has() {
        let say = |is_choice, values: &[f64]| {
            Draws { name: "goal".into(), is_choice, values: values.into() }.to_string()
        };
        assert_eq!(say(false, &[2.291, 2.331]), "goal 2.31 ± 0.02");
        assert_eq!(say(false, &[100.0, 160.0]), "goal 130 ± 30");
        assert_eq!(say(true, &[4.0, -1.0, 4.0, 4.0]), "goal 4 (75%)");
    }
}
