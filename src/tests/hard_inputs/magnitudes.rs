//! Distances whose squares leave the range of the float type get their right answers.

use super::on_a_line;
use crate::tests::support::*;
use crate::{Counter, Error, Index, KeyedNeighbors, Outputs};

on_every_engine! {
    tiny_and_huge_distances_come_back_in_order,
    scaling_a_table_scales_its_answers_and_still_prunes,
    mixed_magnitudes_agree_with_brute_force,
}

fn tiny_and_huge_distances_come_back_in_order(engine: Engine) {
    for scale in [1e20, 1e-20, 1e-30, 1e-44] {
        let question = on_a_line(&[4.0 * scale, scale, 2.0 * scale], &[0.0]);
        let distances = [scale, 2.0 * scale, 4.0 * scale].map(|x| x as f32);
        assert_eq!(
            question.assert_exact(3, engine)[0],
            Neighbor::list(&[1, 2, 0], &distances)
        );
    }
    let found = on_a_line(&[1e20, 1.0, 1e-30, 0.0], &[0.0]).assert_exact(4, engine);
    assert_eq!(
        found[0],
        Neighbor::list(&[3, 2, 1, 0], &[0.0, 1e-30, 1.0, 1e20f32])
    );

    let wide = |values| Table::<f64>::new(2, values).padded_to(3);
    let question = Question::new(wide(&[1.0, 1e-170, 1.0, 0.0]), wide(&[1.0, 0.0]));
    assert_eq!(
        question.assert_exact(2, engine)[0],
        Neighbor::list(&[1, 0], &[0.0, 1e-170])
    );
}

fn scaling_a_table_scales_its_answers_and_still_prunes(engine: Engine) {
    let mut random = Random(1);
    let (points, queries) = (random.table::<f32>(50_000, 3), random.table(50, 3));
    let plain = Question::new(points.clone(), queries.clone())
        .nearest(&cpu(), 4)
        .unwrap()
        .concat();
    for scale in [2f64.powi(-90), 2f64.powi(90)] {
        let scaled = |table: &Table<f32>| {
            Table::from_fn(table.rows(), 3, |row, column| {
                table.row(row)[column].wide() * scale
            })
        };
        let question = Question::<f32>::new(scaled(&points), scaled(&queries));
        let index = question.index(&engine.options());
        let mut found = index
            .ask(&question.request(), &NearestOptions::new(4))
            .unwrap()
            .concat();
        found
            .iter_mut()
            .for_each(|neighbor| neighbor.distance /= scale);
        assert!(found == plain);
        if engine == Engine::Cpu {
            let work = index.stats.get(Counter::DistancesComputed);
            assert!(work < 50 * 6000, "{work} distances");
        }
    }
}

/// Points at four magnitudes, on both sides of both edges of the range, and with copies.
fn mixed() -> Question<f32> {
    let mut random = Random(2);
    let mut table = |rows| {
        Table::from_fn(rows, 3, |row, _| {
            random.below(9) as f64 * [1e-35, 3e-20, 1.0, 4e18][row % 4]
        })
    };
    Question::new(table(700), table(60))
}

fn mixed_magnitudes_agree_with_brute_force(engine: Engine) {
    let mut question = mixed();
    for (k, bound) in [(4, f64::INFINITY), (4, 2e-35), (4, 7e-20), (690, 3e19)] {
        let search = NearestOptions {
            bound,
            validate: 60,
            ..NearestOptions::new(k)
        };
        question.assert_exact_with(&search, &[engine.options()]);
    }
    question.queries = None;
    question.mask = Some((0..700).map(|row| u8::from(row % 7 == 0)).collect());
    question.assert_exact(4, engine);
}

#[test]
fn radii_of_any_magnitude_agree_with_brute_force() {
    let open = mixed();
    let periodic = Question {
        metric: Metric::periodic([4e19, 0.0, 4e19]),
        ..mixed()
    };
    for question in [Question::own(open.points.clone()), open, periodic] {
        let (index, request) = (question.index(&cpu()), question.request());
        for radius in [0.0, 3e-35, 1e-19, 2.0, 2e19, f64::INFINITY] {
            let expected = oracle::within(&question, |_| radius);
            let found = index.ask_within(&request, radius.into(), Listing::default());
            assert_same(&found.unwrap(), &expected, &cpu());
            let counts = index.ask_counts(&request, radius.into()).unwrap();
            assert_eq!(counts, Vec::from_iter(expected.iter().map(Vec::len)));
        }
    }
}

#[test]
fn keys_of_any_magnitude_merge_with_their_exponents() {
    const K: usize = 400;
    let (question, slots) = (mixed(), 60 * K);
    let queries = question.asking().matrix();
    let keyed = |rows: std::ops::Range<usize>| {
        let index = Index::new(question.points.select(rows.clone()).matrix()).unwrap();
        let (mut keys, mut exponents, mut found) =
            (vec![0.0; slots], vec![1; slots], vec![0i64; slots]);
        let query = index
            .nearest(queries, K)
            .return_keys(true)
            .pad_large_k(true);
        let outputs = Outputs::new(&mut keys, &mut found).key_exponents(&mut exponents);
        query.missing_index(1 << 40).run_into(outputs).unwrap();
        assert!(matches!(query.run(), Err(Error::Underflow { .. })));
        found.iter_mut().for_each(|row| *row += rows.start as i64);
        (keys, exponents, found)
    };
    let (mut low, high) = (keyed(0..300), keyed(300..700));
    let mut merged = KeyedNeighbors::new(&mut low.0, &mut low.1, &mut low.2, K).unwrap();
    merged.merge((&high.0, &high.1, &high.2), K, None).unwrap();
    assert!(low == keyed(0..700));
    assert_eq!(
        low.2,
        rows_of(&question.nearest(&cpu(), K).unwrap().concat())
    );
}
