//! The two float types, and the total order of neighbours.

use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use fearless_simd::{Simd, SimdFloat, SimdFloatElement};

use crate::memory::Plain;
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

/// The row of a padding point or an empty place. It sorts after every real row.
pub(crate) const NO_ROW: u32 = i32::MAX as u32;

/// The type of an index's coordinates and distances: `f32` or `f64`.
pub trait Float: Real {}
impl Float for f32 {}
impl Float for f64 {}

/// What the engines need of a float. Not nameable outside the crate, which seals [`Float`].
pub trait Real: SimdFloatElement<Mask: From<u8> + Into<i64>> + Plain {
    /// The widest vector of an instruction set.
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    /// A (key, row) pair as one integer that sorts in the order of neighbours.
    type Candidate: Plain + Ord + Debug;
    /// An output cell that any thread may write.
    type Cell: FromBytes + IntoBytes + KnownLayout + Sync;

    const NAME: &'static str;
    const ZERO: Self;
    const INF: Self;
    const NOT_A_NUMBER: Self;
    const SMALLEST_NORMAL: Self;
    /// Two different numbers have a normal squared difference unless both are below this size.
    const TINY: Self;

    fn from_count(count: usize) -> Self;
    fn widen(self) -> f64;
    /// The nearest value of this type.
    fn narrow(value: f64) -> Self;
    fn magnitude(self) -> Self;
    fn root(self) -> Self;
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        if other < self { other } else { self }
    }
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        if other > self { other } else { self }
    }
    #[inline(always)]
    fn is_tiny(self) -> bool {
        (self.magnitude() < Self::TINY) & (self != Self::ZERO)
    }
    /// `self * self + sum`, rounded once.
    fn square_add(self, sum: Self) -> Self;
    /// The bit pattern. Keys are never negative, so their patterns sort as they do.
    fn pattern(self) -> i64;
    fn from_pattern(pattern: i64) -> Self;
    fn candidate(self, row: u32) -> Self::Candidate;
    fn key(candidate: Self::Candidate) -> Self;
    fn row(candidate: Self::Candidate) -> u32;
    fn store(self, cell: &Self::Cell);
    fn load(cell: &Self::Cell) -> Self;
}

macro_rules! real {
    ($float:ident, $bits:ident, $vector:ident, $candidate:ident, $cell:ident, $tiny:expr) => {
        impl Real for $float {
            type Vector<S: Simd> = S::$vector;
            type Candidate = $candidate;
            type Cell = $cell;

            const NAME: &'static str = stringify!($float);
            const ZERO: Self = 0.0;
            const INF: Self = $float::INFINITY;
            const NOT_A_NUMBER: Self = $float::NAN;
            const SMALLEST_NORMAL: Self = $float::MIN_POSITIVE;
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
            fn magnitude(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
            #[inline(always)]
            fn square_add(self, sum: Self) -> Self {
                self.mul_add(self, sum)
            }
            #[inline(always)]
            fn pattern(self) -> i64 {
                self.to_bits() as i64
            }
            #[inline(always)]
            fn from_pattern(pattern: i64) -> Self {
                Self::from_bits(pattern as $bits)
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
            fn store(self, cell: &$cell) {
                cell.store(self.to_bits(), Relaxed);
            }
            #[inline(always)]
            fn load(cell: &$cell) -> Self {
                Self::from_bits(cell.load(Relaxed))
            }
        }
    };
}

// TINY is past sqrt(smallest normal) * 2^(mantissa bits + 1): 2^-39 and 2^-458.
real!(f32, u32, f32s, u64, AtomicU32, 4e-12);
real!(f64, u64, f64s, u128, AtomicU64, 3e-138);
