//! Strided input and each kind of output give what packed arrays give.

use super::support::*;
use crate::{Error, Index, Outputs, Rows};

on_every_engine! {
    strides_change_nothing,
    either_output_may_be_absent,
}

/// The values of `table` under these strides with NaN in the gaps, and the place of the first.
fn scatter(table: &Table<f32>, [row_stride, column_stride]: [isize; 2]) -> (Vec<f32>, usize) {
    let reaches = [(table.rows() as isize - 1) * row_stride, 2 * column_stride];
    let origin: isize = reaches.iter().map(|reach| (-reach).max(0)).sum();
    let length = 1 + reaches[0].abs() + reaches[1].abs();
    let mut values = vec![f32::NAN; length as usize];
    for (place, &value) in (0..).zip(&table.values) {
        values[(origin + place / 3 * row_stride + place % 3 * column_stride) as usize] = value;
    }
    (values, origin as usize)
}

fn strides_change_nothing(engine: Engine) {
    const ROWS: usize = 7000;
    let (table, options) = (Random(1).table::<f32>(ROWS, 3), engine.options());
    let expected = Question::new(table.clone(), table.clone())
        .nearest(&options, 4)
        .unwrap();
    let tall = ROWS as isize;
    for strides in [[1, tall], [5, 1], [7, 2], [-3, 1], [3, -1], [-1, -tall]] {
        let (mut values, origin) = scatter(&table, strides);
        let search = |values: &[f32]| {
            let view = Rows::strided(values, origin, [ROWS, 3], strides)?;
            let index = Index::builder().options(options.clone()).build(view)?;
            let mut copy = vec![0.0; 3 * ROWS];
            index.copy_points(&mut copy)?;
            assert!(
                copy == table.values,
                "the points changed under strides {strides:?}"
            );
            index.ask(&Request::new(view), &NearestOptions::new(4))
        };
        assert_same(&search(&values).unwrap(), &expected, &options);

        values[(origin as isize + 6001 * strides[0]) as usize] = f32::NAN;
        let (array, row) = ("points", 6001);
        assert_eq!(search(&values).err(), Some(Error::NotFinite { array, row }));
    }
}

fn either_output_may_be_absent(engine: Engine) {
    let mut random = Random(2);
    let question = Question::<f32>::new(random.table(500, 3), random.table(100, 3));
    let expected = question.assert_exact(4, engine).concat();
    let index = question.index(&engine.options());
    let (mut distances, mut rows) = ([0.0f32; 400], [0i32; 400]);
    let query = index.nearest(question.asking().matrix(), 4);
    query
        .run_into(Outputs::default().distances(&mut distances))
        .unwrap();
    query
        .run_into(Outputs::default().indices(&mut rows))
        .unwrap();
    assert_eq!(Neighbor::list(&rows.map(i64::from), &distances), expected);
}

#[test]
fn a_strided_view_must_stay_within_its_values() {
    let view = |origin, strides| Rows::strided(&[0.0f32; 6], origin, [2, 3], strides).is_ok();
    assert!(view(0, [3, 1]) && view(5, [-3, -1]) && view(5, [0, 0]));
    assert!(!view(1, [3, 1]) && !view(4, [-3, -1]) && !view(6, [0, 0]));
    assert!(!view(0, [isize::MAX, isize::MIN]));
}
