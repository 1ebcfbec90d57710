//! Randomness that is the same on every run.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};

use super::{Scalar, Table};

/// Runs `test` on random cases. A failure prints its case, which is enough to replay it.
pub fn for_all<S: Strategy>(cases: u32, seed: u64, strategy: S, test: impl Fn(S::Value)) {
    let config = contextualize_config(Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 16,
        ..Config::default()
    });
    let outcome = TestRunner::new(config).run(&strategy, |case| {
        test(case);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// SplitMix64, which fills large tables from one seed of a case.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * ((self.bits() >> 11) as f64 / (1u64 << 53) as f64)
    }

    /// A value whose logarithm is uniform.
    pub fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub fn sign(&mut self) -> f64 {
        [-1.0, 1.0][self.below(2)]
    }

    pub fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..length).collect();
        for place in 1..length {
            order.swap(place, self.below(place + 1));
        }
        order
    }

    /// Points in the unit cube.
    pub fn table<T: Scalar>(&mut self, rows: usize, columns: usize) -> Table<T> {
        Table::from_fn(rows, columns, |_, _| self.between(0.0, 1.0))
    }

    /// Leaves out none, some, most or all of the points.
    pub fn mask(&mut self, points: usize) -> Vec<u8> {
        let share = [0.0, 0.1, 0.5, 0.5, 0.98, 1.0][self.below(6)];
        let flag = |_| u8::from(self.between(0.0, 1.0) < share) << self.below(8);
        (0..points).map(flag).collect()
    }
}
