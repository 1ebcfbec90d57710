//! What the OpenCL engine costs: slabs and chunks are counted loops, and buffer rounds an open one.

use super::cost::Location::{Local, Remote};
use super::cost::{Estimate, Execution, Graph, Operation, Program, Settings, Site, Size};
use super::host::repeat;
use super::job::{FLOPS_IN_A_CELL, Job};
use super::rates::DeviceRates;
use crate::error::Result;
use crate::opencl::{DeviceKind, Layout};
use crate::options::Schedule;
use crate::tree::{LEAF, WIDTH};

/// In flops of the device: sorting a query into a buffer, and one place of an insertion.
const REGROUPING_A_QUERY: f64 = 300.0;
const A_PLACE_IN_THE_LIST: f64 = 20.0;
/// In flops of the host: copying a cell to pinned memory, and delivering a neighbour.
const STAGING_A_CELL: f64 = 50.0;
const DELIVERING_A_NEIGHBOR: f64 = 300.0;
const LAUNCHES_IN_A_ROUND: f64 = 4.0;
/// The work-items that one read of a point serves: ordered queries alone, and in a full buffer.
const SHARING: [f64; 2] = [4.0, 64.0];

/// The devices of one candidate.
pub(super) struct Crew {
    pub kind: DeviceKind,
    pub count: usize,
    pub rates: DeviceRates,
    /// Whether an earlier call has left the points there.
    pub is_loaded: bool,
}

pub(super) fn flops_of_a_query(job: &Job, schedule: Schedule) -> f64 {
    let insertions = job.k * (1.0 + (job.work(schedule).distances / job.k).max(1.0).ln());
    FLOPS_IN_A_CELL * job.columns * job.work(schedule).in_points()
        + insertions * job.k.min(32.0) * A_PLACE_IN_THE_LIST
}

/// `rounds` replaces the planner's own guess at the buffer rounds.
pub(super) fn estimate(
    job: &Job,
    layout: &Layout,
    crew: &Crew,
    rounds: Option<f64>,
    host: &Settings,
) -> Result<Estimate> {
    let slab = job
        .queries
        .clamp(1.0, (layout.batch_capacity(1) * crew.count) as f64);
    let work = job.work(layout.schedule);
    // How finely the top tree cuts, from 0 to 1: finer means more rounds, of queries closer together.
    let fineness = layout.top_depth as f64 / layout.shape.node_depth().max(1) as f64;
    let nodes_visited = (work.boxes / WIDTH as f64).max(1.0);
    let sharing = match (crew.kind, layout.schedule) {
        (DeviceKind::Gpu, Schedule::Direct) => SHARING[0],
        (DeviceKind::Gpu, Schedule::Buffered) => {
            let waiting = slab / (1u64 << layout.top_depth) as f64;
            (SHARING[0] * (SHARING[1] / SHARING[0]).powf(fineness)).min(SHARING[0] + waiting)
        }
        // A scan shares through local memory, and a processor through its cache.
        _ => SHARING[1],
    };
    let settings = Settings {
        loop_trips: rounds.unwrap_or(2.0 * nodes_visited.powf(fineness)),
        remote: Site {
            compute_rate: crew.rates.compute,
            threads: 1,
            read_bandwidth: crew.rates.read * crew.count as f64,
            memory: f64::INFINITY,
        },
        network_bandwidth: crew.rates.bus * crew.count as f64,
        latency: crew.rates.latency,
        ..host.clone()
    };
    let is_buffered = layout.schedule == Schedule::Buffered;
    let passes = if is_buffered {
        settings.loop_trips.max(1.0)
    } else {
        1.0
    };

    let mut graph = Graph::default();
    let on_device = |flops| Execution::remote(flops, crew.count, Remote);
    let mut add = |name, bytes, execution, inputs: &[_]| {
        let operation = Operation::new(name, Size::Bytes(bytes), execution);
        graph.add(inputs.iter().copied().fold(operation, Operation::reads))
    };
    let start = add(
        "start",
        0.0,
        Execution::local(0.0)
            .with_setup(crew.rates.setup)
            .with_scratch(job.index_bytes()),
        &[],
    );
    let chunk = add(
        "chunk",
        job.index_bytes() / layout.chunks as f64,
        Execution::local(0.0),
        &[],
    );
    let staged = add(
        "stage",
        slab * job.row_bytes(),
        Execution::local(slab * job.columns * STAGING_A_CELL),
        &[],
    );
    let order = add(
        "order",
        0.0,
        on_device(slab * REGROUPING_A_QUERY),
        &[staged],
    );
    let read = slab * (work.in_points() + LEAF as f64) * job.row_bytes() / sharing;
    let leaves = add("leaves", read / passes, on_device(0.0), &[]);
    let search = add(
        "search",
        0.0,
        on_device(slab * flops_of_a_query(job, layout.schedule) / passes),
        &[leaves],
    );
    let regrouping = on_device(slab * REGROUPING_A_QUERY)
        .with_setup(LAUNCHES_IN_A_ROUND * crew.rates.latency * layout.chunks as f64);
    let regroup = add("regroup", 0.0, regrouping, &[]);
    let waiting = add(
        "count the waiting",
        4.0,
        Execution::remote(0.0, crew.count, Local),
        &[regroup],
    );
    let download = add(
        "download",
        slab * job.answer_bytes(),
        Execution::remote(0.0, crew.count, Local),
        &[],
    );
    let deliver = add(
        "deliver",
        0.0,
        Execution::local(slab * job.k * DELIVERING_A_NEIGHBOR),
        &[],
    );
    let upload = graph
        .add(Operation::new("upload", Size::Bytes(0.0), on_device(0.0)).reads_replicated(chunk));

    // A buffered slab passes over the chunks twice: for the homes, then for the visitors.
    let (once, for_each_slab) = match layout.chunks {
        1 => (f64::from(!crew.is_loaded), 0.0),
        chunks => (0.0, (chunks * (1 + usize::from(is_buffered))) as f64),
    };
    let searching = match is_buffered {
        true => Program::OpenLoop {
            predicate: waiting,
            body: Box::new(Program::Root(search)),
        },
        false => Program::Root(search),
    };
    let pass = vec![
        Program::Root(order),
        repeat(for_each_slab, Program::Root(upload)),
        searching,
        Program::Root(download),
        Program::Root(deliver),
    ];
    let call = vec![
        Program::Root(start),
        repeat(once, Program::Root(upload)),
        repeat(job.queries / slab, Program::Sequence(pass)),
    ];
    graph.estimate_program(&Program::Sequence(call), &settings)
}
