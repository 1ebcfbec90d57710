//! The sizes of a search, and how well its data prunes.

use std::fmt;

use crate::answers::{Answers, Indices, Outputs};
use crate::cpu;
use crate::float::Real;
use crate::matrix::Matrix;
use crate::metric::{Limits, Norm};
use crate::options::Schedule;
use crate::parallel::Threads;
use crate::search::{FirstFault, Search};
use crate::stats::{Counter, Stats};
use crate::tree::{LEAF, WIDTH};

/// A subtraction, a multiplication and an addition.
pub(super) const FLOPS_IN_A_CELL: f64 = 3.0;

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub points: f64,
    pub queries: f64,
    pub columns: f64,
    pub k: f64,
    pub cell_bytes: f64,
    pub norm: Norm,
    pub is_euclidean: bool,
    pub pruning: Pruning,
}

/// The work of one query in the tree.
#[derive(Clone, Copy)]
pub(super) struct Pruning {
    pub distances: f64,
    pub boxes: f64,
    /// How many real queries it was counted on; 0 if it is assumed.
    pub sampled: usize,
}

impl Job {
    /// A Euclidean job that prunes as uniform points do, which is the worst ordinary case.
    pub fn assumed(points: f64, queries: f64, columns: f64, k: f64, cell_bytes: f64) -> Self {
        let distances = 24.0 * 1.9f64.powf(columns) * (k / 10.0).powf(0.4) + 4.0 * k + 100.0;
        let distances = distances.min(points);
        let boxes = (distances / 8.0).min(points / 30.0) + 2.0 * WIDTH as f64;
        let pruning = Pruning {
            distances,
            boxes,
            sampled: 0,
        };
        Self {
            points,
            queries,
            columns,
            k,
            cell_bytes,
            norm: Norm::Euclidean,
            is_euclidean: true,
            pruning,
        }
    }

    /// The job of a call that has `total` queries, with its pruning assumed.
    pub fn of<T: Real>(search: &Search<T>, k: usize, total: usize) -> Self {
        let [points, total, columns, k, cell] = [
            search.tree.points,
            total,
            search.tree.columns,
            k,
            size_of::<T>(),
        ]
        .map(|size| size as f64);
        Self {
            norm: search.norm,
            is_euclidean: search.is_euclidean(),
            ..Self::assumed(points, total, columns, k, cell)
        }
    }

    /// Counts the work of `count` of the real queries, evenly spread. If they fail, the assumption
    /// stays: the search itself will meet the error.
    pub fn sample<T: Real>(&mut self, search: &Search<T>, count: usize) {
        let (rows, columns) = (search.queries.rows, search.queries.columns);
        let count = count.min(rows);
        let picked =
            (0..count).map(|place| search.queries.row((2 * place + 1) * rows / (2 * count)));
        let cells: Vec<T> = picked.flatten().copied().collect();
        let (stats, faults) = (Stats::default(), FirstFault::default());
        let trial = Search {
            queries: Matrix {
                cells: &cells,
                rows: count,
                columns,
            },
            first: 0,
            own: false,
            rows: None,
            limits: match search.limits {
                Limits::Each { .. } => Limits::Shared(T::INF),
                shared => shared,
            },
            threads: Threads(1),
            is_trial: true,
            stats: &stats,
            faults: &faults,
            ..*search
        };
        if count > 0
            && cpu::nearest(&trial, &discarded(self.k as usize), Schedule::Buffered).is_ok()
        {
            self.pruning = Pruning::counted(&stats, count);
        }
    }

    pub fn row_bytes(&self) -> f64 {
        self.columns * self.cell_bytes
    }

    /// A point's cells and row, and its share of the boxes.
    pub fn point_bytes(&self) -> f64 {
        (self.row_bytes() + 4.0) * (1.0 + 2.0 / LEAF as f64)
    }

    pub fn index_bytes(&self) -> f64 {
        self.points * self.point_bytes()
    }

    pub fn answer_bytes(&self) -> f64 {
        self.k * (self.cell_bytes + 4.0)
    }

    /// The work of a query under a schedule.
    pub fn work(&self, schedule: Schedule) -> Pruning {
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
    pub fn counted(stats: &Stats, queries: usize) -> Self {
        let mean = |counter| stats.get(counter) as f64 / queries as f64;
        Self {
            distances: mean(Counter::DistancesComputed),
            boxes: mean(Counter::BoxesTested),
            sampled: queries,
        }
    }

    /// A box has two sides, so it counts as two points.
    pub fn in_points(&self) -> f64 {
        self.distances + 2.0 * self.boxes
    }
}

impl fmt::Display for Pruning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a query measures {:.0} points and {:.0} boxes, ",
            self.distances, self.boxes
        )?;
        match self.sampled {
            0 => write!(f, "assuming that the data prunes like uniform points"),
            count => write!(f, "counted on {count} of the queries"),
        }
    }
}

/// Answers that go nowhere.
pub(super) fn discarded<T: Real>(k: usize) -> Answers<'static, T> {
    Answers {
        k,
        width: k,
        outputs: Outputs {
            distances: None,
            indices: Indices::None,
        },
        scale: crate::metric::Scale::Key,
        missing: -1,
        keeps_overflow: true,
    }
}
