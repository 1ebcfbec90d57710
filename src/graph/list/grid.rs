//! A set's images, sorted into bins as wide as the cutoff. Only bins that hold any take memory.

use std::ops::Range;

use super::images::{Image, Images, WIDER};
use super::lattice::{Lattice, Vector};
use crate::graph::query::Input;
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::memory::{Array, reserved_vec};
use crate::support::simd::dispatch;

/// A bin's number has so many bits for each column, the first column lowest.
const BITS: u32 = 21;
/// It leaves room for an empty bin at both ends.
const MAX_BINS: f64 = (1 << (BITS - 1)) as f64;
/// Up to so many pairs of a point and an image, measuring all is faster than sorting.
const MAX_UNSORTED: usize = 1 << 16;

/// The lines of bins that touch a bin, its own among them.
pub(super) const LINES: usize = 9;

/// Each array is in the order of (bin, rank).
pub(super) struct Grid {
    pub lattice: Lattice,
    pub cutoff: f64,
    pub slack: f64,
    pub images: Array<Image>,
    /// One column after the other.
    pub places: Array<f64>,
    pub ranks: Array<u32>,
    pub bins: Array<u64>,
    /// The positions of the points' homes.
    pub homes: Vec<u32>,
}

impl Grid {
    /// Whether bins as wide as the cutoff can cover some points in open space.
    pub fn covers<T: Float>(input: &Input<T>, rows: &[u32], cutoff: f64) -> bool {
        let is_near_first = |&row: &u32| {
            let mut pairs = input.points.row(row).iter().zip(input.points.row(rows[0]));
            pairs.all(|(a, b)| (a.widen() - b.widen()).abs() < cutoff * MAX_BINS / 2.0)
        };
        input.points.columns <= 3
            && cutoff < Self::max_cutoff::<T>()
            && rows.iter().all(is_near_first)
    }

    /// Below it no length that a scan compares can overflow.
    pub fn max_cutoff<T: Float>() -> f64 {
        T::LARGEST.widen() / 1024.0
    }

    pub fn new<T: Float>(
        input: &Input<T>,
        rows: &[u32],
        lattice: Lattice,
        cutoff: f64,
    ) -> Result<Self> {
        // It is for the instructions that round to whole numbers.
        let images = dispatch!(input.token, _simd => Images::new(input, rows, &lattice, cutoff))?;
        let count = images.by_rank.len();
        let mut grid = Self {
            lattice,
            cutoff,
            slack: images.slack,
            images: Array::default(),
            places: Array::zeroed(3 * count)?,
            ranks: Array::zeroed(count)?,
            bins: Array::zeroed(count)?,
            homes: reserved_vec(rows.len())?,
        };
        if rows.len().saturating_mul(count) <= MAX_UNSORTED {
            grid.bins.fill(bin_number([0; 3]));
            (grid.ranks.iter_mut().zip(0..)).for_each(|(slot, rank)| *slot = rank);
            grid.images = images.by_rank;
        } else {
            grid.sort(&images.by_rank)?;
        }
        input.progress.check()?;
        let is_home = &images.is_home[..];
        let homes = (0..)
            .zip(&grid.ranks[..])
            .filter(|&(_, &rank)| is_home[rank as usize] != 0);
        grid.homes.extend(homes.map(|(position, _)| position));
        let places = &mut grid.places[..];
        for (position, image) in grid.images.iter().enumerate() {
            for (column, x) in image.place(&lattice).into_iter().enumerate() {
                places[column * count + position] = x;
            }
        }
        Ok(grid)
    }

    /// The places of a pair within the cutoff are no farther apart, but for relative rounding.
    pub fn reach(&self) -> f64 {
        self.cutoff + self.slack
    }

    fn sort(&mut self, by_rank: &[Image]) -> Result<()> {
        let mut low = [f64::INFINITY; 3];
        let mut high = [f64::NEG_INFINITY; 3];
        for image in by_rank {
            for (column, x) in image.place(&self.lattice).into_iter().enumerate() {
                low[column] = low[column].min(x);
                high[column] = high[column].max(x);
            }
        }
        let side =
            |column: usize| (self.reach() * WIDER).max((high[column] - low[column]) / MAX_BINS);
        let scales: Vector = [0, 1, 2].map(|column| side(column).recip());
        let mut order = Array::<u128>::zeroed(by_rank.len())?;
        for ((slot, image), rank) in order.iter_mut().zip(by_rank).zip(0u32..) {
            let place = image.place(&self.lattice);
            let bin = |column: usize| ((place[column] - low[column]) * scales[column]) as u32;
            *slot = u128::from(bin_number([bin(0), bin(1), bin(2)])) << 64 | u128::from(rank);
        }
        order.sort_unstable();
        self.images = Array::zeroed(by_rank.len())?;
        let slots = (self.images.iter_mut()).zip(self.bins.iter_mut().zip(self.ranks.iter_mut()));
        for ((image, (bin, rank)), &entry) in slots.zip(&order[..]) {
            *bin = (entry >> 64) as u64;
            *rank = entry as u32;
            *image = by_rank[*rank as usize];
        }
        Ok(())
    }
}

fn bin_number([x, y, z]: [u32; 3]) -> u64 {
    u64::from(z + 1) << (2 * BITS) | u64::from(y + 1) << BITS | u64::from(x + 1)
}

/// Whether two bins differ only in the first column.
#[inline(always)]
pub(super) fn share_a_line(a: u64, b: u64) -> bool {
    a >> BITS == b >> BITS
}

/// The positions of the images in and around some bins of one line. It only moves forward.
pub(super) struct Surroundings {
    pub lines: [Range<usize>; LINES],
}

impl Surroundings {
    pub fn of(bins: &[u64], bin: u64) -> Self {
        let before = |end: u64| bins.partition_point(|&other| other < end);
        let around = |middle: u64| before(middle - 1)..before(middle + 2);
        let lines = std::array::from_fn(|line| around(beside(bin, line)));
        Self { lines }
    }

    #[inline(always)]
    pub fn advance(&mut self, bins: &[u64], first: u64, last: u64) {
        for (line, positions) in self.lines.iter_mut().enumerate() {
            let low = beside(first, line) - 1;
            let high = beside(last, line) + 1;
            while bins.get(positions.start).is_some_and(|&bin| bin < low) {
                positions.start += 1;
            }
            while bins.get(positions.end).is_some_and(|&bin| bin <= high) {
                positions.end += 1;
            }
        }
    }
}

#[inline(always)]
fn beside(bin: u64, line: usize) -> u64 {
    let steps = |y: usize, z: usize| (z as u64) << (2 * BITS) | (y as u64) << BITS;
    bin - steps(1, 1) + steps(line % 3, line / 3)
}
