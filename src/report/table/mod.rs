//! The table that compares evaluated groups: their returns, and their differences seed by seed.

mod escape;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::group::{Group, Section};
use super::points::write_csv;
use crate::Error;
use crate::evaluation::StepReturn;
use crate::files::{self, escape_formula};
use crate::statistics::Estimate;

/// Up to this many groups of an environment are compared in all pairs, and more only with the first.
const MAX_ALL_PAIRS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Markdown,
    Csv,
    Latex,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Error> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "md" => Ok(Self::Markdown),
            "csv" => Ok(Self::Csv),
            "tex" => Ok(Self::Latex),
            _ => Err(files::bad_input(path)("expected a name that ends in .md, .csv or .tex")),
        }
    }
}

/// The returns of a group, or their difference from those of another.
#[derive(Serialize)]
pub(crate) struct Row {
    env: String,
    setting: String,
    group: String,
    /// The group whose returns are subtracted.
    minus: Option<String>,
    /// For a difference, the seeds that both have.
    runs: usize,
    /// After 0, 1, … adaptation steps.
    steps: Vec<Estimate>,
    /// The same for the success rate, if the environment has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    success: Option<Vec<Estimate>>,
}

impl Row {
    fn name(&self) -> String {
        match &self.minus {
            Some(other) => format!("{} − {}", bracketed(&self.group), bracketed(other)),
            None => self.group.clone(),
        }
    }
}

pub(crate) struct Table {
    /// Each environment's title and rows.
    parts: Vec<(String, Vec<Row>)>,
    /// What the numbers are.
    pub caption: String,
}

impl Table {
    /// `method` says how the groups of `sections` were evaluated.
    pub fn new(sections: &[Section], method: &str) -> Self {
        let parts: Vec<_> = sections.iter().map(|section| (section.title(true), rows(section))).collect();
        let sample = Group::sample(sections.iter().flat_map(|section| &section.groups));
        let caption = format!(
            "Mean return after each adaptation step ± half its 95% interval (Student's t) over {sample}; {method}."
        );
        let mut table = Self { parts, caption };
        if sections.iter().any(Section::has_success) {
            table.caption +=
                " A success rate has its interval in brackets, by Wilson where it is over tasks.";
        }
        if table.differences().next().is_some() {
            table.caption += " Differences are taken within each seed that both groups have.";
        }
        table
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.parts.iter().flat_map(|part| &part.1)
    }

    pub fn differences(&self) -> impl Iterator<Item = &Row> {
        self.rows().filter(|row| row.minus.is_some())
    }

    /// The header, and each environment's title and cells. `text` sets the user's words, and `number` the numbers.
    pub fn cells(&self, text: fn(&str) -> String, number: fn(&str) -> String) -> (Vec<String>, Vec<Part>) {
        let steps = (0..self.parts[0].1[0].steps.len()).map(|step| format!("Step {step}"));
        let header = ["Method", "Seeds"].map(String::from).into_iter().chain(steps).collect();
        let mut parts = Vec::new();
        for (title, rows) in &self.parts {
            let part = |title: &str, cells: &dyn Fn(&Row) -> Vec<String>| {
                let line = |row: &Row| {
                    let numbers = cells(row).into_iter().map(|cell| number(&cell));
                    [text(&row.name()), row.runs.to_string()].into_iter().chain(numbers).collect()
                };
                Part { title: text(title), rows: rows.iter().map(line).collect() }
            };
            let decimals =
                crate::text::decimals(rows.iter().flat_map(|row| &row.steps).map(|step| step.value));
            parts.push(part(title, &|row| {
                row.steps.iter().map(|step| step.text(decimals, row.minus.is_some())).collect()
            }));
            if rows[0].success.is_some() {
                parts.push(part(&format!("{title}: success rate, %"), &|row| {
                    row.success.iter().flatten().map(|step| step.percent_text(row.minus.is_some())).collect()
                }));
            }
        }
        (header, parts)
    }

    pub fn write(&self, format: Format) -> Result<Vec<u8>, Error> {
        match format {
            Format::Markdown => Ok(self.markdown().into_bytes()),
            Format::Latex => Ok(self.latex().into_bytes()),
            Format::Csv => self.csv(),
        }
    }

    fn markdown(&self) -> String {
        let (header, parts) = self.cells(escape::markdown, |number| number.to_owned());
        let line = |first: &str, cells: &[String]| format!("| {first} | {} |\n", cells.join(" | "));
        let mut text =
            line("Environment", &header) + &format!("|---|---|{}\n", "--:|".repeat(header.len() - 1));
        for Part { title, rows } in &parts {
            text.extend(rows.iter().map(|cells| line(title, cells)));
        }
        format!("{text}\n{}\n", self.caption)
    }

    /// A `tabular` that needs no package.
    fn latex(&self) -> String {
        let formula = |number: &str| {
            format!("${}$", number.replace('±', "\\pm").replace(" to ", "$ to $").replace(" (", "\\ ("))
        };
        let (header, parts) = self.cells(escape::latex, formula);
        let line = |cells: &Vec<String>| format!("{} \\\\\n", cells.join(" & "));
        let columns = header.len();
        let mut text =
            format!("% {}\n\\begin{{tabular}}{{l{}}}\n\\hline\n", self.caption, "r".repeat(columns - 1));
        text += &line(&header);
        for Part { title, rows } in &parts {
            text += &format!("\\hline\n\\multicolumn{{{columns}}}{{l}}{{\\emph{{{title}}}}} \\\\\n");
            text.extend(rows.iter().map(line));
        }
        text + "\\hline\n\\end{tabular}\n"
    }

    fn csv(&self) -> Result<Vec<u8>, Error> {
        let mut header = vec!["env", "setting", "group", "minus", "runs", "step", "mean", "low", "high"];
        if self.rows().any(|row| row.success.is_some()) {
            header.extend(["success", "success_low", "success_high"]);
        }
        let width = header.len();
        let records = self.rows().flat_map(|row| {
            let texts = [&row.env, &row.setting, &row.group, row.minus.as_deref().unwrap_or_default()]
                .map(escape_formula);
            row.steps.iter().enumerate().map(move |(step, estimate)| {
                let numbers = [row.runs as f64, step as f64, estimate.value, estimate.low, estimate.high];
                let rates =
                    row.success.iter().flat_map(|all| [all[step].value, all[step].low, all[step].high]);
                let mut record = texts.to_vec();
                record.extend(numbers.into_iter().chain(rates).map(|number| number.to_string()));
                record.resize(width, String::new());
                record
            })
        });
        write_csv(&header, records)
    }
}

/// The rows of one environment, as text.
pub(crate) struct Part {
    pub title: String,
    pub rows: Vec<Vec<String>>,
}

fn bracketed(label: &str) -> String {
    if label.contains(", ") { format!("({label})") } else { label.to_owned() }
}

fn rows(section: &Section) -> Vec<Row> {
    let groups = &section.groups;
    let steps = 0..groups[0].evaluations[0].steps.len();
    let row = |group: &Group| Row {
        env: section.env.to_owned(),
        setting: section.setting(true).join(", "),
        group: group.label.clone(),
        minus: None,
        runs: group.runs.len(),
        steps: steps.clone().map(|step| group.return_after(step)).collect(),
        success: section.has_success().then(|| steps.clone().map(|step| group.success_after(step)).collect()),
    };
    let difference = |one: &Group, other: &Group| {
        let theirs = by_seed(other);
        let pairs: Vec<_> =
            by_seed(one).into_iter().filter_map(|(seed, at)| Some((at, *theirs.get(&seed)?))).collect();
        let gaps = |quantity: fn(&StepReturn) -> Estimate| {
            let at_step = |step: usize| {
                let of = |group: &Group, run: usize| quantity(&group.evaluations[run].steps[step]).value;
                let gaps = pairs.iter().map(|&(ours, theirs)| of(one, ours) - of(other, theirs));
                Estimate::student(&Vec::from_iter(gaps))
            };
            Vec::from_iter(steps.clone().map(at_step))
        };
        (pairs.len() > 1).then(|| Row {
            minus: Some(other.label.clone()),
            runs: pairs.len(),
            steps: gaps(StepReturn::returns),
            success: section.has_success().then(|| gaps(StepReturn::success_rate)),
            ..row(one)
        })
    };
    let firsts = if groups.len() <= MAX_ALL_PAIRS { groups.len() } else { 1 };
    let pairs =
        (0..firsts).flat_map(|first| groups[first + 1..].iter().map(move |other| (&groups[first], other)));
    groups.iter().map(row).chain(pairs.filter_map(|(one, other)| difference(one, other))).collect()
}

/// The place of the first run with each seed.
fn by_seed(group: &Group) -> BTreeMap<u64, usize> {
    let mut seen = HashSet::new();
    group.runs.iter().map(|run| run.config.seed).zip(0..).filter(|(seed, _)| seen.insert(*seed)).collect()
}
