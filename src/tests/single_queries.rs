//! The paths for one query at a time give what a batch does.

use proptest::sample::select;

use super::metrics::{exact_metrics, pose};
use super::support::*;
use crate::{Counter, Index, Options, RadiusNeighbors, Result};

fn ask_one<T: Scalar>(index: &Index<T>, query: &[T], k: usize) -> Result<Vec<Neighbor>> {
    let (mut distances, mut rows) = (vec![T::of(f64::NAN); k], vec![i64::MIN; k]);
    index.query_one(query, &mut distances, &mut rows)?;
    Ok(Neighbor::list(&rows, &distances))
}

fn check_each_query<T: Scalar>(question: Question<T>, k: usize) {
    let queries = Some(question.asking().clone());
    let question = Question {
        queries,
        p: 2.0,
        mask: None,
        ..question
    };
    let expected = oracle::nearest(&question, &NearestOptions::new(k));
    for options in Engine::Cpu.variants() {
        let index = question.index(&options);
        for (row, expected) in expected.iter().enumerate() {
            let found = ask_one(&index, question.asking().row(row), k);
            assert_eq!(
                found.as_ref().ok(),
                expected.as_ref().ok(),
                "query {row}, {options:?}"
            );
        }
    }
}

#[test]
fn query_one_matches_the_oracle() {
    let distortions = [&Distortion::IN_RANGE[..], &Distortion::AT_THE_EDGE].concat();
    let cases = || {
        let data = Dataset::any(&distortions, 2..=3000, 1..=30, &[1, 2, 3, 3, 5, 17]);
        (data, select(&[1, 1, 2, 5, 12, 25, 32, 33][..]))
    };
    for_all(60, 1, cases(), |(data, k)| {
        check_each_query(data.question::<f32>(), k.min(data.points))
    });
    for_all(40, 2, cases(), |(data, k)| {
        check_each_query(data.question::<f64>(), k.min(data.points))
    });
}

#[test]
fn query_one_wraps_in_a_periodic_box() {
    for_all(20, 3, exact_metrics(), |(data, ..)| {
        check_each_query(pose::<f32>((data, 2.0, true)), 2)
    });
}

#[test]
fn query_one_refuses_what_a_batch_refuses() {
    let index = Index::builder()
        .options(cpu())
        .build(&[[0.0, 0.0], [1.0, 0.0]])
        .unwrap();
    for (query, k) in [
        (&[f64::NAN, 0.0][..], 1),
        (&[0.0], 1),
        (&[], 1),
        (&[0.0, 0.0], 3),
        (&[0.0, 0.0], 0),
    ] {
        let batch = index.nearest(crate::Matrix::new(query, 1, query.len()).unwrap(), k);
        assert_eq!(
            ask_one(&index, query, k).unwrap_err(),
            batch.run().unwrap_err()
        );
    }
    let unequal = index.query_one(&[0.0, 0.0], &mut [0.0; 2], &mut [0; 1]);
    assert!(
        unequal
            .unwrap_err()
            .to_string()
            .contains("expected 2, received 1")
    );
    ask_one(&index, &[0.5, 0.5], 1).unwrap();
    assert_eq!(index.stats.get(Counter::Queries), 1);
}

#[test]
fn a_reused_result_holds_only_the_latest_lists() {
    let mut random = Random(1);
    let index = Question::<f32>::own(random.table(3000, 2)).index(&Options {
        threads: 2,
        ..cpu()
    });
    let mut found = RadiusNeighbors::default();
    for (rows, radius, distances) in [
        (1, 0.05, true),
        (900, 0.1, true),
        (3, 0.02, false),
        (0, 1.0, true),
        (2, 0.3, true),
    ] {
        let queries = random.table(rows, 2);
        let query = index.within(queries.matrix(), radius).distances(distances);
        query.list_into(&mut found).unwrap();
        let fresh = query.run().unwrap();
        assert_eq!(found.offsets(), fresh.offsets());
        assert_eq!(
            (found.indices(), found.distances()),
            (fresh.indices(), fresh.distances())
        );
    }
    assert!(
        index
            .within(&[[f32::NAN, 0.0]], 1.0)
            .list_into(&mut found)
            .is_err()
    );
    assert_eq!((found.offsets(), found.indices()), (&[0][..], &[][..]));
}

/// Short lists are ranked by the leading bits of their keys, which here are all the same.
#[test]
fn keys_that_differ_in_their_last_bits_are_listed_in_order() {
    let order = Random(2).permutation(100);
    let points = Table::<f64>::from_fn(100, 1, |row, _| 1.0 + (order[row] / 2) as f64 * 1e-15);
    let question = Question::new(points, Table::new(1, &[0.0]));
    let index = question.index(&cpu());
    let found = index.ask_within(&question.request(), 2.0.into(), Listing::default());
    assert_same(&found.unwrap(), &oracle::within(&question, |_| 2.0), &cpu());
}
