//! Finds answers whose keys left the range of the float type.

use super::{LEAF, Tree, WIDTH};
use crate::error::Error;
use crate::float::{NO_ROW, Real};
use crate::metric::Norm;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyFault {
    Overflow,
    Underflow,
}

impl KeyFault {
    pub fn error<T: Real>(self, row: usize) -> Error {
        let float = T::NAME;
        match self {
            Self::Overflow => Error::Overflow { row, float },
            Self::Underflow => Error::Underflow { row, float },
        }
    }
}

/// A look for points that differ from a query by so little that their squares vanish.
pub(crate) struct NearCopies<'a, T: Real> {
    pub tree: &'a Tree<T>,
    pub query: &'a [T],
    pub mask: Option<&'a [u8]>,
}

impl<T: Real> NearCopies<'_, T> {
    /// Whether one is among a query's neighbours: its ascending `keys`, of the points in `rows`.
    #[inline(never)]
    pub fn among(&self, keys: &[T], rows: &[u32]) -> bool {
        let zeros = keys.partition_point(|&key| key == T::ZERO);
        if keys.get(zeros).is_some_and(|&key| key < T::SMALLEST_NORMAL) {
            return true;
        }
        self.exist(T::ZERO, rows[zeros - 1])
    }

    /// Whether there is one anywhere.
    pub fn anywhere(&self) -> bool {
        self.exist(
            T::from_pattern(T::SMALLEST_NORMAL.pattern() - 1),
            NO_ROW - 1,
        )
    }

    /// Whether a point up to `last_row` differs from the query, by squares of at most `floor`.
    fn exist(&self, floor: T, last_row: u32) -> bool {
        // A zero key nearly always means a copy of the query. Only tiny numbers can fake one.
        let suspect = |&x: &T| x.magnitude() < T::TINY && (self.tree.has_tiny || x != T::ZERO);
        self.query.iter().any(suspect) && self.under(self.tree.levels.len() - 1, 0, floor, last_row)
    }

    fn under(&self, level: usize, node: usize, floor: T, last_row: u32) -> bool {
        let Self { tree, query, mask } = *self;
        let vanishes = |difference: T| difference * difference <= floor;
        let difference =
            |column: usize, value: T| tree.space.difference(column, value, query[column]);
        let place = tree.levels[level].start + node;
        let boxes = &tree.boxes[place * tree.columns..][..tree.columns];
        let touches = |child: usize| {
            boxes.iter().enumerate().all(|(column, [lows, highs])| {
                (lows[child]..=highs[child]).contains(&query[column])
                    || vanishes(difference(column, lows[child]))
                    || vanishes(difference(column, highs[child]))
            })
        };
        let is_near_copy = |position: usize| {
            let row = tree.rows[position];
            let mut differences = tree
                .point(position)
                .enumerate()
                .map(|(c, x)| difference(c, x));
            row <= last_row
                && mask.is_none_or(|mask| mask[row as usize] == 0)
                && differences.clone().all(vanishes)
                && differences.any(|difference| difference != T::ZERO)
        };
        (0..WIDTH)
            .filter(|&child| tree.lowest_rows[place][child] <= last_row && touches(child))
            .map(|child| node * WIDTH + child)
            .any(|child| match level {
                0 => (child * LEAF..(child + 1) * LEAF).any(is_near_copy),
                _ => self.under(level - 1, child, floor, last_row),
            })
    }
}

impl<T: Real> Tree<T> {
    /// Whether the key from `query` to the farthest corner of the points' box is infinite.
    pub fn may_overflow(&self, query: &[T], norm: Norm) -> bool {
        let farthest = query.iter().enumerate().map(|(column, &x)| {
            let (low, high) = self.extent(column);
            (x - low).greater(high - x)
        });
        norm.key(farthest) == T::INF
    }
}
