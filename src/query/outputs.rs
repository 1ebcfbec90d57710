//! The caller's arrays of distances and indices.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicI16, AtomicI32, AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::metric::{Formula, Ruler};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, FloatExt, Real};
use crate::support::memory::cast_mut;
use crate::support::simd::{prefetch, set_bits};

/// The slots that are written at once.
const RUN: usize = 4;

/// The arrays that a k-nearest search fills, each with k values for every query.
///
/// The default has neither array. A result that has no array is not stored.
pub struct Outputs<'a, T: Real> {
    // Threads write to different slots. Relaxed atomics allow that in safe Rust, as plain stores.
    distances: Distances<'a>,
    indices: Indices<'a>,
    ids: Ids<'a>,
    exponents: Option<&'a [AtomicI16]>,
    /// The type of the keys that it takes.
    float: PhantomData<T>,
}

#[derive(Clone, Copy)]
enum Distances<'a> {
    None,
    F32(&'a [AtomicU32]),
    F64(&'a [AtomicU64]),
}

#[derive(Clone, Copy)]
pub enum Indices<'a> {
    None,
    I32(&'a [AtomicI32]),
    I64(&'a [AtomicI64]),
}

/// How the indices name a point.
#[derive(Clone, Copy)]
enum Ids<'a> {
    Rows,
    From(i64),
    Listed(&'a [i64]),
}

/// A list of neighbours for each lane. Each place has `width` keys and as many rows.
pub(crate) struct LaneLists<'a, T> {
    pub width: usize,
    pub keys: &'a mut [T],
    pub rows: &'a [u32],
}

impl<T: Copy> LaneLists<'_, T> {
    #[inline(always)]
    pub fn get(&self, lane: usize, place: usize) -> (T, u32) {
        let at = place * self.width + lane;
        (self.keys[at], self.rows[at])
    }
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
            distances: Distances::None,
            indices: Indices::None,
            ids: Ids::Rows,
            exponents: None,
            float: PhantomData,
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
        let distances = match size_of::<T>() {
            4 => Distances::F32(cast_mut(distances)),
            _ => Distances::F64(cast_mut(distances)),
        };
        Self { distances, ..self }
    }

    /// Adds an array in place of the distances, for a search that
    /// [returns keys](crate::Query::return_keys). An f32 index needs it for the queries that f32
    /// cannot hold, whose keys are f64.
    pub fn f64_keys(self, keys: &'a mut [f64]) -> Self {
        let distances = Distances::F64(cast_mut(keys));
        Self { distances, ..self }
    }

    /// The same arrays, for keys of type `U`.
    #[inline(always)]
    pub(crate) fn cast<U: Real>(&self) -> Outputs<'a, U> {
        Outputs {
            distances: self.distances,
            indices: self.indices,
            ids: self.ids,
            exponents: self.exponents,
            float: PhantomData,
        }
    }

    /// Whether storing a value of type `T` may round it.
    pub(crate) fn rounds(&self) -> bool {
        size_of::<T>() > size_of::<f32>() && matches!(self.distances, Distances::F32(_))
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
        !matches!(self.distances, Distances::None)
    }

    pub(crate) fn has_exponents(&self) -> bool {
        self.exponents.is_some()
    }

    /// Checks that each array has this many slots, and can hold the index of an empty one.
    #[inline(always)]
    pub(crate) fn check(&self, slots: u128, missing: i64) -> Result<()> {
        let what = "length of the distances";
        match self.distances {
            Distances::None => {}
            Distances::F32(distances) => expect_size(what, slots, distances.len())?,
            Distances::F64(distances) => expect_size(what, slots, distances.len())?,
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

    /// Writes neighbours to the slots from `start` on, with the distances of their keys.
    #[inline(always)]
    pub(crate) fn write(&self, start: usize, ruler: Ruler, keys: &[T], rows: &[u32]) {
        debug_assert_eq!(keys.len(), rows.len());
        let run = start..start + keys.len();
        match self.distances {
            Distances::None => {}
            Distances::F32(slots) => store_distances::<T, f32>(&slots[run], ruler, keys),
            Distances::F64(slots) => store_distances::<T, f64>(&slots[run], ruler, keys),
        }
        match self.indices {
            _ if !matches!(self.ids, Ids::Rows) => self.write_ids(start, rows),
            Indices::I32(slots) if rows.len() >= RUN => in_runs(
                &slots[start..start + rows.len()],
                rows,
                #[inline(always)]
                |slots, rows| {
                    for at in 0..RUN {
                        slots[at].store(rows[at] as i32, Relaxed);
                    }
                },
            ),
            Indices::I64(slots) if rows.len() >= RUN => in_runs(
                &slots[start..start + rows.len()],
                rows,
                #[inline(always)]
                |slots, rows| {
                    for at in 0..RUN {
                        slots[at].store(rows[at].into(), Relaxed);
                    }
                },
            ),
            _ => self.write_indices(
                start,
                rows[..rows.len().min(RUN - 1)]
                    .iter()
                    .map(|&row| i64::from(row)),
            ),
        }
    }

    /// [`Self::write`] for the lists in some `lanes`, each as far as its `slots` go.
    #[inline(always)]
    pub(crate) fn write_lanes(
        &self,
        ruler: Ruler,
        lists: LaneLists<T>,
        lanes: u32,
        slots: impl Fn(usize) -> Range<usize>,
    ) {
        let LaneLists { width, keys, rows } = lists;
        if self.has_distances() && takes_roots(ruler) {
            keys.iter_mut().for_each(|key| *key = key.sqrt());
        } else if self.has_distances() {
            for lane in set_bits(lanes) {
                let keys = keys[lane..].iter_mut().step_by(width);
                (keys.take(slots(lane).len())).for_each(|key| *key = ruler.distance(*key));
            }
        }
        let runs = Runs {
            width,
            lanes,
            slots,
        };
        match self.distances {
            Distances::None => {}
            Distances::F32(into) => runs.copy(keys, into, |distance, slot| {
                (distance.widen() as f32).store(slot)
            }),
            Distances::F64(into) => {
                runs.copy(keys, into, |distance, slot| distance.widen().store(slot))
            }
        }
        match (self.indices, self.ids) {
            (Indices::None, _) => {}
            (Indices::I32(into), _) => {
                runs.copy(rows, into, |row, slot| slot.store(row as i32, Relaxed))
            }
            (Indices::I64(into), Ids::Rows) => {
                runs.copy(rows, into, |row, slot| slot.store(row.into(), Relaxed))
            }
            (Indices::I64(into), _) => runs.copy(rows, into, |row, slot| {
                slot.store(self.index_of(row), Relaxed)
            }),
        }
    }

    /// [`Self::write`] for the Euclidean keys of a call's only query. It has far less to decide.
    #[inline(always)]
    pub(crate) fn write_first(&self, keys: &[T], rows: &[u32]) {
        let roots = keys.iter().map(|key| key.sqrt().widen());
        match self.distances {
            Distances::None => {}
            Distances::F32(slots) => {
                (slots.iter().zip(roots)).for_each(|(slot, root)| (root as f32).store(slot))
            }
            Distances::F64(slots) => {
                (slots.iter().zip(roots)).for_each(|(slot, root)| root.store(slot))
            }
        }
        self.write_indices(0, rows.iter().map(|&row| row.into()));
    }

    #[inline(never)]
    fn write_ids(&self, start: usize, rows: &[u32]) {
        self.write_indices(start, rows.iter().map(|&row| self.index_of(row)));
    }

    /// Writes one neighbour as it is.
    pub(crate) fn write_one(&self, slot: usize, (value, exponent): (T, i16), row: u32) {
        self.write(slot, Ruler::IDENTITY, &[value], &[row]);
        if let Some(exponents) = self.exponents {
            exponents[slot].store(exponent, Relaxed);
        }
    }

    /// Marks `count` slots from `start` on as empty.
    pub(crate) fn pad(&self, start: usize, count: usize, missing: i64) {
        match self.distances {
            Distances::None => {}
            Distances::F32(slots) => {
                (slots[start..][..count].iter()).for_each(|slot| f32::INF.store(slot))
            }
            Distances::F64(slots) => {
                (slots[start..][..count].iter()).for_each(|slot| f64::INF.store(slot))
            }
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

    /// Makes it store each row's id in its place. The ids ascend.
    pub(crate) fn with_ids(self, ids: &'a [i64]) -> Result<Self> {
        if matches!(self.indices, Indices::I32(_)) {
            return Err(Error::argument("the type of ids", "64-bit", "32-bit"));
        }
        let ids = match *ids {
            // Without a gap in the ids, an addition saves a cache miss.
            [first, .., last] if last - first < ids.len() as i64 => Ids::From(first),
            _ => Ids::Listed(ids),
        };
        Ok(Self { ids, ..self })
    }

    /// What the indices hold for a row.
    #[inline(always)]
    pub(crate) fn index_of(&self, row: u32) -> i64 {
        match self.ids {
            Ids::Rows => row.into(),
            Ids::From(first) => first + i64::from(row),
            Ids::Listed(ids) => ids[row as usize],
        }
    }

    /// Whether a slot holds these values, as far as it has arrays.
    pub(crate) fn holds(&self, slot: usize, distance: T, index: i64) -> bool {
        let has_distance = match self.distances {
            Distances::None => true,
            Distances::F32(slots) => f32::load(&slots[slot]).widen() == distance.widen(),
            Distances::F64(slots) => f64::load(&slots[slot]) == distance.widen(),
        };
        has_distance
            && match self.indices {
                Indices::None => true,
                Indices::I32(slots) => i64::from(slots[slot].load(Relaxed)) == index,
                Indices::I64(slots) => slots[slot].load(Relaxed) == index,
            }
    }

    /// Prefetches the start of a run of slots, and its end.
    #[inline(always)]
    pub(crate) fn prefetch_run(&self, slots: Range<usize>) {
        const SLOTS_IN_A_LINE: usize = 8;
        const LINES: usize = 32;
        self.prefetch([slots.end.wrapping_sub(1)]);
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
        match self.distances {
            Distances::None => {}
            Distances::F32(distances) => each(distances, slots.clone()),
            Distances::F64(distances) => each(distances, slots.clone()),
        }
        match self.indices {
            Indices::None => {}
            Indices::I32(indices) => each(indices, slots),
            Indices::I64(indices) => each(indices, slots),
        }
    }
}

/// Where the lists in some of `width` lanes go.
struct Runs<F> {
    width: usize,
    lanes: u32,
    slots: F,
}

impl<F: Fn(usize) -> Range<usize>> Runs<F> {
    #[inline(always)]
    fn copy<V: Copy, A>(&self, values: &[V], into: &[A], store: impl Fn(V, &A)) {
        for lane in set_bits(self.lanes) {
            let places = values.chunks_exact(self.width);
            for (slot, place) in into[(self.slots)(lane)].iter().zip(places) {
                store(place[lane % self.width], slot);
            }
        }
    }
}

/// Whether a distance is just the root of its key.
#[inline(always)]
fn takes_roots(ruler: Ruler) -> bool {
    ruler.formula == Formula::Euclidean && !ruler.frame.is_scaled()
}

/// Stores the distances of some keys, as floats of type `V`.
#[inline(always)]
fn store_distances<T: Real, V: Real>(slots: &[V::Slot], ruler: Ruler, keys: &[T]) {
    let rounded = |value: T| V::narrow(value.widen());
    if takes_roots(ruler) && keys.len() >= RUN {
        in_runs(
            slots,
            keys,
            #[inline(always)]
            |slots, keys| {
                // LLVM does not vectorize a sqrt that feeds atomic stores, so the roots go through a
                // plain array.
                let mut roots = [V::ZERO; RUN];
                for at in 0..RUN {
                    roots[at] = rounded(keys[at].sqrt());
                }
                let roots = std::hint::black_box(&roots);
                for at in 0..RUN {
                    roots[at].store(&slots[at]);
                }
            },
        );
    } else {
        (slots.iter().zip(keys)).for_each(|(slot, &key)| rounded(ruler.distance(key)).store(slot));
    }
}

/// Calls `store` on runs of the slots and their values. The last run may overlap the one before.
///
/// It and its callers loop by index, since a large caller does not inline a `zip`.
#[inline(always)]
fn in_runs<A, B>(slots: &[A], values: &[B], store: impl Fn(&[A; RUN], &[B; RUN])) {
    let before_last = slots[..slots.len() - 1].as_chunks().0;
    let runs = &values.as_chunks().0[..before_last.len()];
    for run in 0..runs.len() {
        store(&before_last[run], &runs[run]);
    }
    if let (Some(slots), Some(values)) = (slots.last_chunk(), values.last_chunk()) {
        store(slots, values);
    }
}
