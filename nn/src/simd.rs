//! Registers of `f32` with the functions that the passes need, on the processor's best instructions.
//!
//! Code gets those instructions only by being inlined into [`with_simd`](crate::with_simd), hence
//! `inline(always)`.

use std::cell::Cell;
use std::f32::consts::{LN_2, LOG2_E, SQRT_2};
use std::sync::LazyLock;

use pulp::{Arch, Simd};

thread_local!(static FORCED: Cell<Option<Arch>> = const { Cell::new(None) });

/// The variable that caps the instruction set.
const CAP: &str = "QUICKPAW_ISA";

static CHOSEN: LazyLock<Result<Arch, String>> =
    LazyLock::new(|| capped(&std::env::var_os(CAP).unwrap_or_default().to_string_lossy()));

/// The processor's best instruction set that is no wider than `cap`.
fn capped(cap: &str) -> Result<Arch, String> {
    match &*cap.trim().to_lowercase() {
        "scalar" => Ok(Arch::Scalar),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Ok(pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3)),
        #[cfg(not(target_arch = "x86_64"))]
        "avx2" => Ok(Arch::new()),
        "" | "avx512" | "neon" => Ok(Arch::new()),
        _ => Err(format!("{CAP} is {cap:?}: expected scalar, neon, avx2 or avx512")),
    }
}

/// Says what is wrong with `QUICKPAW_ISA`, which then caps nothing.
pub fn cap_fault() -> Option<&'static str> {
    CHOSEN.as_ref().err().map(String::as_str)
}

/// The instruction set that [`with_simd`](crate::with_simd) uses on this thread.
#[inline]
pub fn arch() -> Arch {
    FORCED.get().or(CHOSEN.as_ref().ok().copied()).unwrap_or_default()
}

/// Calls `check` once for each instruction set of this processor, which this thread then uses.
pub fn on_each_instruction_set(check: impl Fn()) {
    let all = [
        Some(Arch::new()),
        Some(Arch::Scalar),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().map(Arch::V3),
    ];
    for arch in all.into_iter().flatten() {
        FORCED.set(Some(arch));
        check();
    }
    FORCED.set(None);
}

/// The vector instructions in use. Runs agree bit for bit only where these do.
pub fn instruction_set() -> &'static str {
    match arch() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => "avx2",
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(_) => "neon",
        _ => "scalar",
    }
}

/// Runs `body` with the instructions of `simd`.
///
/// The bound makes `body` a closure that is only `FnOnce`. Any other kind is called through a shim
/// that is not always inlined, and then runs fifty times slower.
#[inline(always)]
pub fn vectorize<S: Simd, T>(simd: S, body: impl FnOnce() -> T) -> T {
    simd.vectorize(body)
}

/// Compiles `body` once for each instruction set, and runs the best one.
#[macro_export]
macro_rules! with_simd {
    (|$simd:ident| $body:expr) => {
        match $crate::simd::arch() {
            #[cfg(target_arch = "x86_64")]
            $crate::pulp::Arch::V4($simd) => $crate::simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::pulp::Arch::V3($simd) => $crate::simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::pulp::Arch::Neon($simd) => $crate::simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            ),
            _ => {
                let $simd = $crate::pulp::Scalar;
                $body
            }
        }
    };
}

/// One register. Its operators also take an `f32` on the right.
#[derive(Clone, Copy)]
pub struct Register<S: Simd>(pub S, pub S::f32s);

macro_rules! arithmetic {
    ($($operator:ident::$method:ident as $instruction:ident;)*) => {$(
        impl<S: Simd> std::ops::$operator for Register<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, Self(simd, right): Self) -> Self {
                Self(simd, simd.$instruction(self.1, right))
            }
        }

        impl<S: Simd> std::ops::$operator<f32> for Register<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, right: f32) -> Self {
                self.$method(self.all(right))
            }
        }
    )*};
}
arithmetic! {
    Add::add as add_f32s;
    Sub::sub as sub_f32s;
    Mul::mul as mul_f32s;
    Div::div as div_f32s;
}

/// Adding this pushes the fraction out of an `f32`, and leaves the whole number in the low bits.
const ROUNDER: f32 = 12_582_912.0;

impl<S: Simd> Register<S> {
    /// A register with `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// A register of the same kind, with `value` in every lane.
    #[inline(always)]
    pub fn all(self, value: f32) -> Self {
        Self::splat(self.0, value)
    }

    /// `self · factor + addend`.
    #[inline(always)]
    pub fn fma(self, factor: Self, addend: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, addend.1))
    }

    /// The larger of the two in each lane.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.1))
    }

    /// Each lane cut off at ±`limit`.
    #[inline(always)]
    pub fn clamp(self, limit: f32) -> Self {
        Self(self.0, self.0.min_f32s(self.max(self.all(-limit)).1, self.all(limit).1))
    }

    /// `then` in the lanes where this is positive, and `otherwise` in the rest.
    #[inline(always)]
    pub fn where_positive(self, then: Self, otherwise: Self) -> Self {
        Self(self.0, self.0.select_f32s(self.0.less_than_f32s(self.all(0.0).1, self.1), then.1, otherwise.1))
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }

    /// `2ˣ` as a fraction near 1 and a whole power of two, for `x` cut off at ±`limit` ≤ 126.
    #[inline(always)]
    fn exp2_parts(self, limit: f32) -> (Self, Self) {
        let simd = self.0;
        let x = self.clamp(limit);
        let biased = x + (ROUNDER + 127.0);
        let rest = x - (biased - (ROUNDER + 127.0));
        let mut series = self.all(LN_2.powi(6) / 720.0);
        for (power, factorial) in [(5, 120.0), (4, 24.0), (3, 6.0), (2, 2.0), (1, 1.0), (0, 1.0)] {
            series = series.fma(rest, self.all(LN_2.powi(power) / factorial));
        }
        let power = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(biased.1), simd.splat_u32s(23));
        (series, Self(simd, simd.transmute_f32s_u32s(power)))
    }

    /// `eˣ`, cut off at `2^±60`, so that a product of two is still a normal number.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let (fraction, power) = (self * LOG2_E).exp2_parts(60.0);
        fraction * power
    }

    /// `1 − 2 / (1 + e²ˣ)`.
    #[inline(always)]
    pub fn tanh(self) -> Self {
        let (fraction, power) = (self * (2.0 * LOG2_E)).exp2_parts(60.0);
        self.all(1.0) - self.all(2.0) / fraction.fma(power, self.all(1.0))
    }

    /// `1 / (1 + e⁻ˣ)`.
    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        self.all(1.0) / ((self * -1.0).exp() + 1.0)
    }

    /// The slope of tanh where it gives `self`.
    #[inline(always)]
    pub fn tanh_slope(self) -> Self {
        self.all(1.0) - self * self
    }

    /// `ln x` of positive normal numbers: `x = 2ᵏ·m` with `m` near 1, and `ln m = 2 artanh((m − 1)/(m + 1))`.
    #[inline(always)]
    pub fn ln(self) -> Self {
        let simd = self.0;
        let shift = self.0.splat_u32s(23);
        let exponent = simd.wrapping_dyn_shr_u32s(simd.transmute_u32s_f32s((self * SQRT_2).1), shift);
        let power = Self(simd, simd.transmute_f32s_u32s(simd.wrapping_dyn_shl_u32s(exponent, shift)));
        let biased = simd.transmute_f32s_u32s(simd.or_u32s(exponent, simd.splat_u32s(ROUNDER.to_bits())));
        let ratio = (self - power) / (self + power);
        let mut series = self.all(2.0 / 9.0);
        for denominator in [7.0, 5.0, 3.0, 1.0] {
            series = series.fma(ratio * ratio, self.all(2.0 / denominator));
        }
        (Self(simd, biased) - (ROUNDER + 127.0)).fma(self.all(LN_2), series * ratio)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_exact_to_rounding() {
        for step in -4000..4000 {
            let x = step as f32 / 100.0;
            let register = Register::splat(pulp::Scalar, step as f32 / 100.0);
            assert!((register.tanh().1 - x.tanh()).abs() < 3e-7, "{x}");
            assert!((register.exp().1 / x.exp() - 1.0).abs() < 3e-7 * (1.0 + x.abs()), "{x}");
            assert!((register.all(x.exp()).ln().1 - x).abs() < 2e-7 * (1.0 + x.abs()), "{x}");
        }
        assert_eq!([0.0, 1e30, -1e30].map(|x| Register::splat(pulp::Scalar, x).tanh().1), [0.0, 1.0, -1.0]);
    }
}
