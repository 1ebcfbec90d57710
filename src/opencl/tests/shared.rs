//! The kernel in which lanes share a query. They use local memory, unless `BUFFERKDTREE_KERNEL`
//! names the device's sub-groups.

use super::*;
use crate::Error;
use crate::support::stats::Counter::{BoxesTested, BufferRounds, DistancesComputed};
use crate::tests::{Dataset, Distortion, Pattern, Table};

pub(super) fn kernel() -> KernelChoice {
    match KernelChoice::from_environment().unwrap() {
        KernelChoice::SubGroup => KernelChoice::SubGroup,
        _ => KernelChoice::WorkGroup,
    }
}

/// Direct, buffered, and buffered in chunks.
#[track_caller]
fn assert_agrees<T: Scalar>(question: &Question<T>, search: &NearestOptions) -> Vec<Arc<Stats>> {
    assert_cpu_bits_with(kernel(), question, search, &every_schedule()[..3])
}

fn awkward_data_agrees<T: Scalar>(points: usize, queries: usize, columns: usize, k: usize) {
    let distortions = (Distortion::AT_THE_EDGE
        .into_iter()
        .chain(Distortion::IN_RANGE))
    .cycle();
    for (seed, (pattern, distortion)) in (0..).zip(Pattern::ALL.into_iter().zip(distortions)) {
        let dataset = Dataset {
            pattern,
            distortion,
            points,
            queries,
            columns,
            seed,
        };
        assert_agrees(&dataset.question::<T>(), &NearestOptions::new(k));
    }
}

#[test]
fn one_slot_in_each_lane() {
    awkward_data_agrees::<f32>(9001, 60, 3, K);
}

#[test]
fn several_slots_in_each_lane_and_the_query_in_global_memory() {
    awkward_data_agrees::<f64>(1500, 10, 17, 100);
}

#[test]
fn trees_of_one_to_four_levels() {
    let points = [1, 33, 512, 513, 8192, 8193, 131_073];
    for (points, k) in points.into_iter().zip([1, 32, 31].into_iter().cycle()) {
        assert_agrees(&uniform(points, 37), &NearestOptions::new(k));
    }
}

#[test]
fn masks_bounds_and_self_exclusion() {
    let mut random = Random(2);
    let mut question = Question::<f32>::own(random.table(1100, 3));
    question.mask = Some(every_third_row(1100));
    let mut each: Vec<_> = (0..1100).map(|_| random.between(-0.002, 0.04)).collect();
    each[..3].copy_from_slice(&[0.0, -0.0, f64::INFINITY]);
    for (bound, key_bounds) in [(0.12, None), (f64::INFINITY, Some(&each[..]))] {
        let search = NearestOptions {
            bound,
            key_bounds,
            ..NearestOptions::new(K)
        };
        assert_agrees(&question, &search);
    }
}

#[test]
fn a_query_that_resumes_scans_no_leaf_twice() {
    let counters = assert_agrees(&uniform(50_000, 300), &NearestOptions::new(K));
    let [direct, buffered] = [0, 1].map(|schedule| counters[schedule].get(DistancesComputed));
    assert!(counters[1].get(BufferRounds) > 0);
    assert_eq!(direct, buffered);
    assert!((300 * 32..300 * 200).contains(&direct), "{direct}");
}

#[test]
fn a_query_too_long_for_one_launch_goes_on_in_the_next() {
    let mut random = Random(3);
    let question = Question::<f64>::new(random.table(2048, 600), random.table(2, 600));
    let (search, direct) = (NearestOptions::new(128), [on_device(Schedule::Direct, 1)]);
    let direct = &assert_cpu_bits_with(kernel(), &question, &search, &direct)[0];
    assert_eq!(direct.get(DistancesComputed), 2 * 2048);
    // Beyond the root and the 4 bottom nodes, because the root is tested again on each return.
    assert!(direct.get(BoxesTested) > 2 * 5 * 16);
}

#[test]
fn copies_of_a_point_cost_little_from_either_side() {
    let points = Table::<f32>::from_fn(20_000, 3, |_, _| 1.1);
    let queries = Table::from_fn(3, 3, |row, _| 1.1 * row as f64);
    let direct = &assert_agrees(&Question::new(points, queries), &NearestOptions::new(K))[0];
    assert_eq!(direct.get(DistancesComputed), 3 * 32);
}

#[test]
fn too_many_neighbours_are_refused() {
    let question = uniform(300, 1);
    let mut index = question.index(&on_device(Schedule::Direct, 1));
    index.planner.opencl.kernel = kernel();
    let refusal = index.ask(&question.request(), &NearestOptions::new(257));
    assert!(matches!(refusal, Err(Error::Device(cause)) if cause.contains("at most 256")));
}
