//! A loaded index answers as the saved one did, however it is loaded.

use super::{map, restore, sample, to_bytes};
use crate::support::progress::Progress;
use crate::tests::metrics::{exact_metrics, pose};
use crate::tests::support::*;
use crate::tree::SavedIndex;
use crate::{Error, Index, Options};

on_every_engine! {
    a_mapped_index_outlives_its_file,
}

fn check_round_trip<T: Scalar>(question: Question<T>) {
    let (folder, index) = (tempfile::tempdir().unwrap(), question.index(&cpu()));
    let (path, bytes) = (folder.path().join("index"), to_bytes(&index));
    index.save(&path).unwrap();
    assert!(std::fs::read(&path).unwrap() == bytes);
    let search = NearestOptions::new(3.min(index.points() - 1).max(1));
    let expected = index.ask(&question.request(), &search);
    for saved in [
        SavedIndex::read(&path),
        map(&path),
        SavedIndex::from_bytes(&bytes),
    ] {
        let loaded = restore::<T>(saved).unwrap();
        assert!(loaded.ask(&question.request(), &search) == expected);
        assert!(to_bytes(&loaded) == bytes);
    }
}

#[test]
fn reading_mapping_and_copying_give_the_same_answers() {
    for_all(20, 1, exact_metrics(), |case| {
        check_round_trip(pose::<f32>(case))
    });
    for_all(10, 2, exact_metrics(), |case| {
        check_round_trip(pose::<f64>(case))
    });
    let mut random = Random(1);
    for (metric, points) in [
        (Metric::minkowski(), 1),
        (Metric::cosine(), 64),
        (Metric::haversine(), 513),
    ] {
        let question = Question::<f64>::new(random.table(points, 2), random.table(20, 2));
        check_round_trip(Question { metric, ..question });
    }
}

#[test]
fn a_loaded_index_still_knows_of_its_tiny_coordinates() {
    let question = Question::<f32>::new(Table::new(1, &[1e-30]), Table::new(1, &[0.0]));
    assert_eq!(
        question.nearest(&cpu(), 1),
        Ok(vec![Neighbor::list(&[0], &[1e-30f32])])
    );
    check_round_trip(question);
}

#[test]
fn the_bytes_do_not_depend_on_instruction_set_or_threads() {
    let question = Question::<f32>::own(Random(2).table(40_000, 5));
    let expected = to_bytes(&question.index(&cpu()));
    for (set, threads) in instruction_sets().into_iter().zip([3, 1, 8]) {
        let options = Options {
            instruction_set: Some(set),
            threads,
            ..cpu()
        };
        assert!(
            to_bytes(&question.index(&options)) == expected,
            "{options:?}"
        );
    }
}

fn a_mapped_index_outlives_its_file(engine: Engine) {
    let (question, folder) = (sample::<f32>(), tempfile::tempdir().unwrap());
    let (path, options) = (folder.path().join("index"), engine.options());
    question.index(&cpu()).save(&path).unwrap();
    let mapped = (Index::builder().options(options.clone()))
        .open(map(&path).unwrap())
        .unwrap();
    mapped.save(&path).unwrap();
    Question::<f64>::own(Table::grid(2))
        .index(&cpu())
        .save(&path)
        .unwrap();
    drop(folder);
    let found = mapped
        .ask(&question.request(), &NearestOptions::new(4))
        .unwrap();
    assert_same(&found, &question.assert_exact(4, engine), &options);
}

#[test]
fn loading_can_be_cancelled() {
    let (bytes, progress) = (
        to_bytes(&sample::<f32>().index(&cpu())),
        Progress::default(),
    );
    progress.cancel();
    let loaded =
        (Index::<f32>::builder().progress(&progress)).open(SavedIndex::from_bytes(&bytes).unwrap());
    assert_eq!(loaded.err(), Some(Error::Cancelled));
}
