//! Keeps each launch short, so that display watchdogs do not fire and cancellation is prompt.
//!
//! The size of a launch is derived from the wall time of the previous one. Traversals differ in
//! length, so each query also has a limit on the leaves that it scans, and resumes in a later launch.
//! That limit starts low, and falls whenever a launch runs long.

use std::ops::Range;
use std::time::Duration;

use super::device_info::{DeviceInfo, DeviceKind};
use super::layout::Shape;
use super::programs::k_registers;
use crate::support::error::Result;
use crate::tree::{LEAF, WIDTH};

const TARGET: Duration = Duration::from_millis(100);
/// The largest factor by which a launch may exceed the previous one.
const MAX_GROWTH: f64 = 8.0;
/// The fraction of the full work that the first launch is allowed, as the device may be a slow one.
const FIRST_ALLOWANCE: f64 = 0.125;

/// Rough figures for a kind of device. The unit of work is one coordinate of one point, compared
/// with one query.
struct Throughput {
    /// Coordinates that one compute unit compares in a few tenths of a second.
    coordinates_per_unit: usize,
    /// Coordinates that one work-item compares in about a tenth of a second.
    coordinates_per_item: usize,
    /// How many times slower f64 may be. Consumer GPUs have one f64 unit for 64 of f32.
    f64_cost: usize,
}

const GPU: Throughput = Throughput {
    coordinates_per_unit: 1 << 33,
    coordinates_per_item: 1 << 23,
    f64_cost: 64,
};
const OTHER: Throughput = Throughput {
    coordinates_per_unit: 1 << 30,
    coordinates_per_item: 1 << 23,
    f64_cost: 2,
};

fn throughput(info: &DeviceInfo) -> Throughput {
    match info.kind {
        DeviceKind::Gpu => GPU,
        _ => OTHER,
    }
}

#[derive(Clone, Copy)]
pub(super) struct LaunchSizer {
    /// The size of the next launch: queries in a traversal, and queries times leaves in a scan.
    size: usize,
    min_items: usize,
    leaves_per_launch: usize,
    leaves_per_item: usize,
    /// The fraction of those two limits that the next launch may use.
    allowance: f64,
}

impl LaunchSizer {
    pub fn new(info: &DeviceInfo, shape: Shape) -> Self {
        let rates = throughput(info);
        // A point may also be written to global memory, at about the cost of 16 coordinates: once to
        // a list, or once for each level of a heap.
        let write_cost = match k_registers(shape.k) {
            _ if shape.is_radius => 16,
            Some(_) => 0,
            None => 16 * shape.k.ilog2() as usize,
        };
        let float_cost = match shape.float_bytes {
            4 => 1,
            _ => rates.f64_cost,
        };
        let leaf_cost = LEAF * (shape.columns * float_cost + write_cost);
        let min_items = info.items_that_fill();
        Self {
            size: min_items,
            min_items,
            leaves_per_launch: info.compute_units * rates.coordinates_per_unit / leaf_cost,
            leaves_per_item: rates.coordinates_per_item / leaf_cost,
            allowance: FIRST_ALLOWANCE,
        }
    }

    fn allowed(&self, leaves: usize) -> usize {
        ((leaves as f64 * self.allowance) as usize).max(1)
    }

    /// The leaves that each of `items` queries may scan.
    fn leaf_limit(&self, items: usize) -> usize {
        self.allowed(self.leaves_per_item.min(self.leaves_per_launch / items))
    }

    /// How many of the `left` queries the next traversal takes, and how many leaves each may scan.
    pub fn traversal(&self, left: usize) -> (usize, usize) {
        // A query stops only between nodes, so it may scan all the leaves of one.
        let affordable = self.allowed(self.leaves_per_launch / WIDTH);
        let items = self.size.min(left).min(affordable);
        (items, self.leaf_limit(items))
    }

    /// Covers every pair of a query and a leaf with launches. `launch` gets a range of each, and
    /// returns its time. A query meets its leaves in order.
    pub fn cover(
        &mut self,
        queries: usize,
        leaves: usize,
        mut launch: impl FnMut(Range<usize>, Range<usize>) -> Result<Duration>,
    ) -> Result<()> {
        let (mut first, mut first_leaf, mut items) = (0, 0, 0);
        while first < queries {
            if first_leaf == 0 {
                let affordable = self.allowed(self.leaves_per_launch);
                let filling = (self.size / leaves).max(self.min_items);
                items = filling.min(affordable).min(queries - first);
            }
            let count = (self.size / items).min(self.leaf_limit(items));
            let end_leaf = leaves.min(first_leaf + count.max(1));
            let time = launch(first..first + items, first_leaf..end_leaf)?;
            self.record(items * (end_leaf - first_leaf), time);
            first_leaf = end_leaf % leaves;
            first += if first_leaf == 0 { items } else { 0 };
        }
        Ok(())
    }

    /// Adapts to the time that a launch of `size` took.
    pub fn record(&mut self, size: usize, time: Duration) {
        let factor = TARGET.div_duration_f64(time);
        // A small launch of leftover queries is a poor sample, so it counts only if it was too slow.
        if size > self.size / 2 || time > TARGET {
            self.size = ((size as f64 * factor.min(MAX_GROWTH)) as usize).max(self.min_items);
        }
        // Fewer queries are no help if a launch is at its smallest, or if single queries are slow.
        if !(0.5..2.0).contains(&factor) {
            self.allowance = (self.allowance * factor.min(2.0)).clamp(1e-9, 1.0);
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
        allowance: 1.0,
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
        for (leaves, first) in [(2, (0..500, 0..2)), (9999, (0..100, 0..10))] {
            let (mut sizer, mut launches) = (START, vec![]);
            let launch = |queries, leaves| {
                launches.push((queries, leaves));
                Ok(TARGET)
            };
            sizer.cover(5000, leaves, launch).unwrap();
            assert_eq!(launches[0], first);
            let pairs = launches.iter().map(|(a, b)| a.len() * b.len());
            assert_eq!(pairs.sum::<usize>(), 5000 * leaves);
        }
    }

    /// The times of launches on a GPU that compares this many coordinates a second in each compute
    /// unit, if no query ever finishes.
    fn simulate(float_bytes: usize, rate: f64) -> Vec<f64> {
        let info = crate::opencl::tests::gpu_without_fp64();
        let (points, columns, k) = (1 << 30, 10, 10);
        let mut sizer = LaunchSizer::new(
            &info,
            Shape {
                points,
                skipped: 0,
                columns,
                float_bytes,
                k,
                is_radius: false,
            },
        );
        let launch = |_| {
            let (items, leaves) = sizer.traversal(1 << 21);
            let coordinates = items * leaves.max(WIDTH) * LEAF * columns;
            let seconds = coordinates as f64 / rate / info.compute_units as f64;
            sizer.record(items, Duration::from_secs_f64(seconds));
            seconds
        };
        (0..20).map(launch).collect()
    }

    #[test]
    fn no_launch_nears_a_watchdog_on_a_slow_gpu() {
        for (float_bytes, rate) in [(4, 2e9), (8, 3e7)] {
            let times = simulate(float_bytes, rate);
            assert!(times.iter().all(|&seconds| seconds < 1.0), "{times:?}");
            assert!((0.04..0.21).contains(&times[19]), "{times:?}");
        }
    }
}
