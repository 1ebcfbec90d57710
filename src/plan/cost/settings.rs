//! The rates of the machines, and the guesses that stand in for unknown sizes.

use super::Location;
use crate::support::error::{Error, Result};

const GIB: f64 = (1u64 << 30) as f64;

/// What an estimate assumes. Start from the default, and put measured rates in.
///
/// There is one kind of remote worker. To compare two devices, estimate under two settings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The size of a cell in [`Size::Cells`](super::Size::Cells).
    pub bytes_per_cell: f64,
    /// The trips of a loop of unknown length.
    pub loop_trips: f64,
    /// The host.
    pub local: Site,
    /// Each remote worker or device.
    pub remote: Site,
    /// Bytes a second between the two, in either direction.
    pub network_bandwidth: f64,
    /// Seconds added to each transfer.
    pub latency: f64,
    /// Whether to print each estimated operation's five parts on stdout.
    pub print_operations: bool,
}

/// One machine or device.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Site {
    /// Flops a second on one thread.
    pub compute_rate: f64,
    /// Threads that share an operation's flops.
    pub threads: usize,
    /// Bytes a second from its memory.
    pub read_bandwidth: f64,
    /// The bytes that an operation may hold at once; infinite by default.
    pub memory: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            bytes_per_cell: 8.0,
            loop_trips: 15.0,
            local: Site::default(),
            remote: Site::default(),
            network_bandwidth: GIB,
            latency: 0.0,
            print_operations: false,
        }
    }
}

impl Default for Site {
    fn default() -> Self {
        Self {
            compute_rate: 2.5 * GIB,
            threads: 8,
            read_bandwidth: 3.5 * GIB,
            memory: f64::INFINITY,
        }
    }
}

impl Settings {
    pub(super) fn site(&self, location: Location) -> &Site {
        match location {
            Location::Local => &self.local,
            Location::Remote => &self.remote,
        }
    }

    pub(super) fn transfer_seconds(&self, bytes: f64) -> f64 {
        self.latency + bytes / self.network_bandwidth
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_amount("bytes_per_cell", self.bytes_per_cell)?;
        check_amount("loop_trips", self.loop_trips)?;
        check_amount("latency", self.latency)?;
        check_positive("network_bandwidth", self.network_bandwidth)?;
        for site in [&self.local, &self.remote] {
            check_positive("compute_rate", site.compute_rate)?;
            check_positive("threads", site.threads as f64)?;
            check_positive("read_bandwidth", site.read_bandwidth)?;
            check_positive("memory", site.memory)?;
        }
        Ok(())
    }
}

pub(super) fn check_amount(name: &'static str, value: f64) -> Result<()> {
    match (0.0..f64::INFINITY).contains(&value) {
        true => Ok(()),
        false => Err(Error::argument(name, "finite and at least 0", value)),
    }
}

pub(super) fn check_positive(name: &'static str, value: f64) -> Result<()> {
    match value > 0.0 {
        true => Ok(()),
        false => Err(Error::argument(name, "above 0", value)),
    }
}
