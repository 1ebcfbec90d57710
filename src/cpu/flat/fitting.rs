//! Chooses the grid of a tile of wide queries, and the kernel's form. A poor choice costs only time.

use fearless_simd::Simd;

use super::coded_leaf::PART;
use crate::cpu::codes::{Grid, PAIRS, QUADS, RUN, max_code};
use crate::cpu::order_statistics::median;
use crate::support::float::{NO_ROW, Real};
use crate::support::simd::is_narrow;
use crate::tree::TreeView;

/// The queries whose medians count, and the points that each is paired with.
const SAMPLE: usize = 31;
const PARTNERS: usize = 2;
/// With fewer steps for each column in a typical radius, the codes' errors let too many pairs pass.
const MIN_STEPS: f64 = 10.5;
/// The same for the spread of the distances, which is small if many columns are independent.
const MIN_STEPS_IN_SPREAD: f64 = 0.7;
/// An outlier lies this many times as far out as the lower quartile of the queries.
const OUTLYING: f32 = 2.75;
/// The distance of two codes from which their 16-bit sum wraps, with room for the pairs not sampled.
const MAX_STEPS_OF_PAIRS: f64 = 362.0 / 1.2;

/// What some of a tile's queries say about the grid that suits it.
pub(in crate::cpu) struct Survey<T> {
    /// Padded with zeros to whole runs.
    pub center: Vec<T>,
    columns: usize,
    /// The greatest [`extent`] of a query that is no outlier.
    bound: f32,
    /// The greatest that was sampled among those.
    extent: f64,
    /// Sampled queries, each followed by a point, relative to the centre.
    pairs: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Fit<T> {
    pub scale: T,
    /// [`PAIRS`] or [`QUADS`].
    pub form: usize,
}

/// The rows that stand for `count` of them.
fn sampled(count: usize) -> impl Iterator<Item = usize> + Clone {
    (0..count).step_by(count.div_ceil(SAMPLE))
}

/// The median of `count` thresholds, each of which is `key(number)`. Negative ones count as 0.
pub(super) fn typical_key<T: Real>(count: usize, key: impl Fn(usize) -> T) -> f64 {
    median(sampled(count).map(|number| key(number).widen().max(0.0)))
}

/// How far a row's farthest coordinate is from the centre.
#[inline(always)]
fn extent<T: Real>(row: &[T], center: &[T]) -> f32 {
    // The compiler vectorizes a maximum of integers, but not one of floats.
    let bits = |(&x, &center): (&T, &T)| ((x - center).widen() as f32).abs().to_bits();
    f32::from_bits(row.iter().zip(center).map(bits).fold(0, u32::max))
}

impl<T: Real> Survey<T> {
    /// Of `count` queries, each of which is `row(number)`.
    pub fn new<'q>(count: usize, row: impl Fn(usize) -> &'q [T], tree: &TreeView<T>) -> Self {
        let columns = tree.columns;
        let rows = Vec::from_iter(sampled(count).map(row));
        let sample = rows.iter();
        let of_column = |column: usize| median(sample.clone().map(|row| row[column].widen()));
        let mut center = Vec::from_iter((0..columns).map(|column| T::narrow(of_column(column))));
        let relative = |(x, center): (T, &T)| x.widen() - center.widen();
        let mut extents = Vec::from_iter(sample.clone().map(|row| extent(row, &center)));
        extents.sort_unstable_by(f32::total_cmp);
        let bound = OUTLYING * extents[extents.len() / 4];
        extents.retain(|&extent| extent <= bound);
        let sample = sample.filter(|row| extent(row, &center) <= bound);
        let mut pairs = vec![];
        let positions = (0..SAMPLE * PARTNERS).map(|at| at * tree.points / (SAMPLE * PARTNERS));
        // A stride keeps sorted queries from meeting only their own part of the tree.
        for (position, query) in positions.zip(sample.cycle().step_by(13)) {
            if tree.rows[position] != NO_ROW {
                pairs.extend(query.iter().copied().zip(&center).map(relative));
                pairs.extend(tree.point(position).zip(&center).map(relative));
            }
        }
        center.resize(columns.next_multiple_of(RUN), T::ZERO);
        Self {
            center,
            columns,
            bound,
            extent: extents[extents.len() - 1].into(),
            pairs,
        }
    }

    /// Whether a query lies so far out that it needs another grid. On this one it would be clamped
    /// to within its radius of most points. At least one of the surveyed queries is no outlier.
    #[inline(always)]
    pub fn is_outlier(&self, query: &[T]) -> bool {
        extent(query, &self.center) > self.bound
    }

    /// The grid for queries with this typical `radius`.
    pub(super) fn fit<S: Simd>(&self, radius: f64) -> Fit<T> {
        let root = (self.columns as f64).sqrt();
        // It should span the queries, and the way to their neighbours.
        let mut span = self.extent;
        if radius.is_finite() {
            span = span.max(1.5 * radius / root);
        }
        let finest = f64::from(max_code::<S, QUADS>()) / span;
        if is_narrow::<S>() {
            let (spread, far) = self.distances(span);
            let scale = finest.min(MAX_STEPS_OF_PAIRS / far);
            let enough = root * f64::max(MIN_STEPS / radius, MIN_STEPS_IN_SPREAD / spread);
            // The slower form pays only if it has a finer grid, and that is needed.
            if scale >= enough.min(finest) {
                return Fit {
                    scale: Grid::usable_scale(scale),
                    form: PAIRS,
                };
            }
        }
        Fit {
            scale: Grid::usable_scale(finest),
            form: QUADS,
        }
    }

    /// Of the pairs, once they are clamped to a `span` around the centre: how far the near ones are
    /// below the median distance, and a distance that few exceed in any part.
    fn distances(&self, span: f64) -> (f64, f64) {
        let clamped = |x: &f64| x.min(span).max(-span);
        let square = |(a, b)| (clamped(a) - clamped(b)).powi(2);
        let (mut wholes, mut parts) = (vec![], vec![]);
        for pair in self.pairs.chunks_exact(2 * self.columns) {
            let (query, point) = pair.split_at(self.columns);
            let squares = (query.chunks(PART).zip(point.chunks(PART)))
                .map(|(query, point)| query.iter().zip(point).map(square).sum::<f64>());
            let (sum, most) =
                squares.fold((0.0, 0.0), |(sum, most), part| (sum + part, part.max(most)));
            wholes.push(f64::sqrt(sum));
            parts.push(most.sqrt());
        }
        let quantile = |values: &mut Vec<f64>, share: f64| {
            values.sort_unstable_by(f64::total_cmp);
            let place = (share * values.len() as f64) as usize;
            values.get(place).copied().unwrap_or(f64::INFINITY)
        };
        let spread = quantile(&mut wholes, 0.5) - quantile(&mut wholes, 0.16);
        (spread, quantile(&mut parts, 0.96))
    }
}
