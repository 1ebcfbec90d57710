//! Orders queries by where they fall in the tree, so that neighbours in the order share their work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{LEAF, NODE_SPLITS, Tree};
use crate::error::Result;
use crate::float::Real;
use crate::matrix::{Matrix, check_finite};
use crate::memory::{Array, cast, cast_mut};
use crate::parallel;

/// Queries below which a job does not repay a thread.
const GRAIN: usize = 4096;
/// The most bits that one pass of the sort takes; more buckets would outgrow the cache.
const DIGIT: usize = 12;

/// A query's home leaf above its row in the slab.
#[derive(
    Clone,
    Copy,
    zerocopy::FromBytes,
    zerocopy::IntoBytes,
    zerocopy::Immutable,
    zerocopy::KnownLayout,
)]
#[repr(transparent)]
pub(crate) struct Placed(u64);

impl Placed {
    #[inline(always)]
    pub fn home(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Room to order one slab of queries.
pub(crate) struct Order {
    placed: Array<u64>,
    spare: Array<u64>,
}

impl Order {
    pub fn new(capacity: usize) -> Result<Self> {
        Ok(Self {
            placed: Array::zeroed(capacity)?,
            spare: Array::zeroed(capacity)?,
        })
    }

    /// The order of `count` of the tree's own points from position `first` on, which they have already.
    pub fn keep(&mut self, first: usize, count: usize) -> &[Placed] {
        for (row, placed) in self.placed[..count].iter_mut().enumerate() {
            *placed = (((first + row) / LEAF) << 32 | row) as u64;
        }
        cast(&self.placed[..count])
    }

    /// Checks a slab that starts at row `first`, and sorts it by the node over each home leaf.
    pub fn arrange<T: Real>(
        &mut self,
        tree: &Tree<T>,
        slab: Matrix<T>,
        first: usize,
        threads: usize,
    ) -> Result<&[Placed]> {
        let share = parallel::share(slab.rows, threads, GRAIN);
        let mut placed = &mut self.placed[..slab.rows];
        let mut spare = &mut self.spare[..slab.rows];
        // Finer jobs than the sort's, whose tables grow with their number.
        let piece = (share / 8).max(GRAIN);
        let jobs = placed.chunks_mut(piece).enumerate();
        let checks = parallel::map(threads, jobs, |(job, placed)| {
            find_homes(tree, slab, job * piece, first, placed)
        });
        checks.into_iter().collect::<Result<()>>()?;

        if slab.rows < 256 {
            placed.sort_unstable();
            return Ok(cast(placed));
        }
        let bits = tree.depth().saturating_sub(NODE_SPLITS);
        let passes = bits.div_ceil(DIGIT);
        for pass in 0..passes {
            let digit = bits.div_ceil(passes);
            let shift = 32 + NODE_SPLITS + pass * digit;
            sort_by_digit(placed, spare, shift, digit, share, threads);
            std::mem::swap(&mut placed, &mut spare);
        }
        Ok(cast(placed))
    }
}

/// Fills `placed` for the slab's rows from `start` on.
pub(crate) fn find_homes<T: Real>(
    tree: &Tree<T>,
    slab: Matrix<T>,
    start: usize,
    first: usize,
    placed: &mut [u64],
) -> Result<()> {
    // One descent is a chain of dependent loads; a level at a time, many chains overlap.
    const TOGETHER: usize = 64;
    let values = &tree.split_values[..];
    let columns = &tree.split_columns[..values.len()];
    for (group, nodes) in placed.chunks_mut(TOGETHER).enumerate() {
        let start = start + group * TOGETHER;
        let queries = slab.band(start, nodes.len());
        check_finite(queries, "queries", first + start)?;
        nodes.fill(1);
        for _ in 0..tree.depth() {
            for (node, query) in nodes
                .iter_mut()
                .zip(queries.cells.chunks_exact(slab.columns))
            {
                let at = *node as usize;
                *node = 2 * *node + u64::from(query[usize::from(columns[at])] > values[at]);
            }
        }
        for (place, node) in nodes.iter_mut().enumerate() {
            *node = (*node - values.len() as u64) << 32 | (start + place) as u64;
        }
    }
    Ok(())
}

/// One stable, parallel pass of a radix sort.
fn sort_by_digit(
    from: &[u64],
    into: &mut [u64],
    shift: usize,
    bits: usize,
    share: usize,
    threads: usize,
) {
    let digit = |value: u64| (value >> shift) as usize & ((1 << bits) - 1);
    let mut places = parallel::map(threads, from.chunks(share), |values| {
        let mut counts = vec![0u32; 1 << bits];
        values.iter().for_each(|&value| counts[digit(value)] += 1);
        counts
    });
    let mut next = 0;
    for bucket in 0..1 << bits {
        for counts in &mut places {
            next += std::mem::replace(&mut counts[bucket], next);
        }
    }
    let into: &[AtomicU64] = cast_mut(into);
    let jobs = from.chunks(share).zip(places);
    parallel::map(threads, jobs, |(values, mut places)| {
        for &value in values {
            let place = &mut places[digit(value)];
            into[*place as usize].store(value, Relaxed);
            *place += 1;
        }
    });
}
