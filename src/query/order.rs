//! Orders queries by where they fall in the tree, so that adjacent ones visit the same nodes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::{Array, cast, cast_mut};
use crate::support::parallel;
use crate::tree::{KdTree, LEAF, NODE_SPLITS};

/// The fewest queries that are worth a thread for finding their homes,
const GRAIN: usize = 1 << 13;
/// and for sorting them.
const SORT_GRAIN: usize = 1 << 16;
/// The most bits that one pass of the sort takes; more buckets would outgrow the cache.
const DIGIT: usize = 12;

/// A query in an ordered list. High 32 bits: its home leaf. Low 32 bits: its row in the batch.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub(crate) struct QueryRef(u64);

impl QueryRef {
    /// The leaf whose cell holds the query.
    #[inline(always)]
    pub fn home(self) -> usize {
        (self.0 >> 32) as usize
    }

    /// Its row in the batch.
    #[inline(always)]
    pub fn query(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Scratch space to order one batch of queries.
pub(crate) struct QueryOrder {
    refs: Array<u64>,
    spare: Array<u64>,
}

impl QueryOrder {
    pub fn new(capacity: usize) -> Result<Self> {
        Ok(Self {
            refs: Array::zeroed(capacity)?,
            spare: Array::zeroed(capacity)?,
        })
    }

    /// Lists `count` of the tree's own points from position `first` on, which are already in order.
    pub fn identity(&mut self, first: usize, count: usize) -> &[QueryRef] {
        for (row, refs) in self.refs[..count].iter_mut().enumerate() {
            *refs = (((first + row) / LEAF) << 32 | row) as u64;
        }
        cast(&self.refs[..count])
    }

    /// Sorts a batch by the node over each home leaf. It fails on a query that is not finite, and
    /// the error counts rows from `first`.
    pub fn sort<T: Real>(
        &mut self,
        tree: &KdTree<T>,
        batch: Matrix<T>,
        first: usize,
        threads: usize,
    ) -> Result<&[QueryRef]> {
        let job_size = parallel::job_size(batch.rows, threads, SORT_GRAIN);
        let mut refs = &mut self.refs[..batch.rows];
        let mut spare = &mut self.spare[..batch.rows];
        // Small jobs balance the threads better. The sort cannot use them, as each needs a histogram.
        let small_job = (job_size / 8).max(GRAIN);
        let jobs = refs.chunks_mut(small_job).enumerate();
        let checks = parallel::map(threads, jobs, |(job, refs)| {
            find_homes(tree, batch, job * small_job, first, refs)
        });
        checks.into_iter().collect::<Result<()>>()?;

        if batch.rows < 256 {
            refs.sort_unstable();
            return Ok(cast(refs));
        }
        let bits = tree.depth().saturating_sub(NODE_SPLITS);
        let passes = bits.div_ceil(DIGIT);
        for pass in 0..passes {
            let digit = bits.div_ceil(passes);
            let shift = 32 + NODE_SPLITS + pass * digit;
            sort_by_digit(refs, spare, shift, digit, job_size, threads);
            std::mem::swap(&mut refs, &mut spare);
        }
        Ok(cast(refs))
    }
}

/// Fills `refs` for the batch's rows from `start` on. An error counts rows from `first`.
pub(crate) fn find_homes<T: Real>(
    tree: &KdTree<T>,
    batch: Matrix<T>,
    start: usize,
    first: usize,
    refs: &mut [u64],
) -> Result<()> {
    // One descent is a chain of dependent loads. Taking many down a level at a time overlaps them.
    const INTERLEAVED: usize = 64;
    let values = &tree.split_values[..];
    let columns = &tree.split_columns[..values.len()];
    for (group, nodes) in refs.chunks_mut(INTERLEAVED).enumerate() {
        let start = start + group * INTERLEAVED;
        let queries = batch.slice(start, nodes.len());
        check_finite(queries, "queries", first + start)?;
        let descend = |node: u64, query: &[T]| {
            2 * node + u64::from(query[usize::from(columns[node as usize])] > values[node as usize])
        };
        if let [node] = nodes {
            // Alone, it stays in a register.
            *node = (0..tree.depth()).fold(1, |node, _| descend(node, queries.values));
        } else {
            nodes.fill(1);
            for _ in 0..tree.depth() {
                for (node, query) in
                    (nodes.iter_mut()).zip(queries.values.chunks_exact(batch.columns))
                {
                    *node = descend(*node, query);
                }
            }
        }
        for (position, node) in nodes.iter_mut().enumerate() {
            *node = (*node - values.len() as u64) << 32 | (start + position) as u64;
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
    job_size: usize,
    threads: usize,
) {
    let digit = |value: u64| (value >> shift) as usize & ((1 << bits) - 1);
    let mut starts = parallel::map(threads, from.chunks(job_size), |values| {
        let mut counts = vec![0u32; 1 << bits];
        values.iter().for_each(|&value| counts[digit(value)] += 1);
        counts
    });
    let mut next = 0;
    for bucket in 0..1 << bits {
        for counts in &mut starts {
            next += std::mem::replace(&mut counts[bucket], next);
        }
    }
    let into: &[AtomicU64] = cast_mut(into);
    let jobs = from.chunks(job_size).zip(starts);
    parallel::map(threads, jobs, |(values, mut starts)| {
        for &value in values {
            let position = &mut starts[digit(value)];
            into[*position as usize].store(value, Relaxed);
            *position += 1;
        }
    });
}
