//! Other norms, periodic boxes and the sphere.

use std::f64::consts::{FRAC_PI_2, PI};

use proptest::prelude::*;
use proptest::sample::select;

use super::support::*;
use crate::Error;

on_every_engine! {
    cosine_matches_its_formula,
    haversine_matches_its_formula,
}

/// Random searches under the norms that have exact keys, half of them in a periodic box.
pub fn exact_metrics() -> impl Strategy<Value = (Dataset, f64, bool)> {
    let datasets = Dataset::any(&Distortion::IN_RANGE, 2..=900, 1..=200, &[1, 2, 3, 5, 11]);
    let norms = select(&[2.0, 1.0, f64::INFINITY]);
    (datasets, norms, any::<bool>())
}

/// A periodic box takes the points in by wrapping them; the queries stay where they are.
pub fn pose<T: Scalar>((data, p, periodic): (Dataset, f64, bool)) -> Question<T> {
    let (mut question, mut random) = (data.question::<T>(), Random(data.seed));
    question.p = p;
    if periodic {
        let side = |_| T::of([0.0, 0.7, 1.0, 2.0, 10.0][random.below(5)]);
        let sides: Vec<_> = (0..data.columns).map(side).collect();
        for (x, &side) in question.points.values.iter_mut().zip(sides.iter().cycle()) {
            *x = oracle::wrap(*x, side);
        }
        question.metric = Metric::periodic(sides.iter().map(|side| side.wide()));
    }
    if random.below(4) == 0 {
        question.queries = None;
    }
    question.mask = (random.below(4) == 0).then(|| random.mask(data.points));
    question
}

#[test]
fn norms_and_periodic_boxes_give_the_oracles_bits() {
    let cases = || (exact_metrics(), select(&[1, 3, 16, 30]));
    let search = |data: Dataset, k: usize| NearestOptions::new(k.min(data.points - 1));
    let settings = Engine::Cpu.variants();
    for_all(48, 1, cases(), |(case, k)| {
        pose::<f32>(case).assert_exact_with(&search(case.0, k), &settings);
    });
    for_all(24, 2, cases(), |(case, k)| {
        pose::<f64>(case).assert_exact_with(&search(case.0, k), &settings);
    });
}

/// Dense points keep every threshold below half a side, so only queries at a wall search across it.
#[test]
fn dense_periodic_boxes_are_searched_in_two_passes() {
    for (columns, steps) in [(2, 50), (3, 1 << 20), (3, 16), (7, 1 << 20)] {
        let mut random = Random(steps as u64);
        let side = |column: usize| [0.7f32.into(), 1.0, 0.0][column % 3];
        let mut draw = |rows| {
            let extent = |column| {
                if side(column) == 0.0 {
                    0.01
                } else {
                    side(column)
                }
            };
            Table::<f32>::from_fn(rows, columns, |_, column| {
                extent(column) * random.below(steps) as f64 / steps as f64
            })
        };
        let mut question = Question::new(draw(6000), draw(300));
        question.metric = Metric::periodic((0..columns).map(side));
        let found = question.assert_exact(6, Engine::Cpu);
        let radii = Vec::from_iter(found.iter().map(|found| found[5].distance));
        let index = question.index(&cpu());
        let within = index.ask_within(&question.request(), Radii::Each(&radii), Listing::default());
        assert_same(
            &within.unwrap(),
            &oracle::within(&question, |query| radii[query]),
            &cpu(),
        );
    }
}

#[test]
fn periodic_queries_are_wrapped_and_points_are_not() {
    let queries = Table::<f64>::new(1, &[-1e-20, 10.0, 20.0]);
    let mut question = Question::new(Table::new(1, &[0.5, 5.0, 9.75]), queries);
    question.metric = Metric::periodic(vec![10.0]);
    for found in question.assert_exact(2, Engine::Cpu) {
        assert_eq!(found, Neighbor::list(&[2, 0], &[0.25, 0.5]));
    }
    for outside in [10.001, -0.5] {
        question.points = Table::new(1, &[0.5, 5.0, 9.75, outside]);
        let error = question.try_index(&cpu()).err();
        assert!(
            matches!(
                error,
                Some(Error::Outside {
                    array: "points",
                    row: 3,
                    ..
                })
            ),
            "{error:?}"
        );
    }
}

/// The 4 nearest are right to within `tolerance`, and a radius finds them again.
fn assert_close<T: Scalar>(
    question: &Question<T>,
    engine: Engine,
    tolerance: f64,
    formula: impl Fn(&[T], &[T]) -> f64,
) -> Vec<Vec<Neighbor>> {
    let found = question.nearest(&engine.options(), 4).unwrap();
    for (query, found) in found.iter().enumerate() {
        let to_point = |row| formula(question.asking().row(query), question.points.row(row));
        let mut expected: Vec<_> = (0..question.points.rows()).map(to_point).collect();
        expected.sort_unstable_by(f64::total_cmp);
        for (place, Neighbor { row, distance }) in found.iter().enumerate() {
            assert!(
                (distance - expected[place]).abs() <= tolerance,
                "query {query}: {found:?}"
            );
            assert!(
                (distance - to_point(*row as usize)).abs() <= tolerance,
                "query {query}: {found:?}"
            );
            assert!(
                !rows_of(&found[..place]).contains(row),
                "query {query}: {found:?}"
            );
        }
    }
    let radii: Vec<_> = found.iter().map(|found| found[3].distance).collect();
    let index = question.index(&cpu());
    let within = index.ask_within(&question.request(), Radii::Each(&radii), Listing::default());
    assert_same(&within.unwrap(), &found, &cpu());
    found
}

fn check_power<T: Scalar>(p: f64, side: f64) {
    let mut random = Random(p.to_bits());
    let mut question = Question::<T>::new(random.table(700, 3), random.table(40, 3));
    question.p = p;
    if side < f64::INFINITY {
        question.metric = Metric::periodic([side; 3]);
    }
    assert_close(&question, Engine::Cpu, 4.0 * T::PRECISION, |a, b| {
        let direct = a.iter().zip(b).map(|(a, b)| (a.wide() - b.wide()).abs());
        direct
            .map(|x| x.min(side - x).powf(p))
            .sum::<f64>()
            .powf(1.0 / p)
    });
}

#[test]
fn other_powers_match_their_formula() {
    for p in [1.001, 1.5, 3.0, 15.0] {
        for side in [f64::INFINITY, 1.0] {
            check_power::<f32>(p, side);
            check_power::<f64>(p, side);
        }
    }
}

#[test]
fn high_powers_neither_overflow_nor_lose_points() {
    let origin = || Table::<f32>::new(2, &[0.0, 0.0]);
    let mut grid = Question::new(Table::grid(30), origin());
    grid.p = 15.0;
    let counts = grid
        .index(&cpu())
        .ask_counts(&grid.request(), Radii::Shared(9.9));
    assert_eq!(counts, Ok(vec![100]));

    let mut single = Question::new(Table::new(2, &[3.0, 4.0]), origin());
    single.p = 1000.0;
    assert_eq!(
        single.nearest(&cpu(), 1),
        Ok(vec![Neighbor::list(&[0], &[4.0])])
    );
}

fn check_sphere(question: &Question<f64>, engine: Engine, formula: impl Fn(&[f64], &[f64]) -> f64) {
    let found = assert_close(question, engine, 1e-13, formula);
    for options in Engine::Cpu.variants() {
        assert_same(&question.nearest(&options, 4).unwrap(), &found, &options);
    }
}

fn cosine_matches_its_formula(engine: Engine) {
    let mut random = Random(3);
    let mut table = |rows| {
        let length = |row| [1.0, 1e-200, 1e200][row % 3];
        Table::from_fn(rows, 3, |row, _| random.between(-1.0, 1.0) * length(row))
    };
    let mut question = Question::new(table(900), table(100));
    question.metric = Metric::cosine();
    let length = |row: &[f64]| row.iter().copied().fold(0.0, f64::hypot);
    check_sphere(&question, engine, |a, b| {
        let products = a
            .iter()
            .zip(b)
            .map(|(x, y)| (x / length(a)) * (y / length(b)));
        1.0 - products.sum::<f64>()
    });
}

fn haversine_matches_its_formula(engine: Engine) {
    let mut random = Random(4);
    let reach = [FRAC_PI_2, 3.0 * PI];
    let mut table = |rows| {
        Table::from_fn(rows, 2, |_, column| {
            random.between(-1.0, 1.0) * reach[column]
        })
    };
    let mut question = Question::new(table(900), table(100));
    question.points.values[..4].copy_from_slice(&[FRAC_PI_2, 1.0, -FRAC_PI_2, 2.0]);
    question.metric = Metric::haversine();
    let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
    check_sphere(&question, engine, |a, b| {
        let sum = haversine(a[0] - b[0]) + a[0].cos() * b[0].cos() * haversine(a[1] - b[1]);
        2.0 * sum.sqrt().asin()
    });
}

#[test]
fn rows_that_are_not_on_the_sphere_are_named() {
    for (metric, odd) in [(Metric::cosine(), 0.0), (Metric::haversine(), 1.571)] {
        let mut question = Question::<f64>::new(
            Table::new(2, &[1.0, 1.0]),
            Table::new(2, &[1.0, 0.5, odd, 0.0]),
        );
        question.metric = metric;
        let error = question.nearest(&cpu(), 1).err();
        assert!(
            matches!(
                error,
                Some(Error::Outside {
                    array: "queries",
                    row: 1,
                    ..
                })
            ),
            "{error:?}"
        );
        question.points = question.asking().clone();
        let error = question.try_index(&cpu()).err();
        assert!(
            matches!(
                error,
                Some(Error::Outside {
                    array: "points",
                    row: 1,
                    ..
                })
            ),
            "{error:?}"
        );
    }
}

#[test]
fn metrics_that_do_not_fit_are_refused() {
    fn refusal<T: Scalar>(metric: Metric, columns: usize, p: f64) -> String {
        let question = Question {
            metric,
            p,
            ..Question::own(Random(5).table::<T>(2, columns))
        };
        let index = question.try_index(&cpu());
        let outcome =
            index.and_then(|index| index.ask(&question.request(), &NearestOptions::new(1)));
        outcome.unwrap_err().to_string()
    }
    let plain = 2.0;
    assert!(refusal::<f32>(Metric::haversine(), 2, plain).contains("must be f64"));
    assert!(refusal::<f64>(Metric::cosine(), 2, 1.0).contains("metric fixes it"));
    assert!(refusal::<f64>(Metric::haversine(), 3, plain).contains("expected 2, received 3"));
    assert!(
        refusal::<f64>(Metric::periodic(vec![1.0]), 2, plain).contains("expected 2, received 1")
    );
    for side in [-1.0, f64::NAN, f64::INFINITY] {
        assert!(
            refusal::<f64>(Metric::periodic(vec![side]), 1, plain)
                .contains("finite and at least 0")
        );
    }
    for p in [0.5, -1.0, f64::NAN] {
        assert!(refusal::<f32>(Metric::minkowski(), 1, p).contains("p must be from 1"));
    }
}
