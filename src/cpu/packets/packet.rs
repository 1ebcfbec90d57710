//! A packet of nearby queries, one in each lane, and the kernel that measures them together.
//!
//! ```text
//! for each candidate:
//!     keys = 0
//!     for each column:
//!         d = the candidate's coordinate - the queries'
//!         if the column wraps: d = min(|d|, side - |d|)
//!         keys = keys + d * d
//! ```
//!
//! A packet has as many queries as a vector has 32-bit lanes, so its f64 keys take two vectors.

use fearless_simd::prelude::*;

use super::lanes::{MAX_COLUMNS, Point};
use super::pool::Candidates;
use super::region::Region;
use crate::query::LaneQueries;
use crate::support::float::{FloatExt, Real};
use crate::support::simd::MAX_LANES;
use crate::tree::LEAF;

/// The keys of a packet's queries. In f32 only the first vector counts.
pub(super) type Keys<S, T> = [<T as Real>::Vector<S>; 2];

/// The vectors that hold a `T` for each query.
pub(super) const fn parts<T>() -> usize {
    size_of::<T>() / size_of::<f32>()
}

#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Packet<T> {
    pub columns: [[T; MAX_LANES]; MAX_COLUMNS],
    pub queries: LaneQueries<T>,
}

impl<T: Real> Packet<T> {
    pub const EMPTY: Self = Self {
        columns: [[T::ZERO; MAX_LANES]; MAX_COLUMNS],
        queries: LaneQueries::NONE,
    };

    #[inline(always)]
    pub fn greatest_limit<S: Simd>(&self, simd: S, lanes: u32) -> T {
        let [first, last] = only(simd, lanes, &self.queries.limits, -T::INF);
        first.max(last).reduce_max()
    }

    /// The region of some lanes within that of their `group`, for keys up to `reach`.
    #[inline(always)]
    pub fn region<S: Simd>(&self, simd: S, lanes: u32, group: &Region<T>, reach: T) -> Region<T> {
        let mut region = *group;
        for (column, values) in self.columns.iter().enumerate().take(group.columns) {
            let [first, last] = only(simd, lanes, values, T::INF);
            region.low[column] = first.min(last).reduce_min();
            let [first, last] = only(simd, lanes, values, -T::INF);
            region.high[column] = first.max(last).reduce_max();
        }
        if region.wraps {
            region.open_beyond(reach);
        }
        region
    }

    #[inline(always)]
    pub fn kernel<'a, S: Simd, const COLUMNS: usize, const WRAPS: bool>(
        &self,
        simd: S,
        region: &Region<T>,
        candidates: Candidates<'a, T>,
    ) -> Kernel<'a, S, T, COLUMNS, WRAPS> {
        let mut queries = [in_lanes(simd, &self.columns[0]); COLUMNS];
        for (queries, column) in queries.iter_mut().zip(&self.columns) {
            *queries = in_lanes(simd, column);
        }
        let mut points = [candidates.coordinates; COLUMNS];
        let len = candidates.coordinates.len() - (COLUMNS - 1) * LEAF;
        for (column, points) in points.iter_mut().enumerate() {
            *points = &points[column * LEAF..][..len];
        }
        Kernel {
            simd,
            queries,
            points,
            sides: region.sides,
        }
    }
}

pub(super) struct Kernel<'a, S: Simd, T: Real, const COLUMNS: usize, const WRAPS: bool> {
    simd: S,
    queries: [Keys<S, T>; COLUMNS],
    points: [&'a [T]; COLUMNS],
    sides: Point<T>,
}

impl<S: Simd, T: Real, const COLUMNS: usize, const WRAPS: bool> Kernel<'_, S, T, COLUMNS, WRAPS> {
    /// The keys of the point at a position in the pool.
    #[inline(always)]
    pub fn keys(&self, position: u32) -> Keys<S, T> {
        let mut keys = [T::Vector::<S>::splat(self.simd, T::ZERO); 2];
        let position = position as usize;
        let start = position + position / LEAF * LEAF * (COLUMNS - 1);
        for column in 0..COLUMNS {
            let x = self.points[column][start];
            for (key, &queries) in keys.iter_mut().zip(&self.queries[column]) {
                let mut difference = queries - x;
                if WRAPS && self.sides[column] > T::ZERO {
                    let direct = difference.abs();
                    difference = direct.min(-direct + self.sides[column]);
                }
                *key = difference.mul_add_precise(difference, *key);
            }
        }
        keys
    }
}

/// A value for each query, laid out like its key.
#[inline(always)]
pub(super) fn in_lanes<S: Simd, T: Real>(simd: S, values: &[T]) -> Keys<S, T> {
    let lanes = T::Vector::<S>::LEN;
    let last = (parts::<T>() - 1) * lanes;
    [
        T::Vector::<S>::from_slice(simd, &values[..lanes]),
        T::Vector::<S>::from_slice(simd, &values[last..last + lanes]),
    ]
}

/// [`in_lanes`] for some `lanes`, with another value in the rest.
#[inline(always)]
pub(super) fn only<S: Simd, T: Real>(
    simd: S,
    lanes: u32,
    values: &[T; MAX_LANES],
    rest: T,
) -> Keys<S, T> {
    let mut vectors = in_lanes(simd, values);
    for (part, vector) in vectors.iter_mut().enumerate() {
        let bits = lanes >> (part % parts::<T>() * T::Vector::<S>::LEN);
        let is_kept = <T::Vector<S> as SimdBase<S>>::Mask::from_bitmask(simd, bits.into());
        *vector = is_kept.select(*vector, T::Vector::<S>::splat(simd, rest));
    }
    vectors
}

/// Stores the key of each query.
#[inline(always)]
pub(super) fn store_keys<S: Simd, T: Real>(keys: Keys<S, T>, into: &mut [T]) {
    for (keys, slots) in keys.iter().zip(into.chunks_exact_mut(T::Vector::<S>::LEN)) {
        keys.store_slice(slots);
    }
}

/// What brings the keys up to `reach` into the range of f32.
#[inline(always)]
pub(super) fn scale_for<T: Real>(reach: T) -> T {
    match parts::<T>() {
        1 => T::narrow(1.0),
        _ => T::narrow(1.0) / reach.max(T::SMALLEST_NORMAL),
    }
}

/// The keys as f32, whose bits never fall as a key grows.
#[inline(always)]
pub(super) fn rounded<S: Simd, T: Real>(simd: S, keys: Keys<S, T>, scale: T) -> S::u32s {
    let scaled = match parts::<T>() {
        1 => keys,
        _ => [keys[0] * scale, keys[1] * scale],
    };
    narrowed::<S, T>(simd, scaled).to_bits()
}

/// Whether each key is at most its limit.
#[inline(always)]
pub(super) fn within<S: Simd, T: Real>(
    simd: S,
    keys: Keys<S, T>,
    limits: Keys<S, T>,
) -> S::mask32s {
    if parts::<T>() == 1 {
        return narrowed::<S, T>(simd, keys).simd_le(narrowed::<S, T>(simd, limits));
    }
    // A difference keeps its sign when it is rounded, even to zero.
    let room = narrowed::<S, T>(simd, [limits[0] - keys[0], limits[1] - keys[1]]);
    room.bitcast::<S::i32s>().simd_ge(0)
}

#[inline(always)]
fn narrowed<S: Simd, T: Real>(simd: S, values: Keys<S, T>) -> S::f32s {
    let [first, second] = &values;
    match parts::<T>() {
        1 => S::f32s::from_fn(simd, |lane| first[lane].widen() as f32),
        _ => {
            let first = S::f64s::from_fn(simd, |lane| first[lane].widen());
            first.narrow(S::f64s::from_fn(simd, |lane| second[lane].widen()))
        }
    }
}
