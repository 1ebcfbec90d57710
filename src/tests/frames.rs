//! Searches in another frame: f64 queries of an f32 index, and tables of extreme scale.

use crate::tests::support::*;
use crate::{
    Counter, DynamicIndex, Error, Index, Kernel, Matrix, Options, Outputs, Queries, SavedIndex,
};

on_every_engine! {
    f64_queries_get_the_neighbours_of_an_f64_index,
}

/// f32 points so far from the origin that rounding a query changes its neighbours.
struct Case {
    columns: usize,
    points: Vec<f32>,
    queries: Vec<f64>,
    metric: Metric,
}

impl Case {
    /// f32 holds every third query.
    fn new(columns: usize, is_periodic: bool) -> Self {
        let mut random = Random(columns as u64);
        let mut values =
            |rows| Vec::from_iter((0..rows * columns).map(|_| random.between(1000.0, 1000.1)));
        let points = Vec::from_iter(values(1500).into_iter().map(|x| x as f32));
        let mut queries = values(300);
        for query in queries.chunks_mut(columns).step_by(3) {
            query.iter_mut().for_each(|x| *x = f64::from(*x as f32));
        }
        let mut metric = Metric::minkowski();
        if is_periodic {
            metric = Metric::periodic(vec![1000.2; columns]);
            queries[columns..2 * columns].fill(0.01);
            queries[2 * columns..3 * columns].fill(-3000.73);
        }
        Self {
            columns,
            points,
            queries,
            metric,
        }
    }

    fn matrix<'a, T>(&self, values: &'a [T]) -> Matrix<'a, T> {
        Matrix::new(values, values.len() / self.columns, self.columns).unwrap()
    }

    fn narrow(&self, options: &Options) -> Index<f32> {
        let builder = Index::builder().options(options.clone());
        (builder
            .metric(self.metric.clone())
            .build(self.matrix(&self.points)))
        .unwrap()
    }

    fn queries(&self) -> Queries<'_, f32> {
        Queries::from_f64(self.matrix(&self.queries))
    }

    /// Every point for each query, nearest first: from an f32 index if f32 holds the query, and
    /// else from an f64 one.
    fn expected(&self, p: f64) -> Vec<Vec<(usize, f32)>> {
        let points = Vec::from_iter(self.points.iter().map(|&x| f64::from(x)));
        let builder = Index::builder().options(cpu()).metric(self.metric.clone());
        let (narrow, wide) = (
            self.narrow(&cpu()),
            builder.build(self.matrix(&points)).unwrap(),
        );
        let all = |query: &[f64]| {
            let rounded = Vec::from_iter(query.iter().map(|&x| x as f32));
            if rounded.iter().zip(query).all(|(&a, &b)| f64::from(a) == b) {
                let found = narrow.nearest(self.matrix(&rounded), narrow.points()).p(p);
                return found.run().unwrap().neighbors(0).collect();
            }
            let found = wide
                .nearest(self.matrix(query), wide.points())
                .p(p)
                .run()
                .unwrap();
            found
                .neighbors(0)
                .map(|(row, distance)| (row, distance as f32))
                .collect()
        };
        self.queries.chunks(self.columns).map(all).collect()
    }
}

fn f64_queries_get_the_neighbours_of_an_f64_index(engine: Engine) {
    let cases = [
        (2, false, 2.0),
        (3, true, 2.0),
        (3, false, 1.0),
        (8, false, 2.0),
        (40, false, 2.0),
    ];
    for (columns, is_periodic, p) in
        cases
            .into_iter()
            .take(if engine == Engine::Cpu { 5 } else { 2 })
    {
        let case = Case::new(columns, is_periodic);
        let expected = case.expected(p);
        // Each is a returned distance, so rounding decides whether its point is within it.
        let radii = Vec::from_iter(expected.iter().map(|all| f64::from(all[6].1)));
        for options in engine.variants() {
            let index = case.narrow(&options);
            let nearest = index
                .nearest(case.queries(), 10)
                .p(p)
                .validate(9)
                .run()
                .unwrap();
            let within = index.within(case.queries(), &radii).p(p).run().unwrap();
            for (query, all) in expected.iter().enumerate() {
                assert_eq!(
                    Vec::from_iter(nearest.neighbors(query)),
                    all[..10],
                    "{options:?}"
                );
                let inside = all
                    .iter()
                    .take_while(|found| f64::from(found.1) <= radii[query]);
                let (rows, distances): (Vec<_>, Vec<_>) = inside
                    .map(|&(row, distance)| (row as i64, distance))
                    .unzip();
                assert_eq!(within.neighbors(query), (&rows[..], Some(&distances[..])));
            }
        }
    }
}

#[test]
fn the_cases_are_ones_that_rounding_gets_wrong() {
    let case = Case::new(2, false);
    let rounded = Vec::from_iter(case.queries.iter().map(|&x| x as f32));
    let index = case.narrow(&cpu());
    let found = index.nearest(case.matrix(&rounded), 10).run().unwrap();
    assert_ne!(
        found.indices(),
        index.nearest(case.queries(), 10).run().unwrap().indices()
    );
}

#[test]
fn bounds_masks_ranks_and_sums_take_f64_queries() {
    let case = Case::new(3, true);
    let (index, expected) = (case.narrow(&cpu()), case.expected(2.0));
    let radius = f64::from(expected[4][20].1);
    let mask = Vec::from_iter((0..index.points()).map(|row| row % 8 != 0));
    let weights = Vec::from_iter((0..index.points()).map(|row| row as f64));

    let bounded = index
        .nearest(case.queries(), 30)
        .bound(radius)
        .run()
        .unwrap();
    let masked = index
        .nearest(case.queries(), 5)
        .mask(&mask)
        .ranks(&[4, 0])
        .run()
        .unwrap();
    let counts = index.within(case.queries(), radius).count().unwrap();
    let sums = index
        .sum_within(case.queries(), radius, &weights)
        .run()
        .unwrap();
    for (query, all) in expected.iter().enumerate() {
        let below = all[..30].iter().filter(|found| f64::from(found.1) < radius);
        assert!(bounded.neighbors(query).eq(below.copied()));
        let shown = Vec::from_iter(all.iter().copied().filter(|found| found.0 % 8 == 0));
        assert_eq!(
            Vec::from_iter(masked.neighbors(query)),
            [shown[4], shown[0]]
        );
        let inside = all.iter().filter(|found| f64::from(found.1) <= radius);
        assert_eq!(counts[query], inside.clone().count() as i64);
        assert_eq!(sums[query], inside.map(|found| found.0 as f64).sum::<f64>());
    }
    let pairs = index.count_pairs(case.queries(), &[radius]).run().unwrap()[0].pairs;
    assert_eq!(pairs as i64, counts.iter().sum::<i64>());

    let one = case.matrix(&case.queries[12..15]);
    let few = index.within(Queries::from_f64(one), radius).run().unwrap();
    assert_eq!(few.indices().len() as i64, counts[4]);
    let wide = index.to_f64().unwrap();
    let ours = index
        .kernel_sum(Queries::from_f64(one), Kernel::Gaussian, 0.01)
        .run()
        .unwrap();
    let theirs = wide.kernel_sum(one, Kernel::Gaussian, 0.01).run().unwrap();
    assert!((ours[0] - theirs[0]).abs() < 1e-12);
}

#[test]
fn a_saved_or_dynamic_index_answers_f64_queries_alike() {
    let case = Case::new(3, true);
    let index = case.narrow(&cpu());
    let expected = index.nearest(case.queries(), 10).run().unwrap();
    let mut bytes = vec![];
    index.write_to(&mut bytes).unwrap();
    let opened = Index::<f32>::builder()
        .open(SavedIndex::from_bytes(&bytes).unwrap())
        .unwrap();
    assert_eq!(
        opened
            .nearest(case.queries(), 10)
            .run()
            .unwrap()
            .distances(),
        expected.distances()
    );

    let builder = Index::builder().metric(case.metric.clone());
    let mut dynamic = builder
        .build_dynamic(case.matrix(&case.points[..4200]))
        .unwrap();
    dynamic.add(case.matrix(&case.points[4200..])).unwrap();
    let found = dynamic.nearest(case.queries(), 10).run().unwrap();
    assert_eq!(
        (found.indices(), found.distances()),
        (expected.indices(), expected.distances())
    );
    bytes.clear();
    dynamic.write_to(&mut bytes).unwrap();
    assert_eq!(bytes.len(), dynamic.saved_bytes());
}

#[test]
fn a_widened_dynamic_index_keeps_its_ids() {
    let mut narrow = DynamicIndex::new(&[[0.0f32], [1.0], [2.0]]).unwrap();
    narrow.remove(&[0, 2]).unwrap();
    let mut wide = narrow.to_f64().unwrap();
    assert_eq!(wide.add(&[[1.0 + 1e-12]]).unwrap(), [3]);
    assert_eq!(wide.nearest(&[[2.0]], 2).run().unwrap().indices(), [3, 1]);
}

#[test]
fn a_distance_beyond_f32_names_its_row_and_keys_need_f64() {
    let index = Index::new(&[[0.0f32], [1.0]]).unwrap();
    let queries = Queries::from_f64(&[[0.1], [1e30 + 1e20], [1e40]]);
    let overflow = Error::Overflow {
        row: 2,
        float: "f32",
    };
    assert_eq!(index.nearest(queries, 1).run().unwrap_err(), overflow);
    assert_eq!(index.within(queries, 1e39).run().unwrap_err(), overflow);
    assert_eq!(index.within(queries, 1e35).count().unwrap(), [2, 2, 0]);

    let query = index
        .nearest(Queries::from_f64(&[[0.1]]), 1)
        .return_keys(true);
    assert!(query.run().is_err());
    let mut keys = [0.0];
    query
        .run_into(Outputs::default().f64_keys(&mut keys))
        .unwrap();
    assert_eq!(keys, [0.1 * 0.1]);
}

#[test]
fn an_f64_query_is_routed_by_its_own_coordinates() {
    let index = Index::new(&[[0.0f32]; 0]).unwrap();
    let boxes = [(0.0, 1e6), (1e6 + 0.0625, 2e6)];
    let queries = Queries::from_f64(&[[1e6 + 0.03], [1e6], [1e6 + 0.032]]);
    let lists = index.sharding().route(queries, &boxes, 0.031).unwrap();
    assert_eq!(
        (lists.neighbors(0).0, lists.neighbors(1).0),
        (&[0, 1][..], &[2][..])
    );
}

/// Scaling by a power of two changes no neighbour, and should add little work.
#[test]
fn a_table_of_extreme_scale_is_searched_like_an_ordinary_one() {
    let mut random = Random(5);
    let unit =
        Vec::from_iter((0..6000).map(|_| [(); 3].map(|()| random.between(0.01, 1.0) as f32)));
    let search = |scale: f32| {
        let points = Vec::from_iter(unit.iter().map(|point| point.map(|x| x * scale)));
        let index = Index::builder().options(cpu()).build(&points).unwrap();
        let radius = 0.04 * f64::from(scale);
        let nearest = index.nearest_self(5).run().unwrap();
        let spanning = index.spanning_tree(3).run().unwrap();
        let unscaled = |lengths: &[f32]| Vec::from_iter(lengths.iter().map(|x| x / scale));
        let answers = (
            (nearest.indices().to_vec(), unscaled(nearest.distances())),
            (spanning.edges().to_vec(), unscaled(spanning.lengths())),
            index
                .within(&points, radius)
                .run()
                .unwrap()
                .indices()
                .to_vec(),
            index
                .within_self(radius)
                .by_row(true)
                .run()
                .unwrap()
                .indices()
                .to_vec(),
            index.friends_of_friends(radius).run().unwrap(),
            index.dbscan(radius, 3).run().unwrap(),
            index
                .count_pairs(&index, &[radius, 2.0 * radius])
                .run()
                .unwrap(),
            index.pair_counts(&[radius, 2.0 * radius]).run().unwrap(),
        );
        (answers, index.stats().get(Counter::DistancesComputed))
    };
    let (expected, ordinary) = search(1.0);
    for exponent in [-75, -100, 75, 100] {
        let (answers, work) = search(2f32.powi(exponent));
        assert!(answers == expected, "2^{exponent}");
        assert!(
            work < ordinary * 5 / 4,
            "2^{exponent}: {work} against {ordinary}"
        );
    }
}

/// Here some keys of a query are plain in a frame, and others are not.
#[test]
fn every_scale_around_the_edges_of_the_range_is_exact() {
    for exponent in (-68..-54).chain(62..70) {
        let mut random = Random(7);
        let mut table = |rows| {
            Table::<f32>::from_fn(rows, 2, |_, _| {
                random.between(0.01, 1.0) * 2f64.powi(exponent)
            })
        };
        Question::new(table(400), table(50)).assert_exact_with(&NearestOptions::new(20), &[cpu()]);
    }
}
