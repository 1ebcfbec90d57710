//! The cost model of the CPU engine.
//!
//! Steps that are not arithmetic are priced in the flops that a vector unit does in the same time.

use super::flat;
use super::packets::MAX_SPARSITY;
use super::tiles::largest_tile;
use crate::metric::Formula;
use crate::query::{FLOPS_PER_COORDINATE, Job, Pipeline, Schedule, Site, Step, Work};
use crate::tree::{LEAF, WIDTH};

const ORDERING_A_QUERY: f64 = 2_500.0;
const A_QUERY: f64 = 3_500.0;
const A_NEIGHBOR: f64 = 1_500.0;
/// A single query's visit to a leaf, whose branches cannot be predicted.
const A_SINGLE_VISIT: f64 = 1_600.0;
const A_BUFFERED_VISIT: f64 = 150.0;
/// Filling and starting a leaf's buffer, once for a tile.
const A_BUFFER: f64 = 4_000.0;
/// What is left of the costs of a query and its neighbours, in a packet.
const IN_A_PACKET: f64 = 0.4;
/// What a point costs in the prefilter, as a fraction of measuring it in f32.
const PREFILTERED: f64 = 0.35;
/// The same in the 8-bit filter of wide data.
const QUANTIZED: f64 = 0.2;
/// The same in a graph. It is half where the codes do well, but far clusters make them twice as slow.
const IN_A_GRAPH: f64 = 0.17;
/// If a single query's leaves fit this, they are still in the cache for the next.
const CACHE_BYTES: f64 = 512e3;
/// The fewest queries that a thread takes.
const MIN_TILE: f64 = 8.0;

/// The work of one tile.
pub(crate) struct TileCost {
    pub queries: f64,
    flops: f64,
    /// What it reads of the index.
    pub bytes: f64,
}

impl TileCost {
    pub fn new(job: &Job, schedule: Schedule, threads: usize) -> Self {
        let (work, leaf) = (job.pruning_under(schedule), LEAF as f64);
        let is_direct = schedule == Schedule::Direct;
        let largest = match is_direct && work.distances * job.point_bytes() > CACHE_BYTES {
            true => 1,
            false => largest_tile(job.columns as usize),
        };
        let queries = (job.queries / (2.0 * threads as f64 - 1.0)).clamp(1.0, largest as f64);

        // A tile meets the leaves of its own region, grown by the radius of one query.
        let (all, visits) = ((job.points / leaf).ceil(), work.distances / leaf);
        let region = all * job.spread * queries / job.queries.max(1.0);
        let dimension = job.columns.min(4.0);
        let grown =
            (region.powf(dimension.recip()) + visits.powf(dimension.recip())).powf(dimension);
        let leaves = grown.min(all).min(queries * visits).max(1.0);

        let exact = job.float_bytes / 4.0
            * match job.formula {
                _ if job.is_euclidean => 1.0,
                Formula::Power(_) => 10.0,
                _ => 2.0,
            };
        let is_prefiltered = job.is_euclidean
            && !is_direct
            && job.columns >= 6.0
            && queries * visits >= 4.0 * leaves;
        // The home node is measured exactly, and so is each leaf that yields a neighbour.
        let measured = match is_prefiltered {
            true => work.in_points().min(leaf * (WIDTH as f64 + 3.0 * job.k)),
            false => work.in_points(),
        };
        let is_quantized = schedule == Schedule::Scan && job.columns >= flat::MIN_COLUMNS as f64;
        let filtered = match is_quantized {
            true if job.is_graph => IN_A_GRAPH,
            true => QUANTIZED,
            false => PREFILTERED,
        };
        let points = measured * exact + (work.in_points() - measured) * filtered;
        // A scan meets the points in no useful order, so more of them enter the top k for a while.
        // A graph makes up for that, since a pair serves both its points.
        let insertions = match schedule {
            Schedule::Scan if !job.is_graph => 1.0 + (job.points / job.k).max(1.0).ln() / 2.0,
            _ => 1.0,
        };
        let is_dense = job.queries * MAX_SPARSITY as f64 >= job.points * job.spread;
        let shared = match job.has_packets && is_dense && schedule == Schedule::Buffered {
            true => IN_A_PACKET,
            false => 1.0,
        };
        let collecting =
            A_QUERY + A_NEIGHBOR * job.k * insertions * (1.0 + job.k.min(30.0) / 150.0);
        let (visit, buffer) = match is_direct {
            true => (A_SINGLE_VISIT, 0.0),
            false => (A_BUFFERED_VISIT, A_BUFFER),
        };
        let measuring = FLOPS_PER_COORDINATE * job.columns * points;
        Self {
            queries,
            flops: queries * (measuring + collecting * shared + visits * visit) + leaves * buffer,
            bytes: (leaves * leaf).min(job.points) * job.point_bytes(),
        }
    }

    pub fn flops_per_query(&self) -> f64 {
        self.flops / self.queries + ORDERING_A_QUERY
    }
}

pub(super) fn estimate(job: &Job, schedule: Schedule) -> Work {
    let max_threads = (job.queries / MIN_TILE).ceil().max(1.0) as usize;
    let tile = TileCost::new(job, schedule, job.threads.clamp(1, max_threads));
    let read = tile.queries * job.row_bytes() + tile.bytes;
    let written = tile.queries * job.result_bytes();
    let steps = vec![
        Step::new("order", Site::Host, tile.queries * ORDERING_A_QUERY, read),
        Step {
            scratch_bytes: job.index_bytes() - tile.bytes,
            ..Step::new("search", Site::Host, tile.flops, written)
        },
    ];
    let repeats = job.queries / tile.queries;
    Work {
        pipelines: vec![Pipeline { repeats, steps }],
        max_threads,
        devices: None,
    }
}
