//! A few queries side by side, so that a vector holds a value for each query.

use super::batch::Batch;
use crate::metric::Limits;
use crate::support::float::Real;
use crate::support::simd::MAX_LANES;

/// A query in each of the first `len` lanes. The others hold anything.
#[derive(Clone)]
pub(crate) struct LaneQueries<T> {
    pub len: usize,
    /// Their rows in the batch, and in the caller's arrays.
    pub numbers: [usize; MAX_LANES],
    pub rows: [usize; MAX_LANES],
    pub limits: [T; MAX_LANES],
}

impl<T: Real> LaneQueries<T> {
    pub const NONE: Self = Self {
        len: 0,
        numbers: [0; MAX_LANES],
        rows: [0; MAX_LANES],
        limits: [T::ZERO; MAX_LANES],
    };

    /// Replaces them by the queries in these rows of the batch.
    #[inline(always)]
    pub fn fill(&mut self, batch: &Batch<T>, numbers: impl ExactSizeIterator<Item = usize>) {
        self.len = numbers.len();
        for ((slot, row), number) in self.numbers.iter_mut().zip(&mut self.rows).zip(numbers) {
            *slot = number;
            *row = batch.caller_row(number);
        }
        match batch.context.limits {
            Limits::Shared(limit, _) => self.limits.fill(limit),
            limits => {
                (0..self.len).for_each(|lane| self.limits[lane] = limits.get(self.rows[lane]))
            }
        }
    }

    /// A bit for each lane that has a query.
    #[inline(always)]
    pub fn lanes(&self) -> u32 {
        (1 << self.len) - 1
    }
}
