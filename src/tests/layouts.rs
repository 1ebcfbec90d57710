//! Strided input and each kind of output give what packed arrays give.

use super::support::*;
use crate::answers::{Indices, Outputs};
use crate::index::{Nearest, Queries, Request};
use crate::matrix::Strided;
use crate::memory::cast_mut;
use crate::space::Space;
use crate::{Error, Index};

on_every_engine! {
    strides_change_nothing,
    either_output_may_be_absent,
}

/// The cells of `table` under these strides with NaN in the gaps, and the place of the first.
fn scatter(table: &Table<f32>, [row_stride, column_stride]: [isize; 2]) -> (Vec<f32>, usize) {
    let reaches = [(table.rows() as isize - 1) * row_stride, 2 * column_stride];
    let origin: isize = reaches.iter().map(|reach| (-reach).max(0)).sum();
    let length = 1 + reaches[0].abs() + reaches[1].abs();
    let mut cells = vec![f32::NAN; length as usize];
    for (place, &value) in (0..).zip(&table.cells) {
        cells[(origin + place / 3 * row_stride + place % 3 * column_stride) as usize] = value;
    }
    (cells, origin as usize)
}

fn strides_change_nothing(engine: Engine) {
    const ROWS: usize = 7000;
    let (table, options) = (Random(1).table::<f32>(ROWS, 3), engine.options());
    let expected = Question::new(table.clone(), table.clone())
        .nearest(&options, 4)
        .unwrap();
    let tall = ROWS as isize;
    for strides in [[1, tall], [5, 1], [7, 2], [-3, 1], [3, -1], [-1, -tall]] {
        let (mut cells, origin) = scatter(&table, strides);
        let search = |cells: &[f32]| {
            let [row_stride, column_stride] = strides;
            let view = Strided {
                cells,
                origin,
                rows: ROWS,
                columns: 3,
                row_stride,
                column_stride,
            };
            let index = Index::build_in(Space::Open, view, &options, &Default::default())?;
            let mut copy = vec![0.0; 3 * ROWS];
            index.copy_points(&mut copy)?;
            assert!(
                copy == table.cells,
                "the points changed under strides {strides:?}"
            );
            index.ask(&Request::new(Queries::Given(view)), &Nearest::new(4))
        };
        assert_same(&search(&cells).unwrap(), &expected, &options);

        cells[(origin as isize + 6001 * strides[0]) as usize] = f32::NAN;
        let (array, row) = ("points", 6001);
        assert_eq!(search(&cells).err(), Some(Error::NotFinite { array, row }));
    }
}

fn either_output_may_be_absent(engine: Engine) {
    let mut random = Random(2);
    let question = Question::<f32>::new(random.table(500, 3), random.table(100, 3));
    let expected = question.assert_exact(4, engine).concat();
    let index = question.index(&engine.options());
    let (mut distances, mut rows) = ([0.0f32; 400], [0i32; 400]);
    for (distances, indices) in [
        (Some(&*cast_mut(&mut distances)), Indices::None),
        (None, Indices::Narrow(cast_mut(&mut rows))),
    ] {
        let outputs = Outputs { distances, indices };
        index
            .nearest(&question.request(), &Nearest::new(4), outputs)
            .unwrap();
    }
    assert_eq!(Neighbor::list(&rows.map(i64::from), &distances), expected);
}
