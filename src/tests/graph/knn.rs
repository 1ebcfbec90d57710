//! The k-nearest graph against brute force.

use crate::tests::support::instruction_sets;
use crate::tests::{Random, Scalar, Table};
use crate::{Error, Progress, knn_graph};

fn brute_force<T: Scalar>(points: &Table<T>, labels: &[i64], own: usize) -> Vec<(usize, T)> {
    let key = |row: usize| {
        let pairs = points.row(row).iter().zip(points.row(own));
        pairs.fold(T::of(0.0), |sum, (&a, &b)| (a - b).fused(a - b, sum))
    };
    let others = (0..points.rows()).filter(|&row| row != own && labels[row] == labels[own]);
    let mut found = Vec::from_iter(others.map(|row| (row, key(row))));
    found.sort_by(|a, b| a.1.wide().total_cmp(&b.1.wide()));
    Vec::from_iter(found.into_iter().map(|(row, key)| (row, key.square_root())))
}

fn check<T: Scalar>(seed: u64) {
    let mut random = Random(seed);
    let rows = 1 + random.below(700);
    let sets = 1 + random.below(100);
    let k = 1 + random.below(20);
    // Half of the points are one set, and every other case has ties.
    let label = |_| (random.below(2) * random.below(sets)) as i64 * -3;
    let labels = Vec::from_iter((0..rows).map(label));
    let points = Table::<T>::from_fn(rows, 1 + random.below(6), |_, _| match seed % 2 {
        0 => random.below(4) as f64,
        _ => random.between(-1.0, 1.0),
    });
    let expected = Vec::from_iter((0..rows).map(|row| brute_force(&points, &labels, row)));
    for (threads, cap) in (1..).zip(instruction_sets()) {
        let graph = knn_graph(points.matrix(), k).sets(&labels);
        let found = graph.threads(threads).instruction_set(cap).run().unwrap();
        for (row, all) in expected.iter().enumerate() {
            let list = Vec::from_iter(found.neighbors(row));
            assert_eq!(
                list,
                all[..k.min(all.len())],
                "seed {seed}, {cap}, row {row}"
            );
        }
    }
}

#[test]
fn random_sets_agree_with_brute_force_on_every_instruction_set() {
    for seed in 0..12 {
        check::<f32>(seed);
        check::<f64>(seed);
    }
}

#[test]
fn a_graph_counts_its_queries_and_can_be_cancelled() {
    let progress = Progress::new();
    let graph = knn_graph(&[[0.0], [1.0], [2.0]], 2).sets(&[1, 0, 1]);
    let graph = graph.queries(&[[5.0], [5.0]]).query_sets(&[0, 7]);
    assert_eq!(
        graph.progress(&progress).run().unwrap().indices(),
        [1, -1, -1, -1]
    );
    assert_eq!(progress.queries_done(), 2);
    progress.cancel();
    assert_eq!(graph.progress(&progress).run(), Err(Error::Cancelled));
}
