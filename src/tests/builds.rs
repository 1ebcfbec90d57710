//! A build gives one tree, however it is shared among threads and however its input is read.

use super::support::*;
use crate::{Error, Index, Options, Rows, SavedIndex, Splitting};

fn saved<T: Scalar>(points: Rows<T>, options: Options) -> Vec<u8> {
    let mut bytes = vec![];
    let index = Index::builder().options(options).build(points).unwrap();
    index.write_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn threads_that_share_a_split_build_the_same_tree() {
    let mut random = Random(1);
    // The last table repeats with the step of the sample, which then misleads.
    let tables = [
        random.table::<f32>(300_001, 3),
        Table::from_fn(200_000, 40, |_, column| random.below(1 + column % 5) as f64),
        Table::from_fn(1 << 20, 1, |row, _| {
            if row % 128 == 0 {
                0.0
            } else {
                random.between(1.0, 2.0)
            }
        }),
    ];
    for table in tables {
        let [one, several] =
            [1, 3].map(|threads| saved(table.matrix().into(), Options { threads, ..cpu() }));
        assert!(one == several, "{} columns", table.columns);
    }
}

#[test]
fn every_instruction_set_splits_signed_zeros_and_subnormals_alike() {
    fn check<T: Scalar>(subnormal: f64) {
        let (mut random, sizes) = (Random(5), [0.0, subnormal, 1.0, 1e30]);
        // One column, as the choice among several may depend on the width of the vectors.
        let table = Table::<T>::from_fn(3001, 1, |_, _| {
            random.sign() * sizes[random.below(4)] * random.below(50) as f64
        });
        let trees = Vec::from_iter(instruction_sets().into_iter().map(|set| {
            let instruction_set = Some(set);
            saved(
                table.matrix().into(),
                Options {
                    instruction_set,
                    ..cpu()
                },
            )
        }));
        assert!(trees.iter().all(|tree| *tree == trees[0]));
        // Opening checks the splits.
        let reopened = SavedIndex::from_bytes(&trees[0]).unwrap();
        Index::<T>::builder().open(reopened).unwrap();
    }
    check::<f32>(1e-42);
    check::<f64>(1e-320);
}

#[test]
fn a_wide_table_is_split_validly_under_every_rule_and_in_any_layout() {
    let table = Random(2).table::<f32>(1500, 45);
    let by_column = Table::<f32>::from_fn(45, 1500, |column, row| table.row(row)[column].into());
    let strided = Rows::strided(&by_column.values, 0, [1500, 45], [1, 1500]).unwrap();
    for (splitting, tree_depth) in [
        (Splitting::Cyclic, 3),
        (Splitting::LongestSide, 2),
        (Splitting::Cyclic, 0),
    ] {
        let options = || Options {
            splitting,
            tree_depth,
            ..cpu()
        };
        let bytes = saved(table.matrix().into(), options());
        assert!(bytes == saved(strided, options()));
        // Opening checks the splits and the rows.
        let index = Index::builder()
            .open(SavedIndex::from_bytes(&bytes).unwrap())
            .unwrap();
        let mut copy = vec![0.0; table.values.len()];
        index.copy_points(&mut copy).unwrap();
        assert!(copy == table.values);
    }
}

#[test]
fn a_wide_build_names_the_first_row_that_is_not_finite() {
    for (bad, threads) in [(f32::NAN, 1), (f32::INFINITY, 3), (f32::NEG_INFINITY, 2)] {
        let mut table = Random(3).table::<f32>(20_000, 20);
        for row in (777..20_000).step_by(13) {
            table.values[row * 20 + row % 20] = bad;
        }
        let built = Question::own(table).try_index(&Options { threads, ..cpu() });
        let expected = Error::NotFinite {
            array: "points",
            row: 777,
        };
        assert_eq!(built.err(), Some(expected));
    }
}

#[test]
fn a_wide_build_notices_one_tiny_coordinate() {
    let mut table = Random(4).table::<f32>(5000, 20);
    let has_tiny = |table: &Table<f32>| Question::own(table.clone()).index(&cpu()).tree.has_tiny;
    assert!(!has_tiny(&table));
    table.values[4999 * 20 + 19] = 1e-30;
    assert!(has_tiny(&table));
}
