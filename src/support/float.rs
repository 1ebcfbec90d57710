//! The two float types, and the total order of neighbours.

use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use fearless_simd::{Simd, SimdFloat, SimdFloatElement};
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

use super::memory::Plain;

/// The row of a padding point or an empty slot. It sorts after every real row.
pub(crate) const NO_ROW: u32 = i32::MAX as u32;

/// Adding it rounds a small float to an integer, which its low 16 bits then hold.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;

/// The type of an index's coordinates and distances: `f32` or `f64`.
pub trait Float: Real {}
impl Float for f32 {}
impl Float for f64 {}

/// What the engines need of a float. Not nameable outside the crate, which seals [`Float`].
pub trait Real: SimdFloatElement<Mask: From<u8> + Into<i64>> + Plain {
    /// The widest vector of an instruction set.
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    /// A vector of four.
    type Four<S: Simd>: SimdFloat<S, Element = Self>;
    /// A (key, row) pair as one integer that sorts in the order of neighbours.
    type Candidate: Plain + Ord + Debug;
    /// An output slot that any thread may write.
    type Slot: FromBytes + IntoBytes + KnownLayout + Sync;

    const NAME: &'static str;
    const ZERO: Self;
    const INF: Self;
    const NOT_A_NUMBER: Self;
    const SMALLEST_NORMAL: Self;
    const LARGEST: Self;
    /// The squared difference of two distinct numbers can underflow only if both are below this.
    const TINY: Self;

    fn from_count(count: usize) -> Self;
    fn widen(self) -> f64;
    /// The nearest value of this type.
    fn narrow(value: f64) -> Self;
    /// `self * self + sum`, rounded once.
    fn square_add(self, sum: Self) -> Self;
    /// Whether this type holds each of the values exactly. NaN counts as held.
    #[inline(always)]
    fn holds(values: &[f64]) -> bool {
        let is_held = |x: f64| (Self::narrow(x).widen() == x) | x.is_nan();
        values.iter().fold(true, |all, &x| all & is_held(x))
    }
    fn candidate(self, row: u32) -> Self::Candidate;
    fn key(candidate: Self::Candidate) -> Self;
    fn row(candidate: Self::Candidate) -> u32;
    fn store(self, slot: &Self::Slot);
    fn load(slot: &Self::Slot) -> Self;
}

/// The standard float methods, for a generic [`Real`].
///
/// They are not on `Real` itself, where they would clash with those of other float traits in a
/// user's generic code. The detour through f64 is exact, and the compiler removes it.
pub(crate) trait FloatExt: Real {
    /// Unlike the standard one it does not handle NaN, so it is one instruction.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self::narrow(self.widen().abs())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        match size_of::<Self>() {
            4 => Self::narrow((self.widen() as f32).sqrt().into()),
            _ => Self::narrow(self.widen().sqrt()),
        }
    }

    /// Keys are never negative, so their bits sort as they do.
    #[inline(always)]
    fn to_bits(self) -> i64 {
        match size_of::<Self>() {
            4 => (self.widen() as f32).to_bits().into(),
            _ => self.widen().to_bits() as i64,
        }
    }

    #[inline(always)]
    fn from_bits(bits: i64) -> Self {
        match size_of::<Self>() {
            4 => Self::narrow(f32::from_bits(bits as u32).into()),
            _ => Self::narrow(f64::from_bits(bits as u64)),
        }
    }

    /// Whether it is so close to zero, but not zero, that a key may underflow.
    #[inline(always)]
    fn is_tiny(self) -> bool {
        (self.abs() < Self::TINY) & (self != Self::ZERO)
    }
}

impl<T: Real> FloatExt for T {}

macro_rules! real {
    ($float:ident, $bits:ident, $vector:ident, $four:ident, $candidate:ident, $slot:ident, $tiny:expr) => {
        impl Real for $float {
            type Vector<S: Simd> = S::$vector;
            type Four<S: Simd> = fearless_simd::$four<S>;
            type Candidate = $candidate;
            type Slot = $slot;

            const NAME: &'static str = stringify!($float);
            const ZERO: Self = 0.0;
            const INF: Self = $float::INFINITY;
            const NOT_A_NUMBER: Self = $float::NAN;
            const SMALLEST_NORMAL: Self = $float::MIN_POSITIVE;
            const LARGEST: Self = $float::MAX;
            const TINY: Self = $tiny;

            #[inline(always)]
            fn from_count(count: usize) -> Self {
                count as Self
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn square_add(self, sum: Self) -> Self {
                self.mul_add(self, sum)
            }
            #[inline(always)]
            fn candidate(self, row: u32) -> $candidate {
                (self.to_bits() as $candidate) << $bits::BITS | row as $candidate
            }
            #[inline(always)]
            fn key(candidate: $candidate) -> Self {
                Self::from_bits((candidate >> $bits::BITS) as $bits)
            }
            #[inline(always)]
            fn row(candidate: $candidate) -> u32 {
                candidate as u32
            }
            #[inline(always)]
            fn store(self, slot: &$slot) {
                slot.store(self.to_bits(), Relaxed);
            }
            #[inline(always)]
            fn load(slot: &$slot) -> Self {
                Self::from_bits(slot.load(Relaxed))
            }
        }
    };
}

// TINY is just above sqrt(smallest normal) * 2^(mantissa bits + 1): 2^-39 and 2^-458.
real!(f32, u32, f32s, f32x4, u64, AtomicU32, 4e-12);
real!(f64, u64, f64s, f64x4, u128, AtomicU64, 3e-138);
