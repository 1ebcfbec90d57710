//! Radius lists, radius counts and pair counts.

use super::metrics::{exact_metrics, pose};
use super::support::*;
use crate::Options;

const UNWEIGHTED: Weights = Weights {
    queries: None,
    points: None,
};

/// For each query the distance of one of its neighbours, the value just below it, or an extreme.
fn boundary_radii(all: &[Vec<Neighbor>], random: &mut Random) -> Vec<f64> {
    let radius = |neighbors: &Vec<Neighbor>| {
        let neighbor = neighbors.get(random.magnitude(1.0, 300.0) as usize - 1);
        match (random.below(30), neighbor) {
            (0, _) => -1.0,
            (1, _) => 0.0,
            (2, _) | (_, None) => f64::INFINITY,
            (3..10, Some(neighbor)) => neighbor.distance.next_down(),
            (_, Some(neighbor)) => neighbor.distance,
        }
    };
    all.iter().map(radius).collect()
}

fn check_lists<T: Scalar>(question: Question<T>, seed: u64) {
    let mut random = Random(seed);
    let each = boundary_radii(&oracle::within(&question, |_| f64::INFINITY), &mut random);
    check_lists_within(&question, each, &mut random, &Engine::Cpu.variants());
}

/// Lists and counts within `each` query's radius, or else within the first for all.
pub fn check_lists_within<T: Scalar>(
    question: &Question<T>,
    mut each: Vec<f64>,
    random: &mut Random,
    settings: &[Options],
) {
    let shared = (random.below(2) == 0).then_some(each[0]);
    shared.inspect(|&radius| each.fill(radius));
    let radii = shared.map_or(Radii::Each(&each), Radii::Shared);
    let listing = Listing {
        by_row: random.below(2) == 0,
        pairs_once: question.queries.is_none() && random.below(2) == 0,
    };
    let mut expected = oracle::within(question, |query| each[query]);
    let counts: Vec<_> = expected.iter().map(Vec::len).collect();
    for (query, neighbors) in (0..).zip(&mut expected) {
        neighbors.retain(|neighbor| !listing.pairs_once || neighbor.row > query);
        if listing.by_row {
            neighbors.sort_by_key(|neighbor| neighbor.row);
        }
    }
    for options in settings {
        let (index, request) = (question.index(options), question.request());
        assert_same(
            &index.ask_within(&request, radii, listing).unwrap(),
            &expected,
            options,
        );
        assert!(
            index.ask_counts(&request, radii).unwrap() == counts,
            "{options:?}"
        );
    }
}

#[test]
fn lists_and_counts_match_the_oracle() {
    for_all(40, 1, exact_metrics(), |case| {
        check_lists(pose::<f32>(case), case.0.seed)
    });
    for_all(20, 2, exact_metrics(), |case| {
        check_lists(pose::<f64>(case), case.0.seed)
    });
}

fn check_pairs<T: Scalar>(mut question: Question<T>, seed: u64) {
    let mut random = Random(seed);
    (question.mask, question.queries) = (None, Some(question.asking().clone()));
    let all = oracle::within(&question, |_| f64::INFINITY);
    let mut radii = boundary_radii(&all, &mut random);
    radii.truncate([1, 3, 12, 60][random.below(4)]);
    radii.sort_by(f64::total_cmp);
    // Small integers, so that their sums are exact in any order.
    let [of_queries, of_points] = [all.len(), question.points.rows()].map(|rows| {
        let weighted = random.below(2) == 0;
        weighted.then(|| {
            (0..rows)
                .map(|_| random.below(9) as f64 - 2.0)
                .collect::<Vec<_>>()
        })
    });
    let weights = Weights {
        queries: of_queries.as_deref(),
        points: of_points.as_deref(),
    };
    let weight = |weights: Option<&[f64]>, row: usize| weights.map_or(1.0, |weights| weights[row]);
    let mut expected = vec![(0, 0.0); radii.len()];
    for (query, neighbors) in all.iter().enumerate() {
        for &Neighbor { row, distance } in neighbors {
            if let Some(bin) = radii.iter().position(|&radius| distance <= radius) {
                expected[bin].0 += 1;
                expected[bin].1 +=
                    weight(weights.queries, query) * weight(weights.points, row as usize);
            }
        }
    }
    for set in instruction_sets() {
        let index = question.index(&Options {
            instruction_set: Some(set),
            ..cpu()
        });
        let found = index.ask_pairs(&question.request(), &radii, weights);
        assert_eq!(found.unwrap(), expected, "{set}, radii {radii:?}");
    }
}

#[test]
fn pair_counts_match_the_oracle() {
    for_all(40, 3, exact_metrics(), |case| {
        check_pairs(pose::<f32>(case), case.0.seed)
    });
    for_all(20, 4, exact_metrics(), |case| {
        check_pairs(pose::<f64>(case), case.0.seed)
    });
}

#[test]
fn weighted_pair_counts_do_not_depend_on_the_threads() {
    let mut random = Random(5);
    let question = Question::<f32>::new(random.table(3000, 3), random.table(3000, 3));
    let uneven = random.table::<f64>(3000, 1).values;
    let weights = Weights {
        queries: Some(&uneven),
        points: Some(&uneven),
    };
    let [alone, shared] = [1, 5].map(|threads| {
        let index = question.index(&Options { threads, ..cpu() });
        index
            .ask_pairs(&question.request(), &[0.05, 0.1, 0.2], weights)
            .unwrap()
    });
    assert_eq!(alone, shared);
}

#[test]
fn a_pair_count_takes_enclosed_boxes_whole() {
    let mut random = Random(6);
    let question = Question::<f32>::new(random.table(20_000, 3), random.table(100, 3));
    let index = question.index(&cpu());
    let bins = index.ask_pairs(&question.request(), &[2.0], UNWEIGHTED);
    assert_eq!(bins, Ok(vec![(2_000_000, 2e6)]));
    assert_eq!(index.stats.get(crate::Counter::DistancesComputed), 0);
}

#[test]
fn copies_are_listed_at_distance_zero() {
    let points = Table::<f32>::new(1, &[0.0, 0.0, 1.0, 5.0]);
    let question = Question::new(points.clone(), points);
    let index = question.index(&cpu());
    let list = |radius| {
        let found = index.ask_within(
            &question.request(),
            Radii::Shared(radius),
            Listing::default(),
        );
        found.unwrap().concat()
    };
    assert_eq!(list(1.0).len(), 10);
    assert_eq!(list(0.0), Neighbor::list(&[0, 1, 0, 1, 2, 3], &[0.0; 6]));
}

#[test]
fn lists_longer_than_a_thread_holds_at_once_come_whole() {
    let mut random = Random(7);
    for (points, queries) in [(300_000, 2), (2000, 400)] {
        let question = Question::<f32>::new(random.table(points, 2), random.table(queries, 2));
        let (index, radii) = (
            question.index(&Options {
                threads: 1,
                ..cpu()
            }),
            Radii::Shared(1.0),
        );
        let expected = oracle::within(&question, |_| 1.0);
        let found = index.ask_within(&question.request(), radii, Listing::default());
        assert_same(&found.unwrap(), &expected, &cpu());

        let bare = question.request().within(&index, radii).distances(false);
        let found = bare.run().unwrap();
        assert!(found.distances().is_none() && found.indices() == rows_of(&expected.concat()));
    }
}

#[test]
fn keys_out_of_range_mislead_no_radius() {
    let outcomes = |point: f64, radius: f64| {
        let question = Question::<f32>::new(Table::new(1, &[point, 1.0]), Table::new(1, &[0.0]));
        let (index, request, radii) = (
            question.index(&cpu()),
            question.request(),
            Radii::Shared(radius),
        );
        [
            index
                .ask_within(&request, radii, Listing::default())
                .map(|lists| lists[0].len()),
            index.ask_counts(&request, radii).map(|counts| counts[0]),
            index
                .ask_pairs(&request, &[radius], UNWEIGHTED)
                .map(|bins| bins[0].0 as usize),
        ]
    };
    for (point, radius, within) in [
        (1e20, 2.0, 1),
        (1e20, 2e20, 2),
        (1e-30, 0.0, 0),
        (1e-30, 1e-29, 1),
        (1e-20, 2.0, 2),
    ] {
        assert_eq!(
            outcomes(point, radius),
            [Ok(within), Ok(within), Ok(within)]
        );
    }
}

#[test]
fn bad_radii_and_weights_are_refused() {
    let question = Question::<f32>::new(Table::grid(2), Table::grid(1));
    let (index, request) = (question.index(&cpu()), question.request());
    let count = |radii| index.ask_counts(&request, radii).unwrap_err().to_string();
    assert!(count(Radii::Shared(f64::NAN)).contains("NaN"));
    assert!(count(Radii::Each(&[f64::NAN])).contains("NaN in row 0"));
    assert!(count(Radii::Each(&[1.0, 1.0])).contains("expected 1, received 2"));
    let pairs = |radii, weights| {
        index
            .ask_pairs(&request, radii, weights)
            .unwrap_err()
            .to_string()
    };
    assert!(pairs(&[2.0, 1.0], UNWEIGHTED).contains("ascending"));
    assert!(
        pairs(
            &[1.0],
            Weights {
                points: Some(&[1.0]),
                queries: None
            }
        )
        .contains("expected 4, received 1")
    );
}

#[test]
fn a_named_opencl_device_leaves_pair_counts_to_the_cpu() {
    let question = Question::<f32>::own(Table::grid(2));
    let count =
        |options| (question.index(&options)).ask_pairs(&question.request(), &[1.0], UNWEIGHTED);
    assert_eq!(
        count(Engine::OpenCl.options()).unwrap(),
        count(cpu()).unwrap()
    );
}
