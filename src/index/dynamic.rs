//! An index that gains and loses points.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::builder::IndexBuilder;
use super::handle::Index;
use super::nearest::Nearest;
use super::options::Options;
use super::query::{Queries, Query};
use super::within::Within;
use crate::metric::{Metric, Radii};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::matrix::Matrix;
use crate::support::memory::{collect_vec, reserved_vec};
use crate::support::parallel::Threads;
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::stats::Stats;
use crate::tree::{BuildParameters, Forest, SavedIndex};

/// An index to which points can be added, and from which they can be removed.
///
/// Each point gets an id. Ids count up from 0 in order of arrival, and are never reused. A search
/// gives the bits of an [`Index`] of the live points, with ids in place of rows. It runs on the CPU.
/// An update that fails leaves the index as it was.
///
/// ```
/// let mut map = bufferkdtree::DynamicIndex::new(&[[0.0, 0.0], [3.0, 4.0]])?;
/// assert_eq!(map.add(&[[1.0, 0.0]])?, [2]);
/// map.remove(&[0])?;
/// assert_eq!(map.nearest(&[[0.0, 0.0]], 2).run()?.indices(), [2, 1]);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
pub struct DynamicIndex<T: Float> {
    first: Index<T>,
    pub(crate) forest: Forest<T>,
    /// Those of the build, for a frozen copy.
    options: Options,
    /// Asking the system takes longer than a small update.
    threads: usize,
}

impl<T: Float> fmt::Debug for DynamicIndex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynamicIndex")
            .field("points", &self.points())
            .field("columns", &self.columns())
            .field("float", &T::NAME)
            .field("metric", self.metric())
            .finish_non_exhaustive()
    }
}

impl<T: Float> IndexBuilder<'_, T> {
    /// [`build`](Self::build) for an index that can be updated. The points may have no rows.
    pub fn build_dynamic<'p>(&self, points: impl Into<Rows<'p, T>>) -> Result<DynamicIndex<T>> {
        let points = points.into();
        Index::<T>::check_shape(points.rows(), points.columns())?;
        let builder = self.clone().metric(self.metric_for(&points)?);
        let empty = builder.build(Matrix::new(&[], 0, points.columns())?)?;
        let mut index = DynamicIndex::of(empty, Forest::new(self.skips_invalid), &self.options)?;
        index.add_cancellable(points, self.progress.unwrap_or(&Progress::default()))?;
        Ok(index)
    }

    /// [`open`](Self::open) for a saved [`DynamicIndex`]. It also keeps whether it skips invalid rows.
    pub fn open_dynamic(&self, saved: SavedIndex) -> Result<DynamicIndex<T>> {
        let mut forest = Forest::new(false);
        let first = self.open_with(saved, |tree, more| {
            Forest::open(tree, more).map(|opened| forest = opened)
        })?;
        DynamicIndex::of(first, forest, &self.options)
    }
}

impl<T: Float> DynamicIndex<T> {
    /// A Euclidean index with the default options. For others, use
    /// [`IndexBuilder::build_dynamic`].
    pub fn new<'a>(points: impl Into<Rows<'a, T>>) -> Result<Self> {
        Index::builder().build_dynamic(points)
    }

    /// Reads an index that [`save`](Self::save) wrote, with the same float type.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        (Index::builder().options(options.clone())).open_dynamic(SavedIndex::read(path)?)
    }

    fn of(mut first: Index<T>, forest: Forest<T>, options: &Options) -> Result<Self> {
        // A device would have to be sent the trees again after every update.
        first.planner = first.planner.on_cpu::<T>()?;
        Ok(Self {
            first,
            forest,
            options: options.clone(),
            threads: Threads::new(options.threads).count(),
        })
    }

    /// The number of live points.
    pub fn points(&self) -> usize {
        self.forest.ids.live()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.first.columns()
    }

    /// The metric that it was built with.
    pub fn metric(&self) -> &Metric {
        self.first.metric()
    }

    /// The live counters of all queries.
    pub fn stats(&self) -> &Arc<Stats> {
        self.first.stats()
    }

    /// The ids of the live points, ascending. A query's mask has this order.
    pub fn ids(&self) -> Result<Vec<i64>> {
        self.forest.ids.to_vec()
    }

    /// Copies the live points with these ids into packed rows, as [`Index::copy_points`] does.
    ///
    /// ```
    /// let map = bufferkdtree::DynamicIndex::new(&[[0.0, 0.0], [3.0, 4.0]])?;
    /// let mut point = [0.0; 2];
    /// map.copy_points(&[1], &mut point)?;
    /// assert_eq!(point, [3.0, 4.0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn copy_points(&self, ids: &[i64], into: &mut [T]) -> Result<()> {
        let columns = self.columns();
        let values = ids.len() as u128 * columns as u128;
        expect_size("length of the copy", values, into.len())?;
        let first = &self.first.tree;
        let mut point = vec![T::ZERO; first.columns];
        for (&id, slots) in ids.iter().zip(into.chunks_exact_mut(columns)) {
            let row = self.forest.ids.row(id)?;
            self.forest.copy_point(first, row, &mut point);
            first.metric.invert(&mut point);
            slots.copy_from_slice(&point[..columns]);
        }
        Ok(())
    }

    /// Adds a copy of the points, and returns their ids. A row that
    /// [`skip_invalid`](IndexBuilder::skip_invalid) leaves out uses up its id, and gets -1.
    pub fn add<'a>(&mut self, points: impl Into<Rows<'a, T>>) -> Result<Vec<i64>> {
        self.add_cancellable(points, &Progress::default())
    }

    /// [`add`](Self::add), which `progress` can cancel.
    pub fn add_cancellable<'a>(
        &mut self,
        points: impl Into<Rows<'a, T>>,
        progress: &Progress,
    ) -> Result<Vec<i64>> {
        let (points, parameters) = (points.into(), self.parameters(progress));
        let tree = &mut self.first.tree;
        if tree.points > 0 || points.columns() != tree.columns {
            return self.forest.add(tree, points, parameters);
        }
        // An index that began empty takes its metric's centre from the first points.
        let centred = tree.metric.learn(&points, parameters.token, progress)?;
        let before = std::mem::replace(&mut tree.metric, centred);
        let added = self.forest.add(tree, points, parameters);
        if tree.points == 0 {
            tree.metric = before;
        }
        added
    }

    /// Removes live points. An id may be listed twice.
    pub fn remove(&mut self, ids: &[i64]) -> Result<()> {
        self.remove_cancellable(ids, &Progress::default())
    }

    /// [`remove`](Self::remove), which `progress` can cancel.
    pub fn remove_cancellable(&mut self, ids: &[i64], progress: &Progress) -> Result<()> {
        let mut rows = reserved_vec(ids.len())?;
        for &id in ids {
            progress.check()?;
            rows.push(self.forest.ids.row(id)?);
        }
        rows.sort_unstable();
        rows.dedup();
        let parameters = self.parameters(progress);
        self.forest.remove(&mut self.first.tree, &rows, parameters)
    }

    /// Removes the points from `low` to `high` in every column, faces included, and returns their
    /// ascending ids. The box does not wrap round a periodic one. A metric that transforms rows refuses it.
    ///
    /// ```
    /// let mut map = bufferkdtree::DynamicIndex::new(&[[0.0], [1.0], [2.0]])?;
    /// assert_eq!(map.remove_box(&[1.0], &[f64::INFINITY])?, [1, 2]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn remove_box(&mut self, low: &[T], high: &[T]) -> Result<Vec<i64>> {
        self.remove_box_cancellable(low, high, &Progress::default())
    }

    /// [`remove_box`](Self::remove_box), which `progress` can cancel.
    pub fn remove_box_cancellable(
        &mut self,
        low: &[T],
        high: &[T],
        progress: &Progress,
    ) -> Result<Vec<i64>> {
        if self.metric().computes_coordinates() {
            let name = "the metric for removing a box";
            return Err(Error::argument(name, "a norm without weights", "another"));
        }
        expect_size("columns of low", self.columns() as u128, low.len())?;
        expect_size("columns of high", self.columns() as u128, high.len())?;
        let is_ordered = |column: &usize| low[*column] <= high[*column];
        if let Some(column) = (0..low.len()).find(|column| !is_ordered(column)) {
            let received = format!(
                "{:?} and {:?} in column {column}",
                low[column], high[column]
            );
            return Err(Error::argument(
                "low and high",
                "numbers in that order",
                received,
            ));
        }
        let mut rows = vec![];
        for tree in self.forest.trees(&self.first.tree) {
            tree.rows_in_box(low, high, &mut rows)?;
        }
        rows.sort_unstable();
        let ids = collect_vec(
            rows.iter()
                .map(|&row| self.forest.ids.of_row()[row as usize]),
        )?;
        let parameters = self.parameters(progress);
        self.forest
            .remove(&mut self.first.tree, &rows, parameters)?;
        Ok(ids)
    }

    /// [`Index::nearest`] among the live points. Its indices are ids, so they must be `i64`.
    pub fn nearest<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        k: usize,
    ) -> Query<'a, T, Nearest<'a>> {
        self.in_all_trees(self.first.nearest(queries, k))
    }

    /// [`Index::within`] among the live points, with ids for rows.
    pub fn within<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        radii: impl Into<Radii<'a>>,
    ) -> Query<'a, T, Within<'a>> {
        self.in_all_trees(self.first.within(queries, radii))
    }

    fn in_all_trees<'a, K>(&'a self, mut query: Query<'a, T, K>) -> Query<'a, T, K> {
        query.common.forest = Some(&self.forest);
        query
    }

    /// A static index of the live points, in the order of their [`ids`](Self::ids). It has this one's
    /// options, the device included.
    pub fn freeze(&self) -> Result<Index<T>> {
        self.freeze_cancellable(&Progress::default())
    }

    /// [`freeze`](Self::freeze), which `progress` can cancel.
    pub fn freeze_cancellable(&self, progress: &Progress) -> Result<Index<T>> {
        let builder = Index::builder()
            .options(self.options.clone())
            .progress(progress);
        builder.finish(self.points() * self.columns(), |parameters| {
            self.forest.freeze(&self.first.tree, parameters)
        })
    }

    /// [`Index::to_f64`] for a dynamic index. The copy has the same ids, and takes f64 points.
    pub fn to_f64(&self) -> Result<DynamicIndex<f64>> {
        let progress = Progress::default();
        let (tree, forest) = (self.forest).to_f64(&self.first.tree, self.parameters(&progress))?;
        DynamicIndex::of(self.first.with_tree(tree)?, forest, &self.options)
    }

    /// Writes the live points and their ids to a file, which replaces the old one only when it is
    /// complete. It takes as long as a build.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path, &Progress::default())
    }

    /// [`save`](Self::save), which leaves the old file as it was if `progress` is cancelled.
    pub fn save_cancellable(&self, path: impl AsRef<Path>, progress: &Progress) -> Result<()> {
        let (tree, parameters) = (&self.first.tree, self.parameters(progress));
        (self.forest).with_image(tree, parameters, |image| {
            image.save(path.as_ref(), progress)
        })?
    }

    /// Writes the bytes of a saved file, which [`SavedIndex`] reads back.
    pub fn write_to(&self, mut into: impl Write) -> io::Result<()> {
        let (tree, progress) = (&self.first.tree, &Progress::default());
        let written = (self.forest).with_image(tree, self.parameters(progress), |image| {
            image.write(&mut into, progress)
        });
        written.map_err(io::Error::other)?
    }

    /// The size of a saved copy.
    pub fn saved_bytes(&self) -> usize {
        self.forest.saved_bytes(&self.first.tree)
    }

    fn parameters<'a>(&self, progress: &'a Progress) -> BuildParameters<'a> {
        BuildParameters {
            top_depth: 0,
            splitting: self.options.splitting,
            threads: self.threads,
            token: self.first.token,
            progress,
        }
    }
}
