//! A small array that starts on a cache line, and whose length changes with every packet.

use std::ops::{Deref, DerefMut};

const CACHE_LINE: usize = 64;

#[derive(Default)]
pub(super) struct Scratch<T> {
    values: Vec<T>,
    start: usize,
    end: usize,
}

impl<T: Copy + Default> Scratch<T> {
    pub fn zeroed(len: usize) -> Self {
        let values = vec![T::default(); len + CACHE_LINE];
        let start = values.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE);
        let end = start + len;
        Self { values, start, end }
    }

    /// Gives it a new length and unspecified values.
    #[inline(always)]
    pub fn resize(&mut self, len: usize) {
        if self.start + len > self.values.len() {
            self.grow(len);
        }
        self.end = self.start + len;
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        *self = Self::zeroed(2 * len);
    }
}

impl<T> Deref for Scratch<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values[self.start..self.end]
    }
}

impl<T> DerefMut for Scratch<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..self.end]
    }
}
