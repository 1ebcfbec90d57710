//! Invalid queries and a k beyond the points get empty slots on request, and change nothing else.

use super::support::*;
use crate::{Error, Index, Progress, Rows};

on_every_engine! {
    invalid_queries_are_padded_and_the_others_answered,
    a_large_k_is_padded,
}

fn invalid_queries_are_padded_and_the_others_answered(engine: Engine) {
    let mut random = Random(1);
    let mut question = Question::<f32>::new(random.table(900, 3), random.table(9000, 3));
    let (index, progress) = (question.index(&engine.options()), Progress::default());
    let bounds: Vec<_> = (0..9000).map(|_| random.between(0.0, 0.02)).collect();
    let search = |queries: &Table<f32>| {
        let query = index.nearest(queries.matrix(), 4).key_bounds(&bounds);
        (query.pad_invalid(true).validate(50).progress(&progress))
            .run()
            .unwrap()
    };
    let clean = search(question.asking());
    let is_bad = |row: usize| row.is_multiple_of(7) || row > 8990;
    for row in (0..9000).filter(|&row| is_bad(row)) {
        question.queries.as_mut().unwrap().values[3 * row + row % 3] =
            [f32::NAN, f32::INFINITY][row % 2];
    }
    let padded = search(question.asking());
    assert_eq!(progress.queries_done(), 18_000);
    for row in 0..9000 {
        let expected = clean.neighbors(row).filter(|_| !is_bad(row));
        assert!(padded.neighbors(row).eq(expected), "query {row}");
    }
    assert_eq!(padded.indices()[..4], [-1; 4]);
}

#[test]
fn every_kind_of_invalid_query_finds_nothing_in_any_search() {
    for (metric, bad) in [
        (Metric::periodic([9.0, 9.0]), [f64::NAN, 1.0]),
        (Metric::cosine(), [0.0, 0.0]),
        (Metric::haversine(), [-999.0, 0.0]),
    ] {
        let index = (Index::builder().metric(metric))
            .build(&[[1.0, 1.0], [0.5, 0.0]])
            .unwrap();
        let queries = [bad, [1.0, 1.0], bad];
        assert_eq!(index.nearest(&queries, 1).run().unwrap_err().row(), Some(0));
        let nearest = index.nearest(&queries, 1).pad_invalid(true);
        assert_eq!(nearest.run().unwrap().indices(), [-1, 0, -1]);
        let (within, mut counts) = (index.within(&queries, 5.0).pad_invalid(true), [7; 3]);
        within.count_into(&mut counts).unwrap();
        assert_eq!(
            (counts, within.run().unwrap().offsets()),
            ([0, 2, 0], &[0, 0, 2, 2][..])
        );
        let pairs = index
            .count_pairs(&queries, &[5.0])
            .query_weights(&[1.0, 3.0, 9.0]);
        assert_eq!(pairs.pad_invalid(true).run().unwrap()[0].weight, 6.0);
        let none = index.nearest(Rows::strided(&bad, 0, [5, 2], [0, 1]).unwrap(), 1);
        assert_eq!(none.pad_invalid(true).run().unwrap().indices(), [-1; 5]);
    }
}

fn a_large_k_is_padded(engine: Engine) {
    let points = [[0.0f32; 3], [0.0, 0.0, 2.0], [0.0, 0.0, 3.0]];
    let index = (Index::builder().options(engine.options()))
        .build(&points)
        .unwrap();
    let query = index.nearest(&points[2..], 5).missing_index(3).validate(1);
    assert_eq!(query.run(), Err(Error::NeighborCount { k: 5, points: 3 }));
    let found = query.pad_large_k(true).run().unwrap();
    assert_eq!(found.indices(), [2, 1, 0, 3, 3]);
    assert_eq!(
        found.distances(),
        [0.0, 1.0, 3.0, f32::INFINITY, f32::INFINITY]
    );
    let own = index.nearest_self(3).pad_large_k(true).run().unwrap();
    assert_eq!(own.indices(), [1, 2, -1, 2, 0, -1, 1, 0, -1]);
}
