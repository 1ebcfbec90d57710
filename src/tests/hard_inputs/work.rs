//! Inputs that make a careless tree quadratic. Work is counted, never timed.

use crate::Counter;
use crate::tests::support::*;

on_every_engine! {
    a_million_copies_cost_no_more_than_random_points,
    five_distinct_values_cost_no_more_than_random_points,
    distant_or_coinciding_queries_cost_at_most_a_scan,
}

const K: usize = 4;

/// The neighbours' rows, and the boxes and distances that it took to find them.
fn search(engine: Engine, points: &Table<f32>, queries: &Table<f32>) -> (Vec<i32>, u64) {
    let index = Question::own(points.clone()).index(&engine.options());
    let (mut distances, mut rows) = (vec![0.0; queries.rows() * K], vec![-1; queries.rows() * K]);
    index
        .nearest(queries.matrix(), K)
        .run_into(crate::Outputs::new(&mut distances, &mut rows))
        .map(drop)
        .unwrap();
    let distances = index.stats.get(Counter::DistancesComputed);
    assert!(
        distances >= rows.len() as u64,
        "only {distances} distances were counted"
    );
    (rows, distances + index.stats.get(Counter::BoxesTested))
}

/// Row i of the points equals row i mod `distinct`.
fn check_repeats(engine: Engine, points: usize, columns: usize, distinct: usize) {
    let repeats = Table::from_fn(points, columns, |row, _| (row % distinct) as f64 + 0.5);
    let (rows, work) = search(engine, &repeats, &repeats);
    for (cell, &row) in rows.iter().enumerate() {
        assert_eq!(row as usize, cell / K % distinct + cell % K * distinct);
    }
    let random = Random(1).table(points, columns);
    let (_, ordinary) = search(engine, &random, &random);
    assert!(work <= 5 * ordinary, "{work} against {ordinary}");
}

fn a_million_copies_cost_no_more_than_random_points(engine: Engine) {
    check_repeats(engine, 1_000_000, 3, 1);
}

fn five_distinct_values_cost_no_more_than_random_points(engine: Engine) {
    check_repeats(engine, 300_000, 1, 5);
}

fn distant_or_coinciding_queries_cost_at_most_a_scan(engine: Engine) {
    let mut random = Random(2);
    let points = random.table(10_000, 3);
    let mut around = |reach: f64| Table::from_fn(300, 3, |_, _| random.between(-reach, reach));
    let coinciding = Table::from_fn(300, 3, |_, _| 0.5);
    // From the farthest of these, every point has the same key.
    for queries in [around(1e2), around(1e6), around(1e12), coinciding] {
        let (_, work) = search(engine, &points, &queries);
        assert!(
            work <= 10_000 * 300,
            "{work} for queries like {:?}",
            queries.row(0)
        );
        Question::new(points.clone(), queries)
            .assert_exact_with(&NearestOptions::new(K), &[engine.options()]);
    }
}
