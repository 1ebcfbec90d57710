//! Graphs of wide data, in which a scan tests each pair once and offers it to both points.

use super::support::*;
use crate::{Counter, InstructionSet, Options, Schedule};

fn scans(threads: usize) -> Vec<Options> {
    let sets = instruction_sets()
        .into_iter()
        .filter(|&set| set != InstructionSet::Fallback);
    Vec::from_iter(sets.map(|set| Options {
        threads,
        instruction_set: Some(set),
        schedule: Some(Schedule::Scan),
        ..cpu()
    }))
}

fn check<T: Scalar>(data: Dataset, threads: usize) {
    let question = Question::own(data.question::<T>().points);
    let k = [1, 2, 7, 15, 16, 40, 127][data.seed as usize % 7];
    question.assert_exact_with(&NearestOptions::new(k), &scans(threads));
}

#[test]
fn every_kind_of_table_gets_the_oracles_graph() {
    let cases = || {
        Dataset::any(
            &[&Distortion::IN_RANGE[..], &Distortion::AT_THE_EDGE].concat(),
            1536..=1700,
            1..=1,
            &[16, 17, 23, 50],
        )
    };
    for_all(12, 1, cases(), |data| check::<f32>(data, 1));
    for_all(4, 2, cases(), |data| check::<f64>(data, 1));
}

#[test]
fn threads_change_nothing() {
    let cases = Dataset::any(&Distortion::IN_RANGE, 3072..=3200, 1..=1, &[16, 18]);
    for_all(2, 3, cases, |data| check::<f32>(data, 2));
}

/// A pair that only its second point wants must pass by that point's limit, which is exactly its key.
#[test]
fn each_point_has_its_own_bound() {
    let cases = Dataset::any(&Distortion::IN_RANGE, 1536..=1700, 1..=1, &[16, 21]);
    for_all(4, 4, cases, |data| {
        let question = Question::own(data.question::<f32>().points);
        let by_key = NearestOptions {
            keys: true,
            ..NearestOptions::new(9)
        };
        let answers = oracle::nearest(&question, &by_key).into_iter().enumerate();
        let keys = Vec::from_iter(answers.map(|(row, answer)| match row % 3 {
            0 => answer.unwrap()[row % 8].distance,
            _ => 0.0,
        }));
        let bounded = NearestOptions {
            key_bounds: Some(&keys),
            ..by_key
        };
        question.assert_exact_with(&bounded, &scans(1));
    });
}

#[test]
fn a_pair_is_tested_once_and_other_queries_find_the_same() {
    let (points, k) = (4096, 5);
    let table = Random(5).table::<f32>(points, 24);
    for options in scans(1) {
        let index = Question::own(table.clone()).index(&options);
        let graph = index.nearest_self(k).run().unwrap();
        let tested = index.stats.get(Counter::DistancesComputed) as usize;
        assert!(
            (points * points / 2..points * points * 6 / 10).contains(&tested),
            "{tested}"
        );
        let with_own = index.nearest(table.matrix(), k + 1).run().unwrap();
        let others = with_own.indices().chunks(k + 1).flat_map(|row| &row[1..]);
        assert!(others.eq(graph.indices()));
    }
}

#[test]
fn outliers_get_their_neighbours_from_scans_of_their_own() {
    fn check<T: Scalar>(points: usize, columns: usize, threads: usize) {
        let data = Dataset {
            pattern: Pattern::HeavyTails,
            distortion: Distortion::Plain,
            points,
            queries: 300,
            columns,
            seed: 6,
        };
        let (question, search) = (data.question::<T>(), NearestOptions::new(6));
        question.assert_exact_with(&search, &scans(threads));
        let question = Question::own(question.points);
        question.assert_exact_with(&search, &scans(threads));
        for options in scans(threads) {
            let index = question.index(&options);
            index.nearest_self(6).run().unwrap();
            // The graph alone tests under 0.67 of the ordered pairs.
            let share = index.stats.get(Counter::DistancesComputed) as f64 / points.pow(2) as f64;
            assert!((0.75..1.3).contains(&share), "{share}");
        }
    }
    check::<f32>(3072, 20, 2);
    check::<f64>(1536, 150, 1);
}

/// The centre is among the nearest of most other points, which then tie with all its copies.
#[test]
fn copies_of_one_point_are_left_to_the_tree() {
    let (points, columns, mut random) = (1600, 24, Random(8));
    let cell = |row: usize, _| random.between(-1.0, 1.0) * f64::from(!row.is_multiple_of(6));
    let table = Table::<f32>::from_fn(points, columns, cell);
    let search = NearestOptions::new(5);
    Question::own(table.clone()).assert_exact_with(&search, &scans(1));
    Question::new(table.clone(), table.select(0..200)).assert_exact_with(&search, &scans(1));
    for options in scans(1) {
        let index = Question::own(table.clone()).index(&options);
        let copies = table.select([0; 100]);
        index.nearest(copies.matrix(), 5).run().unwrap();
        let tested = index.stats.get(Counter::DistancesComputed) as usize;
        assert!(tested < 100 * points * 3 / 4, "{tested}");
    }
}

#[test]
fn a_spanning_tree_lists_its_neighbours_by_the_graph() {
    let points = 4096;
    let question = Question::own(Random(7).table::<f32>(points, 40));
    let run = |options: &Options| {
        let index = question.index(options);
        let tree = index.spanning_tree(5).run().unwrap();
        let tested = index.stats.get(Counter::DistancesComputed) as usize;
        (tree, tested)
    };
    let (expected, _) = run(&Options {
        threads: 1,
        instruction_set: Some(InstructionSet::Fallback),
        ..cpu()
    });
    for options in scans(1) {
        // It plans for itself, whatever the index's schedule.
        let schedule = Some(Schedule::Buffered);
        let (tree, tested) = run(&Options {
            schedule,
            ..options
        });
        assert_eq!(tree.edges(), expected.edges());
        assert_eq!(tree.lengths(), expected.lengths());
        assert!(tested < points * points * 7 / 10, "{tested}");
    }
}
