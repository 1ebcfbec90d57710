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
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{MAX_LANES, set_bits};

/// The keys of a packet's queries. In f32 only the first vector counts.
pub(super) type Keys<S, T> = [<T as Real>::Vector<S>; 2];

/// The vectors that hold a `T` for each query.
pub(super) const fn parts<T>() -> usize {
    size_of::<T>() / size_of::<f32>()
}

pub(super) struct Packet<T> {
    pub len: usize,
    /// Each lane's query in the batch.
    queries: [u32; MAX_LANES],
    pub limits: [T; MAX_LANES],
    points: [Point<T>; MAX_LANES],
    columns: [[T; MAX_LANES]; MAX_COLUMNS],
    empty: Region<T>,
}

impl<T: Real> Packet<T> {
    pub fn new(empty: Region<T>) -> Self {
        Self {
            len: 0,
            queries: [0; MAX_LANES],
            limits: [T::ZERO; MAX_LANES],
            points: [[T::ZERO; MAX_COLUMNS]; MAX_LANES],
            columns: [[T::ZERO; MAX_LANES]; MAX_COLUMNS],
            empty,
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
        // No key is within the limit of an unused lane.
        self.limits = [T::narrow(-1.0); MAX_LANES];
    }

    #[inline(always)]
    pub fn push(&mut self, query: usize, point: &Point<T>, limit: T) {
        let lane = self.len;
        self.len += 1;
        self.queries[lane] = query as u32;
        self.limits[lane] = limit;
        self.points[lane] = *point;
        for (column, &x) in self.columns.iter_mut().zip(point) {
            column[lane] = x;
        }
    }

    /// A bit for each lane that has a query.
    #[inline(always)]
    pub fn lanes(&self) -> u32 {
        (1 << self.len) - 1
    }

    #[inline(always)]
    pub fn query(&self, lane: usize) -> usize {
        self.queries[lane] as usize
    }

    #[inline(always)]
    pub fn greatest_limit(&self, lanes: u32) -> T {
        set_bits(lanes).fold(-T::INF, |limit, lane| limit.max(self.limits[lane]))
    }

    /// The region of some lanes, for keys up to `reach`.
    #[inline(always)]
    pub fn region(&self, lanes: u32, reach: T) -> Region<T> {
        let mut region = self.empty;
        for lane in set_bits(lanes) {
            region.include(&self.points[lane]);
        }
        if region.wraps() {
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
        Kernel {
            simd,
            queries,
            points: candidates.columns(),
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
        for column in 0..COLUMNS {
            let x = self.points[column][position as usize];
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
pub(super) fn in_lanes<S: Simd, T: Real>(simd: S, values: &[T; MAX_LANES]) -> Keys<S, T> {
    let lanes = T::Vector::<S>::LEN;
    let last = (parts::<T>() - 1) * lanes;
    [
        T::Vector::<S>::from_slice(simd, &values[..lanes]),
        T::Vector::<S>::from_slice(simd, &values[last..last + lanes]),
    ]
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
