//! Keys and bounds under any norm, in an open or a periodic box.

use fearless_simd::prelude::*;

use super::measure::Measure;
use crate::float::Real;
use crate::metric::Norm;
use crate::simd::{at_most, vectorized};
use crate::tree::{BoxColumn, LEAF, LeafColumn, Tree, WIDTH};

/// Powers round more than once, so their box bounds give way by this share.
const SLACK: f64 = 1e-6;
/// The largest p that is tested by products, and more than their rounding in f32 over 4,096 columns.
const LARGEST_MULTIPLIED: f64 = 32.0;
const MULTIPLIED_SLACK: f64 = 1e-3;

#[derive(Clone, Copy)]
pub(super) struct General<'a, T> {
    columns: usize,
    norm: Norm,
    sides: &'a [T],
    /// Whether a box's bound under a power is worth computing, beyond ruling the box in or out.
    is_tight: bool,
}

impl<'a, T: Real> General<'a, T> {
    pub fn new(tree: &'a Tree<T>, norm: Norm) -> Self {
        Self {
            columns: tree.columns,
            norm,
            sides: tree.space.sides(),
            is_tight: false,
        }
    }

    pub fn with_tight_bounds(self) -> Self {
        Self {
            is_tight: true,
            ..self
        }
    }

    /// The side of the box, if the column is periodic.
    #[inline(always)]
    fn side(self, column: usize) -> Option<T> {
        self.sides
            .get(column)
            .copied()
            .filter(|&side| side > T::ZERO)
    }

    /// A key above `radius` may come back as infinity.
    #[inline(never)]
    pub fn keys<S: Simd>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        query: &[T],
        radius: T,
    ) -> [T; LEAF] {
        vectorized!(
            simd,
            self.add_up(
                simd,
                radius,
                |_| Some(1.0),
                #[inline(always)]
                |column, lane| {
                    let points = T::Vector::<S>::from_slice(
                        simd,
                        &leaf[column][lane..][..T::Vector::<S>::LEN],
                    );
                    let direct = (points - query[column]).abs();
                    match self.side(column) {
                        Some(side) => direct.min(-direct + side).abs(),
                        None => direct,
                    }
                }
            )
        )
    }

    /// No point in a box has a lower key. A bound above `radius` may come back as infinity.
    #[inline(never)]
    pub fn near<S: Simd>(
        self,
        simd: S,
        boxes: &[BoxColumn<T>],
        query: &[T],
        radius: T,
    ) -> [T; WIDTH] {
        vectorized!(
            simd,
            self.add_up(
                simd,
                radius,
                // The bound of a box of copies is their very key, which settles ties.
                |lane| match boxes.iter().all(|[lows, highs]| lows[lane] == highs[lane]) {
                    true => Some(1.0),
                    false => self.is_tight.then_some(1.0 - SLACK),
                },
                #[inline(always)]
                |column, lane| {
                    let (gap, reach) = gap_and_reach(simd, &boxes[column], lane, query[column]);
                    match self.side(column) {
                        Some(side) => gap.min(-reach + side).abs(),
                        None => gap,
                    }
                }
            )
        )
    }

    /// No point in a box has a higher key.
    #[inline(never)]
    pub fn far<S: Simd>(
        self,
        simd: S,
        boxes: &[BoxColumn<T>],
        query: &[T],
        radius: T,
    ) -> [T; WIDTH] {
        vectorized!(
            simd,
            self.add_up(
                simd,
                radius,
                |_| Some(1.0 + SLACK),
                #[inline(always)]
                |column, lane| {
                    let (gap, reach) = gap_and_reach(simd, &boxes[column], lane, query[column]);
                    match self.side(column) {
                        Some(side) => reach.min(-gap + side).abs(),
                        None => reach,
                    }
                }
            )
        )
    }

    /// The keys of `N` lanes, given the absolute `differences` of a column from a lane on. A power is
    /// multiplied by its lane's `slack`; without one, the largest difference stands in for it.
    #[inline(always)]
    fn add_up<S: Simd, const N: usize>(
        self,
        simd: S,
        radius: T,
        slack: impl Fn(usize) -> Option<f64>,
        differences: impl Fn(usize, usize) -> T::Vector<S>,
    ) -> [T; N] {
        let lanes = T::Vector::<S>::LEN;
        let mut keys = [T::ZERO; N];
        // Several vectors share each column's tests of the norm and the side.
        let parts = (N / lanes).min(4);
        for (group, keys) in keys.chunks_exact_mut(parts * lanes).enumerate() {
            let mut sums = [T::Vector::<S>::splat(simd, T::ZERO); 4];
            for column in 0..self.columns {
                let mut gaps = sums;
                for (part, gap) in gaps[..parts].iter_mut().enumerate() {
                    *gap = differences(column, (group * parts + part) * lanes);
                }
                for (sum, gap) in sums[..parts].iter_mut().zip(gaps) {
                    *sum = match self.norm {
                        Norm::Euclidean => gap.mul_add_precise(gap, *sum),
                        Norm::Manhattan => *sum + gap,
                        Norm::Chebyshev | Norm::Power(_) => sum.max(gap),
                    };
                }
            }
            for (sum, keys) in sums.iter().zip(keys.chunks_exact_mut(lanes)) {
                sum.store_slice(keys);
            }
        }
        if let Norm::Power(p) = self.norm {
            // The largest difference is a lower bound too.
            let near = at_most(simd, &keys, radius)
                & self.may_be_within::<S, N>(simd, p, radius, &differences);
            for (lane, key) in keys.iter_mut().enumerate() {
                if near >> lane & 1 == 0 {
                    *key = T::INF;
                } else if let Some(slack) = slack(lane) {
                    let of_lane =
                        |column| differences(column, lane / lanes * lanes).as_slice()[lane % lanes];
                    let power = self.norm.key((0..self.columns).map(of_lane));
                    *key = key.greater(T::narrow(power.widen() * slack));
                }
            }
        }
        keys
    }

    /// Rules lanes out by the next whole power, whose norm is no greater and needs only products.
    #[inline(always)]
    fn may_be_within<S: Simd, const N: usize>(
        self,
        simd: S,
        p: f64,
        radius: T,
        differences: impl Fn(usize, usize) -> T::Vector<S>,
    ) -> u32 {
        if p > LARGEST_MULTIPLIED || !(T::SMALLEST_NORMAL..T::INF).contains(&radius) {
            return u32::MAX;
        }
        let (lanes, scale) = (T::Vector::<S>::LEN, T::from_count(1) / radius);
        let mut sums = [T::ZERO; N];
        for (part, sums) in sums.chunks_exact_mut(lanes).enumerate() {
            let mut sum = T::Vector::<S>::splat(simd, T::ZERO);
            for column in 0..self.columns {
                let share = differences(column, part * lanes) * scale;
                let mut power = share;
                for _ in 1..p.ceil() as u32 {
                    power *= share;
                }
                sum += power;
            }
            sum.store_slice(sums);
        }
        at_most(simd, &sums, T::narrow(1.0 + MULTIPLIED_SLACK))
    }
}

/// The differences to the nearest spot and to the far side of each box, in one column.
#[inline(always)]
fn gap_and_reach<S: Simd, T: Real>(
    simd: S,
    [lows, highs]: &BoxColumn<T>,
    lane: usize,
    x: T,
) -> (T::Vector<S>, T::Vector<S>) {
    let lanes = T::Vector::<S>::LEN;
    let below = T::Vector::<S>::from_slice(simd, &lows[lane..][..lanes]) - x;
    let above = -T::Vector::<S>::from_slice(simd, &highs[lane..][..lanes]) + x;
    (below.max(above).max(T::ZERO), below.abs().max(above.abs()))
}

impl<T: Real> Measure<T> for General<'_, T> {
    #[inline(always)]
    fn columns(self) -> usize {
        self.columns
    }

    #[inline(always)]
    fn leaf_keys<S: Simd, const Q: usize>(
        self,
        simd: S,
        leaf: &[LeafColumn<T>],
        queries: [&[T]; Q],
        radius: impl Fn(usize) -> T,
    ) -> [[T; LEAF]; Q] {
        std::array::from_fn(|q| self.keys(simd, leaf, queries[q], radius(q)))
    }

    #[inline(always)]
    fn ceilings<S: Simd>(self, simd: S, leaf: &[LeafColumn<T>], query: &[T]) -> [T; LEAF] {
        let Norm::Power(p) = self.norm else {
            return self.keys(simd, leaf, query, T::INF);
        };
        let stretch = T::narrow((self.columns as f64).powf(p.recip()) * (1.0 + SLACK));
        let largest = Self {
            norm: Norm::Chebyshev,
            ..self
        }
        .keys(simd, leaf, query, T::INF);
        // The addition covers the rounding of subnormal keys.
        largest.map(|largest| largest * stretch + T::SMALLEST_NORMAL.lesser(largest))
    }

    #[inline(always)]
    fn box_bounds<S: Simd, const Q: usize>(
        self,
        simd: S,
        boxes: &[BoxColumn<T>],
        queries: [&[T]; Q],
        radius: impl Fn(usize) -> T,
    ) -> [[T; WIDTH]; Q] {
        std::array::from_fn(|q| self.near(simd, boxes, queries[q], radius(q)))
    }
}
