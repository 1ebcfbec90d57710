//! The instruction sets that have packets, and the shapes for which their kernels are compiled.

use crate::support::simd::{InstructionSet, Token};

/// With more columns, a packet's box holds too many points that none of its queries needs.
pub(super) const MAX_COLUMNS: usize = 4;

/// Coordinates, followed by zeros.
pub(super) type Point<T> = [T; MAX_COLUMNS];

/// The queries in a packet, if the vectors are wide enough for packets to pay.
pub(super) fn lanes_of(token: Token) -> Option<usize> {
    match token.set() {
        InstructionSet::Avx512 => Some(16),
        InstructionSet::Avx2 => Some(8),
        InstructionSet::Neon | InstructionSet::Fallback => None,
    }
}

/// `dispatch!` for a token that has [`lanes_of`].
macro_rules! with_lanes {
    ($token:expr, $simd:ident => $body:expr) => {
        match $token {
            #[cfg(target_arch = "x86_64")]
            $crate::support::simd::Token::Avx2($simd) => {
                $crate::support::simd::vectorized!($simd, $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::support::simd::Token::Avx512($simd) => {
                $crate::support::simd::vectorized!($simd, $body)
            }
            #[cfg(target_arch = "aarch64")]
            $crate::support::simd::Token::Neon($simd) => {
                $crate::support::simd::vectorized!($simd, $body)
            }
            _ => unreachable!("this instruction set has no packets"),
        }
    };
}

/// Calls a function whose last two generic arguments are a region's columns, and whether it wraps.
macro_rules! with_shape {
    ($region:expr, $object:ident.$function:ident$(::<$simd:ty>)?($($argument:expr),*)) => {
        match ($region.columns, $region.wraps) {
            (2, false) => $object.$function::<$($simd,)? 2, false>($($argument),*),
            (2, true) => $object.$function::<$($simd,)? 2, true>($($argument),*),
            (3, false) => $object.$function::<$($simd,)? 3, false>($($argument),*),
            (3, true) => $object.$function::<$($simd,)? 3, true>($($argument),*),
            (_, false) => $object.$function::<$($simd,)? 4, false>($($argument),*),
            (_, true) => $object.$function::<$($simd,)? 4, true>($($argument),*),
        }
    };
}
pub(super) use {with_lanes, with_shape};
