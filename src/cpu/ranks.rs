//! Order statistics of a few keys by counting, which needs no branches and moves nothing.

use fearless_simd::prelude::*;

use crate::float::Real;
use crate::simd::{count_at_most, extent};
use crate::tree::LEAF;

type Counts<S, T> = <<<T as Real>::Vector<S> as SimdBase<S>>::Mask as SimdMask<S>>::Ints;

/// For each of the `vectors`' lanes, how many `keys` are below it.
#[inline(always)]
fn count_below<S: Simd, T: Real>(simd: S, vectors: [&[T]; 2], keys: &[T]) -> [Counts<S, T>; 2] {
    let first = T::Vector::<S>::from_slice(simd, vectors[0]);
    let second = T::Vector::<S>::from_slice(simd, vectors[1]);
    let mut counts = [Counts::<S, T>::splat(simd, Default::default()); 2];
    for &key in keys {
        counts[0] -= first.simd_gt(key).to_vector();
        counts[1] -= second.simd_gt(key).to_vector();
    }
    counts
}

/// For each of the first `len` `keys`, how many of them are below it. Both slices hold whole leaves.
#[inline(always)]
pub(super) fn rank<S: Simd, T: Real>(simd: S, keys: &[T], len: usize, ranks: &mut [u16]) {
    let lanes = T::Vector::<S>::LEN;
    for first in (0..len).step_by(2 * lanes) {
        let (pair, ranks) = (
            &keys[first..][..2 * lanes],
            &mut ranks[first..][..2 * lanes],
        );
        let counts = count_below(simd, [&pair[..lanes], &pair[lanes..]], &keys[..len]);
        for (place, rank) in ranks.iter_mut().enumerate() {
            *rank = counts[place / lanes].as_slice()[place % lanes].into() as u16;
        }
    }
}

/// The greatest key that fewer than `k` keys are below.
#[inline(always)]
pub(super) fn kth_least<S: Simd, T: Real>(simd: S, keys: &[T; LEAF / 2], k: usize) -> T {
    let (lanes, zero) = (T::Vector::<S>::LEN, T::Vector::<S>::splat(simd, T::ZERO));
    let (mut kth, k) = (zero, Counts::<S, T>::splat(simd, (k as u8).into()));
    for pair in keys.chunks(2 * lanes) {
        let pair = [&pair[..lanes], &pair[pair.len() - lanes..]];
        for (vector, below) in pair.into_iter().zip(count_below(simd, pair, keys)) {
            let vector = T::Vector::<S>::from_slice(simd, vector);
            kth = kth.max(below.simd_lt(k).select(vector, zero));
        }
    }
    kth.reduce_max()
}

/// How many keys may stand for the least `k`. Closing in on exactly `k` would take more rounds.
#[inline(always)]
pub(super) fn with_slack(k: usize) -> usize {
    k + k / 16
}

/// A key that `k` of the first `len` `keys` meet and, but for ties, at most [`with_slack`] do.
/// There are at least `k`, and infinity pads them to whole leaves.
#[inline(always)]
pub(super) fn bisect<S: Simd, T: Real>(simd: S, keys: &[T], len: usize, k: usize) -> T {
    let (least, greatest) = extent(simd, &keys[..len]);
    let (mut low, mut high) = (least.pattern(), greatest.pattern());
    while low < high {
        let middle = low + (high - low) / 2;
        let within = count_at_most(simd, keys, T::from_pattern(middle));
        if (k..=with_slack(k)).contains(&within) {
            return T::from_pattern(middle);
        }
        (low, high) =
            std::hint::select_unpredictable(within < k, (middle + 1, high), (low, middle));
    }
    T::from_pattern(high)
}
