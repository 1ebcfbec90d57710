//! Takes each set through both passes. Threads take whole small sets, and share the large ones.

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::cells::Cells;
use super::grid::Grid;
use super::lattice::Lattice;
use super::open::{MAX_MEASURED, copy_found, measure_all, search_tree};
use super::pass::{Output, Pass};
use super::result::{Contents, NeighborList};
use super::scan::Candidates;
use crate::graph::query::{GRAIN, Input};
use crate::query::RadiusNeighbors;
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::memory::{cast_mut, zeroed_vec};
use crate::support::parallel;

pub(super) struct Search<'a, T: Float> {
    pub input: Input<'a, T>,
    pub cells: Cells<'a>,
    pub cutoff: f64,
    pub half: bool,
    pub contents: Contents,
}

/// What a pass needs of one set.
enum Prepared<T> {
    Grid(Box<Grid>),
    Found(RadiusNeighbors<T>),
    Nothing,
}

enum Job<'a, T> {
    /// Those of these sets that are not kept. Preparing them twice costs less than their memory.
    Sets(Range<usize>),
    /// Some points of a set that is kept for both passes.
    Part(usize, &'a Prepared<T>, Range<usize>),
}

impl<T: Float> Search<'_, T> {
    pub fn run(&self) -> Result<NeighborList<T>> {
        let sets = &self.input.sets;
        let points = self.input.points.len();
        let threads = self.input.threads_for(points);
        let size = |set: usize| sets.rows(set).len();

        let kept = Vec::from_iter((0..sets.len()).filter(|&set| self.is_kept(set)));
        let prepared = parallel::map(threads, kept.iter(), |&set| {
            self.prepare(set, threads.saturating_mul(size(set)).div_ceil(points))
        });
        let prepared = Result::<Vec<_>>::from_iter(prepared)?;
        let job_size = parallel::job_size(points, threads, GRAIN / 2);
        let mut jobs = vec![];
        for (&set, prepared) in kept.iter().zip(&prepared) {
            let part = |first: usize| first..size(set).min(first + job_size);
            let firsts = (0..size(set)).step_by(job_size);
            jobs.extend(firsts.map(|first| Job::Part(set, prepared, part(first))));
        }
        jobs.extend(sets.runs(job_size, size).into_iter().map(Job::Sets));

        let mut offsets = zeroed_vec::<i64>(points + 1)?;
        let counts = Output::Counts(cast_mut(&mut offsets[1..]), AtomicU64::new(0));
        self.pass(threads, &jobs, counts)?;
        let mut pairs = 0;
        for count in &mut offsets {
            pairs += *count;
            *count = pairs;
        }
        let mut found = self.contents.allocate(pairs as u128)?;
        if pairs > 0 {
            self.pass(threads, &jobs, Output::Lists(found.lists(&offsets)))?;
        }
        Ok(found)
    }

    fn is_kept(&self, set: usize) -> bool {
        let size = self.input.sets.rows(set).len();
        size > 0 && size >= self.input.points.len().min(GRAIN)
    }

    fn prepare(&self, set: usize, threads: usize) -> Result<Prepared<T>> {
        let input = &self.input;
        let rows = input.sets.rows(set);
        let lattice = self.cells.lattice(set)?;
        self.check_room(&lattice, rows.len())?;
        if !lattice.axes().is_empty() || Grid::covers(input, rows, self.cutoff) {
            let grid = Grid::new(input, rows, lattice, self.cutoff)?;
            Ok(Prepared::Grid(Box::new(grid)))
        } else if rows.len() > MAX_MEASURED {
            search_tree(input, rows, self.cutoff, self.half, threads).map(Prepared::Found)
        } else {
            Ok(Prepared::Nothing)
        }
    }

    /// Refuses a cutoff of very many cells before it makes their images.
    fn check_room(&self, lattice: &Lattice, points: usize) -> Result<()> {
        let each = lattice.least_neighbors(points, self.input.points.columns, self.cutoff);
        let share = if self.half { 0.5 } else { 1.0 };
        (self.contents).check_room::<T>((each * share * points as f64) as u128)
    }

    fn pass(&self, threads: usize, jobs: &[Job<T>], output: Output<T>) -> Result<()> {
        let pass = Pass {
            input: &self.input,
            half: self.half,
            contents: self.contents,
            output,
        };
        let outcomes = parallel::map(threads, jobs.iter(), |job| {
            let candidates = &mut Candidates::default();
            match job {
                Job::Part(set, prepared, part) => {
                    self.search(*set, prepared, part.clone(), &pass, candidates)
                }
                Job::Sets(sets) => sets.clone().try_for_each(|set| {
                    let size = self.input.sets.rows(set).len();
                    match size == 0 || self.is_kept(set) {
                        true => Ok(()),
                        false => {
                            self.search(set, &self.prepare(set, 1)?, 0..size, &pass, candidates)
                        }
                    }
                }),
            }
        });
        outcomes.into_iter().collect()
    }

    fn search(
        &self,
        set: usize,
        prepared: &Prepared<T>,
        part: Range<usize>,
        pass: &Pass<T>,
        candidates: &mut Candidates,
    ) -> Result<()> {
        self.input.progress.check()?;
        let rows = self.input.sets.rows(set);
        let points = part.len();
        match prepared {
            Prepared::Grid(grid) => grid.scan(part, pass, candidates)?,
            // The tree's search has counted its progress.
            Prepared::Found(found) => return copy_found(found, rows, part, pass),
            Prepared::Nothing => measure_all(rows, self.cutoff, pass)?,
        }
        self.input.progress.advance(points, 2);
        Ok(())
    }
}
