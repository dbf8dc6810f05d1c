use rand::RngExt;

use super::*;
use crate::Stream;
use crate::engine::{EngineKind, RapierTuning};
use crate::locomotion::cheetah;

fn oracle(robot: &Robot) -> SimdEngine<f64> {
    SimdEngine::new(Model::new(robot).unwrap(), 1, 0.0)
}

fn read(engine: &dyn Engine, slot: usize) -> State {
    let mut state = State::at_rest(&Robot::cheetah());
    engine.read(slot, &mut state);
    state
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

/// Sorted one-step velocity errors against the oracle along a random rollout, `x` metres out.
fn errors(engine: &mut dyn Engine, x: f64) -> Vec<f64> {
    let mut oracle = oracle(&Robot::cheetah());
    let mut rng = Stream::new(1).rng();
    let mut state = read(&oracle, 0);
    state.qpos[0] = x;
    oracle.place(0, &state.qpos, &state.qvel, Scales::NONE);
    let mut errors: Vec<_> = (0..400)
        .map(|_| {
            let controls: Vec<f32> = (0..6).map(|_| rng.random_range(-1.0..1.0)).collect();
            let before = read(&oracle, 0);
            engine.place(0, &before.qpos, &before.qvel, Scales::NONE);
            let placed = read(engine, 0);
            assert!(distance(&placed.centre, &before.centre) + distance(&placed.root, &before.root) < 1e-4);
            assert!((placed.centre_velocity - before.centre_velocity).abs() < 1e-4);
            oracle.step(&controls, 5);
            engine.step(&controls, 5);
            let expected = read(&oracle, 0);
            let found = read(engine, 0);
            assert!(distance(&found.centre, &expected.centre) < 0.05);
            distance(&found.qvel, &expected.qvel) / distance(&expected.qvel, &before.qvel)
        })
        .collect();
    errors.sort_by(f64::total_cmp);
    errors
}

#[test]
fn every_instruction_set_follows_the_oracle_far_from_the_origin() {
    let model = || Model::new(&Robot::cheetah()).unwrap();
    let mut engines: Vec<Box<dyn Engine>> =
        vec![Box::new(SimdEngine::new(model(), 1, Wide::zero(pulp::Scalar)))];
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        engines.push(Box::new(SimdEngine::new(model(), 1, Wide::zero(avx2))));
    }
    engines.push(build(&Robot::cheetah(), 1).unwrap());
    for engine in &mut engines {
        let errors = errors(&mut **engine, 1e5);
        assert!(errors[200] < 1e-5 && errors[380] < 1e-4, "{} and {}", errors[200], errors[380]);
    }
}

#[test]
fn rapier_stays_near_the_oracle() {
    let errors =
        errors(&mut *EngineKind::Rapier(cheetah::RAPIER_TUNING).build(&Robot::cheetah(), 1).unwrap(), 1e5);
    assert!(errors[200] < 0.035, "{}", errors[200]);
}

#[test]
fn the_centre_of_mass_falls_freely_whatever_the_motors_do() {
    let mut robot = Robot::cheetah();
    robot.timestep = 1e-5;
    let mut engine = oracle(&robot);
    engine.place(
        0,
        &[0.0, 5.0, 0.3, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        &[1.0, 0.0, 2.0, 3.0, 0.0, 0.0, -1.0, 0.0, 0.0],
        Scales::NONE,
    );
    let before = read(&engine, 0);
    engine.step(&[1.0, -1.0, 0.5, 0.2, -0.7, 1.0], 20_000);
    let after = read(&engine, 0);
    assert!((after.centre_velocity - before.centre_velocity).abs() < 1e-3);
    assert!((after.centre[0] - before.centre[0] - 0.2 * before.centre_velocity).abs() < 1e-3);
}

#[test]
fn a_robot_that_leaves_the_plane_is_refused() {
    let mut robot = Robot::cheetah();
    robot.links[3].joint.axis = nalgebra::Vector3::x_axis();
    assert!(build(&robot, 1).err().unwrap().to_string().contains("`back_hip` leaves the x–z plane"));
}

/// The cheetah's velocities after a second of random controls.
fn final_velocities(kind: EngineKind, robot: &Robot, scales: Scales) -> Vec<f64> {
    let mut engine = kind.build(robot, 1).unwrap();
    let start = State::at_rest(robot);
    let mut rng = Stream::new(2).rng();
    engine.place(0, &start.qpos, &start.qvel, scales);
    (0..8).for_each(|_| engine.step(&[(); 6].map(|()| rng.random_range(-0.5..0.5)), 5));
    read(&*engine, 0).qvel
}

#[test]
fn scales_act_as_a_robot_built_that_way_would() {
    let mut changed = Robot::cheetah();
    for link in &mut changed.links {
        link.inertia = link.inertia.scaled(1.7);
        link.joint.armature *= 1.7;
    }
    changed.motors.iter_mut().for_each(|motor| motor.gear *= 0.8);
    changed.geoms.iter_mut().for_each(|geom| geom.on_ground.as_mut().unwrap().friction = Some(0.2));
    for (_, kind) in EngineKind::all(cheetah::RAPIER_TUNING) {
        let expected = final_velocities(kind, &changed, Scales::NONE);
        let found =
            |friction| final_velocities(kind, &Robot::cheetah(), Scales { mass: 1.7, friction, motor: 0.8 });
        assert!(
            distance(&found(0.5), &expected) < 1e-2 && distance(&found(1.0), &expected) > 0.1,
            "{kind:?}"
        );
    }
}

#[test]
fn limbs_that_meet_stop_each_other_in_every_lane_alike() {
    let robot = Robot::built_in(
        r#"<mujoco><option gravity="0 0 0"/><default><joint axis="0 1 0"/><geom type="capsule" size="0.05"/></default>
        <worldbody><geom fromto="0.3 0 -0.5 0.6 0 -0.3"/>
        <body><joint name="arm" damping="1"/><geom fromto="0 0 0 0.6 0 0"/></body></worldbody>
        <actuator><motor joint="arm" gear="5"/></actuator></mujoco>"#,
    );
    let angle = |kind: EngineKind, controls: &[f32]| {
        let mut engine = kind.build(&robot, controls.len()).unwrap();
        let mut state = State::at_rest(&robot);
        (0..controls.len()).for_each(|slot| engine.place(slot, &[0.0], &[0.0], Scales::NONE));
        engine.step(controls, 1500);
        engine.read(0, &mut state);
        state.qpos[0]
    };
    for (_, kind) in EngineKind::all(RapierTuning::Steered) {
        assert!((0.3..0.5).contains(&angle(kind, &[1.0])), "{kind:?}: {}", angle(kind, &[1.0]));
        assert_eq!(angle(kind, &[1.0]), angle(kind, &[1.0, -1.0, 0.3]));
    }
}
