//! The radius search: the neighbours, or their number.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::batches::Pass;
use super::handle::Index;
use super::query::{Queries, Query, Source};
use super::results::RadiusNeighbors;
use super::runner::Runner;
use crate::analysis::{BoxCounter, list_by_row};
use crate::cpu::{Join, Pairing, RadiusCount, RadiusList, list_few};
use crate::metric::{Limits, Radii};
use crate::query::{Context, SelfJoin, Task};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::matrix::Matrix;
use crate::support::memory::{cast_mut, zeroed_vec};
use crate::support::stats::{Counter, Stats};

/// The most queries that are listed in one pass.
const MAX_LISTED_AT_ONCE: usize = 32;
/// The most coordinates of an index that lists its own pairs in one pass.
const MAX_OWN_VALUES: usize = 1200;

/// The kind of a [`Query`] for the points within a radius.
#[derive(Clone, Copy, Debug)]
pub struct Within<'a> {
    radii: Radii<'a>,
    by_row: bool,
    has_distances: bool,
    pairs_once: bool,
}

impl<'a> Within<'a> {
    fn new(radii: Radii<'a>) -> Self {
        Self {
            radii,
            by_row: false,
            has_distances: true,
            pairs_once: false,
        }
    }
}

impl<T: Float> Index<T> {
    /// The points whose distance from each query is at most the radius, nearest first. `radii` is
    /// one `f64`, or a slice with one for each query.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let found = index.within(&[[0.75], [9.0]], &[1.0, 4.0]).run()?;
    /// assert_eq!(found.neighbors(0), (&[1, 0][..], Some(&[0.25, 0.75][..])));
    /// assert_eq!(index.within(&[[0.75], [9.0]], 1.0).count()?, [2, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn within<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        radii: impl Into<Radii<'a>>,
    ) -> Query<'a, T, Within<'a>> {
        Query::new(self, queries.into().0, Within::new(radii.into()))
    }

    /// [`within`](Self::within) for each of the index's own points, leaving out that row.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let pairs = index.within_self(1.0).pairs_once(true).run()?;
    /// assert_eq!((pairs.offsets(), pairs.indices()), (&[0, 1, 1, 1][..], &[1][..]));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn within_self<'a>(&'a self, radii: impl Into<Radii<'a>>) -> Query<'a, T, Within<'a>> {
        Query::new(self, Source::Own, Within::new(radii.into()))
    }
}

impl<'a, T: Float> Query<'a, T, Within<'a>> {
    /// Whether to order each query's neighbours by row, and not by (distance, row).
    pub fn by_row(mut self, by_row: bool) -> Self {
        self.kind.by_row = by_row;
        self
    }

    /// Whether to store the distances, which is the default.
    pub fn distances(mut self, store: bool) -> Self {
        self.kind.has_distances = store;
        self
    }

    /// Whether [`Index::within_self`] finds each pair only under its lower row.
    pub fn pairs_once(mut self, once: bool) -> Self {
        self.kind.pairs_once = once;
        self
    }

    /// Lists the neighbours. It counts them first, so a result that is too large for memory fails
    /// before any of it is stored.
    pub fn run(&self) -> Result<RadiusNeighbors<T>> {
        let mut found = RadiusNeighbors::default();
        self.list_into(&mut found).map(|()| found)
    }

    /// [`run`](Self::run) into an earlier result, whose memory it reuses. That makes a loop of single
    /// queries faster. After an error the result is empty.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let mut found = bufferkdtree::RadiusNeighbors::default();
    /// for (query, rows) in [(0.25, &[0, 1][..]), (4.5, &[2])] {
    ///     index.within(&[[query]], 1.0).list_into(&mut found)?;
    ///     assert_eq!(found.indices(), rows);
    /// }
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn list_into(&self, found: &mut RadiusNeighbors<T>) -> Result<()> {
        self.list(found)
            .inspect_err(|_| *found = RadiusNeighbors::default())
    }

    #[inline(always)]
    fn list(&self, found: &mut RadiusNeighbors<T>) -> Result<()> {
        self.with_limits(|context, self_join, runner| {
            let counts = found.counts(self.queries())?;
            let mut hits = self.list_if_few(context, self_join, counts)?;
            if hits.is_none() {
                self.count_in(context, runner, self_join, cast_mut(counts), true)?;
            }
            found.allocate(self.kind.has_distances)?;
            let (offsets, outputs) = found.outputs();
            if hits.is_none()
                && let Some((join, radius)) = self.as_join(context)
                && list_by_row(join, radius, self_join, (offsets, &outputs))?
            {
                context.advance(join.queries().skipped.len(), 2);
                return Ok(());
            }
            let list = RadiusList {
                offsets,
                outputs,
                self_join,
                by_row: self.kind.by_row,
            };
            let pass = Pass {
                search: &mut |batch| runner.run(batch, Task::Collect(&list)).map(drop),
                pad: &|_| {},
                passes: 2,
            };
            match &mut hits {
                Some(hits) => {
                    for ends in offsets.windows(2) {
                        let slots = ends[0] as usize..ends[1] as usize;
                        list.write(slots.start, &mut hits[slots], context);
                    }
                    context.advance(self.queries(), 1);
                    context.stats.add_alone(Counter::Workers, 1);
                }
                None => self.common.for_each_batch(context, pass)?,
            }
            if let Some(forest) = self.common.forest {
                list.outputs.rows_to_ids(forest.ids.of_row(), -1);
            }
            Ok(())
        })
    }

    /// Counts each query's neighbours, and stores none.
    pub fn count(&self) -> Result<Vec<i64>> {
        let mut counts = zeroed_vec(self.queries())?;
        self.count_into(&mut counts)?;
        Ok(counts)
    }

    /// [`count`](Self::count) into the caller's array, which has a slot for each query.
    pub fn count_into(&self, counts: &mut [i64]) -> Result<()> {
        self.with_limits(|context, self_join, runner| {
            expect_size("length of the counts", self.queries() as u128, counts.len())?;
            self.count_in(context, runner, self_join, cast_mut(counts), false)
        })
    }

    /// The hits of all queries, if they are few enough to be held after one pass.
    #[inline(always)]
    fn list_if_few(
        &self,
        context: &Context<T>,
        self_join: SelfJoin,
        counts: &mut [i64],
    ) -> Result<Option<Vec<T::Candidate>>> {
        let (tree, mut own) = (context.tree, vec![]);
        let queries = match self.common.source {
            _ if !self.common.index.planner.named().is_empty() => None,
            Source::Rows(rows) if rows.rows() <= MAX_LISTED_AT_ONCE => {
                context.metric.borrow_queries(&rows)
            }
            Source::Own
                if tree.points * tree.columns <= MAX_OWN_VALUES && tree.skipped.is_empty() =>
            {
                own.resize(tree.points * tree.columns, T::ZERO);
                for (position, &row) in tree.rows[..tree.points].iter().enumerate() {
                    let slots = own[row as usize * tree.columns..].iter_mut();
                    (slots.zip(tree.point(position))).for_each(|(slot, x)| *slot = x);
                }
                Some(Matrix::new(&own, tree.points, tree.columns)?)
            }
            _ => None,
        };
        let Some(queries) = queries else {
            return Ok(None);
        };
        context.progress.check()?;
        let mut hits = Vec::with_capacity(1024 / size_of::<T::Candidate>());
        let is_done = list_few(context, queries, self_join, &mut hits, counts);
        Ok(is_done.then_some(hits))
    }

    /// The second pass as a dual traversal and its radius, if it lists the pairs of two trees by row.
    fn as_join<'c>(&'c self, context: &'c Context<T>) -> Option<(Join<'c, T>, f64)> {
        let (pairing, radius) = match (self.common.source, self.kind.radii) {
            (Source::Own, Radii::Shared(radius)) => (Pairing::Whole, radius),
            (Source::PointsOf(other), Radii::Shared(radius)) => {
                (Pairing::Cross(&other.tree), radius)
            }
            _ => return None,
        };
        let is_plain = context.mask.is_none() && self.common.forest.is_none();
        let is_on_host = self.common.index.planner.named().is_empty();
        let join = || Join {
            passes: 2,
            ..Join::new(context, pairing)
        };
        (self.kind.by_row && is_plain && is_on_host).then(|| (join(), radius))
    }

    #[inline(always)]
    fn with_limits<R>(
        &self,
        call: impl FnOnce(&Context<T>, SelfJoin, &mut Runner<T>) -> Result<R>,
    ) -> Result<R> {
        let metric = self.common.check()?;
        let limits = Limits::within(self.kind.radii, metric.formula(), self.queries())?;
        let self_join = match (self.common.is_own(), self.kind.pairs_once) {
            (true, true) => SelfJoin::HigherRows,
            (true, false) => SelfJoin::Others,
            (false, false) => SelfJoin::All,
            (false, true) => {
                let expected = "off unless the index queries itself";
                return Err(Error::argument("pairs_once", expected, "on"));
            }
        };
        (self.common).run(&metric, limits, &Stats::default(), |context| {
            call(
                context,
                self_join,
                &mut Runner::new(&self.common.index.planner, self.queries()),
            )
        })
    }

    fn count_in(
        &self,
        context: &Context<T>,
        runner: &mut Runner<T>,
        self_join: SelfJoin,
        counts: &[AtomicI64],
        precedes_list: bool,
    ) -> Result<()> {
        let count = RadiusCount {
            counts,
            self_join,
            precedes_list,
        };
        let listed_bytes = size_of::<i64>() + usize::from(self.kind.has_distances) * size_of::<T>();
        let mut by_boxes = BoxCounter {
            radii: self.kind.radii,
            self_join,
            counts,
            listed_bytes: precedes_list.then_some(listed_bytes),
            total: 0,
        };
        // The dual traversal takes one tree, with no removed points.
        let may_add_boxes =
            self.common.index.planner.named().is_empty() && self.common.forest.is_none();
        let pass = Pass {
            search: &mut |batch| match may_add_boxes && by_boxes.try_count(batch)? {
                true => Ok(()),
                false => runner.run(batch, Task::Collect(&count)).map(drop),
            },
            pad: &|row| counts[row].store(0, Relaxed),
            passes: 1 + usize::from(precedes_list),
        };
        self.common.for_each_batch(context, pass)
    }
}
