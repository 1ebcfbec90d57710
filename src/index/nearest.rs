//! The k-nearest search.

use std::borrow::Cow;

use super::batches::Pass;
use super::handle::{Index, check_k};
use super::query::{Queries, Query, Source};
use super::results::{NearestNeighbors, Report};
use super::runner::Runner;
use super::validate;
use crate::cpu::{MAX_SINGLE_K, search_one};
use crate::metric::{Formula, Limits, Metric};
use crate::query::{Batch, NearestWriter, Outputs, Reach, Task};
use crate::support::error::{Error, Result};
use crate::support::float::{Float, Real};
use crate::support::matrix::Matrix;
use crate::support::stats::{Counter, LapTimer};

/// The kind of a [`Query`] for the k nearest points.
#[derive(Clone, Copy, Debug)]
pub struct Nearest<'a> {
    pub(super) k: usize,
    pub(super) bound: f64,
    key_bounds: Option<&'a [f64]>,
    ranks: Option<&'a [usize]>,
    returns_keys: bool,
    pads_large_k: bool,
    missing_index: i64,
    validated: usize,
}

impl Nearest<'_> {
    fn new(k: usize) -> Self {
        Self {
            k,
            bound: f64::INFINITY,
            key_bounds: None,
            ranks: None,
            returns_keys: false,
            pads_large_k: false,
            missing_index: -1,
            validated: 0,
        }
    }
}

impl<T: Float> Index<T> {
    /// The `k` nearest points of each query, nearest first. Of equally near points the lowest rows
    /// win.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0, 0.0], [3.0, 4.0], [1.0, 0.0]])?;
    /// let found = index.nearest(&[[3.0, 0.0]], 2).run()?;
    /// assert_eq!((found.indices(), found.distances()), (&[2, 0][..], &[2.0, 3.0][..]));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn nearest<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        k: usize,
    ) -> Query<'a, T, Nearest<'a>> {
        Query::new(self, queries.into().0, Nearest::new(k))
    }

    /// Each point's `k` nearest others. A point is left out by its row, so its duplicates are found.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [0.0], [5.0]])?;
    /// assert_eq!(index.nearest_self(1).run()?.indices(), [1, 0, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn nearest_self(&self, k: usize) -> Query<'_, T, Nearest<'_>> {
        Query::new(self, Source::Own, Nearest::new(k))
    }

    /// [`nearest`](Self::nearest) into the caller's arrays, which hold `k` values for each query.
    /// After an error they hold no answer.
    pub fn query(
        &self,
        queries: Matrix<T>,
        k: usize,
        distances: &mut [T],
        indices: &mut [i32],
    ) -> Result<()> {
        let outputs = Outputs::new(distances, indices);
        self.nearest(queries, k).run_into(outputs).map(drop)
    }

    /// [`query`](Self::query) for one query, where k is the length of both arrays. It is the fastest
    /// way to ask one at a time.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0, 0.0], [3.0, 4.0], [1.0, 0.0]])?;
    /// let (mut distances, mut indices) = ([0.0; 2], [0; 2]);
    /// index.query_one(&[3.0, 0.0], &mut distances, &mut indices)?;
    /// assert_eq!((indices, distances), ([2, 0], [2.0, 3.0]));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn query_one(&self, query: &[T], distances: &mut [T], indices: &mut [i64]) -> Result<()> {
        let (tree, k, timer) = (&self.tree, distances.len(), LapTimer::start());
        let is_plain = (1..=MAX_SINGLE_K.min(tree.points)).contains(&k)
            && (indices.len(), query.len()) == (k, tree.columns)
            && tree.metric.formula() == Formula::Euclidean
            && tree.metric.is_euclidean()
            && self.planner.allows_direct();
        if is_plain {
            self.check_file()?;
        }
        let work =
            is_plain.then(|| search_one(&tree.view(), self.token, query, (distances, indices)));
        let Some((boxes_tested, distances_computed)) = work.flatten() else {
            let query = self.nearest(Matrix::new(query, 1, query.len())?, k);
            return query.run_into(Outputs::new(distances, indices)).map(drop);
        };
        let nanoseconds = timer.elapsed();
        self.planner.record_search(nanoseconds);
        self.stats.add(Counter::Execution, nanoseconds);
        self.stats.add(Counter::Search, nanoseconds);
        self.stats.add(Counter::Workers, 1);
        self.stats.add(Counter::Queries, 1);
        self.stats.add(Counter::BoxesTested, boxes_tested);
        self.stats
            .add(Counter::DistancesComputed, distances_computed);
        Ok(())
    }
}

impl<'a, T: Float> Query<'a, T, Nearest<'a>> {
    /// Only distances strictly below `bound` count. A slot that stays empty holds infinity and the
    /// [`missing_index`](Self::missing_index).
    pub fn bound(mut self, bound: f64) -> Self {
        self.kind.bound = bound;
        self
    }

    /// For each query, the largest key that counts. It takes the place of the bound.
    pub fn key_bounds(mut self, keys: &'a [f64]) -> Self {
        self.kind.key_bounds = Some(keys);
        self
    }

    /// Which of the k nearest to return, counting from 0. A query then has a slot for each of them.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// assert_eq!(index.nearest_self(2).ranks(&[1]).run()?.distances(), [5.0, 4.0, 5.0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn ranks(mut self, ranks: &'a [usize]) -> Self {
        self.kind.ranks = Some(ranks);
        self
    }

    /// The slots of each query in the outputs.
    pub fn width(&self) -> usize {
        self.kind.ranks.map_or(self.kind.k, <[usize]>::len)
    }

    /// Whether to return keys in place of distances, for [merging](crate::KeyedNeighbors) the
    /// answers of several indexes. Without [`Outputs::key_exponents`], a key that overflowed is then
    /// returned as infinity, and one that underflowed is an error.
    pub fn return_keys(mut self, keys: bool) -> Self {
        self.kind.returns_keys = keys;
        self
    }

    /// Whether a k above the number of points gets empty slots, in place of an error.
    pub fn pad_large_k(mut self, pad: bool) -> Self {
        self.kind.pads_large_k = pad;
        self
    }

    /// The index of an empty slot; -1 by default.
    pub fn missing_index(mut self, index: i64) -> Self {
        self.kind.missing_index = index;
        self
    }

    /// How many queries, evenly spread, to check again by brute force. This catches a faulty driver.
    pub fn validate(mut self, queries: usize) -> Self {
        self.kind.validated = queries;
        self
    }

    /// Runs the search, and returns its results.
    pub fn run(&self) -> Result<NearestNeighbors<T>> {
        self.neighbors_to_find()?;
        let mut found = NearestNeighbors::allocate(self.queries(), self.width())?;
        self.run_into(found.outputs())?;
        Ok(found)
    }

    /// Runs the search into the caller's arrays. After an error they hold no answer.
    ///
    /// ```
    /// use bufferkdtree::{Index, Outputs};
    ///
    /// let (index, mut indices) = (Index::new(&[[0.0], [4.0], [9.0]])?, [0i32; 2]);
    /// index.nearest(&[[8.0], [1.0]], 1).run_into(Outputs::default().indices(&mut indices))?;
    /// assert_eq!(indices, [2, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn run_into(&self, outputs: Outputs<T>) -> Result<Report> {
        let (Self { common, kind }, total) = (self, self.queries());
        let (k, metric) = (self.neighbors_to_find()?, common.check()?);
        outputs.check(total as u128 * self.width() as u128, kind.missing_index)?;
        if outputs.has_exponents() && !kind.returns_keys {
            return Err(Error::argument(
                "key_exponents",
                "absent without return_keys",
                "an array",
            ));
        }
        if common.forest.is_some() {
            outputs.check_for_ids()?;
        }
        let mut pass = NearestPass {
            writer: NearestWriter {
                k,
                wanted: kind.k,
                ranks: kind.ranks,
                drops_own_row: common.is_own(),
                outputs,
                returns_keys: kind.returns_keys,
                missing: common.forest.map_or(kind.missing_index, |_| -1),
            },
            runner: Runner::new(&common.index.planner, total),
            total,
            validated: kind.validated,
            has_key_bounds: kind.key_bounds.is_some(),
            backend: Cow::default(),
        };
        let mut report = Report::default();
        common.run(&metric, self.limits(&metric)?, &report.stats, |context| {
            common.for_each_batch(context, &mut pass)
        })?;
        if let Some(forest) = common.forest {
            (pass.writer.outputs).rows_to_ids(forest.ids.of_row(), kind.missing_index);
        }
        report.backend = pass.backend;
        Ok(report)
    }

    /// Checks k, and returns how many neighbours an engine must find for it.
    #[inline(always)]
    pub(super) fn neighbors_to_find(&self) -> Result<usize> {
        let (index, k, is_own) = (self.common.index, self.kind.k, self.common.is_own());
        let points = self.common.points();
        if let Some(ranks) = self.kind.ranks
            && ranks.iter().max().is_none_or(|&last| last >= k)
        {
            let received = format!("{ranks:?} with k = {k}");
            return Err(Error::argument(
                "the ranks",
                "at least one, all below k",
                received,
            ));
        }
        if !self.kind.pads_large_k || k == 0 {
            if is_own && !(1..points).contains(&k) {
                return Err(Error::OtherNeighborCount { k, points });
            }
            check_k(k, points)?;
        }
        Ok(k.saturating_add(usize::from(is_own))
            .min(points - index.skipped_rows().len()))
    }

    #[inline(always)]
    fn limits(&self, metric: &Metric) -> Result<Limits<'a, T>> {
        match (self.kind.key_bounds, self.kind.bound) {
            (None, bound) => Limits::below(bound, metric.ruler()),
            (Some(keys), f64::INFINITY) => Limits::of_keys(keys, self.queries()),
            (Some(_), bound) => {
                let expected = "infinite beside key bounds";
                Err(Error::argument("the bound", expected, bound))
            }
        }
    }
}

struct NearestPass<'a, T: Real> {
    writer: NearestWriter<'a, T>,
    runner: Runner<'a>,
    /// The queries of the call, and how many of them to check.
    total: usize,
    validated: usize,
    has_key_bounds: bool,
    /// The name of the last batch's.
    backend: Cow<'static, str>,
}

impl<T: Real> Pass for NearestPass<'_, T> {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        let writer = self.writer.cast::<U>();
        if writer.returns_keys && writer.outputs.rounds() {
            let name = "the keys of a query that f32 cannot hold";
            return Err(Error::argument(name, "f64", "f32"));
        }
        self.backend = self.runner.run(batch, Task::Nearest(&writer))?;
        validate::sample(batch, &writer, self.validated, self.total)
    }

    fn pad(&self, row: usize) {
        self.writer.write_empty(row);
    }

    fn reach(&self) -> Option<Reach> {
        // The caller's keys are not scaled.
        (!self.writer.returns_keys && !self.has_key_bounds).then_some(Reach::Nearest)
    }
}
