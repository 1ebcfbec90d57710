use super::*;
use crate::{LineOfSight, PairBin};

fn bin_of(edges: &[f64], value: f64) -> Option<usize> {
    edges
        .windows(2)
        .position(|pair| (pair[0]..pair[1]).contains(&value))
}

/// The pairs and their weight in each bin. `bin` takes both rows and their distance.
fn tally(
    case: &Case,
    is_cross: bool,
    bins: usize,
    bin: impl Fn(usize, usize, f64) -> Option<usize>,
) -> Vec<(u64, f64)> {
    let (weights, mut totals) = (case.weights(), vec![(0, 0.0); bins]);
    for (row, list) in case.lists(8.0 * case.radius + 1e-30).iter().enumerate() {
        for (other, distance) in list
            .iter()
            .map(|other| (other.row as usize, other.distance))
        {
            let counts = is_cross || (case.is_shown(row) && row < other);
            if let Some(bin) = bin(row, other, distance).filter(|_| counts) {
                totals[bin] = (
                    totals[bin].0 + 1,
                    totals[bin].1 + weights[row] * weights[other],
                );
            }
        }
    }
    totals
}

fn plain(bins: Vec<PairBin>) -> Vec<(u64, f64)> {
    bins.iter().map(|bin| (bin.pairs, bin.weight)).collect()
}

#[test]
fn pairs_fall_in_half_open_bins() {
    for (number, case) in Case::all()
        .iter()
        .enumerate()
        .filter(|(_, case)| case.radius > 0.0)
    {
        let (weights, indexes) = (case.weights(), case.indexes());
        for (steps, is_cross) in [(0..5, false), (1..5, true), (0..80, false)] {
            let step = 4.0 * case.radius / (steps.end - 1) as f64;
            let edges = Vec::from_iter(steps.map(|edge| edge as f64 * step));
            let expected = tally(case, is_cross, edges.len() - 1, |_, _, distance| {
                bin_of(&edges, distance)
            });
            for index in &indexes {
                let (mut counted, mut weighted) = (
                    case.apply(index.pair_counts(&edges)),
                    case.apply(index.pair_counts(&edges)).weights(&weights),
                );
                if is_cross {
                    (counted, weighted) = (
                        counted.with(index),
                        weighted.with(index).other_weights(&weights),
                    );
                }
                assert_eq!(plain(weighted.run().unwrap()), expected, "case {number}");
                let counts = counted.run().unwrap().into_iter().map(|bin| bin.pairs);
                assert!(counts.eq(expected.iter().map(|bin| bin.0)), "case {number}");
            }
        }
    }
}

/// The contract's (rp, pi) or (s, mu) of two rows.
fn across_and_along(
    case: &Case,
    rows: [usize; 2],
    s: f64,
    is_mu: bool,
    sight: LineOfSight,
) -> [f64; 2] {
    let ([a, b], metric) = (
        rows.map(|row| case.question.points.row(row)),
        &case.question.metric,
    );
    if sight == LineOfSight::LastColumn {
        let last = a.len() - 1;
        let pi = metric.difference(last, a[last], b[last]);
        let rp: f32 = metric
            .wide_key(a[..last].iter().copied(), b)
            .distance(metric.ruler());
        return if is_mu {
            [s, if s > 0.0 { (pi / s as f32).into() } else { 0.0 }]
        } else {
            [rp.into(), pi.into()]
        };
    }
    let sum = |term: fn(f64, f64) -> f64| {
        a.iter()
            .zip(b)
            .map(|(&a, &b)| term(a.into(), b.into()))
            .sum::<f64>()
    };
    let (squared, length) = (
        sum(|a, b| (a - b) * (a - b)),
        sum(|a, b| (a + b) * (a + b)).sqrt(),
    );
    let pi = if length > 0.0 {
        sum(|a, b| (a - b) * (a + b)).abs() / length
    } else {
        0.0
    };
    let rounded = |value: f64| f64::from(value as f32);
    match is_mu {
        true => [
            s,
            if s > 0.0 {
                rounded((pi / squared.sqrt()).min(1.0))
            } else {
                0.0
            },
        ],
        false => [(squared - pi * pi).max(0.0).sqrt(), pi].map(rounded),
    }
}

#[test]
fn pairs_are_binned_across_and_along_a_line_of_sight() {
    let cases = Case::all();
    for (number, case) in cases
        .iter()
        .enumerate()
        .filter(|(_, case)| case.question.p == 2.0)
    {
        let (weights, indexes) = (case.weights(), case.indexes());
        for (is_mu, sight) in [false, true].into_iter().flat_map(|is_mu| {
            [LineOfSight::LastColumn, LineOfSight::Midpoint].map(|sight| (is_mu, sight))
        }) {
            let firsts = [0.0, 0.71, 1.53, 2.91].map(|edge| edge * case.radius);
            let seconds = [0.0, 0.13, 0.53, 0.87, 1.01]
                .map(|edge| edge * if is_mu { 1.0 } else { 4.0 * case.radius });
            let count = |index: &Index<f32>| {
                let query = case
                    .apply(index.pair_counts(&firsts))
                    .weights(&weights)
                    .line_of_sight(sight);
                if is_mu {
                    query.mu_bins(&seconds)
                } else {
                    query.pi_bins(&seconds)
                }
                .run()
                .map(plain)
            };
            let has_walls = !case.question.metric.box_sides().is_empty();
            if has_walls && sight == LineOfSight::Midpoint {
                assert!(matches!(
                    count(&indexes[0]),
                    Err(crate::Error::Argument { .. })
                ));
                continue;
            }
            let expected = tally(case, false, 12, |row, other, s| {
                let [first, second] = across_and_along(case, [row, other], s, is_mu, sight);
                Some(4 * bin_of(&firsts, first)? + bin_of(&seconds, second)?)
            });
            for index in &indexes {
                assert_eq!(
                    count(index).unwrap(),
                    expected,
                    "case {number}, {is_mu}, {sight:?}"
                );
            }
        }
    }
}

#[test]
fn values_on_many_even_or_uneven_edges_fall_in_the_bin_above() {
    let (cases, sight) = (Case::all(), LineOfSight::LastColumn);
    for case in [&cases[1], &cases[5]] {
        let (weights, indexes) = (case.weights(), case.indexes());
        let firsts = [0.0, 1.0, 2.0].map(|edge| edge * case.radius);
        for (is_mu, power, bins) in [(false, 1, 6), (false, 2, 90), (true, 1, 100), (true, 2, 5)] {
            let top = if is_mu { 1.0 } else { case.radius };
            let edge = |edge: usize| top * (edge as f64 / bins as f64).powi(power);
            let seconds = Vec::from_iter((0..=bins).map(edge));
            let expected = tally(case, false, 2 * bins, |row, other, s| {
                let [first, second] = across_and_along(case, [row, other], s, is_mu, sight);
                let is_parallel = is_mu && second == 1.0;
                let second = bin_of(&seconds, second).or(is_parallel.then_some(bins - 1));
                Some(bins * bin_of(&firsts, first)? + second?)
            });
            for index in &indexes {
                let query = case.apply(index.pair_counts(&firsts)).weights(&weights);
                let query = if is_mu {
                    query.mu_bins(&seconds)
                } else {
                    query.pi_bins(&seconds)
                };
                assert_eq!(plain(query.run().unwrap()), expected, "{is_mu}, {bins}");
            }
        }
    }
}

#[test]
fn a_tiny_rp_counts_beside_an_ordinary_pi() {
    let index = Index::new(&[[0f32, 1.0], [1e-30, 2.0], [0.0, 3.0]]).unwrap();
    let bins = index
        .pair_counts(&[0.0, 1e-31, 1e-29, 1.0])
        .pi_bins(&[0.0, 9.0])
        .run();
    assert_eq!(plain(bins.unwrap()), [(1, 1.0), (2, 2.0), (0, 0.0)]);
}

#[test]
fn the_pairs_of_two_trees_are_listed_by_row() {
    for (number, case) in Case::all().into_iter().enumerate() {
        let case = Case {
            question: Question {
                mask: None,
                ..case.question
            },
            ..case
        };
        let indexes = case.indexes();
        for radius in [case.radius, 9.0 * case.radius] {
            let mut lists = case.lists(radius);
            lists
                .iter_mut()
                .for_each(|list| list.sort_by_key(|other| other.row));
            for index in &indexes {
                let own = index.within_self(radius);
                let queries = [index.within(index, radius), own, own.pairs_once(true)];
                for (kind, query) in queries.into_iter().enumerate() {
                    let found = case.apply(query).by_row(true).run().unwrap();
                    for (row, list) in (0..).zip(&lists) {
                        let counts =
                            |other: &&Neighbor| [true, other.row != row, other.row > row][kind];
                        let expected = list
                            .iter()
                            .filter(counts)
                            .map(|other| (other.row, other.distance as f32));
                        let (rows, distances) = found.neighbors(row as usize);
                        let pairs = rows.iter().copied().zip(distances.unwrap().iter().copied());
                        assert!(pairs.eq(expected), "case {number}, kind {kind}, row {row}");
                    }
                }
            }
        }
    }
}

#[test]
fn weighted_counts_do_not_depend_on_the_threads() {
    let points = Random(1).table::<f32>(6000, 3);
    let weights = Random(2).table::<f64>(6000, 1).values;
    let index = Index::new(points.matrix()).unwrap();
    let query = index.pair_counts(&[0.0, 0.05, 0.2]).weights(&weights);
    assert_eq!(query.threads(1).run(), query.threads(3).run());
}

#[test]
fn negative_edges_of_pi_and_mu_are_refused() {
    let index = Index::new(&[[0.0, 1.0], [0.0, 2.0]]).unwrap();
    let (query, edges) = (index.pair_counts(&[0.0, 9.0]), [-1.0, 0.0, 1.0]);
    for (query, name) in [(query.pi_bins(&edges), "pi"), (query.mu_bins(&edges), "mu")] {
        let message = query.run().unwrap_err().to_string();
        assert!(
            message.contains(&format!("{name} bins must be at least 0")),
            "{message}"
        );
    }
    let from_negative_zero = query.mu_bins(&[-0.0, 1.0]).run();
    assert_eq!(plain(from_negative_zero.unwrap()), [(1, 1.0)]);
}

#[test]
fn every_weighted_search_refuses_a_weight_that_is_not_finite() {
    let points = [[f64::NAN], [1.0], [2.0]];
    let index = Index::builder().skip_invalid(true).build(&points).unwrap();
    let radii = [0.0, 9.0];
    for bad in [f64::NAN, f64::INFINITY] {
        // A row that is left out may have any weight.
        let weights = [bad, 1.0, bad];
        let of_rows = index.count_pairs(&points, &radii).pad_invalid(true);
        let (of_index, binned) = (index.count_pairs(&index, &radii), index.pair_counts(&radii));
        let kernel_sum = index.kernel_sum(&[[1.0]], crate::Kernel::Gaussian, 1.0);
        for error in [
            of_rows.query_weights(&weights).run().err(),
            of_index.query_weights(&weights).run().err(),
            of_index.point_weights(&weights).run().err(),
            binned.weights(&weights).run().err(),
            binned.with(&index).other_weights(&weights).run().err(),
            index.sum_within(&[[1.0]], 1.0, &weights).run().err(),
            index.dbscan(1.0, 2).weights(&weights).run().err(),
            kernel_sum.weights(&weights).run().err(),
        ] {
            let (array, row) = ("weights", 2);
            assert_eq!(error, Some(crate::Error::NotFinite { array, row }));
        }
    }
}
