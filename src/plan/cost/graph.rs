//! Operations that feed each other, and the formulas for their cost.

use std::io::Write;

use super::operation::Input;
use super::{Cost, Estimate, Execution, Location, Operation, Settings};
use crate::support::error::{Error, Result};

/// An operation of the [`Graph`] that gave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationId(pub(super) usize);

/// Operations, each added after its inputs. Any of them may serve as a root.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(super) operations: Vec<Operation>,
}

impl Graph {
    /// Adds an operation whose inputs are already in this graph.
    pub fn add(&mut self, operation: Operation) -> OperationId {
        self.operations.push(operation);
        OperationId(self.operations.len() - 1)
    }

    /// The cost of `root` and of all that it depends on, each in its first alternative.
    ///
    /// Fails on a rate that is not positive, or an amount that is negative or not finite.
    pub fn estimate(&self, root: OperationId, settings: &Settings) -> Result<Estimate> {
        let readers = self.readers(root, settings)?;
        Ok(self.add_up(&readers, |_| 0, settings))
    }

    /// Checks what `root` needs, and lists for each operation up to it those of them that read it.
    pub(super) fn readers(
        &self,
        OperationId(root): OperationId,
        settings: &Settings,
    ) -> Result<Readers> {
        let stranger = |id| Error::argument("an operation", "one that this graph gave out", id);
        settings.check()?;
        self.operations.get(root).ok_or_else(|| stranger(root))?;
        let mut readers = vec![vec![]; root + 1];
        for id in (0..=root).rev() {
            if id == root || !readers[id].is_empty() {
                self.operations[id].check()?;
                for &Input { source, .. } in &self.operations[id].inputs {
                    readers[..id]
                        .get_mut(source)
                        .ok_or_else(|| stranger(source))?
                        .push(id);
                }
            }
        }
        Ok(Readers(readers))
    }

    /// The root's estimate when each operation runs in its `chosen` alternative.
    pub(super) fn add_up(
        &self,
        readers: &Readers,
        chosen: impl Fn(usize) -> usize,
        settings: &Settings,
    ) -> Estimate {
        let execution = |id: usize| &self.operations[id].alternatives[chosen(id)];
        let mut estimates = vec![Estimate::NOTHING; readers.root() + 1];
        for id in readers.needed() {
            let operation = &self.operations[id];
            let mut own = self.own_estimate(operation, execution(id), settings);
            for &input in &operation.inputs {
                let lies = execution(input.source).output;
                own.cost.input_transfer += self.fetch_seconds(input, lies, execution(id), settings);
            }
            estimates[id] = estimates[id].then(own, 1.0);
            if settings.print_operations {
                // A closed stdout is no reason to lose the estimate.
                let _ = writeln!(
                    std::io::stdout(),
                    "{}: {}",
                    operation.name,
                    estimates[id].cost
                );
            }
            if let Some(payer) = readers.first(id) {
                estimates[payer] = estimates[payer].then(estimates[id].as_input(), 1.0);
            }
        }
        estimates[readers.root()]
    }

    /// All that does not depend on how the inputs were made or where they lie.
    pub(super) fn own_estimate(
        &self,
        operation: &Operation,
        execution: &Execution,
        settings: &Settings,
    ) -> Estimate {
        let (site, output) = (
            settings.site(execution.runs),
            operation.output_bytes(settings),
        );
        let (mut read, mut held) = (0.0, output);
        for input in &operation.inputs {
            let bytes = self.operations[input.source].output_bytes(settings);
            read += bytes;
            held += bytes * input.copies(execution);
        }
        let rate = execution.workers * site.threads as f64 * site.compute_rate;
        let mut cost = Cost {
            compute: execution.setup + execution.flops / rate,
            read: read / site.read_bandwidth,
            ..Cost::default()
        };
        let held = held / execution.workers + execution.scratch;
        let (local_memory, remote_memory) = match (execution.runs, execution.output) {
            (Location::Local, _) => (held, 0.0),
            (Location::Remote, Location::Remote) => (0.0, held),
            (Location::Remote, Location::Local) => {
                cost.output_transfer = settings.transfer_seconds(output);
                (output, held)
            }
        };
        Estimate {
            cost,
            local_memory,
            remote_memory,
            fits: local_memory <= settings.local.memory && remote_memory <= settings.remote.memory,
        }
    }

    /// The time to bring an input from where it `lies` to where its reader runs.
    pub(super) fn fetch_seconds(
        &self,
        input: Input,
        lies: Location,
        reader: &Execution,
        settings: &Settings,
    ) -> f64 {
        if lies == reader.runs {
            return 0.0;
        }
        let bytes = self.operations[input.source].output_bytes(settings);
        settings.transfer_seconds(bytes * input.copies(reader))
    }
}

/// For each operation up to a root, its readers among those that the root needs, latest first.
pub(super) struct Readers(Vec<Vec<usize>>);

impl Readers {
    pub fn root(&self) -> usize {
        self.0.len() - 1
    }

    /// The root and all that it depends on, inputs first.
    pub fn needed(&self) -> impl Iterator<Item = usize> {
        (0..=self.root()).filter(|&id| id == self.root() || !self.0[id].is_empty())
    }

    pub fn is_shared(&self, id: usize) -> bool {
        self.0[id].len() > 1
    }

    fn first(&self, id: usize) -> Option<usize> {
        self.0[id].last().copied()
    }
}
