//! One thread's share of a query: it takes tiles from their coordinates to their answers.

use fearless_simd::Simd;

use super::best::{Best, Sorted};
use super::hits::Hits;
use super::walk::{Buffers, Walk};
use super::{Job, radius};
use crate::error::Result;
use crate::float::Real;
use crate::memory::Array;
use crate::options::Schedule;
use crate::report::Work;
use crate::simd::{prefetch, vectorized};
use crate::tree::{KeyFault, LEAF, Placed};

pub(super) struct Worker<'a, T: Real> {
    job: &'a Job<'a, T>,
    coordinates: Array<T>,
    everyone: Vec<u32>,
    near_keys: Array<[T; LEAF]>,
    buffers: Buffers<T>,
    hits: Hits<T>,
    best: Best<T>,
    sorted: Sorted<T>,
    pub work: Work,
    pub fault: Option<KeyFault>,
}

impl<'a, T: Real> Worker<'a, T> {
    pub fn bytes_per_query(job: &Job<T>) -> usize {
        job.tree.columns * size_of::<T>()
            + Buffers::<T>::bytes_per_query(job.tree.levels.len())
            + Best::<T>::bytes_per_query(job.answers.k)
    }

    /// A worker for tiles of up to `size` queries.
    pub fn new(job: &'a Job<'a, T>, size: usize) -> Result<Self> {
        let (tree, k) = (job.tree, job.answers.k);
        Ok(Self {
            job,
            coordinates: Array::zeroed(size * tree.columns)?,
            everyone: (0..size as u32).collect(),
            near_keys: Array::zeroed(radius::span(k, tree.leaves()))?,
            buffers: Buffers::new(size, tree.levels.len())?,
            hits: Hits::new(),
            best: Best::new(size, k)?,
            sorted: Sorted::new(k)?,
            work: Work::default(),
            fault: None,
        })
    }

    /// Answers a tile of the slab that starts at row `first`.
    #[inline(always)]
    pub fn answer<S: Simd>(&mut self, simd: S, tile: &[Placed], first: usize) {
        match self.job.tree.columns {
            2 => self.answer_with::<S, 2>(simd, tile, first),
            3 => self.answer_with::<S, 3>(simd, tile, first),
            _ => self.answer_with::<S, 0>(simd, tile, first),
        }
    }

    #[inline(never)]
    fn answer_with<S: Simd, const COLUMNS: usize>(
        &mut self,
        simd: S,
        tile: &[Placed],
        first: usize,
    ) {
        vectorized!(simd, {
            let Job { tree, queries, .. } = *self.job;
            let columns = if COLUMNS == 0 { tree.columns } else { COLUMNS };
            let coordinates = &mut self.coordinates[..tile.len() * columns];
            for placed in tile {
                prefetch(simd, &queries.cells[(first + placed.row()) * columns]);
            }
            for (placed, query) in tile.iter().zip(coordinates.chunks_exact_mut(columns)) {
                query
                    .copy_from_slice(&queries.cells[(first + placed.row()) * columns..][..columns]);
            }

            self.best.reset(tile.len());
            let (hits, best) = (&mut self.hits, &mut self.best);
            let mut walk = Walk::<S, T, COLUMNS>::new(simd, tree, tile, coordinates, hits, best);
            if !self.near_keys.is_empty() {
                walk.narrow(self.job.answers.k, &mut self.near_keys);
            }
            match self.job.schedule {
                Schedule::Scan => walk.scan(&self.everyone[..tile.len()]),
                _ => walk.climb(&self.everyone[..tile.len()], &mut self.buffers),
            }
            self.work += walk.work;
        });
        self.deliver(simd, tile, first);
    }

    #[inline(never)]
    fn deliver(&mut self, simd: impl Simd, tile: &[Placed], first: usize) {
        // The rows of a tile lie all over the output, so each write would wait for memory.
        const AHEAD: usize = 12;
        let Job { tree, answers, .. } = self.job;
        let coordinates = &self.coordinates[..];
        vectorized!(simd, {
            self.best.finish(
                &mut self.sorted,
                #[inline(always)]
                |query, keys, rows| {
                    if let Some(later) = tile.get(query + AHEAD) {
                        answers.prefetch(simd, first + later.row());
                    }
                    let row = first + tile[query].row();
                    let query = &coordinates[query * tree.columns..][..tree.columns];
                    if let Some(fault) = tree.key_fault(row, query, keys, rows) {
                        self.fault = KeyFault::first(self.fault, Some(fault));
                    }
                    answers.write(row, keys, rows);
                },
            );
        });
    }
}
