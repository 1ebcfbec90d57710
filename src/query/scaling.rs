//! Chooses a scaled frame for a search whose keys would leave the range of the float type.
//!
//! The choice decides only the speed. In any frame, a key that is not a plain one there sends its
//! query to `wide.rs`.

use super::context::Context;
use crate::metric::{Formula, Frame, Limits, Ruler};
use crate::support::float::{FloatExt, Real};
use crate::tree::{TreeView, WIDTH};

/// Checking that a frame holds this many points takes as long as one search with wide keys.
const POINTS_PER_QUERY: usize = 4096;
const SAMPLED_LEAVES: usize = 9;

/// How far a search looks.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    /// To the nearest few points.
    Nearest,
    Radius(f64),
}

impl Reach {
    /// That of a count in bins with these radii.
    pub fn of_radii(radii: &[f64]) -> Self {
        Self::Radius(radii.get(radii.len() / 2).copied().unwrap_or(0.0))
    }

    /// That of a radius search of so many queries.
    pub fn of<T: Real>(limits: &Limits<T>, queries: usize) -> Option<Self> {
        (queries > 0).then(|| limits.radius(queries / 2).map(Self::Radius))?
    }
}

impl<T: Real> Context<'_, T> {
    /// The frame in which most keys of a call with so many queries are plain ones.
    #[inline(always)]
    pub fn frame_for(&self, reach: Reach, queries: usize) -> Frame {
        // The first point lies in a corner, so it is huge if the table is.
        let huge = T::LARGEST.sqrt() / T::narrow(16.0);
        match self.tree.has_tiny || self.tree.point(0).any(|x| x.abs() > huge) {
            true => self.frame_of_extreme_points(reach, queries),
            false => Frame::Stored,
        }
    }

    /// [`Self::frame_for`] for the points of another tree.
    pub fn frame_for_join(&self, reach: Reach, queries: &TreeView<T>) -> Frame {
        match self.frame_for(reach, queries.points) {
            frame if frame.is_scaled() && queries.fits(frame) => frame,
            _ => Frame::Stored,
        }
    }

    #[cold]
    fn frame_of_extreme_points(&self, reach: Reach, queries: usize) -> Frame {
        let points: usize = self.points.trees.iter().map(|tree| tree.points).sum();
        let may_pay = (1..=queries.saturating_mul(POINTS_PER_QUERY)).contains(&points);
        if !may_pay || self.metric.formula() != Formula::Euclidean {
            return Frame::Stored;
        }
        let length = match reach {
            Reach::Radius(radius) if radius > 0.0 => radius.min(width(self.tree)),
            _ => spacing(self.tree),
        };
        let plain = self.plain_keys.start..T::LARGEST;
        let frame = match length {
            _ if length < Ruler::default().distance(plain.start).widen() => Frame::Magnified,
            _ if length > Ruler::default().distance(plain.end).widen() => Frame::Shrunk,
            _ => return Frame::Stored,
        };
        let holds_box = (self.metric.box_sides().iter()).all(|&side| frame.holds(T::narrow(side)));
        match holds_box && self.points.trees.iter().all(|tree| tree.fits(frame)) {
            true => frame,
            false => Frame::Stored,
        }
    }
}

/// The longest side of the points' box.
fn width<T: Real>(tree: &TreeView<T>) -> f64 {
    longest_side((0..tree.columns).map(|column| tree.extent(column)))
}

/// About the distance to a point's nearest neighbours: half the longest side of a typical leaf.
fn spacing<T: Real>(tree: &TreeView<T>) -> f64 {
    let mut sides: [f64; SAMPLED_LEAVES] = std::array::from_fn(|which| {
        let leaf = which * tree.leaves() / SAMPLED_LEAVES;
        longest_side(tree.sides((0, leaf / WIDTH), leaf % WIDTH))
    });
    sides.sort_by(f64::total_cmp);
    match sides[SAMPLED_LEAVES / 2] {
        0.0 => width(tree),
        side => side / 2.0,
    }
}

fn longest_side<T: Real>(sides: impl Iterator<Item = (T, T)>) -> f64 {
    let lengths = sides.map(|(low, high)| high.widen() - low.widen());
    lengths.fold(0.0, f64::max)
}
