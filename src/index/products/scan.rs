//! Exact products: of some queries with every point, and of one query with some points.
//!
//! ```text
//! for each leaf:
//!     for each query:
//!         sum = 0; for each column: sum = fma(query[column], point[column], sum)
//!         offer (0 - sum, row), if that is within the query's threshold
//! ```
//!
//! 1. A lane is a point, so each keeps the one chain that defines its product.
//! 2. Four queries share each load, which also hides the latency of a chain.
//! 3. `0 - sum` is never a negative zero, so equal keys have equal bits.

use fearless_simd::prelude::*;

use super::best::Best;
use crate::query::Context;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::parallel;
use crate::support::simd::{dispatch, set_bits};
use crate::support::stats::Counter;
use crate::tree::{Converted, LEAF, LeafColumn};

const GROUP: usize = 4;
/// The queries that share each leaf while it is in the cache.
const TILE: usize = 64;
/// The products that are worth a thread.
const GRAIN: usize = 1 << 22;
/// The chains of one query that run side by side.
pub(super) const CHAINS: usize = 8;

/// The `k` best of each query among all shown points.
pub(super) fn scan<T: Real>(
    context: &Context<T>,
    queries: &[&[T]],
    k: usize,
) -> Result<Vec<Best<T>>> {
    let points: usize = context.points.trees.iter().map(|tree| tree.points).sum();
    let threads = match (queries.len() * points).saturating_mul(context.tree.columns) < GRAIN {
        true => 1,
        false => context.threads.count(),
    };
    let step = (queries.len().div_ceil(threads).next_multiple_of(GROUP)).clamp(GROUP, TILE);
    let mut best = vec![Best::new(k); queries.len()];
    let tiles = queries.chunks(step).zip(best.chunks_mut(step));
    let outcomes = parallel::map(
        threads,
        tiles,
        |(queries, best)| dispatch!(context.token, simd => scan_tile(simd, context, queries, best)),
    );
    outcomes.into_iter().collect::<Result<()>>()?;
    (context.stats).add(Counter::DistancesComputed, (queries.len() * points) as u64);
    Ok(best)
}

#[inline(always)]
fn scan_tile<S: Simd, T: Real>(
    simd: S,
    context: &Context<T>,
    queries: &[&[T]],
    best: &mut [Best<T>],
) -> Result<()> {
    let lanes = T::Vector::<S>::LEN;
    for tree in context.points.trees {
        let mut converted = Converted::new();
        for (leaf, rows) in tree.leaf_rows()[..tree.leaves()].iter().enumerate() {
            context.progress.check()?;
            let points = tree.leaf(simd, leaf, tree.columns, &mut converted);
            for (group, best) in queries.chunks(GROUP).zip(best.chunks_mut(GROUP)) {
                let group = std::array::from_fn(|query| group[query.min(group.len() - 1)]);
                for first in (0..LEAF).step_by(2 * lanes) {
                    let keys = keys_of(simd, points, first, group);
                    for (best, halves) in best.iter_mut().zip(keys) {
                        for (half, keys) in halves.into_iter().enumerate() {
                            let threshold = T::Vector::<S>::splat(simd, best.threshold);
                            for lane in set_bits(keys.simd_le(threshold).to_bitmask() as u32) {
                                let row = rows[first + half * lanes + lane];
                                if context.points.filter.shows(row) {
                                    best.offer(keys.as_slice()[lane], row);
                                }
                            }
                        }
                    }
                }
            }
        }
    }
    Ok(())
}

/// Each query's keys to two vectors of a leaf's points, from the `first` on.
#[inline(always)]
fn keys_of<S: Simd, T: Real>(
    simd: S,
    points: &[LeafColumn<T>],
    first: usize,
    queries: [&[T]; GROUP],
) -> [[T::Vector<S>; 2]; GROUP] {
    let lanes = T::Vector::<S>::LEN;
    let zero = T::Vector::<S>::splat(simd, T::ZERO);
    let [a, b, c, d] = queries;
    let mut sums = [[zero; 2]; GROUP];
    for ((((column, &a), &b), &c), &d) in points.iter().zip(a).zip(b).zip(c).zip(d) {
        let low = T::Vector::<S>::from_slice(simd, &column[first..][..lanes]);
        let high = T::Vector::<S>::from_slice(simd, &column[first + lanes..][..lanes]);
        for (sums, x) in sums.iter_mut().zip([a, b, c, d]) {
            let x = T::Vector::<S>::splat(simd, x);
            *sums = [
                low.mul_add_precise(x, sums[0]),
                high.mul_add_precise(x, sums[1]),
            ];
        }
    }
    for sums in &mut sums {
        *sums = [zero - sums[0], zero - sums[1]];
    }
    sums
}

/// A query's keys to some packed points, with the bits that [`scan`] gives.
#[inline(always)]
pub(super) fn keys_to<T: Real>(query: &[T], points: [&[T]; CHAINS]) -> [T; CHAINS] {
    let mut sums = [T::ZERO; CHAINS];
    for (column, &x) in query.iter().enumerate() {
        for (sum, point) in sums.iter_mut().zip(&points) {
            *sum = multiply_add(x, point[column], *sum);
        }
    }
    sums.map(|sum| T::ZERO - sum)
}

/// Rounded once. The detour through f64 is exact, and the compiler removes it.
#[inline(always)]
fn multiply_add<T: Real>(a: T, b: T, sum: T) -> T {
    let (a, b, sum) = (a.widen(), b.widen(), sum.widen());
    match size_of::<T>() {
        4 => T::narrow((a as f32).mul_add(b as f32, sum as f32).into()),
        _ => T::narrow(a.mul_add(b, sum)),
    }
}
