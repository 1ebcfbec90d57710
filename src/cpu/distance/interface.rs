//! What a traversal needs of a distance kernel.

use fearless_simd::Simd;

use crate::support::float::Real;
use crate::tree::{BoxColumn, LEAF, LeafColumn, WIDTH};

/// Computes keys for `Q` queries at once. A key above `threshold(q)` may come back as infinity.
pub(in crate::cpu) trait Distance<T: Real>: Copy {
    /// Whether the prefilter is valid for its keys, and saves time.
    const HAS_PREFILTER: bool = false;
    /// Whether it is Euclidean in an open space of at most three columns.
    const HAS_FEW_COLUMNS: bool = false;

    fn columns(self) -> usize;

    /// The keys of a leaf's points.
    fn leaf_keys<S: Simd, const Q: usize>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        queries: [&[T]; Q],
        threshold: impl Fn(usize) -> T,
    ) -> [[T; LEAF]; Q];

    /// Upper bounds on the keys of a leaf's points.
    #[inline(always)]
    fn key_ceilings<S: Simd>(self, simd: S, leaf: &[LeafColumn<T>], query: &[T]) -> [T; LEAF] {
        self.leaf_keys(simd, leaf, [query], |_| T::INF)[0]
    }

    /// For each of a node's boxes, a lower bound on the keys of its points.
    fn min_keys<S: Simd, const Q: usize>(
        self,
        simd: S,
        boxes: &[BoxColumn<T>],
        queries: [&[T]; Q],
        threshold: impl Fn(usize) -> T,
    ) -> [[T; WIDTH]; Q];
}
