//! The interface between a traversal and a kind of search.
//!
//! A traversal finds hits: the points whose key is at most a query's threshold. A collector decides
//! what becomes of them. `docs/architecture.md` shows how to add one.

use super::batch::Batch;
use super::hits::HitQueue;
use super::order::QueryRef;
use super::radius::RadiusOutputs;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::tree::LEAF;

/// A kind of search. It holds what all threads share, such as the outputs.
pub(crate) trait Collect<T: Real>: Sync {
    fn requirements(&self) -> Requirements;

    /// Where the results go if this is a plain radius search, for which devices have kernels.
    fn radius_outputs(&self) -> Option<RadiusOutputs<'_, T>> {
        None
    }

    /// One thread's collector, for tiles of up to `tile_size` of the batch's queries.
    fn collector<'a>(
        &'a self,
        batch: &'a Batch<'a, T>,
        tile_size: usize,
    ) -> Result<Box<dyn Collector<T> + 'a>>;

    /// Answers a query whose keys leave the float type's range, through [`Batch::wide_within`]. Such
    /// a query goes to no collector. It is not called if the requirements have a k.
    fn collect_wide(&self, _batch: &Batch<T>, _query: usize) -> Result<()> {
        Ok(())
    }
}

/// What a kind of search asks of the traversal.
#[derive(Clone, Copy)]
pub(crate) struct Requirements {
    /// Its name in a plan, such as "a radius count".
    pub name: &'static str,
    /// If only the k nearest matter, k. The traversal then starts from a tighter threshold than the
    /// limit, and leaves it to the collector to drop the padding, whose key is infinite.
    pub k: Option<usize>,
    /// About how many hits a query has, which tells whether a batch is worth threads.
    pub expected_hits: usize,
    /// The collector's memory for each query of a tile.
    pub bytes_per_query: usize,
    /// Whether it uses the keys of its hits. If not, one that underflows inside the limit does no harm.
    pub reads_keys: bool,
    /// 2 if the call passes over its queries twice, so that this pass is half of the progress.
    pub passes: usize,
}

impl Requirements {
    /// For one pass over all points within the limit.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            k: None,
            expected_hits: 32,
            bytes_per_query: 0,
            reads_keys: false,
            passes: 1,
        }
    }
}

/// One thread's state while it searches a tile. Queries are numbered by their position in the tile.
///
/// For each tile the calls are `begin`, any number of `flush`, and `finish`. Another `begin` before
/// `finish` discards the hits so far.
pub(crate) trait Collector<T: Real> {
    /// Starts the first queries of `tile`, and returns how many it takes, at least one. The others
    /// come back as the next tile.
    fn begin(&mut self, tile: &[QueryRef]) -> Result<usize>;

    /// Empties the queue. `rows` has the rows of each leaf's points. Those that the filter drops are gone.
    ///
    /// It may lower `thresholds`: the traversal skips what cannot be below a query's (key, row).
    fn flush(
        &mut self,
        hits: &mut HitQueue<T>,
        rows: &[[u32; LEAF]],
        thresholds: &mut [T::Candidate],
    );

    /// [`Self::flush`] for single pairs, of which only those below their query's threshold are hits.
    fn take(&mut self, pairs: Pairs<T>, thresholds: &mut [T::Candidate]);

    /// Writes the results of the queries that `begin` took, unless their threshold is [`abandoned`].
    fn finish(&mut self, tile: &[QueryRef], thresholds: &[T::Candidate]);
}

/// Measured pairs of a query and a point that the filter allows.
#[derive(Clone, Copy)]
pub(crate) struct Pairs<'a, T> {
    /// Every query that has a pair, and perhaps others. It may be shorter than `queries`.
    pub involved: &'a [u32],
    pub queries: &'a [u32],
    pub keys: &'a [T],
    pub rows: &'a [u32],
}

impl<T: Real> Pairs<'_, T> {
    /// Each as (query, key, row).
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, T, u32)> {
        let pairs = self.queries.iter().zip(self.keys).zip(self.rows);
        pairs.map(|((&query, &key), &row)| (query as usize, key, row))
    }
}

/// The last threshold of a query whose hits are incomplete, and which another traversal will answer.
#[inline(always)]
pub(crate) fn abandoned<T: Real>() -> T::Candidate {
    T::INF.candidate(u32::MAX)
}
