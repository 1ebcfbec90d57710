//! The owned result, and how threads write it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::Relaxed};

use crate::support::error::{Error, Result};
use crate::support::float::Float;
use crate::support::memory::{Array, Plain, cast, cast_mut};
use crate::support::simd::{prefetch, prefetch_start};

/// Pairs of rows, in order of `i`. Each array has an entry for each pair.
pub struct NeighborList<T> {
    /// All arrays. As one allocation, a result that is too large for memory fails as a whole.
    bytes: Array<u8>,
    pairs: usize,
    contents: Contents,
    float: PhantomData<T>,
}

/// The columns of the optional arrays, or 0 for one that is not stored.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub shifts: usize,
    pub vectors: usize,
}

// The arrays, widest type first so that each is aligned.
const I: usize = 0;
const J: usize = 1;
const DISTANCES: usize = 2;
const VECTORS: usize = 3;
const SHIFTS: usize = 4;

impl Contents {
    /// A pair's bytes in each array.
    fn sizes<T>(self) -> [usize; 5] {
        let (row, float) = (size_of::<i64>(), size_of::<T>());
        [
            row,
            row,
            float,
            self.vectors * float,
            self.shifts * size_of::<i32>(),
        ]
    }

    pub fn allocate<T>(self, pairs: u128) -> Result<NeighborList<T>> {
        let bytes = pairs.saturating_mul(self.sizes::<T>().iter().sum::<usize>() as u128);
        let allocated = usize::try_from(bytes)
            .ok()
            .and_then(|len| Array::zeroed(len).ok());
        Ok(NeighborList {
            bytes: allocated.ok_or(Error::ResultTooLarge {
                neighbors: pairs,
                bytes,
            })?,
            pairs: pairs as usize,
            contents: self,
            float: PhantomData,
        })
    }

    /// Fails if so many pairs cannot be stored. Memory that is never touched costs little.
    pub fn check_room<T>(self, pairs: u128) -> Result<()> {
        const SURELY_FITS: u128 = 1 << 20;
        match pairs <= SURELY_FITS {
            true => Ok(()),
            false => self.allocate::<T>(pairs).map(drop),
        }
    }
}

impl<T: Float> NeighborList<T> {
    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.pairs
    }

    /// Whether there is no pair.
    pub fn is_empty(&self) -> bool {
        self.pairs == 0
    }

    /// The row from which each pair's vector starts, in ascending order.
    pub fn i(&self) -> &[i64] {
        self.array(I)
    }

    /// The row at whose image it ends.
    pub fn j(&self) -> &[i64] {
        self.array(J)
    }

    /// The lengths of the vectors.
    pub fn distances(&self) -> &[T] {
        self.array(DISTANCES)
    }

    /// If there is a cell, packed rows of how many of each lattice vector lead from `j` to its image.
    pub fn shifts(&self) -> Option<&[i32]> {
        (self.contents.shifts > 0).then(|| self.array(SHIFTS))
    }

    /// If they were asked for, packed rows of `points[j] - points[i] + shifts @ cell`.
    pub fn vectors(&self) -> Option<&[T]> {
        (self.contents.vectors > 0).then(|| self.array(VECTORS))
    }

    fn array<V: Plain>(&self, number: usize) -> &[V] {
        match self.is_empty() {
            true => &[],
            false => cast(&self.bytes[self.span(number)]),
        }
    }

    fn span(&self, number: usize) -> Range<usize> {
        let sizes = self.contents.sizes::<T>();
        let start = sizes[..number].iter().sum::<usize>() * self.pairs;
        start..start + sizes[number] * self.pairs
    }

    /// The list of row r is pairs `offsets[r]` up to `offsets[r + 1]`. There must be a pair.
    pub(super) fn lists<'a>(&'a mut self, offsets: &'a [i64]) -> Lists<'a, T> {
        let spans = [I, J, DISTANCES, VECTORS, SHIFTS].map(|number| self.span(number));
        let [i, j, distances, vectors, shifts] =
            (self.bytes.get_disjoint_mut(spans)).expect("the arrays lie one after the other");
        let all = List {
            own: 0,
            contents: self.contents,
            i: cast_mut(i),
            j: cast_mut(j),
            distances: cast_mut(distances),
            vectors: cast_mut(vectors),
            shifts: cast_mut(shifts),
        };
        Lists { offsets, all }
    }
}

impl<T: Float> fmt::Debug for NeighborList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NeighborList")
            .field("i", &self.i())
            .field("j", &self.j())
            .field("shifts", &self.shifts())
            .field("distances", &self.distances())
            .field("vectors", &self.vectors())
            .finish()
    }
}

/// A result, as any thread may write it.
pub(super) struct Lists<'a, T: Float> {
    offsets: &'a [i64],
    all: List<'a, T>,
}

/// The slots of one row's pairs.
pub(super) struct List<'a, T: Float> {
    own: u32,
    contents: Contents,
    i: &'a [AtomicI64],
    j: &'a [AtomicI64],
    distances: &'a [T::Slot],
    vectors: &'a [T::Slot],
    shifts: &'a [AtomicI32],
}

impl<'a, T: Float> Lists<'a, T> {
    #[inline(always)]
    pub fn of(&self, row: u32) -> List<'a, T> {
        let all = &self.all;
        let start = self.offsets[row as usize] as usize;
        let end = self.offsets[row as usize + 1] as usize;
        let Contents { shifts, vectors } = all.contents;
        List {
            own: row,
            contents: all.contents,
            i: &all.i[start..end],
            j: &all.j[start..end],
            distances: &all.distances[start..end],
            vectors: &all.vectors[start * vectors..end * vectors],
            shifts: &all.shifts[start * shifts..end * shifts],
        }
    }

    /// Points are searched in the order of their places, so their lists lie anywhere. This starts to
    /// load the list of the `next` row, and the offset of a `later` one.
    #[inline(always)]
    pub fn prefetch(&self, next: u32, later: u32) {
        const CACHE_LINES: usize = 16;
        prefetch(&raw const self.offsets[later as usize]);
        prefetch(&raw const self.offsets[later as usize + 1]);
        let list = self.of(next);
        prefetch_start(list.i, CACHE_LINES);
        prefetch_start(list.j, CACHE_LINES);
        prefetch_start(list.distances, CACHE_LINES);
        prefetch_start(list.vectors, CACHE_LINES);
    }
}

impl<T: Float> List<'_, T> {
    #[inline(always)]
    pub fn put(&self, slot: usize, row: u32, distance: T) {
        self.i[slot].store(self.own.into(), Relaxed);
        self.j[slot].store(row.into(), Relaxed);
        distance.store(&self.distances[slot]);
    }

    /// A shift that is never put is zero.
    #[inline(always)]
    pub fn put_shift(&self, slot: usize, shift: [i32; 3]) {
        let columns = self.contents.shifts;
        let slots = &self.shifts[slot * columns..][..columns];
        for (axis, times) in shift.into_iter().enumerate() {
            if let Some(slot) = slots.get(axis) {
                slot.store(times, Relaxed);
            }
        }
    }

    #[inline(always)]
    pub fn put_vector(&self, slot: usize, vector: impl Iterator<Item = T>) {
        let columns = self.contents.vectors;
        if columns > 0 {
            for (x, slot) in vector.zip(&self.vectors[slot * columns..][..columns]) {
                x.store(slot);
            }
        }
    }
}
