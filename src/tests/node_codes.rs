//! Large batches from five columns up, which the CPU engine filters by codes in each node.
//!
//! The fallback set has no codes, and other tests compare it with the oracle.

use proptest::prelude::*;
use proptest::sample::select;

use super::support::*;
use crate::query::Context;
use crate::support::simd::Token;
use crate::{
    Counter, Error, Index, InstructionSet, Options, Progress, Queries, SavedIndex, Schedule, Stats,
};

const POINTS: usize = 8192;

fn buffered(set: InstructionSet) -> Options {
    Options {
        instruction_set: Some(set),
        schedule: Some(Schedule::Buffered),
        ..cpu()
    }
}

fn sets_with_codes() -> impl Iterator<Item = InstructionSet> {
    (instruction_sets().into_iter()).filter(|&set| set != InstructionSet::Fallback)
}

fn force_codes<T: Scalar>(index: &Index<T>, set: InstructionSet) {
    let (tree, progress, stats) = (index.tree.view(), Progress::default(), Stats::default());
    let context = Context::trial(
        &tree,
        &index.tree.metric,
        Token::best(Some(set)),
        &progress,
        &stats,
    );
    index.planner.node_codes.force(&context);
}

fn has_codes<T: Scalar>(index: &Index<T>) -> bool {
    index.code_bytes() > 0
}

/// The leaves that a `search` tests.
fn leaves_of<R>(index: &Index<f32>, search: impl Fn() -> R) -> u64 {
    let before = index.stats().get(Counter::DistancesComputed);
    search();
    (index.stats().get(Counter::DistancesComputed) - before) / 32
}

/// Checks that `ask` gives the same with codes as without, and returns whether the points have any.
fn check<T: Scalar, R: PartialEq>(question: &Question<T>, ask: impl Fn(&Index<T>) -> R) -> bool {
    let expected = ask(&question.index(&buffered(InstructionSet::Fallback)));
    let mut is_coded = true;
    for set in sets_with_codes() {
        let index = question.index(&buffered(set));
        force_codes(&index, set);
        is_coded &= has_codes(&index);
        assert!(!is_coded || ask(&index) == expected, "{set}");
    }
    is_coded
}

/// Columns that share three factors, as magnitudes do.
fn correlated<T: Scalar>(random: &mut Random, rows: usize, columns: usize) -> Table<T> {
    let factors = random.table::<f64>(rows, 3);
    Table::from_fn(rows, columns, |row, column| {
        let [a, b, c] = factors.row(row).try_into().unwrap();
        20.0 + 2.0 * a
            + b * (column % 5) as f64 / 4.0
            + c * (column % 2) as f64
            + random.between(0.0, 0.6)
    })
}

fn check_dataset<T: Scalar>((dataset, k): (Dataset, usize)) -> bool {
    let (mut question, mut random) = (dataset.question::<T>(), Random(dataset.seed + 1));
    question.mask = (random.below(3) == 0)
        .then(|| Vec::from_iter((0..dataset.points).map(|_| u8::from(random.below(3) == 0))));
    let request = question.request();
    let nearest = question
        .index(&cpu())
        .ask(&request, &NearestOptions::new(k));
    // Each radius is a neighbour's distance or just below it.
    let mut radius = |list: &Vec<Neighbor>| match (list[random.below(k)].distance, random.below(50))
    {
        (_, 0) => -1.0,
        (distance, 1..10) => distance.next_down(),
        (distance, _) => distance,
    };
    let radii = nearest.map_or(vec![0.0; dataset.queries], |lists| {
        lists.iter().map(&mut radius).collect()
    });
    let mut bounded = NearestOptions::new(k);
    bounded.bound = radii[0].abs();
    let is_crowded = matches!(dataset.pattern, Pattern::Duplicates | Pattern::Lattice);
    check(&question, |index| {
        let radii = Radii::Each(&radii);
        (
            index.ask(&request, &NearestOptions::new(k)),
            index.ask(&request, &bounded),
            index.ask_counts(&request, radii),
            (!is_crowded).then(|| index.ask_within(&request, radii, Listing::default())),
        )
    })
}

fn check_datasets<T: Scalar>(cases: u32, seed: u64, distortions: &[Distortion]) -> u32 {
    let columns = [5, 6, 7, 8, 9, 10, 12, 13, 16, 17, 23];
    let datasets = Dataset::any(distortions, POINTS..=POINTS + 1100, 1..=400, &columns);
    let ks = select(&[1, 2, 5, 10, 16, 20, 21, 24, 25, 70]);
    let coded = std::cell::Cell::new(0);
    for_all(cases, seed, (datasets, ks).no_shrink(), |case| {
        coded.set(coded.get() + u32::from(check_dataset::<T>(case)));
    });
    coded.get()
}

#[test]
fn awkward_data_gives_what_the_plain_search_does() {
    assert!(check_datasets::<f32>(40, 1, &Distortion::IN_RANGE) >= 20);
    assert!(check_datasets::<f64>(16, 2, &Distortion::IN_RANGE) >= 8);
}

#[test]
fn keys_at_the_edge_of_the_range_give_what_the_plain_search_does() {
    assert!(check_datasets::<f32>(16, 3, &Distortion::AT_THE_EDGE) >= 5);
    check_datasets::<f64>(8, 4, &Distortion::AT_THE_EDGE);
}

#[test]
fn neighbors_outside_the_ball_are_found() {
    let mut random = Random(5);
    let core = correlated::<f64>(&mut random, POINTS + 500, 6);
    // A thin trail of points and queries leads from the core far out of the ball.
    let table = Table::<f32>::from_fn(POINTS + 500, 6, |row, column| {
        let is_on_trail = column == 0 && (row % 20 == 0 || row >= POINTS);
        core.row(row)[column]
            + if is_on_trail {
                random.between(0.0, 30.0)
            } else {
                0.0
            }
    });
    let question = Question::new(table.select(0..POINTS), table.select(POINTS..POINTS + 500));
    let request = question.request();
    assert!(check(&question, |index| {
        let lists = index.ask_within(&request, 1.0.into(), Listing::default());
        (index.ask(&request, &NearestOptions::new(10)), lists)
    }));
}

#[test]
fn own_points_and_f64_queries_take_codes_on_any_threads() {
    let mut random = Random(6);
    let mut question = Question::<f32>::own(correlated(&mut random, 20_000, 10));
    question.mask = Some(Vec::from_iter(
        (0..20_000).map(|row| u8::from(row % 9 == 0)),
    ));
    let doubles = correlated::<f64>(&mut random, 3000, 10);
    let answers = |index: &Index<f32>, threads| {
        let others = index.nearest_self(7).threads(threads).run().unwrap();
        let pairs = index
            .within_self(0.4)
            .pairs_once(true)
            .threads(threads)
            .run()
            .unwrap();
        let queries = Queries::from_f64(doubles.matrix());
        let widened = index.nearest(queries, 7).threads(threads).run().unwrap();
        let masked = index
            .ask(&question.request(), &NearestOptions::new(3))
            .unwrap();
        let found =
            [others, widened].map(|found| Neighbor::list(found.indices(), found.distances()));
        let pairs = Vec::from_iter((0..20_000).map(|query| pairs.neighbors(query).0.to_vec()));
        (found, pairs, masked)
    };
    let expected = answers(&question.index(&buffered(InstructionSet::Fallback)), 1);
    for set in sets_with_codes() {
        let index = question.index(&buffered(set));
        force_codes(&index, set);
        for threads in [1, 3] {
            assert!(answers(&index, threads) == expected, "{set}");
        }
        let leaves = |index: &Index<f32>| leaves_of(index, || index.nearest_self(7).run().unwrap());
        let plain = question.index(&buffered(InstructionSet::Fallback));
        assert_ne!(leaves(&index), leaves(&plain));
    }
}

#[test]
fn the_batch_that_repays_them_builds_them_within_the_contracts_memory() {
    let mut random = Random(7);
    for (set, columns) in sets_with_codes().flat_map(|set| [(set, 5), (set, 10), (set, 21)]) {
        let points = correlated::<f32>(&mut random, 40_000, columns);
        let index = Question::own(points.clone()).index(&buffered(set));
        let few = correlated::<f32>(&mut random, 1500, columns);
        index.nearest(few.matrix(), 10).run().unwrap();
        assert!(!has_codes(&index));
        if columns == 5 {
            force_codes(&index, set);
        }
        // Many calls add up.
        for _ in 0..100 {
            if !has_codes(&index) {
                index.nearest(few.matrix(), 10).run().unwrap();
            }
        }
        let tree = &index.tree;
        let own =
            size_of_val(&*tree.coordinates) + size_of_val(&*tree.rows) + size_of_val(&*tree.boxes);
        assert!(has_codes(&index));
        let bytes = own + index.code_bytes();
        assert!(
            bytes as f64 <= 2.5 * (40_000 * (4 * columns + 4)) as f64,
            "{columns}: {bytes}"
        );
    }
}

#[test]
fn a_spanning_tree_builds_the_index_its_codes_unless_low_memory_forbids_them() {
    let question = Question::own(correlated::<f32>(&mut Random(12), 40_000, 21));
    for (set, low_memory) in sets_with_codes().flat_map(|set| [(set, false), (set, true)]) {
        let index = question.index(&Options {
            low_memory,
            ..buffered(set)
        });
        index.spanning_tree(10).run().unwrap();
        assert_eq!(has_codes(&index), !low_memory);
    }
}

#[test]
fn data_that_they_do_not_suit_gets_none() {
    let mut random = Random(8);
    let usual = correlated::<f32>(&mut random, 40_000, 10);
    let heavy = Table::from_fn(40_000, 10, |_, _| random.between(-1.57, 1.57).tan());
    let copies = usual.select((0..40_000).map(|row| row % 100));
    let far = Table::from_fn(10_000, 10, |row, column| {
        f64::from(usual.row(row)[column]) + 3.0 * random.sign()
    });
    for (points, queries) in [(&heavy, &heavy), (&copies, &copies), (&usual, &far)] {
        let index = Question::own(points.clone()).index(&cpu());
        index.nearest(queries.matrix(), 10).run().unwrap();
        assert!(!has_codes(&index));
    }
}

/// Without the allowance, each of these queries would measure all copies.
#[test]
fn copies_of_a_point_cost_little_with_codes_and_without() {
    let mut random = Random(9);
    let usual = correlated::<f32>(&mut random, 40_000, 8);
    let points = usual.select((0..40_000).map(|row| if row % 4 == 0 { 0 } else { row }));
    let question = Question::new(points.clone(), points.select(0..1000));
    assert!(check(&question, |index| index
        .ask(&question.request(), &NearestOptions::new(5))));
    for (set, is_coded) in sets_with_codes().flat_map(|set| [(set, false), (set, true)]) {
        let index = question.index(&buffered(set));
        if is_coded {
            force_codes(&index, set);
        }
        let leaves = |rows: &Table<f32>| {
            leaves_of(&index, || index.nearest(rows.matrix(), 5).run().unwrap())
        };
        let others = leaves(&points.select((0..1000).filter(|row| row % 4 != 0)));
        let for_a_copy = leaves(question.asking()).saturating_sub(others) / 250;
        assert!(for_a_copy < 60, "{set}, {is_coded}: {for_a_copy}");
    }
}

#[test]
#[allow(unsafe_code)]
fn a_mapped_index_has_codes_but_no_copy_of_its_points() {
    let mut random = Random(10);
    let question = Question::<f32>::new(
        correlated(&mut random, 10_000, 12),
        correlated(&mut random, 500, 12),
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("points.bkd");
    let plain = question.index(&buffered(InstructionSet::Fallback));
    plain.save(&path).unwrap();
    let ask = |index: &Index<f32>| index.ask(&question.request(), &NearestOptions::new(10));
    for set in sets_with_codes() {
        // SAFETY: nothing else knows of the file.
        let saved = unsafe { SavedIndex::map(&path) }.unwrap();
        let index = Index::<f32>::builder()
            .options(buffered(set))
            .open(saved)
            .unwrap();
        force_codes(&index, set);
        assert!((1..10_000 * 12 * 4 / 2).contains(&index.code_bytes()));
        assert!(ask(&index) == ask(&plain));
    }
}

#[test]
fn progress_reaches_the_total_and_faults_name_their_row() {
    let mut random = Random(11);
    let mut queries = correlated::<f32>(&mut random, 600, 7);
    // These are left to the plain search.
    queries.values[..70].fill(-9999.0);
    let question = Question::new(correlated(&mut random, POINTS, 7), queries.clone());
    for set in sets_with_codes() {
        let index = question.index(&buffered(set));
        force_codes(&index, set);
        let progress = Progress::default();
        index
            .nearest(queries.matrix(), 3)
            .progress(&progress)
            .run()
            .unwrap();
        assert_eq!(progress.queries_done(), 600);
        progress.cancel();
        let cancelled = index.nearest(queries.matrix(), 3).progress(&progress).run();
        assert_eq!(cancelled.err(), Some(Error::Cancelled));
        let mut invalid = queries.clone();
        invalid.values[7 * 444] = f32::NAN;
        assert_eq!(
            index.nearest(invalid.matrix(), 3).run().unwrap_err().row(),
            Some(444)
        );
    }
}
