//! Points that are divided among trees give the answers of one tree, whether one collector runs
//! through them all or their results are merged.

use super::support::*;
use crate::cpu::CpuBackend;
use crate::query::{Backend, Batch, Context, NearestWriter, PointSet, Task};
use crate::support::float::NO_ROW;
use crate::{Error, Index, KeyedNeighbors, Outputs, Progress, Schedule, Stats};

/// Trees of one, two and three levels. The first is not the tallest.
const FIRST_ROWS: [usize; 4] = [0, 600, 610, 9500];

fn divided(columns: usize) -> (Question<f32>, Vec<Index<f32>>) {
    let mut random = Random(1);
    let mut tied = |rows| Table::from_fn(rows, columns, |_, _| random.below(9) as f64);
    let question = Question::new(tied(9500), tied(300));
    let part =
        |ends: &[usize]| Question::own(question.points.select(ends[0]..ends[1])).index(&cpu());
    let indexes = FIRST_ROWS.windows(2).map(part).collect();
    (question, indexes)
}

#[test]
fn one_collector_runs_through_several_trees() {
    for (columns, k) in [(3, 1), (3, 10), (8, 40)] {
        let (question, mut indexes) = divided(columns);
        let expected = question.nearest(&cpu(), k).unwrap().concat();
        for (Index { tree, .. }, first) in indexes.iter_mut().zip(FIRST_ROWS) {
            let rows = tree
                .rows
                .iter_mut()
                .chain(tree.lowest_rows.as_flattened_mut());
            rows.filter(|row| **row != NO_ROW)
                .for_each(|row| *row += first as u32);
        }
        let trees: Vec<_> = indexes.iter().map(|index| index.tree.view()).collect();
        let (progress, stats) = (Progress::default(), Stats::default());
        let token = crate::support::simd::Token::best(None);
        let context = Context {
            points: PointSet {
                trees: &trees,
                ..PointSet::of(&trees[0])
            },
            ..Context::trial(&trees[0], indexes[0].metric(), token, &progress, &stats)
        };
        let batch = Batch::new(&context, question.asking().matrix(), 0);
        for schedule in [Schedule::Buffered, Schedule::Direct, Schedule::Scan] {
            let (mut distances, mut rows) = (vec![0.0; 300 * k], vec![0i64; 300 * k]);
            let writer = NearestWriter {
                outputs: Outputs::new(&mut distances, &mut rows),
                returns_keys: false,
                ..NearestWriter::discarding(k)
            };
            CpuBackend(schedule)
                .run(&batch, Task::Nearest(&writer))
                .unwrap();
            assert!(
                Neighbor::list(&rows, &distances) == expected,
                "{schedule}, k = {k}"
            );
        }
    }
}

#[test]
fn merged_keys_are_those_of_one_tree() {
    const K: usize = 12;
    let (question, indexes) = divided(3);
    let (mut keys, mut rows) = (vec![f32::INFINITY; 300 * K], vec![i64::MAX; 300 * K]);
    let mut exponents = vec![0; 300 * K];
    let mut merged = KeyedNeighbors::new(&mut keys, &mut exponents, &mut rows, K).unwrap();
    let order = Random(2).permutation(300);
    let (shuffled, positions) = (
        question.asking().select(order.clone()),
        order.iter().map(|&q| q as i64),
    );
    let positions: Vec<_> = positions.collect();
    for (index, first) in indexes.iter().zip(FIRST_ROWS).rev() {
        let k = K.min(index.points());
        let found = index.nearest(shuffled.matrix(), k).return_keys(true).run();
        let (keys, mut rows) = found.unwrap().into_parts();
        rows.iter_mut().for_each(|row| *row += first as i64);
        merged
            .merge((&keys, &vec![0; keys.len()], &rows), k, Some(&positions))
            .unwrap();
    }
    let outside = merged.merge((&[0.0], &[0], &[0]), 1, Some(&[300]));
    assert!(matches!(outside, Err(Error::Argument { .. })));
    assert_eq!(
        merged
            .merge((&[0.0], &[0], &[0]), 1, None)
            .unwrap_err()
            .sizes(),
        Some((300, 1))
    );
    let index = question.index(&cpu());
    let whole = index
        .nearest(question.asking().matrix(), K)
        .return_keys(true);
    assert!(whole.run().unwrap().into_parts() == (keys, rows));
}
