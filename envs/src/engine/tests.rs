use rand::RngExt;

use super::dynamics::{Dim3, Wide};
use super::*;
use crate::Stream;
use crate::robot::{Integrator, Quantity};

const ANT: &str = include_str!("../../robots/gym-ant.xml");
const HUMANOID: &str = include_str!("../../robots/gym-humanoid.xml");
const HOPPER: &str = include_str!("../../robots/gym-hopper.xml");

const EXACT: [EngineKind; 2] = [EngineKind::Rapier, EngineKind::Simd];

/// An engine on each instruction set that this processor has.
fn on_each_instruction_set(kind: EngineKind, robot: &Robot, slots: usize) -> Vec<Box<dyn Engine>> {
    let mut engines = vec![kind.build_on(Wide::zero(pulp::Scalar), robot, slots), kind.build(robot, slots)];
    #[cfg(target_arch = "x86_64")]
    engines.extend(pulp::x86::V3::try_new().map(|avx2| kind.build_on(Wide::zero(avx2), robot, slots)));
    engines
}

fn oracle(robot: &Robot) -> Box<dyn Engine> {
    EngineKind::Simd.build_on(0.0_f64, robot, 1)
}

fn read(robot: &Robot, engine: &dyn Engine, slot: usize) -> State {
    let mut state = State::at_rest(robot);
    engine.read(slot, &mut state);
    state
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

fn random_controls(robot: &Robot, rng: &mut impl RngExt) -> Vec<f32> {
    robot.motors.iter().map(|motor| rng.random_range(-1.0..1.0) * motor.control_range[1] as f32).collect()
}

/// Sorted one-step velocity errors against the oracle along a random rollout, 100 km out.
fn errors(robot: &Robot, engine: &mut dyn Engine) -> Vec<f64> {
    let mut oracle = oracle(robot);
    let mut rng = Stream::new(1).rng();
    let mut state = State::at_rest(robot);
    state.qpos[0] = 1e5;
    oracle.place(0, &state.qpos, &state.qvel, Scales::NONE);
    let mut errors: Vec<_> = (0..400)
        .map(|_| {
            let controls = random_controls(robot, &mut rng);
            let before = read(robot, &*oracle, 0);
            engine.place(0, &before.qpos, &before.qvel, Scales::NONE);
            let placed = read(robot, engine, 0);
            assert!(distance(&placed.centre, &before.centre) + distance(&placed.root, &before.root) < 1e-4);
            assert!(distance(&placed.centre_velocity, &before.centre_velocity) < 1e-4);
            oracle.step(&controls, 5);
            engine.step(&controls, 5);
            let expected = read(robot, &*oracle, 0);
            let found = read(robot, engine, 0);
            assert!(distance(&found.centre, &expected.centre) < 0.05);
            distance(&found.qvel, &expected.qvel) / distance(&expected.qvel, &before.qvel)
        })
        .collect();
    errors.sort_by(f64::total_cmp);
    errors
}

#[test]
fn every_instruction_set_follows_the_oracle_far_from_the_origin() {
    for robot in [Robot::cheetah(), Robot::built_in(ANT), Robot::built_in(HUMANOID)] {
        for mut engine in EXACT.into_iter().flat_map(|kind| on_each_instruction_set(kind, &robot, 1)) {
            let errors = errors(&robot, &mut *engine);
            assert!(errors[200] < 1e-5 && errors[380] < 1e-4, "{} and {}", errors[200], errors[380]);
            assert_eq!(engine.unconverged(), 0);
        }
    }
}

#[test]
fn the_code_for_space_moves_a_planar_robot_as_the_code_for_the_plane_does() {
    for robot in [Robot::cheetah(), Robot::built_in(HOPPER)] {
        let errors = errors(&robot, &mut *EngineKind::Simd.build_in::<_, Dim3<_>, 6>(0.0_f64, &robot, 1));
        assert!(errors[380] < 1e-9, "{}", errors[380]);
    }
}

#[test]
fn the_centre_of_mass_falls_freely_whatever_the_motors_do() {
    for robot in [Robot::cheetah(), Robot::built_in(HUMANOID)] {
        let robot = Robot { timestep: 1e-4, integrator: Integrator::RungeKutta, ground: Some(-9.0), ..robot };
        let mut engine = oracle(&robot);
        let qvel: Vec<_> = (0..robot.nv()).map(|dof| (dof as f64).cos()).collect();
        engine.place(0, &robot.qpos0(), &qvel, Scales::NONE);
        let before = read(&robot, &*engine, 0);
        engine.step(&random_controls(&robot, &mut Stream::new(0).rng()), 2000);
        let after = read(&robot, &*engine, 0);
        let [vx, vy, vz] = before.centre_velocity;
        assert!(distance(&after.centre_velocity, &[vx, vy, vz - 0.2 * 9.81]) < 1e-4);
        assert!((after.centre[0] - before.centre[0] - 0.2 * vx).abs() < 1e-4);
    }
}

/// A robot's velocities after a few random controls.
fn final_velocities(kind: EngineKind, robot: &Robot, scales: Scales) -> Vec<f64> {
    let mut engine = kind.build(robot, 1);
    let start = State::at_rest(robot);
    let mut rng = Stream::new(2).rng();
    engine.place(0, &start.qpos, &start.qvel, scales);
    (0..8).for_each(|_| engine.step(&[(); 6].map(|()| rng.random_range(-0.5..0.5)), 5));
    read(robot, &*engine, 0).qvel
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
    for (_, kind) in EngineKind::ALL {
        let expected = final_velocities(kind, &changed, Scales::NONE);
        let found = |friction| {
            final_velocities(
                kind,
                &Robot::cheetah(),
                Scales { mass: 1.7, friction, motor: 0.8, ..Scales::NONE },
            )
        };
        assert!(
            distance(&found(0.5), &expected) < 1e-2 && distance(&found(1.0), &expected) > 0.1,
            "{kind:?}"
        );
    }
}

#[test]
fn a_variant_moves_as_that_robot_would_until_it_lands() {
    let robot = Robot { ground: Some(-9.0), ..Robot::cheetah() };
    let factors = [
        (Quantity::Mass { body: 1 }, 3.0),
        (Quantity::Inertia { body: 0, axis: 1 }, 0.5),
        (Quantity::Damping { link: 4 }, 2.0),
    ];
    for (factor, (_, kind)) in factors.into_iter().flat_map(|one| EngineKind::ALL.map(|kind| (one, kind))) {
        let varied = robot.varied([factor]);
        let expected = final_velocities(kind, &varied, Scales::NONE);
        let found = final_velocities(kind, &robot, Scales { variant: Some(varied.into()), ..Scales::NONE });
        assert!(distance(&found, &expected) < 1e-3, "{kind:?}, {factor:?}");
        assert!(
            distance(&found, &final_velocities(kind, &robot, Scales::NONE)) > 1e-2,
            "{kind:?}, {factor:?}"
        );
    }
}

/// A limb with every shape, which a motor throws about among obstacles of every shape.
const JUMBLE: &str = r#"<mujoco><option timestep="0.004" integrator="implicitfast"/><worldbody>
    <geom type="plane" size="0 0 1"/><geom type="cylinder" size="0.3 0.05"/><geom type="box" size="0.2 0.4 0.07" pos="0.4 0 0"/>
    <geom type="ellipsoid" size="0.2 0.1 0.08" pos="0 0.3 0"/><geom type="capsule" size="0.05" fromto="-0.4 -0.3 0 0 -0.3 0"/>
    <body pos="0 0 0.1"><freejoint/><geom type="capsule" size="0.05" fromto="-0.2 0 0 0.2 0 0"/></body>
    <body pos="0 -0.1 0.3"><freejoint/><geom type="box" size="0.1 0.05 0.04"/><geom size="0.06" pos="0 0.1 0"/>
    <body><joint name="a" axis="1 2 3" damping="0.3"/><geom type="cylinder" size="0.05 0.06" pos="0.2 0 0"/>
    <geom type="ellipsoid" size="0.04 0.05 0.08" pos="0 -0.2 0"/></body></body></worldbody>
    <actuator><motor joint="a" gear="6" ctrlrange="-1 1"/></actuator></mujoco>"#;

#[test]
fn an_episode_keeps_its_bits_among_neighbours_that_fall_and_retire() {
    const SLOTS: usize = 20;
    let scales = |slot| Scales { friction: 1.0 + slot as f64 / 100.0, ..Scales::NONE };
    let cones = ANT
        .replace("<option ", "<option cone='elliptic' impratio='10' ")
        .replace("condim=\"3\"", "condim='6'");
    assert!(Robot::built_in(&cones).has_cones());
    for (robot, kind) in [ANT, HUMANOID, HOPPER, JUMBLE, &cones]
        .map(Robot::built_in)
        .iter()
        .flat_map(|robot| EXACT.map(|kind| (robot, kind)))
    {
        let start = State::at_rest(robot);
        let crowds = on_each_instruction_set(kind, robot, SLOTS);
        for (mut together, mut alone) in crowds.into_iter().zip(on_each_instruction_set(kind, robot, 1)) {
            (0..SLOTS).for_each(|slot| together.place(slot, &start.qpos, &start.qvel, scales(slot)));
            alone.place(0, &start.qpos, &start.qvel, scales(SLOTS - 1));
            let mut rng = Stream::new(3).rng();
            for step in 0..6 * (SLOTS - 1) {
                let controls: Vec<_> = (0..SLOTS).map(|_| random_controls(robot, &mut rng)).collect();
                together.retire(7 * (step / 6) % (SLOTS - 1));
                together.step(&controls.concat(), 5);
                alone.step(&controls[SLOTS - 1], 5);
            }
            let [crowded, lone] = [read(robot, &*together, SLOTS - 1), read(robot, &*alone, 0)];
            assert_eq!(
                (crowded.qpos, crowded.qvel, crowded.centre),
                (lone.qpos, lone.qvel, lone.centre),
                "{kind:?}"
            );
        }
    }
}

#[test]
fn a_slot_forgets_an_episode_that_exploded() {
    for (robot, kind) in
        [HOPPER, JUMBLE].map(Robot::built_in).iter().flat_map(|robot| EXACT.map(|kind| (robot, kind)))
    {
        let start = State::at_rest(robot);
        let controls = vec![0.5; robot.motors.len()];
        let [used, fresh] = [1e6, 0.0].map(|speed| {
            let mut engine = kind.build(robot, 1);
            engine.place(0, &start.qpos, &vec![speed; robot.nv()], Scales::NONE);
            engine.step(&controls, 50);
            engine.place(0, &start.qpos, &start.qvel, Scales::NONE);
            engine.step(&controls, 50);
            read(robot, &*engine, 0).qvel
        });
        assert_eq!(used, fresh, "{kind:?}");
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
        let mut engine = kind.build(&robot, controls.len());
        let mut state = State::at_rest(&robot);
        (0..controls.len()).for_each(|slot| engine.place(slot, &[0.0], &[0.0], Scales::NONE));
        engine.step(controls, 1500);
        engine.read(0, &mut state);
        state.qpos[0]
    };
    for (_, kind) in EngineKind::ALL {
        assert!((0.3..0.5).contains(&angle(kind, &[1.0])), "{kind:?}: {}", angle(kind, &[1.0]));
        assert_eq!(angle(kind, &[1.0]), angle(kind, &[1.0, -1.0, 0.3]));
    }
}
