//! Batches too large for one pass: answers, bounds and errors keep their rows from one batch to the next.

use super::support::*;
use crate::cpu::MAX_BATCH;
use crate::{Error, Rows};

on_every_engine! {
    more_queries_than_are_ordered_at_once,
}

fn more_queries_than_are_ordered_at_once(engine: Engine) {
    const DISTINCT: usize = 1009;
    let mut random = Random(1);
    let question = Question::<f32>::new(random.table(40, 1), random.table(DISTINCT, 1));
    let expected = question.assert_exact(1, engine);
    let index = question.index(&engine.options());
    let mut queries = question
        .asking()
        .select((0..MAX_BATCH + 1500).map(|row| row % DISTINCT));
    let (mut distances, mut rows) = (vec![0.0; queries.rows()], vec![-1; queries.rows()]);
    index
        .nearest(queries.matrix(), 1)
        .run_into(crate::Outputs::new(&mut distances, &mut rows))
        .map(drop)
        .unwrap();
    for (query, (&row, &distance)) in rows.iter().zip(&distances).enumerate() {
        let (row, distance) = (row.into(), distance.into());
        assert_eq!(
            Neighbor { row, distance },
            expected[query % DISTINCT][0],
            "query {query}"
        );
    }

    let (array, row) = ("queries", MAX_BATCH + 1);
    queries.values[row] = 1e30;
    (index
        .nearest(queries.matrix(), 1)
        .run_into(crate::Outputs::new(&mut distances, &mut rows))
        .map(drop))
    .unwrap();
    assert_eq!((rows[row], distances[row]), (0, 1e30));
    queries.values[row] = f32::NAN;
    assert_eq!(
        index
            .nearest(queries.matrix(), 1)
            .run_into(crate::Outputs::new(&mut distances, &mut rows))
            .map(drop),
        Err(Error::NotFinite { array, row })
    );
}

/// In the most columns of `f64`, 1,024 queries fill a batch of converted ones.
const COLUMNS: usize = 4096;

#[test]
fn more_strided_queries_than_are_converted_at_once() {
    const ROWS: usize = 1100;
    let mut random = Random(2);
    // Each query is the one before, moved on by a cell.
    let mut signal = random.table::<f64>(ROWS + COLUMNS, 1).values;
    let queries = Table::from_fn(ROWS, COLUMNS, |row, column| signal[row + column]);
    let question = Question::new(random.table(8, COLUMNS), queries);
    let index = question.index(&cpu());
    let windows = |values| {
        let view = Rows::strided(values, 0, [ROWS, COLUMNS], [1, 1]).unwrap();
        Request {
            first_row: 50,
            ..Request::new(view)
        }
    };
    let radii: Vec<_> = (0..ROWS).map(|_| random.between(25.5, 26.7)).collect();
    let keys: Vec<_> = radii.iter().map(|radius| radius * radius).collect();
    let search = NearestOptions {
        key_bounds: Some(&keys),
        validate: 7,
        ..NearestOptions::new(3)
    };
    let intact = signal.clone();
    let expected: Vec<_> = oracle::nearest(&question, &search)
        .into_iter()
        .flatten()
        .collect();
    assert_same(
        &index.ask(&windows(&intact), &search).unwrap(),
        &expected,
        &cpu(),
    );

    let expected = oracle::within(&question, |query| radii[query]);
    let found = index.ask_within(&windows(&intact), Radii::Each(&radii), Listing::default());
    assert_same(&found.unwrap(), &expected, &cpu());

    let by_row: Vec<_> = (0..ROWS).map(|row| row as f64).collect();
    let weights = Weights {
        queries: Some(&by_row),
        points: None,
    };
    let bins = index.ask_pairs(&windows(&intact), &[100.0], weights);
    assert_eq!(
        bins,
        Ok(vec![(8 * ROWS as u64, 8.0 * by_row.iter().sum::<f64>())])
    );

    signal[1030 + COLUMNS - 1] = f64::NAN;
    let (array, row) = ("queries", 50 + 1030);
    assert_eq!(
        index.ask(&windows(&signal), &search).err(),
        Some(Error::NotFinite { array, row })
    );
}

#[test]
fn a_self_query_of_more_points_than_are_converted_at_once() {
    let line = Question::<f64>::own(Random(3).table(1100, 1));
    let expected = line.assert_exact(2, Engine::Cpu);
    let wide = Question::own(line.points.padded_to(COLUMNS));
    assert_same(&wide.nearest(&cpu(), 2).unwrap(), &expected, &cpu());
}
