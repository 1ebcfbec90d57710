//! The caller's arrays of distances and indices.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicI16, AtomicI32, AtomicI64, Ordering::Relaxed};

use crate::metric::Formula;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, FloatExt, Real};
use crate::support::memory::cast_mut;
use crate::support::simd::prefetch;

/// The slots that are written at once.
const RUN: usize = 4;

/// The arrays that a k-nearest search fills, each with k values for every query.
///
/// The default has neither array. A result that has no array is not stored.
pub struct Outputs<'a, T: Real> {
    // Threads write to different slots. Relaxed atomics allow that in safe Rust, as plain stores.
    distances: Option<&'a [T::Slot]>,
    indices: Indices<'a>,
    exponents: Option<&'a [AtomicI16]>,
}

#[derive(Clone, Copy)]
pub enum Indices<'a> {
    None,
    I32(&'a [AtomicI32]),
    I64(&'a [AtomicI64]),
}

/// The type of result indices: `i32` or `i64`.
pub trait RowIndex: Sized {
    #[doc(hidden)]
    fn share(indices: &mut [Self]) -> Indices<'_>;
}

impl RowIndex for i32 {
    fn share(indices: &mut [Self]) -> Indices<'_> {
        Indices::I32(cast_mut(indices))
    }
}

impl RowIndex for i64 {
    fn share(indices: &mut [Self]) -> Indices<'_> {
        Indices::I64(cast_mut(indices))
    }
}

impl<T: Real> Default for Outputs<'_, T> {
    fn default() -> Self {
        Self {
            distances: None,
            indices: Indices::None,
            exponents: None,
        }
    }
}

impl<T: Real> fmt::Debug for Outputs<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outputs").finish_non_exhaustive()
    }
}

impl<'a, T: Float> Outputs<'a, T> {
    /// Both arrays.
    pub fn new(distances: &'a mut [T], indices: &'a mut [impl RowIndex]) -> Self {
        Self::default().distances(distances).indices(indices)
    }
}

impl<'a, T: Real> Outputs<'a, T> {
    /// Adds the array of distances.
    pub fn distances(self, distances: &'a mut [T]) -> Self {
        let distances = Some(&*cast_mut(distances));
        Self { distances, ..self }
    }

    /// Adds the array of indices.
    pub fn indices(self, indices: &'a mut [impl RowIndex]) -> Self {
        let indices = RowIndex::share(indices);
        Self { indices, ..self }
    }

    /// Adds an exponent for each key of a search that [returns keys](crate::Query::return_keys): the
    /// true key is the returned one times 2 to that power. Keys of any size then come back in order.
    pub fn key_exponents(self, exponents: &'a mut [i16]) -> Self {
        exponents.fill(0);
        let exponents = Some(&*cast_mut(exponents));
        Self { exponents, ..self }
    }

    pub(crate) fn has_distances(&self) -> bool {
        self.distances.is_some()
    }

    pub(crate) fn has_exponents(&self) -> bool {
        self.exponents.is_some()
    }

    /// Checks that each array has this many slots, and can hold the index of an empty one.
    #[inline(always)]
    pub(crate) fn check(&self, slots: u128, missing: i64) -> Result<()> {
        if let Some(distances) = self.distances {
            expect_size("length of the distances", slots, distances.len())?;
        }
        if let Some(exponents) = self.exponents {
            expect_size("length of the exponents", slots, exponents.len())?;
        }
        let indices = match self.indices {
            Indices::None => return Ok(()),
            Indices::I32(_) if i32::try_from(missing).is_err() => {
                return Err(Error::argument("missing_index", "a 32-bit number", missing));
            }
            Indices::I32(indices) => indices.len(),
            Indices::I64(indices) => indices.len(),
        };
        expect_size("length of the indices", slots, indices)
    }

    /// Writes neighbours to the slots from `start` on: their distances under `formula`, or without
    /// one their keys.
    #[inline(always)]
    pub(crate) fn write(&self, start: usize, formula: Option<Formula>, keys: &[T], rows: &[u32]) {
        debug_assert_eq!(keys.len(), rows.len());
        if let Some(distances) = self.distances {
            let slots = &distances[start..start + keys.len()];
            match formula {
                Some(Formula::Euclidean) if keys.len() >= RUN => {
                    in_runs(slots, keys, |slots, keys| {
                        // LLVM does not vectorize a sqrt that feeds atomic stores, so the roots go through
                        // a plain array.
                        let roots = std::hint::black_box(keys.map(T::sqrt));
                        (slots.iter().zip(roots)).for_each(|(slot, root)| root.store(slot));
                    })
                }
                Some(formula) => (slots.iter().zip(keys))
                    .for_each(|(slot, &key)| formula.distance(key).store(slot)),
                None => (slots.iter().zip(keys)).for_each(|(slot, key)| key.store(slot)),
            }
        }
        match self.indices {
            Indices::I32(slots) if rows.len() >= RUN => {
                in_runs(&slots[start..start + rows.len()], rows, |slots, rows| {
                    (slots.iter().zip(rows))
                        .for_each(|(slot, &row)| slot.store(row as i32, Relaxed));
                })
            }
            Indices::I64(slots) if rows.len() >= RUN => {
                in_runs(&slots[start..start + rows.len()], rows, |slots, rows| {
                    (slots.iter().zip(rows))
                        .for_each(|(slot, &row)| slot.store(row.into(), Relaxed));
                })
            }
            _ => self.write_indices(
                start,
                rows[..rows.len().min(RUN - 1)]
                    .iter()
                    .map(|&row| i64::from(row)),
            ),
        }
    }

    /// Writes one neighbour as it is.
    pub(crate) fn write_one(&self, slot: usize, (value, exponent): (T, i16), row: u32) {
        self.write(slot, None, &[value], &[row]);
        if let Some(exponents) = self.exponents {
            exponents[slot].store(exponent, Relaxed);
        }
    }

    /// Marks `count` slots from `start` on as empty.
    pub(crate) fn pad(&self, start: usize, count: usize, missing: i64) {
        if let Some(distances) = self.distances {
            (distances[start..][..count].iter()).for_each(|slot| T::INF.store(slot));
        }
        self.write_indices(start, std::iter::repeat_n(missing, count));
    }

    #[inline(always)]
    fn write_indices(&self, start: usize, indices: impl Iterator<Item = i64>) {
        match self.indices {
            Indices::None => {}
            Indices::I32(slots) => (slots[start..].iter().zip(indices))
                .for_each(|(slot, index)| slot.store(index as i32, Relaxed)),
            Indices::I64(slots) => (slots[start..].iter().zip(indices))
                .for_each(|(slot, index)| slot.store(index, Relaxed)),
        }
    }

    /// Fails if the indices cannot hold ids.
    pub(crate) fn check_for_ids(&self) -> Result<()> {
        match self.indices {
            Indices::I32(_) => Err(Error::argument("the type of ids", "64-bit", "32-bit")),
            _ => Ok(()),
        }
    }

    /// Replaces each row by its id, and each negative index by `missing`. The ids ascend.
    pub(crate) fn rows_to_ids(&self, ids: &[i64], missing: i64) {
        let Indices::I64(slots) = self.indices else {
            return;
        };
        // Without a gap in the ids, an addition saves a cache miss.
        let first = ids
            .first()
            .filter(|&first| ids[ids.len() - 1] - first < ids.len() as i64);
        for slot in slots {
            let id = match (slot.load(Relaxed), first) {
                (..0, _) => missing,
                (row, Some(first)) => first + row,
                (row, None) => ids[row as usize],
            };
            slot.store(id, Relaxed);
        }
    }

    /// Whether a slot holds these values, as far as it has arrays.
    pub(crate) fn holds(&self, slot: usize, distance: T, index: i64) -> bool {
        (self.distances).is_none_or(|slots| T::load(&slots[slot]) == distance)
            && match self.indices {
                Indices::None => true,
                Indices::I32(slots) => i64::from(slots[slot].load(Relaxed)) == index,
                Indices::I64(slots) => slots[slot].load(Relaxed) == index,
            }
    }

    /// Prefetches the start of a run of slots.
    #[inline(always)]
    pub(crate) fn prefetch_run(&self, slots: Range<usize>) {
        const SLOTS_IN_A_LINE: usize = 8;
        const LINES: usize = 32;
        self.prefetch(slots.step_by(SLOTS_IN_A_LINE).take(LINES));
    }

    /// Prefetches these slots, which need not exist.
    #[inline(always)]
    pub(crate) fn prefetch(&self, slots: impl IntoIterator<Item = usize> + Clone) {
        fn each<V>(array: &[V], slots: impl IntoIterator<Item = usize>) {
            slots
                .into_iter()
                .for_each(|slot| prefetch(array.as_ptr().wrapping_add(slot)));
        }
        if let Some(distances) = self.distances {
            each(distances, slots.clone());
        }
        match self.indices {
            Indices::None => {}
            Indices::I32(indices) => each(indices, slots),
            Indices::I64(indices) => each(indices, slots),
        }
    }
}

/// Calls `store` on runs of the slots and their values. The last run may overlap the one before.
#[inline(always)]
fn in_runs<A, B>(slots: &[A], values: &[B], store: impl Fn(&[A; RUN], &[B; RUN])) {
    let before_last = slots[..slots.len() - 1].as_chunks().0;
    (before_last.iter().zip(values.as_chunks().0)).for_each(|(slots, values)| store(slots, values));
    if let (Some(slots), Some(values)) = (slots.last_chunk(), values.last_chunk()) {
        store(slots, values);
    }
}
