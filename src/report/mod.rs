//! Figures and tables of runs.

mod baseline;
mod belief;
mod colours;
mod curve;
mod curve_file;
mod curve_header;
mod figure;
mod grid;
mod group;
mod labels;
mod lines;
mod measure;
mod page;
mod particles;
mod plot;
mod points;
mod posterior;
mod section;
pub(crate) mod table;

use std::collections::HashSet;
use std::path::Path;

pub(crate) use self::baseline::Baseline;
pub(crate) use self::curve_header::Columns;
use self::figure::Panel;
pub(crate) use self::grid::Grid;
pub(crate) use self::group::{FINAL_WINDOW, Group, Section};
pub(crate) use self::plot::Plot;
pub(crate) use self::section::sections;
use crate::config::Config;
use crate::evaluation::EvalSettings;
use crate::picture::{self, Limits, Print};
use crate::run::{Run, Which};
use crate::trainer::Progress;
use crate::{Error, files};

/// Pixels to a unit of the SVG: 300 to the inch, and 1920 across a figure of the usual width.
const PNG_SCALE: f32 = 3.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Html,
    Pdf,
    Svg,
    Png,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Error> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "html" | "htm" => Ok(Self::Html),
            "pdf" => Ok(Self::Pdf),
            "svg" => Ok(Self::Svg),
            "png" => Ok(Self::Png),
            "csv" => Ok(Self::Csv),
            _ => Err(files::bad_input(path)("expected a name that ends in .pdf, .html, .svg, .png or .csv")),
        }
    }

    /// Whether such a file of `plots` needs no environment.
    pub fn draws_only_logs(self, plots: &[Plot]) -> bool {
        plots.iter().all(Plot::is_of_training)
            && !(plots.is_empty() && matches!(self, Self::Html | Self::Csv))
    }
}

pub(crate) struct Request<'a> {
    /// None stands for the format's usual ones.
    pub plots: Vec<Plot>,
    /// `NAME` for each group of seeds in turn, or `KEY=NAME` for those that `KEY` names.
    pub labels: Vec<String>,
    pub title: Option<String>,
    pub print: Print,
    /// Whether letters are drawn as shapes, so that the file needs no font.
    pub outlines: bool,
    /// Of the x axis and the y axis of every figure.
    pub limits: [Limits; 2],
    /// Iterations in the moving average.
    pub smooth: usize,
    /// The curves come before the levels, which span them.
    pub baselines: Vec<Baseline>,
    pub grid: Option<Grid>,
    pub checkpoint: Which,
    /// How a run with this config is evaluated.
    pub evaluation: &'a dyn Fn(&Config) -> EvalSettings,
}

/// The contents of a report's file.
pub(crate) fn make(
    runs: &[Run],
    request: &Request,
    format: Format,
    note: &dyn Fn(String),
) -> Result<Vec<u8>, Error> {
    let mut sections = sections(runs, &request.labels, &(request.evaluation)(&runs[0].config))?;
    sections.iter_mut().try_for_each(Section::read_histories)?;
    let plots = choose_plots(&sections, request, format)?;
    for group in sections.iter().flat_map(|section| &section.groups).filter(|_| !request.labels.is_empty()) {
        note(format!("label `{}`: {}", group.label, group.folders()));
    }
    sections.iter().flat_map(|section| &section.notes).for_each(|text| note(format!("note: {text}")));
    if plots.iter().all(Plot::is_of_training) && !sections[0].changes.is_empty() {
        note(format!("warning: {} has no effect on curves of training", sections[0].changes.join(", ")));
    }
    measure::measure(&mut sections, &plots, request, note)?;
    let panels: Vec<_> = sections.iter_mut().map(|section| panels(section, &plots, request)).collect();
    match format {
        Format::Html => Ok(page::html(&sections, &panels, request).into_bytes()),
        Format::Csv => points::csv(panels.iter().flatten()),
        Format::Svg if !request.outlines => Ok(draw(panels, request)?.into_bytes()),
        Format::Svg | Format::Pdf | Format::Png => {
            let mut svg = draw(panels, request)?;
            if let Some(letter) = picture::missing_letter(&svg) {
                note(format!(
                    "warning: the built-in font has no `{letter}`; an SVG is drawn with the reader's fonts"
                ));
            }
            if request.outlines {
                svg = picture::outlined(&svg)?;
            }
            match format {
                Format::Pdf => picture::pdf(&svg),
                Format::Png => picture::png(&svg, PNG_SCALE),
                _ => Ok(svg.into_bytes()),
            }
        }
    }
}

/// The plots to make, each once. Refuses a request with a part that none of them would show.
fn choose_plots(sections: &[Section], request: &Request, format: Format) -> Result<Vec<Plot>, Error> {
    let mut plots = match (&*request.plots, format) {
        ([], Format::Html | Format::Csv) => Plot::all(sections),
        ([], _) => vec![if request.grid.is_some() { Plot::Goal } else { Plot::Returns }],
        (chosen, _) => chosen.iter().map(|plot| plot.clone().found_in(sections)).collect::<Result<_, _>>()?,
    };
    let mut seen = HashSet::new();
    plots.retain(|plot| seen.insert(plot.clone()));
    if request.grid.is_some() && !plots.contains(&Plot::Goal) {
        return Err(Error::Input("--grid is for the plot `goal`: expected it in --plot".into()));
    }
    if let ([_, ..], [one, other, ..]) = (&*request.baselines, sections) {
        return Err(Error::Input(format!(
            "--curve and --line belong to one environment, but the runs are on {} and {}: report those apart",
            one.env, other.env
        )));
    }
    request.baselines.iter().try_for_each(|baseline| baseline.require_place(&plots))?;
    Ok(plots)
}

/// The figures of one section, with the baselines in them.
fn panels(section: &mut Section, plots: &[Plot], request: &Request) -> Vec<Panel> {
    // Yardsticks hold for an id's own settings.
    let configs = || section.groups.iter().map(|group| &group.runs[0].config);
    let is_plain = section.changes.is_empty() && configs().all(|config| config.env_overrides.is_empty());
    let baselines = configs().take(usize::from(is_plain)).flat_map(|config| config.entry.baselines);
    let baselines: Vec<_> = baselines.map(|&(name, value)| Baseline::level(name, value)).collect();
    let baselines: Vec<_> = request.baselines.iter().chain(&baselines).collect();
    let methods = section.groups.iter().map(|group| group.settings.get("agent.kind").unwrap_or_default());
    let mut colours = colours::assign(methods.chain(baselines.iter().map(|baseline| &*baseline.name)));
    let of_baselines = colours.split_off(section.groups.len());
    section.groups.iter_mut().zip(colours).for_each(|(group, colour)| group.colour = colour);
    let of_plot = |plot| figure::panels(plot, section, request.smooth, request.grid.as_ref());
    let mut panels: Vec<_> = plots.iter().flat_map(of_plot).collect();
    for Panel { plot, figure, .. } in &mut panels {
        figure.limits = [0, 1].map(|axis| request.limits[axis].or(figure.limits[axis]));
        for (baseline, &colour) in baselines.iter().zip(&of_baselines) {
            baseline.draw_in(figure, plot, colour);
        }
    }
    panels
}

/// The panels of all sections as one SVG.
fn draw(panels: Vec<Vec<Panel>>, request: &Request) -> Result<String, Error> {
    let is_alone = panels.len() == 1;
    let mut figures: Vec<_> = panels.into_iter().flatten().map(|panel| panel.figure).collect();
    if figures.is_empty() {
        return Err(Error::Input(
            "--plot has nothing to show: `goal` needs tasks with numbers, `test` needs `eval_every`, `belief` \
             an agent with beliefs, such as BRUNO, VariBAD or DAMS with a learned context, `particles` those or any DAMS, \
             `adapted_success` an environment with a `success`, and `posterior` and `calibration` DAMS with a posterior"
                .into(),
        ));
    }
    for figure in &mut figures {
        match request.title.as_deref() {
            Some(title) if is_alone => figure.title = title.to_owned(),
            Some("") | None => {}
            Some(title) => figure.title = format!("{title}: {}", figure.title),
        }
    }
    Ok(picture::chart_at(&figures, request.print))
}

/// A run's `curves.svg`.
pub(crate) fn learning_curve(config: &Config, rows: &[Progress]) -> String {
    let label = config.method();
    let colour = colours::assign([&*label])[0];
    let group = Group { label, colour, histories: vec![rows.into()], ..Group::default() };
    let section = Section::new(config, config.env_notes(), vec![group]);
    picture::chart(&[figure::panels(&Plot::Returns, &section, 1, None).remove(0).figure])
}
