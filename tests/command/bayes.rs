//! `bayes`, on small runs and made-up data.

use quickpaw::envs::Stream;
use rand::RngExt;
use serde_json::Value;

use crate::Desk;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| value["mean"].as_f64().unwrap())
}

/// An 8 × 8 image of noise, in which the class decides which pixels are bright.
fn image(class: usize, index: usize) -> Vec<u8> {
    let mut pattern = Stream::new(1).at(class).rng();
    let mut noise = Stream::new(2).at(class).at(index).rng();
    (0..64).map(|_| 170 * pattern.random_range(0..2) + noise.random_range(0..80)).collect()
}

fn idx(sizes: &[u32], bytes: impl IntoIterator<Item = u8>) -> Vec<u8> {
    [0, 0, 8, sizes.len() as u8]
        .into_iter()
        .chain(sizes.iter().flat_map(|size| size.to_be_bytes()))
        .chain(bytes)
        .collect()
}

fn write_png(desk: &Desk, name: &str, pixels: Vec<u8>) {
    desk.write(name, "");
    image::GrayImage::from_raw(8, 8, pixels).unwrap().save(desk.path(name)).unwrap();
}

#[test]
fn dams_finds_every_mode_and_leaves_its_files_whatever_the_threads() {
    let desk = Desk::new();
    let line = "bayes mixture --components 4 --particles 200 --iterations 250 --repeats 1";
    let summary = desk.json(&format!("{line} --out out"));
    assert!(
        summary["results"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| one["modes_found"] == 4 && number(&one["mmd"]) < 0.13),
        "{summary}"
    );
    for picture in ["out/plot.svg", "out/samples-4.svg"] {
        roxmltree::Document::parse(&desk.read(picture)).unwrap();
    }
    assert_eq!(desk.read("out/samples.csv").lines().count(), 1 + 10 * 200);
    assert_eq!(serde_json::from_str::<Value>(&desk.read("out/summary.json")).unwrap(), summary);
    desk.refuses(&format!("{line} --out out"), "not an empty folder");
    let [one, two] = [1, 2].map(|threads| {
        desk.run(&format!("bayes sine --particles 30 --iterations 5 --repeats 2 --threads {threads}"))
    });
    assert_eq!(one, two);
}

#[test]
fn a_sampler_trained_on_a_family_starts_nearer_than_a_cold_one() {
    let summary =
        Desk::new().json("bayes family --meta-iterations 3000 --particles 60 --iterations 2 --posteriors 20");
    let [meta, cold] = [0, 1].map(|row| number(&summary["results"][row]["first_mmd"]));
    assert!(meta < 0.75 * cold, "{summary}");
}

#[test]
fn every_sampler_fits_a_logistic_regression() {
    let desk = Desk::new();
    let mut rng = Stream::new(0).rng();
    for name in ["train.csv", "test.csv"] {
        let row = |_| {
            let [a, b, luck]: [f64; 3] = [(); 3].map(|()| rng.random_range(-1.0..1.0));
            format!("{};{};7;{b}\n", if a - b + 0.2 * luck > 0.3 { "Sick" } else { "well" }, 1000.0 * a)
                .replace('.', ",")
        };
        desk.write(name, format!("Ward 3\nstate;=a;constant;b\n{}", (0..200).map(row).collect::<String>()));
    }
    for sampler in ["dams", "svgd", "sgld", "sghmc"] {
        let summary = desk.json(&format!("bayes logistic --data train.csv --test test.csv --label State --sampler {sampler} --out {sampler}"));
        assert!(
            number(&summary["accuracy"]) > 0.9 && (-0.3..0.0).contains(&number(&summary["log_likelihood"])),
            "{summary}"
        );
    }
    assert!(desk.read("dams/samples.csv").starts_with("'=a,constant,b,bias"));
    desk.refuses("bayes logistic --data train.csv", "--label");
}

#[test]
fn the_classifiers_learn_from_idx_files_and_folders() {
    let desk = Desk::new();
    let all = || (0..30).flat_map(|class| (0..10).map(move |index| (class, index)));
    desk.write("images", idx(&[300, 8, 8], all().flat_map(|(class, index)| image(class, index))));
    desk.write("labels", idx(&[300], all().map(|(class, _)| class as u8)));
    let summary = desk.json(
        "bayes bnn --images images --labels labels --repeats 1 --iterations 20 --particles 3 --examples 100",
    );
    assert!(
        [3, 7].iter().all(|&row| number(&summary["results"][row]["quality"]["accuracy"]) > 0.85),
        "{summary}"
    );

    all().for_each(|(class, index)| {
        write_png(&desk, &format!("folder/{class:02}/{index}.PNG"), image(class, index))
    });
    let small = "--iterations 40 --tasks 20 --filters 16 --ways 3 --size 8";
    let [folder, file] = ["folder", "images --labels labels"]
        .map(|data| desk.json(&format!("bayes few-shot --images {data} {small}"))["results"].clone());
    assert!(
        folder == file && [0, 1, 2].iter().all(|&method| number(&file[method]["quality"]["accuracy"]) > 0.6),
        "{file}"
    );
    let tuning =
        desk.json("bayes few-shot --images folder --size 8 --iterations 1 --tasks 10 --validate --steps 1,2");
    assert!(tuning["training_classes"] == 18 && tuning["results"][3]["steps"] == 2, "{tuning}");
    let wild = desk.json(&format!("bayes few-shot --images folder {small} --rates 1 1 --maml-rates 0.3 0.01 --flow-share 1 --prior-examples 1 --steps 100"));
    assert!(wild["results"][0]["quality"].is_null() && wild["results"][1]["quality"].is_object(), "{wild}");
    desk.refuses("bayes few-shot --images folder --shots 9", "classes of at least 11");
    desk.refuses("bayes bnn --images images --labels images", "expected a label for each");
}

#[test]
fn views_of_the_same_object_help_and_those_of_another_hurt() {
    let desk = Desk::new();
    for (object, view) in (0..100).flat_map(|object| (0..4).map(move |view| (object, view))) {
        write_png(&desk, &format!("objects/{object}/view_{}.png", 90 * view), image(object, view));
    }
    let summary = desk.json("bayes views --images objects --size 8 --iterations 300 --couplings 2 --width 8 --rate 0.01 --out out");
    let bits = |views: usize, source: &str| number(&summary["bits_per_dimension"][views][source]);
    assert!(
        bits(2, "same_object") < bits(1, "same_object")
            && bits(1, "same_object") < bits(0, "same_object") - 0.3,
        "{summary}"
    );
    assert!(bits(1, "same_object") < bits(1, "no_recurrence") - 0.3, "{summary}");
    assert!(bits(1, "other_object") > bits(0, "other_object") + 0.3, "{summary}");
    roxmltree::Document::parse(&desk.read("out/views.svg")).unwrap();
    let model = quickpaw::bayes::Bruno::load(
        &std::fs::read(desk.path("out/model.safetensors")).unwrap(),
        &quickpaw::bayes::Device::cpu(),
    );
    assert_eq!(model.unwrap().flow().dimensions, 64);
}

#[test]
fn a_missing_data_set_says_what_to_supply() {
    for (experiment, part) in [
        ("logistic", "--data FILE.csv"),
        ("bnn", "--images and --labels"),
        ("few-shot", "a folder of images for each class"),
    ] {
        Desk::new().refuses(&format!("bayes {experiment}"), part);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_table_loads_or_is_refused_within_a_limit_on_memory() {
    let desk = Desk::new();
    desk.write("tall.csv", format!("{}1\n{}0\n", "0,1,".repeat(50), "1,0,".repeat(50)).repeat(10_000));
    desk.write("wide.csv", "0,".repeat(10_000_000));
    // The tall file has 4 MB, and its numbers take 16.
    for (file, megabytes, part) in [
        ("tall.csv --test nowhere.csv", 64, "nowhere.csv"),
        ("tall.csv", 64, "lower --particles, --threads or the number of rows"),
        ("tall.csv", 20, "lower the number of rows"),
        ("wide.csv", 64, "too many columns"),
    ] {
        let script =
            format!("ulimit -d {megabytes}000; exec \"$0\" bayes logistic --threads 1 --data {file}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_quickpaw")]).current_dir(desk.path(""));
        let output = shell.output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(part), "{stderr}");
    }
}
