//! The engine against the CPU engine's bits, on platform 0, device 0.
//!
//! Each float type, column count and size of k costs a compilation, so the tests share a few.

mod faults;
mod kernels;
mod memory;
mod metrics;
mod outer_product;
mod schedules;
mod shared;

use std::sync::Arc;

pub(super) use memory::gpu_without_fp64;

use super::device_info::DeviceInfo;
use super::driver::Faults;
use super::kernel_choice::KernelChoice;
use crate::support::stats::Stats;
use crate::tests::{Engine, NearestOptions, Question, Random, Scalar, assert_same, cpu};
use crate::{DeviceId, Index, Options, Schedule};

const DEVICE: DeviceId = DeviceId {
    platform: 0,
    device: 0,
};
const K: usize = 10;

fn on_device(schedule: Schedule, chunks: usize) -> Options {
    Options {
        schedule: Some(schedule),
        chunks,
        threads: 3,
        ..Engine::OpenCl.options()
    }
}

fn every_schedule() -> [Options; 5] {
    use Schedule::*;
    [
        (Direct, 1),
        (Buffered, 1),
        (Buffered, 3),
        (Scan, 1),
        (Scan, 2),
    ]
    .map(|(schedule, chunks)| on_device(schedule, chunks))
}

fn uniform(points: usize, queries: usize) -> Question<f32> {
    let mut random = Random(points as u64);
    Question::new(random.table(points, 3), random.table(queries, 3))
}

fn every_third_row(points: usize) -> Vec<u8> {
    (0..points).map(|row| u8::from(row % 3 == 0)).collect()
}

/// The fraction of the device's memory that is this many bytes.
fn fraction(bytes: usize) -> f64 {
    (bytes as f64 + 0.5) / DeviceInfo::of(DEVICE).unwrap().memory as f64
}

fn faults_of<T: Scalar>(index: &Index<T>) -> Arc<Faults> {
    let resident = index.planner.opencl.resident(DEVICE).unwrap();
    resident.runtime.connection.faults.clone()
}

/// Each of `settings` gives the CPU engine's answer. Returns the counters of each.
#[track_caller]
fn assert_cpu_bits<T: Scalar>(
    question: &Question<T>,
    parameters: &NearestOptions,
    settings: &[Options],
) -> Vec<Arc<Stats>> {
    assert_cpu_bits_with(KernelChoice::WorkItem, question, parameters, settings)
}

#[track_caller]
fn assert_cpu_bits_with<T: Scalar>(
    kernel: KernelChoice,
    question: &Question<T>,
    parameters: &NearestOptions,
    settings: &[Options],
) -> Vec<Arc<Stats>> {
    let expected = question.index(&cpu()).ask(&question.request(), parameters);
    let (expected, mut counters) = (expected.unwrap(), vec![]);
    for options in settings {
        let mut index = question.index(options);
        index.planner.opencl.kernel = kernel;
        let found = index.ask(&question.request(), parameters).unwrap();
        assert_same(&found, &expected, options);
        counters.push(index.stats.clone());
    }
    counters
}
