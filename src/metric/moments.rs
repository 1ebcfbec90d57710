//! What a metric learns from the points: their centre, and their variances or covariance.

use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::memory::zeroed_vec;
use crate::support::progress::Progress;
use crate::support::rows::Rows;

const SAMPLED_ROWS: usize = 255;
/// Sums are taken over so many rows first, which keeps their rounding small.
const BLOCK_ROWS: usize = 512;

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
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(0.0)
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
    progress: &Progress,
) -> Result<Vec<f64>> {
    let columns = points.columns();
    let pairs = match kind {
        Spread::Variances => Vec::from_iter((0..columns).map(|column| column..column + 1)),
        Spread::Covariance => vec![0..columns; columns],
    };
    let width = pairs[0].len();
    let mut block = vec![T::ZERO; BLOCK_ROWS * columns];
    let mut offsets = vec![0.0; BLOCK_ROWS * columns];
    let mut sums = vec![0.0; columns];
    let mut products: Vec<f64> = zeroed_vec(columns * width)?;
    let mut count = 0;
    for first in (0..points.rows()).step_by(BLOCK_ROWS) {
        let block = &mut block[..BLOCK_ROWS.min(points.rows() - first) * columns];
        points.read(first, block)?;
        let kept = offsets_by_column(block, centre, &mut offsets);
        count += kept;
        let of = |column: usize| &offsets[column * BLOCK_ROWS..][..kept];
        for (column, others) in pairs.iter().enumerate() {
            progress.check()?;
            sums[column] += dot(of(column), &[1.0; BLOCK_ROWS][..kept]);
            for (slot, other) in (column * width..).zip(others.start..=column) {
                products[slot] += dot(of(column), of(other));
            }
        }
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
    for (column, others) in pairs.iter().enumerate() {
        for (slot, other) in (column * width..).zip(others.start..=column) {
            products[slot] = (products[slot] - sums[column] / count * sums[other]) / (count - 1.0);
            if kind == Spread::Covariance {
                products[other * width + column] = products[slot];
            }
        }
    }
    Ok(products)
}

/// Writes the finite rows less the centre, `BLOCK_ROWS` to a column, and counts them.
fn offsets_by_column<T: Real>(block: &[T], centre: &[f64], into: &mut [f64]) -> usize {
    let mut kept = 0;
    for row in block.chunks_exact(centre.len()) {
        let mut is_finite = true;
        for (column, (x, centre)) in row.iter().zip(centre).enumerate() {
            into[column * BLOCK_ROWS + kept] = x.widen() - centre;
            is_finite &= x.widen().is_finite();
        }
        kept += usize::from(is_finite);
    }
    kept
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    rest.chain(sums).sum()
}
