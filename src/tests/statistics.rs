//! The counters measure what happened, and lose nothing between threads.

use super::support::*;
use crate::support::stats::{Counter, Stats};
use crate::{Options, Schedule};

fn on_eight_threads(job: impl Fn(u64) + Sync) {
    let start = std::sync::Barrier::new(8);
    std::thread::scope(|scope| {
        for thread in 1..=8 {
            let (start, job) = (&start, &job);
            scope.spawn(move || {
                start.wait();
                job(thread);
            });
        }
    });
}

fn question() -> Question<f32> {
    let mut random = Random(1);
    Question::new(random.table(4096, 3), random.table(500, 3))
}

#[test]
fn counters_lose_nothing_under_eight_threads() {
    let stats = Stats::default();
    on_eight_threads(|thread| {
        (0..200_000).for_each(|_| stats.add(Counter::BoxesTested, thread));
        (0..2000).for_each(|_| stats.add_phase("weighting", thread).unwrap());
        stats.add(Counter::Workers, thread);
    });
    assert_eq!(stats.get(Counter::BoxesTested), 36 * 200_000);
    assert_eq!(stats.phases()["weighting"], 36 * 2000);
    assert_eq!(stats.get(Counter::Workers), 8);
}

#[test]
fn concurrent_queries_add_up() {
    let question = question();
    let index = question.index(&Options {
        threads: 1,
        schedule: Some(Schedule::Buffered),
        ..cpu()
    });
    let ask = || {
        drop(
            index
                .ask(&question.request(), &NearestOptions::new(4))
                .unwrap(),
        )
    };
    let work = || {
        [
            Counter::Queries,
            Counter::BoxesTested,
            Counter::DistancesComputed,
        ]
        .map(|counter| index.stats.get(counter))
    };
    ask();
    let once = work();
    assert!(
        once[0] == 500 && once[1] > 0 && once[2] >= 4 * 500,
        "{once:?}"
    );
    index.stats.reset();
    on_eight_threads(|_| (0..10).for_each(|_| ask()));
    assert_eq!(work(), once.map(|count| 80 * count));
}

#[test]
fn a_scan_counts_every_pair_and_the_tree_far_fewer() {
    let question = question();
    let [scan, tree] = [Schedule::Scan, Schedule::Buffered].map(|schedule| {
        let index = question.index(&Options {
            schedule: Some(schedule),
            ..cpu()
        });
        index
            .ask(&question.request(), &NearestOptions::new(4))
            .unwrap();
        index.stats.get(Counter::DistancesComputed)
    });
    assert!(scan >= 4096 * 500 && tree < scan / 8, "{scan} and {tree}");
}

#[test]
fn reports_follow_the_run() {
    let question = question();
    let index = question.index(&cpu());
    let stats = &index.stats;
    assert_eq!(stats.summary(), "");
    index
        .ask(
            &question.request(),
            &NearestOptions {
                validate: 3,
                ..NearestOptions::new(4)
            },
        )
        .unwrap();
    use Counter::*;
    for counter in [
        Workers,
        Execution,
        IndexBuild,
        BatchIndexing,
        Search,
        Aggregation,
        Validation,
    ] {
        assert!(stats.get(counter) > 0, "{}", counter.name());
    }
    stats.add_phase("encryption", 5).unwrap();
    assert!(stats.add_phase("queries", 5).is_err());
    assert!(stats.summary().starts_with("local run"));
    let report = stats.report();
    let listed = report.lines().filter_map(|line| line.split(' ').next());
    assert!(
        listed.eq(Counter::ALL
            .iter()
            .map(|counter| counter.name())
            .chain(["encryption"]))
    );
    stats.add(WorkerComputing, 1);
    assert!(stats.summary().starts_with("sharded run"));
    stats.reset();
    assert!(stats.summary().is_empty() && stats.phases().is_empty());
}

#[test]
fn short_calls_add_up_to_probing_a_device_however_often_the_counters_are_reset() {
    let question = question();
    let index = question.index(&cpu());
    // The job that, with no history, is just too short.
    let almost = crate::plan::WORTH_A_PROBE;
    assert!(!index.planner.is_worth_a_probe(almost));
    index
        .ask(&question.request(), &NearestOptions::new(4))
        .unwrap();
    index.stats.reset();
    assert!(index.planner.is_worth_a_probe(almost));
}
