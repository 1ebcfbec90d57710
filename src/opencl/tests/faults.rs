//! Each step of a search fails in turn, from the first allocation to the last download.

use super::*;
use crate::Error;
use crate::index::Request;
use crate::opencl::api::Step;
use crate::progress::Progress;

const QUERIES: usize = 300;

/// Fails the first step of a kind, then a later one, and so on until a search needs no more.
fn fail_in_turn(step: Step, mut search: impl FnMut(&dyn Fn(&Faults)) -> bool) {
    let mut passing = (0..).map(|count| count + count * count / 16);
    let unharmed = passing.find(|&after| !search(&|faults| faults.plan(step, after)));
    assert!(unharmed > Some(1), "{step:?} hardly failed");
}

/// Two slabs, each with several rounds in several chunks.
fn in_pieces() -> Options {
    Options {
        query_memory: fraction(25_000),
        ..on_device(Schedule::Buffered, 3)
    }
}

const STEPS: [(Step, &str); 4] = [
    (Step::Allocation, "CL_OUT_OF_RESOURCES"),
    (Step::Compilation, "a planted fault"),
    (Step::Launch, "could not launch kernel"),
    (Step::Transfer, "load "),
];

#[test]
fn a_named_device_reports_the_fault_leaks_nothing_and_works_again() {
    let (question, terms) = (uniform(4000, QUERIES), Nearest::new(K));
    let expected = question.nearest(&cpu(), K).unwrap();
    let options = &in_pieces();
    for (step, cause) in STEPS {
        fail_in_turn(step, |plan| {
            let index = question.index(options);
            let faults = watch(&index);
            plan(&faults);
            let outcome = index.ask(&question.request(), &terms);
            let struck = faults.struck();
            if struck {
                let Err(Error::Device(text)) = outcome else {
                    panic!("{step:?} went unreported");
                };
                assert!(
                    text.starts_with("opencl:0:0") && text.contains(cause),
                    "{text}"
                );
                assert_eq!(faults.held_bytes(), 0);
            }
            let again = index.ask(&question.request(), &terms).unwrap();
            assert_same(&again, &expected, options);
            struck
        });
    }
}

#[test]
fn the_automatic_choice_finishes_on_the_cpu() {
    let (question, options) = (uniform(4000, QUERIES), in_pieces());
    let expected = question.nearest(&cpu(), K).unwrap();
    for (step, _) in STEPS {
        fail_in_turn(step, |plan| {
            let (mut index, progress) = (question.index(&options), Progress::default());
            index.engines.pretend_automatic();
            plan(&watch(&index));
            let request = Request {
                progress: Some(&progress),
                ..question.request()
            };
            let found = index.ask(&request, &Nearest::new(K)).unwrap();
            assert_same(&found, &expected, &options);
            // No query is answered twice.
            assert_eq!(progress.queries_done(), QUERIES as u64);
            watch(&index).struck()
        });
    }
}
