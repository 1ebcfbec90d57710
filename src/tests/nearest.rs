//! Random k-nearest searches give the oracle's bits under any settings.

use proptest::prelude::*;
use proptest::sample::select;

use super::support::*;
use crate::{Options, Splitting};

on_every_engine! {
    settings_change_nothing,
    keys_out_of_range_get_the_oracles_answer,
    masks_bounds_and_self_queries_combine,
}

/// The engine's variants, each with other threads, depth and splitting.
fn shuffled_settings(engine: Engine, seed: u64) -> Vec<Options> {
    let mut random = Random(seed);
    let vary = |options| Options {
        threads: [0, 1, 2, 3, 7][random.below(5)],
        tree_depth: [0, 1, 2, 3, 5, 9, 40][random.below(7)],
        splitting: [Splitting::Cyclic, Splitting::LongestSide][random.below(2)],
        ..options
    };
    engine.variants().into_iter().map(vary).collect()
}

/// Runs `narrow` on f32 cases and `wide` on f64 ones.
fn for_all_searches(
    engine: Engine,
    distortions: &[Distortion],
    [narrow, wide]: [fn(Engine, Dataset, usize); 2],
) {
    let (columns, neighbors): (&[usize], &[usize]) = match engine {
        Engine::Cpu => (
            &[1, 2, 3, 3, 4, 5, 8, 10, 17],
            &[1, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33, 100],
        ),
        Engine::OpenCl => (&[3], &[1, 4, 101]),
    };
    let cases = || {
        let small = Dataset::any(distortions, 2..=100, 1..=40, columns);
        let large = Dataset::any(distortions, 100..=1500, 1..=500, columns);
        let deep = Dataset::any(distortions, 8000..=9000, 1..=100, columns);
        let datasets = prop_oneof![4 => small, 6 => large, 1 => deep];
        (datasets, select(neighbors)).prop_map(|(data, k)| (data, k.min(data.points - 1)))
    };
    for_all(48, 1, cases(), |(data, k)| narrow(engine, data, k));
    for_all(24, 2, cases(), |(data, k)| wide(engine, data, k));
}

fn plain<T: Scalar>(engine: Engine, data: Dataset, k: usize) {
    let settings = shuffled_settings(engine, data.seed);
    data.question::<T>()
        .assert_exact_with(&NearestOptions::new(k), &settings);
}

fn settings_change_nothing(engine: Engine) {
    for_all_searches(engine, &Distortion::IN_RANGE, [plain::<f32>, plain::<f64>]);
}

fn keys_out_of_range_get_the_oracles_answer(engine: Engine) {
    for_all_searches(
        engine,
        &Distortion::AT_THE_EDGE,
        [plain::<f32>, plain::<f64>],
    );
}

fn with_terms<T: Scalar>(engine: Engine, data: Dataset, k: usize) {
    let (mut question, mut random) = (data.question::<T>(), Random(data.seed));
    if random.below(2) == 0 && data.points <= 1000 {
        question.queries = None;
    }
    question.mask = (random.below(2) == 0).then(|| random.mask(data.points));
    let mut search = NearestOptions::new(k);
    (search.keys, search.missing) = (
        random.below(2) == 0,
        [-1, data.points as i64][random.below(2)],
    );

    // Bounds that are some neighbour's own distance or key tell strict from inclusive.
    let by_key = random.below(2) == 0;
    let unbounded = oracle::nearest(
        &question,
        &NearestOptions {
            keys: by_key,
            ..search
        },
    );
    let pick = |answer: Result<Vec<Neighbor>, _>| answer.unwrap()[random.below(k)].distance;
    let bounds: Vec<_> = unbounded.into_iter().map(pick).collect();
    match random.below(3) {
        0 => {}
        _ if by_key => search.key_bounds = Some(&bounds),
        _ => search.bound = bounds[0],
    }
    question.assert_exact_with(&search, &shuffled_settings(engine, data.seed));
}

fn masks_bounds_and_self_queries_combine(engine: Engine) {
    for_all_searches(
        engine,
        &Distortion::IN_RANGE,
        [with_terms::<f32>, with_terms::<f64>],
    );
}

#[test]
fn long_lists_order_keys_that_differ_only_in_their_last_bits() {
    fn check<T: Scalar>(step: f64) {
        let mut random = Random(5);
        // Ten groups, in each of which the keys are equal or nearly so.
        let cell = |row: usize, _| (1 + row % 10) as f64 * (1.0 + random.below(40) as f64 * step);
        let points = Table::<T>::from_fn(900, 1, cell);
        let question = Question::new(points, Table::new(1, &[0.0, 0.5, 5.5, 11.0]));
        for k in [25, 32, 33, 64, 65, 128, 129, 256, 257, 512, 513] {
            question.assert_exact(k, Engine::Cpu);
        }
    }
    check::<f32>(f32::EPSILON.into());
    check::<f64>(f64::EPSILON);
}
