use super::*;
use crate::{Counter, Error, Index, Kernel};

#[test]
fn sums_within_own_and_several_radii_are_those_of_the_lists() {
    for (number, case) in Case::all().iter().enumerate() {
        let (lists, weights, queries) = (
            case.lists(f64::INFINITY),
            case.weights(),
            case.question.points.matrix(),
        );
        let sum = |row: usize, radius: f64| {
            let within = lists[row]
                .iter()
                .take_while(|other| other.distance <= radius);
            within.fold(0.0, |sum, other| sum + weights[other.row as usize])
        };
        let own = Vec::from_iter(
            (0..case.rows()).map(|row| case.radius * (row % 9) as f64 - f64::from(row % 31 == 7)),
        );
        let several = [5.0 * case.radius, 0.0, f64::INFINITY, case.radius];
        let of_own = Vec::from_iter(
            own.iter()
                .enumerate()
                .map(|(row, &radius)| sum(row, radius)),
        );
        let of_several =
            Vec::from_iter((0..case.rows()).flat_map(|row| several.map(|radius| sum(row, radius))));
        for index in case.indexes() {
            let found = case.apply(index.sum_within(queries, &own, &weights)).run();
            assert!(found.unwrap() == of_own, "case {number}");
            let found = case
                .apply(index.sum_within(&index, &several, &weights))
                .radii_per_query(4)
                .run();
            assert!(found.unwrap() == of_several, "case {number}");
        }
    }
}

#[test]
fn kernel_sums_keep_their_tolerance_near_and_far() {
    let mut random = Random(3);
    let points = Table::<f64>::from_fn(1500, 2, |row, _| random.between(0.0, [1e-4, 1.0][row % 2]));
    let queries = Table::from_fn(100, 2, |row, _| random.between(0.0, [1.0, 300.0][row % 2]));
    let weights = Vec::from_iter((0..1500).map(|row| (row % 5) as f64));
    let question = Question::new(points, queries);
    let lists = oracle::within(&question, |_| f64::INFINITY);
    type Log = fn(f64) -> f64;
    let log_kernels: [(Kernel, Log); 6] = [
        (Kernel::Gaussian, |x| -x * x / 2.0),
        (Kernel::Exponential, |x| -x),
        (Kernel::Tophat, |x| f64::from(x < 1.0).ln()),
        (Kernel::Epanechnikov, |x| (1.0 - x * x).max(0.0).ln()),
        (Kernel::Linear, |x| (1.0 - x).max(0.0).ln()),
        (Kernel::Cosine, |x| {
            (f64::from(x < 1.0) * (x.min(1.0) * std::f64::consts::FRAC_PI_2).cos()).ln()
        }),
    ];
    for instruction_set in instruction_sets().into_iter().map(Some) {
        let index = question.index(&crate::Options {
            instruction_set,
            ..cpu()
        });
        for ((kernel, log_kernel), (rtol, atol)) in log_kernels.into_iter().flat_map(|kernel| {
            [(0.0, 0.0), (1e-6, 0.0), (0.05, 0.0), (0.0, 0.5)].map(|tolerance| (kernel, tolerance))
        }) {
            let query = index
                .kernel_sum(question.asking().matrix(), kernel, 0.1)
                .weights(&weights);
            for (found, list) in query
                .tolerance(rtol, atol)
                .run()
                .unwrap()
                .into_iter()
                .zip(&lists)
            {
                let logs = list.iter().map(|other| {
                    weights[other.row as usize].ln() + log_kernel(other.distance / 0.1)
                });
                let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
                let expected = largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln();
                let allowed = rtol + (atol.ln() - expected).exp() + 1e-11 + 1e-14 * expected.abs();
                let is_right = (found.is_finite() && (found - expected).exp_m1().abs() <= allowed)
                    || (found == largest && largest.is_infinite());
                assert!(
                    is_right,
                    "{kernel:?}, {rtol}, {atol}: {found} for {expected}"
                );
            }
        }
    }
}

#[test]
fn bad_weights_and_queries_are_named_by_row() {
    let index = Index::new(&[[0.0], [1.0], [2.0]]).unwrap();
    let named = |error: Error| (error.array().unwrap(), error.row().unwrap());
    let (nan, negative) = ([1.0, f64::NAN, 1.0], [1.0, 1.0, -1.0]);
    assert_eq!(
        named(index.sum_within(&[[0.0]], 1.0, &nan).run().unwrap_err()),
        ("weights", 1)
    );
    assert_eq!(
        named(index.dbscan(1.0, 1).weights(&nan).run().unwrap_err()),
        ("weights", 1)
    );
    let density = index.kernel_sum(&[[0.0], [f64::NAN]], Kernel::Linear, 1.0);
    assert_eq!(
        named(density.weights(&negative).run().unwrap_err()),
        ("weights", 2)
    );
    assert_eq!(named(density.run().unwrap_err()), ("queries", 1));
    assert_eq!(
        density.pad_invalid(true).run().unwrap(),
        [0.0, f64::NEG_INFINITY]
    );
}

/// Few queries meet the mask in the index's own tree, and many get a tree of the rest.
#[test]
fn a_mask_in_a_join_gives_the_answer_of_the_other_points() {
    let mut random = Random(8);
    let mut point = || [(); 3].map(|()| random.between(0.0, 1.0));
    let points = Vec::from_iter((0..6000).map(|_| point()));
    let all_queries = Vec::from_iter((0..400).map(|_| point()));
    let index = Index::new(&points).unwrap();
    let masks: [&dyn Fn(usize) -> bool; 3] = [&|row| row == 77, &|row| row % 3 == 0, &|row| {
        points[row][0] < 0.6
    }];
    for (is_masked, count) in masks.into_iter().flat_map(|mask| [(mask, 3), (mask, 400)]) {
        let queries = &all_queries[..count];
        let mask = Vec::from_iter((0..points.len()).map(is_masked));
        let shown = Vec::from_iter((0..points.len()).filter(|&row| !mask[row]));
        let rest = Index::new(&Vec::from_iter(shown.iter().map(|&row| points[row]))).unwrap();
        let weight = |row: usize| {
            if mask[row] {
                f64::NAN
            } else {
                (row % 7) as f64
            }
        };
        let weights = Vec::from_iter((0..points.len()).map(weight));
        let rest_weights = Vec::from_iter(shown.iter().copied().map(weight));

        let sums = index.sum_within(queries, 0.7, &weights).mask(&mask).run();
        assert_eq!(sums, rest.sum_within(queries, 0.7, &rest_weights).run());
        let radii = [0.1, 0.5, 2.0];
        let pairs = index.count_pairs(queries, &radii).mask(&mask);
        assert_eq!(pairs.run(), rest.count_pairs(queries, &radii).run());
        let expected = rest
            .count_pairs(queries, &radii)
            .point_weights(&rest_weights)
            .run();
        assert_eq!(pairs.point_weights(&weights).run(), expected);

        let other = Index::new(queries).unwrap();
        let (edges, pis) = ([0.0, 0.3, 2.0], [0.0, 0.2, 2.0]);
        let binned = index
            .pair_counts(&edges)
            .with(&other)
            .pi_bins(&pis)
            .mask(&mask)
            .run();
        assert_eq!(
            binned,
            rest.pair_counts(&edges).with(&other).pi_bins(&pis).run()
        );

        let logs = index
            .kernel_sum(queries, Kernel::Gaussian, 0.01)
            .weights(&weights);
        let expected = rest
            .kernel_sum(queries, Kernel::Gaussian, 0.01)
            .weights(&rest_weights);
        for (ours, theirs) in logs
            .mask(&mask)
            .run()
            .unwrap()
            .iter()
            .zip(expected.run().unwrap())
        {
            assert!((ours - theirs).abs() <= 1e-11 * theirs.abs().max(1.0));
        }
    }
}

#[test]
fn one_masked_point_costs_a_query_few_more_distances() {
    let mut random = Random(9);
    let points = Vec::from_iter((0..50_000).map(|_| [(); 3].map(|()| random.between(0.0, 1.0))));
    let (index, weights) = (Index::new(&points).unwrap(), vec![1.0; points.len()]);
    let mut mask = vec![false; points.len()];
    mask[5] = true;
    let query = index.sum_within(&[[0.5; 3]], 5.0, &weights).mask(&mask);
    assert_eq!(query.run().unwrap(), [49_999.0]);
    // A tree of the other points would be added whole, with none.
    assert_eq!(index.stats().get(Counter::DistancesComputed), 32);
}
