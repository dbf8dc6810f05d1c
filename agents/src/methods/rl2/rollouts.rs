//! An iteration's trials, cut into the pieces that a gradient passes through.

use std::ops::Range;

use super::loss::Minibatch;
use crate::data::Samples;
use crate::optim::Targets;

/// Trials end to end, with a row of each part for each step.
pub(super) struct Rollouts {
    pub samples: Samples,
    pub targets: Targets,
    /// What the GRU read after the step, standardised.
    pub transitions: Vec<f32>,
    /// The rows of each piece.
    pub pieces: Vec<Range<usize>>,
}

/// The rows of trials of these `lengths`, in pieces of at most `steps`.
pub(super) fn pieces(lengths: impl IntoIterator<Item = usize>, steps: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for length in lengths {
        let end = start + length;
        pieces.extend((start..end).step_by(steps).map(|first| first..end.min(first + steps)));
        start = end;
    }
    pieces
}

impl Rollouts {
    /// The `chosen` pieces in a minibatch of `sequences` and `steps`. Padding repeats a row, and counts nothing.
    pub fn minibatch(&self, chosen: &[usize], sequences: usize, steps: usize) -> Minibatch {
        let mut rows = Vec::with_capacity(sequences * steps);
        let mut mask = Vec::with_capacity(sequences * steps);
        for step in 0..steps {
            for place in 0..sequences {
                let piece = &self.pieces[chosen[place % chosen.len()]];
                rows.push(piece.start + step.min(piece.len() - 1));
                mask.push(f32::from(place < chosen.len() && step < piece.len()));
            }
        }
        let pick = |values: &[f32], rows: &[usize]| {
            let width = values.len() / self.samples.rows();
            rows.iter().map(|row| &values[row * width..][..width]).collect::<Vec<_>>().concat()
        };
        let mut samples = self.samples.pick(&rows);
        samples.advantages.iter_mut().zip(&mask).for_each(|(advantage, mask)| *advantage *= mask);
        Minibatch {
            sequences,
            samples,
            inputs: pick(&self.targets.inputs, &rows),
            transitions: pick(&self.transitions, &rows[..rows.len() - sequences]),
            returns: pick(&self.targets.returns, &rows),
            mask,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_piece_spans_two_trials() {
        assert_eq!(pieces([5, 1, 3], 3), [0..3, 3..5, 5..6, 6..9]);
    }
}
