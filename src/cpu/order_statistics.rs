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

/// For each of `own`, how many of `all` are below it.
#[inline(always)]
pub(crate) fn ranks_among<S: Simd>(simd: S, own: &[i32], all: &[i32]) -> [i32; LEAF] {
    let (mut ranks, own, lanes) = ([0; LEAF], &own[..LEAF], S::i32s::LEN);
    for &other in all {
        for (ranks, own) in ranks.chunks_exact_mut(lanes).zip(own.chunks_exact(lanes)) {
            let rank = S::i32s::from_slice(simd, ranks);
            let is_after = S::i32s::from_slice(simd, own).simd_gt(other);
            is_after.select(rank + 1, rank).store_slice(ranks);
        }
    }
    ranks
}

/// The most candidates that [`sort_by_rank`] takes.
pub(super) const MAX_RANKED: usize = 128;

/// Sorts candidates, or sorts them `by_row` alone, by moving each to the number of lower ones.
#[inline(always)]
pub(super) fn sort_by_rank<S: Simd, T: Real>(simd: S, list: &mut [T::Candidate], by_row: bool) {
    // Distinct 32-bit stand-ins are ranked: the rows, or the leading bits of each key and its slot.
    let (mut words, mut unsorted) = ([0; MAX_RANKED], [T::ZERO.candidate(0); MAX_RANKED]);
    let len = list.len();
    for (slot, &candidate) in list[..len.min(MAX_RANKED)].iter().enumerate() {
        let leading = (T::key(candidate).widen() as f32).to_bits() & !(MAX_RANKED as u32 - 1);
        words[slot] = if by_row {
            T::row(candidate)
        } else {
            leading | slot as u32
        } as i32;
        unsorted[slot] = candidate;
    }
    for (own, candidates) in words.chunks_exact(LEAF).zip(unsorted[..len].chunks(LEAF)) {
        let ranks = ranks_among(simd, own, &words[..len]);
        (ranks.iter().zip(candidates))
            .for_each(|(&rank, &candidate)| list[rank as usize] = candidate);
    }
    // An insertion sort orders the few whose leading bits are equal.
    for next in (1..len).take_while(|_| !by_row) {
        let mut slot = next;
        while slot > 0 && list[slot] < list[slot - 1] {
            list.swap(slot, slot - 1);
            slot -= 1;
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

/// The middle one of some values.
pub(super) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
