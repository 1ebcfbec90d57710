//! Builds the second tree from an index's own.
//!
//! ```text
//! list the points in the ball
//! build a tree of them, on the axes that it is likely to split
//! for each of its nodes: copy the points, rotate them onto all axes, and encode them
//! ```

use fearless_simd::prelude::*;

use super::axes::{Axes, BALL, MAX_AXES, Packet};
use super::encode::{Rotated, encode_node};
use super::table::{NODE, NodeCodes, Points, Split, gather};
use crate::cpu::codes::Line;
use crate::metric::{Frame, Metric};
use crate::query::Context;
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::{Array, cast_mut};
use crate::support::parallel;
use crate::support::rows::{RowSource, Rows};
use crate::support::simd::{MAX_LANES, dispatch};
use crate::tree::{Converted, KdTree, LEAF, NODE_SPLITS};

/// The nodes in a thread's job.
const GRAIN: usize = 32;
/// A tree of more columns is built in another way, which would rotate each point several times.
const MAX_SPLIT_AXES: usize = 14;

/// What a build reads.
#[derive(Clone, Copy)]
struct Builder<'a, T: Real> {
    context: &'a Context<'a, T>,
    axes: &'a Axes,
}

impl NodeCodes {
    /// Unless it `may_copy` the points, searches read them from the index's tree. It gives `None` if
    /// hardly any lie in the ball.
    pub(super) fn build<T: Real>(
        context: &Context<T>,
        axes: Axes,
        may_copy: bool,
    ) -> Result<Option<Self>> {
        let builder = Builder {
            context,
            axes: &axes,
        };
        let inliers = builder.inliers()?;
        if inliers.len() < 2 * NODE {
            return Ok(None);
        }
        let tree = builder.split(inliers)?;
        let mut positions = Array::zeroed(tree.points.next_multiple_of(NODE))?;
        positions[..tree.points].copy_from_slice(&tree.rows[..tree.points]);
        positions[tree.points..].fill(NO_ROW);
        let mut codes = Self::above_nodes(tree, axes)?;
        match context.metric.ruler().frame {
            Frame::Widened => codes.fill::<T, f32>(context, positions, may_copy)?,
            _ => codes.fill::<T, T>(context, positions, may_copy)?,
        };
        context.progress.check().map(|()| Some(codes))
    }

    /// Keeps a tree's splits and upper boxes. Its points are freed before their copy is made.
    fn above_nodes(tree: KdTree<f32>, axes: Axes) -> Result<Self> {
        let mut splits = Array::<Split>::zeroed(tree.split_values.len())?;
        for (place, split) in splits.iter_mut().enumerate() {
            split.value = tree.split_values[place];
            split.axis = tree.split_columns[place].into();
        }
        let upper = &splits[..splits.len() >> NODE_SPLITS];
        let box_axes = upper
            .iter()
            .map(|split| split.axis as usize + 1)
            .fold(1, usize::max);
        let first = tree.levels[1].start;
        let nodes = tree.boxes.chunks_exact(tree.columns).skip(first);
        let mut boxes = Array::zeroed(nodes.len() * box_axes)?;
        for (kept, all) in boxes.chunks_exact_mut(box_axes).zip(nodes) {
            kept.copy_from_slice(&all[..box_axes]);
        }
        Ok(Self {
            axes,
            splits,
            split_axes: tree.columns,
            box_axes,
            boxes,
            levels: tree.levels[1..]
                .iter()
                .map(|level| level.start - first)
                .collect(),
            lines: Array::default(),
            points: Points::Positions(Array::default()),
        })
    }

    /// Encodes the points at some `positions`, which the index stores as `P`.
    fn fill<T: Real, P: Real>(
        &mut self,
        context: &Context<T>,
        positions: Array<u32>,
        may_copy: bool,
    ) -> Result<()> {
        let builder = Builder {
            context,
            axes: &self.axes,
        };
        let nodes = positions.len() / NODE;
        let lines = Self::lines_in_a_node(self.axes.words());
        self.lines = Array::zeroed(nodes * lines)?;
        let values = NODE * (context.tree.columns + 1);
        let copied = if may_copy { nodes * values } else { 0 };
        let words_in_a_value = size_of::<P>() / size_of::<u32>();
        let mut words = Array::zeroed((copied + Points::SPARE) * words_in_a_value)?;
        let mut copies = cast_mut::<_, P>(&mut words)[..copied].chunks_mut(GRAIN * values);
        let jobs = self.lines.chunks_mut(GRAIN * lines);
        let jobs = jobs.zip(positions.chunks(GRAIN * NODE));
        let jobs = jobs.map(|(lines, positions)| (positions, lines, copies.next()));
        parallel::map(context.threads.count(), jobs, |(positions, lines, copy)| {
            builder.encode(positions, lines, copy.unwrap_or_default());
        });
        self.points = match may_copy {
            true => Points::Copied {
                words,
                is_f32: size_of::<P>() == size_of::<f32>(),
            },
            false => Points::Positions(positions),
        };
        Ok(())
    }
}

impl<T: Real> Builder<'_, T> {
    /// A tree of the points at these positions, which are its rows.
    fn split(self, inliers: Array<u32>) -> Result<KdTree<f32>> {
        let source = Inliers {
            builder: self,
            positions: &inliers,
            axes: self
                .axes
                .likely_split(self.context.tree.depth())
                .min(MAX_SPLIT_AXES),
        };
        let rows = Rows::from_source(&source, inliers.len(), source.axes);
        let parameters = self.context.build_parameters();
        KdTree::build_with_rows(rows, Some(&inliers), Metric::default(), parameters)
    }

    /// Writes the `lines` of the nodes that have these `positions`, and the `copy` unless that is empty.
    fn encode<P: Real>(self, positions: &[u32], lines: &mut [Line], copy: &mut [P]) {
        let Self { context, axes } = self;
        let values = NODE * (context.tree.columns + 1);
        let mut passing = vec![P::ZERO; values];
        let mut copies = copy.chunks_exact_mut(values);
        let mut rotated = Box::new([[0.0; NODE]; MAX_AXES]);
        let nodes = lines.chunks_exact_mut(NodeCodes::lines_in_a_node(axes.words()));
        for (lines, positions) in nodes.zip(positions.chunks_exact(NODE)) {
            if context.progress.is_cancelled() {
                return;
            }
            let points = copies.next().unwrap_or(&mut passing);
            gather(context.tree, positions, points);
            let count = positions.partition_point(|&position| position != NO_ROW);
            dispatch!(context.token, simd => rotate_node(simd, axes, points, count, &mut rotated));
            encode_node(context.token, &rotated[..2 * axes.words()], lines);
        }
    }

    /// The positions of the points in the ball.
    fn inliers(self) -> Result<Array<u32>> {
        let (context, points) = (self.context, self.context.tree.points);
        let mut positions = Array::zeroed(points.next_multiple_of(LEAF))?;
        let jobs = positions.chunks_mut(GRAIN * NODE).enumerate();
        let counts = parallel::map(context.threads.count(), jobs, |(job, positions)| {
            let first = job * GRAIN * NODE;
            dispatch!(context.token, simd => self.list_inliers(simd, first, positions))
        });
        let mut len = 0;
        for (job, count) in counts.into_iter().enumerate() {
            positions.copy_within(job * GRAIN * NODE..job * GRAIN * NODE + count, len);
            len += count;
        }
        positions.reuse(len).map(|()| positions)
    }

    /// Lists those from the `first` position on, and returns their number.
    #[inline(always)]
    fn list_inliers<S: Simd>(self, simd: S, first: usize, into: &mut [u32]) -> usize {
        let (tree, lanes) = (self.context.tree, S::f32s::LEN);
        let (mut packet, mut converted, mut count) = (Packet::new(), Converted::new(), 0);
        for start in (first..first + into.len()).step_by(lanes) {
            let leaf = tree.leaf(simd, start / LEAF, tree.columns, &mut converted);
            self.axes.put_columns(
                leaf.iter().map(|column| &column[start % LEAF..][..lanes]),
                &mut packet,
            );
            // Padding lies at infinity.
            for (position, &length) in
                (start as u32..).zip(self.axes.lengths(simd, &packet).as_slice())
            {
                into[count] = position;
                count += usize::from(length <= BALL);
            }
        }
        count
    }
}

/// The points in the ball, on some leading axes.
struct Inliers<'a, T: Real> {
    builder: Builder<'a, T>,
    positions: &'a [u32],
    axes: usize,
}

impl<T: Real> RowSource<f32> for Inliers<'_, T> {
    fn read(&self, first: usize, into: &mut [f32]) -> Result<()> {
        dispatch!(self.builder.context.token, simd => self.rotate(simd, first, into));
        Ok(())
    }
}

impl<T: Real> Inliers<'_, T> {
    #[inline(always)]
    fn rotate<S: Simd>(&self, simd: S, first: usize, into: &mut [f32]) {
        let (lanes, Builder { context, axes }) = (S::f32s::LEN, self.builder);
        let mut packet = Packet::new();
        let mut rotated = [[0.0; MAX_LANES]; MAX_AXES];
        for (rows, positions) in into
            .chunks_mut(lanes * self.axes)
            .zip(self.positions[first..].chunks(lanes))
        {
            for (lane, &position) in positions.iter().enumerate() {
                axes.put(context.tree.point(position as usize), lane, &mut packet);
            }
            axes.rotate(
                simd,
                &packet,
                self.axes.div_ceil(2),
                rotated.as_flattened_mut(),
                MAX_LANES,
            );
            for (lane, row) in rows.chunks_exact_mut(self.axes).enumerate() {
                row.iter_mut()
                    .zip(&rotated)
                    .for_each(|(x, axis)| *x = axis[lane % MAX_LANES]);
            }
        }
    }
}

/// Rotates the first `count` of a node's gathered `points`. The padding repeats the last of them.
#[inline(always)]
fn rotate_node<S: Simd, P: Real>(
    simd: S,
    axes: &Axes,
    points: &[P],
    count: usize,
    into: &mut [Rotated; MAX_AXES],
) {
    let (lanes, stride) = (S::f32s::LEN, points.len() / NODE);
    let mut packet = Packet::new();
    for first in (0..NODE).step_by(lanes) {
        for lane in 0..lanes {
            let point = &points[(first + lane).min(count - 1) * stride..][..stride];
            axes.put(point.iter().copied(), lane, &mut packet);
        }
        axes.rotate(
            simd,
            &packet,
            axes.words(),
            &mut into.as_flattened_mut()[first..],
            NODE,
        );
    }
}
