//! Large batches in many columns, where the CPU engine may discard points by cheap arithmetic.
//!
//! A bound that is too tight loses a neighbour only when the rounding errors line up and the next
//! point is nearly as close, so the data is chosen to make both happen.

use proptest::prelude::*;
use proptest::sample::select;

use super::support::*;
use crate::{InstructionSet, Options, Schedule};

const COLUMNS: &[usize] = &[
    4, 4, 5, 6, 7, 8, 9, 10, 10, 12, 15, 16, 17, 24, 27, 31, 32, 33, 54, 64, 65, 127, 128, 130,
];
const NEIGHBORS: &[usize] = &[1, 1, 2, 5, 10, 10, 16, 17, 40];

fn batches(distortions: &[Distortion]) -> impl Strategy<Value = (Dataset, usize)> + use<> {
    let datasets = Dataset::any(distortions, 300..=2500, 1500..=3000, COLUMNS);
    (datasets, select(NEIGHBORS))
}

/// One thread, because it makes the largest tiles. Software multiply-adds get only small data.
fn settings(data: &Dataset) -> Vec<Options> {
    let affordable = |set: &InstructionSet| {
        *set != InstructionSet::Fallback || data.points * data.columns < 10_000
    };
    let schedules = [Schedule::Auto, Schedule::Buffered, Schedule::Scan];
    let sets = instruction_sets().into_iter().filter(affordable);
    let options = |(set, turn): (_, usize)| Options {
        threads: 1,
        instruction_set: Some(set),
        schedule: Some(schedules[(data.queries + turn) % 3]),
        ..cpu()
    };
    sets.zip(0..).map(options).collect()
}

/// Leaves out the queries whose keys are out of range, since the search for those has no prefilter.
fn check_nearest<T: Scalar>(data: &Dataset, k: usize) {
    let mut question = data.question::<T>();
    let keyed = oracle::nearest(
        &question,
        &NearestOptions {
            keys: true,
            ..NearestOptions::new(k)
        },
    );
    let in_range = |(query, answer): (usize, crate::Result<Vec<Neighbor>>)| {
        let mut answer = answer
            .ok()
            .filter(|answer| answer[k - 1].distance.is_finite())?;
        (answer.iter_mut())
            .for_each(|found| found.distance = T::of(found.distance).square_root().wide());
        Some((query, answer))
    };
    let (rows, expected): (Vec<_>, Vec<_>) =
        keyed.into_iter().enumerate().filter_map(in_range).unzip();
    question.queries = Some(question.asking().select(rows));
    for options in settings(data) {
        assert_same(&question.nearest(&options, k).unwrap(), &expected, &options);
    }
}

fn check_every_pattern(distortion: Distortion) {
    for pattern in Pattern::ALL {
        let seed = 100 * distortion as u64 + 10 * pattern as u64;
        let cases =
            || batches(&[distortion]).prop_map(|(data, k)| (Dataset { pattern, ..data }, k));
        for_all(1, seed, cases(), |(data, k)| check_nearest::<f32>(&data, k));
        for_all(1, seed + 1, cases(), |(data, k)| {
            check_nearest::<f64>(&data, k)
        });
    }
}

macro_rules! no_neighbor_is_lost {
    ($($name:ident: $distortion:ident,)*) => {$(
        #[test]
        fn $name() {
            check_every_pattern(Distortion::$distortion);
        }
    )*};
}

no_neighbor_is_lost! {
    at_an_ordinary_scale: Plain,
    far_from_the_origin: Offset,
    with_mixed_scales: MixedScales,
    beside_sentinels: Sentinels,
    beside_fill_values: FillValues,
    beside_distant_rows: Stretched,
    at_a_tiny_scale: Tiny,
    at_a_huge_scale: Huge,
    from_outside_the_box: FarQueries,
}

/// Each limit is the distance of a real point, which a filter has no room to misjudge.
fn check_limits<T: Scalar>(data: &Dataset, k: usize) {
    let mut question = data.question::<T>();
    if data.seed.is_multiple_of(3) {
        question.queries = None;
    }
    question.mask = (data.seed % 2 == 1).then(|| Random(data.seed).mask(data.points));
    let by_key = NearestOptions {
        keys: true,
        ..NearestOptions::new(k)
    };
    let answers = oracle::nearest(&question, &by_key).into_iter();
    let keys: Vec<_> = answers
        .map(|answer| answer.unwrap()[k / 2].distance)
        .collect();
    let bounded = NearestOptions {
        key_bounds: Some(&keys),
        ..by_key
    };
    question.assert_exact_with(&bounded, &settings(data));

    let radii: Vec<_> = keys
        .iter()
        .map(|&key| T::of(key).square_root().wide())
        .collect();
    let expected = oracle::within(&question, |query| radii[query]);
    let index = question.index(&cpu());
    let found = index.ask_within(&question.request(), Radii::Each(&radii), Listing::default());
    assert_same(&found.unwrap(), &expected, &cpu());
}

#[test]
fn exactly_at_a_bound_or_radius() {
    let cases = || batches(&Distortion::IN_RANGE);
    for_all(8, 1, cases(), |(data, k)| check_limits::<f32>(&data, k));
    for_all(4, 2, cases(), |(data, k)| check_limits::<f64>(&data, k));
}

/// The worst case: the one point that counts lies at the limit, and all its rounding errors agree.
#[test]
fn exactly_at_a_bound_on_a_diagonal() {
    let pattern = Pattern::Diagonal;
    for_all(6, 3, batches(&[Distortion::Plain]), |(data, _)| {
        check_limits::<f32>(&Dataset { pattern, ..data }, 1);
    });
}

/// The 8-bit filter, with each limit at the key of a real point.
#[test]
fn exactly_at_a_bound_in_a_scan_of_wide_data() {
    let cases = || {
        Dataset::any(
            &Distortion::IN_RANGE,
            100..=600,
            40..=90,
            &[20, 31, 64, 130, 769],
        )
    };
    fn check<T: Scalar>(data: Dataset) {
        let (question, k) = (data.question::<T>(), 1 + data.queries % 30);
        let by_key = NearestOptions {
            keys: true,
            ..NearestOptions::new(k)
        };
        let answers = oracle::nearest(&question, &by_key).into_iter();
        let keys = Vec::from_iter(answers.map(|answer| answer.unwrap()[k / 2].distance));
        let sets = instruction_sets()
            .into_iter()
            .filter(|&set| set != InstructionSet::Fallback);
        let scans = Vec::from_iter(sets.map(|set| Options {
            threads: 1,
            instruction_set: Some(set),
            schedule: Some(Schedule::Scan),
            ..cpu()
        }));
        question.assert_exact_with(&by_key, &scans);
        question.assert_exact_with(
            &NearestOptions {
                key_bounds: Some(&keys),
                ..by_key
            },
            &scans,
        );
    }
    for_all(40, 4, cases(), check::<f32>);
    for_all(12, 5, cases(), check::<f64>);
}
