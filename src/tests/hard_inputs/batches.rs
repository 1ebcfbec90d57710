//! An answer depends on nothing but its query and the points as they were at the build.

use crate::tests::support::*;

on_every_engine! {
    grouping_and_order_of_the_queries_change_nothing,
    the_index_owns_its_points,
    eight_threads_query_one_index,
}

fn tied_question() -> Question<f32> {
    let mut random = Random(1);
    let mut table = |rows| Table::from_fn(rows, 3, |_, _| random.below(25) as f64 / 10.0);
    Question::new(table(4000), table(600))
}

fn grouping_and_order_of_the_queries_change_nothing(engine: Engine) {
    let (question, options) = (tied_question(), engine.options());
    let expected = question.assert_exact(4, engine);
    let (index, mut part) = (question.index(&options), question.clone());
    let in_order: Vec<_> = (0..600).collect();
    let groups = [1, 19, 257]
        .into_iter()
        .flat_map(|size| in_order.chunks(size));
    for rows in groups.chain([&Random(2).permutation(600)[..]]) {
        part.queries = Some(question.asking().select(rows.iter().copied()));
        let found = index.ask(&part.request(), &NearestOptions::new(4)).unwrap();
        let expected: Vec<_> = rows.iter().map(|&row| expected[row].clone()).collect();
        assert_same(&found, &expected, &options);
    }
}

fn the_index_owns_its_points(engine: Engine) {
    let (mut question, options) = (tied_question(), engine.options());
    let expected = question.assert_exact(4, engine);
    let index = question.index(&options);
    question.points.values.fill(f32::NAN);
    let found = index.ask(&question.request(), &NearestOptions::new(4));
    assert_same(&found.unwrap(), &expected, &options);
}

fn eight_threads_query_one_index(engine: Engine) {
    let (question, options) = (tied_question(), engine.options());
    let index = question.index(&options);
    let longest = question.assert_exact(101, engine);
    let start = std::sync::Barrier::new(8);
    let check = |k| {
        let expected: Vec<_> = longest.iter().map(|answer| answer[..k].to_vec()).collect();
        start.wait();
        for _ in 0..3 {
            let found = index.ask(&question.request(), &NearestOptions::new(k));
            assert_same(&found.unwrap(), &expected, &options);
        }
    };
    std::thread::scope(|scope| {
        for k in [1, 2, 3, 4, 16, 17, 100, 101] {
            scope.spawn(move || check(k));
        }
    });
}
