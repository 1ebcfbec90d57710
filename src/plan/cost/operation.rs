//! One step of a computation, and the ways in which it could run.

use super::settings::{check_amount, check_positive};
use super::{OperationId, Settings};
use crate::support::error::Result;

/// Where an operation runs or its output lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// On the host.
    Local,
    /// On the workers or the device.
    Remote,
}

/// The size of an output.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Size {
    /// A known size.
    Bytes(f64),
    /// Cells of [`Settings::bytes_per_cell`] each.
    Cells(f64),
}

/// One way to run an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Execution {
    pub(super) flops: f64,
    pub(super) runs: Location,
    pub(super) workers: f64,
    pub(super) output: Location,
    pub(super) setup: f64,
    pub(super) scratch: f64,
}

impl Execution {
    /// On the host, where its output stays.
    pub fn local(flops: f64) -> Self {
        Self {
            runs: Location::Local,
            ..Self::remote(flops, 1, Location::Local)
        }
    }

    /// On `workers` that share the flops evenly. A local `output` is sent to the host.
    pub fn remote(flops: f64, workers: usize, output: Location) -> Self {
        Self {
            flops,
            runs: Location::Remote,
            workers: workers as f64,
            output,
            setup: 0.0,
            scratch: 0.0,
        }
    }

    /// Adds seconds of computing that no rate shortens, such as a device's start or a compilation.
    pub fn with_setup(self, seconds: f64) -> Self {
        Self {
            setup: seconds,
            ..self
        }
    }

    /// Adds bytes that each worker holds beside the inputs and the output.
    pub fn with_scratch(self, bytes: f64) -> Self {
        Self {
            scratch: bytes,
            ..self
        }
    }
}

/// A step that turns its inputs into one output. Data that already exists is a step of no flops.
#[derive(Clone, Debug)]
pub struct Operation {
    pub(super) name: String,
    output: Size,
    pub(super) inputs: Vec<Input>,
    /// Never empty.
    pub(super) alternatives: Vec<Execution>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Input {
    pub source: usize,
    is_replicated: bool,
}

impl Input {
    /// How many times the input exists among the workers.
    pub fn copies(self, execution: &Execution) -> f64 {
        if self.is_replicated {
            execution.workers
        } else {
            1.0
        }
    }
}

impl Operation {
    /// An operation without inputs. `execution` is its alternative 0, the one that estimates use.
    pub fn new(name: impl Into<String>, output: Size, execution: Execution) -> Self {
        Self {
            name: name.into(),
            output,
            inputs: vec![],
            alternatives: vec![execution],
        }
    }

    /// Adds the next alternative for [`Graph::place`](super::Graph::place) to consider.
    pub fn or(mut self, alternative: Execution) -> Self {
        self.alternatives.push(alternative);
        self
    }

    /// Adds an input that the workers divide among them.
    pub fn reads(self, input: OperationId) -> Self {
        self.with_input(input, false)
    }

    /// Adds an input of which each worker needs its own copy.
    pub fn reads_replicated(self, input: OperationId) -> Self {
        self.with_input(input, true)
    }

    fn with_input(mut self, OperationId(source): OperationId, is_replicated: bool) -> Self {
        self.inputs.push(Input {
            source,
            is_replicated,
        });
        self
    }

    pub(super) fn output_bytes(&self, settings: &Settings) -> f64 {
        match self.output {
            Size::Bytes(bytes) => bytes,
            Size::Cells(cells) => cells * settings.bytes_per_cell,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (Size::Bytes(size) | Size::Cells(size)) = self.output;
        check_amount("an operation's output size", size)?;
        self.alternatives.iter().try_for_each(|execution| {
            check_amount("an operation's flops", execution.flops)?;
            check_amount("an operation's setup", execution.setup)?;
            check_amount("an operation's scratch", execution.scratch)?;
            check_positive("an operation's workers", execution.workers)
        })
    }
}
