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
use crate::query::{Batch, Context, Reach, SelfJoin, Task};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, Real};
use crate::support::memory::{cast_mut, zeroed_vec};
use crate::support::stats::{Counter, Stats};
use crate::tree::TreeView;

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
            if !self.list_if_few(context, self_join, found)? {
                let counts = cast_mut(found.counts(self.queries())?);
                self.count_in(context, runner, self_join, counts, true)?;
                found.allocate(self.kind.has_distances)?;
                self.list_counted(context, runner, self_join, found)?;
            }
            if let Some(forest) = self.common.forest {
                found.outputs().1.rows_to_ids(forest.ids.of_row(), -1);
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

    /// Lists the neighbours in one pass if they are few, and returns whether it did.
    #[inline(always)]
    fn list_if_few(
        &self,
        context: &Context<T>,
        self_join: SelfJoin,
        found: &mut RadiusNeighbors<T>,
    ) -> Result<bool> {
        let (common, tree) = (&self.common, context.tree);
        let is_few = match common.source {
            Source::Own => tree.points * tree.columns <= MAX_OWN_VALUES && tree.skipped.is_empty(),
            Source::PointsOf(_) => false,
            _ => self.queries() <= MAX_LISTED_AT_ONCE,
        };
        // The general passes would count a padded query's progress again.
        let pads_twice = context.reports_progress && (common.pads_invalid || tree.points == 0);
        if !is_few || pads_twice || !common.index.planner.named().is_empty() {
            return Ok(false);
        }
        let mut pass = FewPass {
            query: self,
            self_join,
            found,
            is_done: false,
        };
        common.for_each_batch(context, &mut pass)?;
        Ok(pass.is_done)
    }

    /// The second pass, which fills the slots that the first has counted.
    fn list_counted(
        &self,
        context: &Context<T>,
        runner: &mut Runner,
        self_join: SelfJoin,
        found: &mut RadiusNeighbors<T>,
    ) -> Result<()> {
        let (offsets, outputs) = found.outputs();
        if let Some((queries, radius)) = self.as_join(context) {
            let frame = context.frame_for_join(Reach::Radius(radius), &queries);
            let is_listed = context.in_frame(frame, |context| {
                let queries = queries.in_frame(frame);
                let pairing = match self.common.is_own() {
                    true => Pairing::Whole,
                    false => Pairing::Cross(&queries),
                };
                let join = Join {
                    passes: 2,
                    ..Join::new(context, pairing)
                };
                list_by_row(join, radius, self_join, (offsets, &outputs))
            })?;
            if is_listed {
                context.advance(queries.skipped.len(), 2);
                return Ok(());
            }
        }
        let mut pass = ListPass {
            list: RadiusList {
                offsets,
                outputs,
                self_join,
                by_row: self.kind.by_row,
            },
            runner,
            reach: Reach::of(&context.limits, self.queries()),
        };
        self.common.for_each_batch(context, &mut pass)
    }

    /// The tree of the queries and the radius, if it lists the pairs of two trees by row.
    fn as_join(&self, context: &Context<T>) -> Option<(TreeView<'a, T>, f64)> {
        let (queries, radius) = match (self.common.source, self.kind.radii) {
            (Source::Own, Radii::Shared(radius)) => (self.common.index, radius),
            (Source::PointsOf(other), Radii::Shared(radius)) => (other, radius),
            _ => return None,
        };
        let is_plain = context.mask.is_none() && self.common.forest.is_none();
        let is_on_host = self.common.index.planner.named().is_empty();
        (self.kind.by_row && is_plain && is_on_host).then(|| (queries.tree.view(), radius))
    }

    #[inline(always)]
    fn with_limits<R>(
        &self,
        call: impl FnOnce(&Context<T>, SelfJoin, &mut Runner) -> Result<R>,
    ) -> Result<R> {
        let metric = self.common.check()?;
        let limits = Limits::within(self.kind.radii, metric.ruler(), self.queries())?;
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
        runner: &mut Runner,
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
        let by_boxes = BoxCounter {
            radii: self.kind.radii,
            self_join,
            counts,
            listed_bytes: precedes_list.then_some(listed_bytes),
            total: 0,
        };
        // The dual traversal takes one tree, with no removed points.
        let may_add_boxes =
            self.common.index.planner.named().is_empty() && self.common.forest.is_none();
        let mut pass = CountPass {
            count,
            by_boxes: may_add_boxes.then_some(by_boxes),
            runner,
            reach: Reach::of(&context.limits, self.queries()),
        };
        self.common.for_each_batch(context, &mut pass)
    }
}

struct CountPass<'a, 'r> {
    count: RadiusCount<'a>,
    by_boxes: Option<BoxCounter<'a>>,
    runner: &'a mut Runner<'r>,
    reach: Option<Reach>,
}

impl Pass for CountPass<'_, '_> {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        if let Some(by_boxes) = &mut self.by_boxes
            && by_boxes.try_count(batch)?
        {
            return Ok(());
        }
        self.runner.run(batch, Task::Collect(&self.count)).map(drop)
    }

    fn pad(&self, row: usize) {
        self.count.counts[row].store(0, Relaxed);
    }

    fn passes(&self) -> usize {
        1 + usize::from(self.count.precedes_list)
    }

    fn reach(&self) -> Option<Reach> {
        self.reach
    }
}

struct ListPass<'a, 'r, T: Real> {
    list: RadiusList<'a, T>,
    runner: &'a mut Runner<'r>,
    reach: Option<Reach>,
}

impl<T: Real> Pass for ListPass<'_, '_, T> {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        let list = RadiusList {
            offsets: self.list.offsets,
            outputs: self.list.outputs.cast(),
            self_join: self.list.self_join,
            by_row: self.list.by_row,
        };
        self.runner.run(batch, Task::Collect(&list)).map(drop)
    }

    fn passes(&self) -> usize {
        2
    }

    fn reach(&self) -> Option<Reach> {
        self.reach
    }
}

/// Lists a few queries at once, if they make one batch and their lists are short.
struct FewPass<'a, T: Float> {
    query: &'a Query<'a, T, Within<'a>>,
    self_join: SelfJoin,
    found: &'a mut RadiusNeighbors<T>,
    is_done: bool,
}

impl<T: Float> Pass for FewPass<'_, T> {
    #[inline(always)]
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        if batch.len() != self.query.queries() {
            return Ok(());
        }
        let mut hits = Vec::with_capacity(1024 / size_of::<U::Candidate>());
        let counts = self.found.counts(batch.len())?;
        if !list_few(batch, self.self_join, &mut hits, counts) {
            return Ok(());
        }
        self.found.allocate(self.query.kind.has_distances)?;
        let (offsets, outputs) = self.found.outputs();
        let list = RadiusList::<U> {
            offsets,
            outputs: outputs.cast(),
            self_join: self.self_join,
            by_row: self.query.kind.by_row,
        };
        let mut rest = &mut hits[..];
        for row in (0..batch.len()).map(|query| batch.caller_row(query)) {
            let own;
            (own, rest) = rest.split_at_mut((offsets[row + 1] - offsets[row]) as usize);
            list.write(offsets[row] as usize, own, batch.context);
        }
        batch.context.advance(batch.len(), 1);
        batch.context.stats.add_alone(Counter::Workers, 1);
        self.is_done = true;
        Ok(())
    }

    fn reach(&self) -> Option<Reach> {
        None
    }
}
