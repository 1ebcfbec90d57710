//! Turns an engine's keys and rows into the caller's distances and indices.

use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::Relaxed};

use fearless_simd::Simd;

use crate::error::{Result, expect_size};
use crate::float::{NO_ROW, Real};
use crate::memory::cast_mut;
use crate::metric::{Limits, Scale};
use crate::search::Search;
use crate::simd::prefetch;
use crate::tree::KeyFault;

/// The caller's arrays. Each cell is written by one thread; relaxed atomics say so in safe Rust and
/// are plain stores.
#[derive(Clone, Copy)]
pub(crate) struct Outputs<'a, T: Real> {
    pub distances: Option<&'a [T::Cell]>,
    pub indices: Indices<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Indices<'a> {
    None,
    Narrow(&'a [AtomicI32]),
    Wide(&'a [AtomicI64]),
}

impl<'a, T: Real> Outputs<'a, T> {
    pub fn narrow(distances: &'a mut [T], indices: &'a mut [i32]) -> Self {
        Self {
            distances: Some(cast_mut(distances)),
            indices: Indices::Narrow(cast_mut(indices)),
        }
    }

    pub fn expect_cells(&self, cells: u128) -> Result<()> {
        if let Some(distances) = self.distances {
            expect_size("length of the distances", cells, distances.len())?;
        }
        let indices = match self.indices {
            Indices::None => return Ok(()),
            Indices::Narrow(indices) => indices.len(),
            Indices::Wide(indices) => indices.len(),
        };
        expect_size("length of the indices", cells, indices)
    }

    /// Writes neighbours to the cells from `start` on.
    #[inline(always)]
    pub fn write(&self, start: usize, scale: Scale, keys: &[T], rows: &[u32]) {
        if let Some(distances) = self.distances {
            let (mut cells, mut keys) = (&distances[start..][..keys.len()], keys);
            if scale == Scale::Root {
                // Four roots take one instruction, but only on their way to plain memory.
                let (cell_runs, key_runs) = (cells.as_chunks::<4>(), keys.as_chunks::<4>());
                for (cells, keys) in cell_runs.0.iter().zip(key_runs.0) {
                    let roots = std::hint::black_box(keys.map(T::root));
                    cells
                        .iter()
                        .zip(roots)
                        .for_each(|(cell, root)| root.store(cell));
                }
                (cells, keys) = (cell_runs.1, key_runs.1);
            }
            cells
                .iter()
                .zip(keys)
                .for_each(|(cell, &key)| scale.distance(key).store(cell));
        }
        self.write_indices(start, rows.iter().map(|&row| i64::from(row)));
    }

    #[inline(always)]
    fn write_indices(&self, start: usize, indices: impl Iterator<Item = i64>) {
        match self.indices {
            Indices::None => {}
            Indices::Narrow(cells) => (cells[start..].iter().zip(indices))
                .for_each(|(cell, index)| cell.store(index as i32, Relaxed)),
            Indices::Wide(cells) => (cells[start..].iter().zip(indices))
                .for_each(|(cell, index)| cell.store(index, Relaxed)),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, simd: impl Simd, cell: usize) {
        if let Some(distances) = self.distances {
            prefetch(simd, &distances[cell]);
        }
        match self.indices {
            Indices::None => {}
            Indices::Narrow(cells) => prefetch(simd, &cells[cell]),
            Indices::Wide(cells) => prefetch(simd, &cells[cell]),
        }
    }
}

/// Where the k nearest of each query go.
pub(crate) struct Answers<'a, T: Real> {
    /// Neighbours for an engine to find: one more than `width` if a point's own row is left out.
    pub k: usize,
    /// Cells in a row of the outputs.
    pub width: usize,
    pub outputs: Outputs<'a, T>,
    pub scale: Scale,
    /// The index of an empty place.
    pub missing: i64,
    /// Whether an infinite key is the caller's to refuse, after merging.
    pub keeps_overflow: bool,
}

impl<T: Real> Answers<'_, T> {
    /// Starts to load both ends of a query's row; the processor follows a longer one by itself.
    #[inline(always)]
    pub fn prefetch(&self, simd: impl Simd, search: &Search<T>, query: usize) {
        let start = search.caller_row(query) * self.width;
        self.outputs.prefetch(simd, start);
        self.outputs.prefetch(simd, start + self.width - 1);
    }

    /// Takes a query's `k` best, in order. They may end in entries that do not count: any with a
    /// row of `NO_ROW` or more, or a key above the query's limit.
    #[inline(always)]
    pub fn deliver(&self, search: &Search<T>, query: usize, keys: &[T], rows: &[u32]) {
        let (keys, rows, last) = (&keys[..self.k], &rows[..self.k], self.k - 1);
        let is_plain = self.k == self.width
            && matches!(search.limits, Limits::Shared(limit) if keys[last] <= limit)
            && keys[0] >= T::SMALLEST_NORMAL
            && keys[last] < T::INF
            && rows[last] < NO_ROW;
        match is_plain {
            true => self
                .outputs
                .write(search.caller_row(query) * self.k, self.scale, keys, rows),
            false => self.deliver_with_care(search, query, keys, rows),
        }
    }

    #[inline(never)]
    fn deliver_with_care(&self, search: &Search<T>, query: usize, keys: &[T], rows: &[u32]) {
        let row = search.caller_row(query);
        let limit = search.limits.get(row);
        let counts = |place: &usize| rows[*place] < NO_ROW && keys[*place] <= limit;
        let found = match counts(&(self.k - 1)) {
            true => self.k,
            false => (0..self.k).take_while(counts).count(),
        };
        let is_own = |&other: &u32| other as usize == row;
        let own = (self.k > self.width).then(|| rows[..found].iter().position(is_own));
        let own = own.flatten();
        let end = found.min(self.width + usize::from(own.is_some()));

        let (keys, rows, start) = (&keys[..end], &rows[..end], row * self.width);
        match search.key_fault(query, keys, rows) {
            Some(KeyFault::Overflow) if self.keeps_overflow => {}
            Some(fault) => search.refuse(query, fault),
            None => {}
        }
        let before = own.unwrap_or(end);
        self.outputs
            .write(start, self.scale, &keys[..before], &rows[..before]);
        if let Some(own) = own {
            self.outputs
                .write(start + own, self.scale, &keys[own + 1..], &rows[own + 1..]);
        }
        let filled = end - usize::from(own.is_some());
        if filled < self.width {
            self.pad(start + filled, self.width - filled);
        }
    }

    /// Whether a row of the outputs holds exactly these neighbours, and then padding.
    pub fn holds(&self, row: usize, expected: &[T::Candidate]) -> bool {
        (0..self.width).all(|place| {
            let (distance, index) = match expected.get(place) {
                Some(&found) => (self.scale.distance(T::key(found)), T::row(found).into()),
                None => (T::INF, self.missing),
            };
            let cell = row * self.width + place;
            let Outputs { distances, indices } = self.outputs;
            distances.is_none_or(|cells| T::load(&cells[cell]) == distance)
                && match indices {
                    Indices::None => true,
                    Indices::Narrow(cells) => i64::from(cells[cell].load(Relaxed)) == index,
                    Indices::Wide(cells) => cells[cell].load(Relaxed) == index,
                }
        })
    }

    fn pad(&self, start: usize, count: usize) {
        if let Some(distances) = self.outputs.distances {
            distances[start..][..count]
                .iter()
                .for_each(|cell| T::INF.store(cell));
        }
        self.outputs
            .write_indices(start, std::iter::repeat_n(self.missing, count));
    }
}
