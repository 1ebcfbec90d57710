//! The trees of a dynamic index, and when they are rebuilt.
//!
//! ```text
//! add(points):
//!     if the tail has room: append them to it
//!     or else: build one tree of them, the tail, and each last tree that is not far larger
//! remove(rows):
//!     rebuild the first tree that would be over a quarter removed, with all trees after it
//!     in the trees before it, turn the points into padding
//! ```
//!
//! 1. Trees are kept oldest and largest first, so each holds a range of rows. The tail is a last tree
//!    of one node, with its points in order of arrival.
//! 2. An update does all that can fail before it changes anything.

use std::fmt;

use zerocopy::IntoBytes;

use super::build::{BuildParameters, GRAIN};
use super::format::{Image, MoreSections, altered, metric_sections};
use super::ids::{Ids, REMOVED};
use super::layout::{KdTree, LEAF, WIDTH};
use super::view::TreeView;
use crate::metric::Role;
use crate::support::error::{Error, MAX_POINTS, Result, expect_size};
use crate::support::float::Real;
use crate::support::matrix::Matrix;
use crate::support::memory::{Array, collect_vec, reserved_vec};
use crate::support::rows::Rows;

/// A tree stays apart while it is this many times larger than the next. A higher ratio gives fewer
/// trees to search, and more rebuilding.
const RATIO: usize = 8;
/// A tree is rebuilt when more than one point in this many is removed.
const REMOVED_SHARE: usize = 4;
/// With more columns the tail has only one leaf, as it is allocated whole.
const MAX_COLUMNS_OF_LONG_TAIL: usize = 64;

const IDS: &str = "ids";
/// The next id, and then 1 if invalid rows are skipped.
const UPDATES: &str = "updates";

/// All trees but the `first`, which belongs to an index and is passed to each method. That one is
/// empty only if there is no other.
pub(crate) struct Forest<T: Real> {
    pub later: Vec<KdTree<T>>,
    pub ids: Ids,
    skips_invalid: bool,
    /// How many points of each tree are removed, the first included.
    removed: Vec<usize>,
    has_tail: bool,
}

impl<T: Real> fmt::Debug for Forest<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Forest({} trees)", self.removed.len())
    }
}

impl<T: Real> Forest<T> {
    /// For an empty first tree.
    pub fn new(skips_invalid: bool) -> Self {
        Self {
            later: vec![],
            ids: Ids::default(),
            skips_invalid,
            removed: vec![0],
            has_tail: false,
        }
    }

    pub fn trees<'a>(&'a self, first: &'a KdTree<T>) -> Vec<TreeView<'a, T>> {
        let trees = std::iter::once(first).chain(&self.later);
        trees.map(KdTree::view).collect()
    }

    /// Returns the new ids, with -1 for a skipped row.
    pub fn add(
        &mut self,
        first: &mut KdTree<T>,
        points: Rows<T>,
        parameters: BuildParameters,
    ) -> Result<Vec<i64>> {
        let (columns, total) = (first.columns, self.ids.live.saturating_add(points.rows()));
        let expected = first.metric.input_columns(columns) as u128;
        expect_size("columns of the points", expected, points.columns())?;
        let next =
            (self.ids.next.checked_add(points.rows() as i64)).filter(|_| total <= MAX_POINTS);
        let next = next.ok_or(Error::PointCount { points: total })?;
        let (coordinates, ids) = self.convert(first, points, parameters)?;

        let (added, rows) = (coordinates.len() / columns, self.ids.of_row.len());
        let leaves = if columns <= MAX_COLUMNS_OF_LONG_TAIL {
            WIDTH
        } else {
            1
        };
        let tail = self.later.last().filter(|_| self.has_tail);
        let has_room = added + tail.map_or(0, |tail| tail.points) <= leaves * LEAF;
        if rows + added > MAX_POINTS || first.points == 0 {
            self.rebuild(first, 0, &[], &coordinates, parameters)?;
        } else if !has_room {
            self.rebuild(
                first,
                self.first_to_merge(first, added),
                &[],
                &coordinates,
                parameters,
            )?;
        } else if added > 0 {
            self.ids.reserve(rows + added)?;
            if !self.has_tail {
                self.later.push(KdTree::with_room(
                    leaves,
                    columns,
                    &first.metric,
                    parameters,
                )?);
                self.removed.push(0);
                self.has_tail = true;
            }
            let tail = self.later.last_mut().expect("it has a tail");
            for (row, point) in (rows as u32..).zip(coordinates.chunks_exact(columns)) {
                tail.append(point, row);
                self.ids.positions.push(row);
            }
        }
        self.ids.of_row.extend(ids.iter().filter(|&&id| id >= 0));
        (self.ids.live, self.ids.next) = (self.ids.live + added, next);
        Ok(ids)
    }

    /// The coordinates of the valid rows, and the id of every row.
    fn convert(
        &self,
        first: &KdTree<T>,
        points: Rows<T>,
        parameters: BuildParameters,
    ) -> Result<(Vec<T>, Vec<i64>)> {
        let (metric, columns, step) = (&first.metric, first.columns, GRAIN.div_ceil(first.columns));
        let mut coordinates = reserved_vec(points.rows() * columns)?;
        let mut ids = reserved_vec(points.rows())?;
        for start in (0..points.rows()).step_by(step) {
            parameters.progress.check()?;
            let (count, mut kept) = (step.min(points.rows() - start), coordinates.len());
            coordinates.resize(kept + count * columns, T::ZERO);
            metric.read(&points, start, &mut coordinates[kept..])?;
            for (row, at) in (start..start + count).zip((kept..).step_by(columns)) {
                match metric.transform(&mut coordinates[at..at + columns], Role::Points, row) {
                    Ok(()) => {
                        if kept < at {
                            coordinates.copy_within(at..at + columns, kept);
                        }
                        kept += columns;
                        ids.push(self.ids.next + row as i64);
                    }
                    Err(_) if self.skips_invalid => ids.push(-1),
                    Err(error) => return Err(error),
                }
            }
            coordinates.truncate(kept);
        }
        Ok((coordinates, ids))
    }

    /// The number of the first tree that is merged with so many new points.
    fn first_to_merge(&self, first: &KdTree<T>, mut merged: usize) -> usize {
        let trees = self.trees(first);
        for (number, tree) in trees.iter().enumerate().rev() {
            let live = tree.points - self.removed[number];
            let is_tail = self.has_tail && number == self.later.len();
            if live > merged.saturating_mul(RATIO) && !is_tail {
                return number + 1;
            }
            merged += live;
        }
        0
    }

    /// Removes live rows, which are ascending and distinct.
    pub fn remove(
        &mut self,
        first: &mut KdTree<T>,
        rows: &[u32],
        parameters: BuildParameters,
    ) -> Result<()> {
        parameters.progress.check()?;
        let (mut end, mut kept) = (0, 0);
        for (number, tree) in self.trees(first).into_iter().enumerate() {
            end += tree.points;
            let count = rows[kept..].partition_point(|&row| (row as usize) < end);
            if (self.removed[number] + count) * REMOVED_SHARE > tree.points
                && !(self.has_tail && number == self.later.len())
            {
                self.rebuild(first, number, &rows[kept..], &[], parameters)?;
                break;
            }
            kept += count;
        }
        let (mut rest, mut start) = (&rows[..kept], 0);
        for (tree, removed) in std::iter::once(first)
            .chain(&mut self.later)
            .zip(&mut self.removed)
        {
            let here;
            (here, rest) =
                rest.split_at(rest.partition_point(|&row| (row as usize) < start + tree.points));
            for &row in here {
                let position = std::mem::replace(&mut self.ids.positions[row as usize], REMOVED);
                tree.remove(position as usize - start);
            }
            (start, *removed) = (start + tree.points, *removed + here.len());
        }
        self.ids.live -= rows.len();
        Ok(())
    }

    /// Replaces the trees from number `from` on by one, without the rows `dropped` and with `more`
    /// coordinates. It leaves room for their ids, which the caller appends.
    fn rebuild(
        &mut self,
        first: &mut KdTree<T>,
        from: usize,
        dropped: &[u32],
        more: &[T],
        parameters: BuildParameters,
    ) -> Result<()> {
        let trees = self.trees(first);
        let start: usize = trees[..from].iter().map(|tree| tree.points).sum();
        let mut new_rows = Array::copy_of(&self.ids.positions[start..])?;
        let (new_rows, mut end) = (&mut new_rows[..], start as u32);
        dropped
            .iter()
            .for_each(|&row| new_rows[row as usize - start] = REMOVED);
        for new_row in new_rows.iter_mut().filter(|position| **position != REMOVED) {
            (*new_row, end) = (end, end + 1);
        }
        let label =
            |_, row: u32| Some(new_rows[row as usize - start]).filter(|&row| row != REMOVED);
        let more = Matrix::new(more, more.len() / first.columns, first.columns)?;
        let tree = KdTree::merge(
            &trees[from..],
            &first.metric,
            Some((more, end)),
            label,
            parameters,
        )?;
        self.ids.reserve(start + tree.points)?;
        parameters.progress.check()?;

        self.ids
            .renumber(start, new_rows, &tree.rows[..tree.points]);
        self.later.truncate(from.saturating_sub(1));
        self.removed.truncate(from);
        self.has_tail = false;
        if from == 0 {
            *first = tree;
        } else if tree.points > 0 {
            self.later.push(tree);
        }
        self.removed.resize(self.later.len() + 1, 0);
        Ok(())
    }

    /// Copies the coordinates of a live row, as its tree holds them.
    pub fn copy_point(&self, first: &KdTree<T>, row: u32, into: &mut [T]) {
        let mut position = self.ids.positions[row as usize] as usize;
        for tree in std::iter::once(first).chain(&self.later) {
            if position < tree.points {
                return tree.view().copy_point(position, into);
            }
            position -= tree.points;
        }
        unreachable!("a live row lies in a tree");
    }

    /// One tree of the live points, whose rows are their ranks by id.
    pub fn freeze(&self, first: &KdTree<T>, parameters: BuildParameters) -> Result<KdTree<T>> {
        let positions = collect_vec(self.ids.live_rows().map(|row| self.ids.positions[row]))?;
        KdTree::gather(&self.trees(first), &first.metric, &positions, parameters)
    }

    /// The same live points and ids in f64, as one tree.
    pub fn to_f64(
        &self,
        first: &KdTree<T>,
        parameters: BuildParameters,
    ) -> Result<(KdTree<f64>, Forest<f64>)> {
        let tree = self.freeze(first, parameters)?.to_f64(parameters)?;
        let forest = Forest::of(
            &tree,
            &self.ids.to_vec()?,
            self.ids.next,
            self.skips_invalid,
        )?;
        Ok((tree, forest))
    }

    /// Calls `write` with the saved form: the frozen tree and its ids.
    pub fn with_image<R>(
        &self,
        first: &KdTree<T>,
        parameters: BuildParameters,
        write: impl FnOnce(Image<T>) -> R,
    ) -> Result<R> {
        let (tree, ids) = (self.freeze(first, parameters)?, self.ids.to_vec()?);
        let updates = [self.ids.next, self.skips_invalid.into()];
        Ok(write(Image::new(
            &tree,
            &[(IDS, ids.as_bytes()), (UPDATES, updates.as_bytes())],
        )))
    }

    pub fn saved_bytes(&self, first: &KdTree<T>) -> usize {
        let mut sections = vec![self.ids.live * size_of::<i64>(), 2 * size_of::<i64>()];
        sections.extend(
            metric_sections(&first.metric)
                .iter()
                .map(|(_, bytes)| bytes.len()),
        );
        Image::<T>::size_for(self.ids.live, first.columns, &sections)
    }

    /// The forest of a saved tree.
    pub fn open(first: &mut KdTree<T>, mut sections: MoreSections) -> Result<Self> {
        let (Some(ids), Some(updates)) = (sections.take::<i64>(IDS)?, sections.take(UPDATES)?)
        else {
            return Err(Error::Format(
                "it holds a static index, not a dynamic one".into(),
            ));
        };
        sections.finish()?;
        let &[next, skips @ (0i64 | 1)] = &updates[..] else {
            return Err(altered("its state of updates is invalid"));
        };
        if ids.len() != first.points
            || !first.skipped.is_empty()
            || ![-1]
                .iter()
                .chain(&*ids)
                .chain(&[next])
                .is_sorted_by(|a, b| a < b)
        {
            return Err(altered("its ids do not ascend, one for each point"));
        }
        first.own_leaves()?;
        Self::of(first, &ids, next, skips == 1)
    }

    /// The forest of one tree, whose rows have these ids.
    fn of(first: &KdTree<T>, ids: &[i64], next: i64, skips_invalid: bool) -> Result<Self> {
        let mut forest = Self::new(skips_invalid);
        forest.ids.reserve(ids.len())?;
        forest.ids.renumber(0, &[], &first.rows[..first.points]);
        forest.ids.of_row.extend(ids);
        (forest.ids.live, forest.ids.next) = (ids.len(), next);
        Ok(forest)
    }
}
