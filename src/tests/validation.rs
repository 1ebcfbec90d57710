//! Sampled validation passes right answers and catches wrong ones.

use super::metrics::{exact_metrics, pose};
use super::support::*;
use crate::{Error, Options, Schedule};

on_every_engine! {
    a_planted_wrong_answer_is_caught,
}

#[test]
fn right_answers_pass() {
    for_all(24, 1, exact_metrics(), |case| {
        let search = NearestOptions {
            validate: [1, 17, usize::MAX][case.0.queries % 3],
            bound: [f64::INFINITY, 0.5][case.0.points % 2],
            ..NearestOptions::new(5.min(case.0.points - 1))
        };
        pose::<f32>(case).assert_exact_with(&search, &[cpu()]);
    });
}

fn a_planted_wrong_answer_is_caught(engine: Engine) {
    let points = Table::<f32>::from_fn(2000, 1, |row, _| row as f64).padded_to(3);
    let question = Question::new(points.clone(), points.select((0..2000).step_by(10)));
    let options = Options {
        schedule: Some(Schedule::Direct),
        ..engine.options()
    };
    let mut index = question.index(&options);
    // This point moves next to query 7, and its box does not follow, so the engine misses it.
    let position = index.tree.rows.iter().position(|&row| row == 1995).unwrap();
    let (leaf, lane) = (position / crate::tree::LEAF, position % crate::tree::LEAF);
    index.tree.coordinates[(3 * leaf + 2) * crate::tree::LEAF + lane] = 70.5;

    let ask = |validate| {
        index.ask(
            &question.request(),
            &NearestOptions {
                validate,
                ..NearestOptions::new(2)
            },
        )
    };
    assert_eq!(rows_of(&ask(0).unwrap()[7]), [70, 69]);
    assert_eq!(ask(200).err(), Some(Error::Validation { row: 7 }));
}
