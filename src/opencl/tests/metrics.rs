//! Other norms, periodic boxes and radius searches.

use super::*;
use crate::support::stats::Counter::{BoxesTested, BytesFromDevice};
use crate::tests::{Listing, Request, Table};
use crate::{Metric, Outputs, Progress, Radii};

/// Points on a grid, so that many are tied. The last column of a periodic box is open.
fn posed<T: Scalar>(columns: usize, p: f64, is_periodic: bool) -> Question<T> {
    let mut random = Random(columns as u64);
    let points = Table::from_fn(1700, columns, |_, _| random.below(25) as f64 * 0.04);
    let queries = Table::from_fn(40, columns, |_, _| random.between(-0.2, 1.2));
    let side = |column| f64::from(column + 1 < columns);
    Question {
        p,
        mask: Some(every_third_row(1700)),
        metric: match is_periodic {
            true => Metric::periodic((0..columns).map(side)),
            false => Metric::minkowski(),
        },
        ..Question::new(points, queries)
    }
}

/// Each of `settings` gives the CPU engine's lists and counts, or its error.
#[track_caller]
fn assert_cpu_lists<T: Scalar>(
    question: &Question<T>,
    radii: Radii,
    listing: Listing,
    settings: &[Options],
) -> Vec<Arc<Stats>> {
    let (on_cpu, request) = (question.index(&cpu()), question.request());
    let lists = on_cpu.ask_within(&request, radii, listing);
    let counts = on_cpu.ask_counts(&request, radii);
    let mut counters = vec![];
    for options in settings {
        let index = question.index(options);
        assert!(index.ask_counts(&request, radii) == counts, "{options:?}");
        assert!(
            index.ask_within(&request, radii, listing) == lists,
            "{options:?}"
        );
        counters.push(index.stats.clone());
    }
    counters
}

#[test]
fn other_norms_and_periodic_boxes() {
    let (search, settings) = (NearestOptions::new(K), &every_schedule()[..3]);
    assert_cpu_bits(&posed::<f32>(3, 1.0, true), &search, settings);
    assert_cpu_bits(&posed::<f32>(3, f64::INFINITY, false), &search, settings);
}

#[test]
fn a_named_device_leaves_other_powers_to_the_cpu_and_says_so() {
    let question = posed::<f32>(3, 3.0, false);
    let options = Engine::OpenCl.options();
    assert!(question.nearest(&options, K) == question.nearest(&cpu(), K));
    let index = question.index(&options);
    let query = index.nearest(question.asking().matrix(), K).p(3.0);
    let report = query.run_into(Outputs::default()).unwrap();
    let plan = query.explain(&Default::default()).unwrap();
    assert!(plan.chosen().name.starts_with("cpu"));
    for text in [report.backend().to_owned(), plan.to_string()] {
        assert!(
            text.contains("p other than 1, 2 and infinity, so opencl:0:0"),
            "{text}"
        );
    }
}

#[test]
fn skipped_rows_are_in_no_list_and_a_mask_still_covers_them() {
    let mut question = posed::<f32>(3, 2.0, false);
    question.points.values[..3 * 600].fill(f32::NAN);
    let ask = |options: &Options| {
        let builder = Index::builder().options(options.clone()).skip_invalid(true);
        let index = builder.build(question.points.matrix()).unwrap();
        (index.ask_within(&question.request(), 0.3.into(), Listing::default())).unwrap()
    };
    let expected = ask(&cpu());
    assert!(expected.concat().len() > 100);
    for options in every_schedule() {
        assert_same(&ask(&options), &expected, &options);
    }
}

#[test]
fn radii_on_the_boundary_and_at_the_extremes() {
    let question = posed::<f32>(3, 2.0, false);
    let nearest = question.nearest(&cpu(), K).unwrap();
    let mut radii = Vec::from_iter(nearest.iter().map(|found| found[K - 1].distance));
    (radii.iter_mut().step_by(2)).for_each(|radius| *radius = radius.next_down());
    radii[..3].copy_from_slice(&[-1.0, 0.0, f64::INFINITY]);
    for (radii, by_row) in [(Radii::Each(&radii), false), (Radii::Shared(0.2), true)] {
        let listing = Listing {
            by_row,
            pairs_once: false,
        };
        let counters = assert_cpu_lists(&question, radii, listing, &every_schedule());
        assert!(counters[0].get(BytesFromDevice) > 8 * 40 * K as u64 / 2);
        assert!(counters[3].get(BoxesTested) < counters[0].get(BoxesTested));
    }
}

#[test]
fn a_self_join_in_several_batches_and_with_a_list_too_long_for_the_device() {
    let question = Question::<f32>::own(posed(3, 2.0, false).points);
    let mut radii = vec![0.1; 1700];
    radii[..3].copy_from_slice(&[9.0, -1.0, 0.0]);
    let settings = [Options {
        query_memory: fraction(12_000),
        ..on_device(Schedule::Buffered, 2)
    }];
    for pairs_once in [false, true] {
        let listing = Listing {
            by_row: false,
            pairs_once,
        };
        assert_cpu_lists(&question, Radii::Each(&radii), listing, &settings);
    }
    let progress = Progress::default();
    let request = Request {
        progress: Some(&progress),
        ..question.request()
    };
    let index = question.index(&settings[0]);
    (index.ask_within(&request, Radii::Each(&radii), Listing::default())).unwrap();
    assert_eq!(progress.queries_done(), 1700);
}

#[test]
fn radius_keys_out_of_range_are_left_to_the_cpu() {
    let settings = [on_device(Schedule::Direct, 1)];
    for (far, radius) in [(1e-30, 0.0), (1e-30, 1.0), (1e30, 1e25), (1e30, 1e35)] {
        let points = Table::<f32>::new(3, &[0.0, 0.0, 0.0, far, 0.0, 0.0]);
        let question = Question::new(points.clone(), points);
        assert_cpu_lists(&question, radius.into(), Listing::default(), &settings);
    }
}

fn every_kernel_agrees<T: Scalar>(columns: usize, k: usize, p: f64, is_periodic: bool) {
    let (question, search) = (posed::<T>(columns, p, is_periodic), NearestOptions::new(k));
    let settings = every_schedule();
    assert_cpu_bits_with(KernelChoice::WorkItem, &question, &search, &settings);
    assert_cpu_bits_with(shared::kernel(), &question, &search, &settings[..3]);
    let radius = question.nearest(&cpu(), k).unwrap()[0][k - 1].distance;
    assert_cpu_lists(&question, radius.into(), Listing::default(), &settings);
}

#[test]
#[ignore = "compiles 30 programs; `make test-devices` runs it"]
fn every_metric_in_every_kernel() {
    every_kernel_agrees::<f32>(2, 1, 2.0, true);
    every_kernel_agrees::<f64>(5, 20, 1.0, true);
    every_kernel_agrees::<f32>(17, 64, f64::INFINITY, true);
    every_kernel_agrees::<f32>(16, 256, 1.0, false);
    every_kernel_agrees::<f64>(20, 129, f64::INFINITY, false);
    every_kernel_agrees::<f64>(3, 32, 2.0, true);
}
