//! Points and queries that are awkward for a tree or for a low-precision filter.

use std::ops::RangeInclusive;

use proptest::prelude::*;
use proptest::sample::select;

use super::{Question, Random, Scalar, Table};

/// How rows lie, at a scale near 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Uniform,
    /// Clusters of very different widths.
    Clusters,
    /// Small integers, queried at integers and halves: nearly every distance is tied.
    Lattice,
    Duplicates,
    /// All columns alike, so that rounding errors add up and never cancel.
    Diagonal,
    /// Points on spheres, queried at the centres: distances differ in their last bits.
    Shells,
    /// Near the corners of a cube, where every difference is as large as it can be.
    Corners,
    HeavyTails,
    /// Two columns vary and the others are constant.
    Plane,
}

/// What is then done to them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distortion {
    Plain,
    /// Moved so far from the origin that few bits tell them apart.
    Offset,
    /// Each column has its own scale.
    MixedScales,
    /// A few values and rows of -9999.
    Sentinels,
    /// A few values and rows of 9.97e36.
    FillValues,
    /// A few distant rows, which stretch a quantisation step to about the neighbours' distance.
    Stretched,
    /// Keys near the least normal number, on either side.
    Tiny,
    /// Keys near the greatest finite number, on either side.
    Huge,
    /// The queries lie outside the points' box.
    FarQueries,
}

impl Pattern {
    pub const ALL: [Self; 9] = [
        Self::Uniform,
        Self::Clusters,
        Self::Lattice,
        Self::Duplicates,
        Self::Diagonal,
        Self::Shells,
        Self::Corners,
        Self::HeavyTails,
        Self::Plane,
    ];
}

impl Distortion {
    /// Those under which keys stay far inside the range of the float type.
    pub const IN_RANGE: [Self; 6] = [
        Self::Plain,
        Self::Offset,
        Self::MixedScales,
        Self::Sentinels,
        Self::Stretched,
        Self::FarQueries,
    ];
    pub const AT_THE_EDGE: [Self; 3] = [Self::FillValues, Self::Tiny, Self::Huge];
}

#[derive(Clone, Copy, Debug)]
pub struct Dataset {
    pub pattern: Pattern,
    pub distortion: Distortion,
    pub points: usize,
    pub queries: usize,
    pub columns: usize,
    pub seed: u64,
}

impl Dataset {
    /// Any pattern under any of `distortions`.
    pub fn any(
        distortions: &[Distortion],
        points: RangeInclusive<usize>,
        queries: RangeInclusive<usize>,
        columns: &[usize],
    ) -> impl Strategy<Value = Self> + use<> {
        let kinds = (select(&Pattern::ALL), select(distortions.to_vec()));
        let sizes = (points, queries, select(columns.to_vec()));
        (kinds, sizes, any::<u64>().no_shrink()).prop_map(
            |((pattern, distortion), (points, queries, columns), seed)| Self {
                pattern,
                distortion,
                points,
                queries,
                columns,
                seed,
            },
        )
    }

    pub fn question<T: Scalar>(&self) -> Question<T> {
        let mut random = Random(self.seed);
        let mut values = self.draw(&mut random);
        self.distort::<T>(&mut values, &mut random);
        let (points, queries) = values.split_at(self.points * self.columns);
        Question::new(
            Table::new(self.columns, points),
            Table::new(self.columns, queries),
        )
    }

    /// The points, and then the queries.
    fn draw(&self, random: &mut Random) -> Vec<f64> {
        let columns = self.columns;
        let centres = random.table::<f64>([1, 3, 12, 60][self.seed as usize % 4], columns);
        let widths: Vec<_> = (0..centres.rows())
            .map(|_| random.magnitude(1e-6, 0.3))
            .collect();
        let (levels, jitter) = (2 + random.below(4), random.magnitude(1e-8, 1e-2));
        let mut values = vec![];
        for row in 0..self.points + self.queries {
            let (is_query, group) = (row >= self.points, random.below(centres.rows()));
            let noise: Vec<_> = (0..columns).map(|_| random.between(-1.0, 1.0)).collect();
            let length = noise.iter().map(|x| x * x).sum::<f64>().sqrt();
            values.extend((0..columns).map(|column| {
                let (centre, x) = (centres.row(group)[column], noise[column]);
                match self.pattern {
                    Pattern::Uniform => x,
                    Pattern::Clusters => centre + widths[group] * x,
                    Pattern::Lattice if is_query => random.below(2 * levels) as f64 / 2.0,
                    Pattern::Lattice => random.below(levels) as f64,
                    Pattern::Duplicates if is_query && row % 2 == 0 => x,
                    Pattern::Duplicates => centre,
                    Pattern::Diagonal => {
                        noise[0].copysign(noise[0] * (centres.values[column] - 0.3))
                    }
                    Pattern::Shells if is_query => centre + jitter * x * (row % 2) as f64,
                    Pattern::Shells => centre + 0.25 * x / length,
                    Pattern::Corners => x.signum() + jitter * x,
                    Pattern::HeavyTails => (1.57 * x).tan(),
                    Pattern::Plane if column == 0 || column == columns - 1 => x,
                    Pattern::Plane => centres.values[column],
                }
            }));
        }
        values
    }

    fn distort<T: Scalar>(&self, values: &mut [f64], random: &mut Random) {
        let (least, greatest) = (T::LEAST_NORMAL.sqrt(), T::GREATEST.sqrt());
        let shared = match self.distortion {
            Distortion::Offset => random.magnitude(1e-5, 1e-1) / T::PRECISION,
            Distortion::Stretched => random.magnitude(3.0, 1e5),
            Distortion::Tiny => random.magnitude(least * 10.0, least * 1e7),
            Distortion::Huge => random.magnitude(greatest / 1e3, greatest),
            Distortion::FarQueries => random.magnitude(1.0, 1e6),
            _ => 1.0,
        };
        let of_column: Vec<_> = (0..self.columns)
            .map(|_| random.sign() * random.magnitude(1e-5, 1e5))
            .collect();
        for (row, values) in values.chunks_mut(self.columns).enumerate() {
            let (is_outlier, sign) = (random.below(200) == 0, random.sign());
            for (x, &own) in values.iter_mut().zip(&of_column) {
                let is_missing = is_outlier || random.below(100 * self.columns) == 0;
                *x = match self.distortion {
                    Distortion::Offset => *x + shared.copysign(own),
                    Distortion::MixedScales => *x * own,
                    Distortion::Sentinels if is_missing => -9999.0,
                    Distortion::FillValues if is_missing => 9.97e36,
                    Distortion::Stretched if is_outlier => sign * shared,
                    Distortion::Tiny | Distortion::Huge => *x * shared,
                    Distortion::FarQueries if row >= self.points && own > 0.0 => *x + sign * shared,
                    _ => *x,
                };
            }
        }
    }
}
