//! Matches, against every pair that the radius search lists for an infinite radius.

use std::collections::HashSet;

use super::support::Random;
use crate::{Counter, Error, Find, Float, Index, Matches, Metric, Progress, Radii};

const FINDS: [Find; 4] = [Find::Best, Find::All, Find::Mutual, Find::Unique];
const MICROARCSECOND: f64 = 1e-6;

/// (left row, separation, right row), which sorts as a result does.
type Pair = (usize, f64, usize);

fn pairs_of<T: Float>(matches: &Matches<T>) -> Vec<Pair> {
    matches
        .iter()
        .map(|(left, right, x)| (left, x.widen(), right))
        .collect()
}

/// The definitions, applied to all pairs within the radius.
fn chosen(mut pairs: Vec<Pair>, find: Find) -> Vec<Pair> {
    pairs.sort_by(|a, b| (a.1, a.0, a.2).partial_cmp(&(b.1, b.0, b.2)).unwrap());
    let (mut lefts, mut rights) = (HashSet::new(), HashSet::new());
    pairs.retain(|&(left, _, right)| match find {
        Find::All => true,
        Find::Best => lefts.insert(left),
        Find::Mutual => lefts.insert(left) & rights.insert(right),
        Find::Unique => {
            !lefts.contains(&left)
                && !rights.contains(&right)
                && lefts.insert(left)
                && rights.insert(right)
        }
    });
    pairs.sort_by(|a, b| a.partial_cmp(b).unwrap());
    pairs
}

/// Steps of a tenth give copies, exact ties, and different keys with one root.
fn grid<T: Float>(random: &mut Random, rows: usize, side: usize) -> Vec<[T; 2]> {
    let mut coordinate = || match random.below(40) {
        0 => T::NOT_A_NUMBER,
        _ => T::narrow(random.below(side) as f64 * 0.1),
    };
    (0..rows).map(|_| [coordinate(), coordinate()]).collect()
}

fn check_grid<T: Float>(seed: u64) {
    let random = &mut Random(seed);
    let (side, sizes) = ([4, 12, 40][random.below(3)], [0, 1, 2, 60, 150, 150]);
    let [left, right] = [(); 2].map(|()| {
        let rows = sizes[random.below(sizes.len())];
        grid::<T>(random, rows, side)
    });
    let metric = [
        Metric::minkowski(),
        Metric::periodic([side as f64 * 0.1, 0.0]),
    ];
    let builder = Index::builder().metric(metric[random.below(2)].clone());
    let index = builder.skip_invalid(true).build(&right).unwrap();
    let (p, mask) = ([2.0, 2.0, 1.0][random.below(3)], random.mask(right.len()));
    let every = index.within(&left, f64::INFINITY).pad_invalid(true);
    let every = every.p(p).mask_bytes(&mask).run().unwrap();
    let mut radii = |rows| -> Vec<f64> {
        let choices = [0.0, 0.05, 0.1, 0.1, 0.2, 0.2, 0.3, f64::NAN, 5.0];
        (0..rows)
            .map(|_| choices[random.below(choices.len())])
            .collect()
    };
    let (own_left, own_right) = (radii(left.len()), radii(right.len()));

    let check = |query: crate::Query<T, crate::Match>, radius: &dyn Fn(usize, usize) -> f64| {
        let mut within = vec![];
        for a in 0..left.len() {
            let (rows, distances) = every.neighbors(a);
            let pairs = rows
                .iter()
                .zip(distances.unwrap())
                .map(|(&b, x)| (a, x.widen(), b as usize));
            within.extend(pairs.filter(|&(_, x, b)| x <= radius(a, b)));
        }
        for find in FINDS {
            let found = query.p(p).mask_bytes(&mask).find(find).run().unwrap();
            assert_eq!(
                pairs_of(&found),
                chosen(within.clone(), find),
                "{seed} {find:?}"
            );
        }
    };
    for radius in [0.0, 0.1, 0.25, f64::INFINITY] {
        check(index.matches(&left, radius), &|_, _| radius);
    }
    check(index.matches(&left, 0.1).right_radii(0.2), &|_, _| {
        0.1 + 0.2
    });
    check(index.matches(&left, &own_left).right_radii(0.1), &|a, _| {
        own_left[a] + 0.1
    });
    check(
        index.matches(&left, 0.1).right_radii(&own_right),
        &|_, b| 0.1 + own_right[b],
    );
    let both = index.matches(&left, &own_left).right_radii(&own_right);
    check(both, &|a, b| own_left[a] + own_right[b]);
}

#[test]
fn every_mode_follows_its_definition() {
    for seed in 0..40 {
        check_grid::<f32>(seed);
        check_grid::<f64>(1000 + seed);
    }
}

#[test]
fn the_lowest_row_wins_among_keys_that_share_a_root() {
    // The keys are 1 + 2^-52, 1 and 1, and each root is 1.
    let (one, three) = (
        [[0.0, 0.0]],
        [[1.0, 2f64.powi(-26)], [1.0, 0.0], [0.0, 1.0]],
    );
    let index = Index::new(&three).unwrap();
    assert_eq!(index.nearest(&one, 2).run().unwrap().indices(), [1, 2]);
    assert_eq!(
        pairs_of(&index.matches(&one, 1.0).run().unwrap()),
        [(0, 1.0, 0)]
    );
}

#[test]
fn separations_on_the_sky() {
    let step = 2f64.powi(-20);
    for (a, b, degrees) in [
        ([360.0 - step, 0.0], [step, 0.0], 2.0 * step),
        ([-step, 0.0], [3600.0 + step, 0.0], 2.0 * step),
        ([10.0, 90.0 - step], [190.0, 90.0 - step], 2.0 * step),
        ([10.0, -90.0], [77.0, step - 90.0], step),
        ([123.0, -30.0], [123.0, 45.0], 75.0),
        ([0.0, 0.0], [179.0, 0.0], 179.0),
    ] {
        let (index, left) = (Index::builder().build_sky(&[b]).unwrap(), [a]);
        let found = index
            .matches_sky(&left, f64::INFINITY)
            .run()
            .unwrap()
            .separations()[0];
        assert!(
            (found - 3600.0 * degrees).abs() < MICROARCSECOND,
            "{a:?} {b:?} {found}"
        );
        for find in FINDS {
            let count = |radii: Radii| {
                let query = index.matches_sky(&left, radii).find(find);
                query.run().unwrap().len()
            };
            for (radius, pairs) in [(found, 1), (found.next_down(), 0)] {
                assert_eq!(count(Radii::Shared(radius)), pairs);
                assert_eq!(count(Radii::Each(&[radius])), pairs);
            }
        }
    }
}

#[test]
fn one_position_has_many_names_and_a_missing_one_matches_nothing() {
    let beyond = 90f64.next_up();
    let right = [
        [0.0, beyond],
        [f64::INFINITY, 90.0],
        [1.0, 90.0],
        [0.0, 5.0],
    ];
    let left = [
        [200.0, 90.0],
        [0.0, -beyond],
        [360.0, 5.0],
        [f64::NAN, 90.0],
        [-720.0, 5.0],
    ];
    let index = Index::builder().build_sky(&right).unwrap();
    assert_eq!(index.skipped_rows(), [0, 1]);
    let found = index.matches_sky(&left, 0.0).find(Find::All).run().unwrap();
    assert_eq!(pairs_of(&found), [(0, 0.0, 2), (2, 0.0, 3), (4, 0.0, 3)]);
}

#[test]
fn one_huge_radius_does_not_widen_the_other_searches() {
    let rows: Vec<_> = (0..100_000).map(|row| [f64::from(row)]).collect();
    let (index, mut radii) = (Index::new(&rows).unwrap(), vec![0.25; rows.len()]);
    // Listing the pairs within this radius of every row would take 160 GB.
    radii[7] = 1e6;
    let query = index
        .matches(&rows, 0.25)
        .right_radii(&radii)
        .find(Find::All);
    assert_eq!(query.run().unwrap().len(), 2 * rows.len() - 1);
}

#[test]
fn best_and_mutual_measure_few_pairs_with_any_radii() {
    const ROWS: usize = 4000;
    let random = &mut Random(1);
    let [left, right] = [(); 2].map(|()| grid::<f32>(random, ROWS, 1000));
    let index = Index::builder().skip_invalid(true).build(&right).unwrap();
    let [zeros, huge, mut one_huge] = [0.0, f64::INFINITY, 0.1].map(|radius| vec![radius; ROWS]);
    one_huge[7] = 1e6;
    let varied = Vec::from_iter((0..ROWS).map(|_| random.below(1000) as f64));
    let kinds = [&zeros, &huge, &one_huge, &varied];
    for (case, find) in (0..16).flat_map(|case| [(case, Find::Best), (case, Find::Mutual)]) {
        let before = index.stats().get(Counter::DistancesComputed);
        let query = index
            .matches(&left, kinds[case / 4])
            .right_radii(kinds[case % 4]);
        assert!(!query.find(find).run().unwrap().is_empty());
        let measured = index.stats().get(Counter::DistancesComputed) - before;
        assert!(measured < 400 * ROWS as u64, "{case} {find:?}: {measured}");
    }
}

#[test]
fn own_radii_hold_under_each_formula_and_beyond_the_range_of_keys() {
    let random = &mut Random(2);
    for (metric, p, unit) in [
        (Metric::cosine(), 2.0, 1.0),
        (Metric::haversine(), 2.0, 1.0),
        (Metric::minkowski(), 3.0, 1.0),
        (Metric::minkowski(), f64::INFINITY, 1.0),
        (Metric::minkowski(), 2.0, 1e-200),
        (Metric::minkowski(), 2.0, 1e200),
    ] {
        let [left, right] = [(); 2].map(|()| {
            let points = grid::<f64>(random, 100, 30).into_iter();
            Vec::from_iter(points.map(|point| point.map(|x| (x - 1.5) * unit)))
        });
        let [ours, theirs] = [(); 2].map(|()| {
            Vec::from_iter((0..100).map(|_| 3.0 * unit * 0.25f64.powi(random.below(12) as i32)))
        });
        let builder = Index::builder().metric(metric).skip_invalid(true);
        let index = builder.build(&right).unwrap();
        let query = index.matches(&left, &ours).right_radii(&theirs).p(p);
        let found = |find| pairs_of(&query.find(find).run().unwrap());
        for find in [Find::Best, Find::Mutual] {
            assert_eq!(found(find), chosen(found(Find::All), find), "{p} {unit}");
        }
    }
}

#[test]
fn bad_arguments_are_named() {
    let (index, left) = (
        Index::new(&[[0.0, 0.0], [1.0, 1.0]]).unwrap(),
        [[0.0, f64::NAN]],
    );
    let progress = Progress::default();
    progress.cancel();
    for (query, cause) in [
        (index.matches(&left, -1.0), "at least 0, got -1"),
        (index.matches(&left, f64::NAN), "at least 0, got NaN"),
        (
            index.matches(&left, &[1.0, 1.0]),
            "left rows: expected 1, received 2",
        ),
        (
            index.matches(&left, 1.0).right_radii(&[1.0, -2.0]),
            "-2 in row 1",
        ),
        (index.matches(&[[0.0]], 1.0), "columns"),
        (index.matches_sky(&left, 1.0), "haversine"),
        (index.matches(&left, 1.0).pad_invalid(false), "row 0"),
        (index.matches(&left, 1.0).progress(&progress), "cancelled"),
    ] {
        let message = query.run().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let wide = Index::builder().build_sky(&[[0.0; 3]]);
    assert!(matches!(wide, Err(Error::Shape { .. })));
}
