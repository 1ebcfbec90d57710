//! Dense batches in few columns, which the CPU engine searches in packets.

use proptest::prelude::*;
use proptest::sample::select;

use super::metrics::pose;
use super::radius::check_lists_within;
use super::support::*;
use crate::{Counter, Index, InstructionSet, Matrix, Options, Queries, Schedule};

/// The instruction sets of this processor that have packets.
fn with_packets() -> Vec<Options> {
    let is_wide = |set: &_| matches!(set, InstructionSet::Avx2 | InstructionSet::Avx512);
    let sets = instruction_sets().into_iter().filter(is_wide);
    sets.map(buffered).collect()
}

fn buffered(set: InstructionSet) -> Options {
    Options {
        instruction_set: Some(set),
        schedule: Some(Schedule::Buffered),
        ..cpu()
    }
}

fn dense(distortions: &[Distortion]) -> impl Strategy<Value = (Dataset, f64, bool)> + use<> {
    let datasets = Dataset::any(distortions, 130..=1500, 130..=700, &[2, 3, 4]);
    (datasets, Just(2.0), any::<bool>())
}

fn check_nearest<T: Scalar>(case: (Dataset, f64, bool), k: usize) {
    let (question, mut random) = (pose::<T>(case), Random(case.0.seed + 1));
    let mut search = NearestOptions::new(k);
    question.assert_exact_with(&search, &with_packets());

    // Bounds that cut the lists short, each at the key of a neighbour.
    search.keys = true;
    let Ok(found) = question.index(&cpu()).ask(&question.request(), &search) else {
        return;
    };
    let bounds = Vec::from_iter(found.iter().map(|list| list[random.below(k)].distance));
    match random.below(2) {
        0 => search.key_bounds = Some(&bounds),
        _ => (search.keys, search.bound) = (false, bounds[0].sqrt()),
    }
    question.assert_exact_with(&search, &with_packets());
}

#[test]
fn the_nearest_match_the_oracle() {
    let ks = || select(&[2, 3, 4, 7, 8, 10, 12, 15, 23, 30, 70, 126]);
    for_all(40, 1, (dense(&Distortion::IN_RANGE), ks()), |(case, k)| {
        check_nearest::<f32>(case, k)
    });
    for_all(24, 2, (dense(&Distortion::IN_RANGE), ks()), |(case, k)| {
        check_nearest::<f64>(case, k)
    });
}

#[test]
fn keys_at_the_edge_of_the_range_match_the_oracle() {
    for_all(12, 3, dense(&Distortion::AT_THE_EDGE), |(data, p, _)| {
        check_nearest::<f32>((data, p, false), 5);
        check_nearest::<f64>((data, p, false), 5);
        check_lists::<f32>((data, p, false));
    });
}

/// Each radius is a neighbour's distance or just below it, and a few are negative or infinite.
fn check_lists<T: Scalar>(case: (Dataset, f64, bool)) {
    let (question, mut random) = (pose::<T>(case), Random(case.0.seed));
    let k = [2, 20, 100][random.below(3)];
    let is_wild = random.below(4) == 0 && Distortion::IN_RANGE.contains(&case.0.distortion);
    let radius = |list: crate::Result<Vec<Neighbor>>| {
        let distance = list.map_or(0.0, |list| list[random.below(k)].distance);
        match random.below(200) {
            0 if is_wild => f64::INFINITY,
            _ if distance.is_infinite() => 0.0,
            0..10 => -1.0,
            10..60 => distance.next_down(),
            _ => distance,
        }
    };
    let nearest = oracle::nearest(&question, &NearestOptions::new(k));
    let radii = nearest.into_iter().map(radius).collect();
    check_lists_within(&question, radii, &mut random, &with_packets());
}

#[test]
fn lists_and_counts_match_the_oracle() {
    for_all(48, 4, dense(&Distortion::IN_RANGE), check_lists::<f32>);
    for_all(24, 5, dense(&Distortion::IN_RANGE), check_lists::<f64>);
}

#[test]
fn an_infinite_radius_with_an_empty_list_takes_no_padding() {
    let question = Question::<f32>::own(Random(10).table(500, 2));
    let mut radii = [0.1; 500];
    radii[499] = f64::INFINITY;
    let pairs = |options: &Options| {
        let listing = Listing {
            by_row: true,
            pairs_once: true,
        };
        let index = question.index(options);
        index
            .ask_within(&question.request(), (&radii).into(), listing)
            .unwrap()
    };
    let expected = pairs(&buffered(InstructionSet::Fallback));
    for options in with_packets() {
        assert_same(&pairs(&options), &expected, &options);
    }
}

/// Rows of 30 bits leave no room in a tag for the candidates' numbers.
#[test]
fn rows_that_do_not_fit_a_tag_are_listed_in_order() {
    check_lists_by_row(0.1, |row| row / 2 * 1_000_000 + row % 2);
    // Hundreds of rows share their leading bits.
    check_lists_by_row(0.25, |row| row + (i64::from(row % 50 == 0) << 30));
}

fn check_lists_by_row(radius: f64, spread: fn(i64) -> i64) {
    let mut random = Random(6);
    let question = Question::<f32>::new(random.table(2000, 2), random.table(400, 2));
    let expected = oracle::within(&question, |_| radius);
    for options in with_packets() {
        let mut index = question.index(&options);
        for row in index.tree.rows.iter_mut().filter(|row| **row < 2000) {
            *row = spread(i64::from(*row)) as u32;
        }
        let found = index
            .within(question.asking().matrix(), radius)
            .by_row(true)
            .run()
            .unwrap();
        for (query, expected) in expected.iter().enumerate() {
            let mut rows = Vec::from_iter(rows_of(expected).into_iter().map(spread));
            rows.sort_unstable();
            assert_eq!(found.neighbors(query).0, rows);
        }
    }
}

/// Runs of ties that insertion sorts, that go beyond the selected tags, and that are too long for it.
#[test]
fn copies_of_points_are_in_the_order_of_their_rows() {
    fn check<T: Scalar>(rows: usize) {
        let mut random = Random(11);
        let mut sites = |rows| Table::from_fn(rows, 2, |_, _| random.below(10) as f64);
        let question = Question::<T>::new(sites(rows), sites(500));
        for k in [3, 10, 100] {
            question.assert_exact_with(&NearestOptions::new(k), &with_packets());
        }
        check_lists_within(&question, vec![1.0; 500], &mut random, &with_packets());
    }
    for rows in [300, 3000] {
        check::<f32>(rows);
        check::<f64>(rows);
    }
}

/// The oracle has no f64 queries of f32 points, and no ids. The fallback set has no packets.
#[test]
fn converted_and_dynamic_trees_give_what_the_buffered_search_does() {
    let mut random = Random(7);
    let points = random.table::<f32>(9000, 3);
    let queries = random.table::<f64>(9000, 3);
    let queries = || Queries::from_f64(queries.matrix());
    let answers = |options: Options| {
        let builder = Index::builder().options(options);
        let part = |first: usize, rows| {
            Matrix::new(&points.values[3 * first..][..3 * rows], rows, 3).unwrap()
        };
        let mut index = builder.build_dynamic(part(0, 8000)).unwrap();
        index.add(part(8000, 990)).unwrap();
        index.add(part(8990, 10)).unwrap();
        index.remove(&Vec::from_iter((0..9000).step_by(7))).unwrap();
        let nearest = index.nearest(queries(), 10).run().unwrap();
        let within = index.within(queries(), 0.07).run().unwrap();
        let rows = [nearest.indices().to_vec(), within.indices().to_vec()];
        (
            rows,
            [
                nearest.distances().to_vec(),
                within.distances().unwrap().to_vec(),
            ],
        )
    };
    let expected = answers(buffered(InstructionSet::Fallback));
    for options in with_packets() {
        assert!(answers(options) == expected);
    }
}

fn work(question: &Question<f32>, options: &Options, counter: Counter) -> [u64; 2] {
    let (index, request) = (question.index(options), question.request());
    index.ask(&request, &NearestOptions::new(10)).unwrap();
    let nearest = index.stats.get(counter);
    index.ask_counts(&request, 0.07.into()).unwrap();
    [nearest, index.stats.get(counter) - nearest]
}

#[test]
fn a_dense_batch_shares_its_traversals() {
    let mut random = Random(8);
    let mut question = Question::new(random.table(20_000, 3), random.table(20_000, 3));
    for metric in [Metric::minkowski(), Metric::periodic([1.0; 3])] {
        question.metric = metric;
        let alone = work(
            &question,
            &buffered(InstructionSet::Fallback),
            Counter::BoxesTested,
        );
        for options in with_packets() {
            let shared = work(&question, &options, Counter::BoxesTested);
            assert!(
                2 * shared[0] < alone[0] && 2 * shared[1] < alone[1],
                "{shared:?} of {alone:?}"
            );
        }
    }
}

#[test]
fn packets_give_up_on_many_duplicates() {
    let mut random = Random(9);
    let mut corners = |rows| Table::from_fn(rows, 2, |_, _| random.below(2) as f64);
    let question = Question::<f32>::new(corners(20_000), corners(20_000));
    let nearest = |options: &Options| {
        let index = question.index(options);
        index
            .ask(&question.request(), &NearestOptions::new(10))
            .unwrap();
        index.stats.get(Counter::DistancesComputed)
    };
    let alone = nearest(&buffered(InstructionSet::Fallback));
    for options in with_packets() {
        assert!(nearest(&options) < 2 * alone);
    }
}
