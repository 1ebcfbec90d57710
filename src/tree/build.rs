//! Builds the tree by moving the points back and forth between two column-major arrays.
//!
//! A subtree owns one stretch of both arrays and keeps its points column by column within it, so a
//! stretch of 32 points is a finished leaf. Every move is stable: rows stay ascending, which breaks
//! ties by row and keeps the padding last.

use fearless_simd::Simd;

use super::split::{ColumnRule, Stretch, split};
use super::{LEAF, Tree, boxes, depth_for, heap_place};
use crate::error::Result;
use crate::float::{NO_ROW, Real};
use crate::matrix::{Matrix, Strided, check_finite};
use crate::memory::Array;
use crate::options::Splitting;
use crate::parallel;
use crate::progress::Progress;
use crate::simd::{Token, dispatch};
use crate::space::{Role, Space};

/// Cells below which a job does not repay a thread.
const GRAIN: usize = 1 << 15;

#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    /// How many levels follow `splitting`.
    pub top_depth: usize,
    pub splitting: Splitting,
    pub threads: usize,
    pub token: Token,
    pub progress: &'a Progress,
}

impl<T: Real> Tree<T> {
    /// `points` has at least one row and one column.
    pub fn build(points: Strided<T>, space: Space<T>, recipe: Recipe) -> Result<Self> {
        let width = space.tree_columns(points.columns)?;
        let leaves = points.rows.div_ceil(LEAF);
        let depth = depth_for(leaves);
        let mut cells = Array::zeroed(leaves * LEAF * width)?;
        let mut rows = Array::zeroed(leaves * LEAF)?;
        let mut spare_cells = Array::zeroed(cells.len())?;
        let mut spare_rows = Array::zeroed(rows.len())?;
        let mut values = Array::zeroed(leaves)?;
        let mut columns = Array::zeroed(leaves)?;

        let mut root = Subtree {
            here: Stretch::new(&mut cells, &mut rows),
            spare: Stretch::new(&mut spare_cells, &mut spare_rows),
            in_place: true,
            values: &mut values,
            columns: &mut columns,
            points: points.rows,
            level: 0,
        };
        if depth % 2 == 1 {
            root.swap_arrays();
        }
        let has_tiny = transpose(points, &space, &mut root.here, recipe)?;
        root.split_in_parallel(recipe);
        recipe.progress.check()?;
        drop((spare_cells, spare_rows));

        Self::over_leaves(
            points.rows,
            space,
            (cells, rows),
            (&values, &columns),
            has_tiny,
            recipe,
        )
    }

    /// Completes a tree, given its leaves and the split between each leaf and the one before.
    pub(super) fn over_leaves(
        points: usize,
        space: Space<T>,
        (cells, rows): (Array<T>, Array<u32>),
        (values, columns): (&[T], &[u16]),
        has_tiny: bool,
        recipe: Recipe,
    ) -> Result<Self> {
        let (levels, boxes, lowest_rows) = boxes::enclose(&cells, &rows, points, recipe)?;
        Ok(Self {
            points,
            columns: cells.len() / rows.len(),
            space,
            cells,
            rows,
            split_values: heap_order(values, T::INF)?,
            split_columns: heap_order(columns, 0)?,
            boxes,
            lowest_rows,
            levels,
            has_tiny,
        })
    }
}

/// Copies the points into columns and pads them. Returns whether any coordinate is tiny.
fn transpose<T: Real>(
    points: Strided<T>,
    space: &Space<T>,
    into: &mut Stretch<T>,
    recipe: Recipe,
) -> Result<bool> {
    let band_rows = parallel::share(points.rows, recipe.threads, GRAIN / points.columns);
    let padded = into.rows.len();
    let (rows, padding) = into.rows.split_at_mut(points.rows);
    padding.fill(NO_ROW);
    let mut bands: Vec<_> = rows
        .chunks_mut(band_rows)
        .map(|rows| (rows, vec![]))
        .collect();
    for column in into.cells.chunks_mut(padded) {
        let (column, padding) = column.split_at_mut(points.rows);
        padding.fill(T::INF);
        for ((_, columns), part) in bands.iter_mut().zip(column.chunks_mut(band_rows)) {
            columns.push(part);
        }
    }
    let jobs = bands.into_iter().enumerate();
    let findings = parallel::map(recipe.threads, jobs, |(band, (rows, mut columns))| {
        let first = band * band_rows;
        for (place, row) in rows.iter_mut().enumerate() {
            *row = (first + place) as u32;
        }
        let band = points.band(first, band_rows);
        recipe.progress.check()?;
        dispatch!(recipe.token, _simd => transpose_band(band, space, first, &mut columns))
    });
    findings
        .into_iter()
        .try_fold(false, |any, tiny| Ok(any | tiny?))
}

#[inline(always)]
fn transpose_band<T: Real>(
    band: Strided<T>,
    space: &Space<T>,
    first: usize,
    into: &mut [&mut [T]],
) -> Result<bool> {
    const CACHED_ROWS: usize = 128;
    let (mut has_tiny, mut converted) = (false, vec![]);
    for start in (0..band.rows).step_by(CACHED_ROWS) {
        let block = band.band(start, CACHED_ROWS);
        let block = match space.borrow(block) {
            Some(packed) => packed,
            None => {
                converted.resize(block.rows * into.len(), T::ZERO);
                space.convert(block, Role::Points, first + start, &mut converted)?;
                Matrix::new(&converted, block.rows, into.len())?
            }
        };
        check_finite(block, "points", first + start)?;
        for &value in block.cells {
            has_tiny |= value.is_tiny();
        }
        for (column, cells) in into.iter_mut().enumerate() {
            let rows = block.cells.chunks_exact(block.columns);
            for (cell, row) in cells[start..].iter_mut().zip(rows) {
                *cell = row[column];
            }
        }
    }
    Ok(has_tiny)
}

struct Subtree<'a, T> {
    here: Stretch<'a, T>,
    spare: Stretch<'a, T>,
    /// Whether `here` is the array that the tree keeps.
    in_place: bool,
    /// For each leaf, the split between it and the leaf before.
    values: &'a mut [T],
    columns: &'a mut [u16],
    /// Its size without the padding.
    points: usize,
    level: usize,
}

impl<T: Real> Subtree<'_, T> {
    fn swap_arrays(&mut self) {
        std::mem::swap(&mut self.here, &mut self.spare);
        self.in_place = !self.in_place;
    }

    /// Splits level by level until the threads can share the subtrees evenly.
    fn split_in_parallel(self, recipe: Recipe) {
        let least = GRAIN.max(self.here.cells.len() / self.values.len());
        let small = parallel::share(self.here.cells.len(), recipe.threads, least);
        let (mut large, mut ready) = (vec![self], vec![]);
        while !large.is_empty() && !recipe.progress.is_cancelled() {
            ready.extend(large.extract_if(.., |subtree| subtree.here.cells.len() <= small));
            let halves = parallel::map(
                recipe.threads,
                large.into_iter(),
                |subtree| dispatch!(recipe.token, simd => subtree.halve(simd, recipe, &mut vec![])),
            );
            large = halves.into_iter().flatten().collect();
        }
        ready.sort_by_key(|subtree| std::cmp::Reverse(subtree.points));
        parallel::map(recipe.threads, ready.into_iter(), |subtree| {
            dispatch!(recipe.token, simd => subtree.finish(simd, recipe));
        });
    }

    #[inline(always)]
    fn finish(self, simd: impl Simd, recipe: Recipe) {
        let (mut waiting, mut sides) = (vec![self], vec![]);
        while let Some(subtree) = waiting.pop()
            && !recipe.progress.is_cancelled()
        {
            if subtree.values.len() > 1 {
                waiting.extend(subtree.halve(simd, recipe, &mut sides).into_iter().rev());
            } else if !subtree.in_place {
                subtree.spare.cells.copy_from_slice(subtree.here.cells);
                subtree.spare.rows.copy_from_slice(subtree.here.rows);
            }
        }
    }

    #[inline(always)]
    fn halve(mut self, simd: impl Simd, recipe: Recipe, sides: &mut Vec<u32>) -> [Self; 2] {
        let rule = match recipe.splitting {
            _ if self.level >= recipe.top_depth => ColumnRule::MostSpread,
            Splitting::Cyclic => ColumnRule::InTurn(self.level),
            Splitting::LongestSide => ColumnRule::LongestSide,
        };
        let left_leaves = self.values.len().next_power_of_two() / 2;
        let left = left_leaves * LEAF;
        let column = rule.choose(simd, &self.here, self.points);
        self.columns[left_leaves] = column as u16;
        self.values[left_leaves] = split(simd, &self.here, &mut self.spare, column, left, sides);
        self.swap_arrays();

        let (in_place, level) = (self.in_place, self.level + 1);
        let half = |here, spare, values, columns, points| Self {
            here,
            spare,
            in_place,
            values,
            columns,
            points,
            level,
        };
        let (here, spare) = (self.here.split_at(left), self.spare.split_at(left));
        let values = self.values.split_at_mut(left_leaves);
        let columns = self.columns.split_at_mut(left_leaves);
        [
            half(here.0, spare.0, values.0, columns.0, left),
            half(here.1, spare.1, values.1, columns.1, self.points - left),
        ]
    }
}

/// Rearranges the splits between leaves so that a descent finds the top levels side by side.
fn heap_order<V: crate::memory::Plain>(between_leaves: &[V], absent: V) -> Result<Array<V>> {
    let depth = depth_for(between_leaves.len());
    let mut heap = Array::zeroed(1 << depth)?;
    heap.fill(absent);
    let places = &mut heap[..];
    for (leaf, &value) in between_leaves.iter().enumerate().skip(1) {
        places[heap_place(leaf, depth)] = value;
    }
    Ok(heap)
}
