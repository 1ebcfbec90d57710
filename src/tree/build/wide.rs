//! The build of a table with many columns, which moves each point only once.
//!
//! ```text
//! unless the rows can be used in place: check and convert them, into the tree's own array
//! every four levels: gather the four columns that vary most in a sample of the subtree
//! split as usual, on those columns alone
//! fill each leaf from the caller's rows, and check it
//! ```
//!
//! Converted rows are overwritten by the leaves, so they are converted a second time. The build then
//! needs no second copy of the points.

use super::input::read_block;
use super::parameters::{BuildParameters, GRAIN};
use super::split::{ColumnRule, Segment, tells_columns_apart};
use crate::metric::{Metric, Role};
use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::parallel;
use crate::support::rows::Rows;
use crate::support::simd::{Token, dispatch, prefetch, prefetch_start, survey, transpose_rows};
use crate::tree::layout::{LEAF, depth_for};

/// The columns that are gathered at once, and the splits that then choose among them.
pub(super) const GATHERED: usize = 4;
/// The most rows in the sample that chooses a split's column.
const MAX_SAMPLE: usize = 256;
/// The cache lines of a row that are prefetched.
const PREFETCHED_LINES: usize = 8;

/// Checks the points, and converts them `into` packed rows.
pub(super) fn convert<T: Real>(
    points: Rows<T>,
    metric: &Metric,
    into: &mut [T],
    parameters: BuildParameters,
) -> Result<()> {
    let width = metric.tree_columns(points.columns());
    let step = GRAIN.div_ceil(width);
    let job_rows = parallel::job_size(points.rows(), parameters.threads, 8 * step);
    let jobs = into[..points.rows() * width]
        .chunks_mut(job_rows * width)
        .enumerate();
    let outcomes = parallel::map(parameters.threads, jobs, |(job, part)| {
        for (first, block) in (job * job_rows..)
            .step_by(step)
            .zip(part.chunks_mut(step * width))
        {
            parameters.progress.check()?;
            dispatch!(parameters.token, simd => read_block(simd, &points, metric, first, block))?;
        }
        Ok(())
    });
    outcomes.into_iter().collect()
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

    /// Whether the next split gathers new columns, so that these need not move.
    pub fn is_used_up(&self) -> bool {
        self.splits_left == 0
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
        let measure = |rule| dispatch!(token, _simd => widths(table, rule, rows));
        let mut widths = measure(rule);
        let total = widths.iter().fold(T::ZERO, |total, &width| total + width);
        if matches!(rule, ColumnRule::MostSpread) && !tells_columns_apart(total) {
            widths = measure(ColumnRule::LongestSide);
        }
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
        parallel::map(threads, jobs, |(rows, values)| {
            dispatch!(token, _simd => gather(table, chosen, rows, values));
        });
        true
    }
}

/// Copies some `columns` of some `rows`.
#[inline(always)]
fn gather<T: Real>(
    table: Matrix<T>,
    columns: [usize; GATHERED],
    rows: &[u32],
    into: [&mut [T]; GATHERED],
) {
    assert!(columns.iter().all(|&column| column < table.columns));
    let into = into.map(|values| &mut values[..rows.len()]);
    // The loop is short, so the processor overlaps the cache misses of many rows by itself.
    for (position, &row) in rows.iter().enumerate() {
        let row = table.row(row as usize);
        for which in 0..GATHERED {
            into[which][position] = row[columns[which]];
        }
    }
    // A table that is used in place is checked only in the leaves, and a split needs finite values.
    for values in into {
        for x in values {
            *x = if x.abs() < T::INF { *x } else { T::ZERO };
        }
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
    prefetch_start(row, PREFETCHED_LINES);
    prefetch(row.as_ptr_range().end.wrapping_sub(1));
}

/// The caller's points, from which leaves are filled.
#[derive(Clone, Copy)]
pub(super) struct Filler<'a, T> {
    pub points: Rows<'a, T>,
    pub metric: &'a Metric,
}

impl<T: Real> Filler<'_, T> {
    /// [`Self::fill`] on all threads.
    pub fn fill_all(
        &self,
        rows: &[u32],
        leaves: &mut [T],
        parameters: BuildParameters,
    ) -> Result<bool> {
        let (width, threads) = (leaves.len() / rows.len(), parameters.threads);
        let job_rows =
            LEAF * parallel::job_size(rows.len() / LEAF, threads, 4 * GRAIN / LEAF / width);
        let jobs = rows
            .chunks(job_rows)
            .zip(leaves.chunks_mut(job_rows * width));
        let outcomes = parallel::map(threads, jobs, |(rows, leaves)| {
            self.fill(rows, leaves, parameters)
        });
        (outcomes.into_iter()).try_fold(false, |any, tiny| Ok(any | tiny?))
    }

    /// Fills `leaves` with the points that have these `rows`. Returns whether any coordinate is tiny.
    /// If one is not finite, the error names the first row of its leaf.
    pub fn fill(
        &self,
        rows: &[u32],
        leaves: &mut [T],
        parameters: BuildParameters,
    ) -> Result<bool> {
        let (Self { points, metric }, width) = (self, leaves.len() / rows.len());
        let (in_place, mut has_tiny) = (metric.borrow(points), false);
        let mut converted = vec![T::ZERO; if in_place.is_some() { 0 } else { LEAF * width }];
        let leaves = rows
            .chunks_exact(LEAF)
            .zip(leaves.chunks_exact_mut(LEAF * width));
        dispatch!(parameters.token, simd => {
            for (number, (own_rows, leaf)) in leaves.enumerate() {
                parameters.progress.check()?;
                let own_rows = &own_rows[..own_rows.partition_point(|&row| row != NO_ROW)];
                let mut of_lane = [&[][..]; LEAF];
                if let Some(table) = in_place {
                    let later = rows[(number + 1) * LEAF..].iter().take(LEAF);
                    (later.take_while(|&&row| row != NO_ROW)).for_each(|&row| prefetch_row(table, row));
                    (of_lane.iter_mut().zip(own_rows)).for_each(|(lane, &row)| *lane = table.row(row as usize));
                } else {
                    let copies = converted.chunks_exact_mut(width).zip(own_rows);
                    for (lane, (copy, &row)) in of_lane.iter_mut().zip(copies) {
                        metric.read(points, row as usize, copy)?;
                        metric.transform(copy, Role::Points, row as usize)?;
                        *lane = copy;
                    }
                }
                // Until it has been checked, the padding repeats the first point.
                let Some(&first) = own_rows.first() else {
                    leaf.fill(T::INF);
                    continue;
                };
                let repeated = of_lane[0];
                of_lane[own_rows.len()..].fill(repeated);
                transpose_rows(simd, |lane| of_lane[lane], [LEAF, width], leaf);
                let (is_finite, is_tiny) = survey(simd, leaf);
                if !is_finite {
                    return Err(Error::NotFinite { array: "points", row: first as usize });
                } else if own_rows.len() < LEAF {
                    (leaf.chunks_exact_mut(LEAF)).for_each(|column| column[own_rows.len()..].fill(T::INF));
                }
                has_tiny |= is_tiny;
            }
            Ok(has_tiny)
        })
    }
}
