//! Attacks the sum over several parts, and checks which queries share a grid.

use fearless_simd::Simd;

use super::fitting::{Fit, Survey};
use super::wide_filter::{Visit, WideFilter};
use crate::cpu::codes::PAIRS;
use crate::metric::Metric;
use crate::support::float::{NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::progress::Progress;
use crate::support::simd::{Token, dispatch};
use crate::tests::support::{Random, instruction_sets};
use crate::tree::{BuildParameters, KdTree, LEAF, TreeView};

fn tree_of(points: &[f32], columns: usize) -> KdTree<f32> {
    let parameters = BuildParameters {
        top_depth: 0,
        splitting: Default::default(),
        threads: 1,
        token: Token::best(None),
        progress: &Progress::default(),
    };
    let points = Matrix::new(points, points.len() / columns, columns).unwrap();
    KdTree::build(points.into(), Metric::default(), parameters).unwrap()
}

/// The pairs that are found on the grid of the integers, each as its query and its lane.
fn sift<S: Simd>(
    simd: S,
    tree: &TreeView<f32>,
    queries: &[f32],
    query_keys: [f32; LEAF],
    point_keys: Option<&[f32; LEAF]>,
) -> Vec<(u32, u32)> {
    let mut filter = WideFilter::new(LEAF, tree.columns).unwrap();
    let thresholds = query_keys.map(|key| key.candidate(NO_ROW));
    let origin = vec![0.0; tree.columns];
    filter.begin(Survey::new(1, |_| &origin, tree));
    filter.update(simd, queries, thresholds.into_iter());
    let (scale, form) = (1.0, PAIRS);
    filter.use_grid(simd, queries, Fit { scale, form });
    filter.update(simd, queries, thresholds.into_iter());
    let visit = Visit {
        tree,
        leaf: 0,
        next: 0,
        point_keys,
    };
    filter.sift(simd, queries, visit);
    Vec::from_iter(filter.found().iter().map(|pair| (pair.query, pair.lane)))
}

/// In every column a point and the query round away from each other, and each pair is at exactly its key.
#[test]
fn no_pair_is_lost_in_a_sum_of_parts() {
    let mut random = Random(7);
    for columns in [127, 128, 129, 256, 257, 512, 513, 1025, 2100] {
        let signs = Vec::from_iter((0..columns).map(|_| random.sign() as f32));
        let codes = Vec::from_iter((0..columns).map(|_| random.below(61) as f32 - 30.0));
        let row = |steps: f32| {
            codes
                .iter()
                .zip(&signs)
                .map(move |(code, sign)| code + sign * steps)
        };
        let query = Vec::from_iter(row(0.499));
        let points = Vec::from_iter((1..=LEAF).flat_map(|apart| row(apart as f32 - 0.499)));
        let tree = tree_of(&points, columns);
        let tree = tree.view();
        let keys: [f32; LEAF] = std::array::from_fn(|lane| {
            let differences = tree.point(lane).zip(&query).map(|(p, q)| p - q);
            differences.fold(0.0, |sum, difference| difference.mul_add(difference, sum))
        });
        let queries = query.repeat(LEAF);
        for set in instruction_sets() {
            for (query_keys, point_keys) in [(keys, None), ([0.0; LEAF], Some(&keys))] {
                let found = dispatch!(Token::best(Some(set)), simd => {
                    sift(simd, &tree, &queries, query_keys, point_keys)
                });
                let is_found = |lane| found.contains(&(lane, lane));
                assert!((0..LEAF as u32).all(is_found), "{columns} columns, {set}");
            }
        }
    }
}

#[test]
fn only_rows_far_beyond_the_others_are_outliers() {
    let (columns, mut random) = (40, Random(8));
    let mut values = Vec::from_iter((0..500 * columns).map(|_| random.below(1000) as f32));
    // Even if most rows have a fill value, the others get a grid that tells them apart.
    for (number, row) in values.chunks_mut(columns).enumerate() {
        if number % 3 > 0 {
            row[random.below(columns)] = -99_999.0;
        }
    }
    let row = |number: usize| &values[number * columns..][..columns];
    let survey = Survey::new(500, row, &tree_of(&values, columns).view());
    assert!((0..500).all(|number| survey.is_outlier(row(number)) == (number % 3 > 0)));
}
