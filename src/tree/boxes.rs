//! The tight box and the lowest row of every leaf and node.

use std::ops::Range;

use super::layout::{BoxColumn, LEAF, WIDTH};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::Array;
use crate::support::parallel;
use crate::support::simd::{Token, dispatch, extent};

/// Where each level of nodes lies, from the one over the leaves up to the root.
pub(super) fn levels(leaves: usize) -> Vec<Range<usize>> {
    let above = |below: &Range<usize>| {
        (below.len() > 1).then(|| below.end..below.end + below.len().div_ceil(WIDTH))
    };
    std::iter::successors(Some(0..leaves.div_ceil(WIDTH)), above).collect()
}

/// The nodes of a tree, as [`KdTree`](super::KdTree) holds them.
pub(super) struct Nodes<T> {
    pub levels: Vec<Range<usize>>,
    pub boxes: Array<BoxColumn<T>>,
    pub lowest_rows: Array<[u32; WIDTH]>,
}

/// Adjacent nodes of one level.
pub(super) struct NodeRun<'a, T> {
    boxes: &'a mut [BoxColumn<T>],
    lowest_rows: &'a mut [[u32; WIDTH]],
}

impl<T: Real> Nodes<T> {
    /// Room for the nodes over this many leaves.
    pub fn new(leaves: usize, columns: usize) -> Result<Self> {
        let levels = levels(leaves);
        let nodes = levels[levels.len() - 1].end;
        Ok(Self {
            levels,
            boxes: Array::zeroed(nodes * columns)?,
            lowest_rows: Array::zeroed(nodes)?,
        })
    }

    /// The level over the leaves.
    pub fn lowest(&mut self) -> NodeRun<'_, T> {
        let (boxes, lowest_rows) = (&mut self.boxes[..], &mut self.lowest_rows[..]);
        NodeRun { boxes, lowest_rows }
            .split_at(self.levels[0].end)
            .0
    }

    /// Computes the lowest level from finished leaves.
    pub fn enclose_leaves(
        &mut self,
        (coordinates, rows): (&[T], &[u32]),
        points: usize,
        threads: usize,
        token: Token,
    ) {
        let (columns, NodeRun { boxes, lowest_rows }) =
            (coordinates.len() / rows.len(), self.lowest());
        let job_size = parallel::job_size(lowest_rows.len(), threads, 512 / columns);
        let runs = (boxes.chunks_mut(job_size * columns)).zip(lowest_rows.chunks_mut(job_size));
        parallel::map(threads, runs.enumerate(), |(job, (boxes, lowest_rows))| {
            let first = job * job_size * WIDTH * LEAF;
            let (coordinates, rows) = (&coordinates[first * columns..], &rows[first..]);
            NodeRun { boxes, lowest_rows }.enclose(token, coordinates, rows, points - first);
        });
    }

    /// Computes all other levels from the lowest.
    pub fn enclose_nodes(&mut self, token: Token) {
        let (sides, lowest) = (&mut self.boxes[..], &mut self.lowest_rows[..]);
        let (columns, upper) = (sides.len() / lowest.len(), self.levels[0].end);
        sides[upper * columns..].fill(empty_boxes());
        lowest[upper..].fill([NO_ROW; WIDTH]);
        dispatch!(token, simd => {
            for (below, above) in self.levels.iter().zip(&self.levels[1..]) {
                for (position, node) in below.clone().enumerate() {
                    let (parent, child) = (above.start + position / WIDTH, position % WIDTH);
                    lowest[parent][child] = lowest[node].into_iter().fold(NO_ROW, u32::min);
                    for column in 0..columns {
                        let [lows, highs] = &sides[node * columns + column];
                        let (low, high) = (extent(simd, lows).0, extent(simd, highs).1);
                        sides[parent * columns + column][0][child] = low;
                        sides[parent * columns + column][1][child] = high;
                    }
                }
            }
        });
    }
}

impl<T: Real> NodeRun<'_, T> {
    pub fn split_at(self, nodes: usize) -> (Self, Self) {
        let columns = self.boxes.len() / self.lowest_rows.len();
        let boxes = self.boxes.split_at_mut(nodes * columns);
        let lowest_rows = self.lowest_rows.split_at_mut(nodes);
        let part = |boxes, lowest_rows| Self { boxes, lowest_rows };
        (part(boxes.0, lowest_rows.0), part(boxes.1, lowest_rows.1))
    }

    /// Computes these nodes from leaves that start with theirs, and hold so many real `points`.
    pub fn enclose(self, token: Token, coordinates: &[T], rows: &[u32], points: usize) {
        let columns = self.boxes.len() / self.lowest_rows.len();
        self.boxes.fill(empty_boxes());
        self.lowest_rows.fill([NO_ROW; WIDTH]);
        let leaves = coordinates.as_chunks::<LEAF>().0.chunks_exact(columns);
        let leaves = leaves.zip(rows.as_chunks::<LEAF>().0);
        let count = points.div_ceil(LEAF).min(self.lowest_rows.len() * WIDTH);
        dispatch!(token, simd => {
            for (leaf, (coordinates, rows)) in leaves.take(count).enumerate() {
                let (node, child, filled) = (leaf / WIDTH, leaf % WIDTH, points - leaf * LEAF);
                self.lowest_rows[node][child] = rows.iter().copied().fold(NO_ROW, u32::min);
                for ([lows, highs], values) in self.boxes[node * columns..].iter_mut().zip(coordinates) {
                    // With a constant length, the compiler unrolls it.
                    (lows[child], highs[child]) = match filled >= LEAF {
                        true => extent(simd, values),
                        false => extent(simd, &values[..filled]),
                    };
                }
            }
        });
    }
}

fn empty_boxes<T: Real>() -> BoxColumn<T> {
    [[T::INF; WIDTH], [-T::INF; WIDTH]]
}
