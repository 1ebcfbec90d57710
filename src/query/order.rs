//! Orders queries by where they fall in the tree, so that adjacent ones visit the same nodes.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::batch::Batch;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::{Array, cast_mut};
use crate::support::parallel::{self, Phase};
use crate::support::simd::Token;
use crate::tree::{LEAF, NODE_SPLITS};

/// The fewest queries in a job of finding homes,
const GRAIN: usize = 1 << 10;
/// and in one of sorting.
const SORT_GRAIN: usize = 1 << 13;
/// The most bits that one pass of the sort takes; more buckets would outgrow the cache.
const DIGIT: usize = 12;
/// Fewer queries are sorted by comparisons.
const MIN_RADIX_SORTED: usize = 256;

/// A query in an ordered list. High 32 bits: its home leaf. Low 32 bits: its row in the batch.
#[derive(Clone, Copy)]
pub(crate) struct QueryRef(u64);

impl QueryRef {
    #[inline(always)]
    pub fn new(home: usize, query: usize) -> Self {
        Self((home as u64) << 32 | query as u64)
    }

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

/// A tree by whose leaves queries are ordered, other than the index's own.
pub(crate) trait Homes<T>: Sync {
    /// The splits from the root to a leaf.
    fn depth(&self) -> usize;

    /// Writes the leaf whose cell holds each query.
    fn find(&self, token: Token, queries: Matrix<T>, homes: &mut [usize]);
}

/// Sorts a batch by the node over each home leaf, on all the threads that call [`Self::sort`].
pub(crate) struct QueryOrder<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    other_tree: Option<&'a dyn Homes<T>>,
    /// Each pass moves the queries from one array to the other.
    arrays: [&'a [AtomicU64]; 2],
    job_size: usize,
    homes: Phase<Result<()>>,
    passes: Vec<SortPass>,
}

impl<'a, T: Real> QueryOrder<'a, T> {
    pub fn new(
        batch: &'a Batch<'a, T>,
        other_tree: Option<&'a dyn Homes<T>>,
        threads: usize,
        scratch: &'a mut Array<u64>,
    ) -> Result<Self> {
        // The tree's own points are already in order.
        let rows = if batch.is_own && other_tree.is_none() {
            0
        } else {
            batch.len()
        };
        let sorted = other_tree.map_or(NODE_SPLITS..batch.context.tree.depth(), |other| {
            0..other.depth()
        });
        let bits = match rows < MIN_RADIX_SORTED {
            true => 0,
            false => sorted.len(),
        };
        let passes = bits.div_ceil(DIGIT);
        scratch.reuse(if passes == 0 { rows } else { 2 * rows })?;
        let sort_job = parallel::job_size(rows, threads, SORT_GRAIN);
        let pass = |pass: usize| SortPass {
            shift: 32 + sorted.start + pass * bits.div_ceil(passes),
            buckets: 1 << bits.div_ceil(passes),
            job_size: sort_job,
            counts: Phase::new(rows.div_ceil(sort_job)),
            starts: OnceLock::new(),
            moves: Phase::new(rows.div_ceil(sort_job)),
        };
        // Small jobs balance the threads better. The sort cannot use them, as each needs a histogram.
        let job_size = (sort_job / 8).next_multiple_of(GRAIN);
        Ok(Self {
            batch,
            other_tree,
            arrays: cast_mut::<_, AtomicU64>(scratch).split_at(rows).into(),
            job_size,
            homes: Phase::new(rows.div_ceil(job_size)),
            passes: (0..passes).map(pass).collect(),
        })
    }

    /// Returns when the whole batch is in order. It fails on a query that is not finite.
    pub fn sort(&self) -> Result<()> {
        let checks = self.homes.run(|job| self.find_homes(job * self.job_size));
        checks.into_iter().try_for_each(Result::clone)?;
        for (number, pass) in self.passes.iter().enumerate() {
            pass.run(self.arrays[number % 2], self.arrays[1 - number % 2]);
        }
        Ok(())
    }

    /// Copies the queries at some `positions` of the finished order.
    pub fn copy(&self, positions: Range<usize>, into: &mut Vec<QueryRef>) {
        into.clear();
        if self.arrays[0].is_empty() {
            into.extend(
                positions.map(|query| QueryRef::new((self.batch.first + query) / LEAF, query)),
            );
        } else {
            let sorted = &self.arrays[self.passes.len() % 2][positions];
            into.extend(sorted.iter().map(|query| QueryRef(query.load(Relaxed))));
        }
    }

    /// Does the job that starts at query `first`.
    fn find_homes(&self, first: usize) -> Result<()> {
        const INTERLEAVED: usize = 64;
        let (batch, tree) = (self.batch, self.batch.context.tree);
        for first in (first..batch.len().min(first + self.job_size)).step_by(INTERLEAVED) {
            let (queries, mut homes) = (batch.queries.slice(first, INTERLEAVED), [0; INTERLEAVED]);
            check_finite(queries, "queries", batch.first_error_row() + first)?;
            let homes = &mut homes[..queries.rows];
            match self.other_tree {
                Some(other) => other.find(batch.context.token, queries, homes),
                None => tree.homes(queries.values, homes),
            }
            for ((query, slot), &mut home) in (first..).zip(&self.arrays[0][first..]).zip(homes) {
                slot.store(QueryRef::new(home, query).0, Relaxed);
            }
        }
        if batch.len() < MIN_RADIX_SORTED {
            let mut refs = Vec::from_iter(self.arrays[0].iter().map(|slot| slot.load(Relaxed)));
            refs.sort_unstable();
            (self.arrays[0].iter().zip(refs)).for_each(|(slot, query)| slot.store(query, Relaxed));
        }
        Ok(())
    }
}

/// One stable pass of a radix sort.
struct SortPass {
    shift: usize,
    buckets: usize,
    job_size: usize,
    /// For each job and bucket: how many values it has, and then where they start.
    counts: Phase<Vec<u32>>,
    starts: OnceLock<Vec<Vec<u32>>>,
    moves: Phase<()>,
}

impl SortPass {
    fn run(&self, from: &[AtomicU64], into: &[AtomicU64]) {
        let Self {
            shift,
            buckets,
            job_size,
            ..
        } = *self;
        let bucket = |value: u64| (value >> shift) as usize & (buckets - 1);
        let values = |job: usize| {
            let values = &from[job * job_size..from.len().min((job + 1) * job_size)];
            values.iter().map(|value| value.load(Relaxed))
        };
        let counts = self.counts.run(|job| {
            let mut counts = vec![0; buckets];
            values(job).for_each(|value| counts[bucket(value)] += 1);
            counts
        });
        let starts = self.starts.get_or_init(|| {
            let (mut starts, mut next) = (Vec::from_iter(counts.into_iter().cloned()), 0);
            for bucket in 0..buckets {
                for starts in &mut starts {
                    next += std::mem::replace(&mut starts[bucket], next);
                }
            }
            starts
        });
        self.moves.run(|job| {
            let mut starts = starts[job].clone();
            for value in values(job) {
                let position = &mut starts[bucket(value)];
                into[*position as usize].store(value, Relaxed);
                *position += 1;
            }
        });
    }
}
