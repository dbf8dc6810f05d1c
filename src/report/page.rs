//! The report as one web page that needs nothing else.

use std::slice;

use super::Request;
use super::figure::Panel;
use super::group::{FINAL_WINDOW, Group, Section};
use super::labels::differing;
use super::plot::Plot;
use crate::VERSION;
use crate::config::Split;
use crate::evaluation::EvalSettings;
use crate::picture::{Print, chart_at, escape};
use crate::statistics::Estimate;
use crate::trainer::Progress;

const STYLE: &str = "\
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 1320px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin-top: 1.6em; border-bottom: 1px solid #ddd }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 480px), 640px)); gap: 1.5em 1em }
figure { margin: 0 }
svg { width: 100%; height: auto }
figcaption, footer, .note { color: #555; font-size: 13px }
figcaption { padding-left: 11% }
footer { margin-top: 3em }
.scroll { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { text-align: left; vertical-align: top; padding: .25em 1.4em .25em 0; border-bottom: 1px solid #eee }";

pub(super) fn html(sections: &[Section], figures: &[Vec<Panel>], request: &Request) -> String {
    let title = escape(request.title.as_deref().unwrap_or("quickpaw report"));
    let mut body = String::new();
    for (section, figures) in sections.iter().zip(figures) {
        body += &format!("<h2>{}</h2>\n{}", escape(&section.title(false)), results(&section.groups));
        let setting = section.setting(true).join(", ");
        let notes = [&setting].into_iter().chain(&section.notes).filter(|note| !note.is_empty());
        body.extend(notes.map(|note| format!("<p class=\"note\">{}</p>\n", escape(note))));
        body += "<div class=\"figures\">\n";
        for Panel { plot, figure, .. } in figures {
            let svg = chart_at(slice::from_ref(figure), Print { width: None, ..request.print });
            let caption = escape(&caption(plot, section, request));
            body += &format!("<figure>{svg}<figcaption>{caption}</figcaption></figure>\n");
        }
        body += &format!("</div>\n{}", settings(&section.groups));
    }
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}\n</style>\n</head>\n<body>\n<h1>{title}</h1>\n{body}\
         <footer>Seeds of one config are drawn as their mean, with its 95% interval by Student’s t. \
         Final returns average the last {FINAL_WINDOW} training \
         iterations. Made by quickpaw {VERSION}.</footer>\n</body>\n</html>\n"
    )
}

fn caption(plot: &Plot, section: &Section, request: &Request) -> String {
    let settings = (request.evaluation)(&section.groups[0].runs[0].config);
    let EvalSettings { tasks, seed, split, .. } = match &request.grid {
        Some(grid) if *plot == Plot::Goal => grid.applied_to(&settings),
        _ => settings,
    };
    let kind = split.map_or("new", Split::name);
    let checkpoint = request.checkpoint;
    let evaluation = format!("Checkpoint {checkpoint}, on {tasks} {kind} tasks of evaluation seed {seed}.");
    let smoothing =
        if request.smooth > 1 { format!(" Means of {} iterations.", request.smooth) } else { String::new() };
    match plot {
        Plot::Returns => format!("Training: return before and after adaptation.{smoothing}"),
        Plot::Time => format!("The same returns against the time spent training.{smoothing}"),
        Plot::Column(name) if name == "kl" => {
            format!("How far each update moved the adapted policies.{smoothing}")
        }
        Plot::Column(name) if name == "entropy" => format!("How random the actions are.{smoothing}"),
        Plot::Column(name) => format!("The column {name} of progress.csv.{smoothing}"),
        Plot::Episodes => format!("Each episode follows adaptation on all before it. {evaluation}"),
        Plot::Particles => format!("What one run holds of each task after adapting. {evaluation}"),
        Plot::Adaptation => format!("{evaluation} A single run's interval is over tasks."),
        Plot::AdaptedSuccess => format!("How often an episode succeeded. {evaluation}"),
        Plot::Experience => format!("Adaptation against the experience that it took. {evaluation}"),
        Plot::Test => "Return after adaptation on tasks that training never met.".to_owned(),
        Plot::Belief => "The belief of one run while it acts in a task that it knows nothing of.".to_owned(),
        Plot::Posterior => {
            "What one run believes through a trial, in tasks that it is told nothing of.".to_owned()
        }
        Plot::Calibration => {
            format!("Below the diagonal, a posterior is too sure. Over all values and steps. {evaluation}")
        }
        Plot::Goal => format!("Return by task. {evaluation}"),
    }
}

fn results(groups: &[Group]) -> String {
    let row = |group: &Group| {
        let last = |value: fn(&Progress) -> f64| match group.final_return(value) {
            None => "-".to_owned(),
            Some(Estimate { value, .. }) if group.runs.len() == 1 => crate::text::returns([value]).concat(),
            Some(Estimate { value, low, high }) => {
                let [value, low, high] = crate::text::returns([value, low, high]);
                format!("{value} ({low} to {high})")
            }
        };
        let iterations = group.histories[0].last().map_or(0, |row| row.iteration).to_string();
        vec![
            group.label.clone(),
            iterations,
            last(|row| row.return_pre),
            last(|row| row.return_post),
            group.folders(),
        ]
    };
    let header = ["Group", "Iterations", "Final return before adaptation", "After adaptation", "Runs"];
    table(header.map(String::from).to_vec(), groups.iter().map(row))
}

fn settings(groups: &[Group]) -> String {
    let settings: Vec<_> = groups.iter().map(|group| group.settings.clone()).collect();
    let keys = differing(&settings);
    if keys.is_empty() {
        return String::new();
    }
    let row = |key: &&str| {
        let values = settings.iter().map(|flat| flat.get(key).unwrap_or("-"));
        [*key].into_iter().chain(values).map(String::from).collect()
    };
    let header = ["Setting".to_owned()].into_iter().chain(groups.iter().map(|group| group.label.clone()));
    format!("<h3>Settings that differ</h3>\n{}", table(header.collect(), keys.iter().map(row)))
}

fn table(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |tag: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let rows: String = rows.map(|cells| line("td", cells)).collect();
    format!("<div class=\"scroll\"><table>\n{}{rows}</table></div>\n", line("th", header))
}
