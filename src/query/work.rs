//! How a backend describes its work to the planner, which knows the rates and turns it into time.

/// The work of a whole job.
pub(crate) struct Work {
    pub pipelines: Vec<Pipeline>,
    /// The most host threads that it can keep busy.
    pub max_threads: usize,
    /// How many devices share the steps that run on one, and the rates of the slowest.
    pub devices: Option<(usize, DeviceRates)>,
}

/// Steps of which each reads the output of the one before.
pub(crate) struct Pipeline {
    /// How often it runs. It may be an average, and so a fraction.
    pub repeats: f64,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub name: &'static str,
    pub site: Site,
    pub flops: f64,
    pub output_bytes: f64,
    /// Seconds that no rate shortens.
    pub setup: f64,
    /// Bytes that it holds beside its input and output.
    pub scratch_bytes: f64,
}

impl Step {
    pub fn new(name: &'static str, site: Site, flops: f64, output_bytes: f64) -> Self {
        Self {
            name,
            site,
            flops,
            output_bytes,
            setup: 0.0,
            scratch_bytes: 0.0,
        }
    }
}

/// Where a step runs.
#[derive(Clone, Copy)]
pub(crate) enum Site {
    Host,
    Device,
    /// On the device, with its output downloaded.
    DeviceToHost,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceRates {
    /// Flops a second that the search reaches on the whole device.
    pub compute: f64,
    /// Bytes a second within the device.
    pub read: f64,
    /// Bytes a second between the device and the host.
    pub bus: f64,
    /// Seconds for a launch or a transfer, however small.
    pub latency: f64,
    /// Seconds to start the device and compile for it.
    pub setup: f64,
}

impl DeviceRates {
    pub fn with_setup(self, setup: f64) -> Self {
        Self { setup, ..self }
    }

    /// The worse of each figure.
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
