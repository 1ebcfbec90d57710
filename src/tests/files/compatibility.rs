//! The files in `tests/saved`, which every later release must open.

use std::path::{Path, PathBuf};

use super::{restore, sample, to_bytes};
use crate::tests::support::*;
use crate::{Error, Index, Progress, SavedIndex};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/saved/version1-{name}.bkd"))
}

fn wide_samples() -> [(&'static str, Question<f64>); 3] {
    let in_space = |metric| {
        let question = sample();
        Question {
            metric,
            points: question.points.select(0..70),
            ..question
        }
    };
    [
        ("f64", in_space(Metric::minkowski())),
        (
            "f64-periodic",
            in_space(Metric::periodic(vec![1.0, 0.0, 1.25])),
        ),
        ("f64-cosine", in_space(Metric::cosine())),
    ]
}

fn check<T: Scalar>(name: &str, question: &Question<T>) {
    let loaded = Index::load(path(name), &cpu()).unwrap();
    let k = question.points.rows();
    let found = loaded
        .ask(&question.request(), &NearestOptions::new(k))
        .unwrap();
    assert_same(&found, &question.nearest(&cpu(), k).unwrap(), &cpu());
}

#[test]
fn version_1_files_answer_as_a_fresh_index_does() {
    check("f32", &sample::<f32>());
    for (name, question) in wide_samples() {
        check(name, &question);
    }
}

#[test]
#[ignore = "rewrites the committed files, which is wrong once a release has made such files"]
fn write_version_1_files() {
    sample::<f32>().index(&cpu()).save(path("f32")).unwrap();
    for (name, question) in wide_samples() {
        question.index(&cpu()).save(path(name)).unwrap();
    }
}

/// The sample with some rows skipped, and an index of no points.
fn version_2_samples() -> [(PathBuf, Index<f32>); 2] {
    let mut points = sample::<f32>().points.select(0..70);
    (points.values.iter_mut().step_by(20)).for_each(|value| *value = f32::NAN);
    let builder = Index::builder().options(cpu()).skip_invalid(true);
    [("skipped", points.clone()), ("empty", points.select(0..0))].map(|(name, points)| {
        let path = path("").with_file_name(format!("version2-{name}.bkd"));
        (path, builder.build(points.matrix()).unwrap())
    })
}

#[test]
fn version_2_files_answer_as_a_fresh_index_does() {
    let queries = sample::<f32>().queries.unwrap();
    let answer = |index: &Index<f32>| {
        let found = index.nearest(queries.matrix(), 70).pad_large_k(true).run();
        (
            found.unwrap(),
            index.points(),
            index.skipped_rows().to_vec(),
        )
    };
    for (path, fresh) in version_2_samples() {
        assert_eq!(answer(&Index::load(&path, &cpu()).unwrap()), answer(&fresh));
        let bytes = to_bytes(&fresh);
        assert_eq!(bytes[8], 2);
        assert_eq!(
            answer(&restore(SavedIndex::from_bytes(&bytes)).unwrap()),
            answer(&fresh)
        );
    }
    assert_eq!(to_bytes(&sample::<f32>().index(&cpu()))[8], 1);
}

#[test]
fn a_forged_table_or_list_of_skipped_rows_is_refused() {
    let [(_, index), _] = version_2_samples();
    let bytes = to_bytes(&index);
    let (table, skipped) = (
        40..64 + 6 * 32,
        bytes.len() - 4 * index.skipped_rows().len(),
    );
    for (place, bit) in table
        .chain(skipped..bytes.len())
        .flat_map(|place| [(place, 1), (place, 128)])
    {
        let mut forged = bytes.clone();
        forged[place] ^= bit;
        let checksum = crc32fast::hash(&forged[16..]);
        forged[12..16].copy_from_slice(&checksum.to_le_bytes());
        let outcome = restore::<f32>(SavedIndex::from_bytes(&forged));
        assert!(matches!(outcome, Err(Error::Format(_))), "byte {place}");
    }
}

#[test]
fn a_cancelled_save_leaves_the_old_file() {
    let (folder, progress) = (tempfile::tempdir().unwrap(), Progress::default());
    let path = folder.path().join("index");
    std::fs::write(&path, "old").unwrap();
    progress.cancel();
    let outcome = sample::<f32>()
        .index(&cpu())
        .save_cancellable(&path, &progress);
    assert_eq!(outcome, Err(Error::Cancelled));
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
#[ignore = "rewrites the committed files, which is wrong once a release has made such files"]
fn write_version_2_files() {
    for (path, index) in version_2_samples() {
        index.save(path).unwrap();
    }
}
