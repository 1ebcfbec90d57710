//! Every schedule, depth and chunking gives the same bits, and does the work that it should.

use super::*;
use crate::support::stats::Counter::{self, *};
use crate::tests::{Dataset, Distortion, Pattern, Table};

fn counts(counters: &[Arc<Stats>], counter: Counter) -> Vec<u64> {
    counters.iter().map(|stats| stats.get(counter)).collect()
}

fn awkward_data_agrees<T: Scalar>(points: usize, columns: usize, k: usize) {
    let distortions = Distortion::IN_RANGE.into_iter().cycle();
    for (seed, (pattern, distortion)) in (0..).zip(Pattern::ALL.into_iter().zip(distortions)) {
        let dataset = Dataset {
            pattern,
            distortion,
            points,
            queries: 300,
            columns,
            seed,
        };
        assert_cpu_bits(
            &dataset.question::<T>(),
            &NearestOptions::new(k),
            &every_schedule(),
        );
    }
}

#[test]
fn queries_and_top_k_in_registers() {
    awkward_data_agrees::<f32>(20_001, 3, K);
    awkward_data_agrees::<f64>(3000, 16, 32);
}

#[test]
fn queries_and_top_k_in_global_memory() {
    awkward_data_agrees::<f32>(3000, 17, 33);
    awkward_data_agrees::<f64>(2000, 65, 100);
}

#[test]
fn the_most_columns_and_every_point_as_a_neighbour() {
    let mut random = Random(1);
    let question = Question::<f64>::new(random.table(1030, 4096), random.table(3, 4096));
    assert_cpu_bits(&question, &NearestOptions::new(1030), &every_schedule());
}

#[test]
fn sizes_either_side_of_a_node_a_level_and_a_work_group() {
    let points = [1, 33, 511, 512, 513, 1025, 8192, 8193, 131_073];
    let queries = [1, 127, 128, 129].into_iter().cycle();
    for (points, queries) in points.into_iter().zip(queries) {
        let parameters = NearestOptions::new(points.min(K));
        assert_cpu_bits(&uniform(points, queries), &parameters, &every_schedule());
    }
}

#[test]
fn masks_bounds_and_self_exclusion() {
    let mut random = Random(2);
    let mut question = Question::<f32>::own(random.table(5000, 3));
    question.mask = Some(every_third_row(5000));
    let mut each: Vec<_> = (0..5000).map(|_| random.between(-0.002, 0.02)).collect();
    each[..3].copy_from_slice(&[0.0, -0.0, f64::INFINITY]);
    for (bound, key_bounds) in [(0.08, None), (0.0, None), (f64::INFINITY, Some(&each[..]))] {
        let parameters = NearestOptions {
            bound,
            key_bounds,
            ..NearestOptions::new(K)
        };
        let in_batches = every_schedule().map(|options| Options {
            query_memory: fraction(200_000),
            ..options
        });
        assert_cpu_bits(&question, &parameters, &in_batches);
    }
}

#[test]
fn a_bound_prunes_on_the_device() {
    let distances = |bound| {
        let parameters = NearestOptions {
            bound,
            ..NearestOptions::new(K)
        };
        let settings = [on_device(Schedule::Direct, 1)];
        assert_cpu_bits(&uniform(20_000, 500), &parameters, &settings)[0].get(DistancesComputed)
    };
    assert!(3 * distances(1e-4) < distances(f64::INFINITY));
}

#[test]
fn buffers_regroup_the_work_and_add_none() {
    let at_depth = |tree_depth| Options {
        tree_depth,
        ..on_device(Schedule::Buffered, 1)
    };
    let settings = [1, 7, 99].map(at_depth);
    let question = uniform(50_000, 4000);
    let buffered = assert_cpu_bits(&question, &NearestOptions::new(K), &settings);
    let rounds = counts(&buffered, BufferRounds);
    assert!(0 < rounds[0] && rounds[0] < rounds[1], "{rounds:?}");

    let direct = Options {
        schedule: Some(Schedule::Direct),
        ..at_depth(7)
    };
    let direct = &assert_cpu_bits(&question, &NearestOptions::new(K), &[direct])[0];
    assert_eq!(direct.get(BufferRounds), 0);
    for counter in [BoxesTested, DistancesComputed] {
        assert_eq!(direct.get(counter), buffered[1].get(counter));
    }
    assert!((4000 * 32..4000 * 300).contains(&direct.get(DistancesComputed)));
}

#[test]
fn a_scan_measures_every_pair_and_tests_no_box() {
    let settings = [1, 3].map(|chunks| on_device(Schedule::Scan, chunks));
    let counters = assert_cpu_bits(&uniform(3200, 100), &NearestOptions::new(K), &settings);
    assert_eq!(counts(&counters, DistancesComputed), [320_000; 2]);
    assert_eq!(counts(&counters, BoxesTested), [0; 2]);
}

#[test]
fn a_query_too_long_for_one_launch_goes_on_in_the_next() {
    // Nothing prunes in so many columns, and a launch allows a query under 10 million coordinates.
    let mut random = Random(3);
    let question = Question::<f32>::new(random.table(20_000, 500), random.table(5, 500));
    let settings = [Schedule::Direct, Schedule::Scan].map(|schedule| on_device(schedule, 1));
    let counters = assert_cpu_bits(&question, &NearestOptions::new(40), &settings);
    assert_eq!(counts(&counters, DistancesComputed), [5 * 20_000; 2]);
}

#[test]
fn copies_of_a_point_cost_little_from_either_side() {
    let points = Table::<f32>::from_fn(100_000, 3, |_, _| 1.0);
    let queries = Table::from_fn(3, 3, |row, _| row as f64);
    let settings = [on_device(Schedule::Direct, 1)];
    let counters = assert_cpu_bits(
        &Question::new(points, queries),
        &NearestOptions::new(K),
        &settings,
    );
    assert!(counters[0].get(DistancesComputed) < 2000);
}

#[test]
fn every_counter_of_a_device_counts() {
    let settings = [on_device(Schedule::Buffered, 1)];
    let stats = &assert_cpu_bits(&uniform(20_000, 1000), &NearestOptions::new(K), &settings)[0];
    let times = [Setup, BatchIndexing, Search, Aggregation, Broadcast];
    for counter in times
        .into_iter()
        .chain([TransferToDevice, TransferFromDevice])
    {
        assert!(stats.get(counter) > 0, "{counter:?}");
    }
    assert_eq!(stats.get(Workers), 1);
    assert!((332_000..380_000).contains(&stats.get(BytesToDevice)));
    assert!((80_000..85_000).contains(&stats.get(BytesFromDevice)));
}
