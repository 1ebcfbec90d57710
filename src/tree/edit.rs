//! Changes to a finished tree that need no rebuild: removing a point, and appending one.
//!
//! A removed point becomes padding where it lies, and the boxes above it shrink. So no search needs
//! to know of removals, and a node without live points is skipped like an absent child.

use super::build::BuildParameters;
use super::layout::{KdTree, LEAF, WIDTH};
use super::view::TreeView;
use crate::metric::Metric;
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::memory::{Array, reserve};

impl<T: Real> KdTree<T> {
    /// An empty tree of one node, with room to [`append`](Self::append) to `leaves` leaves. It has no
    /// splits, so it can only be one of a context's further trees.
    pub fn with_room(
        leaves: usize,
        columns: usize,
        metric: &Metric,
        parameters: BuildParameters,
    ) -> Result<Self> {
        debug_assert!(leaves <= WIDTH);
        let mut coordinates = Array::zeroed(leaves * LEAF * columns)?;
        let mut rows = Array::zeroed(leaves * LEAF)?;
        coordinates.fill(T::INF);
        rows.fill(NO_ROW);
        let (leaves, no_splits) = ((coordinates, rows), (&[T::ZERO][..], &[0][..]));
        Self::over_leaves(0, metric.clone(), leaves, no_splits, false, parameters)
    }

    /// Appends a point to a tree that was made [`with_room`](Self::with_room).
    pub fn append(&mut self, point: &[T], row: u32) {
        let (leaf, lane) = (self.points / LEAF, self.points % LEAF);
        let columns = self.coordinates[leaf * LEAF * self.columns..].chunks_exact_mut(LEAF);
        for ((column, [lows, highs]), &x) in columns.zip(&mut self.boxes[..]).zip(point) {
            (column[lane], lows[leaf], highs[leaf]) = (x, lows[leaf].min(x), highs[leaf].max(x));
            self.has_tiny |= x.is_tiny();
        }
        let lowest = &mut self.lowest_rows[0][leaf];
        (self.rows[self.points], *lowest) = (row, row.min(*lowest));
        self.points += 1;
    }

    /// Removes the point at a position. It still counts in `points`.
    pub fn remove(&mut self, position: usize) {
        let (leaf, lane, columns) = (position / LEAF, position % LEAF, self.columns);
        let (boxes, levels) = (&mut self.boxes[..], &self.levels[..]);
        let points = &mut self.coordinates.as_chunks_mut::<LEAF>().0[leaf * columns..][..columns];
        for (column, values) in points.iter_mut().enumerate() {
            let removed = std::mem::replace(&mut values[lane], T::INF);
            let [lows, highs] = &boxes[leaf / WIDTH * columns + column];
            if lows[leaf % WIDTH] < removed && removed < highs[leaf % WIDTH] {
                continue;
            }
            let live = values.iter().copied().filter(|&x| x < T::INF);
            let mut sides = (least(values), live.fold(-T::INF, T::max));
            for (node, child) in path(levels, leaf) {
                let [lows, highs] = &mut boxes[node * columns + column];
                if (lows[child], highs[child]) == sides {
                    break;
                }
                (lows[child], highs[child]) = sides;
                sides = (least(lows), highs.iter().copied().fold(-T::INF, T::max));
            }
        }
        let rows = &mut self.rows.as_chunks_mut::<LEAF>().0[leaf];
        let (removed, lowest_rows) = (rows[lane], &mut self.lowest_rows[..]);
        rows[lane] = NO_ROW;
        let mut lowest = rows.iter().copied().fold(NO_ROW, u32::min);
        for (node, child) in path(levels, leaf) {
            if lowest_rows[node][child] != removed {
                break;
            }
            lowest_rows[node][child] = lowest;
            lowest = lowest_rows[node].into_iter().fold(NO_ROW, u32::min);
        }
    }

    /// Copies the leaves out of a saved file, so that they can be changed.
    pub fn own_leaves(&mut self) -> Result<()> {
        (self.coordinates, self.rows) = (
            Array::copy_of(&self.coordinates)?,
            Array::copy_of(&self.rows)?,
        );
        Ok(())
    }
}

impl<T: Real> TreeView<'_, T> {
    /// Adds to `found` the rows of the points from `low` to `high`, faces included.
    pub fn rows_in_box(&self, low: &[T], high: &[T], found: &mut Vec<u32>) -> Result<()> {
        let sides = || low.iter().zip(high);
        let mut waiting = vec![(self.levels.len(), 0)];
        while let Some((height, node)) = waiting.pop() {
            if height == 0 {
                reserve(found, LEAF)?;
                let is_inside = |&position: &usize| {
                    (self.point(position).zip(sides()))
                        .all(|(x, (&low, &high))| low <= x && x <= high)
                };
                let inside = (node * LEAF..(node + 1) * LEAF).filter(is_inside);
                found.extend(
                    inside
                        .map(|position| self.rows[position])
                        .filter(|&row| row != NO_ROW),
                );
                continue;
            }
            let overlaps = |&child: &usize| {
                let mut columns = self.sides((height - 1, node), child).zip(sides());
                self.lowest_rows(height - 1, node)[child] != NO_ROW
                    && columns
                        .all(|((least, greatest), (&low, &high))| low <= greatest && least <= high)
            };
            waiting.extend(
                (0..WIDTH)
                    .filter(overlaps)
                    .map(|child| (height - 1, node * WIDTH + child)),
            );
        }
        Ok(())
    }
}

/// The nodes above a leaf, lowest first, each with its child that leads there.
fn path(
    levels: &[std::ops::Range<usize>],
    mut below: usize,
) -> impl Iterator<Item = (usize, usize)> {
    levels.iter().map(move |level| {
        let child = below % WIDTH;
        below /= WIDTH;
        (level.start + below, child)
    })
}

fn least<T: Real>(values: &[T]) -> T {
    values.iter().copied().fold(T::INF, T::min)
}
