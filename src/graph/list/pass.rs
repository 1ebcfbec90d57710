//! The two passes of a search: one counts each point's neighbours, and one lists them.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use super::result::{Contents, Lists};
use crate::graph::query::Input;
use crate::metric::{Formula, Ruler, WideKey};
use crate::support::error::Result;
use crate::support::float::{Float, FloatExt, Real};

/// A thread adds its pairs to the total once it has so many.
const TALLIED: u64 = 1 << 24;

pub(super) struct Pass<'a, T: Float> {
    pub input: &'a Input<'a, T>,
    pub half: bool,
    pub contents: Contents,
    pub output: Output<'a, T>,
}

pub(super) enum Output<'a, T: Float> {
    /// A count for each row, and their sum so far.
    Counts(&'a [AtomicI64], AtomicU64),
    Lists(Lists<'a, T>),
}

impl<'a, T: Float> Pass<'a, T> {
    #[inline(always)]
    pub fn lists(&self) -> Option<&Lists<'a, T>> {
        match &self.output {
            Output::Counts(..) => None,
            Output::Lists(lists) => Some(lists),
        }
    }

    pub fn tally(&self) -> Tally<'_, T> {
        Tally {
            pass: self,
            pairs: 0,
        }
    }
}

/// One thread's counts. It fails as soon as the result is known not to fit in memory.
pub(super) struct Tally<'a, T: Float> {
    pass: &'a Pass<'a, T>,
    pairs: u64,
}

impl<T: Float> Tally<'_, T> {
    #[inline(always)]
    pub fn count(&mut self, row: u32, neighbors: usize) -> Result<()> {
        if let Output::Counts(counts, _) = self.pass.output {
            counts[row as usize].store(neighbors as i64, Relaxed);
            self.pairs += neighbors as u64;
        }
        if self.pairs < TALLIED {
            Ok(())
        } else {
            self.flush()
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        let Output::Counts(_, total) = &self.pass.output else {
            return Ok(());
        };
        let pairs = std::mem::take(&mut self.pairs);
        let before = total.fetch_add(pairs, Relaxed);
        match (before + pairs) / TALLIED > before / TALLIED {
            true => self.pass.contents.check_room::<T>((before + pairs).into()),
            false => Ok(()),
        }
    }
}

/// The distance of the contract, for a pair with this vector.
#[inline(always)]
pub(super) fn length<T: Real>(vector: impl Iterator<Item = T> + Clone) -> T {
    let key = Formula::Euclidean.key(vector.clone());
    match Ruler::default().plain_keys().contains(&key) {
        true => key.sqrt(),
        false => wide_length(vector),
    }
}

#[cold]
#[inline(never)]
fn wide_length<T: Real>(vector: impl Iterator<Item = T> + Clone) -> T {
    WideKey::of(Ruler::default(), vector.map(FloatExt::abs)).distance(Ruler::default())
}
