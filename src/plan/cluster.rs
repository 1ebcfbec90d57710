//! What a cluster costs, build included: one index on every worker, or a shard of the points on each.

use super::cost::Location::Remote;
use super::cost::{Estimate, Execution, Graph, Operation, Program, Settings, Size};
use super::pricing::repeat;
use crate::cpu::TileCost;
use crate::query::{Job, Schedule};
use crate::support::error::{Error, MAX_POINTS, Result};

/// The bytes of points or queries in one task, which is Dask's default, and the queries that it
/// searches at once.
const BLOCK_BYTES: f64 = (128 << 20) as f64;
const BATCH: f64 = 1e6;
/// In flops: moving a coordinate in one split of the build, and routing and merging a query's visit.
const SPLITTING_A_COORDINATE: f64 = 60.0;
const ROUTING_A_VISIT: f64 = 15_000.0;
const MERGING_A_NEIGHBOR: f64 = 3_000.0;
/// The scheduler's seconds for the tasks of a block of queries, of one of points, and of a shard.
const SCHEDULING_QUERIES: f64 = 4e-3;
const SCHEDULING_POINTS: f64 = 5.5e-3;
const SCHEDULING_A_SHARD: f64 = 1e-3;
/// Seconds for which one batch's call to one shard holds an interpreter, on both sides together.
const CALLING_A_SHARD: f64 = 4e-4;
/// A worker's points are built as this many shards, as long as each has at least these bytes.
const SHARDS_A_WORKER: f64 = 8.0;
const MIN_SHARD_BYTES: f64 = (16 << 20) as f64;
/// Seconds of waiting that sharding adds, for sampling, partitioning and a second round of visits.
const SHARDING_SETUP: f64 = 1.0;

pub(super) fn replicate(job: &Job, workers: usize, settings: &Settings) -> Result<Estimate> {
    let mut graph = Graph::default();
    let points = graph.add(data("points", job.points * job.row_bytes()));
    // One worker builds the index, so it is modelled as the host.
    let building = Execution::local(build_flops(job)).with_scratch(job.index_bytes());
    let gathering = building.with_setup(job.points * job.row_bytes() / settings.network_bandwidth);
    let build =
        graph.add(Operation::new("build", Size::Bytes(job.index_bytes()), gathering).reads(points));
    let copy = Operation::new(
        "broadcast",
        Size::Bytes(0.0),
        Execution::remote(0.0, workers, Remote),
    );
    let broadcast = graph.add(copy.reads_replicated(build));
    let each = Visits {
        per_query: 1.0,
        calls: 0.0,
        flops: flops_per_query(job, workers, settings),
    };
    let search = search(&mut graph, job, workers, each, job.index_bytes());
    let mut estimate = graph.estimate_program(
        &Program::Sequence(vec![Program::Root(broadcast), search]),
        &pooled(settings, workers),
    )?;
    estimate.fits &= job.points <= MAX_POINTS as f64;
    Ok(estimate)
}

/// Also gives the number of shards.
pub(super) fn shard(job: &Job, workers: usize, settings: &Settings) -> Result<(usize, Estimate)> {
    let on_a_worker = job.points / workers as f64;
    let held = on_a_worker * (job.point_bytes() + 8.0);
    let for_memory = (held / MIN_SHARD_BYTES).floor().min(SHARDS_A_WORKER);
    let shards = workers as f64 * for_memory.max((on_a_worker / MAX_POINTS as f64).ceil());
    // A smaller index hardly shortens a search, which is why shards buy capacity and not speed.
    let part = Job::assumed(
        (job.points / shards).max(job.k),
        job.queries / shards,
        job.columns,
        job.k,
        job.float_bytes,
    );
    let radius = (job.k / part.points).powf(job.columns.recip());
    let visits = (1.0 + radius)
        .powf(job.columns.min(shards.log2()))
        .min(shards);

    let mut graph = Graph::default();
    let points = graph.add(data("points", job.points * (job.row_bytes() + 8.0)));
    let blocks = (job.points * job.row_bytes() / BLOCK_BYTES).ceil();
    let scheduling = blocks * SCHEDULING_POINTS + shards * SCHEDULING_A_SHARD;
    let building = Execution::remote(build_flops(job), workers, Remote)
        .with_setup(SHARDING_SETUP + scheduling);
    let build = Operation::new(
        "partition and build",
        Size::Bytes(held * workers as f64),
        building,
    );
    let build = graph.add(build.reads(points));
    let visit = flops_per_query(&part, 1, settings) + ROUTING_A_VISIT + MERGING_A_NEIGHBOR * job.k;
    let each = Visits {
        per_query: visits,
        calls: 2.0 * shards,
        flops: visit,
    };
    let search = search(&mut graph, job, workers, each, held);
    let program = Program::Sequence(vec![Program::Root(build), search]);
    let mut settings = pooled(settings, workers);
    // The points are read where they are stored, and no one machine holds them all.
    settings.local.memory = f64::INFINITY;
    Ok((
        shards as usize,
        graph.estimate_program(&program, &settings)?,
    ))
}

/// The error for a job that fits in neither mode. Shards need the less memory.
pub(super) fn too_little_memory(sharded: &Estimate, workers: usize, settings: &Settings) -> Error {
    let [needed, limit] = [sharded.remote_memory, settings.remote.memory].map(|bytes| bytes / 1e9);
    let received = format!(
        "{limit:.3} GB: no candidate fits, and even with shards each of the {workers} workers needs \
         {needed:.3} GB. Add workers, or give each more memory"
    );
    Error::argument("a worker's memory", "enough for the job", received)
}

/// A visit is one query's search of one index.
struct Visits {
    per_query: f64,
    /// A batch's calls to shards, over both rounds.
    calls: f64,
    flops: f64,
}

/// Sends the queries to workers that each hold `held` bytes, a batch each at a time.
fn search(graph: &mut Graph, job: &Job, workers: usize, each: Visits, held: f64) -> Program {
    let visits = job.queries * each.per_query;
    let round = visits.clamp(1.0, BATCH * workers as f64);
    // One scheduler handles all tasks, while the workers make their calls side by side.
    let asked = round / each.per_query;
    let scheduling = (asked * job.row_bytes() / BLOCK_BYTES).max(1.0) * SCHEDULING_QUERIES;
    let calling = (asked / BATCH).ceil() * each.calls * CALLING_A_SHARD / workers as f64;
    let queries = graph.add(data("queries", round * job.row_bytes()));
    let searching = Execution::remote(round * each.flops, workers, Remote)
        .with_setup(scheduling + calling)
        .with_scratch(held);
    let search = Operation::new("search", Size::Bytes(round * job.result_bytes()), searching);
    repeat(
        visits / round,
        Program::Root(graph.add(search.reads(queries))),
    )
}

fn flops_per_query(job: &Job, workers: usize, settings: &Settings) -> f64 {
    let block = Job {
        queries: (job.queries / workers as f64).clamp(1.0, BATCH),
        ..*job
    };
    let (tile, site) = (
        TileCost::new(&block, Schedule::Buffered, settings.remote.threads.max(1)),
        &settings.remote,
    );
    let reading = tile.bytes / tile.queries / site.read_bandwidth;
    tile.flops_per_query() + reading * site.compute_rate * site.threads as f64
}

fn build_flops(job: &Job) -> f64 {
    job.points * (job.columns + 4.0) * job.points.max(2.0).log2() * SPLITTING_A_COORDINATE
}

fn data(name: &str, bytes: f64) -> Operation {
    Operation::new(name, Size::Bytes(bytes), Execution::local(0.0))
}

/// Each worker has its own link and its own memory bus, so their bandwidths add up.
fn pooled(settings: &Settings, workers: usize) -> Settings {
    let mut settings = settings.clone();
    settings.network_bandwidth *= workers as f64;
    settings.remote.read_bandwidth *= workers as f64;
    settings
}
