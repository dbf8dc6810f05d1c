//! Results from elsewhere, to draw beside the runs: `--curve`, `--line` and an environment's baselines.

use std::path::Path;

use super::curve::Curve;
use super::curve_header::Columns;
use super::plot::Plot;
use crate::picture::{Figure, Series, Stroke};
use crate::spreadsheet::dialect::number;
use crate::statistics::Estimate;
use crate::{Error, files};

pub(crate) struct Baseline {
    pub(super) name: String,
    returns: Returns,
}

enum Returns {
    Curve(Curve),
    Level(f64),
}

impl Baseline {
    /// Reads the file of each of `flags`, by the first of `columns` that it has, or else by its header.
    pub fn curves(
        flags: &[String],
        columns: &[Columns],
        out: &Path,
        note: &dyn Fn(String),
    ) -> Result<Vec<Self>, Error> {
        let curves =
            flags.iter().map(|flag| Self::curve(flag, columns, out)).collect::<Result<Vec<_>, _>>()?;
        let is_idle = |at: &usize| curves.iter().all(|(_, curve)| curve.chosen != Some(*at));
        if let Some(Columns { steps, returns, .. }) = (0..columns.len()).find(is_idle).map(|at| &columns[at])
        {
            return Err(Error::Input(format!(
                "--columns {steps},{returns}: no file of a --curve has all of these columns"
            )));
        }
        let baseline = |(name, curve): (String, Curve)| {
            note(format!("curve `{name}`: {}", curve.source));
            if let Some(caution) = curve.caution() {
                note(format!("warning: curve `{name}`: {caution}"));
            }
            Self { name, returns: Returns::Curve(curve) }
        };
        Ok(curves.into_iter().map(baseline).collect())
    }

    /// Reads the file of `NAME=FILE`. Both parts may have a `=` of their own. The report, which goes to
    /// `out`, must not replace it.
    fn curve(flag: &str, columns: &[Columns], out: &Path) -> Result<(String, Curve), Error> {
        let splits =
            || flag.match_indices('=').map(|(at, _)| (flag[..at].trim(), Path::new(flag[at + 1..].trim())));
        let split = splits().find(|(_, path)| path.exists()).or_else(|| splits().next());
        let (name, path) = split
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| Error::Input(format!("--curve is `{flag:.80}`: expected NAME=FILE.csv")))?;
        if path.canonicalize().is_ok_and(|path| out.canonicalize().is_ok_and(|out| out == path)) {
            return Err(files::bad_input(out)("is the file of a --curve: choose another name"));
        }
        Ok((name.to_owned(), Curve::read(path, columns)?))
    }

    /// Reads `NAME=VALUE`.
    pub fn line(flag: &str) -> Result<Self, Error> {
        let read = || {
            let (name, value) = flag.rsplit_once('=').filter(|(name, _)| !name.trim().is_empty())?;
            Some(Self::level(name.trim(), number(value.trim(), false)?))
        };
        read().ok_or_else(|| {
            Error::Input(format!("--line is `{flag:.80}`: expected NAME=VALUE, such as Oracle=-16.5"))
        })
    }

    pub(super) fn level(name: &str, value: f64) -> Self {
        Self { name: name.to_owned(), returns: Returns::Level(value) }
    }

    fn suits(&self, plot: &Plot) -> bool {
        plot.shows_returns() && (matches!(self.returns, Returns::Level(_)) || plot.is_against_env_steps())
    }

    /// Refuses `plots` if none of them would show this.
    pub(super) fn require_place(&self, plots: &[Plot]) -> Result<(), Error> {
        let (flag, expected) = match self.returns {
            _ if plots.iter().any(|plot| self.suits(plot)) => return Ok(()),
            Returns::Curve(_) => ("--curve", "returns against environment steps"),
            Returns::Level(_) => ("--line", "returns"),
        };
        Err(Error::Input(format!(
            "{flag} {}: no --plot has a place for it: expected one of {expected}",
            self.name
        )))
    }

    /// Joins `figure` if it suits its `plot`. A level spans the points that are there.
    pub(super) fn draw_in(&self, figure: &mut Figure, plot: &Plot, colour: usize) {
        let series = match &self.returns {
            _ if !self.suits(plot) => return,
            Returns::Curve(curve) => Series {
                runs: curve.seeds(),
                quantity: "return".into(),
                ..Series::new(colour, &self.name, curve.points())
            },
            Returns::Level(value) => {
                let all = || figure.series.iter().flat_map(|series| &series.points).map(|point| point.0);
                let ends = [all().reduce(f64::min), all().reduce(f64::max)];
                let points = ends.map(|end| (end.unwrap_or(0.0), Estimate::alone(*value))).into();
                Series {
                    quantity: "level".into(),
                    stroke: Stroke::Level,
                    ..Series::new(colour, &self.name, points)
                }
            }
        };
        figure.series.push(series);
    }
}
