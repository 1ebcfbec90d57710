//! The counters as text.

use std::fmt::Write;
use std::time::Duration;

use super::Counter::{self, *};
use super::Stats;

const LOCAL: &[Counter] = &[
    Workers,
    Queries,
    Execution,
    Setup,
    IndexBuild,
    BatchIndexing,
    Search,
    Aggregation,
];
const SHARDED: &[Counter] = &[
    Workers,
    Queries,
    Execution,
    Setup,
    Partitioning,
    Broadcast,
    TaskSubmission,
    WorkerComputing,
    Communication,
    Merge,
];

impl Stats {
    /// The main counters of a local or a sharded run. Empty before any query.
    pub fn summary(&self) -> String {
        if self.get(Execution) == 0 && self.get(Queries) == 0 {
            return String::new();
        }
        let sharded = self.get(TaskSubmission) > 0 || self.get(WorkerComputing) > 0;
        let (title, layout) = if sharded {
            ("sharded", SHARDED)
        } else {
            ("local", LOCAL)
        };
        format!("{title} run\n{}", self.table(layout))
    }

    /// Every counter, a line each.
    pub fn report(&self) -> String {
        self.table(Counter::ALL)
    }

    fn table(&self, counters: &[Counter]) -> String {
        let time = |nanoseconds| format!("{:.3?}", Duration::from_nanos(nanoseconds));
        let counters = counters.iter().map(|&counter| {
            let value = self.get(counter);
            (
                counter.name().to_owned(),
                if counter.is_time() {
                    time(value)
                } else {
                    value.to_string()
                },
            )
        });
        let phases = self
            .phases()
            .into_iter()
            .map(|(name, value)| (name, time(value)));
        let mut table = String::new();
        for (name, value) in counters.chain(phases) {
            let _ = writeln!(table, "{name:<22} {value:>14}");
        }
        table
    }
}
