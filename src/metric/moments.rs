//! What a metric learns from the points: their centre, and their variances or covariance.

use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::memory::{collect_vec, zeroed_vec};
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::simd::{Token, dispatch};

const SAMPLED_ROWS: usize = 255;
/// Sums are taken over so many rows first, which keeps their rounding small.
const BLOCK_ROWS: usize = 64;
/// The sums that stay in registers while a block's rows are added.
const RUN: usize = 16;

/// Each column's median in evenly spread rows. A mean would follow one huge value, and the other
/// points would then lose their digits.
pub(super) fn centre<T: Real>(points: &Rows<T>) -> Result<Vec<f64>> {
    let (rows, columns) = (points.rows(), points.columns());
    let count = rows.min(SAMPLED_ROWS);
    let mut sample = vec![T::ZERO; count * columns];
    for (number, row) in sample.chunks_exact_mut(columns).enumerate() {
        points.read(number * rows / count, row)?;
    }
    let median = |column: usize| {
        let values = sample.iter().skip(column).step_by(columns);
        let mut values = Vec::from_iter(values.map(|x| x.widen()).filter(|x| x.is_finite()));
        match values.len() {
            0 => 0.0,
            count => *values.select_nth_unstable_by(count / 2, f64::total_cmp).1,
        }
    };
    Ok((0..columns).map(median).collect())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spread {
    /// One value for each column.
    Variances,
    /// A square matrix.
    Covariance,
}

/// The spread of the finite rows, with n - 1 as the divisor. One pass suffices, since the `centre` is
/// within about a standard deviation of the mean. One thread does it, so that the sums have one order.
pub(super) fn spread<T: Real>(
    kind: Spread,
    points: &Rows<T>,
    centre: &[f64],
    token: Token,
    progress: &Progress,
) -> Result<Vec<f64>> {
    let columns = points.columns();
    let width = columns.next_multiple_of(RUN);
    let mut block = vec![T::ZERO; BLOCK_ROWS * columns];
    let mut offsets = vec![0.0; BLOCK_ROWS * width];
    let mut sums = vec![0.0; width];
    let mut products: Vec<f64> = match kind {
        Spread::Variances => zeroed_vec(width)?,
        Spread::Covariance => zeroed_vec(columns * width)?,
    };
    let mut count = 0;
    for first in (0..points.rows()).step_by(BLOCK_ROWS) {
        progress.check()?;
        let block = &mut block[..BLOCK_ROWS.min(points.rows() - first) * columns];
        points.read(first, block)?;
        dispatch!(token, _simd => {
            let kept = write_offsets(block, centre, &mut offsets, width);
            let rows = &offsets[..kept * width];
            count += kept;
            add_terms(&mut sums, rows, width, |x, _| x);
            if kind == Spread::Variances {
                add_terms(&mut products, rows, width, |x, _| x * x);
            } else {
                for (column, totals) in products.chunks_exact_mut(width).enumerate() {
                    let up_to_diagonal = &mut totals[..(column + 1).next_multiple_of(RUN)];
                    add_terms(up_to_diagonal, rows, width, |x, row| x * row[column]);
                }
            }
        });
    }
    if count < 2 {
        let name = "the valid points, from which the metric takes its variances";
        return Err(Error::argument(
            name,
            "at least 2, unless V is given",
            count,
        ));
    }
    let count = count as f64;
    let about_means =
        |a: usize, b: usize, sum: f64| (sum - sums[a] / count * sums[b]) / (count - 1.0);
    match kind {
        Spread::Variances => collect_vec((0..columns).map(|a| about_means(a, a, products[a]))),
        Spread::Covariance => collect_vec((0..columns * columns).map(|slot| {
            let (a, b) = (slot / columns, slot % columns);
            about_means(a.max(b), a.min(b), products[a.max(b) * width + a.min(b)])
        })),
    }
}

/// Writes the finite rows less the centre, each to the front of `width` values, and counts them.
#[inline(always)]
fn write_offsets<T: Real>(block: &[T], centre: &[f64], into: &mut [f64], width: usize) -> usize {
    let mut kept = 0;
    for row in block.chunks_exact(centre.len()) {
        let mut is_finite = true;
        for ((offset, x), centre) in into[kept * width..].iter_mut().zip(row).zip(centre) {
            *offset = x.widen() - centre;
            is_finite &= x.widen().is_finite();
        }
        kept += usize::from(is_finite);
    }
    kept
}

/// Adds to each total the `term` of its column's value in each row.
#[inline(always)]
fn add_terms(totals: &mut [f64], rows: &[f64], width: usize, term: impl Fn(f64, &[f64]) -> f64) {
    for (number, totals) in totals.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
        let mut sums = [0.0; RUN];
        for row in rows.chunks_exact(width) {
            for (sum, &x) in sums.iter_mut().zip(&row.as_chunks::<RUN>().0[number]) {
                *sum += term(x, row);
            }
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total += sum;
        }
    }
}
