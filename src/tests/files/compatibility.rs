//! The files in `tests/saved`, which every later release must open.

use std::path::{Path, PathBuf};

use super::sample;
use crate::Index;
use crate::tests::support::*;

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
