//! Robot files and formulas, through the public interface. The figures are MuJoCo's.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use quickpaw_envs::{Error, Family, Outcome, Registry, Settings, Step, Stream};
use rand::RngExt;

const ENGINES: [&str; 2] = ["rapier", "simd"];

/// A robot whose joint `j` has a motor. `head` stands before its `bodies`.
fn robot(head: &str, bodies: &str) -> String {
    format!("<mujoco>{head}<worldbody>{bodies}</worldbody><actuator><motor joint='j'/></actuator></mujoco>")
}

fn family(xml: &str, keys: &str) -> Result<Box<dyn Family>, Error> {
    let mut hasher = DefaultHasher::new();
    (xml, keys).hash(&mut hasher);
    let name = format!("{:x}.xml", hasher.finish());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(folder.join(&name), xml).unwrap();
    let table = format!("robot = '{name}'\n{keys}").parse().unwrap();
    let mut env = Settings::new("env", table).in_folder(folder);
    Registry::builtin().select(&mut env)?.build(&mut env)
}

/// The first joint's position after each of `steps` time steps under one control.
fn positions(xml: &str, engine: &str, start: [&[f64]; 2], control: f64, steps: usize) -> Vec<f64> {
    let keys = format!("reward = 'x'\nframe_skip = 1\nengine = '{engine}'");
    let mut simulator = family(xml, &keys).unwrap().simulator().unwrap();
    simulator.place(start[0], start[1]).unwrap();
    (0..steps).map(|_| simulator.step(&[control]).unwrap().0[0]).collect()
}

fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

#[test]
fn a_box_has_its_moment_of_inertia_whichever_side_is_shortest() {
    for [x, y, z] in
        [[0.05, 0.2, 0.2], [0.2, 0.05, 0.2], [0.2, 0.2, 0.05], [1e-4, 0.3, 2e-4], [90.0, 20.0, 50.0]]
    {
        let body = format!(
            "<body><joint name='j' axis='0 1 0'/><geom type='box' size='{x} {y} {z}' mass='1'/></body>"
        );
        let moment: f64 = (x * x + z * z) / 3.0;
        let xml = robot("", &body).replace("<motor", &format!("<motor gear='{moment}'"));
        for engine in ENGINES {
            let angle = positions(&xml, engine, [&[0.0], &[0.0]], 1.0, 1)[0];
            assert!((angle / 0.002_f64.powi(2) - 1.0).abs() < 0.02, "{engine}, {x} {y} {z}: {angle}");
        }
    }
}

#[test]
fn an_undamped_spring_keeps_its_amplitude() {
    let body =
        "<body><joint name='j' type='slide' axis='1 0 0' stiffness='400'/><geom size='0.1' mass='1'/></body>";
    for engine in ENGINES {
        let swing = positions(&robot("<option timestep='0.01'/>", body), engine, [&[0.1], &[0.0]], 0.0, 200);
        assert!((highest(&swing[160..]) - 0.1).abs() < 1e-3, "{engine}: {}", highest(&swing[160..]));
    }
}

#[test]
fn a_ball_rebounds_as_its_solref_says() {
    let bodies = "<geom type='plane' size='0 0 1'/><body><joint type='slide' axis='0 0 1'/>\
        <joint type='slide' axis='1 0 0'/><joint name='j' axis='0 1 0'/><geom size='0.1'/></body>";
    let xml = robot("<default><geom solref='0.02 0.1'/></default>", bodies);
    for engine in ENGINES {
        let heights = positions(&xml, engine, [&[1.0, 0.0, 0.0], &[0.0; 3]], 0.0, 500);
        assert!((highest(&heights[250..]) - 0.552).abs() < 0.02, "{engine}: {}", highest(&heights[250..]));
    }
}

#[test]
fn a_limit_lets_go_of_a_joint_that_is_pulled_out_of_it() {
    let body =
        "<body><joint name='j' type='slide' axis='1 0 0' range='0 1'/><geom size='0.1' mass='1'/></body>";
    for engine in ENGINES {
        let position = positions(&robot("", body), engine, [&[-1e-4], &[-0.1]], 100.0, 1)[0];
        assert!((position - (-1e-4 + 0.002 * (-0.1 + 0.002 * 100.0))).abs() < 1e-7, "{engine}: {position}");
    }
}

fn warnings(xml: &str) -> Vec<String> {
    family(xml, "reward = 'x'").unwrap().warnings()
}

#[test]
fn a_body_on_sliders_alone_is_weighed_by_its_mass() {
    for (offset, overshoot) in [(0.0, 0.008), (0.001, 0.000906)] {
        let body = format!(
            "<body><joint name='j' type='slide' axis='1 0 0' range='-0.1 0.1' armature='4'/>\
             <geom size='0.05' mass='0.5' pos='{offset} 0 0'/></body>"
        );
        for engine in ENGINES {
            let end = positions(&robot("", &body), engine, [&[0.1], &[0.0]], 200.0, 500)[499];
            assert!((end - 0.1 - overshoot).abs() < 1e-5, "{engine}: {end}");
        }
    }
}

#[test]
fn a_capsule_that_lies_on_a_cap_or_along_another_rests_on_two_contacts() {
    for below in ["type='cylinder' size='0.5 0.1'", "type='capsule' size='0.1 0.5' zaxis='1 0 0'"] {
        let bodies = format!(
            "<geom {below}/><body pos='0 0 0.15'><joint name='j' type='slide'/>\
             <geom type='capsule' size='0.05 0.2' zaxis='1 0 0'/></body>"
        );
        for engine in ENGINES {
            let end = positions(&robot("", &bodies), engine, [&[0.0], &[0.0]], 0.0, 500)[499];
            assert!((end + 7.2402e-05).abs() < 1e-6, "{engine}, {below}: {end}");
        }
    }
}

#[test]
fn implicitfast_lets_no_free_body_spin_up() {
    let bodies = "<body><freejoint/><geom type='box' size='0.05 0.1 0.3'/></body>\
        <body pos='5 0 0'><joint name='j'/><geom size='0.1'/></body>";
    let xml = robot("<option integrator='implicitfast' timestep='0.005' gravity='0 0 0'/>", bodies);
    for engine in ["rapier", "simd"] {
        let keys = format!("reward = 'x'\nframe_skip = 200\nengine = '{engine}'");
        let mut simulator = family(&xml, &keys).unwrap().simulator().unwrap();
        simulator
            .place(&[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0], &[0.0, 0.0, 0.0, 10.0, 10.0, 10.0, 0.0])
            .unwrap();
        let spin = &simulator.step(&[0.0]).unwrap().1[3..6];
        assert!(
            spin.iter().zip([9.542, -7.193, 10.004]).all(|(found, expected)| (found - expected).abs() < 1e-2),
            "{engine}: {spin:?}"
        );
    }
}

#[test]
fn the_later_flag_wins() {
    let bodies = "<geom type='plane' size='0 0 1'/><body pos='0 0 0.1'><joint name='j' type='slide'/><geom size='0.1'/></body>";
    for (first, second, falls) in [("disable", "enable", false), ("enable", "disable", true)] {
        let head =
            format!("<option><flag contact='{first}'/></option><option><flag contact='{second}'/></option>");
        let end = positions(&robot(&head, bodies), "rapier", [&[0.0], &[0.0]], 0.0, 200)[199];
        assert_eq!(end < -0.5, falls, "{end}");
    }
}

#[test]
fn where_we_leave_mujoco_on_purpose_the_reader_says_so() {
    let bodies = "<geom type='plane' size='0 0 1'/><body pos='0 0 0.1'><joint name='j' type='slide'/><geom size='0.1'/></body>";
    for (head, cause) in [
        ("<option iterations='1'/>", Some("`iterations`")),
        ("<option solver='PGS'/><option iterations='20'/>", Some("`iterations`")),
        ("<option ls_iterations='5'/>", Some("`ls_iterations`")),
        ("<option tolerance='1e-2'/>", Some("`tolerance`")),
        ("<default><geom friction='0.01'/></default>", Some("`friction`")),
        ("<option iterations='1'/><option iterations='50'/>", None),
        ("<default><geom friction='0' condim='1'/></default>", None),
    ] {
        let found = warnings(&robot(head, bodies));
        assert_eq!(found.len(), usize::from(cause.is_some()), "{head}: {found:?}");
        assert!(cause.is_none_or(|cause| found[0].contains(cause)), "{found:?}");
    }
}

#[test]
fn only_a_slip_gets_a_hint_at_its_spelling() {
    let body = "<body><joint name='j'/><geom size='0.1'/></body>";
    for (head, hint) in [
        ("<equality><weld/></equality>", None),
        ("<actuator><position tendon='t'/></actuator>", None),
        ("<defualt class='a'/>", Some("`default`")),
        ("<option TimeSteps='1'/>", Some("`timestep`")),
    ] {
        let message = family(&robot(head, body), "reward = 'x'").err().unwrap().to_string();
        assert_eq!(message.contains("did you mean"), hint.is_some(), "{message}");
        assert!(hint.is_none_or(|hint| message.contains(hint)), "{message}");
    }
}

/// The error that ends one of twenty episodes with random actions, if one does.
fn failure(family: &dyn Family) -> Option<Error> {
    let mut batch = family.batch(1).unwrap();
    let mut observation = vec![0.0; family.spaces().observation_size];
    let mut rng = Stream::new(0).rng();
    let episode = |seed| {
        batch.reset(0, &family.task(seed), seed, &mut observation)?;
        let mut steps = [Step::default()];
        for _ in 0..50 {
            let actions: Vec<_> =
                (0..family.spaces().action_size()).map(|_| rng.random_range(0.0..1.0)).collect();
            batch.step(&actions, &mut observation, &mut steps)?;
            if steps[0].outcome != Outcome::Continues {
                break;
            }
        }
        Ok(())
    };
    (0..20).try_for_each(episode).err()
}

#[test]
fn an_explosion_is_an_error_even_if_healthy_would_end_it_and_a_flywheel_is_none() {
    let walker = include_str!("../robots/walker.xml");
    let wheel = robot("", "<body><joint name='j' axis='0 1 0'/><geom size='0.01' mass='1'/></body>");
    for engine in ENGINES {
        let keys = format!("reward = 'vx'\nhealthy = '0.7 < z < 2'\nframe_skip = 4\nengine = '{engine}'");
        let error = failure(&*family(&walker.replace("gear=\"70\"", "gear=\"21000\""), &keys).unwrap());
        assert!(error.unwrap().to_string().contains("the simulation diverged"), "{engine}");
        assert_eq!(failure(&*family(walker, &keys).unwrap()), None);
        assert_eq!(
            failure(&*family(&wheel, &format!("reward = 'j_vel'\nengine = '{engine}'")).unwrap()),
            None
        );
    }
}

/// A cart with an arm that is outside its range at rest.
fn cart() -> String {
    robot(
        "<keyframe><key name='home' qpos='0.25 0.75 0.5' qvel='0 0 2'/></keyframe>",
        "<body><joint name='cart/rail' type='slide' axis='1 0 0'/><geom size='0.1'/>\
         <body pos='0.5 0 0'><joint name='j' axis='0 1 0' range='30 60'/><geom size='0.1'/>\
         <body pos='0.5 0 0'><joint name='pitch' axis='0 1 0'/><geom size='0.1'/></body></body></body>",
    )
}

fn first_observation(family: &dyn Family) -> Vec<f32> {
    let mut observation = vec![0.0; family.spaces().observation_size];
    family.batch(1).unwrap().reset(0, &family.task(0), 0, &mut observation).unwrap();
    observation
}

#[test]
fn a_start_outside_the_limits_is_a_warning_that_a_keyframe_ends() {
    let warnings = family(&cart(), "reward = 'x'").unwrap().warnings();
    assert!(warnings[0].contains("`j` outside 0.524..1.047") && warnings[0].contains("`env.keyframe`"));
    let keys = "reward = 'x'\nreset_noise = 0\nobservation = ['qpos', 'qvel']\nkeyframe = 'home'";
    let home = family(&cart(), keys).unwrap();
    assert_eq!(first_observation(&*home), [0.25, 0.75, 0.5, 0.0, 0.0, 2.0]);
    assert!(home.warnings().is_empty());
    let error = family(&cart(), &keys.replace("home", "hom")).err().unwrap();
    assert!(error.to_string().contains("did you mean `home`?"), "{error}");
}

#[test]
fn any_joint_can_be_named_and_a_name_with_two_meanings_is_a_warning() {
    let keys = "keyframe = 'home'\nreset_noise = 0\n\
        observation = [\"qpos('cart/rail')\", 'qpos(\"pitch\")', \"qvel('pitch')\", 'pitch_vel']";
    let with_reward = |reward| family(&cart(), &format!("{keys}\nreward = '{reward}'"));
    let plain = with_reward("x").unwrap();
    assert_eq!(first_observation(&*plain), [0.25, 0.5, 2.0, 2.0]);
    assert!(plain.warnings().is_empty());
    assert!(with_reward("pitch").unwrap().warnings()[0].contains("`qpos('pitch')`"));
    let error = with_reward("cart/rail").err().unwrap();
    assert!(error.to_string().contains("did you mean `qpos('cart/rail')`?"), "{error}");
}

#[test]
fn a_task_value_that_nothing_reads_is_a_warning() {
    let warnings = |name| {
        let keys = format!(
            "keyframe = 'home'\nreward = 'goal * x'\ntask.goal.choice = [1]\ntask.{name}.choice = [2]"
        );
        family(&cart(), &keys).unwrap().warnings()
    };
    assert!(warnings("mass_scale").is_empty());
    assert!(
        family(
            &robot("", "<body><joint name='j'/><geom size='1'/></body>"),
            "reward = 'x'\ntask.friction_scale.choice = [2]"
        )
        .unwrap()
        .warnings()[0]
            .contains("no contact has friction")
    );
    assert_eq!(
        warnings("mas_scale"),
        ["`env.task.mas_scale` has no effect, since no formula reads it; did you mean `mass_scale`?"]
    );
}

#[test]
fn servos_friction_and_fluids_move_a_slider_as_in_mujoco() {
    for (head, joint, actuator, expected) in [
        ("", "damping='2'", "position kp='10'", 0.4412),
        ("", "frictionloss='0.1'", "motor", 0.8008),
        ("<option density='1000' viscosity='0.1'/>", "damping='2'", "motor", 0.2373),
        ("<option><flag eulerdamp='disable'/></option>", "damping='2'", "motor", 0.3778),
        ("<option gravity='0.5 0 -9'/>", "damping='2'", "motor", 2.0 * 0.3773),
        ("", "damping='2' actuatorfrcrange='-1 0.25'", "motor", 0.3773 / 2.0),
    ] {
        let body = format!(
            "<body><joint name='j' type='slide' axis='1 0 0' {joint}/><geom size='0.1' mass='1'/></body>"
        );
        let xml = robot(head, &body).replace("<motor", &format!("<{actuator}"));
        for engine in ENGINES {
            let position = positions(&xml, engine, [&[0.0], &[0.0]], 0.5, 1000)[999];
            assert!((position - expected).abs() < 2e-4, "{engine}, {xml}: {position}");
        }
    }
}

#[test]
fn the_centre_of_mass_is_a_variable_that_gives_way_to_a_task_value() {
    let keys = "reward = 'x'\nreset_noise = 0\nobservation = ['com_x', 'com_y']\ntask.com_y.choice = [7]";
    assert_eq!(first_observation(&*family(&cart(), keys).unwrap()), [0.5, 7.0]);
}

#[test]
fn a_group_of_scales_gives_each_part_a_value_of_its_own() {
    let walker = include_str!("../robots/gym-walker.xml");
    let with = |more| {
        family(
            walker,
            &format!("reward = 'x'\nengine = 'simd'\ntask.each_mass_scale.log_uniform = [0.5, 2]\n{more}"),
        )
    };
    let task = with("task.torso_mass_scale.choice = [3]").unwrap().task(1);
    assert_eq!((task.values.len(), task.value("torso_mass_scale")), (7, Ok(3.0)));
    assert_ne!(task.value("left_foot_mass_scale"), task.value("right_foot_mass_scale"));
    assert!(with("task.ground_friction_scale.choice = [2]").unwrap().warnings().is_empty());
    assert!(
        with("task.left_knee_dampin_scale.choice = [2]").unwrap().warnings()[0]
            .contains("`left_knee_damping_scale`?")
    );
    let error = with("task.each_inertia_scale.normal = [1, 0.1]").err().unwrap();
    assert!(error.to_string().contains("expected at least 0.001"), "{error}");
}

#[test]
fn a_disc_is_covered_evenly() {
    let disc = family(&cart(), "reward = 'goal_x + goal_y'\ntask.goal.disc = 3").unwrap();
    let points: Vec<_> =
        (0..4000).map(|seed| ["goal_x", "goal_y"].map(|name| disc.task(seed).values[name])).collect();
    let share =
        |test: fn([f64; 2]) -> bool| points.iter().filter(|&&point| test(point)).count() as f64 / 4000.0;
    assert_eq!(share(|[x, y]| x.hypot(y) <= 3.0), 1.0);
    assert!((share(|[x, y]| x.hypot(y) < 1.5) - 0.25).abs() < 0.02);
    assert!((share(|[x, y]| x < 0.0 && y < 0.0) - 0.25).abs() < 0.02);
}
