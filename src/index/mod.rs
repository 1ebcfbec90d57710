//! The safe public interface: validate, choose an engine, dispatch.

mod engines;
mod explain;
mod nearest;
mod request;
mod validate;
mod within;

use std::path::Path;
use std::sync::Arc;

pub(crate) use nearest::Nearest;
pub(crate) use request::{Queries, Request};
pub(crate) use within::{Listing, Neighbors};

use crate::answers::Outputs;
use crate::error::{Error, Result, expect_size};
use crate::float::Float;
use crate::matrix::{Matrix, Strided};
use crate::options::{self, Options};
use crate::parallel::Threads;
use crate::progress::Progress;
use crate::simd::Token;
use crate::space::Space;
use crate::stats::{Counter, LapTimer, Stats};
use crate::tree::{self, Recipe, Tree};
use crate::{MAX_COLUMNS, MAX_POINTS};
use engines::Engines;

/// An index over a copy of some points. Any number of threads may query it at once.
pub struct Index<T: Float> {
    pub(crate) tree: Tree<T>,
    pub(crate) engines: Engines<T>,
    pub(crate) stats: Arc<Stats>,
    threads: Threads,
    token: Token,
}

impl<T: Float> Index<T> {
    /// Builds the index. The points are copied, so the caller may drop them.
    pub fn build(points: Matrix<T>, options: &Options) -> Result<Self> {
        Self::build_in(Space::Open, points.into(), options, &Progress::default())
    }

    pub(crate) fn build_in(
        space: Space<T>,
        points: Strided<T>,
        options: &Options,
        progress: &Progress,
    ) -> Result<Self> {
        check_shape(points.rows, points.columns)?;
        Self::around(options, progress, |recipe| {
            Tree::build(points, space, recipe)
        })
    }

    /// Opens an index that [`Index::save`] wrote, with the same float type.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::restore(
            tree::Saved::read(path.as_ref())?,
            options,
            &Progress::default(),
        )
    }

    pub(crate) fn restore(
        saved: tree::Saved,
        options: &Options,
        progress: &Progress,
    ) -> Result<Self> {
        Self::around(options, progress, |recipe| saved.into_tree(recipe))
    }

    /// Writes the index to a file, which replaces the old one only when it is complete.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.tree.save(path.as_ref())
    }

    fn around(
        options: &Options,
        progress: &Progress,
        make_tree: impl FnOnce(Recipe) -> Result<Tree<T>>,
    ) -> Result<Self> {
        let (stats, mut timer) = (Arc::<Stats>::default(), LapTimer::start());
        options.check()?;
        let engines = Engines::new(options)?;
        let cap = options::or_variable(options.instruction_set, options::SIMD_VARIABLE)?;
        let (threads, token) = (Threads(options.threads), Token::best(cap));
        timer.lap(&stats, Counter::Setup);
        let tree = make_tree(Recipe {
            top_depth: options.tree_depth,
            splitting: options.splitting,
            threads: threads.count(),
            token,
            progress,
        })?;
        timer.lap(&stats, Counter::IndexBuild);
        Ok(Self {
            tree,
            engines,
            stats,
            threads,
            token,
        })
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.tree.points
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.tree.space.caller_columns(self.tree.columns)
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
        let request = Request::new(Queries::Given(queries.into()));
        let outputs = Outputs::narrow(distances, indices);
        self.nearest(&request, &Nearest::new(k), outputs).map(drop)
    }

    /// Hands each point to `take`, with its row, as the caller would write it.
    fn for_each_point(&self, mut take: impl FnMut(usize, &[T])) {
        let mut point = Vec::with_capacity(self.tree.columns);
        for (position, &row) in self.tree.rows[..self.points()].iter().enumerate() {
            point.clear();
            point.extend(self.tree.point(position));
            self.tree.space.restore(&mut point);
            take(row as usize, &point[..self.columns()]);
        }
    }

    pub(crate) fn copy_points(&self, into: &mut [T]) -> Result<()> {
        let columns = self.columns();
        expect_size(
            "length of the copy",
            self.points() as u128 * columns as u128,
            into.len(),
        )?;
        self.for_each_point(|row, point| into[row * columns..][..columns].copy_from_slice(point));
        Ok(())
    }

    /// The least and the greatest value in each of the caller's columns.
    pub(crate) fn extents(&self) -> Vec<(T, T)> {
        if self.columns() == self.tree.columns {
            return (0..self.columns())
                .map(|column| self.tree.extent(column))
                .collect();
        }
        let mut extents = vec![(T::INF, -T::INF); self.columns()];
        self.for_each_point(|_, point| {
            for ((low, high), &x) in extents.iter_mut().zip(point) {
                (*low, *high) = (low.lesser(x), high.greater(x));
            }
        });
        extents
    }

    /// The engine that queries will use, in words.
    pub(crate) fn engine(&self) -> String {
        self.engines.describe(self.token, self.threads)
    }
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
