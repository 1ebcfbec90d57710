//! The CPU engine: order the queries, cut them into tiles, and give the tiles to threads.

mod best;
mod hits;
mod measure;
mod radius;
mod tile;
mod walk;

use std::time::Instant;

use crate::answers::Answers;
use crate::error::Result;
use crate::float::Real;
use crate::matrix::Matrix;
use crate::options::Schedule;
use crate::parallel;
use crate::report::Report;
use crate::simd::{Token, dispatch};
use crate::tree::{KeyFault, Order, Tree};
use tile::Worker;

/// Queries that are ordered at once, at 16 bytes each.
pub(crate) const SLAB: usize = 1 << 23;
/// What the tiles of all threads may take together.
const TILE_MEMORY: usize = 96 << 20;

pub(crate) struct Job<'a, T: Real> {
    pub tree: &'a Tree<T>,
    pub queries: Matrix<'a, T>,
    pub answers: Answers<'a, T>,
    pub schedule: Schedule,
    pub threads: usize,
    pub token: Token,
}

impl<T: Real> Job<'_, T> {
    pub fn run(&self) -> Result<Report> {
        self.run_in_slabs(SLAB)
    }

    pub fn run_in_slabs(&self, slab_rows: usize) -> Result<Report> {
        let mut report = Report::default();
        let mut order = Order::new(slab_rows.min(self.queries.rows))?;
        for first in (0..self.queries.rows).step_by(slab_rows) {
            let slab = self.queries.band(first, slab_rows);
            let start = Instant::now();
            let placed = order.arrange(self.tree, slab, first, self.threads)?;
            report.ordering += start.elapsed();

            let size = self.tile_size(slab.rows);
            let outcomes = parallel::workers(self.threads, placed.chunks(size), |tiles| {
                let mut worker = Worker::new(self, size)?;
                for tile in tiles {
                    dispatch!(self.token, simd => worker.answer(simd, tile, first));
                }
                Ok((worker.work, worker.fault))
            });
            let mut first_fault = None;
            for outcome in outcomes {
                let (work, fault) = outcome?;
                report.work += work;
                first_fault = KeyFault::first(first_fault, fault);
            }
            if let Some(fault) = first_fault {
                return Err(fault.error::<T>());
            }
        }
        Ok(report)
    }

    fn tile_size(&self, queries: usize) -> usize {
        if self.schedule == Schedule::Direct {
            return 1;
        }
        let best = 1024;
        let affordable = TILE_MEMORY / self.threads / Worker::bytes_per_query(self);
        let shared = parallel::share(queries, self.threads, 64);
        best.min(affordable).min(shared).min(queries).max(1)
    }
}
