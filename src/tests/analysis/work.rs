//! Inputs with quadratically many pairs. Work is counted, never timed.

use super::*;
use crate::{Counter, Error, Progress};

/// Runs a search, and checks that it measured at most a few leaves for each point.
#[track_caller]
fn near_linear<R>(index: &Index<f32>, search: impl Fn() -> R) -> R {
    index.stats.reset();
    let result = search();
    let work = index.stats.get(Counter::DistancesComputed) + index.stats.get(Counter::BoxesTested);
    assert!(work < 1000 * index.points() as u64, "{work}");
    result
}

#[test]
fn copies_and_radii_that_hold_everything_stay_near_linear() {
    const POINTS: usize = 60_000;
    let pairs = (POINTS * (POINTS - 1) / 2) as u64;
    let copies = Table::from_fn(POINTS, 3, |_, _| 0.5);
    for (points, metric, radius) in [
        (copies, Metric::minkowski(), 1e-3),
        (Random(1).table(POINTS, 3), Metric::minkowski(), 2.0),
        (Random(1).table(POINTS, 3), Metric::periodic([1.0; 3]), 0.9),
    ] {
        let index = Question {
            metric,
            ..Question::own(points)
        }
        .index(&cpu());
        let edges = [0.0, radius];
        assert!(
            near_linear(&index, || index.friends_of_friends(radius).run()) == Ok(vec![0; POINTS])
        );
        assert!(near_linear(&index, || index.dbscan(radius, 5000).run()) == Ok(vec![0; POINTS]));
        assert_eq!(
            near_linear(&index, || index.pair_counts(&edges).run()).unwrap()[0].pairs,
            pairs
        );
        assert_eq!(
            near_linear(&index, || index.pair_counts(&edges).pi_bins(&edges).run()).unwrap()[0]
                .pairs,
            pairs
        );
        assert_eq!(
            near_linear(&index, || index.count_pairs(&index, &edges[1..]).run()).unwrap()[0].pairs,
            (POINTS * POINTS) as u64
        );
        assert!(
            near_linear(&index, || index.within_self(radius).count())
                == Ok(vec![POINTS as i64 - 1; POINTS])
        );
        let mask = Vec::from_iter((0..POINTS).map(|row| row % 3 == 0));
        assert!(
            near_linear(&index, || index.within(&index, radius).mask(&mask).count())
                == Ok(vec![40_000; POINTS])
        );
        assert_eq!(
            near_linear(&index, || index.spanning_tree(3).run())
                .unwrap()
                .edges()
                .len(),
            POINTS - 1
        );
    }
}

#[test]
fn a_spanning_tree_of_wide_keys_stays_near_linear() {
    let span = |points: usize, exponent| {
        let mut random = Random(1);
        let clumps = Table::from_fn(points, 2, |row, _| {
            (random.between(1.0, 2.0) + (row % 7 * 3) as f64) * 2f64.powi(exponent)
        });
        let index = Question::<f32>::own(clumps).index(&cpu());
        let edges = index.spanning_tree(1).run().unwrap().into_parts().0;
        (edges, index.stats.get(Counter::DistancesComputed))
    };
    for exponent in [-100, 100] {
        let [(edges, work), (_, more_work)] = [3000, 12_000].map(|points| span(points, exponent));
        assert!(edges == span(3000, 0).0);
        // Quadratic work would grow 16 times.
        assert!(more_work < 9 * work, "{work}, {more_work}");
    }
}

#[test]
fn a_hopeless_list_is_refused_after_little_work() {
    // The pairs would take 20 TB.
    let index = Question::own(Table::from_fn(1 << 21, 1, |_, _| 0.5)).index(&cpu());
    let refusal =
        near_linear(&index, || index.within_self(0.0).pairs_once(true).run()).unwrap_err();
    assert!(matches!(refusal, Error::ResultTooLarge { neighbors, .. } if neighbors < 1 << 41));
}

#[test]
fn every_reduction_reports_its_progress_and_can_be_cancelled() {
    let index = Index::new(Random(1).table::<f32>(3000, 2).matrix()).unwrap();
    let (mask, weights) = (
        Vec::from_iter((0..3000).map(|row| row % 3 == 0)),
        vec![1.0; 3000],
    );
    type Search<'a> = &'a dyn Fn(&Progress) -> Result<(), Error>;
    let searches: [Search; 6] = [
        &|progress| {
            index
                .friends_of_friends(0.02)
                .mask(&mask)
                .progress(progress)
                .run()
                .map(drop)
        },
        &|progress| {
            index
                .dbscan(0.02, 4)
                .mask(&mask)
                .progress(progress)
                .run()
                .map(drop)
        },
        &|progress| {
            index
                .spanning_tree(2)
                .mask(&mask)
                .progress(progress)
                .run()
                .map(drop)
        },
        &|progress| {
            index
                .pair_counts(&[0.0, 0.1])
                .progress(progress)
                .run()
                .map(drop)
        },
        &|progress| {
            index
                .sum_within(&index, 0.1, &weights)
                .progress(progress)
                .run()
                .map(drop)
        },
        &|progress| {
            index
                .kernel_sum(&index, crate::Kernel::Gaussian, 0.01)
                .progress(progress)
                .run()
                .map(drop)
        },
    ];
    for search in searches {
        let progress = Progress::default();
        search(&progress).unwrap();
        assert_eq!(progress.queries_done(), 3000);
        progress.cancel();
        assert_eq!(search(&progress), Err(Error::Cancelled));
    }
}
