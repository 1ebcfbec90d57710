use super::*;

/// The textbook DBSCAN, which with `min_samples` of 1 is friends-of-friends.
fn expand_clusters(case: &Case, min_samples: usize, weights: &[f64]) -> Vec<i64> {
    let (lists, mut labels, mut count) = (case.lists(case.radius), vec![-1; case.rows()], 0);
    let is_core = |row: usize| {
        let total: f64 = lists[row]
            .iter()
            .map(|other| weights[other.row as usize])
            .sum();
        case.is_shown(row) && total >= min_samples as f64
    };
    for seed in (0..case.rows()).filter(|&row| is_core(row)) {
        let (is_new, mut stack) = (labels[seed] < 0, vec![seed]);
        while let Some(row) = stack.pop() {
            if labels[row] < 0 {
                labels[row] = count;
                stack.extend(
                    lists[row]
                        .iter()
                        .map(|other| other.row as usize)
                        .take(if is_core(row) { usize::MAX } else { 0 }),
                );
            }
        }
        count += i64::from(is_new);
    }
    labels
}

#[test]
fn groups_and_clusters_are_those_of_the_neighbour_lists() {
    for (number, case) in Case::all().iter().enumerate() {
        let (ones, signed) = (vec![1.0; case.rows()], case.weights());
        let positive = Vec::from_iter(signed.iter().map(|weight| weight.abs()));
        let expected = [(1, &ones), (5, &ones), (3, &signed), (4, &positive)]
            .map(|(least, weights)| expand_clusters(case, least, weights));
        for index in case.indexes() {
            let dbscan = |least| case.apply(index.dbscan(case.radius, least));
            let found = [
                case.apply(index.friends_of_friends(case.radius)).run(),
                dbscan(5).run(),
                dbscan(3).weights(&signed).run(),
                dbscan(4).weights(&positive).run(),
            ];
            assert!(found.map(Result::unwrap) == expected, "case {number}");
        }
    }
}

#[test]
fn spanning_trees_are_kruskals() {
    for (number, case) in Case::all().iter().enumerate() {
        let (lists, indexes) = (case.lists(f64::INFINITY), case.indexes());
        for min_samples in [1, 4, 30]
            .into_iter()
            .filter(|&least| least <= lists[0].len())
        {
            let (core, mut all) = (|row: usize| lists[row][min_samples - 1].distance, vec![]);
            for row in (0..case.rows()).filter(|&row| case.is_shown(row)) {
                for other in lists[row].iter().filter(|other| other.row > row as i64) {
                    let length = other.distance.max(core(row)).max(core(other.row as usize));
                    all.push(((length as f32).to_bits(), [row as i64, other.row]));
                }
            }
            all.sort_unstable();
            let mut labels = Vec::from_iter(0..case.rows());
            all.retain(|(_, rows)| {
                let [a, b] = rows.map(|row| labels[row as usize]);
                (a != b)
                    .then(|| {
                        labels
                            .iter_mut()
                            .filter(|label| **label == b)
                            .for_each(|label| *label = a)
                    })
                    .is_some()
            });
            let expected = all
                .into_iter()
                .map(|(length, rows)| (rows, f32::from_bits(length)))
                .unzip();
            for index in &indexes {
                let found = case.apply(index.spanning_tree(min_samples)).run().unwrap();
                assert!(
                    found.into_parts() == expected,
                    "case {number}, min_samples = {min_samples}"
                );
            }
        }
    }
}

#[test]
fn an_index_without_points_has_nothing_to_reduce() {
    let index = Index::builder()
        .skip_invalid(true)
        .build(&[[f32::NAN; 2]])
        .unwrap();
    assert_eq!(index.friends_of_friends(1.0).run().unwrap(), [-1]);
    assert_eq!(index.dbscan(1.0, 1).run().unwrap(), [-1]);
    assert!(index.spanning_tree(1).run().unwrap().edges().is_empty());
    assert_eq!(index.pair_counts(&[0.0, 1.0]).run().unwrap()[0].pairs, 0);
    assert_eq!(index.count_pairs(&index, &[1.0]).run().unwrap()[0].pairs, 0);
    assert_eq!(
        index
            .sum_within(&[[0.0; 2]], 1.0, &[f64::NAN])
            .run()
            .unwrap(),
        [0.0]
    );
}

#[test]
fn hdbscan_treats_equal_points_alike() {
    for seed in 0..60 {
        let random = &mut crate::tests::support::Random(seed);
        let side = 4 + random.below(12);
        let cells = Vec::from_iter((0..300).map(|_| random.below(side * side)));
        let points = Vec::from_iter(
            cells
                .iter()
                .map(|cell| [(cell / side) as f32, (cell % side) as f32]),
        );
        let index = crate::Index::new(&points).unwrap();
        let tree = index.spanning_tree(1 + random.below(15)).run().unwrap();
        let plain = crate::Hdbscan::new(2 + random.below(15));
        let leaf = plain.selection(crate::ClusterSelection::Leaf);
        for settings in [plain, leaf, plain.allow_single_cluster(true)] {
            let (labels, shares) = settings.run(300, tree.edges(), tree.lengths()).unwrap();
            let mut of_cell = vec![None; side * side];
            for (&cell, found) in cells.iter().zip(labels.iter().zip(&shares)) {
                assert_eq!(*of_cell[cell].get_or_insert(found), found, "seed {seed}");
            }
        }
    }
}
