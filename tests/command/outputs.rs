//! `report`, `render` and `export`.

use std::collections::{BTreeSet, HashMap};

use crate::Desk;

pub(crate) type Row = HashMap<String, String>;

pub(crate) fn points(desk: &Desk, arguments: &str) -> Vec<Row> {
    desk.run(&format!("report {arguments} --out points.csv --tasks 3"));
    csv::Reader::from_path(desk.path("points.csv")).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn seeds_are_drawn_as_their_mean_with_the_interval_of_eval() {
    let desk = Desk::new();
    desk.run("sweep tiny.toml --out sweep --seeds 0,1,2,3");
    let rows = points(&desk, "sweep --smooth 2");
    let plots: BTreeSet<_> = rows.iter().map(|row| &*row["plot"]).collect();
    assert_eq!(plots, ["adaptation", "entropy", "experience", "goal", "kl", "returns", "time"].into());

    let of_seed =
        |seed| desk.column(&format!("sweep/seed={seed}"), "return_post")[2..].iter().sum::<f64>() / 2.0;
    let finals = [0, 1, 2, 3].map(of_seed);
    let mean = finals.iter().sum::<f64>() / 4.0;
    let deviation = (finals.iter().map(|one| (one - mean).powi(2)).sum::<f64>() / 3.0).sqrt();
    let last = rows.iter().rfind(|row| row["plot"] == "returns").unwrap();
    let [x, low, y, high] = ["x", "low", "y", "high"].map(|key| last[key].parse::<f64>().unwrap());
    assert_eq!((x, &*last["runs"], &*last["quantity"]), (3200.0, "4", "after adaptation"));
    assert!((y - mean).abs() < 1e-9);
    assert!([high - y, y - low].iter().all(|margin| (margin / (deviation / 2.0) - 3.1824).abs() < 1e-4));

    let drawn = rows.iter().rfind(|row| row["plot"] == "adaptation").unwrap();
    let printed = &desk.json("eval sweep --tasks 3")["steps"][3];
    for (column, key) in [("y", "mean"), ("low", "low"), ("high", "high")] {
        assert_eq!(drawn[column].parse().ok(), printed[key].as_f64());
    }
    for (runs, sample) in [("sweep", "seeds"), ("sweep/seed=0", "tasks")] {
        desk.run(&format!("report {runs} --out figure.svg --plot adaptation --tasks 2 --steps 1"));
        assert!(desk.read("figure.svg").contains(&format!("95% interval (Student’s t) over {sample}<")));
    }
}

#[test]
fn engines_are_never_pooled_and_ids_never_share_an_axis() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out all/simd");
    desk.run("train tiny.toml --out all/rapier --engine rapier --seed 1");
    desk.run("train tiny.toml --out all/turning --set env.id=cheetah-dir-v1");
    let rows = points(&desk, "all --plot returns --label A --label A --label B");
    let groups: BTreeSet<_> = rows.iter().map(|row| format!("{}: {}", row["env"], row["group"])).collect();
    let expected =
        ["cheetah-dir-v1: B", "cheetah-vel-v1: A, rapier engine", "cheetah-vel-v1: A, simd engine"];
    assert!(groups.iter().eq(expected), "{groups:?}");
    desk.run("report all --out figure.svg");
    assert_eq!(desk.read("figure.svg").matches(">environment steps<").count(), 2);
}

#[test]
fn a_users_text_stays_text() {
    let desk = Desk::new();
    let text = "=<b>\"it's\" & $(so), <i>";
    let word = shlex::try_quote(text).unwrap();
    desk.run(&format!("train tiny.toml --out {word}"));
    let named = format!("{word} --label {word} --title {word}");
    for file in ["page.html", "figure.svg"] {
        desk.run(&format!("report {named} --out {file} --tasks 2"));
        assert!(!desk.read(file).contains("<b>") && !desk.read(file).contains("href"));
    }
    let figure = desk.read("figure.svg");
    assert!(roxmltree::Document::parse(&figure).unwrap().descendants().any(|node| node.text() == Some(text)));
    assert!(
        desk.read("page.html").contains("<td>=&#60;b&#62;&#34;it&#39;s&#34; &#38; $(so), &#60;i&#62;</td>")
    );
    assert_eq!(points(&desk, &named)[0]["group"], format!("'{text}"));
}

#[test]
fn pictures_decode_and_the_robot_moves() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    desk.run("report run --out figure.PNG");
    assert_eq!(resvg::tiny_skia::Pixmap::load_png(desk.path("figure.PNG")).unwrap().width(), 1920);

    assert!(desk.run("render run --out film.gif --task goal=1.5").contains("goal=1.500"));
    let decoder = gif::Decoder::new(std::fs::File::open(desk.path("film.gif")).unwrap()).unwrap();
    let frames: Vec<_> = decoder.into_iter().map(Result::unwrap).collect();
    assert_eq!(frames.iter().map(|frame| frame.delay).collect::<Vec<_>>(), [4; 5]);
    let robot = 800 * 80..800 * 190;
    assert!(frames[0].buffer[robot.clone()] != frames[4].buffer[robot]);
}

#[test]
fn a_trial_is_drawn_with_the_returns_of_its_episodes() {
    let desk = Desk::new();
    desk.run("train gridworld --out run --set iterations=1 --set agent.kind=rl2");
    desk.run("render run --out trial.svg --task goal=2 --mean-actions");
    let picture = desk.read("trial.svg");
    assert_eq!(picture.matches("<polyline").count(), 4);
    let returns = desk.means("run --task goal=2 --tasks 1 --episodes 1 --mean-actions");
    for (episode, total) in (1..).zip(returns) {
        assert!(picture.contains(&format!(">Episode {episode}: {total:.1}").replace('-', "−")), "{picture}");
    }
    desk.refuses("render run --out trial.gif", ".png, .svg or .pdf");
}

#[test]
fn an_exported_policy_acts_as_the_evaluated_one() {
    for kind in ["maml", "dams --set agent.dams.particle_std=1e-6"] {
        let desk = Desk::new();
        desk.run(&format!("train tiny.toml --out run --set agent.kind={kind} --set agent.inner_lr=1"));
        desk.run("export run --out policy.safetensors --steps 2");
        desk.run(
            "eval run --steps 2 --tasks 1 --episodes 4000 --set env.horizon=20 --trajectories all.jsonl",
        );
        let policy = quickpaw::load_policy(desk.path("policy.safetensors")).unwrap();
        assert!(policy.act(&[0.0; 3]).unwrap_err().to_string().contains("expected 20"));

        // Sampled actions lie around the exported ones after two steps, and elsewhere before.
        let mut misses = [[0.0; 6]; 3];
        for line in desk.read("all.jsonl").lines() {
            let episode: serde_json::Value = serde_json::from_str(line).unwrap();
            let [observation, action] = ["observations", "actions"]
                .map(|key| serde_json::from_value::<Vec<f32>>(episode[key][0].clone()).unwrap());
            let sums = &mut misses[episode["step"].as_u64().unwrap() as usize];
            for ((sum, exported), sampled) in
                sums.iter_mut().zip(policy.act(&observation).unwrap()).zip(action)
            {
                *sum += (sampled - exported) / 4000.0;
            }
        }
        let [before, _, after] = misses.map(|misses| misses.map(f32::abs).into_iter().fold(0.0, f32::max));
        assert!(after < 0.06 && before > 0.1, "{kind}: {misses:?}");
    }
}
