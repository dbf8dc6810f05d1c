//! The three benchmarks that the literature calls "the cheetah", each with two kinds of goal.

use super::{CheetahFamily, Goal, Noise, Protocol, Tracked};
use crate::robot::Robot;
use crate::{Draw, Entry};

/// cbfinn/maml_rl.
const MAML: Protocol = Protocol {
    substeps: 1,
    horizon: 200,
    tracked: Tracked::CentreOfMass,
    action_limit: 1.0,
    position_noise: Noise::Normal(0.01),
    top_speed: 2.0,
    defaults: "iterations = 800",
};

/// tristandeleu/pytorch-maml-rl.
const GYM: Protocol = Protocol {
    substeps: 5,
    horizon: 100,
    tracked: Tracked::Root,
    action_limit: 10.0,
    position_noise: Noise::Uniform(0.1),
    top_speed: 2.0,
    defaults: "agent = { hidden = [64, 64], activation = 'tanh' }",
};

/// katerakelly/oyster.
const PEARL: Protocol = Protocol { horizon: 200, action_limit: 1.0, top_speed: 3.0, ..GYM };

pub(crate) fn entries() -> impl Iterator<Item = Entry> {
    [
        ("cheetah-dir-v1", "run forward or backward; the MAML paper's protocol", MAML, Goal::Direction),
        ("cheetah-vel-v1", "run at 0 to 2 m/s; the MAML paper's protocol", MAML, Goal::Velocity),
        ("cheetah-dir-gym-v1", "run forward or backward; pytorch-maml-rl's protocol", GYM, Goal::Direction),
        ("cheetah-vel-gym-v1", "run at 0 to 2 m/s; pytorch-maml-rl's protocol", GYM, Goal::Velocity),
        ("cheetah-dir-pearl-v1", "run forward or backward; PEARL's protocol", PEARL, Goal::Direction),
        ("cheetah-vel-pearl-v1", "run at 0 to 3 m/s; PEARL's protocol", PEARL, Goal::Velocity),
    ]
    .into_iter()
    .map(|(id, description, protocol, goal)| {
        let mut entry = Entry::new(id, description, move |env| {
            let draw = match goal {
                Goal::Direction => Draw::Choice(vec![-1.0, 1.0]),
                Goal::Velocity => Draw::Uniform(vec![0.0, protocol.top_speed]),
            };
            Ok(Box::new(CheetahFamily::read(env, Robot::cheetah(), protocol, goal, draw)?))
        });
        entry.protocol = protocol.defaults;
        entry
    })
}
