//! The caller's output arrays, shared by the threads of one query.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use fearless_simd::Simd;

use crate::float::Real;
use crate::memory::cast_mut;
use crate::simd::prefetch;

/// Each row is written by one thread. Relaxed atomics say so in safe Rust and are plain stores.
pub(crate) struct Answers<'a, T: Real> {
    pub k: usize,
    distances: &'a [T::Cell],
    indices: &'a [AtomicI32],
}

impl<'a, T: Real> Answers<'a, T> {
    pub fn new(k: usize, distances: &'a mut [T], indices: &'a mut [i32]) -> Self {
        Self {
            k,
            distances: cast_mut(distances),
            indices: cast_mut(indices),
        }
    }

    /// Starts to load both ends of a row; the processor follows a longer one by itself.
    #[inline(always)]
    pub fn prefetch(&self, simd: impl Simd, row: usize) {
        for cell in [row * self.k, row * self.k + self.k - 1] {
            prefetch(simd, &self.distances[cell]);
            prefetch(simd, &self.indices[cell]);
        }
    }

    #[inline(always)]
    pub fn write(&self, row: usize, keys: &[T], rows: &[u32]) {
        for (cell, key) in self.distances[row * self.k..][..self.k].iter().zip(keys) {
            key.root().store(cell);
        }
        for (cell, &row) in self.indices[row * self.k..][..self.k].iter().zip(rows) {
            cell.store(row as i32, Relaxed);
        }
    }
}
