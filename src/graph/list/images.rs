//! The images of a set's points that lie in the reduced cell, or within the cutoff of it.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::lattice::{Lattice, MAX_SHIFT, Vector, add_scaled};
use crate::graph::query::Input;
use crate::support::error::{Error, MAX_POINTS, Result};
use crate::support::float::{Float, Real};
use crate::support::memory::Array;

/// Far more than the share of its terms by which a place, a fraction or a pair's vector is rounded.
const ROUNDING: f64 = 256.0 * f64::EPSILON;

/// A length times this is beyond any that rounds to it, in either float type.
pub(super) const WIDER: f64 = 1.0001;

#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub(super) struct Image {
    /// As the caller gave it.
    pub point: Vector,
    pub shift: [i32; 3],
    pub row: u32,
}

impl Image {
    /// Where it lies, to within the slack.
    #[inline(always)]
    pub fn place(&self, lattice: &Lattice) -> Vector {
        let [s, t, u] = self.shift;
        add_scaled(
            self.point,
            1.0,
            lattice.offset([s.into(), t.into(), u.into()]),
        )
    }
}

pub(super) struct Images {
    /// By row and then by shift in the reduced basis. An image's number in this order is its rank.
    pub by_rank: Array<Image>,
    /// For each rank, 1 for the image in the cell itself, which is its point's home, and else 0.
    pub is_home: Array<u8>,
    /// The most by which the distance of two places differs from that of the contract, apart from
    /// errors that shrink with the distance.
    pub slack: f64,
}

/// The steps along each reduced axis that make a point's images.
#[derive(Default)]
struct Steps {
    first: [i32; 3],
    last: [i32; 3],
    home: [i32; 3],
}

impl Images {
    #[inline(always)]
    pub fn new<T: Float>(
        input: &Input<T>,
        rows: &[u32],
        lattice: &Lattice,
        cutoff: f64,
    ) -> Result<Self> {
        let slack = slack(input, rows, lattice, cutoff)?;
        let reach = (cutoff + slack) * WIDER;
        let mut count = 0.0;
        for &row in rows {
            let steps = Steps::new(lattice, point(input, row), reach, row)?;
            let along = |axis: usize| f64::from(steps.last[axis] - steps.first[axis] + 1);
            count += along(0) * along(1) * along(2);
        }
        if count > MAX_POINTS as f64 {
            let name = "the number of images near a cell";
            return Err(Error::argument(name, "below 2^31", count));
        }
        let mut images = Self {
            by_rank: Array::zeroed(count as usize)?,
            is_home: Array::zeroed(count as usize)?,
            slack,
        };
        let mut shifts = [[0; 3]; 3];
        for (shift, axis) in shifts.iter_mut().zip(lattice.axes()) {
            *shift = axis.shift.map(|times| times as i32);
        }
        let mut slots = images.by_rank.iter_mut().zip(images.is_home.iter_mut());
        for &row in rows {
            let point = point(input, row);
            let Steps { first, last, home } = Steps::new(lattice, point, reach, row)?;
            for a in first[0]..last[0] + 1 {
                input.progress.check()?;
                for b in first[1]..last[1] + 1 {
                    for (c, (image, is_home)) in (first[2]..last[2] + 1).zip(&mut slots) {
                        let sum =
                            |at: usize| a * shifts[0][at] + b * shifts[1][at] + c * shifts[2][at];
                        let shift = [sum(0), sum(1), sum(2)];
                        *image = Image { point, shift, row };
                        *is_home = u8::from((a == home[0]) & (b == home[1]) & (c == home[2]));
                    }
                }
            }
        }
        Ok(images)
    }
}

impl Steps {
    #[inline(always)]
    fn new(lattice: &Lattice, point: Vector, reach: f64, row: u32) -> Result<Self> {
        let mut steps = Self::default();
        let mut longest = 0.0;
        for (number, axis) in lattice.axes().iter().enumerate() {
            let fraction = axis.fraction(point);
            let halo = reach / axis.height;
            steps.first[number] = (-halo - fraction).ceil() as i32;
            steps.last[number] = (1.0 + halo - fraction).floor() as i32;
            steps.home[number] = -fraction.floor() as i32;
            let [s, t, u] = axis.shift;
            longest += (fraction.abs() + halo + 1.0) * (s.abs() + t.abs() + u.abs());
        }
        if longest < MAX_SHIFT {
            return Ok(steps);
        }
        Err(Error::Outside {
            array: "points",
            row: row as usize,
            cause: "lies too many cells from the origin for shifts of 32 bits",
        })
    }
}

/// A column that no translation changes is exact in every place, so it adds nothing.
#[inline(always)]
fn slack<T: Float>(input: &Input<T>, rows: &[u32], lattice: &Lattice, cutoff: f64) -> Result<f64> {
    let is_moved = [0, 1, 2].map(|column| lattice.moves(column));
    let mut largest = 0.0f64;
    for &row in rows {
        let point = point(input, row);
        Steps::new(lattice, point, 0.0, row)?;
        let mut terms = 0.0;
        for (x, is_moved) in point.iter().zip(is_moved) {
            terms += if is_moved { x.abs() } else { 0.0 };
        }
        for axis in lattice.axes() {
            terms += (axis.fraction(point).abs() + cutoff / axis.height + 2.0) * axis.terms;
        }
        largest = largest.max(terms);
    }
    // Below the normal range a distance has fewer digits.
    Ok(largest * ROUNDING + <T as Real>::SMALLEST_NORMAL.widen())
}

#[inline(always)]
fn point<T: Float>(input: &Input<T>, row: u32) -> Vector {
    let given = input.points.row(row);
    let column = |column: usize| given.get(column).map_or(0.0, |x| x.widen());
    [column(0), column(1), column(2)]
}
