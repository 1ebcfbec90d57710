//! Each of the five parts, the peak memory and each setting, against figures worked out by hand.

use std::process::Command;

use super::assert_near;
use crate::cost::Location::{Local, Remote};
use crate::cost::*;

fn settings() -> Settings {
    let site = |compute_rate, threads, read_bandwidth| Site {
        compute_rate,
        threads,
        read_bandwidth,
        ..Site::default()
    };
    Settings {
        local: site(2.0, 5, 100.0),
        remote: site(4.0, 25, 1000.0),
        network_bandwidth: 10.0,
        latency: 0.5,
        ..Settings::default()
    }
}

/// A search with 400 bytes of results, of 2,000 bytes of queries in an index of 1,000 bytes.
fn search(
    execution: Execution,
    index_lies: Location,
    settings: &Settings,
) -> Result<Estimate, crate::Error> {
    let mut graph = Graph::default();
    let resident = match index_lies {
        Local => Execution::local(0.0),
        Remote => Execution::remote(0.0, 4, Remote),
    };
    let index = graph.add(Operation::new("index", Size::Bytes(1000.0), resident));
    let queries = graph.add(Operation::new(
        "queries",
        Size::Cells(250.0),
        Execution::local(70.0),
    ));
    let search = Operation::new("search", Size::Bytes(400.0), execution);
    let search = graph.add(search.reads_replicated(index).reads(queries));
    graph.estimate(search, settings)
}

#[test]
fn the_five_parts_follow_the_placement() {
    let (host, workers) = (Execution::local(800.0), |output| {
        Execution::remote(800.0, 4, output)
    });
    for (execution, index_lies, parts) in [
        (host, Local, [80.0, 30.0, 0.0, 0.0, 7.0]),
        (host, Remote, [80.0, 30.0, 100.5, 0.0, 7.0]),
        (workers(Local), Local, [2.0, 3.0, 601.0, 40.5, 7.0]),
        (workers(Remote), Local, [2.0, 3.0, 601.0, 0.0, 7.0]),
        (
            workers(Remote).with_setup(9.0),
            Remote,
            [11.0, 3.0, 200.5, 0.0, 7.0],
        ),
    ] {
        let estimate = search(execution, index_lies, &settings()).unwrap();
        assert_eq!(estimate.cost.parts(), parts, "{execution:?}");
        assert_eq!(estimate.seconds(), parts.iter().sum::<f64>());
    }
}

#[test]
fn the_defaults_are_those_of_systemds() {
    let estimate = search(
        Execution::remote(800.0, 4, Local),
        Local,
        &Settings::default(),
    );
    let expected = [10.0, 3000.0 / 3.5, 6000.0, 400.0, 3.5];
    for (part, expected) in estimate.unwrap().cost.parts().into_iter().zip(expected) {
        assert_near(part * 2f64.powi(30), expected);
    }
    let narrow = Settings {
        bytes_per_cell: 4.0,
        ..settings()
    };
    assert_eq!(
        search(Execution::local(0.0), Local, &narrow)
            .unwrap()
            .cost
            .read,
        20.0
    );
}

#[test]
fn too_little_memory_rules_a_candidate_out() {
    let execution = Execution::remote(800.0, 4, Local).with_scratch(50.0);
    for (local, remote, fits) in [
        (2000.0, 1650.0, true),
        (1999.0, 1650.0, false),
        (2000.0, 1649.0, false),
    ] {
        let mut settings = settings();
        (settings.local.memory, settings.remote.memory) = (local, remote);
        let estimate = search(execution, Local, &settings).unwrap();
        assert_eq!(
            (estimate.local_memory, estimate.remote_memory, estimate.fits),
            (2000.0, 1650.0, fits)
        );
    }
}

#[test]
fn a_shared_input_is_paid_once() {
    // Each operation reads the one before twice, so counting paths would never end.
    let step = || Operation::new("step", Size::Bytes(0.0), Execution::local(10.0));
    let mut graph = Graph::default();
    let mut last = graph.add(step());
    for _ in 0..100_000 {
        graph.add(step().reads(last));
        let side = graph.add(step().reads(last));
        last = graph.add(step().reads(last).reads(side));
    }
    assert_eq!(
        graph.estimate(last, &settings()).unwrap().cost.inputs,
        200_000.0
    );
}

#[test]
fn senseless_figures_are_refused_by_name() {
    let refusal =
        |execution, settings| search(execution, Local, &settings).unwrap_err().to_string();
    let sound = Execution::local(1.0);
    assert!(
        refusal(
            sound,
            Settings {
                network_bandwidth: 0.0,
                ..settings()
            }
        )
        .contains("network_bandwidth")
    );
    assert!(
        refusal(
            sound,
            Settings {
                latency: f64::NAN,
                ..settings()
            }
        )
        .contains("latency")
    );
    assert!(refusal(Execution::local(-1.0), settings()).contains("flops"));
    assert!(refusal(Execution::remote(1.0, 0, Local), settings()).contains("workers"));

    let operation = Operation::new("stranger", Size::Bytes(0.0), sound);
    let (stranger, mut graph) = (Graph::default().add(operation.clone()), Graph::default());
    assert!(graph.estimate(stranger, &settings()).is_err());
    let root = graph.add(operation.reads(stranger));
    assert!(graph.estimate(root, &settings()).is_err());
}

#[test]
fn operations_are_printed_only_on_request() {
    // The test runs itself again, to read what the real stdout receives.
    const VARIABLE: &str = "PRINT_OPERATIONS";
    if let Ok(wanted) = std::env::var(VARIABLE) {
        let settings = Settings {
            print_operations: wanted == "yes",
            ..settings()
        };
        search(Execution::local(800.0), Local, &settings).unwrap();
        return;
    }
    let output = |wanted| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .arg("operations_are_printed_only_on_request")
            .env(VARIABLE, wanted);
        String::from_utf8(child.output().unwrap().stdout).unwrap()
    };
    let printed = output("yes");
    assert_eq!(printed.matches(": compute").count(), 3, "{printed}");
    let line = "search: compute 8.000e1 s, read 3.000e1 s, input transfer 0.000e0 s, \
                output transfer 0.000e0 s, inputs 7.000e0 s, total 1.170e2 s\n";
    assert!(printed.contains(line), "{printed}");
    assert!(!output("no").contains("compute"));
}
