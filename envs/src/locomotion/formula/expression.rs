//! Arithmetic on named numbers, as a config writes it. True is 1 and false is 0.

use crate::suggestion;

const MAX_LENGTH: usize = 2000;
const MAX_DEPTH: usize = 50;

type Apply = fn(&[f64]) -> f64;

struct Function {
    name: &'static str,
    arity: usize,
    apply: Apply,
}

struct Operator {
    token: &'static str,
    /// The higher it is, the more tightly the operator binds.
    precedence: u8,
    apply: Apply,
}

const FUNCTIONS: [Function; 15] = [
    Function { name: "abs", arity: 1, apply: |x| x[0].abs() },
    Function { name: "sqrt", arity: 1, apply: |x| x[0].sqrt() },
    Function { name: "exp", arity: 1, apply: |x| x[0].exp() },
    Function { name: "ln", arity: 1, apply: |x| x[0].ln() },
    Function { name: "log", arity: 1, apply: |x| x[0].ln() },
    Function { name: "sin", arity: 1, apply: |x| x[0].sin() },
    Function { name: "cos", arity: 1, apply: |x| x[0].cos() },
    Function { name: "tan", arity: 1, apply: |x| x[0].tan() },
    Function { name: "tanh", arity: 1, apply: |x| x[0].tanh() },
    Function { name: "sign", arity: 1, apply: |x| if x[0] == 0.0 { 0.0 } else { x[0].signum() } },
    Function { name: "min", arity: 2, apply: |x| x[0].min(x[1]) },
    Function { name: "max", arity: 2, apply: |x| x[0].max(x[1]) },
    Function { name: "hypot", arity: 2, apply: |x| x[0].hypot(x[1]) },
    Function { name: "atan2", arity: 2, apply: |x| x[0].atan2(x[1]) },
    Function { name: "clip", arity: 3, apply: |x| x[0].max(x[1]).min(x[2]) },
];

const NEGATION: u8 = 3;
const COMPARISON: u8 = 4;
const SIGN: u8 = 7;
/// A token comes before those that it starts with.
const OPERATORS: [Operator; 16] = [
    Operator { token: "||", precedence: 1, apply: |x| f64::from(is_true(x[0]) || is_true(x[1])) },
    Operator { token: "or", precedence: 1, apply: |x| f64::from(is_true(x[0]) || is_true(x[1])) },
    Operator { token: "&&", precedence: 2, apply: |x| f64::from(is_true(x[0]) && is_true(x[1])) },
    Operator { token: "and", precedence: 2, apply: |x| f64::from(is_true(x[0]) && is_true(x[1])) },
    Operator { token: "<=", precedence: COMPARISON, apply: |x| f64::from(x[0] <= x[1]) },
    Operator { token: ">=", precedence: COMPARISON, apply: |x| f64::from(x[0] >= x[1]) },
    Operator { token: "==", precedence: COMPARISON, apply: |x| f64::from(x[0] == x[1]) },
    Operator { token: "!=", precedence: COMPARISON, apply: |x| f64::from(x[0] != x[1]) },
    Operator { token: "<", precedence: COMPARISON, apply: |x| f64::from(x[0] < x[1]) },
    Operator { token: ">", precedence: COMPARISON, apply: |x| f64::from(x[0] > x[1]) },
    Operator { token: "+", precedence: 5, apply: |x| x[0] + x[1] },
    Operator { token: "-", precedence: 5, apply: |x| x[0] - x[1] },
    Operator { token: "**", precedence: 8, apply: |x| x[0].powf(x[1]) },
    Operator { token: "^", precedence: 8, apply: |x| x[0].powf(x[1]) },
    Operator { token: "*", precedence: 6, apply: |x| x[0] * x[1] },
    Operator { token: "/", precedence: 6, apply: |x| x[0] / x[1] },
];

pub(super) fn is_true(value: f64) -> bool {
    value.abs() > 0.0
}

#[derive(Debug, Clone)]
pub(super) enum Formula {
    Number(f64),
    /// An index into the names that it was parsed with.
    Variable(usize),
    Call(Apply, Vec<Formula>),
    /// Comparisons in a row, as in `0.8 < z < 2`.
    Chain(Box<Formula>, Vec<(Apply, Formula)>),
}

impl Formula {
    /// Parses `text`, whose variables are `names`. Where two are the same, the first counts.
    pub fn parse(text: &str, names: &[&str]) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("it is longer than the limit of {MAX_LENGTH} bytes"));
        }
        // A minus sign that was pasted from a paper is still one.
        let text = text.replace('\u{2212}', "-");
        let mut parser = Parser { rest: text.trim(), names };
        let formula = parser.expression(0, 0)?;
        if parser.rest.is_empty() { Ok(formula) } else { Err(parser.unexpected("an operator")) }
    }

    /// Replaces the index of each variable by what `new_index` makes of it.
    pub fn renumber(&mut self, new_index: &mut impl FnMut(usize) -> usize) {
        match self {
            Self::Number(_) => {}
            Self::Variable(index) => *index = new_index(*index),
            Self::Call(_, operands) => operands.iter_mut().for_each(|operand| operand.renumber(new_index)),
            Self::Chain(first, rest) => {
                first.renumber(new_index);
                rest.iter_mut().for_each(|(_, operand)| operand.renumber(new_index));
            }
        }
    }

    pub fn value(&self, variables: &[f64]) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Variable(index) => variables[*index],
            Self::Call(apply, operands) => {
                let mut values = [0.0; 3];
                values
                    .iter_mut()
                    .zip(operands)
                    .for_each(|(value, operand)| *value = operand.value(variables));
                apply(&values)
            }
            Self::Chain(first, rest) => {
                let mut left = first.value(variables);
                f64::from(rest.iter().all(|(compare, operand)| {
                    let right = operand.value(variables);
                    is_true(compare(&[std::mem::replace(&mut left, right), right]))
                }))
            }
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    names: &'a [&'a str],
}

pub(super) fn is_in_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl<'a> Parser<'a> {
    fn sees(&self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .is_some_and(|rest| !(token.ends_with(is_in_a_name) && rest.starts_with(is_in_a_name)))
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start();
        token
    }

    fn takes(&mut self, token: &str) -> bool {
        self.sees(token) && self.advance(token.len()) == token
    }

    fn unexpected(&self, expected: &str) -> String {
        match self.rest {
            "" => format!("expected {expected} at its end"),
            rest => format!("expected {expected} at `{rest:.20}`"),
        }
    }

    /// Parses as much as binds at least as tightly as `least`.
    fn expression(&mut self, least: u8, depth: usize) -> Result<Formula, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
        }
        let mut left = self.operand(depth + 1)?;
        let mut is_chain = false;
        while let Some(&Operator { token, precedence, apply }) =
            OPERATORS.iter().find(|one| self.sees(one.token)).filter(|one| one.precedence >= least)
        {
            self.advance(token.len());
            // Powers group to the right.
            let right = self.expression(if precedence > SIGN { SIGN } else { precedence + 1 }, depth + 1)?;
            match &mut left {
                Formula::Chain(_, rest) if is_chain && precedence == COMPARISON => rest.push((apply, right)),
                _ if precedence == COMPARISON => left = Formula::Chain(left.into(), vec![(apply, right)]),
                _ => left = Formula::Call(apply, vec![left, right]),
            }
            is_chain = precedence == COMPARISON;
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<Formula, String> {
        if self.takes("-") {
            Ok(Formula::Call(|x| -x[0], vec![self.expression(SIGN, depth)?]))
        } else if self.takes("+") {
            self.expression(SIGN, depth)
        } else if self.takes("!") || self.takes("not") {
            Ok(Formula::Call(|x| f64::from(!is_true(x[0])), vec![self.expression(NEGATION, depth)?]))
        } else if self.takes("(") {
            let inner = self.expression(0, depth)?;
            if self.takes(")") { Ok(inner) } else { Err(self.unexpected("`)`")) }
        } else if self.rest.starts_with(|letter: char| letter.is_ascii_digit() || letter == '.') {
            let most =
                self.rest.find(|letter| !"0123456789.eE+-".contains(letter)).unwrap_or(self.rest.len());
            let longest = (1..=most).rev().find_map(|end| Some((end, self.rest[..end].parse().ok()?)));
            let (end, number) = longest.ok_or_else(|| self.unexpected("a number"))?;
            self.advance(end);
            Ok(Formula::Number(number))
        } else {
            match self.advance(self.rest.find(|letter| !is_in_a_name(letter)).unwrap_or(self.rest.len())) {
                "" => Err(self.unexpected("a number, a name or `(`")),
                name if self.takes_part(name) => self.of_part(name),
                name if self.takes("(") => self.call(name, depth),
                name => self.variable(name),
            }
        }
    }

    /// Takes the bracket after a `name` such as `qpos`, which a part's name follows.
    fn takes_part(&mut self, name: &str) -> bool {
        let is_quoted =
            self.rest.strip_prefix('(').is_some_and(|rest| rest.trim_start().starts_with(['\'', '"']));
        let is_known = |known: &&str| known.strip_prefix(name).is_some_and(|rest| rest.starts_with('('));
        (is_quoted || self.names.iter().any(is_known)) && self.takes("(")
    }

    /// Parses the rest of `qpos('name')` or its like, which is the name of one variable.
    fn of_part(&mut self, vector: &str) -> Result<Formula, String> {
        let quoted = |quote| Some(self.rest.strip_prefix(quote)?.split_once(quote)?.0);
        let name = quoted('\'').or_else(|| quoted('"')).ok_or_else(|| self.unexpected("a name in quotes"))?;
        self.advance(name.len() + 2);
        if self.takes(")") {
            self.variable(&format!("{vector}('{name}')"))
        } else {
            Err(self.unexpected("`)`"))
        }
    }

    fn variable(&self, name: &str) -> Result<Formula, String> {
        match (self.names.iter().position(|known| *known == name), name) {
            (Some(index), _) => Ok(Formula::Variable(index)),
            (None, "pi") => Ok(Formula::Number(std::f64::consts::PI)),
            (None, "true" | "false") => Ok(Formula::Number(f64::from(name == "true"))),
            (None, _) => {
                let kind = name.find('(').map_or("", |at| &name[..=at]);
                let alike =
                    Vec::from_iter(self.names.iter().copied().filter(|known| known.starts_with(kind)));
                let known = if alike.is_empty() { self.names } else { &alike };
                let known = &known[..known.len().min(40)];
                // A name such as `arm/rail` reads as arithmetic on its first word.
                let start = format!("qpos('{name}");
                let goes_on = |rest: &str| !rest.starts_with(is_in_a_name);
                let hint =
                    match self.names.iter().find(|known| known.strip_prefix(&start).is_some_and(goes_on)) {
                        Some(full) => format!("; did you mean `{full}`?"),
                        None => suggestion(name, self.names),
                    };
                Err(format!("unknown name `{name}`: expected one of {}{hint}", known.join(", ")))
            }
        }
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<Formula, String> {
        let Some(&Function { arity, apply, .. }) = FUNCTIONS.iter().find(|function| function.name == name)
        else {
            let names = FUNCTIONS.map(|function| function.name);
            return Err(format!(
                "unknown function `{name}`: expected one of {}{}",
                names.join(", "),
                suggestion(name, &names)
            ));
        };
        let mut operands = vec![self.expression(0, depth)?];
        while self.takes(",") {
            operands.push(self.expression(0, depth)?);
        }
        match self.takes(")") {
            false => Err(self.unexpected("`,` or `)`")),
            true if operands.len() != arity => {
                Err(format!("`{name}` takes {arity} number(s), not {}", operands.len()))
            }
            true => Ok(Formula::Call(apply, operands)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<f64, String> {
        Ok(Formula::parse(text, &["x", "order", "sine", "e"])?.value(&[3.0, 0.5, 2.0, 10.0]))
    }

    #[test]
    fn it_reads_as_python_would() {
        for (text, expected) in [
            ("1 - 2 - x * 4 / 2", -7.0),
            ("-x^2", -9.0),
            ("2**x**2", 512.0),
            ("2^-1 * 4", 2.0),
            ("1e-1*e+1.", 2.0),
            ("\u{2212}abs(1 - x) + sine*order", -1.0),
            ("clip(x, -1, max(2, .5))", 2.0),
            ("1 < x < 2", 0.0),
            ("(1 < x) < 2", 1.0),
            ("0 < order <= 0.5 and not x > 4", 1.0),
            ("x > 5 && order > 0 || x != 2", 1.0),
            ("10 * (x >= 3)", 10.0),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
        assert_eq!(value(&["1"; 1000].join("+")), Ok(1000.0));
    }

    #[test]
    fn errors_say_what_was_expected() {
        for (text, part) in [
            ("", "at its end"),
            ("2 x", "expected an operator at `x`"),
            ("0,5", "expected an operator at `,5`"),
            ("(x", "expected `)`"),
            ("ordr", "did you mean `order`?"),
            ("Abs(x)", "did you mean `abs`?"),
            ("min(x)", "takes 2"),
            (&"(".repeat(1000), "nested deeper"),
            (&"-".repeat(1000), "nested deeper"),
            (&"x".repeat(3000), "longer than"),
        ] {
            assert!(value(text).unwrap_err().contains(part), "{text}");
        }
    }
}
