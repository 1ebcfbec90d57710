//! Attacks the bound with pairs whose rounding errors all line up, each at exactly its own key.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::*;
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{Token, dispatch};
use crate::tests::support::{Random, instruction_sets};
use crate::tree::{LEAF, LeafColumn};

struct Case<T> {
    center: Vec<T>,
    scale: T,
    query: Vec<T>,
    leaf: Vec<LeafColumn<T>>,
}

impl<T: Real> Case<T> {
    /// Each point differs from the query by as much in every column, and both round away from the other.
    fn new(random: &mut Random) -> Self {
        let columns = [1, 3, 5, 16, 17, 50, 131, 1025][random.below(8)];
        let least = T::SMALLEST_NORMAL.widen().sqrt();
        // At the greatest scale, every square underflows.
        let wanted = [1.0, random.magnitude(1e-6, 1e6), least, 1e300][random.below(4)];
        let scale: T = Grid::usable_scale(wanted);
        let shrunk = if wanted == 1e300 && random.below(2) == 0 {
            1e-4
        } else {
            1.0
        };
        let offset = [0.0, 1000.0][random.below(2)] * f64::from(shrunk == 1.0);
        let spread = [2, 20, 300][random.below(3)];
        let apart: [usize; LEAF] = std::array::from_fn(|_| 1 + random.below(spread));
        let mut case = Self {
            center: vec![T::ZERO; usize::next_multiple_of(columns, RUN)],
            scale,
            query: vec![T::ZERO; usize::next_multiple_of(columns, RUN)],
            leaf: vec![],
        };
        for column in 0..columns {
            let center = offset * random.sign();
            let (code, sign) = (
                random.below(spread) as f64 - (spread / 2) as f64,
                random.sign(),
            );
            let value = |steps: f64| T::narrow((center + steps * shrunk) / scale.widen());
            case.center[column] = value(0.0);
            case.query[column] = value(code + sign * 0.499);
            case.leaf
                .push(apart.map(|apart| value(code + sign * (apart as f64 - 0.499))));
        }
        case
    }

    fn keys(&self) -> [T; LEAF] {
        std::array::from_fn(|lane| {
            let differences = self
                .leaf
                .iter()
                .zip(&self.query)
                .map(|(points, &x)| points[lane] - x);
            differences.fold(T::ZERO, |sum, difference| difference.square_add(sum))
        })
    }

    /// The points that are lost under the whole bound, and then without each of its terms in turn.
    #[inline(always)]
    fn losses<S: Simd, const FORM: usize>(&self, simd: S) -> [u32; 4] {
        let (columns, max_code) = (self.leaf.len(), max_code::<S, FORM>());
        let grid = Grid {
            center: &self.center,
            scale: self.scale,
            max_code,
        };
        let mut words = vec![[[0; RUN]; FORM]; columns.div_ceil(2 * FORM)];
        let mut biases = [[0; RUN]; FORM];
        let point_error = grid.encode_leaf(simd, &self.leaf, &mut words, &mut biases);
        let (mut negated, mut doubled_bias, mut squares) = (vec![], 0, 0.0);
        for (number, run) in self.query.as_chunks().0.iter().enumerate() {
            let codes = grid.encode_query(simd, number * RUN, run);
            negated.extend(codes.negated.to_array());
            doubled_bias += codes.doubled_bias.reduce_sum();
            squares += (codes.residuals * codes.residuals).reduce_sum();
        }
        let bias = Sums::splat(simd, Sums::<S, FORM>::word_of(query_bias(doubled_bias)));
        let mut sums = Sums::load(simd, &biases).plus(bias);
        for (points, codes) in words.iter().zip(negated.chunks(2 * FORM)) {
            sums = sums.add_products(Sums::load(simd, points), query_word(codes));
        }
        self.check_sums(simd, sums, &negated, max_code);

        let radii = self
            .keys()
            .map(|key| (reach(key, columns) * self.scale).widen() as f32);
        let lost = |errors: f32, less: i32| {
            let limits = [0, RUN].map(|first| {
                let steps = f32x16::from_slice(simd, &radii[first..][..RUN]) + errors;
                Sums::<S, FORM>::words_of((limit::<S, FORM>(steps) - less).max(0))
            });
            (!sums.at_most(Sums::from_halves(limits))).count_ones()
        };
        let query_error = code_error(squares);
        let both = point_error + query_error;
        [
            lost(both, 0),
            lost(point_error, 0),
            lost(query_error, 0),
            lost(both, 1),
        ]
    }

    /// The kernel's sums are those of its definition, so no product has saturated.
    #[inline(always)]
    fn check_sums<S: Simd, const FORM: usize>(
        &self,
        simd: S,
        sums: Sums<S, FORM>,
        negated: &[i32],
        max_code: i32,
    ) {
        let expected: [i32; LEAF] = std::array::from_fn(|lane| {
            let (mut point_squares, mut query_squares, mut product) = (0, 0, 0);
            for ((points, &center), q) in self.leaf.iter().zip(&self.center).zip(negated) {
                let steps = ((points[lane] - center) * self.scale).widen() as f32;
                let p = (steps.round_ties_even() as i32).clamp(-max_code, max_code);
                point_squares += p * p;
                query_squares += q * q;
                product += p * q;
            }
            (point_squares + 1) / 2 + (query_squares + 1) / 2 + product
        });
        let half = |first: usize| {
            Sums::<S, FORM>::words_of(i32x16::from_slice(simd, &expected[first..][..RUN]))
        };
        let expected = Sums::from_halves([half(0), half(RUN)]);
        assert_eq!(sums.at_most(expected) & expected.at_most(sums), u32::MAX);
    }
}

/// The fallback has the kernel of NEON.
fn attack<T: Real, const FORM: usize>() {
    for set in instruction_sets() {
        let (mut random, mut losses) = (Random(FORM as u64), [0; 4]);
        for _ in 0..300 {
            let case = Case::<T>::new(&mut random);
            let lost = dispatch!(Token::best(Some(set)), simd => case.losses::<_, FORM>(simd));
            losses
                .iter_mut()
                .zip(lost)
                .for_each(|(all, lost)| *all += lost);
        }
        assert_eq!(losses[0], 0, "{set}");
        assert!(
            !losses[1..].contains(&0),
            "the attack is too weak: {losses:?}"
        );
    }
}

#[test]
fn no_pair_within_its_key_is_lost_but_some_are_without_any_term() {
    attack::<f32, PAIRS>();
    attack::<f32, QUADS>();
    attack::<f64, PAIRS>();
    attack::<f64, QUADS>();
}

/// A key can fall short of the squared distance: by underflow, and by rounding each addition down.
#[test]
fn the_reach_of_a_key_covers_its_rounding_and_underflow() {
    let swallowed = [&[1.0][..], &[2.4e-4; 4095]].concat();
    for differences in [swallowed, vec![2e-23f32; 4096]] {
        let key = (differences.iter()).fold(0.0, |sum, difference| difference.square_add(sum));
        let distance = differences
            .iter()
            .map(|x| x.widen().powi(2))
            .sum::<f64>()
            .sqrt();
        assert!(FloatExt::sqrt(key).widen() * 1.0001 < distance);
        assert!(reach(key, differences.len()).widen() >= distance);
    }
}
