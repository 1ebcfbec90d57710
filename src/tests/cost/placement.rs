//! The memo table against trying every choice.

use super::assert_near;
use crate::cost::Location::{Local, Remote};
use crate::cost::*;
use crate::tests::support::{Random, for_all};

struct Step {
    bytes: f64,
    /// An earlier step, and whether it is replicated.
    inputs: Vec<(usize, bool)>,
    alternatives: Vec<Execution>,
}

fn random_steps(random: &mut Random, count: usize) -> Vec<Step> {
    let step = |place: usize| {
        let inputs = (0..place.min(1 + random.below(3)))
            .map(|_| (place - 1 - random.below(place.min(4)), random.below(3) == 0))
            .collect();
        let flops = random.magnitude(1e9, 1e12);
        let alternatives = (0..1 + random.below(3))
            .map(|_| match random.below(3) {
                0 => Execution::local(flops * random.between(0.2, 1.0)),
                output => {
                    Execution::remote(flops, 1 + random.below(6), [Local, Remote][output - 1])
                        .with_setup(random.between(0.0, 1.0))
                }
            })
            .collect();
        Step {
            bytes: random.magnitude(1e8, 1e10),
            inputs,
            alternatives,
        }
    };
    (0..count).map(step).collect()
}

/// The graph with every alternative, or with only the `chosen` ones. The last id is the root.
fn build(steps: &[Step], chosen: Option<&[usize]>) -> (Graph, Vec<OperationId>) {
    let (mut graph, mut ids) = (Graph::default(), vec![]);
    for (place, step) in steps.iter().enumerate() {
        let offered = chosen.map_or(&step.alternatives[..], |chosen| {
            &step.alternatives[chosen[place]..][..1]
        });
        let first = Operation::new("step", Size::Bytes(step.bytes), offered[0]);
        let mut operation = offered[1..].iter().copied().fold(first, Operation::or);
        for &(input, is_replicated) in &step.inputs {
            operation = match is_replicated {
                true => operation.reads_replicated(ids[input]),
                false => operation.reads(ids[input]),
            };
        }
        ids.push(graph.add(operation));
    }
    (graph, ids)
}

fn estimate(steps: &[Step], chosen: &[usize], settings: &Settings) -> Estimate {
    let (graph, ids) = build(steps, Some(chosen));
    graph.estimate(ids[ids.len() - 1], settings).unwrap()
}

/// The seconds of the memo table's choice, which must be what that choice costs on its own.
fn placed_seconds(steps: &[Step], settings: &Settings) -> Option<f64> {
    let (graph, ids) = build(steps, None);
    let placed = graph.place(ids[ids.len() - 1], settings).unwrap()?;
    let chosen: Vec<_> = ids
        .iter()
        .map(|&id| placed.alternative(id).unwrap_or(0))
        .collect();
    assert_eq!(placed.estimate, estimate(steps, &chosen, settings));
    assert!(placed.estimate.fits);
    Some(placed.estimate.seconds())
}

fn least_seconds(steps: &[Step], settings: &Settings) -> Option<f64> {
    let combinations = steps.iter().map(|step| step.alternatives.len()).product();
    let estimates = (0..combinations).map(|mut number: usize| {
        let digit = |step: &Step| {
            let choice = number % step.alternatives.len();
            number /= step.alternatives.len();
            choice
        };
        estimate(
            steps,
            &steps.iter().map(digit).collect::<Vec<_>>(),
            settings,
        )
    });
    let fitting = estimates.filter(|estimate| estimate.fits);
    fitting.map(|estimate| estimate.seconds()).reduce(f64::min)
}

#[test]
fn the_memo_table_finds_the_cheapest_choice() {
    for_all(1000, 1, (1..=9usize, 0..u64::MAX), |(count, seed)| {
        let mut random = Random(seed);
        let mut settings = Settings {
            latency: random.between(0.0, 1.0),
            ..Settings::default()
        };
        settings.remote.compute_rate *= random.magnitude(0.2, 5.0);
        settings.remote.memory = random.magnitude(3e9, 1e11);
        let steps = random_steps(&mut random, count);
        match (
            placed_seconds(&steps, &settings),
            least_seconds(&steps, &settings),
        ) {
            (Some(placed), Some(least)) => assert_near(placed, least),
            (placed, least) => assert_eq!(placed, least),
        }
    });
}

#[test]
fn a_long_chain_of_shared_outputs_stays_on_the_workers() {
    let step = |place: usize| Step {
        bytes: 1e9,
        inputs: (place.saturating_sub(2)..place)
            .map(|input| (input, false))
            .collect(),
        alternatives: vec![
            Execution::local(1e11),
            Execution::remote(1e11, 4, Local),
            Execution::remote(1e11, 4, Remote),
        ],
    };
    let (steps, settings) = ((0..40).map(step).collect::<Vec<_>>(), Settings::default());
    assert_eq!(
        placed_seconds(&steps, &settings),
        Some(estimate(&steps, &[2; 40], &settings).seconds())
    );
}
