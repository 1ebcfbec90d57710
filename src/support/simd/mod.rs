//! The instruction set, chosen at run time.

mod lanewise;
mod network;
mod packing;
mod runs;
mod transpose;

use std::fmt;
use std::str::FromStr;

use fearless_simd::{Level, prelude::*};

use super::environment::or_variable;
use super::error::{Error, Result};

pub(crate) use lanewise::{BLOCK, select_lanes, selected, sort_lanes};
pub(crate) use network::{MAX_SORTED_VECTORS, sort};
pub(crate) use packing::Packing;
pub(crate) use runs::{
    above, at_most, count_at_most, differing, each_at_most, extent, pack, pack_both, set_bits,
    survey,
};
pub(crate) use transpose::{MAX_LANES, transpose, transpose_floats, transpose_rows};

/// A cap on the vector instructions of the CPU engine. Every choice gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// No vector instructions beyond the target's baseline.
    Fallback,
    /// Arm's Advanced SIMD.
    Neon,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512, from Ice Lake and Zen 4 on.
    Avx512,
}

impl InstructionSet {
    const ALL: [Self; 4] = [Self::Fallback, Self::Neon, Self::Avx2, Self::Avx512];

    /// What a new index would use: the best that the processor has, up to `BUFFERKDTREE_SIMD`.
    pub fn detect() -> Result<Self> {
        Token::detect(None).map(Token::set)
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["fallback", "neon", "avx2", "avx512"][*self as usize])
    }
}

impl FromStr for InstructionSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = |set: &Self| set.to_string().eq_ignore_ascii_case(text.trim());
        let expected = "avx512, avx2, neon or fallback";
        let found = Self::ALL.into_iter().find(named);
        found.ok_or_else(|| Error::argument("the instruction set", expected, format!("{text:?}")))
    }
}

/// Proof that this processor has an instruction set.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    Fallback(fearless_simd::Fallback),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl Token {
    /// The best that the processor has, up to `cap` or else up to `BUFFERKDTREE_SIMD`.
    pub fn detect(cap: Option<InstructionSet>) -> Result<Self> {
        or_variable(cap, "BUFFERKDTREE_SIMD").map(Self::best)
    }

    /// The best that the processor has, up to `cap`.
    pub fn best(cap: Option<InstructionSet>) -> Self {
        let level = Level::new();
        let best_first = [
            #[cfg(target_arch = "x86_64")]
            level.as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            level.as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            level.as_neon().map(Self::Neon),
        ];
        let allowed = |token: &Self| cap.is_none_or(|cap| token.set() as u8 <= cap as u8);
        let found = best_first.into_iter().flatten().find(allowed);
        found.unwrap_or(Self::Fallback(fearless_simd::Fallback::new()))
    }

    pub fn set(self) -> InstructionSet {
        match self {
            Self::Fallback(_) => InstructionSet::Fallback,
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => InstructionSet::Neon,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => InstructionSet::Avx2,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => InstructionSet::Avx512,
        }
    }
}

/// Compiles `$body` as a function of its own with the vector instructions of `$simd`. Whatever it
/// calls must be `#[inline(always)]` or use this macro too, or it silently loses them.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

/// Evaluates `$body`, [`vectorized`], with `$simd` bound to the token's own type.
macro_rules! dispatch {
    ($token:expr, $simd:ident => $body:expr) => {
        match $token {
            $crate::support::simd::Token::Fallback($simd) => {
                $crate::support::simd::vectorized!($simd, $body)
            }
            #[cfg(target_arch = "aarch64")]
            $crate::support::simd::Token::Neon($simd) => {
                $crate::support::simd::vectorized!($simd, $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::support::simd::Token::Avx2($simd) => {
                $crate::support::simd::vectorized!($simd, $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::support::simd::Token::Avx512($simd) => {
                $crate::support::simd::vectorized!($simd, $body)
            }
        }
    };
}
pub(crate) use {dispatch, vectorized};

/// Whether vectors are so narrow that the registers hold a leaf's keys for only two queries.
#[inline(always)]
pub(crate) const fn is_narrow<S: Simd>() -> bool {
    S::f32s::LEN < 16
}

/// Starts to load the cache line at an address, which need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = Level::baseline().as_sse2() {
        fearless_simd::kernel!(
            #[inline(always)]
            fn touch(sse2: Sse2, address: *const i8) {
                use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
                _mm_prefetch::<_MM_HINT_T1>(address);
            }
        );
        touch(sse2, address.cast());
    }
}

/// Prefetches up to this many cache `lines` of an array. The hardware prefetcher takes over on a
/// longer one.
#[inline(always)]
pub(crate) fn prefetch_start<T>(values: &[T], lines: usize) {
    const LINE: usize = 64;
    for line in 0..size_of_val(values).div_ceil(LINE).min(lines) {
        prefetch(values.as_ptr().wrapping_byte_add(line * LINE));
    }
}
