//! Keeps each launch short, so that display watchdogs do not fire and cancellation is prompt.
//!
//! The size of a launch is derived from the time of the previous one. Traversals differ in length,
//! so each query also has a limit on the leaves that it scans, and resumes in a later launch.

use std::time::Duration;

use super::device_info::{DeviceInfo, DeviceKind};
use super::kernels::k_registers;
use super::layout::Shape;
use crate::tree::LEAF;

const TARGET: Duration = Duration::from_millis(100);
/// The largest factor by which a launch may exceed the previous one.
const MAX_GROWTH: f64 = 8.0;

/// Rough figures for a kind of device. The unit of work is one coordinate of one point, compared
/// with one query.
struct Throughput {
    /// Work-items that keep one compute unit busy.
    items_per_unit: usize,
    /// Coordinates that one compute unit compares in a few tenths of a second.
    coordinates_per_unit: usize,
    /// Coordinates that one work-item compares in about a tenth of a second.
    coordinates_per_item: usize,
}

const GPU: Throughput = Throughput {
    items_per_unit: 1024,
    coordinates_per_unit: 1 << 33,
    coordinates_per_item: 1 << 23,
};
const OTHER: Throughput = Throughput {
    items_per_unit: 128,
    coordinates_per_unit: 1 << 30,
    coordinates_per_item: 1 << 23,
};

#[derive(Clone, Copy)]
pub(super) struct LaunchSizer {
    /// The size of the next launch: queries in a traversal, and queries times leaves in a scan.
    size: usize,
    min_items: usize,
    leaves_per_launch: usize,
    leaves_per_item: usize,
}

impl LaunchSizer {
    pub fn new(info: &DeviceInfo, shape: Shape) -> Self {
        let rates = if info.kind == DeviceKind::Gpu {
            GPU
        } else {
            OTHER
        };
        // If the top-k is a heap, a point may also be inserted. Each level costs about 16 coordinates.
        let heap_cost = k_registers(shape.k).map_or(16 * shape.k.ilog2() as usize, |_| 0);
        let leaf_cost = LEAF * (shape.columns + heap_cost);
        let min_items = info.compute_units * rates.items_per_unit;
        Self {
            size: min_items,
            min_items,
            leaves_per_launch: info.compute_units * rates.coordinates_per_unit / leaf_cost,
            leaves_per_item: rates.coordinates_per_item / leaf_cost,
        }
    }

    /// How many of the `left` queries the next traversal takes, and how many leaves each may scan.
    pub fn traversal(&self, left: usize) -> (usize, usize) {
        let items = self.size.min(left);
        let leaves = self.leaves_per_item.min(self.leaves_per_launch / items);
        (items, leaves.max(1))
    }

    /// How many of the `left` queries the next launches of a scan take, for a chunk of `leaves`.
    pub fn scan_queries(&self, left: usize, leaves: usize) -> usize {
        (self.size / leaves).max(self.min_items).min(left)
    }

    /// How many of the `left` leaves the next launch of a scan takes.
    pub fn scan_leaves(&self, queries: usize, left: usize) -> usize {
        let leaves = (self.size / queries).min(self.leaves_per_item);
        leaves.clamp(1, left)
    }

    /// Adapts the size to the time that a launch of `size` took.
    pub fn record(&mut self, size: usize, time: Duration) {
        // A small launch of leftover queries is a poor sample, so it counts only if it was too slow.
        if size > self.size / 2 || time > TARGET {
            let factor = TARGET.div_duration_f64(time).min(MAX_GROWTH);
            self.size = ((size as f64 * factor) as usize).max(self.min_items);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: LaunchSizer = LaunchSizer {
        size: 1000,
        min_items: 100,
        leaves_per_launch: 1_000_000,
        leaves_per_item: 5000,
    };

    #[test]
    fn launches_move_towards_the_target() {
        for (milliseconds, items) in [(0, 8000), (1, 8000), (50, 2000), (400, 250), (9000, 100)] {
            let mut sizer = START;
            sizer.record(1000, Duration::from_millis(milliseconds));
            assert_eq!(sizer.traversal(usize::MAX).0, items);
        }
    }

    #[test]
    fn a_launch_and_each_of_its_queries_have_bounded_work() {
        assert_eq!(START.traversal(5000), (1000, 1000));
        assert_eq!(START.traversal(10), (10, 5000));
    }

    #[test]
    fn a_scan_fills_the_device_before_it_takes_more_leaves() {
        assert_eq!(START.scan_queries(5000, 2), 500);
        assert_eq!(START.scan_queries(5000, 9999), 100);
        assert_eq!(START.scan_leaves(100, 9999), 10);
    }
}
