//! Weights in a tree's order, and sums of them that lose almost nothing to rounding.

use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::memory::zeroed_vec;
use crate::tree::{LEAF, NodeData, TreeView};

pub(crate) struct Weights {
    /// Padding has the weight 0.
    pub of_leaves: Vec<[f64; LEAF]>,
    /// The sum under each node.
    pub of_nodes: NodeData<f64>,
}

impl Weights {
    /// `by_row` has a weight for each of the caller's rows. Without it, all are 1.
    pub fn new<T: Real>(tree: &TreeView<T>, by_row: Option<&[f64]>) -> Result<Self> {
        let mut of_leaves = zeroed_vec::<[f64; LEAF]>(tree.leaves())?;
        let flat = of_leaves.as_flattened_mut();
        for (weight, &row) in flat.iter_mut().zip(&tree.rows[..tree.points]) {
            *weight = by_row.map_or(1.0, |weights| weights[row as usize]);
        }
        let sum = |weights: &[f64]| weights.iter().sum();
        let of_nodes = NodeData::fold(tree, |positions| sum(&flat[positions]), sum)?;
        Ok(Self {
            of_leaves,
            of_nodes,
        })
    }

    /// [`Self::new`], but it refuses NaN and infinity in the rows that the tree has.
    pub fn finite<T: Real>(tree: &TreeView<T>, by_row: Option<&[f64]>) -> Result<Self> {
        Self::finite_from(tree, by_row, 0)
    }

    /// [`Self::finite`] for a tree whose row 0 is the caller's row `base`.
    pub fn finite_from<T: Real>(
        tree: &TreeView<T>,
        by_row: Option<&[f64]>,
        base: usize,
    ) -> Result<Self> {
        let weights = Self::new(tree, by_row.map(|weights| &weights[base..]))?;
        let pairs = weights.of_leaves.as_flattened().iter().zip(&tree.rows[..]);
        match pairs
            .filter(|(weight, _)| !weight.is_finite())
            .map(|(_, &row)| base + row as usize)
            .min()
        {
            Some(row) => Err(Error::NotFinite {
                array: "weights",
                row,
            }),
            None => Ok(weights),
        }
    }

    #[inline(always)]
    pub fn at(&self, position: usize) -> f64 {
        self.of_leaves[position / LEAF][position % LEAF]
    }
}

/// A compensated sum: it keeps the rounding error of each addition, and adds them at the end.
#[derive(Clone, Copy, Default, zerocopy::FromZeros)]
pub(crate) struct Sum {
    rounded: f64,
    error: f64,
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let taken = rounded - self.rounded;
        self.error += (self.rounded - (rounded - taken)) + (term - taken);
        self.rounded = rounded;
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        // The error of an infinite sum is NaN.
        match self.rounded.is_finite() {
            true => self.rounded + self.error,
            false => self.rounded,
        }
    }
}
