//! The tight box and the lowest row of every leaf and node.

use std::ops::Range;

use fearless_simd::Simd;

use super::layout::{BoxColumn, LEAF, WIDTH};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::Array;
use crate::support::parallel;
use crate::support::simd::{Token, dispatch, extent};

/// The levels, the boxes and the lowest rows.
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
    coordinates: &[T],
    rows: &[u32],
    points: usize,
    threads: usize,
    token: Token,
) -> Result<Nodes<T>> {
    let columns = coordinates.len() / rows.len();
    let levels = levels(rows.len() / LEAF);
    let nodes = levels[levels.len() - 1].end;
    let mut boxes = Array::zeroed(nodes * columns)?;
    let mut lowest_rows = Array::zeroed(nodes)?;
    boxes.fill([[T::INF; WIDTH], [T::ZERO - T::INF; WIDTH]]);
    lowest_rows.fill([NO_ROW; WIDTH]);

    let job_size = parallel::job_size(levels[0].len(), threads, 512 / columns);
    let jobs = boxes[..levels[0].end * columns]
        .chunks_mut(job_size * columns)
        .zip(coordinates.chunks(job_size * WIDTH * LEAF * columns));
    parallel::map(threads, jobs.enumerate(), |(job, (boxes, coordinates))| {
        let points = points - job * job_size * WIDTH * LEAF;
        dispatch!(token, simd => enclose_leaves(simd, coordinates, points, columns, boxes));
    });
    let (sides, lowest) = (&mut boxes[..], &mut lowest_rows[..]);
    for (leaf, rows) in rows.chunks(LEAF).enumerate() {
        lowest[leaf / WIDTH][leaf % WIDTH] = rows.iter().copied().fold(NO_ROW, u32::min);
    }

    for (below, above) in levels.iter().zip(&levels[1..]) {
        for (position, node) in below.clone().enumerate() {
            let (parent, child) = (above.start + position / WIDTH, position % WIDTH);
            lowest[parent][child] = lowest[node].into_iter().fold(NO_ROW, u32::min);
            for column in 0..columns {
                let [lows, highs] = &sides[node * columns + column];
                let (low, high) = dispatch!(token, simd => {
                    (extent(simd, lows).0, extent(simd, highs).1)
                });
                sides[parent * columns + column][0][child] = low;
                sides[parent * columns + column][1][child] = high;
            }
        }
    }
    Ok((levels, boxes, lowest_rows))
}

/// Computes the boxes of a run of leaves. `points` real points follow its start, then padding.
#[inline(always)]
fn enclose_leaves<T: Real>(
    simd: impl Simd,
    coordinates: &[T],
    points: usize,
    columns: usize,
    boxes: &mut [BoxColumn<T>],
) {
    for (leaf, coordinates) in coordinates.chunks_exact(LEAF * columns).enumerate() {
        let filled = LEAF.min(points - leaf * LEAF);
        if filled == 0 {
            break;
        }
        let node = &mut boxes[leaf / WIDTH * columns..];
        for ([lows, highs], values) in node.iter_mut().zip(coordinates.chunks_exact(LEAF)) {
            (lows[leaf % WIDTH], highs[leaf % WIDTH]) = extent(simd, &values[..filled]);
        }
    }
}
