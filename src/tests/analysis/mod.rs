//! The searches that reduce their pairs, against the same reductions of the oracle's lists.

mod clusters;
mod pairs;
mod sums;
mod work;

use super::support::*;
use crate::{Index, Query};

/// A set of points, and a radius within which each has a few.
struct Case {
    question: Question<f32>,
    radius: f64,
}

impl Case {
    /// Clumps, lattices with ties and copies, extreme magnitudes, every norm, walls and masks.
    fn all() -> Vec<Self> {
        let mut random = Random(1);
        let centers = random.table::<f64>(12, 3);
        let clumps = Table::from_fn(1100, 3, |row, column| {
            let spread = [0.002, 0.03, 0.5][row % 3];
            (centers.row(row % 12)[column] + random.between(-spread, spread)).rem_euclid(1.0)
        });
        let lattice = Table::from_fn(700, 3, |_, _| random.below(10) as f64);
        let wide = random.table(300, 7);
        let mixed = Table::from_fn(300, 3, |row, _| {
            random.below(6) as f64 * [1e-35, 1.0, 1e20][row % 3]
        });
        let mut cases = vec![];
        let mut add = |points: &Table<f32>, sides: &[f64], p, is_masked: bool, radius| {
            let mut question = Question {
                p,
                ..Question::own(points.clone())
            };
            if !sides.is_empty() {
                question.metric = Metric::periodic(sides.to_vec());
            }
            question.mask = is_masked.then(|| {
                (0..points.rows())
                    .map(|row| u8::from(row % 5 == 1))
                    .collect()
            });
            cases.push(Self { question, radius });
        };
        add(&clumps, &[], 2.0, false, 0.04);
        add(&clumps, &[1.0; 3], 2.0, true, 0.12);
        add(&clumps, &[1.0, 0.0, 1.0], 1.0, false, 0.1);
        add(&lattice, &[], 2.0, false, 1.0);
        add(&lattice, &[10.0; 3], f64::INFINITY, true, 0.0);
        add(&lattice, &[10.0; 3], 2.0, false, 3.0);
        add(&wide, &[], 2.0, false, 0.5);
        add(&mixed, &[], 2.0, false, 1.5e-35);
        add(&mixed, &[], 2.0, true, 1.5e20);
        add(&lattice.select(0..1), &[], 2.0, false, 1.0);
        cases
    }

    fn rows(&self) -> usize {
        self.question.points.rows()
    }

    fn is_shown(&self, row: usize) -> bool {
        (self.question.mask.as_ref()).is_none_or(|mask| mask[row] == 0)
    }

    /// Each row's unmasked neighbours within a radius, itself included, nearest first.
    fn lists(&self, radius: f64) -> Vec<Vec<Neighbor>> {
        let queries = Some(self.question.points.clone());
        oracle::within(
            &Question {
                queries,
                ..self.question.clone()
            },
            |_| radius,
        )
    }

    /// The index with each instruction set, on one to three threads.
    fn indexes(&self) -> Vec<Index<f32>> {
        let sets = instruction_sets().into_iter().map(Some).zip(1..);
        sets.map(|(instruction_set, threads)| {
            self.question.index(&crate::Options {
                instruction_set,
                threads,
                ..cpu()
            })
        })
        .collect()
    }

    fn apply<'a, K>(&'a self, query: Query<'a, f32, K>) -> Query<'a, f32, K> {
        let mask = self.question.mask.as_deref();
        mask.into_iter()
            .fold(query.p(self.question.p), Query::mask_bytes)
    }

    /// Quarters from -1 to 2, so that sums are exact in any order.
    fn weights(&self) -> Vec<f64> {
        (0..self.rows())
            .map(|row| (row * 7 % 13) as f64 / 4.0 - 1.0)
            .collect()
    }
}
