//! The sizes of a k-nearest search, and how well its data prunes.

use std::fmt;

use super::context::Context;
use super::schedule::Schedule;
use crate::metric::Formula;
use crate::support::float::Real;
use crate::support::stats::{Counter, Stats};
use crate::tree::{LEAF, WIDTH};

/// A subtraction, a multiplication and an addition.
pub(crate) const FLOPS_PER_COORDINATE: f64 = 3.0;

/// What the cost models know of a search.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub points: f64,
    pub queries: f64,
    pub columns: f64,
    pub k: f64,
    pub float_bytes: f64,
    pub formula: Formula,
    pub is_euclidean: bool,
    /// Whether the queries are the points, and the CPU's scan would test each pair once.
    pub is_graph: bool,
    /// Whether the CPU searches in packets where the queries are dense.
    pub has_packets: bool,
    /// The share of the leaves among which the queries lie.
    pub spread: f64,
    /// The host threads that it may use.
    pub threads: usize,
    pub pruning: Pruning,
}

/// The work of one query in the tree.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pruning {
    pub distances: f64,
    pub boxes: f64,
    /// How many real queries it was counted on; 0 if it is assumed.
    pub sampled: usize,
}

impl Job {
    /// A Euclidean job on one thread that prunes as uniform points do, the worst ordinary case.
    pub fn assumed(points: f64, queries: f64, columns: f64, k: f64, float_bytes: f64) -> Self {
        let distances = 24.0 * 1.9f64.powf(columns) * (k / 10.0).powf(0.4) + 4.0 * k + 100.0;
        let distances = distances.min(points);
        let pruning = Pruning {
            distances,
            boxes: (distances / 8.0).min(points / 30.0) + 2.0 * WIDTH as f64,
            sampled: 0,
        };
        Self {
            points,
            queries,
            columns,
            k,
            float_bytes,
            formula: Formula::Euclidean,
            is_euclidean: true,
            is_graph: false,
            has_packets: false,
            spread: 1.0,
            threads: 1,
            pruning,
        }
    }

    /// The job of a call that has `queries` queries, with its pruning assumed.
    pub fn of<T: Real>(context: &Context<T>, k: usize, queries: usize) -> Self {
        let (points, columns) = (
            context.tree.points.max(1) as f64,
            context.tree.columns as f64,
        );
        let float_bytes = size_of::<T>() as f64;
        Self {
            formula: context.metric.formula(),
            is_euclidean: context.metric.is_euclidean(),
            threads: context.threads.count(),
            ..Self::assumed(points, queries as f64, columns, k as f64, float_bytes)
        }
    }

    pub fn row_bytes(&self) -> f64 {
        self.columns * self.float_bytes
    }

    /// A point's coordinates and row, and its part of the boxes.
    pub fn point_bytes(&self) -> f64 {
        (self.row_bytes() + 4.0) * (1.0 + 2.0 / LEAF as f64)
    }

    pub fn index_bytes(&self) -> f64 {
        self.points * self.point_bytes()
    }

    /// The size of one query's result.
    pub fn result_bytes(&self) -> f64 {
        self.k * (self.float_bytes + 4.0)
    }

    /// The work of a query under a schedule.
    pub fn pruning_under(&self, schedule: Schedule) -> Pruning {
        match schedule {
            Schedule::Scan => Pruning {
                distances: self.points,
                boxes: 0.0,
                ..self.pruning
            },
            _ => self.pruning,
        }
    }
}

impl Pruning {
    /// The mean over a run of `queries` queries with these counters.
    pub fn counted(stats: &Stats, queries: usize) -> Self {
        let mean = |counter| stats.get(counter) as f64 / queries as f64;
        Self {
            distances: mean(Counter::DistancesComputed),
            boxes: mean(Counter::BoxesTested),
            sampled: queries,
        }
    }

    /// The work as a number of points. A box has two corners, so it counts as two.
    pub fn in_points(&self) -> f64 {
        self.distances + 2.0 * self.boxes
    }
}

impl fmt::Display for Pruning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (points, boxes) = (self.distances, self.boxes);
        write!(
            f,
            "a query measures {points:.0} points and {boxes:.0} boxes, "
        )?;
        match self.sampled {
            0 => write!(f, "assuming that the data prunes like uniform points"),
            count => write!(f, "counted on {count} of the queries"),
        }
    }
}
