//! Fits a grid to the rotated points of one node, and encodes them.

use fearless_simd::prelude::*;
use zerocopy::FromZeros;

use super::axes::MAX_AXES;
use super::table::{NODE, NodeGrid, POINT_CODE, QUERY_CODE, split_node};
use crate::cpu::codes::{Grid, Line, PAIRS, has_codes, pair_words};
use crate::support::memory::cast_mut;
use crate::support::simd::{Token, dispatch, extent};
use crate::tree::{LEAF, WIDTH};

/// The steps in the diagonal of a grid. With more, the 16-bit sums of too many far pairs would wrap.
pub(super) const DIAGONAL: f32 = 290.0;

/// One axis of a node's points.
pub(super) type Rotated = [f32; NODE];
/// The low and the high side of a box on each axis.
type Sides = [[f32; 2]; MAX_AXES];

/// Writes a node's `lines`.
pub(super) fn encode_node(token: Token, axes: &[Rotated], lines: &mut [Line]) {
    dispatch!(token, simd => if has_codes(simd) {
        encode(simd, axes, lines);
    });
}

#[inline(always)]
fn encode<S: Simd>(simd: S, axes: &[Rotated], lines: &mut [Line]) {
    let mut boxes = [[[0.0; WIDTH]; 2]; MAX_AXES];
    let mut sides = [[0.0; 2]; MAX_AXES];
    for ((axis, [lows, highs]), sides) in axes.iter().zip(&mut boxes).zip(&mut sides) {
        for (leaf, values) in axis.as_chunks::<LEAF>().0.iter().enumerate() {
            (lows[leaf], highs[leaf]) = extent(simd, values);
        }
        *sides = [extent(simd, lows).0, extent(simd, highs).1];
    }
    let words = axes.len() / 2;
    let [header, box_lines, leaves] = split_node(lines, words);
    let mut node_grid = fit_grid(axes, &sides);
    let grid = node_grid.grid();
    let range = [-POINT_CODE as f32, POINT_CODE as f32];
    for (number, line) in box_lines.iter_mut().enumerate() {
        // Negated, the high side is the lower one.
        let (axis, side) = (number / 2 * 2, 1 - number % 2);
        let first = grid.encode_lanes(simd, axis, &boxes[axis][side], range);
        let second = grid.encode_lanes(simd, axis + 1, &boxes[axis + 1][side], range);
        pair_words(first.negated, second.negated).store_slice(line);
    }
    let mut error = 0.0;
    let mut points = [[0.0; LEAF]; MAX_AXES];
    for (leaf, lines) in leaves
        .as_chunks_mut()
        .0
        .chunks_exact_mut(words + 1)
        .enumerate()
    {
        for (points, axis) in points.iter_mut().zip(axes) {
            *points = axis.as_chunks().0[leaf];
        }
        let (codes, biases) = lines.split_at_mut(words);
        let own = grid.encode_leaf::<S, PAIRS>(simd, &points[..axes.len()], codes, &mut biases[0]);
        error = own.max(error);
    }
    node_grid.error = error;
    cast_mut(header)[0] = node_grid;
}

/// A grid over a node's box, less the parts where only a few points lie far out.
fn fit_grid(axes: &[Rotated], sides: &Sides) -> NodeGrid {
    let mut grid = NodeGrid::new_zeroed();
    let mut widths = [0.0; MAX_AXES];
    for (axis, (values, [low, high])) in axes.iter().zip(sides).enumerate() {
        let (lower, upper) = inner_range((0..WIDTH).map(|leaf| values[leaf * (LEAF + 2)]));
        let low = low.max(lower - (upper - lower));
        let high = high.min(upper + (upper - lower));
        grid.center[axis] = low.midpoint(high);
        widths[axis] = high - low;
    }
    let widest = widths.into_iter().fold(0.0, f32::max);
    let diagonal = widths.map(|width| width * width).iter().sum::<f32>().sqrt();
    let scale = ((2 * POINT_CODE - 1) as f32 / widest).min(DIAGONAL / diagonal);
    grid.scale = Grid::usable_scale(scale.into());
    for (axis, &[low, high]) in sides.iter().enumerate() {
        let code = |side: f32| match ((side - grid.center[axis]) * grid.scale).abs() {
            steps if steps <= POINT_CODE as f32 => QUERY_CODE as i8,
            _ => POINT_CODE as i8,
        };
        grid.ranges[axis] = [-code(low), code(high)];
    }
    grid
}

/// The second least and the second greatest of some values.
fn inner_range(values: impl Iterator<Item = f32>) -> (f32, f32) {
    let mut least = [f32::INFINITY; 2];
    let mut greatest = [f32::NEG_INFINITY; 2];
    for value in values {
        least = [least[0].min(value), least[1].min(least[0].max(value))];
        greatest = [
            greatest[0].max(value),
            greatest[1].max(greatest[0].min(value)),
        ];
    }
    (least[1], greatest[1])
}
