//! Orders a group of queries so that each packet's are close together.
//!
//! ```text
//! if there is more than one packet:
//!     sort the queries along the widest column of their box
//!     repeat for the first half of the packets, and for the second
//! ```
//!
//! 1. A coordinate is cut to 8 bits, and the query's number breaks ties.
//! 2. A query's place is the number of lower ones, which takes no branch.

use fearless_simd::{f32x4, prelude::*};

use super::lanes::{MAX_COLUMNS, Point};
use crate::support::simd::vectorized;

/// A query's number in its group is a byte.
pub(super) const MAX_GROUP: usize = 256;

/// Rearranges `order`, which holds numbers of `points`.
#[inline(never)]
pub(super) fn split<S: Simd>(simd: S, points: &[Point<f32>; MAX_GROUP], order: &mut [u8]) {
    vectorized!(simd, {
        let lanes = S::u32s::LEN;
        let mut codes = [0; MAX_GROUP];
        let mut places = [0; MAX_GROUP];
        // The ends of the parts that are still to do, the next one last.
        let mut ends = [order.len(); 8];
        let (mut first, mut pending) = (0, 1);
        while pending > 0 {
            let part = &mut order[first..ends[pending - 1]];
            if part.len() <= lanes {
                first += part.len();
                pending -= 1;
                continue;
            }
            encode(simd, points, part, &mut codes);
            rank(simd, &codes, part.len(), &mut places);
            for (&place, &code) in places.iter().zip(&codes).take(part.len()) {
                part[place as usize] = code as u8;
            }
            ends[pending] = first + part.len().div_ceil(2 * lanes) * lanes;
            pending += 1;
        }
    })
}

/// A code's high byte grows with the widest column, and its low byte is the query's number.
#[inline(always)]
fn encode<S: Simd>(simd: S, points: &[Point<f32>; MAX_GROUP], part: &[u8], codes: &mut [i16]) {
    const ROUNDER: f32 = crate::support::float::ROUNDER - 128.0;
    let point = |number: u8| &points[usize::from(number)];
    let mut lows = [f32x4::from_slice(simd, point(part[part.len() - 1])); 2];
    let mut highs = lows;
    // Two chains hide the latency.
    for pair in part.as_chunks::<2>().0 {
        for chain in 0..2 {
            let point = f32x4::from_slice(simd, point(pair[chain]));
            lows[chain] = lows[chain].min(point);
            highs[chain] = highs[chain].max(point);
        }
    }
    let low = lows[0].min(lows[1]);
    let widths = highs[0].max(highs[1]) - low;
    let width = widths.reduce_max();
    let column = widths.simd_eq(width).to_bitmask().trailing_zeros() as usize % MAX_COLUMNS;
    let (low, scale) = (low[column], 255.0 / width);
    for (code, &number) in codes.iter_mut().zip(part) {
        let step = (point(number)[column] - low).mul_add(scale, ROUNDER);
        *code = (step.to_bits() << 8) as i16 | i16::from(number);
    }
}

/// For each of the first `len` codes, the number of those that are lower.
#[inline(always)]
fn rank<S: Simd>(simd: S, codes: &[i16; MAX_GROUP], len: usize, places: &mut [i16; MAX_GROUP]) {
    let lanes = S::i16s::LEN;
    let zero = S::i16s::splat(simd, 0);
    let (mut first, one) = (0, S::i16s::splat(simd, 1));
    while first + lanes < len {
        let own = [first, first + lanes].map(
            #[inline(always)]
            |at| S::i16s::from_slice(simd, &codes[at..at + lanes]),
        );
        let mut counts = [zero; 2];
        for &code in &codes[..len] {
            counts[0] += own[0].simd_gt(code).select(one, zero);
            counts[1] += own[1].simd_gt(code).select(one, zero);
        }
        counts[0].store_slice(&mut places[first..][..lanes]);
        counts[1].store_slice(&mut places[first + lanes..][..lanes]);
        first += 2 * lanes;
    }
    if first < len {
        let own = S::i16s::from_slice(simd, &codes[first..][..lanes]);
        let mut count = zero;
        for &code in &codes[..len] {
            count += own.simd_gt(code).select(one, zero);
        }
        count.store_slice(&mut places[first..][..lanes]);
    }
}
