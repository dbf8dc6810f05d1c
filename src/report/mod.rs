//! Figures of runs, as a page, a picture or a table.

mod belief;
mod figure;
mod group;
mod labels;
mod page;
mod points;

use std::collections::HashSet;
use std::path::Path;

use self::figure::Panel;
pub(crate) use self::figure::Plot;
use self::group::{Group, Section};
use crate::config::{Config, Flat};
use crate::evaluation::EvalSettings;
use crate::run::{self, Run, Which};
use crate::trainer::Progress;
use crate::{Error, files, picture};

/// Pixels to a unit of the SVG: 1920 across a figure, or 300 to the inch across a page's text.
const PNG_SCALE: f32 = 3.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Html,
    Svg,
    Png,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Error> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "html" | "htm" => Ok(Self::Html),
            "svg" => Ok(Self::Svg),
            "png" => Ok(Self::Png),
            "csv" => Ok(Self::Csv),
            _ => Err(files::bad_input(path)("expected a name that ends in .html, .svg, .png or .csv")),
        }
    }
}

pub(crate) struct Request {
    /// None stands for the format's usual ones.
    pub plots: Vec<Plot>,
    /// `NAME` for each group of seeds in turn, or `KEY=NAME` for those that `KEY` names.
    pub labels: Vec<String>,
    pub title: Option<String>,
    /// Iterations in the moving average.
    pub smooth: usize,
    pub checkpoint: Which,
    pub evaluation: EvalSettings,
}

/// The contents of a report's file.
pub(crate) fn make(
    runs: &[Run],
    request: &Request,
    format: Format,
    note: &dyn Fn(String),
) -> Result<Vec<u8>, Error> {
    let mut plots = match (&*request.plots, format) {
        ([], Format::Svg | Format::Png) => vec![Plot::Returns],
        ([], Format::Html | Format::Csv) => <Plot as clap::ValueEnum>::value_variants().to_vec(),
        (chosen, _) => chosen.to_vec(),
    };
    let mut seen = HashSet::new();
    plots.retain(|plot| seen.insert(*plot));

    let mut sections = group::sections(runs, &request.labels)?;
    for group in sections.iter().flat_map(|section| &section.groups).filter(|_| !request.labels.is_empty()) {
        note(format!("label `{}`: {}", group.label, group.folders()));
    }
    sections.iter().flat_map(|section| &section.notes).for_each(|text| note(format!("note: {text}")));
    if plots.iter().any(|plot| plot.needs_evaluation()) {
        for group in sections.iter_mut().flat_map(|section| &mut section.groups) {
            let cautions = run::evaluation_cautions(&group.runs, request.checkpoint, &request.evaluation);
            cautions.iter().for_each(|text| note(format!("warning: {}: {text}", group.label)));
            for run in &group.runs {
                note(format!("evaluating {}", run.folder.display()));
                group.evaluations.push(run.evaluate(request.checkpoint, &request.evaluation)?);
            }
        }
    }
    for group in
        sections.iter_mut().flat_map(|section| &mut section.groups).filter(|_| plots.contains(&Plot::Belief))
    {
        group.beliefs = belief::paths(group.runs[0], request.checkpoint, &request.evaluation)?;
    }
    let of_section = |section| plots.iter().flat_map(|plot| plot.figures(section, request.smooth)).collect();
    let mut figures: Vec<Vec<Panel>> = sections.iter().map(of_section).collect();
    match format {
        Format::Html => Ok(page::html(&sections, &figures, request).into_bytes()),
        Format::Csv => points::csv(figures.iter().flatten()),
        Format::Svg | Format::Png => {
            if let Some(title) = &request.title {
                let is_alone = sections.len() == 1;
                for Panel { figure, .. } in figures.iter_mut().flatten() {
                    figure.title =
                        if is_alone { title.clone() } else { format!("{title}: {}", figure.title) };
                }
            }
            let figures: Vec<_> = figures.into_iter().flatten().map(|panel| panel.figure).collect();
            if figures.is_empty() {
                return Err(Error::Input("--plot has nothing to show: `goal` needs tasks with numbers, `test` needs `eval_every`, and `belief` an agent with beliefs, such as BRUNO or DAMS with a learned context".into()));
            }
            let svg = picture::chart(&figures);
            if format == Format::Png { picture::png(&svg, PNG_SCALE) } else { Ok(svg.into_bytes()) }
        }
    }
}

/// A run's `curves.svg`.
pub(crate) fn learning_curve(config: &Config, rows: &[Progress]) -> String {
    let group = Group {
        label: config.method(),
        runs: vec![],
        settings: Flat::default(),
        histories: vec![rows.into()],
        evaluations: vec![],
        beliefs: vec![],
    };
    let section =
        Section { env: config.env_id(), title: config.env_label(), groups: vec![group], notes: vec![] };
    picture::chart(&[Plot::Returns.figures(&section, 1).remove(0).figure])
}
