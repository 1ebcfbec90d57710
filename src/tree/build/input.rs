//! Reads and checks the caller's points.

use fearless_simd::Simd;

use super::parameters::{BuildParameters, GRAIN};
use super::split::Segment;
use crate::metric::{Metric, Role};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::matrix::{Matrix, check_finite};
use crate::support::parallel;
use crate::support::rows::Rows;
use crate::support::simd::{dispatch, survey};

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
        dispatch!(parameters.token, simd => transpose_part(simd, &points, metric, first, &mut columns))
    });
    outcomes
        .into_iter()
        .try_fold(false, |any, tiny| Ok(any | tiny?))
}

/// Fills the columns `into` with the points from row `first` on.
#[inline(always)]
fn transpose_part<T: Real>(
    simd: impl Simd,
    points: &Rows<T>,
    metric: &Metric,
    first: usize,
    into: &mut [&mut [T]],
) -> Result<bool> {
    const CACHED_ROWS: usize = 256;
    const GROUP: usize = 8;
    let (rows, width) = (into[0].len(), into.len());
    let (mut has_tiny, mut scratch) = (false, vec![T::ZERO; CACHED_ROWS.min(rows) * width]);
    for start in (0..rows).step_by(CACHED_ROWS) {
        let scratch = &mut scratch[..CACHED_ROWS.min(rows - start) * width];
        let (block, is_tiny) = read_block(simd, points, metric, first + start, scratch)?;
        has_tiny |= is_tiny;
        let mut groups = block.values.chunks_exact(GROUP * width);
        for (first, group) in (start..).step_by(GROUP).zip(&mut groups) {
            let rows: [_; GROUP] = std::array::from_fn(|row| &group[row * width..][..width]);
            for (column, coordinates) in into.iter_mut().enumerate() {
                coordinates[first..first + GROUP].copy_from_slice(&rows.map(|row| row[column]));
            }
        }
        let rest = groups.remainder().chunks_exact(width);
        for (position, row) in (start + block.rows / GROUP * GROUP..).zip(rest) {
            (into.iter_mut().zip(row)).for_each(|(coordinates, &x)| coordinates[position] = x);
        }
    }
    Ok(has_tiny)
}

/// The checked coordinates of the rows from `first` on, as many as fit `scratch`, and whether any is
/// tiny. They are written to `scratch` unless they can be used in place.
#[inline(always)]
pub(super) fn read_block<'a, T: Real>(
    simd: impl Simd,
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
    let (is_finite, has_tiny) = survey(simd, block.values);
    if !is_finite {
        check_finite(block, "points", first)?;
    }
    Ok((block, has_tiny))
}
