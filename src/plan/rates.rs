//! The speeds that a plan rests on: typical, probed, or given by the caller.

use super::cost::{Settings, Site};
use crate::opencl::{DeviceInfo, DeviceKind};
use crate::options::DeviceId;
use crate::simd::InstructionSet;

/// What a device that has not been started in this process is taken to need, compilation included.
pub(super) const DEVICE_START: f64 = 1.0;
/// Threads beyond this many find no more memory bandwidth.
const THREADS_THAT_FILL_MEMORY: usize = 16;

/// What the caller sets in place of the planner's own figures.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Overrides {
    pub bytes_per_cell: Option<f64>,
    pub loop_trips: Option<f64>,
    pub compute_rate: Option<f64>,
    pub threads: Option<usize>,
    pub read_bandwidth: Option<f64>,
    pub memory: Option<f64>,
    pub network_bandwidth: Option<f64>,
    pub latency: Option<f64>,
    pub device_compute_rate: Option<f64>,
    pub device_read_bandwidth: Option<f64>,
    pub device_memory: Option<f64>,
    pub device_setup: Option<f64>,
    pub print_operations: bool,
}

impl Overrides {
    /// The settings of a host, and of workers like it, whose threads each reach `compute_rate`.
    pub(super) fn on_host(&self, compute_rate: f64, threads: usize) -> Settings {
        let defaults = Settings::default();
        let threads = self.threads.unwrap_or(threads);
        let streams = 2 * threads.min(THREADS_THAT_FILL_MEMORY);
        let site = Site {
            compute_rate: self.compute_rate.unwrap_or(compute_rate),
            threads,
            read_bandwidth: self
                .read_bandwidth
                .unwrap_or(defaults.local.read_bandwidth * streams as f64),
            memory: self.memory.unwrap_or(f64::INFINITY),
        };
        Settings {
            bytes_per_cell: self.bytes_per_cell.unwrap_or(defaults.bytes_per_cell),
            loop_trips: self.loop_trips.unwrap_or(defaults.loop_trips),
            local: site.clone(),
            remote: site,
            network_bandwidth: self.network_bandwidth.unwrap_or(defaults.network_bandwidth),
            latency: self.latency.unwrap_or(defaults.latency),
            print_operations: self.print_operations,
        }
    }

    pub(super) fn describe_a_device(&self) -> bool {
        let Self {
            device_compute_rate: a,
            device_read_bandwidth: b,
            device_memory: c,
            device_setup: d,
            ..
        } = self;
        [a, b, c, d].iter().any(|figure| figure.is_some())
    }

    pub(super) fn on_device(
        &self,
        facts: &DeviceInfo,
        rates: DeviceRates,
    ) -> (DeviceInfo, DeviceRates) {
        let memory = self.device_memory.map(|bytes| bytes as usize);
        let facts = DeviceInfo {
            memory: memory.unwrap_or(facts.memory),
            largest_buffer: memory.map_or(facts.largest_buffer, |bytes| bytes / 4),
            ..facts.clone()
        };
        let rates = DeviceRates {
            compute: self.device_compute_rate.unwrap_or(rates.compute),
            read: self.device_read_bandwidth.unwrap_or(rates.read),
            bus: self.network_bandwidth.unwrap_or(rates.bus),
            latency: self.latency.unwrap_or(rates.latency),
            setup: self.device_setup.unwrap_or(rates.setup),
        };
        (facts, rates)
    }
}

/// One thread's flops a second before any probe: the estimator's scalar rate, on two vector pipes.
pub(super) fn typical_host_rate(set: InstructionSet) -> f64 {
    let lanes = match set {
        InstructionSet::Fallback => 0.25,
        InstructionSet::Neon => 4.0,
        InstructionSet::Avx2 => 8.0,
        InstructionSet::Avx512 => 16.0,
    };
    Site::default().compute_rate * 2.0 * lanes
}

#[derive(Clone, Copy, Debug)]
pub(super) struct DeviceRates {
    /// Flops a second that the search reaches on the whole device.
    pub compute: f64,
    /// Bytes a second within the device, and between it and the host.
    pub read: f64,
    pub bus: f64,
    /// Seconds for a launch or a transfer, however small.
    pub latency: f64,
    pub setup: f64,
}

impl DeviceRates {
    /// A guess from what a device says about itself, for jobs too small to repay a probe.
    pub fn typical(facts: &DeviceInfo) -> Self {
        let units = facts.compute_units as f64;
        let (compute, read) = match facts.kind {
            DeviceKind::Gpu => (4e10, 1e10),
            _ => (2e10, 5e9),
        };
        Self {
            compute: compute * units,
            read: read * units,
            bus: 1e10,
            latency: 2e-5,
            setup: DEVICE_START,
        }
    }

    pub fn slower(self, other: Self) -> Self {
        Self {
            compute: self.compute.min(other.compute),
            read: self.read.min(other.read),
            bus: self.bus.min(other.bus),
            latency: self.latency.max(other.latency),
            setup: self.setup.max(other.setup),
        }
    }
}

/// The device that settings describe when no real one is named.
pub(super) fn imagined_gpu() -> DeviceInfo {
    DeviceInfo {
        id: DeviceId {
            platform: 0,
            device: 0,
        },
        kind: DeviceKind::Gpu,
        memory: 16 << 30,
        largest_buffer: 4 << 30,
        compute_units: 64,
        fp64: true,
        platform: String::new(),
        name: String::new(),
    }
}
