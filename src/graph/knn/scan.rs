//! The k nearest points in a small set, without a tree.
//!
//! ```text
//! for each query:
//!     list = k empty slots
//!     for each point but the query itself, by ascending row:
//!         key = the sum of the squared differences
//!         put (key, point) before the first larger key in the list, and drop the last
//! ```
//!
//! 1. A vector lane is a query, so a set of a few points fills the vectors, and needs no sorting.
//! 2. An insertion is the same selects in every lane. It is skipped if no lane's list would change.
//! 3. A point's place is kept as a float, so that it moves under the same mask as its key.

use fearless_simd::prelude::*;

use crate::support::float::{FloatExt, Real};
use crate::support::matrix::Matrix;
use crate::support::simd::{MAX_LANES, Token, dispatch};

/// The most points whose places every float type holds.
pub(super) const MAX_SCANNED: usize = 1 << 24;

/// The points of one set, and the queries that search them.
#[derive(Clone, Copy)]
pub(super) struct SmallSet<'a, T> {
    pub points: Matrix<'a, T>,
    /// Without any, each point finds its nearest others.
    pub queries: Option<Matrix<'a, T>>,
    /// At least 1, and at most the points that a query may find.
    pub k: usize,
}

/// One thread's memory, and its last answer.
#[derive(Default)]
pub(super) struct Scan<T> {
    /// A vector of queries for each column.
    columns: Vec<T>,
    /// For each vector of queries and each slot, a vector of distances and one of places.
    lists: Vec<T>,
    lanes: usize,
    k: usize,
}

impl<T: Real> Scan<T> {
    /// Returns false if the answer needs wide keys, or has a distance above `longest`.
    #[inline(never)]
    pub fn run(&mut self, token: Token, set: SmallSet<T>, longest: T) -> bool {
        let (least, greatest) = dispatch!(token, simd => self.fill(simd, set));
        let has_tiny = |matrix: Matrix<T>| matrix.values.iter().any(|x| x.is_tiny());
        let may_underflow = least < T::SMALLEST_NORMAL
            && (has_tiny(set.points) || set.queries.is_some_and(has_tiny));
        !may_underflow && greatest.sqrt() <= longest
    }

    /// A query's distances, and the places of its neighbours in the set.
    #[inline(always)]
    pub fn list(&self, query: usize) -> impl Iterator<Item = (T, usize)> {
        let lanes = self.lanes;
        let lane = query & (lanes - 1);
        let slots = &self.lists[(query - lane) * 2 * self.k..];
        (0..self.k).map(move |slot| {
            let at = 2 * slot * lanes + lane;
            (slots[at], slots[at + lanes].widen() as u32 as usize)
        })
    }

    /// Returns the least and the greatest key in the lists.
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, set: SmallSet<T>) -> (T, T) {
        let lanes = T::Vector::<S>::LEN;
        let queries = set.queries.unwrap_or(set.points);
        let far = T::Vector::<S>::splat(simd, T::INF);
        let zero = T::Vector::<S>::splat(simd, T::ZERO);
        self.lanes = lanes;
        self.k = set.k;
        self.columns.resize(queries.columns * lanes, T::ZERO);
        self.lists.clear();
        (self.lists).resize(queries.rows.next_multiple_of(lanes) * 2 * set.k, T::INF);
        let mut least = far;
        let mut greatest = zero;
        for (vector, list) in self.lists.chunks_exact_mut(2 * set.k * lanes).enumerate() {
            let mut own_places = [T::INF; MAX_LANES];
            for (lane, own_place) in own_places[..lanes].iter_mut().enumerate() {
                // Spare lanes repeat the last query.
                let query = (vector * lanes + lane).min(queries.rows - 1);
                for (column, &x) in self.columns.chunks_exact_mut(lanes).zip(queries.row(query)) {
                    column[lane] = x;
                }
                if set.queries.is_none() {
                    *own_place = T::from_count(query);
                }
            }
            let own_places = T::Vector::<S>::from_slice(simd, &own_places[..lanes]);
            let last = list.len() - 2 * lanes;
            let mut place = zero;
            for number in 0..set.points.rows {
                let mut key = zero;
                for (column, &x) in self.columns.chunks_exact(lanes).zip(set.points.row(number)) {
                    let difference = T::Vector::<S>::from_slice(simd, column) - x;
                    key = difference.mul_add_precise(difference, key);
                }
                key = place.simd_eq(own_places).select(far, key);
                let threshold = T::Vector::<S>::from_slice(simd, &list[last..][..lanes]);
                if key.simd_lt(threshold).any_true() {
                    let used = set.k.min(number + 1);
                    insert::<S, T>(simd, &mut list[..2 * used * lanes], key, place);
                }
                place += T::from_count(1);
            }
            least = least.min(T::Vector::<S>::from_slice(simd, &list[..lanes]));
            greatest = greatest.max(T::Vector::<S>::from_slice(simd, &list[last..][..lanes]));
            for slot in list.chunks_exact_mut(2 * lanes) {
                let keys = &mut slot[..lanes];
                (T::Vector::<S>::from_slice(simd, keys).sqrt()).store_slice(keys);
            }
        }
        (least.reduce_min(), greatest.reduce_max())
    }
}

#[inline(always)]
fn insert<S: Simd, T: Real>(simd: S, list: &mut [T], key: T::Vector<S>, place: T::Vector<S>) {
    let lanes = T::Vector::<S>::LEN;
    // What a slot gets if it changes: the new point, or else the slot before it.
    let mut next_key = key;
    let mut next_place = place;
    for slot in list.chunks_exact_mut(2 * lanes) {
        let (keys, places) = slot.split_at_mut(lanes);
        let old_key = T::Vector::<S>::from_slice(simd, keys);
        let old_place = T::Vector::<S>::from_slice(simd, places);
        let changes = key.simd_lt(old_key);
        old_key.min(next_key).store_slice(keys);
        changes.select(next_place, old_place).store_slice(places);
        next_key = key.max(old_key);
        next_place = changes.select(old_place, place);
    }
}
