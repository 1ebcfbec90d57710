//! Reads and checks the caller's points.

use super::parameters::{BuildParameters, GRAIN};
use super::split::Segment;
use crate::metric::{Metric, Role};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::{Matrix, check_finite};
use crate::support::parallel;
use crate::support::rows::Rows;
use crate::support::simd::dispatch;

/// Copies the points into columns and pads them. Returns whether any coordinate is tiny.
pub(super) fn transpose<T: Real>(
    points: Rows<T>,
    metric: &Metric,
    into: &mut Segment<T>,
    parameters: BuildParameters,
) -> Result<bool> {
    let job_rows = parallel::job_size(points.rows(), parameters.threads, GRAIN / points.columns());
    let padded = into.rows.len();
    let (rows, padding) = into.rows.split_at_mut(points.rows());
    padding.fill(NO_ROW);
    let mut parts: Vec<_> = rows
        .chunks_mut(job_rows)
        .map(|rows| (rows, vec![]))
        .collect();
    for column in into.coordinates.chunks_mut(padded) {
        let (column, padding) = column.split_at_mut(points.rows());
        padding.fill(T::INF);
        for ((_, columns), part) in parts.iter_mut().zip(column.chunks_mut(job_rows)) {
            columns.push(part);
        }
    }
    let jobs = parts.into_iter().enumerate();
    let outcomes = parallel::map(parameters.threads, jobs, |(job, (rows, mut columns))| {
        let first = job * job_rows;
        for (position, row) in rows.iter_mut().enumerate() {
            *row = (first + position) as u32;
        }
        parameters.progress.check()?;
        dispatch!(parameters.token, _simd => transpose_part(&points, metric, first, &mut columns))
    });
    outcomes
        .into_iter()
        .try_fold(false, |any, tiny| Ok(any | tiny?))
}

/// Fills the columns `into` with the points from row `first` on.
#[inline(always)]
fn transpose_part<T: Real>(
    points: &Rows<T>,
    metric: &Metric,
    first: usize,
    into: &mut [&mut [T]],
) -> Result<bool> {
    const CACHED_ROWS: usize = 128;
    let (rows, width) = (into[0].len(), into.len());
    let (mut has_tiny, mut scratch) = (false, vec![T::ZERO; CACHED_ROWS.min(rows) * width]);
    for start in (0..rows).step_by(CACHED_ROWS) {
        let scratch = &mut scratch[..CACHED_ROWS.min(rows - start) * width];
        let (block, is_tiny) = read_block(points, metric, first + start, scratch)?;
        has_tiny |= is_tiny;
        for (column, coordinates) in into.iter_mut().enumerate() {
            let rows = block.values.chunks_exact(block.columns);
            for (slot, row) in coordinates[start..].iter_mut().zip(rows) {
                *slot = row[column];
            }
        }
    }
    Ok(has_tiny)
}

/// The checked coordinates of the rows from `first` on, as many as fit `scratch`, and whether any is
/// tiny. They are written to `scratch` unless they can be used in place.
#[inline(always)]
pub(super) fn read_block<'a, T: Real>(
    points: &Rows<'a, T>,
    metric: &Metric,
    first: usize,
    scratch: &'a mut [T],
) -> Result<(Matrix<'a, T>, bool)> {
    let width = metric.tree_columns(points.columns());
    let count = scratch.len() / width;
    let block = match metric.borrow(points) {
        Some(packed) => packed.slice(first, count),
        None => {
            metric.read(points, first, scratch)?;
            if metric.transforms() {
                for (row, values) in (first..).zip(scratch.chunks_exact_mut(width)) {
                    metric.transform(values, Role::Points, row)?;
                }
            }
            Matrix::new(scratch, count, width)?
        }
    };
    check_finite(block, "points", first)?;
    let has_tiny = (block.values.iter()).fold(false, |any, value| any | value.is_tiny());
    Ok((block, has_tiny))
}
