//! One thread's means to search a tile: it gathers the queries, gives each a first radius, and sends
//! them through the tree by the chosen schedule.

use fearless_simd::Simd;

use super::buffers::{Buffers, Party};
use super::codes;
use super::finds::{Exclusions, Finds, Partners, Store};
use super::hits::Hits;
use super::measure::{Measure, with_measure};
use super::seed::Seeder;
use super::sieve::{Sieve, SieveRoom};
use super::walk::Walk;
use crate::error::Result;
use crate::float::Real;
use crate::memory::Array;
use crate::options::Schedule;
use crate::search::Search;
use crate::simd::{dispatch, prefetch, vectorized};
use crate::stats::Counter;
use crate::tree::{Placed, Tree};

/// The rows of a tile lie all over the input and the output, so each is asked for this much early.
pub(super) const PREFETCH_AHEAD: usize = 16;

pub(super) struct Worker<'a, T: Real> {
    search: &'a Search<'a, T>,
    schedule: Schedule,
    partners: Partners,
    coordinates: Array<T>,
    numbers: Vec<u32>,
    /// A list of queries for each level, and one for above the root.
    unsettled: Vec<u32>,
    worst: Vec<T::Candidate>,
    buffers: Buffers<T>,
    sieve_room: Option<SieveRoom>,
    hits: Hits<T>,
}

impl<'a, T: Real> Worker<'a, T> {
    pub fn bytes_per_query(tree: &Tree<T>) -> usize {
        (tree.columns + 4) * size_of::<T>()
            + SieveRoom::bytes_per_query(tree.columns)
            + Buffers::<T>::bytes_per_query(tree.levels.len())
    }

    /// A worker for tiles of up to `size` queries.
    pub fn new(
        search: &'a Search<'a, T>,
        schedule: Schedule,
        size: usize,
        partners: Partners,
    ) -> Result<Self> {
        let columns = search.tree.columns;
        let sieves = search.is_euclidean()
            && schedule != Schedule::Direct
            && codes::pay_off(search.token, columns, size);
        Ok(Self {
            search,
            schedule,
            partners,
            coordinates: Array::zeroed(size * columns)?,
            numbers: Party::numbers(size),
            unsettled: Party::numbers(size).repeat(search.tree.levels.len() + 1),
            worst: Vec::with_capacity(size),
            buffers: Buffers::new(size, search.tree.levels.len())?,
            sieve_room: sieves.then(|| SieveRoom::new(size, columns)).transpose()?,
            hits: Hits::new(),
        })
    }

    /// The last tile's worst candidates.
    pub fn worst(&self) -> &[T::Candidate] {
        &self.worst
    }

    pub fn search(&mut self, tile: &[Placed], store: Store<T>) -> Result<()> {
        dispatch!(self.search.token, simd => with_measure!(self.search, measure => {
            self.prepare(simd, measure, tile, &store);
            if !self.search.progress.is_cancelled() {
                self.walk(simd, measure, tile, store);
            }
        }));
        // A cancelled walk stops short.
        self.search.progress.check()
    }

    /// Gathers the queries and sets their first radii. The arithmetic hides the waits for memory.
    #[inline(never)]
    fn prepare<S: Simd>(
        &mut self,
        simd: S,
        measure: impl Measure<T>,
        tile: &[Placed],
        store: &Store<T>,
    ) {
        vectorized!(simd, {
            let (search, columns) = (self.search, measure.columns());
            let answers = match store {
                Store::Nearest(_, answers) => Some(*answers),
                _ => None,
            };
            let mut seeder = Seeder::new(search, answers.map_or(0, |answers| answers.k));
            let (cells, coordinates) = (search.queries.cells, &mut self.coordinates[..]);
            self.worst.resize(tile.len(), T::ZERO.candidate(0));
            let places = coordinates.chunks_exact_mut(columns).zip(&mut self.worst);
            for (position, (placed, (place, worst))) in tile.iter().zip(places).enumerate() {
                if search.progress.is_cancelled() {
                    return;
                }
                if let Some(later) = tile.get(position + PREFETCH_AHEAD) {
                    prefetch(simd, &cells[later.row() * columns]);
                    prefetch(simd, &cells[later.row() * columns + columns - 1]);
                }
                if let Some(answers) = answers {
                    answers.prefetch(simd, search, placed.row());
                }
                let query = &cells[placed.row() * columns..][..columns];
                place.copy_from_slice(query);
                *worst = seeder.first_worst(
                    simd,
                    measure,
                    query,
                    placed.home(),
                    search.limit(placed.row()),
                );
            }
            search.stats.add(
                Counter::DistancesComputed,
                (tile.len() * seeder.points()) as u64,
            );
        });
    }

    #[inline(never)]
    fn walk<S: Simd>(
        &mut self,
        simd: S,
        measure: impl Measure<T>,
        tile: &[Placed],
        mut store: Store<T>,
    ) {
        vectorized!(simd, {
            let search = self.search;
            let own_rows: Vec<_> = match self.partners {
                Partners::All => vec![],
                _ => tile
                    .iter()
                    .map(|placed| search.caller_row(placed.row()) as u32)
                    .collect(),
            };
            // Padding passes an infinite limit. Only a best list sorts it out by itself.
            let meets_padding = !matches!(store, Store::Nearest(..))
                && self.worst.iter().any(|&worst| T::key(worst) == T::INF);
            let excludes = search.mask.is_some() || !own_rows.is_empty() || meets_padding;
            let finds = Finds {
                worst: &mut self.worst,
                hits: &mut self.hits,
                store: store.reborrow(),
                exclusions: excludes.then_some(Exclusions {
                    mask: search.mask,
                    partners: self.partners,
                    own_rows: &own_rows,
                }),
                rows: search.tree.rows.as_chunks().0,
            };
            let coordinates = &self.coordinates[..tile.len() * measure.columns()];
            let mut walk = Walk::new(
                simd,
                measure,
                search,
                tile,
                coordinates,
                &self.numbers,
                finds,
            );
            let mut levels = self.buffers.levels();
            walk.sieve = self.sieve_room.as_mut().map(Sieve::new);
            match self.schedule {
                Schedule::Scan => walk.scan(&mut levels[0]),
                Schedule::Direct => {
                    for query in 0..tile.len() {
                        walk.climb(query..query + 1, &mut levels, &mut self.unsettled);
                    }
                }
                _ => _ = walk.climb(0..tile.len(), &mut levels, &mut self.unsettled),
            }
            search.stats.add(Counter::BoxesTested, walk.boxes_tested);
            search
                .stats
                .add(Counter::DistancesComputed, walk.distances_computed);
        });
    }
}
