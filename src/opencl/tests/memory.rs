//! Chunks, batches and the allowed memory.

use super::*;
use crate::Error;
use crate::opencl::device_info::DeviceKind;
use crate::opencl::layout::{Config, Layout, MemoryFractions, Shape};
use crate::support::stats::Counter::{BytesToDevice, DistancesComputed};
use crate::tests::Table;

fn limited(schedule: Schedule, point_bytes: usize, query_bytes: usize) -> Options {
    Options {
        point_memory: fraction(point_bytes),
        query_memory: fraction(query_bytes),
        ..on_device(schedule, 0)
    }
}

#[test]
fn a_tenth_of_the_points_is_memory_enough() {
    let mut question = uniform(200_000, 1500);
    question.mask = Some(Random(1).mask(200_000));
    let expected = question.nearest(&cpu(), K).unwrap();
    let tenth = size_of_val(&question.points.values[..]) / 10;
    for schedule in [Schedule::Auto, Schedule::Scan] {
        let options = limited(schedule, tenth / 2, tenth / 2);
        let index = question.index(&options);
        let found = index
            .ask(&question.request(), &NearestOptions::new(K))
            .unwrap();
        assert_same(&found, &expected, &options);
        assert!((tenth / 2..=tenth).contains(&faults_of(&index).peak_bytes()));
    }
}

#[test]
fn a_layout_states_exactly_what_is_allocated() {
    for chunks in [1, 2, 5] {
        let question = uniform(20_000, 700);
        let index = question.index(&on_device(Schedule::Buffered, chunks));
        let (engines, memory) = (&index.planner, faults_of(&index));
        let layouts = engines
            .opencl
            .layouts::<f32>(&config(chunks), Shape::of(&index.tree.view(), K));
        let layout = layouts.unwrap()[0];
        assert_eq!(layout.chunks, chunks);
        // The query buffers go and come back, the points stay, and nothing outlives the index.
        for _ in 0..2 {
            index
                .ask(&question.request(), &NearestOptions::new(K))
                .unwrap();
            let batch = layout.batch_bytes(700);
            assert_eq!(memory.held_bytes(), layout.point_bytes + batch);
            index.release_query_memory();
            assert_eq!(memory.held_bytes(), layout.point_bytes);
        }
        drop(index);
        assert_eq!(memory.held_bytes(), 0);
    }
}

#[test]
fn points_that_fit_are_sent_once() {
    let question = uniform(50_000, 100);
    let index = question.index(&Engine::OpenCl.options());
    let sent = [(); 2].map(|()| {
        index.stats.reset();
        index
            .ask(&question.request(), &NearestOptions::new(K))
            .unwrap();
        index.stats.get(BytesToDevice)
    });
    assert!(sent[0] > 800_000 && sent[1] < 4000, "{sent:?}");
}

#[test]
fn a_chunk_that_no_query_waits_for_is_not_sent() {
    let mut question = uniform(65_536, 500);
    let settings = [on_device(Schedule::Buffered, 16)];
    let sent = |question: &Question<f32>| {
        let stats = &assert_cpu_bits(question, &NearestOptions::new(K), &settings)[0];
        assert!(stats.get(DistancesComputed) < 500 * 300);
        stats.get(BytesToDevice) as usize / (65_536 * 17 / 16)
    };
    // Once for the queries whose home is in it, and at most once more for the others.
    assert!((16..=32).contains(&sent(&question)));
    question.queries = Some(Table::from_fn(500, 3, |_, _| 0.999));
    assert_eq!(sent(&question), 1);
}

#[test]
fn a_batch_holds_what_the_query_memory_allows_and_larger_calls_take_several() {
    let question = uniform(5000, 3000);
    let passes = [50_000, 100_000].map(|bytes| {
        let options = limited(Schedule::Auto, 1 << 20, bytes);
        assert_cpu_bits(
            &question,
            &NearestOptions::new(K),
            std::slice::from_ref(&options),
        );
        let index = question.index(&options);
        index
            .ask(&question.request(), &NearestOptions::new(K))
            .unwrap();
        let memory = faults_of(&index);
        let peak = memory.peak_bytes();
        index.release_query_memory();
        assert!((bytes - 1000..=bytes).contains(&(peak - memory.held_bytes())));
        index.queries_per_pass(K).unwrap()
    });
    // A query of 3 columns and 10 neighbours takes 124 bytes.
    assert!((passes[1] - passes[0]).abs_diff(50_000 / 124) <= 1);
}

#[test]
fn concurrent_batches_report_the_first_bad_row() {
    let mut question = uniform(1000, 800_000);
    let (parameters, settings) = (NearestOptions::new(1), [on_device(Schedule::Direct, 1)]);
    assert_cpu_bits(&question, &parameters, &settings);
    for row in [199_999, 200_000, 799_999] {
        question.queries.as_mut().unwrap().values[3 * row] = f32::NAN;
    }
    let (array, row) = ("queries", 199_999);
    let refusal = question.nearest(&settings[0], 1).err();
    assert_eq!(refusal, Some(Error::NotFinite { array, row }));
}

#[test]
fn too_little_memory_is_refused_with_the_need() {
    for (options, cause) in [
        (limited(Schedule::Auto, 10_000, 1 << 20), "finest chunking"),
        (limited(Schedule::Direct, 100_000, 1 << 20), "one chunk"),
        (limited(Schedule::Auto, 1 << 20, 1000), "one query"),
    ] {
        let refusal = uniform(20_000, 10).nearest(&options, K).unwrap_err();
        assert!(matches!(&refusal, Error::Device(text) if text.contains(cause)));
    }
}

fn config(chunks: usize) -> Config {
    Config {
        devices: vec![DEVICE],
        schedule: Schedule::Auto,
        is_schedule_forced: false,
        top_depth: 0,
        chunks,
        is_optional: false,
    }
}

pub(in crate::opencl) fn gpu_without_fp64() -> DeviceInfo {
    DeviceInfo {
        id: DEVICE,
        kind: DeviceKind::Gpu,
        memory: 64 << 30,
        largest_buffer: 16 << 30,
        compute_units: 100,
        fp64: false,
        platform: "A platform".into(),
        name: "A GPU".into(),
        hardware: Default::default(),
    }
}

#[test]
fn the_largest_jobs_are_laid_out_without_overflow() {
    let defaults = MemoryFractions {
        points: 0.0,
        queries: 0.0,
    };
    let most = i32::MAX as usize;
    for (columns, k) in [(1, 1), (3, 1 << 30), (100, K)] {
        let shape = Shape {
            skipped: 0,
            points: most,
            columns,
            float_bytes: 4,
            k,
            is_radius: false,
        };
        let layout = Layout::new(&config(0), shape, &gpu_without_fp64(), defaults).unwrap();
        let queries = layout.batch_capacity(1);
        assert!(layout.point_bytes + layout.batch_bytes(queries) <= 64 << 30);
        assert!(layout.chunk(0).len() * 512 * 4 * columns <= 16 << 30);
        assert!(queries * k <= most);
        assert_eq!(layout.chunk(layout.chunks - 1).end, 1 << 22);
        assert_eq!(layout.chunks == 1, columns == 1);
    }
}

#[test]
fn a_device_without_fp64_refuses_f64() {
    assert_eq!(gpu_without_fp64().check_float::<f32>(), Ok(()));
    let refusal = gpu_without_fp64().check_float::<f64>().unwrap_err();
    assert!(refusal.to_string().contains("(A GPU) has no fp64"));
}
