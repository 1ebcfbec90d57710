//! A borrowed tree, as the plain slices that inner loops need, in the frame of a search.

use std::ops::Range;

use fearless_simd::Simd;

use super::conversion::Converted;
use super::layout::{BoxColumn, KdTree, LEAF, LeafColumn, WIDTH, depth_for, leaves_for};
use crate::metric::Frame;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::cast;
use crate::support::simd::prefetch_start;

const PREFETCHED_LINES: usize = 32;

/// What a search reads. It holds no search state, so one collector can run through several.
///
/// In any [`Frame`] but the stored one, a leaf or a node is converted each time that it is read. So
/// a frame takes no memory, and one conversion serves all queries that wait there.
///
/// Some methods take the column count, so that a caller for whom it is a constant can pass that.
#[derive(Clone, Copy)]
pub(crate) struct TreeView<'a, T> {
    pub points: usize,
    pub columns: usize,
    pub skipped: &'a [u32],
    /// The row at each position, padding included.
    pub rows: &'a [u32],
    pub lowest_rows: &'a [[u32; WIDTH]],
    pub levels: &'a [Range<usize>],
    pub split_columns: &'a [u16],
    /// Whether two different points may have a key below the plain ones.
    pub has_tiny: bool,
    frame: Frame,
    /// A widened view has only `singles`, and any other only `floats`.
    floats: Floats<'a, T>,
    singles: Floats<'a, f32>,
}

/// The arrays of a tree that depend on its float type.
#[derive(Clone, Copy)]
struct Floats<'a, T> {
    coordinates: &'a [LeafColumn<T>],
    /// Each is a [`BoxColumn`].
    boxes: &'a [LeafColumn<T>],
    split_values: &'a [T],
}

impl<T> Floats<'_, T> {
    const NONE: Self = Self {
        coordinates: &[],
        boxes: &[],
        split_values: &[],
    };
}

/// One of the arrays of floats, for a caller that copies it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
pub(crate) enum Part {
    Coordinates,
    Boxes,
    SplitValues,
}

impl<'a, T> Floats<'a, T> {
    #[inline(always)]
    fn part(&self, part: Part) -> &'a [T] {
        match part {
            Part::Coordinates => self.coordinates.as_flattened(),
            Part::Boxes => self.boxes.as_flattened(),
            Part::SplitValues => self.split_values,
        }
    }
}

impl<T: Real> KdTree<T> {
    #[inline(always)]
    pub fn view(&self) -> TreeView<'_, T> {
        TreeView {
            points: self.points,
            columns: self.columns,
            skipped: &self.skipped,
            rows: &self.rows,
            lowest_rows: &self.lowest_rows,
            levels: &self.levels,
            split_columns: &self.split_columns,
            has_tiny: self.has_tiny,
            frame: Frame::Stored,
            floats: Floats {
                coordinates: self.coordinates.as_chunks().0,
                boxes: self.boxes.as_flattened().as_flattened().as_chunks().0,
                split_values: &self.split_values,
            },
            singles: Floats::NONE,
        }
    }
}

impl<'a, T: Real> TreeView<'a, T> {
    /// The same stored tree in a frame, whose float type is `U`.
    pub fn in_frame<U: Real>(&self, frame: Frame) -> TreeView<'a, U> {
        debug_assert!(self.frame == Frame::Stored);
        let is_widened = frame == Frame::Widened;
        TreeView {
            points: self.points,
            columns: self.columns,
            skipped: self.skipped,
            rows: self.rows,
            lowest_rows: self.lowest_rows,
            levels: self.levels,
            split_columns: self.split_columns,
            has_tiny: match frame {
                Frame::Stored => self.has_tiny,
                Frame::Widened | Frame::Magnified => false,
                Frame::Shrunk => true,
            },
            frame,
            floats: if is_widened {
                Floats::NONE
            } else {
                self.floats_as()
            },
            singles: if is_widened {
                self.floats_as()
            } else {
                Floats::NONE
            },
        }
    }

    /// `V` is `T`, for a caller that knows it by another name.
    fn floats_as<V: Real>(&self) -> Floats<'a, V> {
        assert_eq!(V::NAME, T::NAME);
        Floats {
            coordinates: cast(self.floats.coordinates),
            boxes: cast(self.floats.boxes),
            split_values: cast(self.floats.split_values),
        }
    }

    /// Whether every coordinate of this stored tree keeps its bits in a frame. It reads them all.
    pub fn fits(&self, frame: Frame) -> bool {
        let fits =
            |column: &LeafColumn<T>| column.iter().fold(true, |all, &x| all & frame.holds(x));
        self.floats.coordinates.iter().all(fits)
    }

    /// The levels of nodes.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.levels.len()
    }

    /// The leaves that hold points. A tree with room to grow has more.
    #[inline(always)]
    pub fn leaves(&self) -> usize {
        leaves_for(self.points)
    }

    /// Binary splits from the root to a leaf.
    pub fn depth(&self) -> usize {
        depth_for(self.leaves())
    }

    /// The rows of each leaf's points.
    #[inline(always)]
    pub fn leaf_rows(&self) -> &'a [[u32; LEAF]] {
        self.rows.as_chunks().0
    }

    #[inline(always)]
    pub fn leaf<'s, S: Simd>(
        &self,
        simd: S,
        leaf: usize,
        columns: usize,
        converted: &'s mut Converted<T>,
    ) -> &'s [LeafColumn<T>]
    where
        'a: 's,
    {
        debug_assert_eq!(columns, self.columns);
        let leaf = match self.frame {
            Frame::Stored => &self.floats.coordinates[leaf * columns..],
            _ => self.convert(simd, Part::Coordinates, leaf, converted),
        };
        &leaf[..columns]
    }

    /// The boxes of a node's children.
    #[inline(always)]
    pub fn boxes<'s, S: Simd>(
        &self,
        simd: S,
        (level, node): (usize, usize),
        columns: usize,
        converted: &'s mut Converted<T>,
    ) -> &'s [BoxColumn<T>]
    where
        'a: 's,
    {
        debug_assert!(columns == self.columns && node < self.levels[level].len());
        let number = self.levels[level].start + node;
        let boxes = match self.frame {
            Frame::Stored => &self.floats.boxes[number * columns..],
            _ => self.convert(simd, Part::Boxes, number, converted),
        };
        let sides = boxes[..columns].as_flattened().as_chunks::<WIDTH>().0;
        sides.as_chunks().0
    }

    /// The columns of a leaf or a node.
    #[inline(never)]
    fn convert<'s, S: Simd>(
        &self,
        simd: S,
        part: Part,
        number: usize,
        converted: &'s mut Converted<T>,
    ) -> &'s [LeafColumn<T>] {
        let len = self.columns * LEAF;
        let values = number * len..(number + 1) * len;
        let scale = self.frame.scale();
        match self.is_widened() {
            true => converted.of(simd, number, &self.singles.part(part)[values], scale),
            false => converted.of(simd, number, &self.floats.part(part)[values], scale),
        }
    }

    /// The values of an array, if they need no conversion.
    #[inline(always)]
    pub fn stored(&self, part: Part) -> Option<&'a [T]> {
        (self.frame == Frame::Stored).then(|| self.floats.part(part))
    }

    /// One value of an array.
    #[inline(always)]
    pub fn value(&self, part: Part, at: usize) -> T {
        match self.frame {
            Frame::Stored => self.floats.part(part)[at],
            Frame::Widened => T::narrow(self.singles.part(part)[at].into()),
            frame => self.floats.part(part)[at] * frame.scale::<T>(),
        }
    }

    /// The coordinates of the point at a position in the tree's order.
    #[inline(always)]
    pub fn point(&self, position: usize) -> impl Iterator<Item = T> + Clone {
        let start = position / LEAF * LEAF * self.columns + position % LEAF;
        (0..self.columns).map(
            #[inline(always)]
            move |column| self.value(Part::Coordinates, start + column * LEAF),
        )
    }

    /// [`Self::point`] into a slice.
    #[inline(always)]
    pub fn copy_point(&self, position: usize, into: &mut [T]) {
        if self.frame == Frame::Stored {
            let leaf = &self.floats.coordinates[position / LEAF * self.columns..];
            (into.iter_mut().zip(leaf)).for_each(|(slot, column)| *slot = column[position % LEAF]);
        } else {
            (into.iter_mut().zip(self.point(position))).for_each(|(slot, x)| *slot = x);
        }
    }

    /// The low and the high side, in each column, of the box of a node's child.
    #[inline(always)]
    pub fn sides(
        &self,
        (level, node): (usize, usize),
        child: usize,
    ) -> impl Iterator<Item = (T, T)> + Clone {
        let start = (self.levels[level].start + node) * self.columns * LEAF + child;
        (0..self.columns).map(
            #[inline(always)]
            move |column| {
                let low = start + column * LEAF;
                (
                    self.value(Part::Boxes, low),
                    self.value(Part::Boxes, low + WIDTH),
                )
            },
        )
    }

    /// The least and the greatest coordinate in a column.
    pub fn extent(&self, column: usize) -> (T, T) {
        let start = ((self.lowest_rows.len() - 1) * self.columns + column) * LEAF;
        let side = |at: usize| self.value(Part::Boxes, start + at);
        (
            (0..WIDTH).map(side).fold(T::INF, T::min),
            (WIDTH..2 * WIDTH).map(side).fold(-T::INF, T::max),
        )
    }

    /// The lowest row under each of a node's children.
    #[inline(always)]
    pub fn lowest_rows(&self, level: usize, node: usize) -> &'a [u32; WIDTH] {
        &self.lowest_rows[self.levels[level].start + node]
    }

    /// A bit for each child that a node has.
    #[inline(always)]
    pub fn children(&self, level: usize, node: usize) -> u32 {
        let below = match level {
            0 => self.leaves(),
            _ => self.levels[level - 1].len(),
        };
        (1 << WIDTH.min(below - node * WIDTH)) - 1
    }

    /// The splits from the root down to the subtree that starts `height` splits above a leaf, as
    /// (column, value, whether the leaf is on the right). No point on the left is above the value,
    /// and none on the right is below it.
    #[inline(always)]
    pub fn splits_above(
        &self,
        leaf: usize,
        height: usize,
    ) -> impl Iterator<Item = (usize, T, bool)> {
        let splits = self.split_columns.len();
        (height..splits.ilog2() as usize).rev().map(move |below| {
            let child = (splits + leaf) >> below;
            let column = usize::from(self.split_columns[child / 2]);
            let value = self.value(Part::SplitValues, child / 2);
            (column, value, child % 2 == 1)
        })
    }

    #[inline(always)]
    pub fn prefetch_leaf(&self, leaf: usize, columns: usize) {
        self.prefetch(Part::Coordinates, leaf, columns);
        prefetch_start(&self.leaf_rows()[leaf], PREFETCHED_LINES);
    }

    /// Prefetches the leaf or the boxes of child number `child` of a node at `level`.
    #[inline(always)]
    pub fn prefetch_child(&self, level: usize, child: usize, columns: usize) {
        match level {
            0 => self.prefetch_leaf(child, columns),
            _ => self.prefetch(Part::Boxes, self.levels[level - 1].start + child, columns),
        }
    }

    #[inline(always)]
    fn prefetch(&self, part: Part, number: usize, columns: usize) {
        let (start, len) = (number * columns * LEAF, columns * LEAF);
        match self.is_widened() {
            true => prefetch_start(&self.singles.part(part)[start..][..len], PREFETCHED_LINES),
            false => prefetch_start(&self.floats.part(part)[start..][..len], PREFETCHED_LINES),
        }
    }

    /// The memory of a leaf, for a caller that prefetches it bit by bit.
    #[inline(always)]
    pub fn leaf_bytes(&self, leaf: usize) -> &'a [u8] {
        let columns = leaf * self.columns..(leaf + 1) * self.columns;
        match self.is_widened() {
            true => cast(&self.singles.coordinates[columns]),
            false => cast(&self.floats.coordinates[columns]),
        }
    }

    #[inline(always)]
    fn is_widened(&self) -> bool {
        size_of::<T>() > size_of::<f32>() && self.frame == Frame::Widened
    }

    /// The leaf whose cell holds `query`.
    #[inline(always)]
    pub fn home(&self, query: &[T]) -> usize {
        let mut home = [0];
        self.homes(&query[..self.columns], &mut home);
        home[0]
    }

    /// [`Self::home`] for each row of `queries`.
    #[inline(always)]
    pub fn homes(&self, queries: &[T], homes: &mut [usize]) {
        let splits = self.split_columns.len();
        // With the frame known, a step of the descent has no branch.
        match self
            .stored(Part::SplitValues)
            .map(|values| &values[..splits])
        {
            Some(values) => self.descend(queries, homes, |split| values[split]),
            None => self.descend(queries, homes, |split| self.value(Part::SplitValues, split)),
        }
        homes.iter_mut().for_each(|node| *node -= splits);
    }

    #[inline(always)]
    fn descend(&self, queries: &[T], splits: &mut [usize], value: impl Fn(usize) -> T) {
        splits.fill(1);
        // One descent is a chain of dependent loads. Taking many down a level at a time overlaps them.
        for _ in 0..self.split_columns.len().ilog2() {
            let mut rest = queries;
            for split in &mut *splits {
                let query;
                (query, rest) = rest.split_at(self.columns);
                let column = usize::from(self.split_columns[*split]);
                *split = 2 * *split + usize::from(query[column] > value(*split));
            }
        }
    }
}
