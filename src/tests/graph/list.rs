//! Neighbour lists against brute force.

use crate::tests::support::instruction_sets;
use crate::tests::{Random, Scalar, Table};
use crate::{NeighborList, neighbor_list};

/// i, j, the shift and the distance.
type Pair = (i64, i64, [i32; 3], f64);

const LAYERS: i32 = 4;

fn brute_force<T: Scalar>(points: &Table<T>, cell: &[f64], cutoff: f64) -> Vec<Pair> {
    let steps = || -LAYERS..=LAYERS;
    let shifts = steps().flat_map(|s| steps().flat_map(move |t| steps().map(move |u| [s, t, u])));
    let mut pairs = vec![];
    for shift in shifts {
        let [s, t, u] = shift.map(f64::from);
        let offset = [0, 1, 2].map(|at| s * cell[at] + t * cell[3 + at] + u * cell[6 + at]);
        for (i, j) in
            (0..points.rows().pow(2)).map(|pair| (pair / points.rows(), pair % points.rows()))
        {
            let along =
                |at: usize| T::of(points.row(j)[at].wide() - points.row(i)[at].wide() + offset[at]);
            let key = (0..3).map(along).fold(T::of(0.0), |sum, x| x.fused(x, sum));
            let distance = key.square_root().wide();
            if distance <= cutoff && (i != j || shift != [0; 3]) {
                pairs.push((i as i64, j as i64, shift, distance));
            }
        }
    }
    sorted(pairs)
}

fn sorted(mut pairs: Vec<Pair>) -> Vec<Pair> {
    pairs.sort_by_key(|&(i, j, shift, _)| (i, j, shift));
    pairs
}

fn pairs_of<T: Scalar>(list: &NeighborList<T>) -> Vec<Pair> {
    let shifts = list.shifts().unwrap().as_chunks().0;
    let pair = |at: usize| {
        (
            list.i()[at],
            list.j()[at],
            shifts[at],
            list.distances()[at].wide(),
        )
    };
    Vec::from_iter((0..list.len()).map(pair))
}

fn check<T: Scalar>(seed: u64, rows: usize) {
    let mut random = Random(seed);
    let entry = |at: usize| f64::from(at.is_multiple_of(4)) + random.between(-0.15, 0.15);
    let cell = Vec::from_iter((0..9).map(entry));
    let points = random.table::<T>(rows, 3);
    // The cutoff is the distance of a pair, so that rounding decides it.
    let mut expected = brute_force(&points, &cell, 1.3);
    let cutoff = expected[random.below(expected.len())].3;
    expected.retain(|pair| pair.3 <= cutoff);
    let query = neighbor_list(points.matrix(), cutoff).cell(&cell);
    let found = pairs_of(&query.run().unwrap());
    assert!(found.is_sorted_by_key(|pair| pair.0));
    for cap in instruction_sets() {
        let capped = query.instruction_set(cap).run().unwrap();
        assert!(pairs_of(&capped) == found, "seed {seed}, {cap}");
    }
    assert!(sorted(found) == expected, "seed {seed}");
}

#[test]
fn random_cells_agree_with_brute_force_on_every_instruction_set() {
    for (seed, rows) in (0..).zip([1, 2, 3, 7, 20, 45, 110]) {
        check::<f32>(seed, rows);
        check::<f64>(seed + 100, rows);
    }
}
