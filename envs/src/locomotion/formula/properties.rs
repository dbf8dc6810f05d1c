//! Seeded properties of the formula parser.

use std::panic::catch_unwind;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::expression::Formula;
use crate::Stream;

/// Some start like an operator, a function or an exponent.
const NAMES: [&str; 5] = ["x", "order", "e", "android", "note"];
const VALUES: [f64; 5] = [3.0, -0.5, 2.0, 0.0, 1.25];

/// Python's levels of precedence, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// A formula, with the value that was worked out while it was written.
struct Written {
    text: String,
    value: f64,
    level: Level,
}

fn truth(value: f64) -> bool {
    value != 0.0 && !value.is_nan()
}

/// Writes a random formula that binds at least as tightly as `least`, with only the brackets it needs.
fn write(rng: &mut impl Rng, depth: usize, least: Level) -> Written {
    let written = write_any(rng, depth);
    if written.level >= least {
        return written;
    }
    Written { text: format!("({})", written.text), level: Level::Atom, ..written }
}

fn write_any(rng: &mut impl Rng, depth: usize) -> Written {
    use Level::*;
    let gap = *["", " ", "  "].choose(rng).unwrap();
    let kind = rng.random_range(0..if depth == 0 { 2 } else { 16 });
    if kind == 0 {
        let index = rng.random_range(0..NAMES.len());
        return Written { text: NAMES[index].to_owned(), value: VALUES[index], level: Atom };
    } else if kind == 1 {
        let value = f64::from(rng.random_range(0..40)) / 8.0;
        let text = if rng.random_bool(0.5) { format!("{value}") } else { format!("{value:e}") };
        return Written { text, value, level: Atom };
    }
    let mut operand = |least| write(rng, depth - 1, least);
    let mut binary = |left, token: &str, right, level, apply: fn(f64, f64) -> f64| {
        let [a, b] = [left, right].map(&mut operand);
        Written {
            text: format!("{}{gap}{token}{gap}{}", a.text, b.text),
            value: apply(a.value, b.value),
            level,
        }
    };
    match kind {
        2 => binary(Or, " or ", And, Or, |a, b| f64::from(truth(a) || truth(b))),
        3 => binary(And, "&&", Not, And, |a, b| f64::from(truth(a) && truth(b))),
        4 => binary(Sum, ">=", Sum, Comparison, |a, b| f64::from(a >= b)),
        5 => binary(Sum, "!=", Sum, Comparison, |a, b| f64::from(a != b)),
        6 => binary(Sum, "+", Product, Sum, |a, b| a + b),
        7 => binary(Sum, "-", Product, Sum, |a, b| a - b),
        8 => binary(Product, "*", Sign, Product, |a, b| a * b),
        9 => binary(Product, "/", Sign, Product, |a, b| a / b),
        10 => binary(Atom, "**", Sign, Power, f64::powf),
        11 => {
            let a = operand(Sign);
            Written { text: format!("-{gap}{}", a.text), value: -a.value, level: Sign }
        }
        12 => {
            let a = operand(Not);
            Written { text: format!("not {}", a.text), value: f64::from(!truth(a.value)), level: Not }
        }
        13 => {
            let [a, b, c] = [Sum; 3].map(operand);
            let value = f64::from(a.value < b.value && b.value <= c.value);
            Written { text: format!("{}<{gap}{}<={}", a.text, b.text, c.text), value, level: Comparison }
        }
        14 => {
            let [a, b] = [Or; 2].map(operand);
            Written {
                text: format!("atan2({},{gap}{})", a.text, b.text),
                value: a.value.atan2(b.value),
                level: Atom,
            }
        }
        _ => {
            let a = operand(Or);
            Written { text: format!("tanh{gap}({})", a.text), value: a.value.tanh(), level: Atom }
        }
    }
}

#[test]
fn a_formula_has_the_value_that_it_was_written_with() {
    for seed in 0..5000 {
        let Written { text, value, .. } = write_any(&mut Stream::new(seed).rng(), 4);
        let found =
            Formula::parse(&text, &NAMES).unwrap_or_else(|cause| panic!("{text}: {cause}")).value(&VALUES);
        assert!(found == value || found.is_nan() && value.is_nan(), "{text} is {value}, not {found}");
    }
}

#[test]
fn a_stray_bracket_or_sign_is_refused_and_no_other_typo_panics() {
    const REFUSED: &str = "()$;\"€";
    let typos: Vec<_> = REFUSED.chars().chain("−é.e,!=<&|*^- 9_\n".chars()).collect();
    for seed in 0..5000 {
        let mut rng = Stream::new(seed).rng();
        let mut text = write_any(&mut rng, 3).text;
        let typo = *typos.choose(&mut rng).unwrap();
        text.insert(rng.random_range(0..=text.len()), typo);
        let outcome = catch_unwind(|| Formula::parse(&text, &NAMES).map(|formula| formula.value(&VALUES)));
        let outcome = outcome.unwrap_or_else(|_| panic!("{text} panics"));
        assert!(outcome.is_err() || !REFUSED.contains(typo), "{text}");
    }
}
