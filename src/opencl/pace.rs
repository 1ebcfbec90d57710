//! Keeps each launch short, for display watchdogs and for cancellation.
//!
//! The size of a launch follows the time of the launch before. Walks differ in length, so each
//! query also has an allowance of work, and one that uses it up goes on in a later launch.

use std::time::Duration;

use super::devices::{Facts, Kind};
use super::layout::Shape;
use super::runtime::slots;
use crate::tree::LEAF;

const TARGET: Duration = Duration::from_millis(100);
/// How much longer than the last a launch may be.
const GROWTH: f64 = 8.0;

/// Rough rates of a kind of device. A cell is one coordinate of one point, measured for one query.
struct Rates {
    /// Work-items that keep one compute unit busy.
    items_per_unit: usize,
    /// Cells that one compute unit measures in a few tenths of a second.
    cells_per_unit: usize,
    /// Cells that one work-item measures in about a tenth of a second.
    cells_per_item: usize,
}

const GPU: Rates = Rates {
    items_per_unit: 1024,
    cells_per_unit: 1 << 33,
    cells_per_item: 1 << 23,
};
const OTHER: Rates = Rates {
    items_per_unit: 128,
    cells_per_unit: 1 << 30,
    cells_per_item: 1 << 23,
};

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Of the next launch: queries in a walk, and queries times leaves in a scan.
    size: usize,
    least_items: usize,
    leaves_per_launch: usize,
    leaves_per_item: usize,
}

impl Pace {
    pub fn new(facts: &Facts, shape: Shape) -> Self {
        let rates = if facts.kind == Kind::Gpu { GPU } else { OTHER };
        // A point may also sink through a heap, at the price of many cells a level.
        let sinking = slots(shape.k).map_or(16 * shape.k.ilog2() as usize, |_| 0);
        let leaf = LEAF * (shape.columns + sinking);
        let least_items = facts.compute_units * rates.items_per_unit;
        Self {
            size: least_items,
            least_items,
            leaves_per_launch: facts.compute_units * rates.cells_per_unit / leaf,
            leaves_per_item: rates.cells_per_item / leaf,
        }
    }

    /// How many of the `left` queries the next launch takes, and the leaves that each may measure.
    pub fn next(&self, left: usize) -> (usize, usize) {
        let items = self.size.min(left);
        let leaves = self.leaves_per_item.min(self.leaves_per_launch / items);
        (items, leaves.max(1))
    }

    /// How many of the `left` queries scan `leaves` together.
    pub fn scanning_queries(&self, left: usize, leaves: usize) -> usize {
        (self.size / leaves).max(self.least_items).min(left)
    }

    /// How many of the `left` leaves the next launch of a scan takes.
    pub fn scanned_leaves(&self, queries: usize, left: usize) -> usize {
        let leaves = (self.size / queries).min(self.leaves_per_item);
        leaves.clamp(1, left)
    }

    pub fn record(&mut self, size: usize, time: Duration) {
        // A short last launch says little, unless even that took too long.
        if size > self.size / 2 || time > TARGET {
            let factor = TARGET.div_duration_f64(time).min(GROWTH);
            self.size = ((size as f64 * factor) as usize).max(self.least_items);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Pace = Pace {
        size: 1000,
        least_items: 100,
        leaves_per_launch: 1_000_000,
        leaves_per_item: 5000,
    };

    #[test]
    fn launches_move_towards_the_target() {
        for (milliseconds, items) in [(0, 8000), (1, 8000), (50, 2000), (400, 250), (9000, 100)] {
            let mut pace = START;
            pace.record(1000, Duration::from_millis(milliseconds));
            assert_eq!(pace.next(usize::MAX).0, items);
        }
    }

    #[test]
    fn a_launch_and_each_of_its_queries_have_bounded_work() {
        assert_eq!(START.next(5000), (1000, 1000));
        assert_eq!(START.next(10), (10, 5000));
    }

    #[test]
    fn a_scan_fills_the_device_before_it_takes_more_leaves() {
        assert_eq!(START.scanning_queries(5000, 2), 500);
        assert_eq!(START.scanning_queries(5000, 9999), 100);
        assert_eq!(START.scanned_leaves(100, 9999), 10);
    }
}
