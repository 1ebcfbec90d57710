//! The cost model of the OpenCL engine.

use std::time::Duration;

use super::device_info::{DeviceInfo, DeviceKind};
use super::layout::Layout;
use crate::query::Site::{Device, DeviceToHost, Host};
use crate::query::{DeviceRates, FLOPS_PER_COORDINATE, Job, Pipeline, Schedule, Step, Work};
use crate::tree::{LEAF, WIDTH};

/// The seconds that starting a device is assumed to take, compilation included.
pub(crate) const DEVICE_START: f64 = 1.0;

// In flops of the device.
const REGROUPING_A_QUERY: f64 = 300.0;
const SHIFTING_A_SLOT: f64 = 20.0;
// In flops of the host.
const STAGING_A_COORDINATE: f64 = 50.0;
const WRITING_A_NEIGHBOR: f64 = 300.0;

const LAUNCHES_IN_A_ROUND: f64 = 4.0;
/// The work-items that share one read of a point: if the queries are only ordered, and at most.
const ORDERED_SHARING: f64 = 4.0;
const FULL_SHARING: f64 = 64.0;

/// The parts of an outer product, by the wall clock.
#[derive(Default)]
pub(crate) struct ProductTimes {
    pub kernel: Duration,
    pub download: Duration,
}

/// A guess from what a device says about itself, for jobs too small to be worth a probe.
pub(crate) fn typical_rates(info: &DeviceInfo) -> DeviceRates {
    let (compute, read) = match info.kind {
        DeviceKind::Gpu => (4e10, 1e10),
        _ => (2e10, 5e9),
    };
    DeviceRates {
        compute: compute * info.compute_units as f64,
        read: read * info.compute_units as f64,
        bus: 1e10,
        latency: 2e-5,
        setup: DEVICE_START,
    }
}

pub(crate) fn flops_per_query(job: &Job, schedule: Schedule) -> f64 {
    let work = job.pruning_under(schedule);
    let insertions = job.k * (1.0 + (work.distances / job.k).max(1.0).ln());
    FLOPS_PER_COORDINATE * job.columns * work.in_points()
        + insertions * job.k.min(32.0) * SHIFTING_A_SLOT
}

/// The devices that share a job.
pub(super) struct DeviceGroup {
    pub kind: DeviceKind,
    pub count: usize,
    pub rates: DeviceRates,
    /// The work-items that keep all of them busy.
    pub items_that_fill: usize,
    /// The work-items that share one query's traversal in a small batch.
    pub lanes: usize,
    /// Whether an earlier call has left the tree on them.
    pub is_resident: bool,
    /// The caller's figure for the buffer rounds.
    pub rounds: Option<f64>,
}

impl DeviceGroup {
    pub fn estimate(&self, job: &Job, layout: &Layout) -> Work {
        let capacity = layout.batch_capacity(1) * self.count;
        let batch = job.queries.clamp(1.0, capacity as f64);
        let (batches, work) = (job.queries / batch, job.pruning_under(layout.schedule));
        let is_buffered = layout.schedule == Schedule::Buffered;

        // From 0 to 1. A deeper top tree means more rounds, each of queries that are closer together.
        let depth = layout.top_depth as f64 / layout.shape.node_depth().max(1) as f64;
        let nodes_visited = (work.boxes / WIDTH as f64).max(1.0);
        let rounds = match is_buffered {
            true => (self.rounds.unwrap_or(2.0 * nodes_visited.powf(depth))).max(1.0),
            false => 0.0,
        };
        let sharing = match (self.kind, layout.schedule) {
            (DeviceKind::Gpu, Schedule::Direct) => ORDERED_SHARING,
            (DeviceKind::Gpu, Schedule::Buffered) => {
                let in_a_buffer = batch / (1u64 << layout.top_depth) as f64;
                let by_depth = ORDERED_SHARING * (FULL_SHARING / ORDERED_SHARING).powf(depth);
                by_depth.min(ORDERED_SHARING + in_a_buffer)
            }
            // A scan shares through local memory, and a processor through its cache.
            _ => FULL_SHARING,
        };
        // The rates are those of busy devices. A smaller batch leaves the rest of them idle.
        let lanes = match layout.schedule {
            Schedule::Scan => 1,
            _ => self.lanes,
        };
        let occupying = batch.max(self.items_that_fill as f64 / lanes as f64);
        // A buffered batch passes over several chunks twice: at home, and then away from it.
        let uploads = match layout.chunks {
            1 => f64::from(!self.is_resident),
            chunks => batches * (chunks * (1 + usize::from(is_buffered))) as f64,
        };

        let start = Step {
            setup: self.rates.setup,
            scratch_bytes: job.index_bytes(),
            ..Step::new("start", Host, 0.0, 0.0)
        };
        let chunk = job.index_bytes() / layout.chunks as f64 * self.count as f64;
        let upload = [
            Step::new("chunk", Host, 0.0, chunk),
            Step::new("upload", Device, 0.0, 0.0),
        ];
        let (staging, regrouping) = (job.columns * STAGING_A_COORDINATE, REGROUPING_A_QUERY);
        let read = (work.in_points() + LEAF as f64) * job.row_bytes() / sharing;
        let searching = flops_per_query(job, layout.schedule);
        let search = [
            Step::new("stage", Host, batch * staging, batch * job.row_bytes()),
            Step::new("order", Device, batch * regrouping, occupying * read),
            Step::new(
                "search",
                DeviceToHost,
                occupying * searching,
                batch * job.result_bytes(),
            ),
        ];
        let regroup = Step {
            setup: LAUNCHES_IN_A_ROUND * self.rates.latency * layout.chunks as f64,
            ..Step::new("regroup", DeviceToHost, batch * regrouping, 4.0)
        };
        let write = Step::new("write", Host, batch * job.k * WRITING_A_NEIGHBOR, 0.0);
        let pipeline = |repeats, steps: &[Step]| Pipeline {
            repeats,
            steps: steps.to_vec(),
        };
        Work {
            pipelines: vec![
                pipeline(1.0, &[start]),
                pipeline(uploads, &upload),
                pipeline(batches, &search),
                pipeline(batches * rounds, &[regroup]),
                pipeline(batches, &[write]),
            ],
            max_threads: usize::MAX,
            devices: Some((self.count, self.rates)),
        }
    }
}
