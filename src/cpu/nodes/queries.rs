//! The queries of a tile, as they are and rotated. A slot is a query's place in the tile.

use fearless_simd::prelude::*;

use super::axes::{Axes, BALL, MAX_AXES, Packet, Radius};
use super::meter::BLOCK;
use crate::cpu::codes::RUN;
use crate::query::{Batch, QueryRef, Requirements};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::Array;
use crate::support::simd::{MAX_LANES, prefetch, transpose_rows, vectorized};

/// A tile's queries lie all over the input, so each is prefetched this many queries ahead.
const PREFETCH_AHEAD: usize = 32;
/// A query that measures this many pairs of crowded leaves has cost as much as in the plain traversal.
pub(super) const ALLOWANCE: usize = 256;

pub(super) struct Queries<'a, T: Real> {
    axes: &'a Axes,
    /// As rows, padded to whole blocks.
    pub coordinates: Array<T>,
    /// The first axis of an abandoned query is NaN, so that it reaches no box.
    pub rotated: Array<[f32; MAX_AXES]>,
    pub thresholds: Vec<T::Candidate>,
    pub radius: Radius<T>,
    /// The distance from the centre of the ball.
    lengths: Vec<f32>,
    /// How many more pairs of crowded leaves each may measure.
    allowances: Vec<i32>,
}

impl<'a, T: Real> Queries<'a, T> {
    pub fn bytes_per_query(columns: usize) -> usize {
        (columns + BLOCK + 2) * size_of::<T>() + (MAX_AXES + 8) * size_of::<f32>()
    }

    pub fn new(axes: &'a Axes, queries: usize, columns: usize) -> Result<Self> {
        // A run may start at any slot.
        let padded = queries.next_multiple_of(RUN) + RUN;
        Ok(Self {
            axes,
            coordinates: Array::zeroed(queries * columns.next_multiple_of(BLOCK))?,
            rotated: Array::zeroed(padded)?,
            thresholds: vec![T::ZERO.candidate(0); padded],
            radius: axes.radius(),
            lengths: vec![0.0; padded],
            allowances: vec![0; queries],
        })
    }

    /// Copies and rotates the queries of a `tile`, and starts each threshold at its limit.
    #[inline(never)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        batch: &Batch<T>,
        tile: &[QueryRef],
        needs: Requirements,
    ) {
        let (axes, lanes) = (self.axes, S::f32s::LEN);
        self.allowances
            .fill((ALLOWANCE + 4 * needs.k.unwrap_or(0)) as i32);
        vectorized!(simd, {
            let (values, columns) = (batch.queries.values, batch.queries.columns);
            let mut copies = self
                .coordinates
                .chunks_exact_mut(columns.next_multiple_of(BLOCK));
            let mut packet = Packet::new();
            let mut on_axes = [[0.0; MAX_LANES]; MAX_AXES];
            let packets = tile.chunks(lanes).zip(self.rotated.chunks_exact_mut(lanes));
            for (number, (queries, rotated)) in packets.enumerate() {
                for (lane, (query, copy)) in queries.iter().zip(&mut copies).enumerate() {
                    let slot = number * lanes + lane;
                    if let Some(later) = tile.get(slot + PREFETCH_AHEAD) {
                        let start = values.as_ptr().wrapping_add(later.query() * columns);
                        prefetch(start);
                        prefetch(start.wrapping_add(columns - 1));
                    }
                    let row = &values[query.query() * columns..][..columns];
                    copy[..columns].copy_from_slice(row);
                    axes.put(row.iter().copied(), lane, &mut packet);
                    let limit = batch.limit(query.query());
                    // No point is below row 0 at key 0.
                    self.thresholds[slot] = match limit < T::ZERO {
                        true => T::ZERO.candidate(0),
                        false => limit.candidate(NO_ROW),
                    };
                }
                axes.rotate(
                    simd,
                    &packet,
                    axes.words(),
                    on_axes.as_flattened_mut(),
                    MAX_LANES,
                );
                transpose_rows(
                    simd,
                    |axis| &on_axes[axis][..],
                    [MAX_AXES, lanes],
                    rotated.as_flattened_mut(),
                );
                axes.lengths(simd, &packet)
                    .store_slice(&mut self.lengths[number * lanes..][..lanes]);
            }
        });
        for (slot, query) in tile.iter().map(|query| query.query()).enumerate() {
            if needs.k.is_none() {
                let is_wide = batch.needs_wide_keys(query, batch.limit(query), needs.reads_keys);
                if is_wide || !self.is_in_ball(slot) {
                    self.abandon(slot);
                }
            } else if self.lengths[slot] > BALL {
                // It is abandoned after its home, where it should measure nothing.
                self.thresholds[slot] = T::ZERO.candidate(0);
            }
        }
    }

    #[inline(always)]
    pub fn abandon(&mut self, slot: usize) {
        self.rotated[slot][0] = f32::NAN;
        self.thresholds[slot] = T::ZERO.candidate(0);
    }

    /// Whether all points within a query's threshold have codes.
    #[inline(always)]
    pub fn is_in_ball(&self, slot: usize) -> bool {
        Axes::has_ball(self.lengths[slot], self.radius.of(self.thresholds[slot]))
    }

    /// Counts some `pairs` against a query's allowance. It abandons the query and fails if that is spent.
    pub fn charge(&mut self, slot: usize, pairs: u32) -> bool {
        self.allowances[slot] -= pairs as i32;
        if self.allowances[slot] < 0 {
            self.abandon(slot);
        }
        self.allowances[slot] >= 0
    }
}
