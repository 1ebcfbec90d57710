//! Counts of points, queries and neighbours at which padding or a remainder could leak out.

use crate::tests::support::*;

on_every_engine! {
    every_small_number_of_points,
    points_either_side_of_a_full_node,
    queries_either_side_of_a_full_tile,
    large_k,
    no_queries,
}

fn check_points(engine: Engine, points: usize, queries: usize) {
    let mut random = Random(points as u64);
    let question = Question::<f32>::new(random.table(points, 3), random.table(queries, 3));
    for k in [1, (points - 1).max(1), points] {
        question.assert_exact(k, engine);
    }
}

fn every_small_number_of_points(engine: Engine) {
    (1..=300).for_each(|points| check_points(engine, points, 5));
}

fn points_either_side_of_a_full_node(engine: Engine) {
    for full in [512, 544, 1024, 8192] {
        (full - 1..=full + 1).for_each(|points| check_points(engine, points, 2));
    }
}

fn queries_either_side_of_a_full_tile(engine: Engine) {
    let mut random = Random(1);
    let points = random.table::<f32>(600, 3);
    for full in (1..=12).map(|power| 1 << power) {
        for queries in full - 1..=full + 1 {
            Question::new(points.clone(), random.table(queries, 3)).assert_exact(4, engine);
        }
    }
}

fn large_k(engine: Engine) {
    let mut random = Random(2);
    let question = Question::<f32>::new(random.table(6000, 3), random.table(20, 3));
    for k in [17, 101, 1025, 6000] {
        question.assert_exact(k, engine);
    }
}

#[test]
fn lists_and_pools_of_every_size_break_ties_by_row() {
    for pattern in [Pattern::Uniform, Pattern::Lattice, Pattern::Duplicates] {
        let data = Dataset {
            pattern,
            distortion: Distortion::Plain,
            points: 3000,
            queries: 20,
            columns: 3,
            seed: 3,
        };
        for k in [12, 13, 24, 25, 64, 128, 256, 512, 700] {
            data.question::<f32>().assert_exact(k, Engine::Cpu);
            data.question::<f64>().assert_exact(k, Engine::Cpu);
        }
    }
}

fn no_queries(engine: Engine) {
    let question = super::on_a_line(&[1.0, 2.0], &[]);
    assert_eq!(question.nearest(&engine.options(), 2), Ok(vec![]));
}
