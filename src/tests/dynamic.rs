//! After any history, a dynamic index answers like a fresh index of its live points.

use proptest::prelude::any;

use super::support::*;
use crate::{Counter, DynamicIndex, Error, Index, Metric, Options, Outputs, Progress, SavedIndex};

/// The index, and its live points as plain lists.
struct Model<T: Scalar> {
    index: DynamicIndex<T>,
    points: Table<T>,
    ids: Vec<i64>,
    next: i64,
    options: Options,
}

impl<T: Scalar> Model<T> {
    fn new(metric: &Metric, columns: usize, options: &Options) -> Self {
        let points = Table::new(columns, &[]);
        let builder = Index::builder()
            .options(options.clone())
            .metric(metric.clone());
        Self {
            index: builder.build_dynamic(points.matrix()).unwrap(),
            points,
            ids: vec![],
            next: 0,
            options: options.clone(),
        }
    }

    fn add(&mut self, points: &Table<T>) {
        let ids = Vec::from_iter(self.next..self.next + points.rows() as i64);
        assert_eq!(self.index.add(points.matrix()).unwrap(), ids);
        self.points.values.extend(&points.values);
        self.next += ids.len() as i64;
        self.ids.extend(ids);
    }

    /// Drops some ranks from the lists alone, and returns their ids.
    fn forget(&mut self, mut is_dropped: impl FnMut(usize, &[T]) -> bool) -> Vec<i64> {
        let (dropped, kept): (Vec<_>, Vec<_>) =
            (0..self.ids.len()).partition(|&rank| is_dropped(rank, self.points.row(rank)));
        let ids = |ranks: &[usize]| Vec::from_iter(ranks.iter().map(|&rank| self.ids[rank]));
        let dropped = ids(&dropped);
        (self.ids, self.points) = (ids(&kept), self.points.select(kept));
        dropped
    }

    fn reopen(&mut self) {
        let mut bytes = vec![];
        self.index.write_to(&mut bytes).unwrap();
        assert_eq!(bytes.len(), self.index.saved_bytes());
        let builder = Index::builder().options(self.options.clone());
        self.index = builder
            .open_dynamic(SavedIndex::from_bytes(&bytes).unwrap())
            .unwrap();
    }

    fn check(&self, queries: &Table<T>, k: usize, p: f64, mask: Option<&[u8]>) {
        let builder = Index::builder()
            .options(cpu())
            .metric(self.index.metric().clone());
        let (fresh, queries) = (
            builder.build(self.points.matrix()).unwrap(),
            queries.matrix(),
        );
        assert_eq!(self.index.ids().unwrap(), self.ids);
        let ids = |rows: &[i64]| {
            Vec::from_iter(
                rows.iter()
                    .map(|&row| self.ids.get(row as usize).map_or(-1, |&id| id)),
            )
        };
        let [found, expected] = [
            self.index.nearest(queries, k).validate(1),
            fresh.nearest(queries, k),
        ]
        .map(|query| mask.map_or(query, |mask| query.mask_bytes(mask)))
        .map(|query| query.p(p).pad_large_k(true).run().unwrap());
        assert_eq!(
            Neighbor::list(found.indices(), found.distances()),
            Neighbor::list(&ids(expected.indices()), expected.distances())
        );
        let radii = Vec::from_iter(expected.distances().chunks(k).map(|row| row[k - 1].wide()));
        let [found, expected] = [
            self.index.within(queries, &radii[..]),
            fresh.within(queries, &radii[..]),
        ]
        .map(|query| mask.map_or(query, |mask| query.mask_bytes(mask)))
        .map(|query| query.p(p).run().unwrap());
        assert_eq!(found.offsets(), expected.offsets());
        assert_eq!(
            Neighbor::list(found.indices(), found.distances().unwrap()),
            Neighbor::list(&ids(expected.indices()), expected.distances().unwrap())
        );
    }
}

/// Returns the most trees that the index had.
fn random_history<T: Scalar>(seed: u64, metric: &Metric, columns: usize, scale: f64) -> usize {
    let (mut random, variants) = (Random(seed), Engine::Cpu.variants());
    let mut model = Model::<T>::new(metric, columns, &variants[random.below(variants.len())]);
    let (steps, is_spherical) = (
        [4, 1 << 20][random.below(2)],
        metric.formula().is_spherical(),
    );
    let draw = |random: &mut Random, rows| {
        Table::from_fn(rows, columns, |_, _| {
            scale * (0.5 + random.below(steps) as f64) / steps as f64
        })
    };
    let mut most_trees = 0;
    for step in 0..30 {
        let share = random.magnitude(0.001, 1.0);
        match random.below(10) {
            _ if step == 0 => model.add(&draw(&mut random, 5000)),
            0..5 => {
                let rows = random.magnitude(0.5, 900.0) as usize;
                model.add(&draw(&mut random, rows));
            }
            5 => {
                let oldest = (share * 1.1 * model.ids.len() as f64) as usize;
                let ids = model.forget(|rank, _| rank < oldest);
                model.index.remove(&ids).unwrap();
            }
            6 | 7 => {
                let first = random.below(model.ids.len() + 1);
                let mut ids =
                    model.forget(|rank, _| rank >= first && random.between(0.0, 1.0) < share);
                ids.reverse();
                ids.extend_from_within(..ids.len() / 2);
                model.index.remove(&ids).unwrap();
            }
            8 if !is_spherical => {
                let (mut low, mut high) = (vec![-T::INF; columns], vec![T::INF; columns]);
                let corner = draw(&mut random, 1).values;
                (low[0], high[columns - 1]) = (corner[0], corner[if columns == 1 { 0 } else { 1 }]);
                let ids = model.forget(|_, point| {
                    low[0] <= point[0] && point[columns - 1] <= high[columns - 1]
                });
                assert_eq!(model.index.remove_box(&low, &high).unwrap(), ids);
            }
            _ if share < 0.01 => model.reopen(),
            _ => {}
        }
        most_trees = most_trees.max(model.index.forest.later.len() + 1);
        let (rows, k) = (
            random.magnitude(1.0, 60.0) as usize,
            [1, 5, 40][random.below(3)],
        );
        let p = [2.0, 1.0, 3.0, f64::INFINITY][if is_spherical {
            0
        } else {
            random.below(8).saturating_sub(4)
        }];
        let mask = (random.below(4) == 0).then(|| random.mask(model.ids.len()));
        model.check(&draw(&mut random, rows), k, p, mask.as_deref());
    }
    // Large batches build one tree of the last few, or of all.
    for rows in [600, 1] {
        model.add(&draw(&mut random, rows));
    }
    let mask = Vec::from_iter((0..model.ids.len()).map(|rank| u8::from(rank % 50 == 0)));
    model.check(&draw(&mut random, 700), 2, 2.0, Some(&mask));
    model.check(&draw(&mut random, 3000), 2, 2.0, None);
    let (frozen, fresh) = (
        model.index.freeze().unwrap(),
        Index::builder()
            .options(model.options)
            .metric(metric.clone()),
    );
    let [mut ours, mut theirs] = [vec![], vec![]];
    frozen.write_to(&mut ours).unwrap();
    fresh
        .build(model.points.matrix())
        .unwrap()
        .write_to(&mut theirs)
        .unwrap();
    assert!(ours == theirs, "a frozen index is a fresh one");
    most_trees
}

#[test]
fn random_histories_give_the_bits_of_a_fresh_index() {
    let most_trees = std::cell::Cell::new(0);
    for_all(3, 18, any::<u64>(), |seed| {
        let trees = [
            random_history::<f32>(seed, &Metric::minkowski(), 3, 1.0),
            random_history::<f32>(seed ^ 1, &Metric::minkowski(), 1, 1e-25),
            random_history::<f64>(seed ^ 2, &Metric::minkowski(), 7, 1.0),
            random_history::<f32>(seed ^ 3, &Metric::periodic([1.0, 0.0]), 2, 1.0),
            random_history::<f64>(seed ^ 4, &Metric::cosine(), 4, 1.0),
            random_history::<f64>(seed ^ 5, &Metric::haversine(), 2, 1.0),
        ];
        most_trees.set(trees.into_iter().fold(most_trees.get(), usize::max));
    });
    assert!(most_trees.get() >= 3);
}

#[test]
fn a_failed_update_changes_nothing() {
    let mut random = Random(1);
    let mut model = Model::<f32>::new(&Metric::minkowski(), 2, &cpu());
    model.add(&random.table(2000, 2));
    model.add(&random.table(3, 2));
    let removed = model.forget(|rank, _| rank == 7);
    model.index.remove(&removed).unwrap();

    let (index, cancelled) = (&mut model.index, Progress::default());
    cancelled.cancel();
    let most = Vec::from_iter(8..1900);
    let failures = [
        (
            index.add(&[[0.0, 0.0], [f32::NAN, 0.0]]).err(),
            "row 1 holds NaN",
        ),
        (index.add(&[[0.0; 3]]).err(), "expected 2, received 3"),
        (
            index.add_cancellable(&[[0.0; 2]; 900], &cancelled).err(),
            "cancelled",
        ),
        (index.remove(&[1, 7]).err(), "7, which was removed"),
        (
            index.remove(&[1, 2003]).err(),
            "2003, which no point has had",
        ),
        (index.remove(&[1, -1]).err(), "-1, which no point has had"),
        (
            index.remove_cancellable(&most, &cancelled).err(),
            "cancelled",
        ),
        (
            index.remove_box(&[0.0, f32::NAN], &[1.0; 2]).err(),
            "in column 1",
        ),
        (
            index.remove_box(&[1.0, 0.0], &[0.0, 1.0]).err(),
            "in column 0",
        ),
        (
            index.remove_box(&[0.0], &[1.0]).err(),
            "expected 2, received 1",
        ),
        (
            index
                .remove_box_cancellable(&[0.0; 2], &[1.0; 2], &cancelled)
                .err(),
            "cancelled",
        ),
    ];
    for (error, cause) in failures {
        let message = error.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    model.add(&random.table(1, 2));
    model.check(&random.table(20, 2), 5, 2.0, None);

    let mut sphere = Model::<f64>::new(&Metric::cosine(), 2, &cpu()).index;
    assert!(matches!(
        sphere.remove_box(&[0.0; 2], &[1.0; 2]),
        Err(Error::Argument { .. })
    ));
}

#[test]
fn skipped_rows_use_up_their_ids() {
    let builder = Index::builder().skip_invalid(true);
    let mut bytes = vec![];
    builder
        .build_dynamic(&[[f32::NAN], [1.0]])
        .unwrap()
        .write_to(&mut bytes)
        .unwrap();
    let saved = || SavedIndex::from_bytes(&bytes).unwrap();
    let mut index = Index::builder().open_dynamic(saved()).unwrap();
    assert_eq!(
        index.add(&[[2.0], [f32::INFINITY], [3.0]]).unwrap(),
        [2, -1, 4]
    );
    assert_eq!(
        index.nearest(&[[9.0]], 3).run().unwrap().indices(),
        [4, 2, 1]
    );
    assert!(matches!(
        Index::<f32>::builder().open(saved()),
        Err(Error::Format(_))
    ));
}

#[test]
fn ids_pass_32_bits() {
    const NEXT: i64 = (1 << 32) - 1;
    let mut bytes = vec![];
    DynamicIndex::new(&[[0.0f32]])
        .unwrap()
        .write_to(&mut bytes)
        .unwrap();
    let (at, checksum) = (bytes.len() - 16, 12..16);
    bytes[at..at + 8].copy_from_slice(&NEXT.to_le_bytes());
    let sum = crc32fast::hash(&bytes[16..]);
    bytes[checksum].copy_from_slice(&sum.to_le_bytes());
    let mut index = Index::builder()
        .open_dynamic(SavedIndex::from_bytes(&bytes).unwrap())
        .unwrap();

    assert_eq!(
        index.add(&[[1.0f32]; 3]).unwrap(),
        [NEXT, NEXT + 1, NEXT + 2]
    );
    index.remove(&[NEXT + 1]).unwrap();
    let query = index
        .nearest(&[[1.0]], 4)
        .pad_large_k(true)
        .missing_index(0);
    assert_eq!(query.run().unwrap().indices(), [NEXT, NEXT + 2, 0, 0]);
    let narrow = query.run_into(Outputs::default().indices(&mut [0i32; 4]));
    assert!(narrow.unwrap_err().to_string().contains("64-bit"));
}

#[test]
fn a_long_history_keeps_few_trees_and_few_removed_points() {
    const WINDOW: i64 = 20_000;
    let (mut random, copies) = (Random(2), vec![[0.0f32; 2]; WINDOW as usize]);
    let mut index = Index::builder()
        .options(cpu())
        .build_dynamic(&copies)
        .unwrap();
    let mut oldest = 0;
    while oldest < 5 * WINDOW {
        let count = random.magnitude(1.0, 2000.0) as usize;
        index.add(&copies[..count]).unwrap();
        index
            .remove(&Vec::from_iter(oldest..oldest + count as i64))
            .unwrap();
        oldest += count as i64;
        assert!(index.forest.later.len() <= 4);
        assert!(index.forest.ids.of_row().len() as i64 <= WINDOW * 4 / 3 + 512);
        // Among identical points, only the lowest rows of the nodes can prune.
        let before = index.stats().get(Counter::DistancesComputed);
        assert_eq!(
            index.nearest(&copies[..1], 1).run().unwrap().indices(),
            [oldest]
        );
        assert!(index.stats().get(Counter::DistancesComputed) - before <= 256);
    }
}
