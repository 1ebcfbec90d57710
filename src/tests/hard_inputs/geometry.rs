//! Ties, degenerate shapes and coordinates that defeat shortcuts.

use std::f64::consts::PI;

use super::on_a_line;
use crate::tests::support::*;

on_every_engine! {
    a_line_a_lattice_and_a_constant_column,
    close_points_far_from_the_origin,
    sentinels_and_fill_values_do_not_disturb_ordinary_queries,
    ties_on_a_grid_go_to_the_lowest_rows,
    a_self_query_leaves_out_its_row_and_not_its_copies,
    the_last_column_counts,
    a_bound_is_strict,
    haversine_reaches_across_the_date_line,
}

fn a_line_a_lattice_and_a_constant_column(engine: Engine) {
    let mut random = Random(1);
    let line = Table::from_fn(2000, 3, |row, column| (row * (column + 1)) as f64 / 200.0);
    let lattice = Table::from_fn(2197, 3, |row, column| {
        (row / 13usize.pow(column as u32) % 13) as f64
    });
    let flat = random.table(2000, 2).padded_to(3);
    for points in [line, lattice, flat] {
        let mut queries = Table::from_fn(200, 3, |_, _| random.below(26) as f64 / 2.0);
        queries
            .values
            .extend(points.select((0..2000).step_by(10)).values);
        Question::<f32>::new(points, queries).assert_exact(4, engine);
    }
}

fn close_points_far_from_the_origin(engine: Engine) {
    let at = |x: f64, column: usize| 100_000.0 + if column == 0 { x } else { 0.0 };
    for copies in [1, 50_000] {
        let points = Table::<f32>::from_fn(4, 3, |row, column| at(row as f64, column));
        let queries = Table::from_fn(copies, 3, |_, column| at(2.25, column));
        let found = Question::new(points, queries).assert_exact(4, engine);
        assert_eq!(
            found[copies - 1],
            Neighbor::list(&[2, 3, 1, 0], &[0.25, 0.75, 1.25, 2.25])
        );
    }
}

fn sentinels_and_fill_values_do_not_disturb_ordinary_queries(engine: Engine) {
    let mut random = Random(2);
    for odd in [-9999.0, 9.97e36] {
        let mut points = random.table::<f32>(3000, 3);
        for row in [0, 1, 1234, 2999] {
            points.values[3 * row..][..3].fill(odd);
        }
        points.values[3 * 77 + 1] = odd;
        Question::new(points, random.table(1000, 3)).assert_exact(4, engine);
    }
}

fn ties_on_a_grid_go_to_the_lowest_rows(engine: Engine) {
    let centre = Table::<f32>::new(3, &[0.0, 1.5, 1.5]);
    let found = Question::new(Table::grid(5).padded_to(3), centre).assert_exact(2, engine);
    assert_eq!(rows_of(&found[0]), [6, 7]);

    let shuffled = Table::<f32>::grid(60).select(Random(3).permutation(3600));
    let mut between = Table::grid(40);
    between.values.iter_mut().for_each(|x| *x *= 1.5);
    let question = Question::new(shuffled.padded_to(3), between.padded_to(3));
    for k in [1, 2, 17] {
        question.assert_exact(k, engine);
    }
}

fn a_self_query_leaves_out_its_row_and_not_its_copies(engine: Engine) {
    let points = on_a_line(&[1.0, 1.0, 1.0, 1.0, 1.0, 9.0], &[]).points;
    let found = Question::own(points).assert_exact(2, engine);
    assert_eq!(found[0], Neighbor::list(&[1, 2], &[0.0, 0.0]));
    assert_eq!(found[4], Neighbor::list(&[0, 1], &[0.0, 0.0]));
    assert_eq!(found[5], Neighbor::list(&[0, 1], &[8.0, 8.0]));
}

fn the_last_column_counts(engine: Engine) {
    let mut random = Random(4);
    for columns in [1, 33, 128, 257, 300] {
        let mut table = |rows| random.table::<f32>(rows, 1).padded_to(columns);
        Question::new(table(200), table(70)).assert_exact(4, engine);
    }
}

fn a_bound_is_strict(engine: Engine) {
    let question = on_a_line(&[0.0, 1.0, 1.125, 5.0], &[1.0]);
    let none = f32::INFINITY;
    for (bound, rows, distances) in [
        (0.25, [1, 2, -1], [0.0, 0.125, none]),
        (0.125, [1, -1, -1], [0.0, none, none]),
        (0.0, [-1, -1, -1], [none, none, none]),
    ] {
        let search = NearestOptions {
            bound,
            ..NearestOptions::new(3)
        };
        for options in engine.variants() {
            let found = question.index(&options).ask(&question.request(), &search);
            assert_eq!(found.unwrap(), [Neighbor::list(&rows, &distances)]);
        }
    }
}

fn haversine_reaches_across_the_date_line(engine: Engine) {
    let points = Table::<f64>::new(2, &[0.0, 0.0, 0.0, PI, 0.0, -3.1]);
    let mut question = Question::new(points, Table::new(2, &[0.0, PI]));
    question.metric = Metric::haversine();
    for options in engine.variants() {
        let found = &question.nearest(&options, 3).unwrap()[0];
        assert_eq!(rows_of(found), [1, 2, 0]);
        for (neighbor, angle) in found.iter().zip([0.0, 0.0415927, PI]) {
            assert!((neighbor.distance - angle).abs() < 1e-7, "{found:?}");
        }
    }
}
