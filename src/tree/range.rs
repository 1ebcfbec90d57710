//! Refuses answers whose keys left the range of the float type.

use super::{LEAF, Tree, WIDTH};
use crate::error::Error;
use crate::float::Real;

/// A query whose answer cannot be trusted. The least is the one to report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyFault {
    row: usize,
    overflow: bool,
}

impl KeyFault {
    pub fn first(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).min()
    }

    pub fn error<T: Real>(self) -> Error {
        let (row, float) = (self.row, T::NAME);
        match self.overflow {
            true => Error::Overflow { row, float },
            false => Error::Underflow { row, float },
        }
    }
}

impl<T: Real> Tree<T> {
    /// Checks the answer to the query in `row`: its ascending `keys`, of the points in `rows`.
    #[inline(always)]
    pub fn key_fault(&self, row: usize, query: &[T], keys: &[T], rows: &[u32]) -> Option<KeyFault> {
        let overflow = keys[keys.len() - 1] == T::INF;
        let underflow = keys[0] < T::SMALLEST_NORMAL && self.underflows(query, keys, rows);
        (overflow || underflow).then_some(KeyFault { row, overflow })
    }

    fn underflows(&self, query: &[T], keys: &[T], rows: &[u32]) -> bool {
        let zeros = keys.partition_point(|&key| key == T::ZERO);
        if keys.get(zeros).is_some_and(|&key| key < T::SMALLEST_NORMAL) {
            return true;
        }
        // A zero key nearly always means a copy of the query. Only tiny numbers can fake one.
        let suspect = |&x: &T| x.magnitude() < T::TINY && (self.has_tiny || x != T::ZERO);
        query.iter().any(suspect)
            && self.hides_near_copy(self.levels.len() - 1, 0, query, rows[zeros - 1])
    }

    /// Whether the node holds a point up to `last_row` that differs from `query` but has key zero.
    fn hides_near_copy(&self, level: usize, node: usize, query: &[T], last_row: u32) -> bool {
        let vanishes = |difference: T| difference.square_add(T::ZERO) == T::ZERO;
        let place = self.levels[level].start + node;
        let boxes = &self.boxes[place * self.columns..][..self.columns];
        let touches = |child: usize| {
            boxes.iter().zip(query).all(|([lows, highs], &x)| {
                (x >= lows[child] || vanishes(lows[child] - x))
                    && (x <= highs[child] || vanishes(x - highs[child]))
            })
        };
        let is_near_copy = |leaf: usize, lane: usize| {
            let cells = self.cells[leaf * LEAF * self.columns + lane..].iter();
            let mut differences = cells.step_by(LEAF).zip(query).map(|(&p, &x)| p - x);
            self.rows[leaf * LEAF + lane] <= last_row
                && differences.clone().all(vanishes)
                && differences.any(|difference| difference != T::ZERO)
        };
        (0..WIDTH)
            .filter(|&child| self.lowest_rows[place][child] <= last_row && touches(child))
            .map(|child| node * WIDTH + child)
            .any(|child| match level {
                0 => (0..LEAF).any(|lane| is_near_copy(child, lane)),
                _ => self.hides_near_copy(level - 1, child, query, last_row),
            })
    }
}
