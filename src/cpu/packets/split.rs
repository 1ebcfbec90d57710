//! Orders a group of queries so that each packet's are close together.
//!
//! ```text
//! if there is more than one packet:
//!     sort the queries along the widest column of their box
//!     repeat for the first half of the packets, and for the second
//! ```
//!
//! 1. A query is one *code* of 32 bits: its number, and then the leading bits of each coordinate.
//! 2. A rotation brings a column to the front, so a network sorts the codes with nothing to move.

use fearless_simd::prelude::*;

use super::lanes::MAX_COLUMNS;
use super::region::Region;
use crate::support::float::{FloatExt, ROUNDER, Real};
use crate::support::simd::{sort, vectorized};

/// A query's number in its group is below this.
pub(super) const MAX_GROUP: usize = 256;
/// The code of no query. It sorts last under any rotation.
const PADDING: u32 = u32::MAX;
const COORDINATE_BITS: u32 = 24;
const SIGN: u32 = 1 << 31;

/// Gives each query of a region its code, and pads the other `codes`.
#[inline(always)]
pub(super) fn encode<T: Real, const COLUMNS: usize>(
    columns: &[[T; MAX_GROUP]; MAX_COLUMNS],
    region: &Region<T>,
    len: usize,
    codes: &mut [u32],
) {
    let bits = COORDINATE_BITS / COLUMNS as u32;
    let last = (1 << bits) - 1;
    let widths = (0..COLUMNS).map(|column| region.high[column] - region.low[column]);
    let scale = T::from_count(last as usize) / widths.fold(T::ZERO, FloatExt::max);
    for (number, code) in codes.iter_mut().enumerate().take(MAX_GROUP) {
        // A network takes no code of zero.
        *code = number as u32 + 1;
        for (values, &low) in columns[..COLUMNS].iter().zip(&region.low) {
            let step = (values[number] - low) * scale;
            *code = *code << bits | (step.widen() as f32 + ROUNDER).to_bits() & last;
        }
    }
    codes[len..].fill(PADDING);
}

/// The number of the query with a code.
#[inline(always)]
pub(super) fn number_of(code: u32) -> usize {
    usize::from(((code >> COORDINATE_BITS) as u8).wrapping_sub(1))
}

/// Rearranges `codes`, which fill whole packets.
#[inline(never)]
pub(super) fn split<S: Simd>(simd: S, columns: usize, codes: &mut [u32]) {
    vectorized!(simd, {
        let lanes = S::u32s::LEN;
        let packets = codes.len() / lanes;
        let bits = COORDINATE_BITS / columns as u32;
        let rotation_of = |column: usize| 32 - COORDINATE_BITS + column as u32 * bits;
        let mut widest = 0;
        for column in 0..columns {
            let width = span(simd, codes, rotation_of(column)) >> (32 - bits);
            widest = widest.max(width << 2 | column as u32);
        }
        let rotation = rotation_of(widest as usize % MAX_COLUMNS);
        match codes.len().next_power_of_two() {
            16 if const { S::u32s::LEN <= 8 } => sort_rotated::<S, 16>(simd, codes, rotation),
            32 => sort_rotated::<S, 32>(simd, codes, rotation),
            64 => sort_rotated::<S, 64>(simd, codes, rotation),
            128 => sort_rotated::<S, 128>(simd, codes, rotation),
            _ => sort_rotated::<S, MAX_GROUP>(simd, codes, rotation),
        }
        let (first, second) = codes.split_at_mut(packets.div_ceil(2) * lanes);
        for half in [first, second] {
            if half.len() > lanes {
                split(simd, columns, half);
            }
        }
    })
}

/// The greatest of the rotated codes, less the least.
#[inline(always)]
fn span<S: Simd>(simd: S, codes: &[u32], rotation: u32) -> u32 {
    let mut low = S::u32s::splat(simd, u32::MAX);
    let mut high = S::u32s::splat(simd, 0);
    for codes in codes.chunks_exact(S::u32s::LEN) {
        let codes = S::u32s::from_slice(simd, codes);
        low = low.min(codes << rotation);
        high = (codes.simd_eq(PADDING)).select(high, high.max(codes << rotation));
    }
    high.reduce_max() - low.reduce_min()
}

/// Sorts up to `N` codes by what they are when rotated to the left.
#[inline(always)]
fn sort_rotated<S: Simd, const N: usize>(simd: S, codes: &mut [u32], rotation: u32) {
    let lanes = S::u32s::LEN;
    let mut words = [(PADDING ^ SIGN) as i32; N];
    for (codes, words) in codes.chunks_exact(lanes).zip(words.chunks_exact_mut(lanes)) {
        let codes = S::u32s::from_slice(simd, codes);
        let rotated = codes << rotation | codes >> (32 - rotation);
        (rotated ^ SIGN).bitcast::<S::i32s>().store_slice(words);
    }
    sort::<S, S::i32s, N>(simd, &mut words);
    for (codes, words) in codes.chunks_exact_mut(lanes).zip(words.chunks_exact(lanes)) {
        let rotated = S::i32s::from_slice(simd, words).bitcast::<S::u32s>() ^ SIGN;
        (rotated >> rotation | rotated << (32 - rotation)).store_slice(codes);
    }
}
