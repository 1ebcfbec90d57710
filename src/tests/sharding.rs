//! Splits are even, and routing leaves out no shard that holds a neighbour.

use super::support::Random;
use crate::{Index, Matrix, Metric, Radii};

const SHARDS: usize = 13;

fn rows(values: &[f64]) -> Matrix<'_, f64> {
    Matrix::new(values, values.len() / 2, 2).unwrap()
}

/// Values below `scale`, with many ties.
fn values(seed: u64, count: usize, scale: f64) -> Vec<f64> {
    let mut random = Random(seed);
    Vec::from_iter((0..2 * count).map(|_| (1 + random.below(199)) as f64 / 200.0 * scale))
}

fn shards_of(metric: &Metric, points: &[f64]) -> Vec<Index<f64>> {
    let build = |values: &[f64]| Index::builder().metric(metric.clone()).build(rows(values));
    let (empty, numbers) = (
        build(&[]).unwrap(),
        Vec::from_iter(0..points.len() as i64 / 2),
    );
    let splits = (empty.sharding()).choose_splits(rows(points), &numbers, SHARDS);
    let members = empty
        .sharding()
        .divide(rows(points), &splits.unwrap())
        .unwrap();
    Vec::from_iter((0..SHARDS).map(|shard| {
        let own = members.neighbors(shard).0.iter();
        let own = own.flat_map(|&row| &points[2 * row as usize..][..2]);
        build(&Vec::from_iter(own.copied())).unwrap()
    }))
}

#[test]
fn shards_are_even_whatever_the_ties() {
    let zeros = Vec::from_iter((0..2600).map(|slot| [0.0, -0.0, 0.0][slot % 3]));
    for points in [values(1, 1300, 1.0), zeros] {
        let shards = shards_of(&Metric::minkowski(), &points);
        assert!(shards.iter().all(|shard| shard.points() == 100));
    }
}

#[test]
fn a_query_goes_to_every_shard_with_a_neighbour_and_to_few_others() {
    let (open, periodic) = (Metric::minkowski(), Metric::periodic([1.0, 0.0]));
    for (metric, p, scale) in [
        (&open, 2.0, 1.0),
        (&open, 1.0, 1.0),
        (&open, 3.0, 1.0),
        (&open, 2.0, 1e-160),
        (&open, 2.0, 1e160),
        (&periodic, 2.0, 1.0),
        (&periodic, f64::INFINITY, 1.0),
        (&Metric::cosine(), 2.0, 1.0),
        (&Metric::haversine(), 2.0, 1.5),
    ] {
        let (shards, queries) = (
            shards_of(metric, &values(1, 900, scale)),
            values(2, 200, scale),
        );
        let boxes = Vec::from_iter(shards.iter().flat_map(Index::bounds));
        let route = |radii: Radii| {
            shards[0]
                .sharding()
                .p(p)
                .route(rows(&queries), &boxes, radii)
        };
        // The tightest radius that reaches each shard.
        for (number, shard) in shards.iter().enumerate() {
            let found = shard.nearest(rows(&queries), 1).p(p).run().unwrap();
            let lists = route(found.distances().into()).unwrap();
            assert_eq!(lists.neighbors(number).0.len(), 200, "{metric:?}, p = {p}");
        }
        if (1.0..2.0).contains(&scale) {
            let visits = route(1e-5.into()).unwrap().indices().len();
            assert!(visits < 300, "{visits} visits under {metric:?}");
        }
    }
}

#[test]
fn a_query_starts_at_the_nearest_box_that_has_points() {
    let (shards, queries) = (
        shards_of(&Metric::minkowski(), &values(1, 9, 1.0)),
        values(2, 200, 2.0),
    );
    let boxes = Vec::from_iter(shards.iter().flat_map(Index::bounds));
    let homes = shards[0]
        .sharding()
        .route_to_nearest(rows(&queries), &boxes)
        .unwrap();
    let whole = Index::new(rows(&values(1, 9, 1.0))).unwrap();
    assert_eq!(homes.indices().len(), 200);
    // No shard has more than one point, so the nearest box is the nearest point.
    for (number, shard) in shards.iter().enumerate() {
        for &query in homes.neighbors(number).0 {
            let query = rows(&queries[2 * query as usize..][..2]);
            let [ours, best] = [shard, &whole].map(|index| index.nearest(query, 1).run().unwrap());
            assert_eq!(ours.distances(), best.distances());
        }
    }
}
