//! Progress is counted, and a cancelled call stops early and leaves the index usable.

use super::support::*;
use crate::support::error::Result;
use crate::support::progress::Progress;
use crate::{Error, Index, Options};

type Call = fn(&Index<f32>, &Request<f32>) -> Result<()>;

const RADIUS: f64 = 0.01;
const NEAREST: Call = |index, request| index.ask(request, &NearestOptions::new(1)).map(drop);
const RADIUS_CALLS: [Call; 3] = [
    |index, request| index.ask_counts(request, Radii::Shared(RADIUS)).map(drop),
    |index, request| request.within(index, RADIUS.into()).run().map(drop),
    |index, request| {
        let weights = Weights {
            queries: None,
            points: None,
        };
        index.ask_pairs(request, &[RADIUS], weights).map(drop)
    },
];

on_every_engine! {
    progress_reaches_the_total_and_a_cancelled_handle_stops_the_next_call,
    a_running_call_stops_early,
}

fn calls(engine: Engine) -> impl Iterator<Item = Call> {
    let radius_calls = RADIUS_CALLS
        .into_iter()
        .filter(move |_| engine == Engine::Cpu);
    radius_calls.chain([NEAREST])
}

fn progress_reaches_the_total_and_a_cancelled_handle_stops_the_next_call(engine: Engine) {
    let mut random = Random(1);
    let question = Question::new(random.table(2000, 3), random.table(5001, 3));
    let index = question.index(&engine.options());
    for call in calls(engine) {
        let progress = Progress::default();
        let request = Request {
            progress: Some(&progress),
            ..question.request()
        };
        assert_eq!(
            (call(&index, &request), progress.queries_done()),
            (Ok(()), 5001)
        );
        progress.cancel();
        assert_eq!(
            (call(&index, &request), progress.queries_done()),
            (Err(Error::Cancelled), 5001)
        );
    }
}

fn a_running_call_stops_early(engine: Engine) {
    // Seconds of work, were it finished: from the centre of a sphere no point can be pruned.
    const QUERIES: usize = 400_000;
    let mut random = Random(2);
    let mut points = Table::<f32>::from_fn(20_000, 3, |_, _| random.between(-1.0, 1.0));
    for point in points.values.chunks_mut(3) {
        let length = point.iter().copied().fold(0.0, f32::hypot) / RADIUS as f32;
        point.iter_mut().for_each(|x| *x /= length);
    }
    let mut question = Question::new(points, Table::from_fn(QUERIES, 3, |_, _| 0.0));
    let options = Options {
        threads: 2,
        ..engine.options()
    };
    let index = question.index(&options);
    for call in calls(engine) {
        let progress = Progress::default();
        let request = Request {
            progress: Some(&progress),
            ..question.request()
        };
        std::thread::scope(|scope| {
            let caller = scope.spawn(|| call(&index, &request));
            while progress.queries_done() == 0 && !caller.is_finished() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            progress.cancel();
            assert_eq!(caller.join().unwrap(), Err(Error::Cancelled));
        });
        assert!(progress.queries_done() < QUERIES as u64);
    }
    question.queries = Some(random.table(50, 3));
    let found = index
        .ask(&question.request(), &NearestOptions::new(1))
        .unwrap();
    assert_same(&found, &question.assert_exact(1, engine), &options);
}

#[test]
fn a_build_can_be_cancelled() {
    let (points, progress) = (Random(3).table::<f32>(1000, 3), Progress::default());
    progress.cancel();
    let built = Index::builder().progress(&progress).build(points.matrix());
    assert_eq!(built.err(), Some(Error::Cancelled));
}
