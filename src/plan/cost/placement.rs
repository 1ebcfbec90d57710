//! Chooses where each operation runs, with a memo table.
//!
//! Bottom-up, the table keeps each operation's cheapest alternative with a local output and its
//! cheapest with a remote one. That is exact for a tree. The readers of a shared output could each
//! want it elsewhere, so its location is pinned while the table is filled, and the pins are varied.

use super::graph::Readers;
use super::operation::Input;
use super::{Estimate, Execution, Graph, Location, OperationId, Settings};
use crate::support::error::Result;

const LOCATIONS: [Location; 2] = [Location::Local, Location::Remote];
/// Shared outputs whose locations are tried in every combination.
const VARIED_TOGETHER: usize = 10;

/// The outcome of [`Graph::place`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Placed {
    /// The root's estimate under these choices.
    pub estimate: Estimate,
    alternatives: Vec<Option<usize>>,
}

impl Placed {
    /// The chosen alternative, counted from 0 as added. `None` if the root does not need it.
    pub fn alternative(&self, operation: OperationId) -> Option<usize> {
        self.alternatives.get(operation.0).copied().flatten()
    }
}

impl Graph {
    /// The alternatives that make `root` cheapest, counting the transfers that they cause. `None` if
    /// some operation has no alternative that fits in memory. It fails as [`Graph::estimate`] does.
    ///
    /// The choice is the best one while at most ten shared outputs could lie in either location.
    /// Beyond that they are settled ten at a time.
    pub fn place(&self, root: OperationId, settings: &Settings) -> Result<Option<Placed>> {
        let readers = self.readers(root, settings)?;
        let mut memo = Memo {
            graph: self,
            readers: &readers,
            settings,
            pins: vec![None; readers.root() + 1],
            table: vec![[None; 2]; readers.root() + 1],
        };
        memo.fill();
        if readers
            .needed()
            .any(|id| memo.cheapest_location(id).is_none())
        {
            return Ok(None);
        }
        memo.settle_shared_outputs();
        let alternatives = memo.choices();
        let estimate = self.add_up(&readers, |id| alternatives[id].unwrap_or(0), settings);
        Ok(Some(Placed {
            estimate,
            alternatives,
        }))
    }
}

#[derive(Clone, Copy)]
struct Entry {
    alternative: usize,
    /// Includes the inputs that are not pinned.
    seconds: f64,
}

struct Memo<'a> {
    graph: &'a Graph,
    readers: &'a Readers,
    settings: &'a Settings,
    /// Where each shared output lies.
    pins: Vec<Option<Location>>,
    /// For each operation and each location of its output, the cheapest alternative that fits.
    table: Vec<[Option<Entry>; 2]>,
}

impl Memo<'_> {
    /// Fills the table under the present pins, and gives the least total.
    fn fill(&mut self) -> f64 {
        for id in self.readers.needed() {
            let operation = &self.graph.operations[id];
            let mut entries = [None::<Entry>; 2];
            for (alternative, execution) in operation.alternatives.iter().enumerate() {
                let own = self.graph.own_estimate(operation, execution, self.settings);
                let inputs = operation
                    .inputs
                    .iter()
                    .map(|&input| self.supply(input, execution).1);
                let seconds = own.seconds() + inputs.sum::<f64>();
                let entry = &mut entries[execution.output as usize];
                if own.fits && entry.is_none_or(|best| seconds < best.seconds) {
                    *entry = Some(Entry {
                        alternative,
                        seconds,
                    });
                }
            }
            self.table[id] = entries;
        }
        let root = self.readers.root();
        let pinned =
            (self.pins.iter().enumerate()).filter_map(|(id, &pin)| Some(self.seconds(id, pin?)));
        let [local, remote] = LOCATIONS.map(|location| self.seconds(root, location));
        local.min(remote) + pinned.sum::<f64>()
    }

    fn seconds(&self, id: usize, location: Location) -> f64 {
        self.table[id][location as usize].map_or(f64::INFINITY, |entry| entry.seconds)
    }

    fn possible_locations(&self, id: usize) -> impl Iterator<Item = Location> {
        LOCATIONS
            .into_iter()
            .filter(move |&location| self.table[id][location as usize].is_some())
    }

    fn cheapest_location(&self, id: usize) -> Option<Location> {
        self.possible_locations(id)
            .min_by(|&a, &b| self.seconds(id, a).total_cmp(&self.seconds(id, b)))
    }

    /// Where `reader` best takes an input from, and what that adds to its own seconds.
    fn supply(&self, input: Input, reader: &Execution) -> (Option<Location>, f64) {
        let fetch = |lies| self.graph.fetch_seconds(input, lies, reader, self.settings);
        if let Some(pin) = self.pins[input.source] {
            return (Some(pin), fetch(pin));
        }
        let offers = self
            .possible_locations(input.source)
            .map(|lies| (Some(lies), self.seconds(input.source, lies) + fetch(lies)));
        offers
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or((None, f64::INFINITY))
    }

    fn settle_shared_outputs(&mut self) {
        let mut movable = vec![];
        for id in self
            .readers
            .needed()
            .filter(|&id| self.readers.is_shared(id))
        {
            self.pins[id] = self.cheapest_location(id);
            if self.possible_locations(id).count() > 1 {
                movable.push(id);
            }
        }
        for group in movable.chunks(VARIED_TOGETHER) {
            let mut try_pins = |remote_bits: usize| {
                for (bit, &id) in group.iter().enumerate() {
                    self.pins[id] = Some(LOCATIONS[remote_bits >> bit & 1]);
                }
                (remote_bits, self.fill())
            };
            let trials = (0..1 << group.len()).map(&mut try_pins);
            if let Some((best, _)) = trials.min_by(|a, b| a.1.total_cmp(&b.1)) {
                try_pins(best);
            }
        }
        self.fill();
    }

    /// Reads the table from the root down.
    fn choices(&self) -> Vec<Option<usize>> {
        let (root, mut locations) = (self.readers.root(), self.pins.clone());
        locations[root] = self.cheapest_location(root);
        let mut alternatives = vec![None; root + 1];
        for id in (0..=root).rev() {
            if let Some(entry) =
                locations[id].and_then(|location| self.table[id][location as usize])
            {
                let operation = &self.graph.operations[id];
                for &input in &operation.inputs {
                    locations[input.source] = self
                        .supply(input, &operation.alternatives[entry.alternative])
                        .0;
                }
                alternatives[id] = Some(entry.alternative);
            }
        }
        alternatives
    }
}
