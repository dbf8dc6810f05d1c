use nalgebra::Vector3;

use super::*;

const ARM: &str = r#"<mujoco>
  <default>
    <geom type="capsule" size="0.1 0.2" friction="0.5"/>
    <default class="light"><geom density="500" size="0.05"/><joint damping="2" range="-90 45"/></default>
  </default>
  <worldbody>
    <geom type="plane" size="1 1 1" friction="0.7" margin="0.01"/>
    <body name="upper" pos="0 0 1">
      <joint name="shoulder" axis="0 1 0"/>
      <geom name="upper" ORIENTATION/>
      <body name="lower" pos="0.4 0 0" childclass="light">
        <joint name="elbow" pos="-0.1 0 0" ref="10"/>
        <geom margin="0.02"/>
        <body name="hand"><joint name="wrist"/><geom type="sphere"/></body>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="elbow" gear="3" ctrlrange="0 2"/></actuator>
</mujoco>"#;

fn arm(from: &str, to: &str) -> Result<Robot, Error> {
    Ok(Source::of_text(&ARM.replace(from, to).replace("ORIENTATION", ""))?.robot()?.0)
}

#[test]
fn every_way_to_give_an_orientation_agrees() {
    for orientation in [
        r#"euler="0 90 0""#,
        r#"euler="90 90 0""#,
        r#"quat="1 0 1 0""#,
        r#"axisangle="0 2 0 90""#,
        r#"xyaxes="0 0 -1 0 1 1""#,
        r#"zaxis="3 0 0""#,
        r#"fromto="0.2 0 0 -0.2 0 0""#,
    ] {
        let robot = arm("ORIENTATION", orientation).unwrap();
        let ends = robot.geoms[0].shape.extremes();
        assert!((ends[1] - Vector3::x() * 0.2).norm() + (ends[0] + ends[1]).norm() < 1e-12, "{orientation}");
        let tensor = robot.links[0].inertia.tensor;
        assert!(tensor.m11 < tensor.m22 && (tensor.m22 - tensor.m33).abs() < 1e-12, "{orientation}");
    }
}

#[test]
fn classes_units_and_offsets_resolve() {
    let robot = arm("", "").unwrap();
    let elbow = &robot.links[1].joint;
    let lower = &robot.geoms[1];
    assert_eq!((elbow.damping, robot.links[0].joint.damping), (2.0, 0.0));
    assert!(
        (elbow.range.unwrap()[0] + 100f64.to_radians()).abs() + (robot.qpos0()[1] - 10f64.to_radians()).abs()
            < 1e-12
    );
    assert!((robot.links[1].origin.x - 0.3).abs() + (robot.links[1].inertia.centre.x - 0.1).abs() < 1e-12);
    let volume = std::f64::consts::PI * 0.05 * 0.05 * (0.4 + 0.2 / 3.0);
    assert!((robot.links[1].inertia.mass - 500.0 * volume).abs() < 1e-9);
    let surface = lower.on_ground.unwrap();
    assert_eq!(
        (surface.friction, surface.margin, robot.motors[0].control_range),
        (Some(0.7), 0.03, [0.0, 2.0])
    );
}

#[test]
fn filters_decide_what_can_touch() {
    let pairs = |from, to| arm(from, to).unwrap().pairs.iter().map(|pair| pair.geoms).collect::<Vec<_>>();
    assert_eq!(pairs("", ""), [[0, 2]]);
    assert!(
        pairs("<actuator>", r#"<contact><exclude body1="hand" body2="upper"/></contact><actuator>"#)
            .is_empty()
    );
    assert!(pairs(r#"type="sphere""#, r#"type="sphere" contype="2" conaffinity="2""#).is_empty());
    assert!(pairs(r#"<joint name="wrist"/>"#, "").is_empty());
    assert_eq!(pairs("<actuator>", r#"<option><flag filterparent="disable"/></option><actuator>"#).len(), 3);
}

#[test]
fn what_is_not_supported_is_named_with_its_line() {
    let deep = "<body>".repeat(100_000);
    for (from, to, part) in [
        ("ref=\"10\"", "springdamper=\"1 1\"", "line 12, <joint>: `springdamper` changes the physics"),
        ("ref=\"10\"", "dampng=\"1\"", "did you mean `damping`?"),
        ("ref=\"10\"", "type=\"ball\"", "type=\"ball\" is not supported"),
        ("ref=\"10\"", "axis=\"0 0 0\"", "`axis` gives no direction"),
        ("type=\"sphere\"", "type=\"mesh\"", "there is no <mesh>"),
        ("mujoco>", "robot>", "this is a URDF file"),
        (
            "<actuator>",
            "<contact><pair geom1='uper' geom2='upper'/></contact><actuator>",
            "did you mean `upper`?",
        ),
        ("type=\"sphere\"", "mass=\"0\"", "a body that moves needs mass"),
        ("<actuator>", "<equality><weld/></equality><actuator>", "<equality>: this element is not supported"),
        (
            "<actuator>",
            "<tendon><fixed stiffness=\"1\"/></tendon><actuator>",
            "`stiffness` changes the physics",
        ),
        ("<actuator>", "<compiler coordinate=\"global\"/><actuator>", "mj_saveLastXML"),
        ("<motor", "<muscle", "<muscle>: this actuator is not supported"),
        ("joint=\"elbow\"", "joint=\"elbo\"", "did you mean `elbow`?"),
        ("childclass=\"light\"", "childclass=\"lite\"", "there is no class `lite`"),
        ("0.4 0 0", "0,4 0 nan", "separated by spaces"),
        ("<actuator>", &deep, "nested deeper than the limit"),
    ] {
        let message = arm(from, to).unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn all_that_is_refused_is_listed_at_once() {
    let text = (ARM
        .replace("ORIENTATION", "shellinertia='true' colour='red'")
        .replace("<joint name", "<joint type='ball' name"))
    .replace("<actuator>", "<equality><weld/></equality><actuator><muscle/>");
    let message = Source::of_text(&text).unwrap().robot().unwrap_err().to_string();
    let expected = ["(and 2 more like it)", "`colour`", "`shellinertia`", "<equality>", "<muscle>"];
    assert_eq!(message.lines().count(), expected.len(), "{message}");
    assert!(message.lines().zip(expected).all(|(line, part)| line.contains(part)), "{message}");
}

#[test]
fn what_mujoco_skips_or_cannot_touch_changes_nothing() {
    let plain = format!("{:?}", arm("", "").unwrap().links);
    for (from, to) in [
        ("<mujoco>", "\n<?xml version='1.0'?>\n<!DOCTYPE mujoco>\n<!-- ---- é -- ---><mujoco>"),
        (
            "<actuator>",
            "<option collision='all' o_margin='1'><flag sensornoise='enable'/></option><actuator>",
        ),
        (
            "</worldbody>",
            "<body mocap='true'><geom type='mesh' contype='2' conaffinity='2'/></body></worldbody>",
        ),
    ] {
        assert_eq!(format!("{:?}", arm(from, to).unwrap().links), plain, "{to}");
    }
}
