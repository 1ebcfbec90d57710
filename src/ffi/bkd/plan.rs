//! What the planner would do, and why.

use std::ffi::CString;

use libc::{c_char, size_t};

use super::index::bkd_index;
use super::matrix::bkd_matrix;
use super::nearest::bkd_query_options;
use super::options::{self, Growable};
use super::query::Arrays;
use super::target::Target;
use super::text::give_text;
use crate::ffi::any_index::with_index;
use crate::ffi::guard::{invalid, status};
use crate::ffi::pointers::{borrow, free, hand_over};
use crate::{CostSettings, JobSize, Plan};

/// Figures that replace the planner's own. NaN, the default of each, leaves it to the planner.
/// Any `device_` figure changes a named device, or else adds an imagined GPU to the candidates.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_cost_settings {
    pub size: size_t,
    /// The size of a float in `bkd_plan_estimate`; 8 unless set.
    pub bytes_per_cell: f64,
    /// The buffer rounds on a device.
    pub loop_trips: f64,
    /// Flops a second on one thread of the host or a worker.
    pub compute_rate: f64,
    /// Threads of the host or of each worker; 0 leaves it to the planner.
    pub threads: size_t,
    /// Bytes a second from the memory of the host or a worker.
    pub read_bandwidth: f64,
    /// Bytes that the host or a worker may use.
    pub memory: f64,
    /// Bytes a second to a device or a worker.
    pub network_bandwidth: f64,
    /// Seconds added to each such transfer.
    pub latency: f64,
    /// Flops a second that the search reaches on a whole device.
    pub device_compute_rate: f64,
    pub device_read_bandwidth: f64,
    pub device_memory: f64,
    /// Seconds to start a device and compile for it.
    pub device_setup: f64,
    /// Non-zero prints each operation's five parts on stdout.
    pub print_operations: u64,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_cost_settings {
    const MIN_SIZE: usize = size_of::<Self>();
}

impl Default for bkd_cost_settings {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            bytes_per_cell: f64::NAN,
            loop_trips: f64::NAN,
            compute_rate: f64::NAN,
            threads: 0,
            read_bandwidth: f64::NAN,
            memory: f64::NAN,
            network_bandwidth: f64::NAN,
            latency: f64::NAN,
            device_compute_rate: f64::NAN,
            device_read_bandwidth: f64::NAN,
            device_memory: f64::NAN,
            device_setup: f64::NAN,
            print_operations: 0,
        }
    }
}

impl From<bkd_cost_settings> for CostSettings {
    fn from(given: bkd_cost_settings) -> Self {
        let set = |value: f64| (!value.is_nan()).then_some(value);
        Self {
            bytes_per_cell: set(given.bytes_per_cell),
            loop_trips: set(given.loop_trips),
            compute_rate: set(given.compute_rate),
            threads: (given.threads > 0).then_some(given.threads),
            read_bandwidth: set(given.read_bandwidth),
            memory: set(given.memory),
            network_bandwidth: set(given.network_bandwidth),
            latency: set(given.latency),
            device_compute_rate: set(given.device_compute_rate),
            device_read_bandwidth: set(given.device_read_bandwidth),
            device_memory: set(given.device_memory),
            device_setup: set(given.device_setup),
            print_operations: given.print_operations != 0,
        }
    }
}

/// The candidates for a job, and the choice among them.
pub struct bkd_plan {
    plan: Plan,
    names: Vec<CString>,
}

impl From<Plan> for bkd_plan {
    fn from(plan: Plan) -> Self {
        let names = plan
            .candidates()
            .iter()
            .map(|candidate| CString::new(&*candidate.name).unwrap_or_default());
        Self {
            names: names.collect(),
            plan,
        }
    }
}

/// One way to run a job. The five parts are seconds, and add up to `seconds`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_candidate {
    pub size: size_t,
    /// It lasts as long as the plan. Its first word is "cpu", "gpu", an OpenCL device, "replicate" or
    /// "shard"; the rest may change.
    pub name: *const c_char,
    pub seconds: f64,
    pub compute: f64,
    pub read: f64,
    pub input_transfer: f64,
    pub output_transfer: f64,
    pub inputs: f64,
    /// 0 if memory rules it out.
    pub fits: i32,
    /// Non-zero for the choice.
    pub chosen: i32,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_candidate {}

/// Fills `settings` with the defaults; `size` is `sizeof *settings`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_cost_settings_init(
    settings: *mut bkd_cost_settings,
    size: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { options::write(settings, size, Default::default()) })
}

/// Plans a `bkd_index_query` without running it. If `queries` is only a sample of the batch,
/// `query_count` is the size of the whole; otherwise it is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_explain(
    index: *const bkd_index,
    queries: *const bkd_matrix,
    query_count: size_t,
    k: size_t,
    options: *const bkd_query_options,
    settings: *const bkd_cost_settings,
    plan: *mut *mut bkd_plan,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("plan", plan, || {
            let options = options::read(options)?;
            let settings = options::read(settings)?.into();
            with_index!(&borrow("index", index)?.0, index => {
                let queries = options.table(queries)?;
                let query = options.query(Target::Static(index), Some(&queries), k, &mut Arrays::default())?;
                Ok(query.explain_for(query.queries().max(query_count), &settings)?.into())
            })
        })
    })
}

/// Plans from sizes alone, assuming that the data prunes like uniform points. With several `workers`
/// it chooses between replicating the index and sharding the points, and includes the build.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_plan_estimate(
    points: u64,
    queries: u64,
    columns: size_t,
    k: size_t,
    workers: size_t,
    settings: *const bkd_cost_settings,
    plan: *mut *mut bkd_plan,
) -> i32 {
    let size = JobSize {
        points,
        queries,
        columns,
        k,
        workers,
    };
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("plan", plan, || {
            Ok(Plan::estimate(size, &options::read(settings)?.into())?.into())
        })
    })
}

/// The number of candidates; 0 for a null handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_plan_count(plan: *const bkd_plan) -> size_t {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { plan.as_ref() }.map_or(0, |plan| plan.names.len())
}

/// Fills `candidate` with the one at `position`; `size` is `sizeof *candidate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_plan_get_candidate(
    plan: *const bkd_plan,
    position: size_t,
    candidate: *mut bkd_candidate,
    size: size_t,
) -> i32 {
    status(|| {
        // SAFETY: the caller keeps the header's conventions.
        let bkd_plan { plan, names } = unsafe { borrow("plan", plan) }?;
        let found = plan.candidates().get(position);
        let estimate = found
            .ok_or_else(|| invalid("the position", "below bkd_plan_count", position))?
            .estimate;
        let [compute, read, input_transfer, output_transfer, inputs] = estimate.cost.parts();
        let value = bkd_candidate {
            size,
            name: names[position].as_ptr(),
            seconds: estimate.seconds(),
            compute,
            read,
            input_transfer,
            output_transfer,
            inputs,
            fits: estimate.fits.into(),
            chosen: (position == plan.choice()).into(),
        };
        // SAFETY: as above.
        unsafe { options::write(candidate, size, value) }
    })
}

/// The plan as a table. Its wording may change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_plan_text(plan: *const bkd_plan, text: *mut *mut c_char) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { give_text(text, || Ok(borrow("plan", plan)?.plan.to_string())) })
}

/// Frees the plan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_plan_free(plan: *mut bkd_plan) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(plan) }
}
