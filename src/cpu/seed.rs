//! A first radius for a query: a key that k points near its home leaf are known to meet.
//!
//! It needs no rows and no sorting, and it spares most of the insertions of a search from infinity.

use fearless_simd::prelude::*;

use super::measure::Measure;
use crate::float::Real;
use crate::simd::at_most;
use crate::tree::{LEAF, LeafColumn};

/// The largest k that takes its radius from the least key of each lane.
const BY_LANES: usize = 20;
/// Beyond this k, collecting the neighbours costs so much that a first radius makes no difference.
const LARGEST_K: usize = 4096;

/// How many leaves around home to measure.
pub(super) fn span(k: usize, leaves: usize) -> usize {
    let wanted = match k {
        1 => 1,
        _ if k <= BY_LANES => 4,
        _ if k <= LARGEST_K => (4 * k).div_ceil(LEAF).next_power_of_two(),
        _ => 0,
    };
    wanted.min(leaves)
}

/// `near` holds as many leaves as `keys` has room for.
#[inline(always)]
pub(super) fn first_radius<S: Simd, T: Real>(
    simd: S,
    measure: impl Measure<T>,
    near: &[LeafColumn<T>],
    query: &[T],
    k: usize,
    keys: &mut [[T; LEAF]],
) -> T {
    let leaf = |leaf: usize| &near[leaf * query.len()..][..query.len()];
    if k > BY_LANES {
        for (place, keys) in keys.iter_mut().enumerate() {
            [*keys] = measure.leaf_keys(simd, leaf(place), [query], [T::INF]);
        }
        return bisect(simd, keys, k);
    }
    // Each lane's least key belongs to a different point, and near points spread over the lanes.
    let mut least = [T::INF; LEAF];
    for place in 0..keys.len() {
        let [keys] = measure.leaf_keys(simd, leaf(place), [query], [T::INF]);
        least = lesser(simd, &least, &keys);
    }
    if k > 10 {
        return kth_least(simd, &least, k);
    }
    let halves = least.as_chunks::<{ LEAF / 2 }>().0;
    let least = lesser(simd, &halves[0], &halves[1]);
    match k {
        1 => crate::simd::extent(simd, &least).0,
        _ => kth_least(simd, &least, k),
    }
}

#[inline(always)]
fn lesser<S: Simd, T: Real, const N: usize>(simd: S, a: &[T; N], b: &[T; N]) -> [T; N] {
    let lanes = T::Vector::<S>::LEN;
    let mut least = *a;
    for (least, b) in least.chunks_exact_mut(lanes).zip(b.chunks_exact(lanes)) {
        let b = T::Vector::<S>::from_slice(simd, b);
        T::Vector::<S>::from_slice(simd, least)
            .min(b)
            .store_slice(least);
    }
    least
}

/// The greatest key that fewer than `k` keys are below.
#[inline(always)]
fn kth_least<S: Simd, T: Real, const N: usize>(simd: S, keys: &[T; N], k: usize) -> T {
    let zero = T::Vector::<S>::splat(simd, T::ZERO);
    let mut kth = zero;
    for vector in keys.chunks_exact(T::Vector::<S>::LEN) {
        let vector = T::Vector::<S>::from_slice(simd, vector);
        let mut below = [zero; 4];
        for (place, &key) in keys.iter().enumerate() {
            let count = &mut below[place % 4];
            *count = vector
                .simd_gt(key)
                .select(*count + T::from_count(1), *count);
        }
        let below = (below[0] + below[1]) + (below[2] + below[3]);
        kth = kth.max(below.simd_lt(T::from_count(k)).select(vector, zero));
    }
    kth.reduce_max()
}

/// A key that `k` of `keys` meet and not many more, or infinity.
#[inline(always)]
fn bisect<S: Simd, T: Real>(simd: S, keys: &[[T; LEAF]], k: usize) -> T {
    if keys.len() * LEAF < k {
        return T::INF;
    }
    let (least, greatest) = crate::simd::extent(simd, keys.as_flattened());
    let (mut low, mut high) = (least.pattern(), greatest.pattern());
    while low < high {
        let middle = low + (high - low) / 2;
        let mut within = 0;
        for keys in keys {
            within += at_most(simd, keys, T::from_pattern(middle)).count_ones() as usize;
        }
        if (k..=k + k / 16).contains(&within) {
            return T::from_pattern(middle);
        }
        (low, high) =
            std::hint::select_unpredictable(within < k, (middle + 1, high), (low, middle));
    }
    T::from_pattern(high)
}
