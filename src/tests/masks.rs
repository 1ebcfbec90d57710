//! Masks and norms that defeat plain pruning. Work is counted, never timed.

use super::support::*;
use crate::Counter;

fn work(question: &Question<f32>, search: impl Fn(&crate::Index<f32>, &Request<f32>)) -> u64 {
    let index = question.index(&cpu());
    search(&index, &question.request());
    index.stats.get(Counter::DistancesComputed)
}

#[test]
fn a_mask_over_a_region_costs_no_more_than_a_tree_of_the_rest() {
    let mut random = Random(1);
    let mut masked = Question::<f32>::new(random.table(30_000, 3), random.table(400, 3));
    let is_shown = |&row: &usize| masked.points.row(row)[0] >= 0.9;
    let rest = masked.points.select((0..30_000).filter(is_shown));
    let rest = Question::new(rest, masked.asking().clone());
    masked.mask = Some((0..30_000).map(|row| u8::from(!is_shown(&row))).collect());

    masked.assert_exact_with(&NearestOptions::new(5), &[cpu()]);
    let nearest = |index: &crate::Index<f32>, request: &Request<f32>| {
        index.ask(request, &NearestOptions::new(5)).unwrap();
    };
    assert!(work(&masked, nearest) <= 2 * work(&rest, nearest));

    let within = |index: &crate::Index<f32>, request: &Request<f32>| {
        index
            .ask_within(request, 0.2.into(), Listing::default())
            .unwrap()
    };
    let found = within(&masked.index(&cpu()), &masked.request());
    assert_same(&found, &oracle::within(&masked, |_| 0.2), &cpu());
    let within = |index: &_, request: &Request<f32>| _ = within(index, request);
    assert!(work(&masked, within) <= 2 * work(&rest, within));

    masked.mask = Some(vec![1; 30_000]);
    masked.assert_exact_with(&NearestOptions::new(5), &[cpu()]);
    assert!(work(&masked, nearest) < 400 * 100);
}

#[test]
fn distant_queries_prune_under_any_power() {
    let mut random = Random(2);
    let points = random.table(30_000, 3);
    let queries = Table::from_fn(100, 3, |_, _| random.between(2.0, 3.0));
    for p in [1.2, 1.5, 3.0, 7.3, 40.0] {
        let question = Question {
            p,
            ..Question::new(points.clone(), queries.clone())
        };
        let search = NearestOptions {
            validate: 3,
            ..NearestOptions::new(1)
        };
        let work = work(&question, |index, request| {
            _ = index.ask(request, &search).unwrap()
        });
        assert!(work < 100 * 3000, "{work} distances under p = {p}");
    }
}
