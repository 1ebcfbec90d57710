//! Each driver call of a search fails in turn, from the first allocation to the last download.

use super::*;
use crate::Error;
use crate::opencl::driver::DriverCall;
use crate::support::progress::Progress;
use crate::tests::Request;

const QUERIES: usize = 300;

/// Fails the first call of a kind, then a later one, and so on until a search needs no more.
fn fail_in_turn(kind: DriverCall, mut search: impl FnMut(&dyn Fn(&Faults)) -> bool) {
    let mut passing = (0..).map(|count| count + count * count / 16);
    let unharmed = passing.find(|&after| !search(&|faults| faults.inject(kind, after)));
    assert!(unharmed > Some(1), "{kind:?} hardly failed");
}

/// Two batches, each with several rounds in several chunks.
fn in_batches_and_chunks() -> Options {
    Options {
        query_memory: fraction(25_000),
        ..on_device(Schedule::Buffered, 3)
    }
}

const CALLS: [(DriverCall, &str); 4] = [
    (DriverCall::Allocation, "CL_INVALID_OPERATION"),
    (DriverCall::Compilation, "an injected fault"),
    (DriverCall::Launch, "could not launch kernel"),
    (DriverCall::Transfer, "load "),
];

#[test]
fn a_named_device_reports_the_fault_leaks_nothing_and_works_again() {
    let (question, parameters) = (uniform(4000, QUERIES), NearestOptions::new(K));
    let expected = question.nearest(&cpu(), K).unwrap();
    let options = &in_batches_and_chunks();
    for (kind, cause) in CALLS {
        fail_in_turn(kind, |inject| {
            let index = question.index(options);
            let faults = faults_of(&index);
            inject(&faults);
            let outcome = index.ask(&question.request(), &parameters);
            let was_triggered = faults.was_triggered();
            if was_triggered {
                let Err(Error::Device(text)) = outcome else {
                    panic!("{kind:?} went unreported");
                };
                assert!(
                    text.starts_with("opencl:0:0") && text.contains(cause),
                    "{text}"
                );
                assert_eq!(faults.held_bytes(), 0);
            }
            let again = index.ask(&question.request(), &parameters).unwrap();
            assert_same(&again, &expected, options);
            was_triggered
        });
    }
}

#[test]
fn the_automatic_choice_finishes_on_the_cpu() {
    let (question, options) = (uniform(4000, QUERIES), in_batches_and_chunks());
    let expected = question.nearest(&cpu(), K).unwrap();
    for (kind, _) in CALLS {
        fail_in_turn(kind, |inject| {
            let (mut index, progress) = (question.index(&options), Progress::default());
            index.planner.is_automatic = true;
            inject(&faults_of(&index));
            let request = Request {
                progress: Some(&progress),
                ..question.request()
            };
            let found = index.ask(&request, &NearestOptions::new(K)).unwrap();
            assert_same(&found, &expected, &options);
            // No query is answered twice.
            assert_eq!(progress.queries_done(), QUERIES as u64);
            faults_of(&index).was_triggered()
        });
    }
}
