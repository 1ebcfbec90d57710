//! The linear map under which a weighted, standardised or Mahalanobis distance is a plain norm.

use std::hash::{DefaultHasher, Hash, Hasher};

use zerocopy::IntoBytes;

/// The sums that stay in registers while a row is mixed.
const BLOCK: usize = 16;

/// Takes a row x to `mixing * (scales * (x - centre))`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LinearMap {
    /// It is subtracted first, so that an offset costs no digits. It is empty, and stands for zeros,
    /// until the index has seen a point.
    pub centre: Vec<f64>,
    pub scales: Vec<f64>,
    /// A lower triangular matrix, as a square, column by column. It is empty if columns do not mix.
    pub mixing: Vec<f64>,
}

impl LinearMap {
    pub fn scaling(scales: Vec<f64>) -> Self {
        Self {
            centre: vec![],
            scales,
            mixing: vec![],
        }
    }

    /// Whether a build of so many columns could have made it.
    pub fn is_valid(&self, columns: usize) -> bool {
        let mut values = self.centre.iter().chain(&self.scales).chain(&self.mixing);
        let mut diagonal = self.mixing.iter().step_by(columns + 1);
        self.scales.len() == columns
            && [0, columns].contains(&self.centre.len())
            && [0, columns * columns].contains(&self.mixing.len())
            && values.all(|x| x.is_finite())
            && diagonal.all(|&x| x > 0.0)
    }

    /// It leaves out the centre, which changes only the rounding. It is never 0.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.scales.as_bytes(), self.mixing.as_bytes()).hash(&mut hasher);
        hasher.finish().max(1)
    }

    #[inline(always)]
    pub fn apply(&self, row: &mut [f64]) {
        for (x, centre) in row.iter_mut().zip(&self.centre) {
            *x -= centre;
        }
        for (x, scale) in row.iter_mut().zip(&self.scales) {
            *x *= scale;
        }
        if self.mixing.is_empty() {
            return;
        }
        // From the last values down it works in place. Each sum takes the columns in descending order,
        // so it has the same bits in any vectors.
        let (columns, rest) = (row.len(), row.len() % BLOCK);
        for first in (rest..columns).step_by(BLOCK).rev() {
            let mut sums = [0.0; BLOCK];
            for column in (0..first + BLOCK).rev() {
                let factors = &self.mixing[column * columns + first..][..BLOCK];
                for (sum, factor) in sums.iter_mut().zip(factors) {
                    *sum += factor * row[column];
                }
            }
            row[first..first + BLOCK].copy_from_slice(&sums);
        }
        for last in (0..rest).rev() {
            let mut sum = 0.0;
            for column in (0..=last).rev() {
                sum += self.mixing[column * columns + last] * row[column];
            }
            row[last] = sum;
        }
    }

    /// Undoes [`apply`](Self::apply) to within rounding. A column of scale 0 gets the centre's value.
    pub fn invert(&self, row: &mut [f64]) {
        for (column, factors) in self.mixing.chunks_exact(row.len()).enumerate() {
            row[column] /= factors[column];
            let value = row[column];
            for (rest, factor) in row.iter_mut().zip(factors).skip(column + 1) {
                *rest -= factor * value;
            }
        }
        for (x, &scale) in row.iter_mut().zip(&self.scales) {
            *x = if scale == 0.0 { 0.0 } else { *x / scale };
        }
        for (x, centre) in row.iter_mut().zip(&self.centre) {
            *x += centre;
        }
    }
}
