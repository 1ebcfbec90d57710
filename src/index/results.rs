//! The owned results of searches.

use std::borrow::Cow;

use crate::query::Outputs;
use crate::support::error::{Error, Result};
use crate::support::float::Float;
use crate::support::memory::result_vec;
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
    pub(crate) fn allocate(queries: usize, k: usize) -> Result<Self> {
        let neighbors = queries as u128 * k as u128;
        let bytes = neighbors.saturating_mul((size_of::<T>() + size_of::<i64>()) as u128);
        let allocated = usize::try_from(neighbors).ok().and_then(|slots| {
            Some(Self {
                k,
                distances: result_vec(slots).ok()?,
                indices: result_vec(slots).ok()?,
            })
        });
        allocated.ok_or(Error::ResultTooLarge { neighbors, bytes })
    }

    pub(crate) fn parts_mut(&mut self) -> (&mut [T], &mut [i64]) {
        (&mut self.distances, &mut self.indices)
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
