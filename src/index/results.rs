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

impl<T: Float> RadiusNeighbors<T> {
    /// `counts` is 0 and then each query's count. It becomes the offsets.
    pub(super) fn allocate(mut counts: Array<i64>, has_distances: bool) -> Result<Self> {
        let mut neighbors = 0u128;
        for count in counts.iter_mut() {
            neighbors += *count as u128;
            *count = neighbors as i64;
        }
        let each = size_of::<i64>() + usize::from(has_distances) * size_of::<T>();
        let bytes = neighbors * each as u128;
        let words = usize::try_from(bytes.div_ceil(size_of::<i64>() as u128)).ok();
        let slots = words.and_then(|words| Array::zeroed(words).ok());
        Ok(Self {
            offsets: counts,
            slots: slots.ok_or(Error::ResultTooLarge { neighbors, bytes })?,
            has_distances,
            float: std::marker::PhantomData,
        })
    }

    pub(super) fn outputs(&mut self) -> (&[i64], Outputs<'_, T>) {
        let total = self.indices().len();
        let (indices, distances) = self.slots.split_at_mut(total);
        let outputs = Outputs::default().indices(indices);
        match self.has_distances {
            true => (
                &self.offsets,
                outputs.distances(&mut cast_mut(distances)[..total]),
            ),
            false => (&self.offsets, outputs),
        }
    }

    pub(super) fn indices_mut(&mut self) -> &mut [i64] {
        let total = self.indices().len();
        &mut self.slots[..total]
    }

    /// The number of queries.
    pub fn queries(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where each query's list starts, and where the last ends.
    pub fn offsets(&self) -> &[i64] {
        &self.offsets
    }

    /// The rows of all neighbours.
    pub fn indices(&self) -> &[i64] {
        &self.slots[..self.offsets[self.queries()] as usize]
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
