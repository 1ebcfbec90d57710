//! What a build is told.

use crate::support::progress::Progress;
use crate::support::simd::Token;

/// The fewest coordinates that are worth a thread.
pub(in crate::tree) const GRAIN: usize = 1 << 15;

/// How a split of the top tree picks its column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Splitting {
    /// The columns in turn.
    Cyclic,
    /// The longest side of the box.
    #[default]
    LongestSide,
}

#[derive(Clone, Copy)]
pub(crate) struct BuildParameters<'a> {
    /// How many levels follow `splitting`.
    pub top_depth: usize,
    pub splitting: Splitting,
    pub threads: usize,
    pub token: Token,
    pub progress: &'a Progress,
}
