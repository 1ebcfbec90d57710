//! What a careful user of kiddo would do first: put the queries in a spatial order.

use rayon::prelude::*;

use crate::Float;

/// Subtrees of this many queries are left as they are.
const LEAF: usize = 64;
/// With more columns, a Morton code has too few bits for each.
const MAX_MORTON_COLUMNS: usize = 5;

/// The rows of the queries, in Morton order for few columns, and in a k-d tree's for many.
pub fn spatial_order(queries: &[Float], columns: usize) -> Vec<u32> {
    let rows = 0..(queries.len() / columns) as u32;
    if columns > MAX_MORTON_COLUMNS {
        let mut keyed = Vec::from_iter(rows.map(|row| (0.0, row)));
        split(queries, columns, &mut keyed);
        return keyed.into_iter().map(|(_, row)| row).collect();
    }
    let bits = 20 / columns;
    let sides = extents(
        queries,
        columns,
        rows.clone().step_by(rows.len().div_ceil(1024)),
    );
    let spread =
        |step: usize| (0..bits).fold(0, |code, bit| code | (step >> bit & 1) << (bit * columns));
    let spread = Vec::from_iter((0..1 << bits).map(spread));
    let key = |(row, query): (usize, &[Float])| {
        let steps = (query.iter().zip(&sides))
            .map(|(x, (low, high))| ((x - low) / (high - low) * spread.len() as Float) as usize);
        let code = steps.fold(0, |code, step| {
            code << 1 | spread[step.min(spread.len() - 1)]
        });
        (code as u64) << 32 | row as u64
    };
    let mut keys: Vec<_> = queries.par_chunks(columns).enumerate().map(key).collect();
    keys.par_sort_unstable();
    keys.into_par_iter().map(|key| key as u32).collect()
}

fn split(queries: &[Float], columns: usize, keyed: &mut [(Float, u32)]) {
    if keyed.len() <= LEAF {
        return;
    }
    let sides = extents(
        queries,
        columns,
        keyed.iter().step_by(keyed.len() / 16).map(|pair| pair.1),
    );
    let width = |column: &usize| sides[*column].1 - sides[*column].0;
    let column = (0..columns)
        .max_by(|a, b| width(a).total_cmp(&width(b)))
        .unwrap_or(0);
    (keyed.iter_mut()).for_each(|(value, row)| *value = queries[*row as usize * columns + column]);
    let middle = keyed.len() / 2;
    keyed.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
    let (left, right) = keyed.split_at_mut(middle);
    rayon::join(
        || split(queries, columns, left),
        || split(queries, columns, right),
    );
}

fn extents(
    queries: &[Float],
    columns: usize,
    rows: impl Iterator<Item = u32>,
) -> Vec<(Float, Float)> {
    let mut sides = vec![(Float::MAX, Float::MIN); columns];
    for row in rows {
        for ((low, high), &x) in sides.iter_mut().zip(&queries[row as usize * columns..]) {
            (*low, *high) = (low.min(x), high.max(x));
        }
    }
    sides
}

/// Row i of `into` gets row `order[i]` of `from`.
pub fn gather<V: Copy + Send + Sync>(from: &[V], order: &[u32], into: &mut [V]) {
    let width = from.len() / order.len();
    (into.par_chunks_mut(width).zip(order))
        .for_each(|(slots, &row)| slots.copy_from_slice(&from[row as usize * width..][..width]));
}
