//! Checks that leaves from a file are ones that a build could have made.

use super::{LEAF, Tree, WIDTH};
use crate::error::Result;
use crate::float::{NO_ROW, Real};
use crate::memory::Array;
use crate::space::Space;

/// Whether every row comes once, ascending within a leaf, with the padding last.
pub(super) fn rows_are_sound(rows: &[u32], points: usize) -> Result<bool> {
    let (rows, padding) = rows.split_at(points);
    let mut seen = Array::<u64>::zeroed(points.div_ceil(64))?;
    let seen = &mut seen[..];
    let is_new = |&row: &u32| {
        let (word, bit) = (row as usize / 64, 1 << (row % 64));
        (row as usize) < points && {
            seen[word] ^= bit;
            seen[word] & bit != 0
        }
    };
    Ok(rows.iter().all(is_new)
        && rows.chunks(LEAF).all(<[u32]>::is_sorted)
        && padding.iter().all(|&row| row == NO_ROW))
}

/// Whether any coordinate is tiny, or `None` if a point is outside the space or padding is not.
pub(super) fn scan_cells<T: Real>(
    cells: &[T],
    points: usize,
    columns: usize,
    space: &Space<T>,
) -> Option<bool> {
    let mut has_tiny = false;
    for (leaf, cells) in cells.chunks_exact(LEAF * columns).enumerate() {
        for (column, values) in cells.chunks_exact(LEAF).enumerate() {
            let (values, padding) = values.split_at(LEAF.min(points - leaf * LEAF));
            let side = space.sides().get(column).filter(|&&side| side > T::ZERO);
            let mut sound = padding.iter().all(|&value| value == T::INF);
            for &value in values {
                sound &= value.magnitude() < T::INF;
                has_tiny |= value.is_tiny();
            }
            if !sound
                || side.is_some_and(|&side| values.iter().any(|x| !(T::ZERO..side).contains(x)))
            {
                return None;
            }
        }
    }
    Some(has_tiny)
}

/// Whether every leaf lies on its own side of every split above it.
pub(super) fn splits_are_true<T: Real>(tree: &Tree<T>) -> bool {
    let boxes = &tree.boxes[..];
    (0..tree.leaves()).all(|leaf| {
        tree.splits_above(leaf, 0).all(|(column, value, is_right)| {
            let [lows, highs] = &boxes[leaf / WIDTH * tree.columns + column];
            match is_right {
                true => lows[leaf % WIDTH] >= value,
                false => highs[leaf % WIDTH] <= value,
            }
        })
    })
}
