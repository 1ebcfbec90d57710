//! Turns a backend's work into seconds, through the cost estimator.

use super::cost::Location::{Local, Remote};
use super::cost::{self, Estimate, Execution, Graph, Operation, Program, Settings, Size};
use crate::query::{Site, Work};
use crate::support::error::Result;

/// `host` has the host's rates. The work brings those of its devices.
pub(super) fn price(work: &Work, host: &Settings) -> Result<Estimate> {
    let mut settings = host.clone();
    settings.local.threads = settings.local.threads.min(work.max_threads);
    let devices = work.devices.map_or(1, |(count, _)| count);
    if let Some((count, rates)) = work.devices {
        settings.remote = cost::Site {
            compute_rate: rates.compute,
            threads: 1,
            read_bandwidth: rates.read * count as f64,
            memory: f64::INFINITY,
        };
        (settings.network_bandwidth, settings.latency) = (rates.bus * count as f64, rates.latency);
    }
    let (mut graph, mut loops) = (Graph::default(), vec![]);
    for pipeline in &work.pipelines {
        let mut previous = None;
        for step in &pipeline.steps {
            let execution = match step.site {
                Site::Host => Execution::local(step.flops),
                Site::Device => Execution::remote(step.flops, devices, Remote),
                Site::DeviceToHost => Execution::remote(step.flops, devices, Local),
            };
            let execution = (execution.with_setup(step.setup)).with_scratch(step.scratch_bytes);
            let operation = Operation::new(step.name, Size::Bytes(step.output_bytes), execution);
            previous = Some(graph.add(previous.into_iter().fold(operation, Operation::reads)));
        }
        loops.extend(previous.map(|last| repeat(pipeline.repeats, Program::Root(last))));
    }
    graph.estimate_program(&Program::Sequence(loops), &settings)
}

pub(super) fn repeat(trips: f64, body: Program) -> Program {
    Program::CountedLoop {
        trips,
        bounds: vec![],
        body: Box::new(body),
    }
}
