//! The speeds that a plan assumes: typical ones, or the caller's.

use super::cost::{Settings, Site};
use crate::opencl::{DeviceInfo, DeviceKind};
use crate::query::{DeviceId, DeviceRates};
use crate::support::error::{Error, Result};
use crate::support::simd::InstructionSet;

/// Threads beyond this many find no more memory bandwidth.
const THREADS_THAT_FILL_MEMORY: usize = 16;

/// Figures that replace the planner's own in one [`Plan`](crate::Plan). `None` leaves one to it.
///
/// Any `device_` figure changes a named device, or else adds an imagined GPU to the candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CostSettings {
    /// The size of a float in [`Plan::estimate`](crate::Plan::estimate); 8 unless set.
    pub bytes_per_cell: Option<f64>,
    /// The buffer rounds on a device.
    pub loop_trips: Option<f64>,
    /// Flops a second on one thread of the host or a worker.
    pub compute_rate: Option<f64>,
    /// The threads of the host or of each worker.
    pub threads: Option<usize>,
    /// Bytes a second from the memory of the host or a worker.
    pub read_bandwidth: Option<f64>,
    /// Bytes that the host or a worker may use.
    pub memory: Option<f64>,
    /// Bytes a second to a device or a worker.
    pub network_bandwidth: Option<f64>,
    /// Seconds added to each such transfer.
    pub latency: Option<f64>,
    /// Flops a second that the search reaches on a whole device.
    pub device_compute_rate: Option<f64>,
    /// Bytes a second from a device's memory.
    pub device_read_bandwidth: Option<f64>,
    /// A device's memory in bytes.
    pub device_memory: Option<f64>,
    /// Seconds to start a device and compile for it.
    pub device_setup: Option<f64>,
    /// Whether to print each operation's five parts on stdout.
    pub print_operations: bool,
}

impl CostSettings {
    pub(super) fn check(&self) -> Result<()> {
        let (positive, amount) = ("above 0", "at least 0");
        for (name, value, expected) in [
            ("bytes_per_cell", self.bytes_per_cell, positive),
            ("loop_trips", self.loop_trips, positive),
            ("compute_rate", self.compute_rate, positive),
            (
                "threads",
                self.threads.map(|threads| threads as f64),
                positive,
            ),
            ("read_bandwidth", self.read_bandwidth, positive),
            ("memory", self.memory, positive),
            ("network_bandwidth", self.network_bandwidth, positive),
            ("latency", self.latency, amount),
            ("device_compute_rate", self.device_compute_rate, positive),
            (
                "device_read_bandwidth",
                self.device_read_bandwidth,
                positive,
            ),
            ("device_memory", self.device_memory, positive),
            ("device_setup", self.device_setup, amount),
        ] {
            let is_valid = |value: f64| value > 0.0 || (value == 0.0 && expected == amount);
            if let Some(value) = value.filter(|&value| !is_valid(value)) {
                return Err(Error::argument(name, expected, value));
            }
        }
        Ok(())
    }

    /// The settings of a host, and of workers like it, whose threads each reach `compute_rate`.
    pub(super) fn on_host(&self, compute_rate: f64, threads: usize) -> Settings {
        let defaults = Settings::default();
        let threads = self.threads.unwrap_or(threads);
        let streams = 2 * threads.min(THREADS_THAT_FILL_MEMORY);
        let site = Site {
            compute_rate: self.compute_rate.unwrap_or(compute_rate),
            threads,
            read_bandwidth: (self.read_bandwidth)
                .unwrap_or(defaults.local.read_bandwidth * streams as f64),
            memory: self.memory.unwrap_or(f64::INFINITY),
        };
        Settings {
            // The cap keeps the byte counts of a device's layout within 64 bits.
            bytes_per_cell: (self.bytes_per_cell.unwrap_or(defaults.bytes_per_cell)).min(1e6),
            loop_trips: self.loop_trips.unwrap_or(defaults.loop_trips),
            local: site.clone(),
            remote: site,
            network_bandwidth: self.network_bandwidth.unwrap_or(defaults.network_bandwidth),
            latency: self.latency.unwrap_or(defaults.latency),
            print_operations: self.print_operations,
        }
    }

    pub(super) fn describes_a_device(&self) -> bool {
        let rates = self.device_compute_rate.or(self.device_read_bandwidth);
        rates.or(self.device_memory).or(self.device_setup).is_some()
    }

    pub(super) fn on_device(
        &self,
        info: &DeviceInfo,
        rates: DeviceRates,
    ) -> (DeviceInfo, DeviceRates) {
        let memory = self.device_memory.map(|bytes| bytes as usize);
        let info = DeviceInfo {
            memory: memory.unwrap_or(info.memory),
            largest_buffer: memory.map_or(info.largest_buffer, |bytes| bytes / 4),
            ..info.clone()
        };
        let rates = DeviceRates {
            compute: self.device_compute_rate.unwrap_or(rates.compute),
            read: self.device_read_bandwidth.unwrap_or(rates.read),
            bus: self.network_bandwidth.unwrap_or(rates.bus),
            latency: self.latency.unwrap_or(rates.latency),
            setup: self.device_setup.unwrap_or(rates.setup),
        };
        (info, rates)
    }
}

/// One thread's flops a second before any probe: the estimator's scalar rate, on two vector units.
pub(super) fn typical_host_rate(set: InstructionSet) -> f64 {
    let lanes = match set {
        InstructionSet::Fallback => 0.25,
        InstructionSet::Neon => 4.0,
        InstructionSet::Avx2 => 8.0,
        InstructionSet::Avx512 => 16.0,
    };
    Site::default().compute_rate * 2.0 * lanes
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
        hardware: Default::default(),
    }
}
