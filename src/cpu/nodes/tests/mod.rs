//! Attacks each term that node codes add to the bound, with pairs at exactly their own distance.

use fearless_simd::prelude::*;
use zerocopy::FromZeros;

use super::axes::{Axes, MAX_AXES, Packet, Radius};
use super::encode::{Rotated, encode_node};
use super::passed::{Passed, SLOT_SHIFT};
use super::sieve::Sieve;
use super::table::{NODE, Node, NodeCodes, NodeGrid, POINT_CODE, QUERY_CODE};
use crate::cpu::codes::{Line, has_codes};
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::support::simd::{MAX_LANES, Token, dispatch};
use crate::tests::support::{Random, Table, cpu, instruction_sets};
use crate::tree::LEAF;

/// The pairs that the sieve loses: with the whole bound, without the points' error, and if queries
/// are not clamped where points are.
type Losses = [usize; 3];

struct Case {
    axes: Vec<Rotated>,
    lines: Array<Line>,
}

impl Case {
    /// Leaves along the first axis, of which some have a point far outside the grid.
    fn new(random: &mut Random, token: Token) -> Self {
        let words = 3 + random.below(6);
        let width = random.magnitude(1e-4, 1.0);
        let mut axes = vec![[0.0; NODE]; 2 * words];
        for (axis, values) in axes.iter_mut().enumerate() {
            let offset = random.between(-1.0, 1.0);
            for (point, value) in values.iter_mut().enumerate() {
                let x = match axis {
                    0 => point as f64 / NODE as f64,
                    _ if point % 61 == 1 => random.between(2.0, 4.0),
                    _ => random.between(0.0, 1.0),
                };
                *value = (offset + width * x) as f32;
            }
        }
        let mut lines = Array::zeroed(NodeCodes::lines_in_a_node(words)).unwrap();
        encode_node(token, &axes, &mut lines);
        Self { axes, lines }
    }

    /// A query whose rounding and the point's both lead away from the other, on every axis.
    fn query_near(&self, grid: &NodeGrid, point: usize, steps: f32) -> Vec<f32> {
        let near = |(axis, values): (usize, &Rotated)| {
            let own = (values[point] - grid.center[axis]) * grid.scale;
            let away = (own.round() - own).signum();
            (own.round() - away * (steps - 0.49)) / grid.scale + grid.center[axis]
        };
        self.axes.iter().enumerate().map(near).collect()
    }

    #[inline(always)]
    fn losses<S: Simd>(&self, simd: S, random: &mut Random) -> Losses {
        let node = Node::of(&self.lines, self.axes.len() / 2);
        let mut exact = *node.grid;
        exact.error = 0.0;
        let mut unclamped = *node.grid;
        unclamped.ranges = [[-QUERY_CODE as i8, QUERY_CODE as i8]; MAX_AXES];
        assert!(
            node.grid
                .ranges
                .iter()
                .any(|range| range[1] == POINT_CODE as i8)
        );
        let mut losses = [0; 3];
        for point in 0..NODE {
            // The longest radii are beyond those for which boxes are tested.
            let query = self.query_near(node.grid, point, [1.0, 3.0, 12.0, 45.0][random.below(4)]);
            for (grid, losses) in [node.grid, &exact, &unclamped].iter().zip(&mut losses) {
                *losses += usize::from(!self.passes(simd, Node { grid, ..node }, &query, point));
            }
        }
        losses
    }

    #[inline(always)]
    fn passes<S: Simd>(&self, simd: S, node: Node, query: &[f32], point: usize) -> bool {
        let gaps = self.axes.iter().zip(query).map(|(axis, x)| axis[point] - x);
        let threshold = gaps.map(|gap| gap * gap).sum::<f32>().candidate(0);
        let mut row = [0.0; MAX_AXES];
        row[..query.len()].copy_from_slice(query);
        let (mut sieve, mut passed) = (Sieve::new_zeroed(), Passed::new_zeroed());
        sieve.gather(
            simd,
            query.len(),
            &[0],
            (&[row], &[threshold]),
            Radius::UNSCALED,
        );
        sieve.encode(simd, node);
        sieve.sift(simd, node, &mut passed, |_| panic!("the radius fits"));
        let visits = passed.firsts.iter().zip(passed.lanes).take(passed.len);
        visits.into_iter().any(|(&first, lanes)| {
            assert_eq!(first >> SLOT_SHIFT, 0);
            first as usize / LEAF == point / LEAF && lanes >> (point % LEAF) & 1 == 1
        })
    }
}

#[test]
fn the_sieve_loses_no_pair_unless_a_term_is_left_out() {
    for set in instruction_sets() {
        let (token, mut random) = (Token::best(Some(set)), Random(1));
        dispatch!(token, simd => if has_codes(simd) {
            let mut total = [0; 3];
            for _ in 0..20 {
                let losses = Case::new(&mut random, token).losses(simd, &mut random);
                total = std::array::from_fn(|term| total[term] + losses[term]);
            }
            assert!(total[0] == 0 && total[1] > 0 && total[2] > 0, "{set}: {total:?}");
        });
    }
}

/// The distance of two rows after the rotation, and the length of the first.
#[inline(always)]
fn rotated_distance<S: Simd>(simd: S, axes: &Axes, rows: [&[f64]; 2]) -> (f64, f32) {
    let (mut packet, mut rotated) = (Packet::new(), [[0.0; MAX_LANES]; MAX_AXES]);
    for (lane, row) in rows.iter().enumerate() {
        axes.put(row.iter().copied(), lane, &mut packet);
    }
    axes.rotate(
        simd,
        &packet,
        axes.words(),
        rotated.as_flattened_mut(),
        MAX_LANES,
    );
    let squares = rotated.map(|axis| (f64::from(axis[0]) - f64::from(axis[1])).powi(2));
    (
        squares.iter().sum::<f64>().sqrt(),
        axes.lengths(simd, &packet)[0],
    )
}

#[test]
fn the_radius_covers_the_rotation_but_not_without_its_rounding() {
    let (token, mut random) = (Token::best(None), Random(2));
    let mut lost_without = 0;
    for columns in [5, 6, 10, 16, 17, 64] {
        let mixed = random.table::<f64>(2000, columns);
        let points = Table::<f64>::from_fn(2000, columns, |row, column| {
            7.0 + mixed.row(row)[column] + mixed.row(row)[0]
        });
        let index = crate::Index::builder()
            .options(cpu())
            .build(points.matrix())
            .unwrap();
        let axes = Axes::fit(&index.tree.view()).unwrap();
        assert!(axes.is_rotated);
        for row in 0..2000 {
            // Far out in the ball, and closer together than f32 resolves there.
            let query = Vec::from_iter(points.row(row).iter().map(|x| 8.0 + 4.0 * (x - 8.0)));
            let apart = random.magnitude(1e-9, 1e-3);
            let point = Vec::from_iter(query.iter().map(|x| x + apart * random.sign()));
            let key: f64 = query.iter().zip(&point).map(|(a, b)| (a - b).powi(2)).sum();
            let (radius, rounding) = (axes.radius().of_key(key), axes.radius::<f64>().rounding);
            let (distance, length) =
                dispatch!(token, simd => rotated_distance(simd, &axes, [&query, &point]));
            if Axes::has_ball(length, radius) {
                assert!(distance <= radius.into());
                lost_without += usize::from(distance > (radius - rounding).into());
            }
        }
    }
    assert!(lost_without > 100, "{lost_without}");
}
