//! Both agents learn the real tasks.

use crate::Desk;

const SMALL: &str = "--set agent.hidden=[32,32] --set agent.activation=tanh --set trpo.fisher_fraction=0.2";

/// The return on new tasks before adapting, and after one step.
fn learned(config: &str, kind: &str, more: &str) -> (f64, f64) {
    let desk = Desk::new();
    desk.run(&format!(
        "train {config} --out run --set agent.kind={kind} {SMALL} --set batch.tasks=10 {more}"
    ));
    let means = desk.means("run --steps 1");
    (means[0], means[1])
}

#[test]
fn the_cheetah_learns_to_run_either_way() {
    for kind in ["dams", "maml"] {
        let (before, after) = learned("cheetah-dir", kind, "--engine planar --set iterations=50");
        assert!(after > 60.0 && after > before + 60.0, "{kind}: {before} and {after}");
    }
}

#[test]
fn the_point_learns_to_find_its_goal() {
    for kind in ["dams", "maml"] {
        let (before, after) = learned("navigation", kind, "--set iterations=40 --set agent.activation=relu");
        assert!(after > -25.0 && after > before + 10.0, "{kind}: {before} and {after}");
    }
}

#[test]
fn the_pretrained_cheetahs_beat_the_published_maml() {
    let desk = Desk::new();
    desk.copy(&crate::in_repository("pretrained"), ".");
    for (run, published) in [("cheetah-dir", 293.2), ("cheetah-vel", -78.6)] {
        assert!(desk.means(&format!("{run} --steps 1"))[1] > published, "{run}");
    }
}
