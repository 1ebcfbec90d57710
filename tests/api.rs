//! The public Rust interface, as another crate sees it. `make test` runs this file with the
//! library's `debug_assert`s, so it also takes every traversal and collector once.

use std::fmt::Debug;

use bufferkdtree::{
    CostSettings, Counter, Device, DeviceId, Error, Index, IndexBuilder, InstructionSet, Matrix,
    Metric, Nearest, NearestNeighbors, Options, Pairs, Plan, Progress, Query, RadiusNeighbors,
    Report, Result, Rows, SavedIndex, Schedule, Splitting, Stats, Within, outer_product,
};

/// Multiples of 1/16, so that keys are exact and ties are common.
fn lattice_points(rows: usize, columns: usize, mut seed: u64) -> Vec<f32> {
    let next = |_| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 59) as f32 / 16.0
    };
    (0..rows * columns).map(next).collect()
}

/// Every unmasked point as (row, distance), in the order of the contract.
fn brute_force(points: &[f32], query: &[f32], mask: &[bool]) -> Vec<(usize, f32)> {
    let key = |point: &[f32]| point.iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum();
    let mut all: Vec<(usize, f32)> = points.chunks(query.len()).map(key).enumerate().collect();
    all.retain(|&(row, _)| !mask[row]);
    all.sort_by(|a, b| a.1.total_cmp(&b.1));
    all.iter().map(|&(row, key)| (row, key.sqrt())).collect()
}

#[test]
fn every_schedule_and_collector_agrees_with_brute_force() -> Result<()> {
    let (rows, count, radius) = (1500, 70, 0.5);
    for (columns, schedule) in [2, 7].into_iter().flat_map(|columns| {
        [Schedule::Direct, Schedule::Buffered, Schedule::Scan].map(|schedule| (columns, schedule))
    }) {
        let points = lattice_points(rows, columns, 1);
        let values = lattice_points(count, columns, 2);
        let queries = Matrix::new(&values, count, columns)?;
        let mut options = Options::default();
        (options.device, options.schedule) = (Some(Device::Cpu), Some(schedule));
        let index = Index::builder()
            .options(options.clone())
            .build(Matrix::new(&points, rows, columns)?)?;
        for (k, masks) in [(1, false), (10, true), (40, false)] {
            let mask: Vec<_> = (0..rows).map(|row| masks && row % 3 == 0).collect();
            let (nearest, within) = (index.nearest(queries, k), index.within(queries, radius));
            let (nearest, within) = match masks {
                true => (nearest.mask(&mask), within.mask(&mask)),
                false => (nearest, within),
            };
            let (nearest, counts, lists) = (nearest.run()?, within.count()?, within.run()?);
            for (number, query) in values.chunks(columns).enumerate() {
                let all = brute_force(&points, query, &mask);
                assert_eq!(Vec::from_iter(nearest.neighbors(number)), all[..k]);
                let inside = all.iter().take_while(|found| f64::from(found.1) <= radius);
                let inside: Vec<_> = inside.map(|found| found.0 as i64).collect();
                assert_eq!(lists.neighbors(number).0, inside);
                assert_eq!(counts[number], inside.len() as i64);
            }
            if !masks {
                let pairs = index.count_pairs(queries, &[radius]).run()?[0].pairs;
                assert_eq!(pairs as i64, counts.iter().sum());
            }
        }
    }
    Ok(())
}

#[test]
fn a_device_gives_the_cpus_answer() -> Result<()> {
    let (points, queries) = (lattice_points(600, 3, 3), lattice_points(40, 3, 4));
    let answer = |device, schedule| -> Result<_> {
        let mut options = Options::default();
        (options.device, options.schedule) = (Some(device), Some(schedule));
        let index = Index::builder()
            .options(options.clone())
            .build(Matrix::new(&points, 600, 3)?)?;
        let found = index.nearest(Matrix::new(&queries, 40, 3)?, 5).run()?;
        Ok(found.into_parts())
    };
    for schedule in [Schedule::Direct, Schedule::Buffered, Schedule::Scan] {
        let on_device = answer("opencl:0:0".parse()?, schedule)?;
        assert_eq!(on_device, answer(Device::Cpu, schedule)?);
    }
    Ok(())
}

#[test]
fn each_metric_measures_in_its_own_way() -> Result<()> {
    let distance = |metric, p| -> Result<f64> {
        let index = Index::builder()
            .metric(metric)
            .build(&[[0.0, 0.5], [1.5, 0.0]])?;
        Ok(index.nearest_self(1).p(p).run()?.distances()[0])
    };
    assert_eq!(distance(Metric::default(), 1.0)?, 2.0);
    assert_eq!(distance(Metric::default(), f64::INFINITY)?, 1.5);
    assert!((distance(Metric::default(), 3.0)? - 3.5f64.cbrt()).abs() < 1e-15);
    assert_eq!(distance(Metric::periodic([2.0, 0.0]), 2.0)?, 0.5f64.sqrt());
    assert_eq!(distance(Metric::cosine(), 2.0)?, 1.0);
    let angle = (1.5f64.cos() * 0.5f64.cos()).acos();
    assert!((distance(Metric::haversine(), 2.0)? - angle).abs() < 1e-14);
    Ok(())
}

#[test]
fn options_files_and_errors() -> std::result::Result<(), Error> {
    let mut options = Options::default();
    options.threads = 1;
    options.tree_depth = 1;
    options.splitting = Splitting::Cyclic;
    options.device = Some(Device::Cpu);
    options.schedule = Some(Schedule::Auto);
    options.instruction_set = Some(InstructionSet::Fallback);
    let index = Index::builder()
        .options(options.clone())
        .build(Matrix::new(&[0.0f32, 0.0, 3.0, 4.0], 2, 2)?)?;
    let folder = tempfile::tempdir().unwrap();
    index.save(folder.path().join("index"))?;
    let index = Index::<f32>::load(folder.path().join("index"), &options)?;
    assert_eq!((index.points(), index.columns()), (2, 2));

    let (mut distances, mut indices) = ([0.0; 2], [0; 2]);
    let mut query = |values: &[f32], k| {
        index
            .nearest(Matrix::new(values, 1, 2)?, k)
            .run_into(bufferkdtree::Outputs::new(&mut distances, &mut indices))
            .map(drop)
    };
    assert_eq!(
        query(&[0.0; 2], 3),
        Err(Error::NeighborCount { k: 3, points: 2 })
    );
    assert!(matches!(
        query(&[f32::NAN; 2], 2),
        Err(Error::NotFinite { row: 0, .. })
    ));
    query(&[3.0, 4.0], 2)?;
    assert_eq!((distances, indices), ([0.0, 5.0], [1, 0]));

    let (device, mut product) = (
        Device::OpenCl(vec![DeviceId {
            platform: 0,
            device: 0,
        }]),
        [0.0; 2],
    );
    outer_product(&[2.0f32], &[3.0, 4.0], Some(device), &mut product)?;
    assert_eq!(product, [6.0, 8.0]);
    Ok(())
}

#[test]
fn errors_give_their_row_without_parsing() -> Result<()> {
    let index = Index::new(&[[0.0], [1.0]])?;
    let error = index.nearest(&[[0.0], [f64::NAN]], 1).first_row(10).run();
    assert_eq!(error.unwrap_err().row(), Some(11));
    assert_eq!(index.nearest(&[[0.0]], 3).run().unwrap_err().row(), None);
    Ok(())
}

#[test]
fn a_saved_index_opens_from_bytes_and_reports_its_work() -> Result<()> {
    let mut bytes = vec![];
    Index::new(&[[0.0f32], [4.0]])?
        .write_to(&mut bytes)
        .unwrap();
    let index = Index::<f32>::builder().open(SavedIndex::from_bytes(&bytes)?)?;
    let query = index.nearest(&[[3.0]], 1);
    assert_eq!(query.run()?.indices(), [1]);
    assert_eq!(index.stats().get(Counter::Queries), 1);
    assert!(
        query
            .explain(&CostSettings::default())?
            .to_string()
            .contains("cpu")
    );
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_views_of_any_layout() -> Result<()> {
    let columns = ndarray::array![[0.0, 3.0, 6.0], [0.0, 4.0, 8.0]];
    let index = Index::new(&columns.t())?;
    let queries = ndarray::array![[6.0, 8.0], [3.0, 3.0]];
    assert_eq!(index.nearest(&queries, 1).run()?.indices(), [2, 1]);
    let reversed = queries.slice(ndarray::s![..;-1, ..]);
    assert_eq!(index.nearest(&reversed, 1).run()?.indices(), [1, 2]);
    Ok(())
}

/// Fails to compile if a type loses one of these traits.
const _: () = {
    const fn shared<T: Debug + Send + Sync>() {}
    const fn cloned<T: Debug + Send + Sync + Clone>() {}
    shared::<(
        Index<f32>,
        Progress,
        Stats,
        Report,
        RadiusNeighbors<f64>,
        SavedIndex,
    )>();
    cloned::<(
        Error,
        Metric,
        Options,
        Plan,
        NearestNeighbors<f32>,
        IndexBuilder<f64>,
    )>();
    cloned::<(
        Rows<f32>,
        Query<f32, Nearest>,
        Query<f32, Within>,
        Query<f64, Pairs>,
    )>();
};
