//! Input that has no right answer gets an error that names the cause, and the index survives.

use super::on_a_line;
use crate::tests::support::*;
use crate::{Error, Index, Matrix, Outputs, Rows};

on_every_engine! {
    nan_and_infinity_are_named_by_array_and_row,
    a_distance_beyond_the_float_type_advises_f64,
    k_must_fit_the_points,
    an_index_needs_columns,
    wrong_shapes_state_expected_and_received,
    sizes_beyond_32_bits_do_not_wrap,
    options_that_make_no_sense_are_refused,
}

fn nan_and_infinity_are_named_by_array_and_row(engine: Engine) {
    let mut random = Random(1);
    let good = Question::<f32>::new(random.table(9000, 3), random.table(9000, 3));
    let index = good.index(&engine.options());
    let expected = index.ask(&good.request(), &NearestOptions::new(1)).unwrap();
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        for (row, column) in [(0, 0), (4567, 1), (8999, 2)] {
            let mut bad = good.clone();
            bad.points.values[3 * row + column] = value;
            bad.queries = Some(bad.points.clone());
            let refusal = |array| Some(Error::NotFinite { array, row });
            assert_eq!(bad.try_index(&engine.options()).err(), refusal("points"));
            assert_eq!(
                index.ask(&bad.request(), &NearestOptions::new(1)).err(),
                refusal("queries")
            );
        }
    }
    assert!(index.ask(&good.request(), &NearestOptions::new(1)) == Ok(expected));
}

fn a_distance_beyond_the_float_type_advises_f64(engine: Engine) {
    let question = on_a_line(&[3e38, -3e38], &[1.0, -3e38]);
    let error = question.nearest(&engine.options(), 2).unwrap_err();
    assert_eq!(
        error,
        Error::Overflow {
            row: 1,
            float: "f32"
        }
    );
    assert!(error.to_string().contains("use f64"), "{error}");
    // A distance that is not returned may do as it likes.
    question.assert_exact(1, engine);
}

fn k_must_fit_the_points(engine: Engine) {
    let mut question = on_a_line(&[1.0, 2.0, 3.0], &[0.0]);
    for k in [0, 4] {
        let message = question
            .nearest(&engine.options(), k)
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(&format!("k = {k} with n = 3")),
            "{message}"
        );
    }
    question.queries = None;
    let refusal = Error::OtherNeighborCount { k: 3, points: 3 };
    assert_eq!(question.nearest(&engine.options(), 3), Err(refusal));
}

fn an_index_needs_columns(engine: Engine) {
    let build = |rows, columns| {
        let values = vec![0.0f32; rows * columns];
        Index::builder()
            .options(engine.options())
            .build(Matrix::new(&values, rows, columns)?)
            .map(drop)
    };
    assert_eq!(build(3, 0), Err(Error::ColumnCount { columns: 0 }));
    assert_eq!(build(1, 4097), Err(Error::ColumnCount { columns: 4097 }));
}

#[track_caller]
fn sizes<R>(outcome: Result<R, Error>) -> (u128, u128) {
    match outcome.err() {
        Some(Error::Shape {
            expected, received, ..
        }) => (expected, received),
        other => panic!("{other:?} is no error of shape"),
    }
}

fn wrong_shapes_state_expected_and_received(engine: Engine) {
    let mut question = on_a_line(&[1.0, 2.0, 3.0], &[0.0, 5.0]);
    let index = question.index(&engine.options());
    let (queries, narrow) = (question.asking().matrix(), Table::grid(1));
    assert_eq!(sizes(Matrix::new(&[0.0f32; 5], 2, 3)), (6, 5));
    assert_eq!(
        sizes(
            index
                .nearest(narrow.matrix(), 1)
                .run_into(crate::Outputs::new(&mut [0.0], &mut [0]))
                .map(drop)
        ),
        (3, 2)
    );
    assert_eq!(
        sizes(
            index
                .nearest(queries, 2)
                .run_into(crate::Outputs::new(&mut [0.0; 3], &mut [0; 4]))
                .map(drop)
        ),
        (4, 3)
    );
    assert_eq!(
        sizes(
            index
                .nearest(queries, 2)
                .run_into(crate::Outputs::new(&mut [0.0; 4], &mut [0; 2]))
                .map(drop)
        ),
        (4, 2)
    );
    let bounded = NearestOptions {
        key_bounds: Some(&[1.0]),
        ..NearestOptions::new(1)
    };
    assert_eq!(sizes(index.ask(&question.request(), &bounded)), (2, 1));
    question.mask = Some(vec![0; 4]);
    assert_eq!(
        sizes(index.ask(&question.request(), &NearestOptions::new(1))),
        (3, 4)
    );
}

fn sizes_beyond_32_bits_do_not_wrap(engine: Engine) {
    let index = on_a_line(&[1.0, 2.0, 3.0, 4.0], &[]).index(&engine.options());
    // With strides of zero, one value stands for a table of any size.
    let repeated = |rows| Rows::strided(&[0.0f32], 0, [rows, 3], [0, 0]).unwrap();
    for rows in [(1 << 29) + 1, (1 << 30) + 1, (1 << 32) + 1, (1 << 62) + 1] {
        let (mut distances, mut indices, values) = ([0.0; 4], [0i32; 4], 4 * rows as u128);
        let outputs = Outputs::new(&mut distances, &mut indices);
        assert_eq!(
            sizes(index.nearest(repeated(rows), 4).run_into(outputs)),
            (values, 4)
        );
        assert_eq!(sizes(Matrix::new(&[0.0f32; 4], rows, 4)), (values, 4));
    }
    for points in [1 << 31, (1 << 32) + 1] {
        let built = (Index::builder().options(engine.options())).build(repeated(points));
        assert_eq!(built.err(), Some(Error::PointCount { points }));
    }
}

fn options_that_make_no_sense_are_refused(engine: Engine) {
    let question = on_a_line(&[1.0, 2.0], &[0.0]);
    let index = question.index(&engine.options());
    for (bound, key_bounds) in [
        (f64::NAN, None),
        (f64::INFINITY, Some(&[f64::NAN][..])),
        (1.0, Some(&[1.0][..])),
    ] {
        let search = NearestOptions {
            bound,
            key_bounds,
            ..NearestOptions::new(1)
        };
        let outcome = index.ask(&question.request(), &search);
        assert!(
            matches!(outcome, Err(Error::Argument { .. })),
            "{outcome:?}"
        );
    }
}
