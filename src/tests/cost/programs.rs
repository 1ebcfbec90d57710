//! The known answers of SystemDS's own tests.

use super::assert_near;
use crate::cost::*;

fn slow_machine() -> Settings {
    let mut settings = Settings::default();
    (settings.local.compute_rate, settings.local.read_bandwidth) = (2.0, 10.0);
    settings
}

fn step(graph: &mut Graph, flops: f64, cells: f64, inputs: &[OperationId]) -> OperationId {
    let operation = Operation::new("step", Size::Cells(cells), Execution::local(flops));
    graph.add(inputs.iter().copied().fold(operation, Operation::reads))
}

/// A graph, its scalar step, and a body that multiplies two generated matrices and prints a cell.
fn example() -> (Graph, OperationId, Program) {
    let mut graph = Graph::default();
    let generators = [(); 2].map(|()| {
        let literals = [(); 8].map(|()| step(&mut graph, 1.0, 1.0, &[]));
        step(&mut graph, 100.0, 100.0, &literals)
    });
    let product = step(&mut graph, 100.0, 100.0, &generators);
    let conversion = step(&mut graph, 1.0, 1.0, &[product]);
    let print = step(&mut graph, 1.0, 0.0, &[conversion]);
    let literal = step(&mut graph, 1.0, 1.0, &[]);
    let scalar = step(&mut graph, 1.0, 1.0, &[literal]);
    (graph, scalar, Program::Root(print))
}

fn seconds(graph: &Graph, program: &Program) -> f64 {
    graph
        .estimate_program(program, &slow_machine())
        .unwrap()
        .seconds()
}

#[test]
fn blocks_add_up() {
    let (graph, scalar, body) = example();
    assert_near(seconds(&graph, &body), 273.475);
    assert_near(seconds(&graph, &Program::Root(scalar)), 0.925);
    let blocks = Program::Sequence(vec![body.clone(), Program::Root(scalar), body]);
    assert_near(seconds(&graph, &blocks), 547.875);
    assert_eq!(seconds(&graph, &Program::Sequence(vec![])), 0.0);
}

#[test]
fn a_branch_costs_the_mean_of_its_arms() {
    let (graph, predicate, body) = example();
    let arms = Box::new([body, Program::Root(predicate)]);
    assert_near(
        seconds(&graph, &Program::Branch { predicate, arms }),
        138.125,
    );
}

#[test]
fn an_open_loop_makes_the_default_trips() {
    let (graph, predicate, body) = example();
    let program = Program::OpenLoop {
        predicate,
        body: body.into(),
    };
    assert_near(seconds(&graph, &program), 4103.925);

    let changed = Settings {
        loop_trips: 1.0,
        ..slow_machine()
    };
    assert_near(
        graph
            .estimate_program(&program, &changed)
            .unwrap()
            .seconds(),
        274.4,
    );
    assert_near(seconds(&graph, &program), 4103.925);
}

#[test]
fn a_counted_loop_repeats_its_bounds_and_body_in_the_same_memory() {
    let (graph, scalar, body) = example();
    let repeat = |trips| {
        let (bounds, body) = (vec![scalar; 3], body.clone().into());
        graph.estimate_program(
            &Program::CountedLoop {
                trips,
                bounds,
                body,
            },
            &slow_machine(),
        )
    };
    assert_near(repeat(5.0).unwrap().seconds(), 1381.25);
    assert_eq!(repeat(5.0).unwrap().local_memory, 2400.0);
    assert_eq!(repeat(0.0).unwrap().local_memory, 0.0);
    assert!(repeat(-1.0).is_err());
}
