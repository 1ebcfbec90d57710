//! The tight box and the lowest row of every leaf and node.

use std::ops::Range;

use fearless_simd::Simd;

use super::{BoxColumn, LEAF, Recipe, WIDTH};
use crate::error::Result;
use crate::float::{NO_ROW, Real};
use crate::memory::Array;
use crate::parallel;
use crate::simd::{dispatch, extent};

type Nodes<T> = (Vec<Range<usize>>, Array<BoxColumn<T>>, Array<[u32; WIDTH]>);

/// Where each level of nodes lies, from the one over the leaves up to the root.
pub(super) fn levels(leaves: usize) -> Vec<Range<usize>> {
    let above = |below: &Range<usize>| {
        (below.len() > 1).then(|| below.end..below.end + below.len().div_ceil(WIDTH))
    };
    std::iter::successors(Some(0..leaves.div_ceil(WIDTH)), above).collect()
}

/// Builds the nodes over finished leaves.
pub(super) fn enclose<T: Real>(
    cells: &[T],
    rows: &[u32],
    points: usize,
    recipe: Recipe,
) -> Result<Nodes<T>> {
    let columns = cells.len() / rows.len();
    let levels = levels(rows.len() / LEAF);
    let nodes = levels[levels.len() - 1].end;
    let mut boxes = Array::zeroed(nodes * columns)?;
    let mut lowest_rows = Array::zeroed(nodes)?;
    boxes.fill([[T::INF; WIDTH], [T::ZERO - T::INF; WIDTH]]);
    lowest_rows.fill([NO_ROW; WIDTH]);

    let share = parallel::share(levels[0].len(), recipe.threads, 512 / columns);
    let jobs = boxes[..levels[0].end * columns]
        .chunks_mut(share * columns)
        .zip(cells.chunks(share * WIDTH * LEAF * columns));
    parallel::map(recipe.threads, jobs.enumerate(), |(job, (boxes, cells))| {
        let points = points - job * share * WIDTH * LEAF;
        dispatch!(recipe.token, simd => enclose_leaves(simd, cells, points, columns, boxes));
    });
    let (sides, lowest) = (&mut boxes[..], &mut lowest_rows[..]);
    for (leaf, rows) in rows.chunks(LEAF).enumerate() {
        lowest[leaf / WIDTH][leaf % WIDTH] = rows[0];
    }

    for (below, above) in levels.iter().zip(&levels[1..]) {
        for (place, node) in below.clone().enumerate() {
            let (parent, child) = (above.start + place / WIDTH, place % WIDTH);
            lowest[parent][child] = lowest[node].into_iter().fold(NO_ROW, u32::min);
            for column in 0..columns {
                let [lows, highs] = &sides[node * columns + column];
                let (low, high) = dispatch!(recipe.token, simd => {
                    (extent(simd, lows).0, extent(simd, highs).1)
                });
                sides[parent * columns + column][0][child] = low;
                sides[parent * columns + column][1][child] = high;
            }
        }
    }
    Ok((levels, boxes, lowest_rows))
}

/// `points` counts from the start of `cells` to the start of the padding.
#[inline(always)]
fn enclose_leaves<T: Real>(
    simd: impl Simd,
    cells: &[T],
    points: usize,
    columns: usize,
    boxes: &mut [BoxColumn<T>],
) {
    for (leaf, cells) in cells.chunks_exact(LEAF * columns).enumerate() {
        let filled = LEAF.min(points - leaf * LEAF);
        let node = &mut boxes[leaf / WIDTH * columns..];
        for ([lows, highs], values) in node.iter_mut().zip(cells.chunks_exact(LEAF)) {
            (lows[leaf % WIDTH], highs[leaf % WIDTH]) = extent(simd, &values[..filled]);
        }
    }
}
