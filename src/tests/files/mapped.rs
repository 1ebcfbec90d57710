//! A mapped file that changes under its index.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::{map, restore, to_bytes};
use crate::tests::support::cpu;
use crate::{CostSettings, Error, Index, Metric, Result};

const POINTS: usize = 1000;

fn line(step: f64) -> Index<f64> {
    let points = Vec::from_iter((0..POINTS).map(|row| [row as f64 * step, 0.0]));
    Index::builder().options(cpu()).build(&points).unwrap()
}

fn writable(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

/// The outcome of each call that reads the points.
fn calls(index: &Index<f64>, copy: &Path) -> Vec<Result<()>> {
    let (other, query, ones) = (line(1.0), [[1.0, 0.0]], [1.0; POINTS]);
    vec![
        index.query_one(&query[0], &mut [0.0], &mut [0]),
        index.nearest(&query, 1).run().map(drop),
        index.nearest_self(1).run().map(drop),
        index
            .nearest_self(1)
            .explain(&CostSettings::default())
            .map(drop),
        index.within(&query, 1.0).run().map(drop),
        index.within_self(1.0).run().map(drop),
        index.matches(&query, 1.0).run().map(drop),
        index.friends_of_friends(1.0).run().map(drop),
        index.dbscan(1.0, 2).run().map(drop),
        index.spanning_tree(1).run().map(drop),
        index.sum_within(&query, 1.0, &ones).run().map(drop),
        index.pair_counts(&[0.0, 1.0]).run().map(drop),
        index.count_pairs(&query, &[1.0]).run().map(drop),
        other.nearest(index, 1).run().map(drop),
        other.within(index, 1.0).run().map(drop),
        other.count_pairs(index, &[1.0]).run().map(drop),
        other.pair_counts(&[0.0, 1.0]).with(index).run().map(drop),
        index.copy_points(&mut [0.0; 2 * POINTS]),
        index.save(copy),
        (index.write_to(vec![])).map_err(|error| error.downcast().unwrap()),
    ]
}

/// [`calls`] on a mapped index, after `change` was done to its file.
fn calls_after(change: fn(&Path)) -> Vec<Result<()>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    line(1.0).save(&path).unwrap();
    // A change must not fall within the same tick of the file system's clock.
    writable(&path).set_modified(UNIX_EPOCH).unwrap();
    let index = restore(map(&path)).unwrap();
    change(&path);
    calls(&index, &folder.path().join("copy"))
}

#[test]
fn every_call_fails_after_a_change_in_place() {
    let changes: [fn(&Path); 5] = [
        |path| writable(path).set_len(0).unwrap(),
        |path| writable(path).set_len(5000).unwrap(),
        |path| writable(path).write_all_at(b"other", 5000).unwrap(),
        |path| {
            fs::write(path, to_bytes(&line(2.0))).unwrap();
            writable(path).set_modified(UNIX_EPOCH).unwrap();
        },
        |path| {
            fs::rename(path, path.with_extension("moved")).unwrap();
            fs::write(path.with_extension("moved"), "").unwrap();
        },
    ];
    for change in changes {
        for (call, outcome) in calls_after(change).into_iter().enumerate() {
            let Err(Error::Io { message, .. }) = outcome else {
                panic!("call {call}: {outcome:?}");
            };
            assert!(
                message.contains("index: the file was overwritten"),
                "{message}"
            );
        }
    }
}

#[test]
fn what_leaves_the_contents_alone_is_harmless() {
    let changes: [fn(&Path); 5] = [
        |path| line(2.0).save(path).unwrap(),
        |path| fs::remove_file(path).unwrap(),
        |path| fs::set_permissions(path, fs::Permissions::from_mode(0o400)).unwrap(),
        |path| fs::hard_link(path, path.with_extension("link")).unwrap(),
        |path| {
            writable(path)
                .set_modified(UNIX_EPOCH + Duration::from_secs(1))
                .unwrap()
        },
    ];
    for change in changes {
        calls_after(change).into_iter().for_each(Result::unwrap);
    }
}

#[test]
fn opening_and_extents_do_not_read_a_truncated_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let builder = Index::<f64>::builder().metric(Metric::haversine());
    builder.build(&[[0.5, 1.0]]).unwrap().save(&path).unwrap();
    let index = restore::<f64>(map(&path)).unwrap();
    let unopened = map(&path);
    fs::write(&path, "").unwrap();
    assert!(index.extents()[0].0.is_nan());
    assert!(matches!(restore::<f64>(unopened), Err(Error::Io { .. })));
}
