//! What the CPU engine costs, as a counted loop over tiles.
//!
//! Steps that are not arithmetic are priced in the flops that a vector unit does in the same time.

use super::cost::{Estimate, Execution, Graph, Operation, Program, Settings, Size};
use super::job::{FLOPS_IN_A_CELL, Job};
use crate::cpu;
use crate::error::Result;
use crate::metric::Norm;
use crate::options::Schedule;
use crate::tree::{LEAF, WIDTH};

const ORDERING_A_QUERY: f64 = 2_500.0;
const A_QUERY: f64 = 3_500.0;
const A_NEIGHBOR: f64 = 1_500.0;
/// A lone query's visit to a leaf, whose branches cannot be predicted.
const A_LONE_VISIT: f64 = 1_600.0;
/// A buffered visit, and filling and starting the leaf's buffer once for a tile.
const A_BUFFERED_VISIT: f64 = 150.0;
const A_BUFFER: f64 = 4_000.0;
/// What a point costs in the sieve, as a share of measuring it in f32.
const SIEVED: f64 = 0.35;
/// A lone query's leaves are still there for the next if they fit this.
const CACHE_BYTES: f64 = 512e3;

/// The work of one tile.
pub(super) struct Tile {
    pub queries: f64,
    pub flops: f64,
    /// What it reads of the index.
    pub bytes: f64,
}

impl Tile {
    pub fn new(job: &Job, schedule: Schedule, threads: usize) -> Self {
        let (work, leaf) = (job.work(schedule), LEAF as f64);
        let is_direct = schedule == Schedule::Direct;
        let largest = match is_direct && work.distances * job.point_bytes() > CACHE_BYTES {
            true => 1,
            false => cpu::tile_for(job.columns as usize),
        };
        let queries = (job.queries / (2 * threads - 1) as f64).clamp(1.0, largest as f64);

        // The leaves that a tile meets are those of its own region, grown by one query's reach.
        let (all, visits) = ((job.points / leaf).ceil(), work.distances / leaf);
        let (region, dimension) = (all * queries / job.queries.max(1.0), job.columns.min(4.0));
        let grown =
            (region.powf(dimension.recip()) + visits.powf(dimension.recip())).powf(dimension);
        let leaves = grown.min(all).min(queries * visits).max(1.0);

        let exact = job.cell_bytes / 4.0
            * match job.norm {
                _ if job.is_euclidean => 1.0,
                Norm::Power(_) => 20.0,
                _ => 2.0,
            };
        let is_sieved = job.is_euclidean
            && !is_direct
            && job.columns >= 6.0
            && queries * visits >= 4.0 * leaves;
        // The home node is measured exactly, and so is each leaf that yields a neighbour.
        let measured = match is_sieved {
            true => work.in_points().min(leaf * (WIDTH as f64 + 3.0 * job.k)),
            false => work.in_points(),
        };
        let cells = job.columns * (measured * exact + (work.in_points() - measured) * SIEVED);
        // A scan meets the points in no useful order, so more of them enter the list for a while.
        let entering = match schedule {
            Schedule::Scan => 1.0 + (job.points / job.k).ln() / 2.0,
            _ => 1.0,
        };
        let listing = A_QUERY + A_NEIGHBOR * job.k * entering * (1.0 + job.k.min(30.0) / 150.0);
        let (visit, buffer) = if is_direct {
            (A_LONE_VISIT, 0.0)
        } else {
            (A_BUFFERED_VISIT, A_BUFFER)
        };
        Self {
            queries,
            flops: queries * (FLOPS_IN_A_CELL * cells + listing + visits * visit) + leaves * buffer,
            bytes: (leaves * leaf).min(job.points) * job.point_bytes(),
        }
    }

    pub fn flops_of_a_query(&self) -> f64 {
        self.flops / self.queries + ORDERING_A_QUERY
    }
}

pub(super) fn estimate(job: &Job, schedule: Schedule, settings: &Settings) -> Result<Estimate> {
    let mut settings = settings.clone();
    // A thread takes at least 8 queries.
    settings.local.threads = settings
        .local
        .threads
        .min((job.queries / 8.0).ceil().max(1.0) as usize);
    let tile = Tile::new(job, schedule, settings.local.threads.max(1));
    let mut graph = Graph::default();
    let leaves = graph.add(Operation::new(
        "leaves",
        Size::Bytes(tile.bytes),
        Execution::local(0.0),
    ));
    let ordering = Execution::local(tile.queries * ORDERING_A_QUERY);
    let ordered = graph.add(Operation::new(
        "order",
        Size::Bytes(tile.queries * job.row_bytes()),
        ordering,
    ));
    let search = Execution::local(tile.flops).with_scratch(job.index_bytes() - tile.bytes);
    let search = Operation::new(
        "search",
        Size::Bytes(tile.queries * job.answer_bytes()),
        search,
    );
    let search = graph.add(search.reads(leaves).reads(ordered));
    graph.estimate_program(
        &repeat(job.queries / tile.queries, Program::Root(search)),
        &settings,
    )
}

pub(super) fn repeat(trips: f64, body: Program) -> Program {
    Program::CountedLoop {
        trips,
        bounds: vec![],
        body: Box::new(body),
    }
}
