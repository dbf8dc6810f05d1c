//! The number type of the engines: one episode per SIMD lane, or one `f64` as its oracle.
//!
//! Everything is `inline(always)`: code gets the instruction set of [`Lanes::run`] only by being
//! inlined into it.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

/// Evaluates `$work` with the instruction set of the lanes `$zero`.
macro_rules! vectorized {
    ($zero:expr, $work:expr) => {
        $zero.run(
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use vectorized;

/// A number of the model, rounded ahead of time so that a register loads it in one instruction.
#[derive(Clone, Copy)]
pub(crate) struct Constant {
    #[cfg(test)]
    exact: f64,
    rounded: f32,
}

impl From<f64> for Constant {
    #[inline(always)]
    fn from(exact: f64) -> Self {
        Self {
            #[cfg(test)]
            exact,
            rounded: exact as f32,
        }
    }
}

pub(crate) trait Lanes:
    Copy
    + Send
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const COUNT: usize;

    /// `value` in every lane. `self` proves that the processor has the instructions.
    fn splat(self, value: impl Into<Constant>) -> Self;
    /// `self · factor + term`.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// `yes` where `self < other`, and `no` elsewhere.
    fn if_below(self, other: Self, yes: Self, no: Self) -> Self;
    fn any_negative(self) -> bool;
    fn sin_cos(self) -> (Self, Self);
    fn sqrt(self) -> Self;
    fn get(&self, lane: usize) -> f64;
    fn set(&mut self, lane: usize, value: f64);
    /// Calls `work` with the lanes' instruction set enabled.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    #[inline(always)]
    fn abs(self) -> Self {
        self.max(-self)
    }

    #[inline(always)]
    fn clamp(self, low: Self, high: Self) -> Self {
        self.min(high).max(low)
    }
}

#[cfg(test)]
impl Lanes for f64 {
    const COUNT: usize = 1;

    fn splat(self, value: impl Into<Constant>) -> Self {
        value.into().exact
    }
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }
    fn min(self, other: Self) -> Self {
        f64::min(self, other)
    }
    fn max(self, other: Self) -> Self {
        f64::max(self, other)
    }
    fn if_below(self, other: Self, yes: Self, no: Self) -> Self {
        if self < other { yes } else { no }
    }
    fn any_negative(self) -> bool {
        self < 0.0
    }
    fn sin_cos(self) -> (Self, Self) {
        f64::sin_cos(self)
    }
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }
    fn get(&self, _lane: usize) -> f64 {
        *self
    }
    fn set(&mut self, _lane: usize, value: f64) {
        *self = value;
    }
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

/// A register of `f32`.
#[derive(Clone, Copy)]
pub(crate) struct Wide<S: Simd>(S, S::f32s);

impl<S: Simd> Wide<S> {
    pub fn zero(simd: S) -> Self {
        Self(simd, bytemuck::Zeroable::zeroed())
    }

    /// To the nearest whole number: adding 1.5 · 2²³ pushes the fraction out of an `f32`.
    #[inline(always)]
    fn round(self) -> Self {
        self + self.splat(12_582_912.0) - self.splat(12_582_912.0)
    }

    /// The Taylor series `1 − x²/(n(n+1)) · (1 − x²/((n+2)(n+3)) · …)` at `self = x²`.
    #[inline(always)]
    fn alternating_series(self, n: f64) -> Self {
        let mut coefficients = [1.0; 7];
        for term in 1..7 {
            let k = n + 2.0 * (term - 1) as f64;
            coefficients[term] = -coefficients[term - 1] / (k * (k + 1.0));
        }
        let mut sum = self.splat(coefficients[6]);
        for term in (0..6).rev() {
            sum = sum.mul_add(self, self.splat(coefficients[term]));
        }
        sum
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $simd:ident),*) => {$(
        impl<S: Simd> $name for Wide<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$simd(self.1, other.1))
            }
        }
    )*};
}
operators!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Simd> Neg for Wide<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, self.0.neg_f32s(self.1))
    }
}

impl<S: Simd> Lanes for Wide<S> {
    const COUNT: usize = S::F32_LANES;

    #[inline(always)]
    fn splat(self, value: impl Into<Constant>) -> Self {
        Self(self.0, self.0.splat_f32s(value.into().rounded))
    }
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, term.1))
    }
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0, self.0.min_f32s(self.1, other.1))
    }
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.1))
    }
    #[inline(always)]
    fn if_below(self, other: Self, yes: Self, no: Self) -> Self {
        Self(self.0, self.0.select_f32s(self.0.less_than_f32s(self.1, other.1), yes.1, no.1))
    }
    #[inline(always)]
    fn any_negative(self) -> bool {
        self.0.first_true_m32s(self.0.less_than_f32s(self.1, self.splat(0.0).1)) < Self::COUNT
    }
    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        // x = kπ + r with |r| ≤ π/2. π is split so that k times its first part is exact.
        const PI_HEAD: f64 = 3.140625;
        let k = (self * self.splat(std::f64::consts::FRAC_1_PI)).round();
        let r = k.mul_add(self.splat(PI_HEAD - std::f64::consts::PI), k.mul_add(self.splat(-PI_HEAD), self));
        let odd = (k * self.splat(0.5)).round().mul_add(self.splat(-2.0), k).abs();
        let sign = odd.mul_add(self.splat(-2.0), self.splat(1.0));
        (sign * r * (r * r).alternating_series(2.0), sign * (r * r).alternating_series(1.0))
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f32s(self.1))
    }
    #[inline(always)]
    fn get(&self, lane: usize) -> f64 {
        bytemuck::cast_slice::<_, f32>(std::slice::from_ref(&self.1))[lane].into()
    }
    #[inline(always)]
    fn set(&mut self, lane: usize, value: f64) {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.1))[lane] = value as f32;
    }
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.vectorize(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sine_and_cosine_hold_over_many_turns() {
        for step in -4000..4000 {
            let angle = Wide::zero(pulp::Scalar).splat(f64::from(step) * 0.0371);
            let (sin, cos) = angle.sin_cos();
            assert!((sin.get(0) - angle.get(0).sin()).abs() < 3e-7);
            assert!((cos.get(0) - angle.get(0).cos()).abs() < 3e-7);
        }
    }
}
