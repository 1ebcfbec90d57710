//! The ids of a dynamic index, and where each point lies.
//!
//! Searches work in 32-bit rows, which ascend with the ids, so that ties go to the lowest id. A
//! removed point keeps its row until its tree is rebuilt.

use crate::support::error::{Error, Result};
use crate::support::memory::collect_vec;

/// The position of a removed point.
pub(super) const REMOVED: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Ids {
    /// The id of each row.
    pub(super) of_row: Vec<i64>,
    /// The position of each row. Positions run on from tree to tree.
    pub(super) positions: Vec<u32>,
    pub(super) live: usize,
    /// The id of the next point.
    pub(super) next: i64,
}

impl Ids {
    /// The number of live points.
    pub fn live(&self) -> usize {
        self.live
    }

    /// The id of each row, removed or not.
    pub fn of_row(&self) -> &[i64] {
        &self.of_row
    }

    pub(super) fn live_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.positions.len()).filter(|&row| self.positions[row] != REMOVED)
    }

    /// The live ids, ascending.
    pub fn to_vec(&self) -> Result<Vec<i64>> {
        collect_vec(self.live_rows().map(|row| self.of_row[row]))
    }

    /// The row of a live id.
    pub fn row(&self, id: i64) -> Result<u32> {
        let refuse = |which| {
            Error::argument(
                "each id",
                "that of a live point",
                format!("{id}, which {which}"),
            )
        };
        if !(0..self.next).contains(&id) {
            return Err(refuse("no point has had"));
        }
        let row = self
            .search(id)
            .filter(|&row| self.positions[row] != REMOVED);
        row.map(|row| row as u32)
            .ok_or_else(|| refuse("was removed or skipped"))
    }

    /// Ids rise by at least 1 a row. That bounds the search, to one row if there is no gap.
    fn search(&self, id: i64) -> Option<usize> {
        let (ids, rows) = (&self.of_row[..], self.of_row.len());
        let after_first = usize::try_from(id - ids.first()?).ok()?;
        let before_last = usize::try_from(ids.last()? - id).ok()?;
        let (start, end) = (
            (rows - 1).saturating_sub(before_last),
            rows.min(after_first + 1),
        );
        Some(start + ids[start..end].binary_search(&id).ok()?)
    }

    /// Turns a mask of the live points into one of all rows. It gives `None` if they are the same.
    pub fn mask_of_rows(&self, mask: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut flags = mask.iter().copied();
        let flag = |&position: &u32| match position {
            REMOVED => 1,
            _ => flags.next().unwrap_or(1),
        };
        (self.live < self.positions.len())
            .then(|| collect_vec(self.positions.iter().map(flag)))
            .transpose()
    }

    /// Makes room for this many rows. It grows by an eighth, where doubling would waste too much.
    pub(super) fn reserve(&mut self, rows: usize) -> Result<()> {
        if rows <= self.of_row.capacity().min(self.positions.capacity()) {
            return Ok(());
        }
        let more = rows + rows / 8 - self.of_row.len();
        let reserved = (self.of_row.try_reserve_exact(more))
            .and_then(|()| self.positions.try_reserve_exact(more));
        reserved.map_err(|_| Error::OutOfMemory {
            bytes: 12 * more as u128,
        })
    }

    /// Moves the rows from `start` on to `new_rows`, which lack the removed ones, and takes their
    /// positions from the `rows` of their new tree. That tree may have further rows, without ids yet.
    pub(super) fn renumber(&mut self, start: usize, new_rows: &[u32], rows: &[u32]) {
        let mut end = start;
        for (row, &new_row) in (start..).zip(new_rows) {
            self.of_row[end] = self.of_row[row];
            end += usize::from(new_row != REMOVED);
        }
        self.of_row.truncate(end);
        let total = start + rows.len();
        self.positions.resize(total, 0);
        for (position, &row) in (start as u32..).zip(rows) {
            self.positions[row as usize] = position;
        }
        if self.of_row.capacity() > total + total / 2 {
            self.of_row.shrink_to(total + total / 8);
            self.positions.shrink_to(total + total / 8);
        }
    }
}
