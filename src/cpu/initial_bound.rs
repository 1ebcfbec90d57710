//! A query's first threshold: a key that k points near its home leaf are known to meet.
//!
//! ```text
//! keys = the keys of the points in a few leaves around home
//! small k: reduce them to the least key of each lane, and take the k-th least of those
//! large k: take the k-th least of all
//! ```
//!
//! 1. It needs no rows and no sorting, and saves most of the insertions of a search from infinity.
//! 2. Each lane's least key belongs to a different point, so the k-th least is a valid bound. It is
//!    a tight one because the near points are spread evenly over the lanes.
//! 3. Exact keys are kept. Those within the bound are the query's first hits, and the traversal then
//!    skips their leaves.
//! 4. More leaves would cost as much as the insertions that they save.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::distance::Distance;
use super::order_statistics::{bisect, kth_least};
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::simd::extent;
use crate::tree::{Converted, LEAF, Part, TreeView, WIDTH};

/// The largest k whose bound comes from the least key of each of 16 lanes,
const MAX_K_OF_16_LANES: usize = 11;
/// and of each of 32.
const MAX_K_OF_32_LANES: usize = 24;
/// Beyond this k, collecting the neighbours costs so much that a first bound makes no difference.
const MAX_K: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct InitialBound {
    k: usize,
    /// How many leaves around home to measure.
    pub span: usize,
    /// The power of two from which `span` was cut to the size of the tree.
    alignment: usize,
}

impl InitialBound {
    /// Without a `k`, a query starts from its limit. So it must under a mask, which may hide the
    /// points around home.
    #[inline(always)]
    pub fn new<T: Real>(tree: &TreeView<T>, k: Option<usize>) -> Self {
        let k = k.unwrap_or(0);
        let alignment = match k {
            _ if k == 0 || k > MAX_K => 0,
            1 => 1,
            _ if k <= MAX_K_OF_32_LANES => 4,
            _ => (4 * k).div_ceil(LEAF).next_power_of_two(),
        };
        let span = alignment.min(tree.leaves());
        Self { k, span, alignment }
    }

    /// Whether the leaves that it measures can be skipped later, as children of the node over home.
    #[inline(always)]
    pub fn fits_a_node(self) -> bool {
        (1..=WIDTH).contains(&self.alignment)
    }

    /// Those leaves, as a bit for each child of that node.
    #[inline(always)]
    pub fn children(self, home: usize) -> u32 {
        debug_assert!(self.fits_a_node());
        ((1 << self.alignment) - 1) << (self.first_leaf(home) % WIDTH)
    }

    /// The same leaves, each with its part of the `keys` that [`Self::threshold`] wrote.
    #[inline(always)]
    pub fn kept_leaves<'k, T: Real>(
        self,
        tree: &TreeView<T>,
        home: usize,
        keys: &'k [[T; LEAF]],
    ) -> impl Iterator<Item = (usize, &'k [T; LEAF])> + use<'k, T> {
        let first = self.first_leaf(home);
        (first..).zip(&keys[first - self.leaves_near(tree, home).start..self.span])
    }

    #[inline(always)]
    fn first_leaf(self, home: usize) -> usize {
        home & self.alignment.wrapping_neg()
    }

    /// The leaves that it measures for a query with this `home`. At the end of the tree they start
    /// earlier than those that are kept.
    #[inline(always)]
    pub fn leaves_near<T: Real>(self, tree: &TreeView<T>, home: usize) -> Range<usize> {
        let start = self.first_leaf(home).min(tree.leaves() - self.span);
        start..start + self.span
    }

    /// The first threshold of a query with this `home` leaf and `limit`. `keys` gets those of
    /// [`Self::leaves_near`].
    #[inline(always)]
    pub fn threshold<S: Simd, T: Real>(
        self,
        simd: S,
        distance: impl Distance<T>,
        tree: &TreeView<T>,
        (query, home, limit): (&[T], usize, T),
        keys: &mut [[T; LEAF]],
        converted: &mut Converted<T>,
    ) -> T::Candidate {
        let keys = &mut keys[..self.span];
        let first = self.leaves_near(tree, home).start;
        let columns = distance.columns();
        let mut least = [T::INF; LEAF];
        // A conversion is a call, which would move the vectors of this loop out of their registers.
        if let Some(stored) = tree.stored(Part::Coordinates) {
            let leaves = &stored.as_chunks().0[first * columns..];
            for (leaf, keys) in keys.iter_mut().enumerate() {
                *keys = distance.key_ceilings(simd, &leaves[leaf * columns..][..columns], query);
                least = lanewise_min(simd, &least, keys);
            }
        } else {
            for (leaf, keys) in (first..).zip(&mut *keys) {
                *keys =
                    distance.key_ceilings(simd, tree.leaf(simd, leaf, columns, converted), query);
            }
            for keys in &*keys {
                least = lanewise_min(simd, &least, keys);
            }
        }
        if limit < T::ZERO {
            // No point is below row 0 at key 0.
            return T::ZERO.candidate(0);
        }
        let bound = self.kth_key(simd, keys.as_flattened(), &least);
        bound.min(limit).candidate(NO_ROW)
    }

    #[inline(always)]
    fn kth_key<S: Simd, T: Real>(self, simd: S, keys: &[T], least: &[T; LEAF]) -> T {
        let k = self.k;
        if keys.len() < k.max(1) {
            return T::INF;
        } else if k > MAX_K_OF_32_LANES {
            return bisect(simd, keys, keys.len(), k);
        }
        let halves = least.as_chunks::<{ LEAF / 2 }>().0;
        if k > MAX_K_OF_16_LANES {
            let first = kth_least(simd, &halves[0], k / 2);
            return first.max(kth_least(simd, &halves[1], k - k / 2));
        }
        let least = lanewise_min(simd, &halves[0], &halves[1]);
        match k {
            1 => extent(simd, &least).0,
            _ => kth_least(simd, &least, k),
        }
    }
}

#[inline(always)]
fn lanewise_min<S: Simd, T: Real, const N: usize>(simd: S, a: &[T; N], b: &[T; N]) -> [T; N] {
    let lanes = T::Vector::<S>::LEN;
    let mut least = *a;
    // A `zip` of chunks is not always inlined, and its call would spill the vectors.
    for start in (0..N / lanes).map(|part| part * lanes) {
        let (least, b) = (&mut least[start..start + lanes], &b[start..start + lanes]);
        let b = T::Vector::<S>::from_slice(simd, b);
        (T::Vector::<S>::from_slice(simd, least).min(b)).store_slice(least);
    }
    least
}
