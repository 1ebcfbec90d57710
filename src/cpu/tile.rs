//! One thread's means to search a tile: it gathers the queries and picks the code that measures them.

use fearless_simd::Simd;

use super::finds::{Exclusions, Finds, Partners, Store};
use super::general::General;
use super::hits::Hits;
use super::measure::{Euclidean, Measure};
use super::seed;
use super::walk::{Buffers, Walk};
use crate::error::Result;
use crate::float::{NO_ROW, Real};
use crate::memory::Array;
use crate::options::Schedule;
use crate::search::Search;
use crate::simd::{dispatch, prefetch, vectorized};
use crate::stats::Counter;
use crate::tree::{Placed, Tree};

pub(super) struct Worker<'a, T: Real> {
    search: &'a Search<'a, T>,
    schedule: Schedule,
    partners: Partners,
    coordinates: Array<T>,
    everyone: Vec<u32>,
    worst: Vec<T::Candidate>,
    buffers: Buffers<T>,
    hits: Hits<T>,
}

impl<'a, T: Real> Worker<'a, T> {
    pub fn bytes_per_query(tree: &Tree<T>) -> usize {
        (tree.columns + 4) * size_of::<T>() + Buffers::<T>::bytes_per_query(tree.levels.len())
    }

    /// A worker for tiles of up to `size` queries.
    pub fn new(
        search: &'a Search<'a, T>,
        schedule: Schedule,
        size: usize,
        partners: Partners,
    ) -> Result<Self> {
        Ok(Self {
            search,
            schedule,
            partners,
            coordinates: Array::zeroed(size * search.tree.columns)?,
            everyone: (0..size as u32).collect(),
            worst: Vec::with_capacity(size),
            buffers: Buffers::new(size, search.tree.levels.len())?,
            hits: Hits::new(),
        })
    }

    /// The last tile's worst candidates.
    pub fn worst(&self) -> &[T::Candidate] {
        &self.worst
    }

    pub fn search(&mut self, tile: &[Placed], store: Store<T>) -> Result<()> {
        let Search {
            tree, norm, token, ..
        } = *self.search;
        dispatch!(token, simd => match tree.columns {
            _ if !self.search.is_euclidean() => self.search_with(simd, General::new(tree, norm), tile, store),
            2 => self.search_with(simd, Euclidean::<2>(2), tile, store),
            3 => self.search_with(simd, Euclidean::<3>(3), tile, store),
            columns => self.search_with(simd, Euclidean::<0>(columns), tile, store),
        });
        // A cancelled walk stops short.
        self.search.progress.check()
    }

    #[inline(never)]
    fn search_with<S: Simd>(
        &mut self,
        simd: S,
        measure: impl Measure<T>,
        tile: &[Placed],
        mut store: Store<T>,
    ) {
        vectorized!(simd, {
            let (search, columns) = (self.search, measure.columns());
            let coordinates = &mut self.coordinates[..tile.len() * columns];
            for placed in tile {
                prefetch(simd, &search.queries.cells[placed.row() * columns]);
            }
            for (placed, query) in tile.iter().zip(coordinates.chunks_exact_mut(columns)) {
                query.copy_from_slice(&search.queries.cells[placed.row() * columns..][..columns]);
            }

            let (mut is_open, mut own_rows) = (false, vec![]);
            self.worst.clear();
            self.worst.extend(tile.iter().map(|placed| {
                let limit = search.limit(placed.row());
                is_open |= limit == T::INF;
                // No point beats row 0 at key 0.
                if limit < T::ZERO {
                    T::ZERO.candidate(0)
                } else {
                    limit.candidate(NO_ROW)
                }
            }));
            if self.partners != Partners::All {
                own_rows.extend(
                    tile.iter()
                        .map(|placed| search.caller_row(placed.row()) as u32),
                );
            }
            let k = match &store {
                Store::Nearest(best) => Some(best.k()),
                _ => None,
            };
            // Padding passes an infinite limit. Only a best list sorts it out by itself.
            let excludes =
                search.mask.is_some() || !own_rows.is_empty() || (is_open && k.is_none());
            let finds = Finds {
                worst: &mut self.worst,
                hits: &mut self.hits,
                store: match &mut store {
                    Store::Nearest(best) => Store::Nearest(best),
                    Store::Counts(counts) => Store::Counts(counts),
                    Store::Lists { places, next } => Store::Lists { places, next },
                },
                exclusions: excludes.then_some(Exclusions {
                    mask: search.mask,
                    partners: self.partners,
                    own_rows: &own_rows,
                }),
                rows: search.tree.rows.as_chunks().0,
            };

            let mut walk = Walk::new(simd, measure, search, tile, coordinates, finds);
            if let Some(k) = k.filter(|_| !excludes) {
                walk.narrow(k, seed::span(k, search.tree.leaves()));
            }
            let everyone = &self.everyone[..tile.len()];
            match self.schedule {
                Schedule::Scan => walk.scan(everyone),
                Schedule::Direct => walk.climb(everyone.chunks(1), &mut self.buffers),
                _ => walk.climb(everyone.chunks(tile.len()), &mut self.buffers),
            }
            search.stats.add(Counter::BoxesTested, walk.boxes_tested);
            search
                .stats
                .add(Counter::DistancesComputed, walk.distances_computed);
        });
    }
}
