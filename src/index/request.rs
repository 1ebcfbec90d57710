//! What every kind of query shares: its terms, their checks, and the slabs that engines are given.

use super::Index;
use crate::error::{Error, Result, expect_size};
use crate::float::Float;
use crate::matrix::{Matrix, Strided};
use crate::memory::Array;
use crate::metric::{Limits, Norm, Radii, Scale};
use crate::parallel::{self, Threads};
use crate::progress::Progress;
use crate::search::{FirstFault, Search};
use crate::space::Role;
use crate::stats::{Counter, LapTimer, Stats};
use crate::tree::Tree;

/// Queries that are not packed rows in the tree's coordinates are converted this much at a time.
const SLAB_BYTES: usize = 32 << 20;
/// Cells below which converting does not repay a thread.
const GRAIN: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(crate) enum Queries<'a, T: Float> {
    Given(Strided<'a, T>),
    /// The index's own points.
    Own,
    /// The points of any index in the same space, exactly as it holds them.
    PointsOf(&'a Index<T>),
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a, T: Float> {
    pub queries: Queries<'a, T>,
    pub norm: Norm,
    /// For each point, non-zero to leave it out.
    pub mask: Option<&'a [u8]>,
    /// 0 takes the index's setting.
    pub threads: usize,
    /// Added to the rows that errors name.
    pub row_offset: usize,
    pub progress: Option<&'a Progress>,
}

impl<'a, T: Float> Request<'a, T> {
    pub fn new(queries: Queries<'a, T>) -> Self {
        Self {
            queries,
            norm: Norm::Euclidean,
            mask: None,
            threads: 0,
            row_offset: 0,
            progress: None,
        }
    }
}

impl<T: Float> Index<T> {
    /// Checks a request against the index, and gives its number of queries.
    pub(crate) fn check(&self, request: &Request<T>) -> Result<usize> {
        if let Some(mask) = request.mask {
            expect_size("length of the mask", self.points() as u128, mask.len())?;
        }
        match request.queries {
            Queries::Given(queries) => {
                expect_size(
                    "columns of the queries",
                    self.columns() as u128,
                    queries.columns,
                )?;
                Ok(queries.rows)
            }
            Queries::Own => Ok(self.points()),
            Queries::PointsOf(other) if other.tree.space != self.tree.space => Err(
                Error::argument("the metric and box of both indexes", "the same", "two"),
            ),
            Queries::PointsOf(other) => {
                expect_size(
                    "columns of the queries",
                    self.columns() as u128,
                    other.columns(),
                )?;
                Ok(other.points())
            }
        }
    }

    pub(super) fn limits<'a>(
        &self,
        radii: Radii<'a>,
        queries: usize,
        scale: Scale,
        strict: bool,
    ) -> Result<Limits<'a, T>> {
        if let Radii::Each(radii) = radii {
            expect_size(
                "radii or bounds, one for each query",
                queries as u128,
                radii.len(),
            )?;
        }
        Limits::new(radii, scale, strict)
    }

    /// Runs a call of `queries` queries with counters of its own, which then join the index's.
    pub(super) fn counted<R>(
        &self,
        queries: usize,
        call: impl FnOnce(&Stats) -> Result<R>,
    ) -> Result<(R, Stats)> {
        let (stats, mut timer) = (Stats::default(), LapTimer::start());
        let outcome = call(&stats);
        stats.add(
            Counter::Queries,
            if outcome.is_ok() { queries as u64 } else { 0 },
        );
        timer.lap(&stats, Counter::Execution);
        self.stats.absorb(&stats);
        Ok((outcome?, stats))
    }

    /// Hands `run` the queries of a checked request, as packed slabs in the tree's coordinates.
    pub(super) fn in_slabs(
        &self,
        request: &Request<T>,
        limits: Limits<T>,
        stats: &Stats,
        run: &mut dyn FnMut(&Search<T>) -> Result<()>,
    ) -> Result<()> {
        let (unwatched, faults) = (Progress::default(), FirstFault::default());
        let columns = self.tree.columns;
        let search = Search {
            tree: &self.tree,
            queries: Matrix::new(&[], 0, columns)?,
            first: 0,
            own: matches!(request.queries, Queries::Own),
            rows: match request.queries {
                Queries::Given(_) => None,
                _ => Some(&self.source(request).rows),
            },
            row_offset: request.row_offset,
            norm: request.norm,
            limits,
            mask: request.mask,
            threads: if request.threads == 0 {
                self.threads
            } else {
                Threads(request.threads)
            },
            token: self.token,
            progress: request.progress.unwrap_or(&unwatched),
            is_trial: false,
            stats,
            faults: &faults,
        };
        let mut run_checked = |slab: Search<T>| {
            slab.progress.check()?;
            run(&slab)?;
            faults.check::<T>()
        };
        let rows = match request.queries {
            Queries::Given(given) => match self.tree.space.borrow(given) {
                Some(queries) => return run_checked(Search { queries, ..search }),
                None if given.rows == 0 => return run_checked(search),
                None => given.rows,
            },
            _ => self.source(request).points,
        };
        let slab_rows = SLAB_BYTES / size_of::<T>() / columns;
        let mut scratch = Array::zeroed(slab_rows.min(rows) * columns)?;
        for first in (0..rows).step_by(slab_rows) {
            let (count, mut timer) = (slab_rows.min(rows - first), LapTimer::start());
            let cells = &mut scratch[..count * columns];
            self.convert(request, first, cells, search.threads)?;
            timer.lap(stats, Counter::BatchIndexing);
            let queries = Matrix::new(cells, count, columns)?;
            run_checked(Search {
                queries,
                first,
                ..search
            })?;
        }
        Ok(())
    }

    /// The tree whose points are the queries, unless they are given.
    fn source<'a>(&'a self, request: &Request<'a, T>) -> &'a Tree<T> {
        match request.queries {
            Queries::PointsOf(other) => &other.tree,
            _ => &self.tree,
        }
    }

    fn convert(
        &self,
        request: &Request<T>,
        first: usize,
        into: &mut [T],
        threads: Threads,
    ) -> Result<()> {
        let columns = self.tree.columns;
        let threads = if into.len() <= GRAIN {
            1
        } else {
            threads.count()
        };
        let share = parallel::share(into.len() / columns, threads, GRAIN / columns);
        let outcomes = parallel::map(
            threads,
            into.chunks_mut(share * columns).enumerate(),
            |(job, into)| {
                let first = first + job * share;
                let Queries::Given(given) = request.queries else {
                    for (position, query) in (first..).zip(into.chunks_exact_mut(columns)) {
                        query
                            .iter_mut()
                            .zip(self.source(request).point(position))
                            .for_each(|(cell, x)| *cell = x);
                    }
                    return Ok(());
                };
                let band = given.band(first, into.len() / columns);
                self.tree
                    .space
                    .convert(band, Role::Queries, request.row_offset + first, into)
            },
        );
        outcomes.into_iter().collect()
    }
}
