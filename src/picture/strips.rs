//! Under each robot of a film, what the agent believes of the task's values.

use quickpaw_agents::Draws;
use quickpaw_envs::Task;

use super::escape;
use super::view::WIDTH;

/// The most values that are shown.
const MAX_STRIPS: usize = 3;
const HEIGHT: f64 = 72.0;
const MARGIN: f64 = 12.0;
/// Where a strip's bars stand, and how high the highest is.
const BASE: f64 = 54.0;
const BAR_HEIGHT: f64 = 28.0;
const BINS: usize = 94;
/// Those of the robots' trunks, and of a goal.
const COLOURS: [&str; 2] = ["#666e78", "#d55e00"];
const TRUTH: &str = "#0072b2";

pub(crate) struct Strips {
    /// For each panel, the task and the posterior at the start and after each step.
    paths: [Vec<(Task, Vec<Draws>)>; 2],
    shown: Vec<Shown>,
}

struct Shown {
    /// Its place in a posterior.
    value: usize,
    ends: [f64; 2],
}

impl Strips {
    /// Of the values that the first episode narrows most.
    pub fn new(paths: [Vec<(Task, Vec<Draws>)>; 2]) -> Self {
        let mut shown = Vec::new();
        for (value, prior) in paths[0].first().into_iter().flat_map(|(_, prior)| prior).enumerate() {
            let Some(&truth) = paths[0][0].0.values.get(&prior.name) else { continue };
            let all = paths.iter().flatten();
            let all = all.flat_map(|(task, posterior)| {
                posterior[value].values.iter().chain(task.values.get(&prior.name))
            });
            let ends = all.fold([truth; 2], |[low, high], &own| [low.min(own), high.max(own)]);
            shown.push(Shown { value, ends });
        }
        let left = |Shown { value, ends, .. }: &Shown| {
            let [low, high] = paths[0][paths[0].len() - 1].1[*value].quantiles([0.05, 0.95]);
            (high - low) / (ends[1] - ends[0])
        };
        shown.sort_by(|a, b| left(a).total_cmp(&left(b)));
        shown.truncate(MAX_STRIPS);
        shown.sort_by_key(|own| own.value);
        Self { paths, shown }
    }

    pub(super) fn height(&self) -> f64 {
        HEIGHT * self.shown.len() as f64
    }

    /// Those of one `side` as its action of `step` is chosen, from `top` down.
    pub(super) fn draw(&self, side: usize, step: usize, top: f64) -> String {
        let path = &self.paths[side];
        let strip = |(row, shown): (usize, &Shown)| {
            let (task, posterior) = &path[step.min(path.len() - 1)];
            let draws = &posterior[shown.value];
            let body = shown.draw(draws, task.values[&draws.name], COLOURS[side]);
            format!(
                "<g transform=\"translate({} {})\">{body}</g>",
                side as f64 * WIDTH + MARGIN,
                top + row as f64 * HEIGHT
            )
        };
        self.shown.iter().enumerate().map(strip).collect()
    }
}

impl Shown {
    fn draw(&self, draws: &Draws, value: f64, colour: &str) -> String {
        let [low, high] = self.ends;
        let width = WIDTH - 2.0 * MARGIN;
        let bar = width / BINS as f64;
        let bin = |value: f64| ((value - low) / (high - low) * (BINS - 1) as f64).round() as usize;
        let mut counts = [0.0; BINS];
        draws.values.iter().for_each(|&value| counts[bin(value)] += 1.0);
        let most = counts.into_iter().fold(1.0, f64::max);
        let bars = counts.iter().enumerate().filter(|(_, count)| **count > 0.0);
        let bars: String = bars
            .map(|(at, count)| {
                format!("M{:.1} {BASE}v-{:.1}", (at as f64 + 0.5) * bar, BAR_HEIGHT * count / most)
            })
            .collect();
        let truth = (bin(value) as f64 + 0.5) * bar;
        let decimals = (2.99 - (high - low).log10()).clamp(0.0, 9.0) as usize;
        let [low, high, own] = [low, high, value].map(|value| format!("{value:.decimals$}"));
        let below = BASE + 13.0;
        format!(
            "<text y=\"18\">Believes: {}</text>\
             <text x=\"{width}\" y=\"18\" text-anchor=\"end\" fill=\"{TRUTH}\">▲ truth {own}</text>\
             <path d=\"{bars}\" stroke=\"{colour}\" stroke-width=\"{bar}\"/><path d=\"M0 {BASE}H{width}\" stroke=\"#222\"/>\
             <g font-size=\"10\"><text x=\"9\" y=\"{below}\">{low}</text>\
             <text x=\"{}\" y=\"{below}\" text-anchor=\"end\">{high}</text></g>\
             <path d=\"M{truth:.1} {BASE}l5 9h-10z\" fill=\"{TRUTH}\"/>",
            escape(&draws.to_string()),
            width - 9.0
        )
    }
}
