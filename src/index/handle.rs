//! The index, and what it can say about itself.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use crate::metric::Metric;
use crate::opencl::DeviceInfo;
use crate::plan::Planner;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, FloatExt};
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::simd::Token;
use crate::support::stats::Stats;
use crate::tree::{BuildParameters, Image, KdTree, LEAF, MappedFile};

/// An index over a copy of some points. Any number of threads may query it at once.
///
/// | To | Use |
/// |---|---|
/// | build or open one | [`new`](Self::new), or [`Index::builder`] for a metric and options |
/// | find the k nearest | [`nearest`](Self::nearest), [`nearest_self`](Self::nearest_self) |
/// | list or count within a radius | [`within`](Self::within), [`within_self`](Self::within_self) |
/// | count pairs by distance | [`pair_counts`](Self::pair_counts), [`count_pairs`](Self::count_pairs) |
/// | cluster | [`friends_of_friends`](Self::friends_of_friends), [`dbscan`](Self::dbscan), [`spanning_tree`](Self::spanning_tree) |
/// | sum over neighbours | [`sum_within`](Self::sum_within), [`kernel_sum`](Self::kernel_sum) |
pub struct Index<T: Float> {
    pub(crate) tree: KdTree<T>,
    /// The file in which the points lie, if they are not in memory.
    pub(super) mapped: Option<Arc<MappedFile>>,
    pub(crate) planner: Planner,
    pub(crate) stats: Arc<Stats>,
    /// 0 means all.
    pub(super) threads: usize,
    pub(super) token: Token,
}

impl<T: Float> fmt::Debug for Index<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index")
            .field("points", &self.points())
            .field("columns", &self.columns())
            .field("float", &T::NAME)
            .field("metric", self.metric())
            .finish_non_exhaustive()
    }
}

impl<T: Float> Index<T> {
    /// The number of points, the skipped ones included. It may be 0.
    pub fn points(&self) -> usize {
        self.tree.row_count()
    }

    /// The ascending rows that [`skip_invalid`](crate::IndexBuilder::skip_invalid) left out.
    pub fn skipped_rows(&self) -> &[u32] {
        &self.tree.skipped
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.tree.metric.input_columns(self.tree.columns)
    }

    /// The metric that it was built with. The sides of a periodic box are rounded to `T`.
    pub fn metric(&self) -> &Metric {
        &self.tree.metric
    }

    /// The points in a leaf.
    pub fn leaf_size(&self) -> usize {
        LEAF
    }

    /// The live counters of the build and of all queries. A clone may outlive the index.
    pub fn stats(&self) -> &Arc<Stats> {
        &self.stats
    }

    /// Fails if the index is [mapped](crate::SavedIndex::map), and its file has been overwritten or
    /// shortened. Every call that reads the points starts with this.
    #[inline]
    pub fn check_file(&self) -> Result<()> {
        (self.mapped.as_ref()).map_or(Ok(()), |file| file.check())
    }

    /// Writes the index to a file, which replaces the old one only when it is complete.
    ///
    /// ```
    /// use bufferkdtree::{Index, Options};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("points.bkd");
    /// Index::new(&[[0.0f32, 0.0], [3.0, 4.0]])?.save(&path)?;
    /// assert_eq!(Index::<f32>::load(&path, &Options::default())?.points(), 2);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path, &Progress::default())
    }

    /// [`save`](Self::save), which leaves the old file as it was if `progress` is cancelled.
    pub fn save_cancellable(&self, path: impl AsRef<Path>, progress: &Progress) -> Result<()> {
        self.check_file()?;
        Image::new(&self.tree, &[]).save(path.as_ref(), progress)
    }

    /// Writes the bytes of a saved file, which [`SavedIndex`](crate::SavedIndex) reads back.
    pub fn write_to(&self, mut into: impl Write) -> io::Result<()> {
        self.check_file().map_err(io::Error::other)?;
        Image::new(&self.tree, &[]).write(&mut into, &Progress::default())
    }

    /// The memory of the node codes that a large batch may have built, which are not saved.
    /// [`Options::low_memory`](crate::Options::low_memory) keeps it at 0.
    pub fn code_bytes(&self) -> usize {
        self.planner.node_codes.bytes()
    }

    /// The size of a saved copy.
    pub fn saved_bytes(&self) -> usize {
        Image::new(&self.tree, &[]).size()
    }

    /// Copies the points out as packed rows, in their first order. Cosine and correlation give unit
    /// vectors, and other transforms are undone to within rounding. A column of weight 0 gets one of its
    /// values throughout. A skipped row gets NaN.
    ///
    /// ```
    /// let mut points = [0.0; 4];
    /// bufferkdtree::Index::new(&[[3.0, 4.0], [0.0, 1.0]])?.copy_points(&mut points)?;
    /// assert_eq!(points, [3.0, 4.0, 0.0, 1.0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn copy_points(&self, into: &mut [T]) -> Result<()> {
        let columns = self.columns();
        let values = self.points() as u128 * columns as u128;
        expect_size("length of the copy", values, into.len())?;
        self.check_file()?;
        for &row in self.skipped_rows() {
            into[row as usize * columns..][..columns].fill(T::NOT_A_NUMBER);
        }
        self.for_each_point(|row, point| into[row * columns..][..columns].copy_from_slice(point));
        Ok(())
    }

    /// Builds an f64 index of the same points and rows, with this one's metric and options. A
    /// periodic box gets its sides as they were given.
    pub fn to_f64(&self) -> Result<Index<f64>> {
        self.check_file()?;
        self.with_tree(self.tree.to_f64(BuildParameters {
            top_depth: 0,
            splitting: Default::default(),
            threads: Threads::new(self.threads).count(),
            token: self.token,
            progress: &Progress::default(),
        })?)
    }

    /// An index of another tree, with this one's options.
    pub(super) fn with_tree<U: Float>(&self, tree: KdTree<U>) -> Result<Index<U>> {
        Ok(Index {
            tree,
            mapped: None,
            planner: self.planner.for_another::<U>(),
            stats: Arc::default(),
            threads: self.threads,
            token: self.token,
        })
    }

    /// The least and the greatest value in each column. Without points they are infinity and its negative.
    /// Under haversine or a linear map they come from the points, and are NaN if [`check_file`](Self::check_file) fails.
    pub fn extents(&self) -> Vec<(T, T)> {
        let columns = 0..self.columns();
        if columns.len() == self.tree.columns && !self.metric().is_linear() {
            return columns
                .map(|column| self.tree.view().extent(column))
                .collect();
        }
        if self.check_file().is_err() {
            return vec![(T::NOT_A_NUMBER, T::NOT_A_NUMBER); columns.len()];
        }
        let mut extents = vec![(T::INF, -T::INF); columns.len()];
        self.for_each_point(|_, point| {
            for ((low, high), &x) in extents.iter_mut().zip(point) {
                (*low, *high) = (low.min(x), high.max(x));
            }
        });
        extents
    }

    /// The named devices, or else the CPU engine, in words. The wording may change.
    pub fn engine(&self) -> String {
        let describe =
            |info: &DeviceInfo| format!("{} ({}, {})", info.id, info.name, info.platform);
        let devices: Vec<_> = self.planner.named().iter().map(describe).collect();
        if !devices.is_empty() {
            return devices.join(", ");
        }
        let threads = Threads::new(self.threads).count();
        format!("cpu, {}, {threads} threads", self.token.set())
    }

    /// The queries for `k` neighbours that one pass holds within the allowed memory. A larger call
    /// takes several passes by itself.
    pub fn queries_per_pass(&self, k: usize) -> Result<usize> {
        check_k(k, self.points())?;
        (self.planner).queries_per_pass(&self.tree.view(), k.min(self.tree.points).max(1))
    }

    /// Releases the device memory that queries keep for the next one.
    pub fn release_query_memory(&self) {
        self.planner.opencl.release_query_memory();
    }

    /// Hands each point to `take`, with its row, as the caller would write it.
    fn for_each_point(&self, mut take: impl FnMut(usize, &[T])) {
        let tree = self.tree.view();
        let mut point = vec![T::ZERO; tree.columns];
        for (position, &row) in tree.rows[..tree.points].iter().enumerate() {
            tree.copy_point(position, &mut point);
            self.tree.metric.invert(&mut point);
            take(row as usize, &point[..self.columns()]);
        }
    }
}

#[inline]
pub(super) fn check_k(k: usize, points: usize) -> Result<()> {
    match (1..=points).contains(&k) {
        true => Ok(()),
        false => Err(Error::NeighborCount {
            k: k as i128,
            points,
        }),
    }
}
