//! The box around some queries, and lower bounds on their keys.
//!
//! A bound is computed like a key, from differences that are never larger. Rounding is monotone, so
//! it needs no epsilon.

use fearless_simd::prelude::*;

use super::lanes::{MAX_COLUMNS, Point};
use crate::metric::Metric;
use crate::support::float::{FloatExt, Real};
use crate::tree::LEAF;

#[derive(Clone, Copy)]
pub(super) struct Region<T> {
    pub columns: usize,
    pub low: Point<T>,
    pub high: Point<T>,
    /// The periodic box's side in each column where a pair may wrap, and otherwise zero.
    pub sides: Point<T>,
    /// Whether any may.
    pub wraps: bool,
}

impl<T: Real> Region<T> {
    /// A region with no queries.
    pub fn empty(metric: &Metric, columns: usize) -> Self {
        Self {
            columns,
            low: [T::INF; MAX_COLUMNS],
            high: [-T::INF; MAX_COLUMNS],
            sides: std::array::from_fn(|column| metric.side(column).unwrap_or(T::ZERO)),
            wraps: (0..columns).any(|column| metric.side::<T>(column).is_some()),
        }
    }

    /// Opens each column in which any pair that wraps has a key above `reach`. That changes no key
    /// up to `reach`, and lowers none.
    #[inline(always)]
    pub fn open_beyond(&mut self, reach: T) {
        self.wraps = false;
        for (column, side) in self.sides.iter_mut().enumerate().take(self.columns) {
            let gap = *side - self.high[column].max(*side - self.low[column]);
            if gap * gap > reach {
                *side = T::ZERO;
            }
            self.wraps |= *side > T::ZERO;
        }
    }

    /// The least key to each of `N` boxes, given their low and high sides in each column.
    #[inline(always)]
    pub fn keys_to_boxes<S: Simd, const N: usize>(&self, simd: S, boxes: &[[[T; N]; 2]]) -> [T; N] {
        let lanes = T::Vector::<S>::LEN;
        let mut sums = [T::Vector::<S>::splat(simd, T::ZERO); LEAF / 2];
        for (column, [lows, highs]) in boxes.iter().enumerate().take(MAX_COLUMNS) {
            for (part, sum) in sums[..N / lanes].iter_mut().enumerate() {
                let lows = T::Vector::<S>::from_slice(simd, &lows[part * lanes..][..lanes]);
                let highs = T::Vector::<S>::from_slice(simd, &highs[part * lanes..][..lanes]);
                let gap = (lows - self.high[column]).max(-highs + self.low[column]);
                let gap = self.wrapped::<S>(column, gap.max(T::ZERO), lows, highs);
                *sum = gap.mul_add_precise(gap, *sum);
            }
        }
        let mut keys = [T::ZERO; N];
        for (sum, keys) in sums.iter().zip(keys.chunks_exact_mut(lanes)) {
            sum.store_slice(keys);
        }
        keys
    }

    /// The least key to each point of a leaf.
    #[inline(always)]
    pub fn keys_to_points<S: Simd, const COLUMNS: usize, const WRAPS: bool>(
        &self,
        simd: S,
        leaf: &[[T; LEAF]; COLUMNS],
    ) -> [T; LEAF] {
        let lanes = T::Vector::<S>::LEN;
        let mut keys = [T::ZERO; LEAF];
        for (part, keys) in keys.chunks_exact_mut(lanes).enumerate() {
            let mut sum = T::Vector::<S>::splat(simd, T::ZERO);
            for (column, points) in leaf.iter().enumerate() {
                let x = T::Vector::<S>::from_slice(simd, &points[part * lanes..][..lanes]);
                let mut gap = x - x.min(self.high[column]).max(self.low[column]);
                if WRAPS {
                    gap = self.wrapped::<S>(column, gap.abs(), x, x);
                }
                sum = gap.mul_add_precise(gap, sum);
            }
            sum.store_slice(keys);
        }
        keys
    }

    /// The `direct` gap to some intervals, or the one across the walls if that is less.
    #[inline(always)]
    fn wrapped<S: Simd>(
        &self,
        column: usize,
        direct: T::Vector<S>,
        lows: T::Vector<S>,
        highs: T::Vector<S>,
    ) -> T::Vector<S> {
        if self.sides[column] == T::ZERO {
            return direct;
        }
        let farthest = (highs - self.low[column]).max(-lows + self.high[column]);
        direct.min(-farthest + self.sides[column])
    }
}
