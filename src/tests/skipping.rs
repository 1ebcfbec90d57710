//! Indexes that leave out invalid rows or have no points, and values at the edge of a domain.

use std::f64::consts::FRAC_PI_2;

use super::support::*;
use crate::{CostSettings, Error, Index, Matrix};

on_every_engine! {
    a_skipped_row_is_a_masked_one_that_has_no_neighbours,
    an_index_without_points_pads_every_query,
}

fn a_skipped_row_is_a_masked_one_that_has_no_neighbours(engine: Engine) {
    let mut random = Random(1);
    let mut clean = Question::<f32>::new(random.table(3000, 3), random.table(200, 3));
    let is_bad = |row: usize| row % 7 < 2 || (1000..1500).contains(&row);
    let mut points = clean.points.clone();
    for row in (0..3000).filter(|&row| is_bad(row)) {
        points.values[3 * row + row % 3] = [f32::NAN, f32::INFINITY][row % 2];
    }
    let builder = Index::builder()
        .options(engine.options())
        .skip_invalid(true);
    let index = builder.build(points.matrix()).unwrap();
    assert_eq!(index.points(), 3000);
    assert!(
        (0..3000)
            .filter(|&row| is_bad(row as usize))
            .eq(index.skipped_rows().iter().copied())
    );

    let (hidden, options) = (
        Vec::from_iter((0..3000).map(|row| u8::from(row % 5 == 4))),
        NearestOptions::new(4),
    );
    clean.mask = Some(
        (0..3000)
            .map(|row| hidden[row] | u8::from(is_bad(row)))
            .collect(),
    );
    for queries in [clean.queries.take(), None] {
        clean.queries = queries;
        let mut expected = clean.nearest(&cpu(), 4).unwrap();
        for row in (0..3000).filter(|&row| is_bad(row) && clean.queries.is_none()) {
            expected[row] = Neighbor::list(&[-1; 4], &[f32::INFINITY; 4]);
        }
        let request = Request {
            mask: Some(&hidden),
            ..clean.request()
        };
        assert_same(&index.ask(&request, &options).unwrap(), &expected, &cpu());
    }
    let mut copy = vec![0.0; 9000];
    index.copy_points(&mut copy).unwrap();
    for (row, copy) in copy.chunks(3).enumerate() {
        assert!(if is_bad(row) {
            copy.iter().all(|x| x.is_nan())
        } else {
            copy == points.row(row)
        });
    }
}

fn an_index_without_points_pads_every_query(engine: Engine) {
    let builder = Index::builder()
        .options(engine.options())
        .skip_invalid(true);
    for points in [&[][..], &[[f32::NAN; 3]]] {
        let index = builder.build(points).unwrap();
        let query = index.nearest(&[[1.0; 3]], 2).pad_large_k(true);
        assert_eq!(
            query.run().unwrap().into_parts(),
            (vec![f32::INFINITY; 2], vec![-1; 2])
        );
        query.explain(&CostSettings::default()).unwrap();
        assert_eq!(
            index.within(&[[1.0; 3]], f64::INFINITY).count().unwrap(),
            [0]
        );
        assert_eq!(
            index.within_self(1.0).run().unwrap().offsets(),
            vec![0; points.len() + 1]
        );
        let refusal = index.within(&[[f32::NAN; 3]], 1.0).count().unwrap_err();
        assert_eq!(
            refusal,
            Error::NotFinite {
                array: "queries",
                row: 0
            }
        );
    }
}

#[test]
fn rows_outside_a_domain_are_skipped() {
    for (metric, bad) in [
        (Metric::cosine(), [0.0, 0.0]),
        (Metric::haversine(), [-999.0, 0.0]),
        (Metric::periodic([2.0, 2.0]), [2.1, 0.0]),
    ] {
        let (builder, points) = (
            Index::builder().metric(metric),
            [[1.0, 0.5], bad, [0.5, 1.0]],
        );
        assert_eq!(builder.build(&points).unwrap_err().row(), Some(1));
        let index = builder.skip_invalid(true).build(&points).unwrap();
        assert_eq!(
            index.nearest_self(2).run().unwrap().indices(),
            [2, -1, -1, -1, 0, -1]
        );
    }
}

#[test]
fn rounding_at_the_edge_of_a_domain_is_accepted() {
    let pole = f64::from(90f32.to_radians());
    assert!(pole > FRAC_PI_2);
    let sphere = Index::builder().metric(Metric::haversine());
    let poles = sphere.build(&[[pole, 0.0], [-pole, 0.0]]).unwrap();
    let found = poles
        .nearest(&[[FRAC_PI_2, 0.0], [-pole, 0.0]], 2)
        .run()
        .unwrap();
    assert_eq!(found.distances(), [0.0, 2.0 * FRAC_PI_2].repeat(2));

    let ring = Index::builder().metric(Metric::periodic([0.7]));
    let index = ring.build(&[[0.1f32], [0.7], [-1e-9]]).unwrap();
    assert_eq!(
        index.nearest(&[[0.0]], 3).run().unwrap().distances(),
        [0.0, 0.0, 0.1]
    );

    let vectors = Random(1).table::<f64>(300, 5);
    let opposite = Vec::from_iter(vectors.values.iter().map(|x| -x));
    let index = Index::builder()
        .metric(Metric::cosine())
        .build(vectors.matrix())
        .unwrap();
    let found = index
        .within(Matrix::new(&opposite, 300, 5).unwrap(), 2.0)
        .run()
        .unwrap();
    assert_eq!(found.indices().len(), 300 * 300);
    assert_eq!(
        found
            .distances()
            .unwrap()
            .iter()
            .copied()
            .fold(0.0, f64::max),
        2.0
    );
}
