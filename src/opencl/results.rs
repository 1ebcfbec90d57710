//! Writes a device's results, and leaves to the host the queries that the device may get wrong.
//!
//! A device that flushes subnormal floats to zero gives the host's bits unless a coordinate is tiny.
//! Two other coordinates are equal, or so far apart that their squared difference is normal. No test
//! of the keys would do instead: a flushed partial sum can change how a large key rounds.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::outcome::Host;
use super::search::List;
use crate::query::{Batch, DeviceId, NearestWriter, RadiusOutputs};
use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, Real};
use crate::support::matrix::Matrix;
use crate::support::stats::{Counter, LapTimer};

pub(super) struct Results<'a, T: Real> {
    pub id: DeviceId,
    /// Whether the device flushes subnormals.
    pub flushes: bool,
    /// How often the call passes over its queries.
    pub passes: usize,
    pub host: Host<'a, T>,
    /// Counts the queries that are left to the host.
    pub on_host: &'a AtomicUsize,
}

impl<T: Real> Results<'_, T> {
    /// Writes each query's k `keys` and `rows`.
    pub fn write_top_k(
        &self,
        writer: &NearestWriter<T>,
        batch: &Batch<T>,
        (keys, rows): (&[T], &[u32]),
    ) -> Result<()> {
        let k = writer.k;
        self.for_each_query(batch, |query| {
            let slots = query * k..(query + 1) * k;
            writer.write(batch, query, &keys[slots.clone()], &rows[slots]);
            Ok(true)
        })
    }

    /// Writes each query's count, or sorts and writes its list.
    pub fn write_within(
        &self,
        outputs: RadiusOutputs<T>,
        batch: &Batch<T>,
        lists: &[List],
        (keys, rows): (&[T], &[u32]),
    ) -> Result<()> {
        let mut sorted = vec![];
        let (mut own_keys, mut own_rows) = (vec![], vec![]);
        self.for_each_query(batch, |query| {
            let (List { count, slots }, row) = (&lists[query], batch.caller_row(query));
            if self.needs_host_within(batch, query) || slots.len() != outputs.length(row) {
                return Ok(false);
            }
            match outputs {
                RadiusOutputs::Counts(counts) => counts[row].store(*count as i64, Relaxed),
                RadiusOutputs::Lists { .. } if *count != slots.len() => {
                    let (id, counted) = (self.id, slots.len());
                    let cause =
                        format!("{id} counted {counted} neighbours, and then found {count}");
                    return Err(Error::Device(cause));
                }
                RadiusOutputs::Lists {
                    offsets,
                    outputs,
                    by_row,
                } => {
                    sorted.clear();
                    sorted.extend(slots.clone().map(|slot| keys[slot].candidate(rows[slot])));
                    match by_row {
                        true => sorted.sort_unstable_by_key(|&candidate| T::row(candidate)),
                        false => sorted.sort_unstable(),
                    }
                    own_keys.clear();
                    own_keys.extend(sorted.iter().map(|&candidate| T::key(candidate)));
                    own_rows.clear();
                    own_rows.extend(sorted.iter().map(|&candidate| T::row(candidate)));
                    let ruler = batch.context.metric.ruler();
                    outputs.write(offsets[row] as usize, ruler, &own_keys, &own_rows);
                }
            }
            Ok(true)
        })
    }

    /// Whether the limit is negative, which a device takes as zero, or the keys may be out of range.
    fn needs_host_within(&self, batch: &Batch<T>, query: usize) -> bool {
        let (limit, is_listed) = (batch.limit(query), self.passes == 2);
        limit < T::ZERO
            || batch.fault_within(query, limit).is_some()
            || (is_listed && batch.fault_within(query, T::ZERO).is_some())
    }

    /// Calls `write` for each query. If that gives false, the query is left to the host.
    fn for_each_query(
        &self,
        batch: &Batch<T>,
        mut write: impl FnMut(usize) -> Result<bool>,
    ) -> Result<()> {
        let mut timer = LapTimer::start();
        let mut skipped = vec![];
        for query in 0..batch.len() {
            let is_unsafe = self.flushes && batch.queries.row(query).iter().any(|x| x.is_tiny());
            if is_unsafe || !write(query)? {
                skipped.push(query);
            }
        }
        timer.lap(batch.context.stats, Counter::Aggregation);
        (batch.context).advance(batch.len() - skipped.len(), self.passes);
        self.on_host.fetch_add(skipped.len(), Relaxed);
        answer_some(self.host, batch, &skipped)
    }
}

/// Gathers these queries into a batch of their own.
fn answer_some<T: Real>(host: Host<T>, batch: &Batch<T>, queries: &[usize]) -> Result<()> {
    let rows = queries.iter().map(|&query| batch.caller_row(query));
    let Some(base) = rows.clone().min() else {
        return Ok(());
    };
    let offsets: Vec<_> = rows.map(|row| (row - base) as u32).collect();
    let values = queries.iter().flat_map(|&query| batch.queries.row(query));
    let values: Vec<_> = values.copied().collect();
    let gathered = Matrix::new(&values, queries.len(), batch.queries.columns)?;
    host(&Batch::new(batch.context, gathered, batch.first).in_rows(base, &offsets))
}
