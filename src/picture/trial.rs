//! A trial seen from above: the path of each episode, over the places where the goal may be.

use quickpaw_agents::Episode;
use quickpaw_envs::Plan;

use super::style::colour;
use super::{escape, svg};

/// The width of an episode's panel, and the room around it.
const SIDE: f64 = 150.0;
const GAP: f64 = 14.0;
const COLUMNS: usize = 5;
/// The height of a line of text.
const LINE: f64 = 20.0;
const KEY: &str =
    "Green: the goal. Grey: where it could be. Blue: the path from the ring, larger where a step paid.";

pub(crate) fn trial(title: &str, plan: &Plan, episodes: &[Episode]) -> String {
    let [low, high] = plan.corners;
    let scale = SIDE / (high[0] - low[0]);
    let height = scale * (high[1] - low[1]);
    let width = GAP + (SIDE + GAP) * episodes.len().clamp(4, COLUMNS) as f64;
    let mut body = format!("<text x=\"{GAP}\" y=\"{LINE}\" font-size=\"14\">{}</text>\n", escape(title));
    let decimals = crate::text::decimals(episodes.iter().map(Episode::total_reward));
    let mut bottom = 0.0;
    for (index, episode) in episodes.iter().enumerate() {
        let left = GAP + (SIDE + GAP) * (index % COLUMNS) as f64;
        let top = 2.5 * LINE + (height + 1.5 * LINE) * (index / COLUMNS) as f64;
        bottom = top + height;
        let heading =
            format!("Episode {}: {:.decimals$}", index + 1, episode.total_reward()).replace('-', "−");
        body += &format!(
            "<text x=\"{left}\" y=\"{}\">{heading}</text>\n\
             <svg x=\"{left}\" y=\"{top}\" width=\"{SIDE}\" height=\"{height}\">\n\
             <rect width=\"{SIDE}\" height=\"{height}\" fill=\"#f6f6f6\"/>\n{}</svg>\n",
            top - 5.0,
            panel(plan, episode, scale)
        );
    }
    body += &format!("<text x=\"{GAP}\" y=\"{}\" fill=\"#555\">{KEY}</text>\n", bottom + LINE);
    svg(width, (bottom + 1.5 * LINE).ceil(), title, &body)
}

fn panel(plan: &Plan, episode: &Episode, scale: f64) -> String {
    let [low, high] = plan.corners;
    let place = |[x, y]: [f64; 2]| [scale * (x - low[0]), scale * (high[1] - y)];
    let disc = |at: [f64; 2], radius: f64, paint: &str| {
        let [x, y] = place(at);
        format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\" {paint}/>\n")
    };
    let position = |step: usize| [0, 1].map(|axis| f64::from(episode.observation(step)[axis]));
    let blue = colour(0);
    let mut body: String = plan.places.iter().map(|&at| disc(at, 1.8, "fill=\"#bbb\"")).collect();
    body += &disc(plan.goal, scale * plan.reach, &format!("fill=\"{}\" opacity=\"0.45\"", colour(2)));
    let points =
        (0..=episode.rewards.len()).map(|step| place(position(step))).map(|[x, y]| format!("{x:.1},{y:.1}"));
    body += &format!(
        "<polyline points=\"{}\" fill=\"none\" stroke=\"{blue}\" stroke-width=\"1.5\" stroke-linejoin=\"round\"/>\n",
        points.collect::<Vec<_>>().join(" ")
    );
    for (step, &reward) in episode.rewards.iter().enumerate() {
        body += &disc(position(step + 1), if reward > 0.0 { 3.2 } else { 1.5 }, &format!("fill=\"{blue}\""));
    }
    body + &disc(position(0), 3.5, &format!("fill=\"#fff\" stroke=\"{blue}\" stroke-width=\"1.5\""))
}
