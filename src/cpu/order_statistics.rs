//! Order statistics of a few keys by counting, which needs no branches and moves nothing.

use fearless_simd::prelude::*;

use crate::support::float::{FloatExt, Real};
use crate::support::simd::{count_at_most, extent};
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

/// For each of the first `len` `keys`, how many of them are below it.
#[inline(always)]
pub(super) fn rank<S: Simd, T: Real>(simd: S, keys: &[T], len: usize, ranks: &mut [u16]) {
    debug_assert!(len.next_multiple_of(LEAF) <= keys.len().min(ranks.len()));
    let lanes = T::Vector::<S>::LEN;
    for first in (0..len).step_by(2 * lanes) {
        let (pair, ranks) = (
            &keys[first..][..2 * lanes],
            &mut ranks[first..][..2 * lanes],
        );
        let counts = count_below(simd, [&pair[..lanes], &pair[lanes..]], &keys[..len]);
        for (lane, rank) in ranks.iter_mut().enumerate() {
            *rank = counts[lane / lanes].as_slice()[lane % lanes].into() as u16;
        }
    }
}

/// The k-th least of the keys, found as the greatest that has fewer than `k` below it.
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

/// The most keys that [`bisect`] may leave for `k`. Finding exactly `k` would take more rounds.
#[inline(always)]
pub(super) fn with_slack(k: usize) -> usize {
    k + k / 16
}

/// A bound that at least `k` of the first `len` `keys` meet, and unless there are ties, at most
/// [`with_slack`] do. It bisects the bits of the keys.
#[inline(always)]
pub(super) fn bisect<S: Simd, T: Real>(simd: S, keys: &[T], len: usize, k: usize) -> T {
    debug_assert!(len >= k && keys[len..].iter().all(|&key| key == T::INF));
    let (least, greatest) = extent(simd, &keys[..len]);
    let (mut low, mut high) = (least.to_bits(), greatest.to_bits());
    while low < high {
        let middle = low + (high - low) / 2;
        let within = count_at_most(simd, keys, T::from_bits(middle));
        if (k..=with_slack(k)).contains(&within) {
            return T::from_bits(middle);
        }
        (low, high) =
            std::hint::select_unpredictable(within < k, (middle + 1, high), (low, middle));
    }
    T::from_bits(high)
}
