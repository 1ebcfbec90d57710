//! The translations of a periodic cell, in a basis of short and nearly orthogonal vectors.
//!
//! A sheared cell is thin, so many layers of its images lie within a cutoff. The reduced basis gives
//! the same images with few layers.

use std::array::from_fn;
use std::f64::consts::PI;

/// A point or a direction. Fewer columns are padded with zeros.
pub(super) type Vector = [f64; 3];

/// Shifts stay below this, so that an `i32` holds the difference of two.
pub(super) const MAX_SHIFT: f64 = (1 << 30) as f64;
/// Rounding alone can give a flat cell this share of the product of its lengths as its volume.
const FLAT: f64 = 16.0 * f64::EPSILON;
/// A sum that is this much shorter than its terms is mostly rounding.
const CANCELLED: f64 = 4096.0 * f64::EPSILON;
/// Each swap shrinks the basis, so only rounding could make a reduction take longer.
const MAX_STEPS: usize = 10_000;

/// The default is open space.
#[derive(Clone, Copy, Default)]
pub(super) struct Lattice {
    /// The caller's vectors, with zeros for an open axis.
    cell: [Vector; 3],
    axes: [Axis; 3],
    rank: usize,
}

/// One vector of the reduced basis.
#[derive(Clone, Copy, Default)]
pub(super) struct Axis {
    /// How many of each of the caller's vectors it is made of.
    pub shift: Vector,
    vector: Vector,
    /// The summed lengths of those, which its rounding error grows with.
    pub terms: f64,
    /// The unit normal of the faces that it joins, and their distance.
    normal: Vector,
    pub height: f64,
}

impl Axis {
    /// How many cells a point lies from the origin, along this axis.
    #[inline(always)]
    pub fn fraction(&self, point: Vector) -> f64 {
        dot(point, self.normal) / self.height
    }
}

impl Lattice {
    /// None if the periodic vectors are not independent.
    pub fn new(cell: [Vector; 3], periodic: [bool; 3]) -> Option<Self> {
        let mut lattice = Self::default();
        for axis in (0..3).filter(|&axis| periodic[axis]) {
            lattice.cell[axis] = cell[axis];
            lattice.axes[lattice.rank] = lattice.axis(from_fn(|own| f64::from(own == axis)))?;
            lattice.rank += 1;
        }
        let given = lattice.axes;
        lattice.reduce()?;
        let mut volume_share = 1.0;
        for (number, given) in given[..lattice.rank].iter().enumerate() {
            let others = (0..lattice.rank).filter(|&other| other != number);
            let (normal, height) = lattice.orthogonal_part(number, others);
            lattice.axes[number].normal = normal;
            lattice.axes[number].height = height;
            volume_share *= lattice.orthogonal_part(number, 0..number).1 / given.terms;
        }
        (volume_share > FLAT).then_some(lattice)
    }

    /// The periodic axes.
    #[inline(always)]
    pub fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    /// `shift @ cell`, rounded as the contract says.
    #[inline(always)]
    pub fn offset(&self, [s, t, u]: Vector) -> Vector {
        let [a, b, c] = self.cell;
        [
            s * a[0] + t * b[0] + u * c[0],
            s * a[1] + t * b[1] + u * c[1],
            s * a[2] + t * b[2] + u * c[2],
        ]
    }

    /// Whether a translation can change this column.
    pub fn moves(&self, column: usize) -> bool {
        self.cell.iter().any(|vector| vector[column] != 0.0)
    }

    /// A lower bound on the neighbours of each of so many points, from the volume of a ball.
    pub fn least_neighbors(&self, points: usize, columns: usize, cutoff: f64) -> f64 {
        const UNIT_BALLS: [f64; 3] = [2.0, PI, 4.0 / 3.0 * PI];
        let mut least = 0.0f64;
        let mut radius = cutoff;
        let mut heights = [0.0; 3];
        for (last, axis) in self.axes().iter().enumerate() {
            // The cells around the images within the cutoff cover a ball that is this much smaller.
            radius = (radius - length(axis.vector) / 2.0).max(0.0);
            heights[last] = self.orthogonal_part(last, 0..last).1;
            let cells: f64 = heights[..=last].iter().map(|side| radius / side).product();
            let imaged = if last + 1 == columns { points } else { 1 };
            least = least.max(UNIT_BALLS[last] * cells * imaged as f64 - 1.0);
        }
        least
    }

    /// The reduction of Lenstra, Lenstra and Lovász.
    fn reduce(&mut self) -> Option<()> {
        let mut next = 1;
        for _ in 0..MAX_STEPS {
            if next >= self.rank {
                return Some(());
            }
            for earlier in (0..next).rev() {
                let (direction, height) = self.orthogonal_part(earlier, 0..earlier);
                let times = (dot(self.axes[next].vector, direction) / height).round();
                if times != 0.0 {
                    let shift = add_scaled(self.axes[next].shift, -times, self.axes[earlier].shift);
                    self.axes[next] = self.axis(shift)?;
                }
            }
            let height = |axis| self.orthogonal_part(axis, 0..next - 1).1;
            if height(next) < 0.99 * height(next - 1) {
                self.axes.swap(next, next - 1);
                next = (next - 1).max(1);
            } else {
                next += 1;
            }
        }
        None
    }

    fn axis(&self, shift: Vector) -> Option<Axis> {
        let vector = self.offset(shift);
        let terms = dot(shift.map(f64::abs), self.cell.map(length));
        let fits = shift.iter().all(|times| times.abs() < MAX_SHIFT);
        (fits && length(vector) > terms * CANCELLED).then_some(Axis {
            shift,
            vector,
            terms,
            ..Axis::default()
        })
    }

    /// The direction and length of the part of one axis that is orthogonal to some others.
    fn orthogonal_part(&self, axis: usize, others: impl Iterator<Item = usize>) -> (Vector, f64) {
        let mut directions = [[0.0; 3]; 3];
        let mut height = 0.0;
        let mut last = 0;
        for (number, axis) in others.chain([axis]).enumerate() {
            let mut rest = self.axes[axis].vector;
            for &direction in &directions[..number] {
                rest = add_scaled(rest, -dot(rest, direction), direction);
            }
            height = length(rest);
            directions[number] = rest.map(|x| x / height);
            last = number;
        }
        (directions[last], height)
    }
}

#[inline(always)]
fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
pub(super) fn add_scaled(a: Vector, factor: f64, b: Vector) -> Vector {
    [
        a[0] + factor * b[0],
        a[1] + factor * b[1],
        a[2] + factor * b[2],
    ]
}

fn length(vector: Vector) -> f64 {
    match dot(vector, vector) {
        square if square.is_normal() => square.sqrt(),
        _ => vector[0].hypot(vector[1]).hypot(vector[2]),
    }
}
