//! Chooses the grid of a tile of wide queries, and the kernel's form. A poor choice costs only time.

use fearless_simd::Simd;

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
/// Tails are heavy if a sampled query lies this many times as far out as a typical one.
const HEAVY_TAILS: f64 = 1.8;
/// The distance of two codes from which their 16-bit sum wraps, with room for the pairs not sampled.
const MAX_STEPS_OF_PAIRS: f64 = 362.0 / 1.25;

/// What some of a tile's queries say about the grid that suits it.
pub(super) struct Survey<T> {
    /// Padded with zeros to whole runs.
    pub center: Vec<T>,
    columns: usize,
    /// How far a typical query's farthest coordinate is from the centre.
    extent: f64,
    /// The greatest of those.
    far_extent: f64,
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
pub(super) fn sampled(count: usize) -> impl Iterator<Item = usize> + Clone {
    (0..count).step_by(count.div_ceil(SAMPLE))
}

impl<T: Real> Survey<T> {
    pub fn new(queries: &[T], tree: &TreeView<T>) -> Self {
        let columns = tree.columns;
        let sample =
            sampled(queries.len() / columns).map(|row| &queries[row * columns..][..columns]);
        let of_column = |column: usize| median(sample.clone().map(|row| row[column].widen()));
        let mut center = Vec::from_iter((0..columns).map(|column| T::narrow(of_column(column))));
        let relative = |(x, center): (T, &T)| x.widen() - center.widen();
        let extents = Vec::from_iter(sample.clone().map(|row| {
            let offsets = row.iter().copied().zip(&center).map(relative);
            offsets.fold(0.0, |most: f64, offset| most.max(offset.abs()))
        }));
        let extent = median(extents.iter().copied());
        // No grid could reach a fill value, so those do not count.
        let in_reach = extents.into_iter().filter(|&own| own < 30.0 * extent);
        let far_extent = in_reach.fold(extent, f64::max);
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
            extent,
            far_extent,
            pairs,
        }
    }

    /// The grid for queries with this typical `radius`.
    pub fn fit<S: Simd>(&self, radius: f64) -> Fit<T> {
        let greatest = f64::from(max_code::<S, QUADS>());
        let per_column = radius / (self.columns as f64).sqrt();
        // It should span the queries, and the way to their neighbours.
        let mut span = self.extent;
        if per_column.is_finite() {
            let coarsest = per_column * greatest / MIN_STEPS;
            span = span.min(coarsest).max(span / 8.0).max(1.5 * per_column);
            // A clamped row with a large radius lets all pairs pass, which is worse than a coarse grid.
            if self.far_extent > HEAVY_TAILS * self.extent {
                span = span.max((1.2 * self.far_extent).min(2.0 * coarsest));
            }
        }
        let finest = greatest / span;
        if is_narrow::<S>() {
            let scale = finest.min(MAX_STEPS_OF_PAIRS / self.far_distance(span));
            if scale * per_column >= MIN_STEPS {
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

    /// A distance that few pairs exceed, once they are clamped to a `span` around the centre.
    fn far_distance(&self, span: f64) -> f64 {
        let squared_distance = |pair: &[f64]| {
            let (query, point) = pair.split_at(self.columns);
            let clamped = |x: &f64| x.min(span).max(-span);
            (query.iter().zip(point))
                .map(|(a, b)| (clamped(a) - clamped(b)).powi(2))
                .sum::<f64>()
        };
        let mut squares = Vec::from_iter(
            self.pairs
                .chunks_exact(2 * self.columns)
                .map(squared_distance),
        );
        squares.sort_unstable_by(f64::total_cmp);
        squares
            .iter()
            .nth_back(2)
            .map_or(f64::INFINITY, |square| square.sqrt())
    }
}
