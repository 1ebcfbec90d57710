//! Building and opening an index.

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use super::handle::Index;
use super::options::Options;
use crate::cpu::NodeCache;
use crate::metric::Metric;
use crate::opencl::MemoryFractions;
use crate::plan::{Constraints, Planner};
use crate::query::{Device, Schedule};
use crate::support::environment::is_on;
use crate::support::error::{Error, MAX_COLUMNS, MAX_POINTS, Result};
use crate::support::float::Float;
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::simd::Token;
use crate::support::stats::{Counter, LapTimer, Stats};
use crate::tree::{BuildParameters, KdTree, MoreSections, SavedIndex};

const MAX_SERIAL_VALUES: usize = 1 << 14;

impl<T: Float> Index<T> {
    /// Builds a Euclidean index with the default options. The points are copied.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0f32, 0.0], [3.0, 4.0], [1.0, 0.0]])?;
    /// assert_eq!((index.points(), index.columns()), (3, 2));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn new<'a>(points: impl Into<Rows<'a, T>>) -> Result<Self> {
        Self::builder().build(points)
    }

    /// Starts an index with another metric or other options.
    ///
    /// ```
    /// use bufferkdtree::{Device, Index, Metric};
    ///
    /// let builder = Index::builder().metric(Metric::cosine()).device(Device::Cpu).threads(2);
    /// let index = builder.build(&[[1.0, 0.0], [0.0, 5.0]])?;
    /// assert_eq!(index.nearest(&[[0.0, 1.0]], 2).run()?.distances(), [0.0, 1.0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn builder<'a>() -> IndexBuilder<'a, T> {
        IndexBuilder {
            metric: None,
            skips_invalid: false,
            options: Options::default(),
            progress: None,
            float: PhantomData,
        }
    }

    /// Reads an index that [`Index::save`] wrote, with the same float type.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        (Self::builder().options(options.clone())).open(SavedIndex::read(path)?)
    }

    /// Fails if no index can have this many points or columns.
    pub fn check_shape(points: usize, columns: usize) -> Result<()> {
        if points > MAX_POINTS {
            return Err(Error::PointCount { points });
        } else if !(1..=MAX_COLUMNS).contains(&columns) {
            return Err(Error::ColumnCount { columns });
        }
        Ok(())
    }
}

/// The settings of an index that is about to be built or opened. See [`Index::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct IndexBuilder<'a, T> {
    metric: Option<Metric>,
    pub(super) skips_invalid: bool,
    pub(super) options: Options,
    pub(super) progress: Option<&'a Progress>,
    float: PhantomData<T>,
}

impl<'a, T: Float> IndexBuilder<'a, T> {
    /// How to measure distances.
    pub fn metric(self, metric: Metric) -> Self {
        let metric = Some(metric);
        Self { metric, ..self }
    }

    /// Whether to leave out invalid rows, in place of an error. The others keep their numbers.
    ///
    /// A row is invalid if it holds NaN or infinity, is zero under cosine or constant under
    /// correlation, has a latitude beyond a pole under haversine, or lies outside the periodic box.
    ///
    /// ```
    /// let index = bufferkdtree::Index::builder().skip_invalid(true).build(&[[f32::NAN], [4.0]])?;
    /// assert_eq!((index.points(), index.skipped_rows()), (2, &[0][..]));
    /// assert_eq!(index.nearest(&[[0.0]], 2).run()?.indices(), [1, -1]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn skip_invalid(mut self, skip: bool) -> Self {
        self.skips_invalid = skip;
        self
    }

    /// Replaces all options, the threads and the device included.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Host threads, for the build and for queries that name none; 0 means all.
    pub fn threads(mut self, threads: usize) -> Self {
        self.options.threads = threads;
        self
    }

    /// Where queries run.
    pub fn device(mut self, device: Device) -> Self {
        self.options.device = Some(device);
        self
    }

    /// A handle through which to cancel the build or the load.
    pub fn progress(self, progress: &'a Progress) -> Self {
        let progress = Some(progress);
        Self { progress, ..self }
    }

    /// Builds the index. The points are copied, so the caller may drop them.
    pub fn build<'p>(&self, points: impl Into<Rows<'p, T>>) -> Result<Index<T>> {
        self.build_rows(points.into())
    }

    /// Not generic in the input's type, so that it is compiled once.
    fn build_rows(&self, points: Rows<T>) -> Result<Index<T>> {
        Index::<T>::check_shape(points.rows(), points.columns())?;
        self.finish(points.rows() * points.columns(), |parameters| {
            let metric = self.metric_for(&points)?;
            match self.skips_invalid {
                true => KdTree::build_valid(points, metric, parameters),
                false => KdTree::build(points, metric, parameters),
            }
        })
    }

    /// The metric, with all that it takes from these points.
    pub(super) fn metric_for(&self, points: &Rows<T>) -> Result<Metric> {
        let metric = self.metric.clone().unwrap_or_default();
        if !metric.is_linear() {
            return Ok(metric);
        }
        let token = Token::detect(self.options.instruction_set)?;
        metric.learn(points, token, self.progress.unwrap_or(&Progress::default()))
    }

    /// Checks a saved index and opens it. It keeps its own metric, so none may be set here.
    pub fn open(&self, saved: SavedIndex) -> Result<Index<T>> {
        let mapped = saved.mapped.clone();
        let mut index = self.open_with(saved, |_, more| more.finish())?;
        index.planner.node_codes = Arc::new(NodeCache::new(mapped.is_some()));
        Ok(Index { mapped, ..index })
    }

    pub(super) fn open_with(
        &self,
        saved: SavedIndex,
        take: impl FnOnce(&mut KdTree<T>, MoreSections) -> Result<()>,
    ) -> Result<Index<T>> {
        if self.metric.is_some() {
            let (name, expected) = (
                "the metric",
                "left out for a saved index, which has its own",
            );
            return Err(Error::argument(name, expected, "one"));
        }
        self.finish(usize::MAX, |parameters| {
            let (mut tree, more) = saved.into_tree(parameters)?;
            take(&mut tree, more).map(|()| tree)
        })
    }

    /// `values` is about the number of coordinates.
    pub(super) fn finish(
        &self,
        values: usize,
        make_tree: impl FnOnce(BuildParameters) -> Result<KdTree<T>>,
    ) -> Result<Index<T>> {
        let (options, stats, mut timer) = (&self.options, Stats::default(), LapTimer::start());
        options.check()?;
        let constraints = Constraints {
            schedule: Schedule::or_default(options.schedule)?,
            top_depth: options.tree_depth,
            min_chunks: options.chunks,
            low_memory: options.low_memory || is_on("BUFFERKDTREE_LOW_MEMORY")?,
        };
        if constraints.schedule == Schedule::Direct && options.chunks > 1 {
            let (name, chunks) = ("the number of chunks", options.chunks);
            return Err(Error::argument(name, "1 with the direct schedule", chunks));
        }
        let fractions = MemoryFractions {
            points: options.point_memory,
            queries: options.query_memory,
        };
        let device = Device::or_default(options.device.clone())?;
        let planner = Planner::new::<T>(&device, constraints, fractions)?;
        let token = Token::detect(options.instruction_set)?;
        timer.lap(&stats, Counter::Setup);
        let tree = make_tree(BuildParameters {
            top_depth: options.tree_depth,
            splitting: options.splitting,
            // Asking the system for its threads takes longer than a small build.
            threads: match values <= MAX_SERIAL_VALUES {
                true => 1,
                false => Threads::new(options.threads).count(),
            },
            token,
            progress: self.progress.unwrap_or(&Progress::default()),
        })?;
        timer.lap(&stats, Counter::IndexBuild);
        Ok(Index {
            tree,
            mapped: None,
            planner,
            stats: Arc::new(stats),
            threads: options.threads,
            token,
        })
    }
}
