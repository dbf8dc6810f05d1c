//! Seeded properties of the frames, and of the server that answers them.

use std::io::{ErrorKind, Read};
use std::iter::from_fn;

use rand::{Rng, RngExt};
use serde_json::json;

use super::frames::{self, Failure};
use super::{decode, encode, serve};
use crate::{Error, Family, Settings, Stream, navigation};

const HORIZON: usize = 3;

type Frame = (u8, Vec<u8>);

fn wire(all: &[Frame]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (kind, body) in all {
        let (head, tail) = body.split_at(body.len() / 2);
        frames::write(&mut bytes, *kind, &[head, tail]).unwrap();
    }
    bytes
}

/// The frames before the first that is not one.
fn unwire(mut bytes: impl Read) -> Vec<Frame> {
    from_fn(|| frames::read(&mut bytes).ok()).collect()
}

fn any_frame(rng: &mut impl Rng) -> Frame {
    (rng.random_range(b'A'..=b'Z'), (0..rng.random_range(0..300)).map(|_| rng.random()).collect())
}

#[test]
fn frames_survive_the_wire_however_it_is_split_and_a_cut_one_is_an_error() {
    for seed in 0..200 {
        let mut rng = Stream::new(seed).rng();
        let sent: Vec<_> = (0..rng.random_range(1..5)).map(|_| any_frame(&mut rng)).collect();
        let bytes = wire(&sent);
        let length = 1 + sent[0].1.len();
        assert_eq!(bytes[..5], [length as u8, (length >> 8) as u8, 0, 0, sent[0].0]);
        let (early, late) = bytes.split_at(rng.random_range(0..bytes.len()));
        assert_eq!(unwire(early.chain(late)), sent);
        let cut = &bytes[..rng.random_range(0..4 + length)];
        assert_eq!(frames::read(cut).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }
}

#[test]
fn a_head_with_a_wrong_length_or_kind_is_not_a_frame() {
    for head in [[0, 0, 0, 0, b'S'], [1, 0, 0, 64, b'S'], [1, 0, 0, 0, b's'], *b"hello"] {
        assert_eq!(frames::read(&head[..]).unwrap_err().kind(), ErrorKind::Other, "{head:?}");
    }
}

#[test]
fn numbers_keep_every_bit() {
    let mut rng = Stream::new(0).rng();
    let bits: Vec<u32> = (0..1000).map(|_| rng.random()).collect();
    let bytes = frames::bytes(bits.iter().copied().map(f32::from_bits));
    assert!(frames::numbers(&bytes).map(f32::to_bits).eq(bits));
}

fn family() -> Box<dyn Family> {
    let mut env = Settings::new("env", format!("horizon = {HORIZON}").parse().unwrap());
    navigation::entry().build(&mut env).unwrap()
}

/// Opens two slots, and steps the first toward (9, 0) with each of `actions`.
fn requests(actions: &[[f32; 2]]) -> Vec<Frame> {
    let start = json!([{ "slot": 0, "seed": 1, "task_seed": 2, "values": { "goal_x": 9.0, "goal_y": 0.0 } }]);
    let mut all = vec![(frames::OPEN, encode(json!({ "slots": 2 }))), (frames::RESET, encode(start))];
    all.extend(
        actions.iter().map(|&[x, y]| (frames::STEP, [vec![1, 0], frames::bytes([x, y, 1.0, 1.0])].concat())),
    );
    all.extend([(frames::INFO, encode(0)), (frames::TASK, encode(5))]);
    all
}

#[test]
fn served_steps_are_clipped_and_end_at_the_horizon() {
    for seed in 0..50 {
        let mut rng = Stream::new(seed).rng();
        let actions = [[(); 2]; HORIZON + 1].map(|action| action.map(|()| rng.random_range(-3.0..3.0)));
        let mut output = Vec::new();
        serve(&*family(), &wire(&requests(&actions))[..], &mut output).unwrap();
        let answers = unwire(&output[..]);
        let mut position = [0.0_f32; 2];
        for time in 0..HORIZON {
            position = [0, 1].map(|axis| position[axis] + 0.1 * actions[time][axis].clamp(-1.0, 1.0));
            let [x, y] = position;
            let mut expected = frames::bytes([x, y, 0.0, 0.0, -((x - 9.0) * (x - 9.0) + y * y).sqrt(), 0.0]);
            expected.extend([if time + 1 == HORIZON { 2 } else { 0 }, 1]);
            assert_eq!(answers[2 + time], (frames::DONE, expected));
        }
        let failure: Failure = decode(&answers[2 + HORIZON].1).unwrap();
        assert_eq!(failure.message, "slot 0 must be reset before it steps");
    }
}

#[test]
fn an_oracle_is_served_beside_a_slot_that_was_never_reset() {
    let mut env = Settings::new("env", "oracle = true".parse().unwrap());
    let family = navigation::entry().build(&mut env).unwrap();
    let mut output = Vec::new();
    serve(&*family, &wire(&requests(&[[0.0, 0.0]]))[..], &mut output).unwrap();
    let numbers = frames::bytes([0.0, 0.0, 9.0, 0.0, 0.0, 0.0, 0.0, 0.0, -9.0, 0.0]);
    assert_eq!(unwire(&output[..])[2], (frames::DONE, [numbers, vec![0, 1]].concat()));
}

#[test]
fn each_frame_of_a_mutated_request_gets_one_answer() {
    let family = family();
    let mut refusals = 0;
    for seed in 0..2000 {
        let mut rng = Stream::new(seed).rng();
        let mut sent = requests(&[[0.5, -0.5]; HORIZON]);
        let order = [(); 2].map(|()| rng.random_range(0..sent.len()));
        sent.swap(order[0], order[1]);
        let mut input = wire(&sent);
        let at = rng.random_range(0..input.len());
        input[at] ^= 1 << rng.random_range(0..4);
        let mut output = Vec::new();
        let outcome = serve(&*family, &input[..], &mut output);
        assert!(matches!(outcome, Ok(()) | Err(Error::Input(_))), "seed {seed}");
        let answers = unwire(&output[..]);
        assert_eq!(answers.len(), unwire(&input[..]).len(), "seed {seed}");
        for (kind, body) in answers.iter().filter(|(kind, _)| *kind != frames::DONE) {
            assert!(*kind == frames::FAILED && decode::<Failure>(body).is_ok(), "seed {seed}");
            refusals += 1;
        }
    }
    assert!(refusals > 1000, "{refusals}");
}
