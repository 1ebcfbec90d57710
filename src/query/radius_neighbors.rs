//! The owned result of a radius search.

use std::fmt;

use super::outputs::Outputs;
use crate::support::error::{Error, Result};
use crate::support::float::Float;
use crate::support::memory::{Array, cast, cast_mut};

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
    pub(crate) fn counts(&mut self, queries: usize) -> Result<&mut [i64]> {
        let is_new = self.offsets.is_empty();
        self.offsets.reuse(queries.saturating_add(1))?;
        if !is_new {
            self.offsets.fill(0);
        }
        Ok(&mut self.offsets[1..])
    }

    /// The size of a listed neighbour.
    pub(crate) fn bytes_of_one(has_distances: bool) -> usize {
        size_of::<i64>() + usize::from(has_distances) * size_of::<T>()
    }

    /// Turns the counts into offsets, and makes room for the neighbours.
    #[inline]
    pub(crate) fn allocate(&mut self, has_distances: bool) -> Result<()> {
        let mut neighbors = 0u128;
        for count in self.offsets.iter_mut() {
            neighbors += *count as u128;
            *count = neighbors as i64;
        }
        let bytes = neighbors * Self::bytes_of_one(has_distances) as u128;
        let words = usize::try_from(bytes.div_ceil(size_of::<i64>() as u128));
        self.has_distances = has_distances;
        match words.is_ok_and(|words| self.slots.reuse(words).is_ok()) {
            true => Ok(()),
            false => Err(Error::ResultTooLarge { neighbors, bytes }),
        }
    }

    #[inline]
    pub(crate) fn outputs(&mut self) -> (&[i64], Outputs<'_, T>) {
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

    pub(crate) fn indices_mut(&mut self) -> &mut [i64] {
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
