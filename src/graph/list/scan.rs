//! The neighbours of points in a grid.
//!
//! ```text
//! for each point, at its home in the cell:
//!     for each image in the 27 bins around it:
//!         skip the home itself, and in a half list every image of a lower rank
//!         vector = image's point - home's point + (image's shift - home's shift) @ cell
//!         if the vector's length is at most the cutoff: count or list the pair
//! ```
//!
//! 1. A group of nearby homes shares one packed copy of the images around it.
//! 2. That copy is in f32, in units of the reach and relative to the group, so its error is small
//!    at any scale. Only a pair that is within that error of the cutoff is decided by its vector.
//! 3. Counting therefore computes almost no vectors.
//! 4. Most pairs of a large cell have no shift, and then neither compute nor store one.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::grid::{Grid, Surroundings, share_a_line};
use super::images::Image;
use super::lattice::{Lattice, add_scaled};
use super::pass::{Pass, length};
use super::result::List;
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::memory::reserve;
use crate::support::simd::{above, at_most, differing, dispatch, pack, set_bits};

const RUN: usize = 32;
/// A group takes whole bins until it has the first number of homes, and never more than the second.
const GROUP: Range<usize> = 6..64;
/// The most reaches between a group's first home and another, in any column.
const GROUP_WIDTH: f64 = 64.0;
/// Coordinates up to 65 are rounded by 2^-18, so a length near 1 is off by less than a third of this.
const MARGIN: f64 = 1.0 / 16384.0;

/// One thread's copy of the images around a group, padded to whole runs.
#[derive(Default)]
pub(super) struct Candidates {
    columns: [Vec<f32>; 3],
    ranks: Vec<u32>,
    positions: Vec<u32>,
    runs: usize,
    /// The positions of one home's neighbours.
    hits: Vec<u32>,
}

/// A grid's arrays, and the limits for its keys in f32.
struct Scan<'a> {
    lattice: Lattice,
    cutoff: f64,
    images: &'a [Image],
    places: [&'a [f64]; 3],
    ranks: &'a [u32],
    bins: &'a [u64],
    scale: f64,
    surely_within: f32,
    maybe_within: f32,
}

impl Grid {
    /// Counts or lists the neighbours of some of its homes.
    pub fn scan<T: Float>(
        &self,
        homes: Range<usize>,
        pass: &Pass<T>,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let count = self.images.len();
        let sure = (self.cutoff - self.slack) / self.reach() - MARGIN;
        let scan = Scan {
            lattice: self.lattice,
            cutoff: self.cutoff,
            images: &self.images,
            places: [0, 1, 2].map(|column| &self.places[column * count..][..count]),
            ranks: &self.ranks,
            bins: &self.bins,
            scale: self.reach().recip(),
            surely_within: (sure * sure.abs()) as f32,
            maybe_within: (1.0 + MARGIN).powi(2) as f32,
        };
        dispatch!(pass.input.token, simd => scan.run(simd, &self.homes[homes], pass, candidates))
    }
}

impl Scan<'_> {
    #[inline(always)]
    fn run<S: Simd, T: Float>(
        &self,
        simd: S,
        homes: &[u32],
        pass: &Pass<T>,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let bin = |home: usize| self.bins[homes[home] as usize];
        let mut surroundings = Surroundings::of(self.bins, bin(0));
        let mut tally = pass.tally();
        let mut first = 0;
        while first < homes.len() {
            pass.input.progress.check()?;
            let origin = homes[first] as usize;
            let end = first + self.group_size(&homes[first..]);
            surroundings.advance(self.bins, bin(first), bin(end - 1));
            self.gather(&surroundings, origin, candidates)?;
            for number in first..end {
                let home = homes[number] as usize;
                let count = self.find(simd, home, origin, pass, candidates);
                let own = self.images[home];
                let Some(lists) = pass.lists() else {
                    tally.count(own.row, count)?;
                    continue;
                };
                let row = |ahead: usize| {
                    self.images[homes[(number + ahead).min(homes.len() - 1)] as usize].row
                };
                lists.prefetch(row(1), row(4));
                self.list(&own, &candidates.hits[..count], &lists.of(own.row));
            }
            first = end;
        }
        tally.flush()
    }

    #[inline(always)]
    fn list<T: Float>(&self, home: &Image, hits: &[u32], list: &List<T>) {
        for (slot, &hit) in hits.iter().enumerate() {
            let image = &self.images[hit as usize];
            let (shift, vector) = self.pair::<T>(home, image);
            list.put(slot, image.row, length(vector.into_iter()));
            list.put_vector(slot, vector.into_iter());
            if let Some(shift) = shift {
                list.put_shift(slot, shift);
            }
        }
    }

    #[inline(always)]
    fn group_size(&self, homes: &[u32]) -> usize {
        let origin = homes[0] as usize;
        let mut size = 1;
        while size < homes.len().min(GROUP.end) {
            let home = homes[size] as usize;
            let is_new_bin = self.bins[home] != self.bins[homes[size - 1] as usize];
            let [x, y, z] = self.relative(home, origin);
            if (is_new_bin && size >= GROUP.start)
                || !share_a_line(self.bins[home], self.bins[origin])
                || x.abs().max(y.abs()).max(z.abs()) > GROUP_WIDTH
            {
                break;
            }
            size += 1;
        }
        size
    }

    #[inline(always)]
    fn relative(&self, position: usize, origin: usize) -> [f64; 3] {
        let [x, y, z] = self.places;
        let along = |column: &[f64]| (column[position] - column[origin]) * self.scale;
        [along(x), along(y), along(z)]
    }

    #[inline(always)]
    fn gather(&self, around: &Surroundings, origin: usize, into: &mut Candidates) -> Result<()> {
        let count: usize = around.lines.iter().map(|line| line.len()).sum();
        into.make_room(count + 2 * RUN)?;
        let mut filled = 0;
        for line in around.lines.iter().filter(|line| !line.is_empty()) {
            for (column, places) in into.columns.iter_mut().zip(self.places) {
                let start = places[origin];
                for (slot, x) in column[filled..].iter_mut().zip(&places[line.clone()]) {
                    *slot = ((x - start) * self.scale) as f32;
                }
            }
            into.ranks[filled..][..line.len()].copy_from_slice(&self.ranks[line.clone()]);
            for (slot, position) in into.positions[filled..].iter_mut().zip(line.clone()) {
                *slot = position as u32;
            }
            filled += line.len();
        }
        into.columns[0][count..][..RUN].fill(f32::INFINITY);
        into.runs = count.div_ceil(RUN);
        Ok(())
    }

    /// Returns the number of a home's neighbours. A pass that lists also gets them as the hits.
    #[inline(always)]
    fn find<S: Simd, T: Float>(
        &self,
        simd: S,
        home: usize,
        origin: usize,
        pass: &Pass<T>,
        candidates: &mut Candidates,
    ) -> usize {
        let [x, y, z] = self.relative(home, origin);
        let query = [x as f32, y as f32, z as f32];
        let rank = self.ranks[home];
        let (half, lists) = (pass.half, pass.lists().is_some());
        let runs = candidates.runs;
        let [xs, ys, zs] = &candidates.columns;
        let (xs, ys, zs) = (
            whole_runs(xs, runs),
            whole_runs(ys, runs),
            whole_runs(zs, runs),
        );
        let ranks = whole_runs(&candidates.ranks, runs);
        let positions = whole_runs(&candidates.positions, runs);
        let hits = &mut candidates.hits[..];
        let mut count = 0;
        for run in 0..runs {
            let keys = keys(simd, [&xs[run], &ys[run], &zs[run]], query);
            let allowed = match half {
                true => above(simd, &ranks[run], rank),
                false => differing(simd, &ranks[run], rank),
            };
            let mut within = at_most(simd, &keys, self.maybe_within) & allowed;
            for lane in set_bits(within & !at_most(simd, &keys, self.surely_within)) {
                let image = &self.images[positions[run][lane] as usize];
                let (_, vector) = self.pair::<T>(&self.images[home], image);
                within ^= u32::from(length(vector.into_iter()).widen() > self.cutoff) << lane;
            }
            count += match lists {
                true => pack::<S, S::u32s>(simd, &positions[run], within, &mut hits[count..]),
                false => within.count_ones() as usize,
            };
        }
        count
    }

    /// The shift, unless it is zero, and the vector of the contract.
    #[inline(always)]
    fn pair<T: Float>(&self, home: &Image, image: &Image) -> (Option<[i32; 3]>, [T; 3]) {
        let steps = |axis: usize| image.shift[axis] - home.shift[axis];
        let [s, t, u] = [steps(0), steps(1), steps(2)];
        let mut vector = add_scaled(image.point, -1.0, home.point);
        let is_shifted = s | t | u != 0;
        if is_shifted {
            vector = add_scaled(
                vector,
                1.0,
                self.lattice.offset([s.into(), t.into(), u.into()]),
            );
        }
        let [x, y, z] = vector;
        (
            is_shifted.then_some([s, t, u]),
            [T::narrow(x), T::narrow(y), T::narrow(z)],
        )
    }
}

impl Candidates {
    #[inline(always)]
    fn make_room(&mut self, len: usize) -> Result<()> {
        if self.hits.len() < len {
            for column in &mut self.columns {
                grow(column, len)?;
            }
            for numbers in [&mut self.ranks, &mut self.positions, &mut self.hits] {
                grow(numbers, len)?;
            }
        }
        Ok(())
    }
}

#[cold]
fn grow<V: Copy + Default>(values: &mut Vec<V>, len: usize) -> Result<()> {
    reserve(values, len - values.len()).map(|()| values.resize(len, V::default()))
}

#[inline(always)]
fn whole_runs<V>(values: &[V], runs: usize) -> &[[V; RUN]] {
    &values.as_chunks().0[..runs]
}

#[inline(always)]
fn keys<S: Simd>(simd: S, columns: [&[f32; RUN]; 3], query: [f32; 3]) -> [f32; RUN] {
    let lanes = S::f32s::LEN;
    let mut keys = [0.0; RUN];
    for first in (0..RUN).step_by(lanes) {
        let x = S::f32s::from_slice(simd, &columns[0][first..][..lanes]) - query[0];
        let y = S::f32s::from_slice(simd, &columns[1][first..][..lanes]) - query[1];
        let z = S::f32s::from_slice(simd, &columns[2][first..][..lanes]) - query[2];
        (z.mul_add(z, y.mul_add(y, x * x))).store_slice(&mut keys[first..][..lanes]);
    }
    keys
}
