//! The safe public interface: validate, choose an engine, dispatch.

use crate::answers::Answers;
use crate::error::{Error, Result, expect_size};
use crate::float::Float;
use crate::matrix::Matrix;
use crate::options::{self, Options, Schedule};
use crate::report::Report;
use crate::simd::Token;
use crate::tree::{Recipe, Tree};
use crate::{MAX_COLUMNS, MAX_POINTS, cpu, parallel};

/// An index over a copy of some points. Any number of threads may query it at once.
pub struct Index<T: Float> {
    tree: Tree<T>,
    schedule: Schedule,
    threads: usize,
    token: Token,
}

impl<T: Float> Index<T> {
    /// Builds the index. The points are copied, so the caller may drop them.
    pub fn build(points: Matrix<T>, options: &Options) -> Result<Self> {
        check_shape(points.rows, points.columns)?;
        options.check()?;
        let schedule = options::or_variable(options.schedule, options::SCHEDULE_VARIABLE)?;
        let cap = options::or_variable(options.instruction_set, options::SIMD_VARIABLE)?;
        let recipe = Recipe {
            top_depth: options.tree_depth,
            splitting: options.splitting,
            threads: match options.threads {
                0 => parallel::available_threads(),
                threads => threads,
            },
            token: Token::best(cap),
        };
        Ok(Self {
            tree: Tree::build(points, recipe)?,
            schedule: schedule.unwrap_or_default(),
            threads: recipe.threads,
            token: recipe.token,
        })
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.tree.points
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.tree.columns
    }

    /// Finds the `k` nearest points of each query, nearest first; of equally near points the lowest
    /// rows win. Both outputs hold `k` values for each query. After an error they hold no answer.
    pub fn query(
        &self,
        queries: Matrix<T>,
        k: usize,
        distances: &mut [T],
        indices: &mut [i32],
    ) -> Result<()> {
        self.query_with_report(queries, k, distances, indices)
            .map(drop)
    }

    pub(crate) fn check_k(&self, k: i128) -> Result<usize> {
        let points = self.points();
        let valid = usize::try_from(k).ok().filter(|k| (1..=points).contains(k));
        valid.ok_or(Error::NeighborCount { k, points })
    }

    pub(crate) fn query_with_report(
        &self,
        queries: Matrix<T>,
        k: usize,
        distances: &mut [T],
        indices: &mut [i32],
    ) -> Result<Report> {
        self.check_k(k as i128)?;
        expect_size(
            "columns of the queries",
            self.columns() as u128,
            queries.columns,
        )?;
        let cells = queries.rows as u128 * k as u128;
        expect_size("length of the distances", cells, distances.len())?;
        expect_size("length of the indices", cells, indices.len())?;
        let job = cpu::Job {
            tree: &self.tree,
            queries,
            answers: Answers::new(k, distances, indices),
            schedule: self.schedule,
            threads: self.threads,
            token: self.token,
        };
        job.run()
    }

    /// The engine that queries will use, in words.
    pub(crate) fn engine(&self) -> String {
        format!("cpu, {}, {} threads", self.token.set(), self.threads)
    }

    pub(crate) fn queries_per_pass(&self, _k: usize) -> Result<usize> {
        Ok(cpu::SLAB)
    }

    pub(crate) fn release_query_memory(&self) {}
}

pub(crate) fn check_shape(points: usize, columns: usize) -> Result<()> {
    if !(1..=MAX_POINTS).contains(&points) {
        return Err(Error::PointCount { points });
    }
    if !(1..=MAX_COLUMNS).contains(&columns) {
        return Err(Error::ColumnCount { columns });
    }
    Ok(())
}
