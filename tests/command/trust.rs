//! A run from elsewhere runs no code unasked.

use crate::Desk;

#[test]
fn an_edited_config_calls_nothing() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    let mut config: toml::Table = desk.read("run/config.toml").parse().unwrap();
    let marker = desk.path("marker");
    let path = marker.to_str().unwrap();
    config["env"] = toml::toml! { python = "os:mkdir" kwargs.path = path horizon = 20 }.into();
    desk.write("run/config.toml", config.to_string());
    for line in ["report run --out curve.svg", "eval run", "export run --out p.onnx", "train --resume run"] {
        assert!(desk.ends(2, line).1.contains("belongs to another run") && !marker.exists(), "{line}");
    }
}
