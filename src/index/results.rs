//! The owned results of searches.

use std::borrow::Cow;
use std::fmt;

use crate::query::Outputs;
use crate::support::error::{Error, Result};
use crate::support::float::Float;
use crate::support::memory::{Array, cast, cast_mut, zeroed_vec};
use crate::support::stats::Stats;

/// What one call did.
#[derive(Debug, Default)]
pub struct Report {
    pub(super) backend: Cow<'static, str>,
    pub(super) stats: Stats,
}

impl Report {
    /// What answered the queries, named as in a [`Plan`](crate::Plan). The wording may change.
    pub fn backend(&self) -> &str {
        &self.backend
    }

    /// The counters of this call alone.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }
}

/// The k nearest points of each query, as two packed tables with a row for each query.
#[derive(Clone, Debug, PartialEq)]
pub struct NearestNeighbors<T> {
    k: usize,
    distances: Vec<T>,
    indices: Vec<i64>,
}

impl<T: Float> NearestNeighbors<T> {
    pub(super) fn allocate(queries: usize, k: usize) -> Result<Self> {
        let neighbors = queries as u128 * k as u128;
        let bytes = neighbors.saturating_mul((size_of::<T>() + size_of::<i64>()) as u128);
        let allocated = usize::try_from(neighbors).ok().and_then(|slots| {
            Some(Self {
                k,
                distances: zeroed_vec(slots).ok()?,
                indices: zeroed_vec(slots).ok()?,
            })
        });
        allocated.ok_or(Error::ResultTooLarge { neighbors, bytes })
    }

    pub(super) fn outputs(&mut self) -> Outputs<'_, T> {
        Outputs::new(&mut self.distances, &mut self.indices)
    }

    /// The number of queries.
    pub fn queries(&self) -> usize {
        self.indices.len() / self.k
    }

    /// The slots of each query.
    pub fn k(&self) -> usize {
        self.k
    }

    /// All distances. An empty slot holds infinity.
    pub fn distances(&self) -> &[T] {
        &self.distances
    }

    /// The rows of all neighbours. An empty slot holds the query's missing index.
    pub fn indices(&self) -> &[i64] {
        &self.indices
    }

    /// One query's neighbours as (row, distance), nearest first, without the empty slots.
    ///
    /// # Panics
    /// If there is no such query.
    pub fn neighbors(&self, query: usize) -> impl Iterator<Item = (usize, T)> {
        let slots = query * self.k..(query + 1) * self.k;
        let rows = self.indices[slots.clone()].iter().map(|&row| row as usize);
        let pairs = rows.zip(self.distances[slots].iter().copied());
        pairs.take_while(|&(_, distance)| distance < T::INF)
    }

    /// The distances and the indices, without a copy.
    pub fn into_parts(self) -> (Vec<T>, Vec<i64>) {
        (self.distances, self.indices)
    }
}

/// The points within a radius of each query, as one list after the other.
///
/// The neighbours of query i are slots `offsets[i]` up to `offsets[i + 1]` of the other two arrays.
pub struct RadiusNeighbors<T> {
    offsets: Array<i64>,
    /// The indices and then the distances. As one allocation, a result that is too large for memory
    /// fails as a whole.
    slots: Array<i64>,
    has_distances: bool,
    float: std::marker::PhantomData<T>,
}

/// The result for no queries, which a search can [fill](crate::Query::list_into).
impl<T> Default for RadiusNeighbors<T> {
    fn default() -> Self {
        Self {
            offsets: Array::default(),
            slots: Array::default(),
            has_distances: false,
            float: std::marker::PhantomData,
        }
    }
}

impl<T: Float> RadiusNeighbors<T> {
    /// Starts anew, and returns a count of 0 for each query. [`Self::allocate`] must follow.
    #[inline]
    pub(super) fn counts(&mut self, queries: usize) -> Result<&mut [i64]> {
        let is_new = self.offsets.is_empty();
        self.offsets.reuse(queries.saturating_add(1))?;
        if !is_new {
            self.offsets.fill(0);
        }
        Ok(&mut self.offsets[1..])
    }

    /// Turns the counts into offsets, and makes room for the neighbours.
    #[inline]
    pub(super) fn allocate(&mut self, has_distances: bool) -> Result<()> {
        let mut neighbors = 0u128;
        for count in self.offsets.iter_mut() {
            neighbors += *count as u128;
            *count = neighbors as i64;
        }
        let each = size_of::<i64>() + usize::from(has_distances) * size_of::<T>();
        let bytes = neighbors * each as u128;
        let words = usize::try_from(bytes.div_ceil(size_of::<i64>() as u128));
        self.has_distances = has_distances;
        match words.is_ok_and(|words| self.slots.reuse(words).is_ok()) {
            true => Ok(()),
            false => Err(Error::ResultTooLarge { neighbors, bytes }),
        }
    }

    #[inline]
    pub(super) fn outputs(&mut self) -> (&[i64], Outputs<'_, T>) {
        let offsets = &self.offsets[..];
        let total = offsets[offsets.len() - 1] as usize;
        let (indices, distances) = self.slots.split_at_mut(total);
        let outputs = Outputs::default().indices(indices);
        match self.has_distances {
            true => (
                offsets,
                outputs.distances(&mut cast_mut(distances)[..total]),
            ),
            false => (offsets, outputs),
        }
    }

    pub(super) fn indices_mut(&mut self) -> &mut [i64] {
        let total = self.indices().len();
        &mut self.slots[..total]
    }

    /// The number of queries.
    pub fn queries(&self) -> usize {
        self.offsets().len() - 1
    }

    /// Where each query's list starts, and where the last ends.
    pub fn offsets(&self) -> &[i64] {
        if self.offsets.is_empty() {
            &[0]
        } else {
            &self.offsets
        }
    }

    /// The rows of all neighbours.
    pub fn indices(&self) -> &[i64] {
        &self.slots[..self.offsets()[self.queries()] as usize]
    }

    /// Their distances, unless the search stored none.
    pub fn distances(&self) -> Option<&[T]> {
        let total = self.indices().len();
        (self.has_distances).then(|| &cast(&self.slots[total..])[..total])
    }

    /// One query's rows, and their distances unless the search stored none.
    ///
    /// # Panics
    /// If there is no such query.
    pub fn neighbors(&self, query: usize) -> (&[i64], Option<&[T]>) {
        let slots = self.offsets[query] as usize..self.offsets[query + 1] as usize;
        let distances = self.distances().map(|distances| &distances[slots.clone()]);
        (&self.indices()[slots], distances)
    }
}

impl<T: Float> fmt::Debug for RadiusNeighbors<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RadiusNeighbors")
            .field("offsets", &self.offsets())
            .field("indices", &self.indices())
            .field("distances", &self.distances())
            .finish()
    }
}
