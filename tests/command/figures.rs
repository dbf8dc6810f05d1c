//! Figures for a paper: their size and colours, baselines, and the plots of trials and goals.

use crate::outputs::{Row, points};
use crate::{Desk, in_repository};

fn numbers(rows: &[Row], group: &str, column: &str) -> Vec<f64> {
    rows.iter().filter(|row| row["group"] == group).map(|row| row[column].parse().unwrap()).collect()
}

#[test]
fn a_figure_has_the_width_that_it_was_given() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    for format in ["pdf", "png", "svg"] {
        desk.run(&format!("report run --out figure.{format} --width 3.3in --plot returns,kl"));
    }
    let pdf = String::from_utf8_lossy(&std::fs::read(desk.path("figure.pdf")).unwrap()).into_owned();
    assert!(pdf.contains("/MediaBox [0 0 237.6") && pdf.contains("/FontFile2") && !pdf.contains("/Image"));
    assert_eq!(resvg::tiny_skia::Pixmap::load_png(desk.path("figure.png")).unwrap().width(), 990);
    assert!(desk.read("figure.svg").contains("width=\"3.3in\""));
    desk.refuses("report run --out figure.pdf --width 3.3", "such as 3.3in");
    assert!(desk.ends(0, "report run --out figure.pdf --title 中").1.contains("font has no `中`"));
}

#[test]
fn a_method_has_one_colour_and_a_robot_a_short_title() {
    let desk = Desk::new();
    desk.copy(&in_repository("examples/robot"), ".");
    desk.run("sweep pogo.toml --out all --seeds 0 --set iterations=1 --set batch={tasks=2,episodes=2} --vary agent.kind=maml,dams");
    desk.run("report all --out both.svg");
    desk.run("report all/agent.kind=maml_seed=0 --out one.svg --label Theirs");
    for name in ["both.svg", "one.svg", "all/agent.kind=maml_seed=0/curves.svg"] {
        let text = desk.read(name);
        let picture = roxmltree::Document::parse(&text).unwrap();
        let first = |tag: &str| picture.descendants().find(|node| node.has_tag_name(tag)).unwrap();
        assert_eq!(first("polyline").attribute("stroke"), Some("#d55e00"), "{name}");
        assert_eq!(first("text").text(), Some("pogo.xml, simd engine"));
    }
    assert!(points(&desk, "all --plot returns")[0]["setting"].contains("env.reward="));
}

#[test]
fn baselines_are_among_the_points() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    desk.write("lr=1.csv", "Their log\n\nSeed;Return;env_steps\n1;1,5;100\n2;2,5;100\n1;4;5000\n2;8;5000\n");
    let rows = points(&desk, "run --plot returns --smooth 3 --curve a=b=lr=1.csv --line 'k=2=-7.5'");
    assert_eq!(numbers(&rows, "a=b", "x"), [100.0, 5000.0]);
    assert_eq!(numbers(&rows, "a=b", "y"), [2.0, 6.0]);
    assert!((numbers(&rows, "a=b", "high")[0] - 2.0 - 12.7062 / 2.0).abs() < 1e-3);
    assert_eq!(numbers(&rows, "k=2", "x"), [100.0, 5000.0]);
    assert_eq!(numbers(&rows, "k=2", "y"), [-7.5; 2]);

    desk.run("train tiny.toml --out other --set env.id=cheetah-dir-v1 --set iterations=0");
    for (flags, part) in [
        ("--curve A=lost.csv", "lost.csv"),
        ("--curve A=tiny.toml", "`env_steps` and `return`"),
        ("--curve A=lr=1.csv --plot adaptation", "no --plot has a place"),
        ("--line A=high", "expected NAME=VALUE"),
        ("other --line A=1", "report those apart"),
        ("--plot entrpy", "did you mean `entropy`?"),
        ("--grid gaol=0:1:2", "did you mean `goal`?"),
        ("--grid goal=0:1:2 --plot kl", "is for the plot `goal`"),
    ] {
        desk.refuses(&format!("report run {flags} --out figure.svg"), part);
    }
    desk.refuses("report run --curve A=lr=1.csv --out lr=1.csv", "is the file of a --curve");
}

#[test]
fn any_column_and_each_episode_of_a_trial_can_be_drawn() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set batch.episodes=1");
    assert_eq!(
        numbers(&points(&desk, "run --plot gradient_norm"), "DAMS", "y"),
        desk.column("run", "gradient_norm")
    );
    let rows = points(&desk, "run --plot episodes --steps 2");
    assert_eq!(numbers(&rows, "DAMS", "x"), [1.0, 2.0, 3.0]);
    assert_eq!(numbers(&rows, "DAMS", "y"), desk.means("run --tasks 3 --steps 2"));
    let rows = points(&desk, "run --plot episodes --steps 2 --adapt-episodes 4");
    assert_eq!(numbers(&rows, "DAMS", "x"), [1.0, 5.0, 9.0]);
}

#[test]
fn a_grid_measures_as_eval_does_and_shades_what_training_met() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    let flags = "--plot goal --grid goal=0:4:3 --steps 1 --set env.task.goal={uniform=[3,4]}";
    let rows = points(&desk, &format!("run {flags}"));
    assert_eq!(numbers(&rows, "DAMS", "x"), [0.0, 2.0, 4.0, 0.0, 2.0, 4.0]);
    assert_eq!(numbers(&rows, "DAMS", "y")[5], desk.means("run --tasks 1 --steps 1 --task goal=4")[1]);
    assert!(rows[0]["setting"].contains("tested with env.task.goal"));

    desk.run(&format!("report run {flags} --tasks 3 --out goals.svg"));
    let text = desk.read("goals.svg");
    let picture = roxmltree::Document::parse(&text).unwrap();
    let length = |node: roxmltree::Node, name: &str| node.attribute(name).unwrap().parse::<f64>().unwrap();
    let shade = picture.descendants().find(|node| node.attribute("fill") == Some("#ececec")).unwrap();
    let dots: Vec<_> = picture.descendants().filter(|node| node.has_tag_name("circle")).collect();
    assert_eq!(length(shade, "x"), length(dots[0], "cx"));
    assert!((length(shade, "x") + length(shade, "width") - length(dots[1], "cx")).abs() < 0.11);
}

#[test]
fn the_particles_and_the_belief_of_trained_agents_follow_the_goal() {
    let desk = Desk::new();
    for (run, kind) in [("cheetah-dir", "particle"), ("cheetah-dir-record", "belief")] {
        desk.copy(&in_repository("pretrained").join(run), run);
        desk.run(&format!("report {run} --plot particles --steps 1 --tasks 8 --episodes 2 --out points.csv"));
        let rows: Vec<Row> = csv::Reader::from_path(desk.path("points.csv"))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect();
        assert!(rows.len() == 16 && rows[0]["quantity"].starts_with(kind), "{rows:?}");
        let [x, y] = ["x", "y"].map(|column| numbers(&rows, &rows[0]["group"], column));
        let mut points = Vec::from_iter(y.into_iter().zip(x));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        assert_eq!(points.chunk_by(|a, b| a.1 == b.1).count(), 2, "{run}: {points:?}");
    }
}

#[test]
fn a_figure_takes_limits_a_size_of_text_and_outlines_and_its_panels_share_a_legend() {
    let desk = Desk::new();
    desk.run("sweep tiny.toml --out all --seeds 0,1 --vary agent.kind=dams,maml");
    let report =
        "report all --plot return_pre,return_post --width 6.75in --font-size 9pt --ylim -500:0 --xlim :2000";
    desk.run(&format!("{report} --out figure.svg"));
    let text = desk.read("figure.svg");
    let picture = roxmltree::Document::parse(&text).unwrap();
    let count = |part: &str| {
        picture.descendants().filter(|node| node.is_text() && node.text().unwrap().starts_with(part)).count()
    };
    assert_eq!(["MAML", "Mean and", "\u{2212}500", "2000", "3000"].map(count), [1, 1, 2, 2, 0]);
    let mut sizes = picture.descendants().skip(2).filter_map(|node| node.attribute("font-size"));
    assert!(sizes.all(|size| size == "12.5") && text.contains("clip-path"));

    for format in ["pdf", "svg"] {
        desk.run(&format!("{report} --outlines --out shapes.{format}"));
    }
    let pdf = String::from_utf8_lossy(&std::fs::read(desk.path("shapes.pdf")).unwrap()).into_owned();
    assert!(pdf.contains("/MediaBox [0 0 486") && !pdf.contains("/Font"));
    assert!(desk.read("shapes.svg").contains("6.75in") && !desk.read("shapes.svg").contains("<text"));
    desk.refuses("report all --out figure.svg --ylim 3:1", "in rising order");
    desk.refuses("report all --out figure.svg --width 2in --font-size 20", "no room");
}
