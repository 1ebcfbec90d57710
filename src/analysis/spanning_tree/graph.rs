//! Each point's listed neighbours, its core distance, and its shortest known edge.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use crate::cpu::may_be_graph;
use crate::query::{Batch, Context, KeyFault, NearestWriter, Outputs};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::{Array, collect_vec, reserved_vec, zeroed_vec};
use crate::tree::{Node, NodeData};

/// The neighbours listed beyond those that set the core distance, and the least and most in all.
const SPARE: usize = 6;
const LISTED: RangeInclusive<usize> = 8..=24;
/// The most neighbours that are searched for at once, for each thread.
const SLOTS_AT_ONCE: usize = 1 << 18;
/// No position, or a node of several components.
pub(super) const NONE: u32 = u32::MAX;

/// The length's bits, the lower row and the higher row.
pub(super) type Edge = (i64, u32, u32);

/// Finds the nearest points of a batch, in whichever way is fastest.
pub(crate) type Search<'a, T> = &'a dyn Fn(&Batch<T>, &NearestWriter<T>) -> Result<()>;

/// What is known of each point's edges, by position.
pub(super) struct Graph<'a, T: Real> {
    pub context: &'a Context<'a, T>,
    pub rows: &'a [u32],
    /// The positions of each point's `listed` neighbours, and the lengths of its edges to them.
    pub listed: usize,
    pub neighbors: Array<u32>,
    pub lengths: Array<T>,
    pub cores: Vec<T>,
    /// The least core distance and the lowest row under each node.
    pub least: NodeData<(i64, u32)>,
    pub points: &'a [Point],
    /// For each leaf, the lanes that know an edge.
    pub with_edges: Vec<AtomicU32>,
}

#[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::KnownLayout)]
#[repr(C)]
pub(super) struct Point {
    /// No unlisted edge that would beat its shortest known one is shorter than this.
    pub unlisted: AtomicI64,
    /// Its shortest known edge to another component: the length, and the other end's position, or
    /// `NONE`, and row.
    pub length: AtomicI64,
    pub other: AtomicU32,
    pub other_row: AtomicU32,
}

impl Point {
    #[inline(always)]
    pub fn set_edge(&self, length: i64, other: u32, other_row: u32) {
        self.length.store(length, Relaxed);
        self.other.store(other, Relaxed);
        self.other_row.store(other_row, Relaxed);
    }
}

impl<'a, T: Real> Graph<'a, T> {
    pub fn new(
        context: &'a Context<'a, T>,
        min_samples: usize,
        points: &'a [Point],
        search: Search<T>,
    ) -> Result<Self> {
        let (tree, count) = (context.tree, context.tree.points);
        let listed = (min_samples + SPARE)
            .clamp(*LISTED.start(), *LISTED.end())
            .min(count)
            .max(1);
        let k = listed.max(min_samples);
        let rows = &tree.rows[..count];
        let mut positions =
            zeroed_vec::<u32>(rows.iter().max().map_or(0, |&row| row as usize + 1))?;
        (rows.iter().zip(0..)).for_each(|(&row, position)| positions[row as usize] = position);
        let (mut neighbors, mut distances) = (
            Array::<u32>::zeroed(count * listed)?,
            Array::<T>::zeroed(count * listed)?,
        );
        let mut cores = reserved_vec(count)?;

        let at_once = SLOTS_AT_ONCE.saturating_mul(context.threads.count());
        let step = (at_once / k.max(tree.columns)).clamp(1, count.max(1));
        // A graph answers all points along with the first, each in its own row.
        let is_by_row = may_be_graph(context, k);
        let held = if is_by_row { positions.len() } else { step };
        let (mut found, mut lengths) = (zeroed_vec::<i32>(held * k)?, zeroed_vec(held * k)?);
        let consecutive = collect_vec(0..step as u32)?;
        let silent = Context {
            reports_progress: false,
            ..context.over(context.points)
        };
        let mut values = zeroed_vec(step * tree.columns)?;
        for first in (0..count).step_by(step) {
            let size = step.min(count - first);
            let slots = match is_by_row {
                true => &rows[first..][..size],
                false => &consecutive[..size],
            };
            let values = &mut values[..size * tree.columns];
            for (position, query) in (first..).zip(values.chunks_exact_mut(tree.columns)) {
                tree.copy_point(position, query);
            }
            let mut batch = Batch::new(&silent, Matrix::new(values, size, tree.columns)?, first);
            batch.is_own = true;
            let writer = NearestWriter {
                outputs: Outputs::default()
                    .distances(&mut lengths)
                    .indices(&mut found),
                returns_keys: false,
                ..NearestWriter::discarding(k)
            };
            if !silent.is_answered.load(Relaxed) {
                search(&batch.in_rows(0, slots), &writer).map_err(|error| match error.row() {
                    Some(slot) if !is_by_row => context.range_error(
                        rows[first + slot - context.row_offset] as usize,
                        KeyFault::Overflow,
                    ),
                    _ => error,
                })?;
            }
            let lists = (neighbors[first * listed..].chunks_exact_mut(listed))
                .zip(distances[first * listed..].chunks_exact_mut(listed));
            for ((position, &slot), (neighbors, distances)) in (first..).zip(slots).zip(lists) {
                let start = slot as usize * k;
                let (found, lengths) = (&found[start..][..k], &lengths[start..][..k]);
                for ((neighbor, distance), (&row, &length)) in
                    (neighbors.iter_mut().zip(distances)).zip(found.iter().zip(lengths))
                {
                    (*neighbor, *distance) = (positions[row as usize], length);
                }
                cores.push(lengths[min_samples - 1]);
                let point = &points[position];
                point.unlisted.store(lengths[k - 1].to_bits(), Relaxed);
                // An edge to itself is in its own component, so the first round replaces it.
                point.other.store(position as u32, Relaxed);
            }
            context.advance(size, 2);
        }
        if min_samples > 1 {
            let lists = neighbors
                .chunks_exact(listed)
                .zip(distances.chunks_exact_mut(listed));
            for ((neighbors, lengths), &core) in lists.zip(&cores) {
                for (length, &neighbor) in lengths.iter_mut().zip(neighbors) {
                    *length = T::max(*length, core).max(cores[neighbor as usize]);
                }
            }
        }
        let filled = |leaf| (1u64 << Node::leaf(leaf).positions(count).len()) - 1;
        let lesser = |a: (i64, u32), b: (i64, u32)| (a.0.min(b.0), a.1.min(b.1));
        let of_point = |position: usize| (T::to_bits(cores[position]), rows[position]);
        let least = NodeData::fold(
            tree,
            |positions| positions.map(of_point).fold((i64::MAX, NO_ROW), lesser),
            |children| children.iter().copied().fold((i64::MAX, NO_ROW), lesser),
        )?;
        Ok(Self {
            context,
            rows,
            listed,
            neighbors,
            lengths: distances,
            with_edges: collect_vec(
                (0..tree.leaves()).map(|leaf| AtomicU32::new(filled(leaf) as u32)),
            )?,
            cores,
            least,
            points,
        })
    }

    #[inline(always)]
    pub fn length(&self, a: usize, b: usize, distance: T) -> i64 {
        distance.max(self.cores[a]).max(self.cores[b]).to_bits()
    }

    /// A point's shortest known edge, which it must have.
    #[inline(always)]
    pub fn edge(&self, position: usize) -> Edge {
        let point = &self.points[position];
        let (a, b) = (self.rows[position], point.other_row.load(Relaxed));
        (point.length.load(Relaxed), a.min(b), a.max(b))
    }
}
