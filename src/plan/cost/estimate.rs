//! What an estimate says: five parts of time, and the memory that it takes.

use std::fmt;

/// The seconds of an operation, or the part-by-part sum over a program's roots.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// flops / (workers x threads x compute rate), and any setup.
    pub compute: f64,
    /// The inputs' bytes / read bandwidth.
    pub read: f64,
    /// For each input that lies elsewhere, latency + bytes x copies / network bandwidth.
    pub input_transfer: f64,
    /// For an output that is sent to the host, latency + bytes / network bandwidth.
    pub output_transfer: f64,
    /// The totals of the inputs. One that several operations share is paid for once.
    pub inputs: f64,
}

impl Cost {
    /// The names of the [`parts`](Self::parts).
    pub const NAMES: [&str; 5] = [
        "compute",
        "read",
        "input transfer",
        "output transfer",
        "inputs",
    ];

    /// The five parts, in the order of the fields.
    pub fn parts(&self) -> [f64; 5] {
        [
            self.compute,
            self.read,
            self.input_transfer,
            self.output_transfer,
            self.inputs,
        ]
    }

    /// The sum of the parts.
    pub fn total(&self) -> f64 {
        self.parts().iter().sum()
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, seconds) in Self::NAMES.iter().zip(self.parts()) {
            write!(f, "{name} {seconds:.3e} s, ")?;
        }
        write!(f, "total {:.3e} s", self.total())
    }
}

/// The time and the memory of a graph or a program.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The time, in its five parts.
    pub cost: Cost,
    /// The most bytes that one operation holds on the host: its inputs, output and scratch.
    pub local_memory: f64,
    /// The same on one remote worker.
    pub remote_memory: f64,
    /// Whether both are within their site's memory. If not, the candidate is ruled out.
    pub fits: bool,
}

impl Estimate {
    pub(super) const NOTHING: Self = Self {
        cost: Cost {
            compute: 0.0,
            read: 0.0,
            input_transfer: 0.0,
            output_transfer: 0.0,
            inputs: 0.0,
        },
        local_memory: 0.0,
        remote_memory: 0.0,
        fits: true,
    };

    /// The total time, whether it fits or not.
    pub fn seconds(&self) -> f64 {
        self.cost.total()
    }

    /// This, and then `next` so many `times`. Time adds up; memory is used again.
    pub(super) fn then(self, next: Self, times: f64) -> Self {
        if times == 0.0 {
            return self;
        }
        let (mut cost, more) = (self.cost, next.cost);
        cost.compute += times * more.compute;
        cost.read += times * more.read;
        cost.input_transfer += times * more.input_transfer;
        cost.output_transfer += times * more.output_transfer;
        cost.inputs += times * more.inputs;
        Self {
            cost,
            local_memory: self.local_memory.max(next.local_memory),
            remote_memory: self.remote_memory.max(next.remote_memory),
            fits: self.fits && next.fits,
        }
    }

    /// The same time, as the operation that takes it as an input sees it.
    pub(super) fn as_input(self) -> Self {
        let cost = Cost {
            inputs: self.seconds(),
            ..Cost::default()
        };
        Self { cost, ..self }
    }
}
