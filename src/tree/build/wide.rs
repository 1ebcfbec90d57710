//! The build of a table with many columns, which moves each point only once.
//!
//! ```text
//! check the rows, and unless they can be used in place convert them, into the tree's own array
//! every four levels: gather the four columns that vary most in a sample of the subtree
//! split as usual, on those columns alone
//! fill each leaf from the caller's rows
//! ```
//!
//! Converted rows are overwritten by the leaves, so they are converted a second time. The build then
//! needs no second copy of the points.

use fearless_simd::Simd;

use super::input::read_block;
use super::parameters::{BuildParameters, GRAIN};
use super::split::{ColumnRule, Segment};
use crate::metric::{Metric, Role};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::parallel;
use crate::support::rows::Rows;
use crate::support::simd::{Token, dispatch, prefetch, transpose_rows};
use crate::tree::layout::{LEAF, depth_for};

/// The columns that are gathered at once, and the splits that then choose among them.
pub(super) const GATHERED: usize = 4;
/// The most rows in the sample that chooses a split's column.
const MAX_SAMPLE: usize = 256;
/// How many rows ahead a gather prefetches.
const AHEAD: usize = 24;
/// The cache lines of a row that are prefetched. The hardware prefetcher takes over on a longer one.
const PREFETCHED_LINES: usize = 8;

/// Checks the points, and converts them `into` packed rows unless they can be used in place. Returns
/// whether any coordinate is tiny.
pub(super) fn convert<T: Real>(
    points: Rows<T>,
    metric: &Metric,
    into: &mut [T],
    parameters: BuildParameters,
) -> Result<bool> {
    let width = metric.tree_columns(points.columns());
    let step = GRAIN.div_ceil(width);
    let job_rows = parallel::job_size(points.rows(), parameters.threads, 8 * step);
    let jobs = into[..points.rows() * width]
        .chunks_mut(job_rows * width)
        .enumerate();
    let outcomes = parallel::map(parameters.threads, jobs, |(job, part)| {
        let mut has_tiny = false;
        for (first, block) in (job * job_rows..)
            .step_by(step)
            .zip(part.chunks_mut(step * width))
        {
            parameters.progress.check()?;
            has_tiny |=
                dispatch!(parameters.token, _simd => read_block(&points, metric, first, block))?.1;
        }
        Ok(has_tiny)
    });
    (outcomes.into_iter()).try_fold(false, |any, tiny: Result<_>| Ok(any | tiny?))
}

/// A wide table, and the columns of it that a subtree's segments hold.
#[derive(Clone, Copy)]
pub(super) struct Gathered<'a, T> {
    table: Matrix<'a, T>,
    pub columns: [u16; GATHERED],
    /// How many more splits may choose among them.
    splits_left: usize,
}

impl<'a, T: Real> Gathered<'a, T> {
    pub fn new(table: Matrix<'a, T>) -> Self {
        Self {
            table,
            columns: [0; GATHERED],
            splits_left: 0,
        }
    }

    /// Comes before each split of a segment with so many real `points`. Returns whether it has
    /// gathered new columns, of which the first is then the best under `rule`.
    #[inline(never)]
    pub fn refresh(
        &mut self,
        token: Token,
        threads: usize,
        rule: ColumnRule,
        segment: &mut Segment<T>,
        points: usize,
    ) -> bool {
        if self.splits_left > 0 {
            self.splits_left -= 1;
            return false;
        }
        if matches!(rule, ColumnRule::MostSpread) {
            // The last columns that are gathered serve for as many splits as any.
            self.splits_left = (depth_for(segment.rows.len() / LEAF) - 1) % GATHERED;
        }
        let (table, rows) = (self.table, &segment.rows[..points]);
        let mut widths = dispatch!(token, _simd => widths(table, rule, rows));
        for column in &mut self.columns {
            let widest = widths.iter().copied().fold(T::ZERO, T::max);
            *column = widths
                .iter()
                .position(|&width| width == widest)
                .unwrap_or(0) as u16;
            widths[usize::from(*column)] = -T::INF;
        }
        let (size, chosen) = (points.div_ceil(threads), self.columns.map(usize::from));
        let mut columns = segment.coordinates.chunks_exact_mut(segment.rows.len());
        let mut parts: [_; GATHERED] = std::array::from_fn(|_| {
            let (values, padding) = columns
                .next()
                .expect("it has these columns")
                .split_at_mut(points);
            padding.fill(T::INF);
            values.chunks_mut(size)
        });
        let jobs = rows.chunks(size).map(|rows| {
            (
                rows,
                parts
                    .each_mut()
                    .map(|parts| parts.next().unwrap_or_default()),
            )
        });
        parallel::map(threads, jobs, |(rows, mut values)| {
            for (position, &row) in rows.iter().enumerate() {
                if let Some(&later) = rows.get(position + AHEAD) {
                    chosen
                        .iter()
                        .for_each(|&column| prefetch(&table.row(later as usize)[column]));
                }
                for (values, &column) in values.iter_mut().zip(&chosen) {
                    values[position] = table.row(row as usize)[column];
                }
            }
        });
        true
    }
}

/// For each column, a number that is greatest for the one that `rule` would split these `rows` by.
#[inline(always)]
fn widths<T: Real>(table: Matrix<T>, rule: ColumnRule, rows: &[u32]) -> Vec<T> {
    let (columns, origin) = (table.columns, table.row(rows[0] as usize));
    let (mut widths, mut other) = (vec![T::ZERO; columns], vec![T::ZERO; columns]);
    match rule {
        ColumnRule::InTurn(turn) => widths[turn % columns] = T::INF,
        ColumnRule::LongestSide => {
            let (highs, lows) = (&mut widths, &mut other);
            highs.copy_from_slice(origin);
            lows.copy_from_slice(origin);
            for &row in rows {
                for ((low, high), &x) in lows
                    .iter_mut()
                    .zip(&mut *highs)
                    .zip(table.row(row as usize))
                {
                    (*low, *high) = (low.min(x), high.max(x));
                }
            }
            (highs.iter_mut().zip(lows)).for_each(|(high, low)| *high -= *low);
        }
        ColumnRule::MostSpread => {
            let count = (rows.len() / 16).clamp(LEAF, MAX_SAMPLE);
            let (squares, sums) = (&mut widths, &mut other);
            let sample = || rows.iter().step_by(rows.len() / count).take(count);
            sample().for_each(|&row| prefetch_row(table, row));
            for &row in sample() {
                let offsets = table.row(row as usize).iter().zip(origin);
                for ((sum, square), (&x, &origin)) in
                    sums.iter_mut().zip(&mut *squares).zip(offsets)
                {
                    // Subtracting one of the rows avoids cancellation when all are far from zero.
                    *sum += x - origin;
                    *square += (x - origin) * (x - origin);
                }
            }
            let share = T::narrow((count as f64).recip());
            (squares.iter_mut().zip(sums)).for_each(|(square, sum)| *square -= *sum * *sum * share);
        }
    }
    widths
}

#[inline(always)]
fn prefetch_row<T>(table: Matrix<T>, row: u32) {
    let row = table.row(row as usize);
    let lines = row.chunks(64 / size_of::<T>()).take(PREFETCHED_LINES);
    lines.for_each(|line| prefetch(&line[0]));
    prefetch(&row[row.len() - 1]);
}

/// Fills the leaves with the points that have these `rows`.
pub(super) fn fill_leaves<T: Real>(
    points: Rows<T>,
    metric: &Metric,
    rows: &[u32],
    leaves: &mut [T],
    parameters: BuildParameters,
) -> Result<()> {
    let width = leaves.len() / rows.len();
    let job_rows = LEAF
        * parallel::job_size(
            rows.len() / LEAF,
            parameters.threads,
            4 * GRAIN / LEAF / width,
        );
    let jobs = rows
        .chunks(job_rows)
        .zip(leaves.chunks_mut(job_rows * width));
    let outcomes = parallel::map(
        parameters.threads,
        jobs,
        |(rows, leaves)| dispatch!(parameters.token, simd => fill_part(simd, &points, metric, rows, leaves, parameters)),
    );
    outcomes.into_iter().collect()
}

#[inline(always)]
fn fill_part<T: Real>(
    simd: impl Simd,
    points: &Rows<T>,
    metric: &Metric,
    rows: &[u32],
    leaves: &mut [T],
    parameters: BuildParameters,
) -> Result<()> {
    let (width, in_place) = (leaves.len() / rows.len(), metric.borrow(points));
    let mut converted = vec![T::INF; LEAF * width];
    for (first, leaf) in (0..)
        .step_by(LEAF)
        .zip(leaves.chunks_exact_mut(LEAF * width))
    {
        parameters.progress.check()?;
        let mut of_lane = [&[][..]; LEAF];
        for (lane, copy) in converted.chunks_exact_mut(width).enumerate() {
            let row = rows[first + lane] as usize;
            of_lane[lane] = match in_place {
                _ if row == NO_ROW as usize => {
                    copy.fill(T::INF);
                    copy
                }
                Some(table) => {
                    if let Some(&later) =
                        rows.get(first + LEAF + lane).filter(|&&row| row != NO_ROW)
                    {
                        prefetch_row(table, later);
                    }
                    table.row(row)
                }
                None => {
                    metric.read(points, row, copy)?;
                    metric.transform(copy, Role::Points, row)?;
                    copy
                }
            };
        }
        transpose_rows(simd, |lane| of_lane[lane], [LEAF, width], leaf);
    }
    Ok(())
}
