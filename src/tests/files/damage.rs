//! Truncated, altered, newer and forged files. The offsets are those of `docs/file-format.md`.

use std::cell::Cell;

use super::forgery::{load_and_search, reseal};
use super::{map, restore, sample, to_bytes};
use crate::tests::support::*;
use crate::tree::SavedIndex;
use crate::{Error, Index};

/// Where the sections of [`small_file`] start.
const SIDES: usize = 64;
const COORDINATES: usize = 128;
const ROWS: usize = 640;
const SPLIT_COLUMNS: usize = 960;

/// 40 points in two periodic columns: a full leaf, and one of 8 points.
fn small_file() -> Vec<u8> {
    let mut question = Question::<f32>::own(Random(1).table(40, 2));
    question.metric = Metric::periodic(vec![1.0, 0.0]);
    to_bytes(&question.index(&cpu()))
}

#[track_caller]
fn refusal(loaded: Result<Index<f32>, Error>) -> String {
    match loaded.err() {
        Some(Error::Format(cause)) => cause,
        other => panic!("{other:?} is no error of format"),
    }
}

#[test]
fn every_truncation_and_any_addition_is_refused() {
    let (mut bytes, file) = (small_file(), tempfile::NamedTempFile::new().unwrap());
    for length in 0..bytes.len() {
        std::fs::write(&file, &bytes[..length]).unwrap();
        for saved in [
            SavedIndex::read(file.path()),
            map(file.path()),
            SavedIndex::from_bytes(&bytes[..length]),
        ] {
            assert!(
                refusal(restore(saved)).contains("truncated"),
                "at {length} bytes"
            );
        }
    }
    bytes.push(0);
    assert!(refusal(restore(SavedIndex::from_bytes(&bytes))).contains("altered"));
}

#[test]
fn every_flipped_bit_is_refused() {
    let mut bytes = small_file();
    for bit in 0..8 * bytes.len() {
        bytes[bit / 8] ^= 1 << (bit % 8);
        let cause = refusal(restore(SavedIndex::from_bytes(&bytes)));
        let is_newer = (65..96).contains(&bit);
        assert!(
            cause.contains(if is_newer { "newer" } else { "altered" }),
            "bit {bit}: {cause}"
        );
        bytes[bit / 8] ^= 1 << (bit % 8);
    }
}

#[test]
fn the_other_float_type_is_refused() {
    let bytes = to_bytes(&sample::<f64>().index(&cpu()));
    assert!(refusal(restore(SavedIndex::from_bytes(&bytes))).contains("not f32"));
}

#[test]
fn forged_files_are_refused_with_their_cause() {
    let sound = small_file();
    assert_eq!(sound.len(), SPLIT_COLUMNS + 2 * 2);
    let row = |position: usize| &sound[ROWS + 4 * position..][..4];
    let [zero, minus_one, one, nan] = [0.0, -1.0, 1.0, f32::NAN].map(f32::to_le_bytes);
    let forgeries: &[(usize, &[u8], &str)] = &[
        (20, &[4], "metric is unknown"),
        (20, &[3], "metric does not fit"),
        (24, &[0], "header"),
        (24, &i32::MAX.to_le_bytes(), "truncated"),
        (24, &[39], "rows"),
        (24, &[41], "rows"),
        (32, &[0xff; 8], "header"),
        (SIDES, &minus_one, "metric does not fit"),
        (COORDINATES, &one, "out of range"),
        (COORDINATES + 4 * 32, &nan, "out of range"),
        (
            COORDINATES + 4 * 32,
            &f32::INFINITY.to_le_bytes(),
            "out of range",
        ),
        (ROWS - 4, &zero, "out of range"),
        (ROWS, row(1), "rows"),
        (ROWS, &[row(1), row(0)].concat(), "rows"),
        (ROWS + 4 * 39, &[40], "rows"),
        (ROWS + 4 * 63, &zero, "rows"),
        (SPLIT_COLUMNS + 2, &[2], "split names no column"),
    ];
    for &(place, patch, expected) in forgeries {
        let mut bytes = sound.clone();
        bytes[place..][..patch.len()].copy_from_slice(patch);
        reseal(&mut bytes);
        let cause = refusal(restore(SavedIndex::from_bytes(&bytes)));
        assert!(cause.contains(expected), "at {place}: {cause}");
    }
}

/// Overwrites a few values, mostly among the splits at the end, which are accepted as they come.
fn mutate<T: Scalar>(bytes: &mut [u8], random: &mut Random) {
    let values = bytes.len() / size_of::<T>();
    for _ in 0..1 + random.below(6) {
        let place = [
            random.below(values),
            values - 1 - random.below(45),
            random.below(24),
        ];
        let odd = [
            0.0,
            -0.0,
            -1.0,
            1e-42,
            1e30,
            1e300,
            f64::NAN,
            f64::NEG_INFINITY,
        ];
        let value = T::of([odd[random.below(8)], random.between(0.0, 1.0)][random.below(2)]);
        let cell = &mut bytes[place[random.below(7) / 3] * size_of::<T>()..][..size_of::<T>()];
        match random.below(4) {
            0 => cell[random.below(size_of::<T>())] ^= 1 << random.below(8),
            _ => cell.copy_from_slice(zerocopy::IntoBytes::as_bytes(&value)),
        }
    }
}

/// Whatever points a forged file holds, its answers are exact for them.
fn check_against_its_points<T: Scalar>(mut question: Question<T>, index: &Index<T>) {
    question.metric = index.tree.metric.clone();
    question
        .points
        .values
        .resize(index.points() * index.columns(), T::of(0.0));
    index.copy_points(&mut question.points.values).unwrap();
    if question.metric.formula().is_spherical() {
        return;
    }
    let (request, search) = (question.request(), NearestOptions::new(4));
    let expected: Result<Vec<_>, _> = oracle::nearest(&question, &search).into_iter().collect();
    assert!(index.ask(&request, &search) == expected);
    let found = index.ask_within(&request, Radii::Shared(0.2), Listing::default());
    assert_same(&found.unwrap(), &oracle::within(&question, |_| 0.2), &cpu());
}

fn fuzz<T: Scalar>(question: &Question<T>) {
    let (sound, file) = (
        to_bytes(&question.index(&cpu())),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let accepted = Cell::new(0);
    for_all(400, 1, 0..u64::MAX, |seed| {
        let mut bytes = sound.clone();
        mutate::<T>(&mut bytes, &mut Random(seed));
        reseal(&mut bytes);
        std::fs::write(&file, bytes).unwrap();
        if load_and_search(file.path()) {
            accepted.set(accepted.get() + 1);
            check_against_its_points(question.clone(), &Index::load(&file, &cpu()).unwrap());
        }
    });
    assert!(accepted.get() > 0, "no forgery came as far as a search");
}

#[test]
fn random_forgeries_are_refused_or_answered_exactly() {
    fuzz(&sample::<f32>());
    fuzz(&Question {
        metric: Metric::periodic(vec![1.0, 0.0, 2.0]),
        ..sample::<f64>()
    });
}
