//! Checks that leaves from a file are ones that a build could have made.

use crate::metric::Metric;
use crate::support::error::{MAX_POINTS, Result};
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::memory::Array;
use crate::tree::layout::{KdTree, LEAF, WIDTH};

/// Whether every row comes once, either among the `skipped` or in a leaf. Both must ascend, and the
/// padding must come last.
pub(super) fn rows_are_valid(rows: &[u32], points: usize, skipped: &[u32]) -> Result<bool> {
    let ((rows, padding), total) = (rows.split_at(points), points + skipped.len());
    let mut seen = Array::<u64>::zeroed(total.div_ceil(64))?;
    let seen = &mut seen[..];
    let is_new = |&row: &u32| {
        let (word, bit) = (row as usize / 64, 1 << (row % 64));
        (row as usize) < total && {
            seen[word] ^= bit;
            seen[word] & bit != 0
        }
    };
    Ok(total <= MAX_POINTS
        && rows.iter().chain(skipped).all(is_new)
        && skipped.is_sorted()
        && rows.chunks(LEAF).all(<[u32]>::is_sorted)
        && padding.iter().all(|&row| row == NO_ROW))
}

/// Whether any coordinate is tiny, or `None` if a point or the padding is out of range.
pub(super) fn check_coordinates<T: Real>(
    coordinates: &[T],
    points: usize,
    columns: usize,
    metric: &Metric,
) -> Option<bool> {
    let mut has_tiny = false;
    for (leaf, coordinates) in coordinates.chunks_exact(LEAF * columns).enumerate() {
        for (column, values) in coordinates.chunks_exact(LEAF).enumerate() {
            let (values, padding) = values.split_at(LEAF.min(points - leaf * LEAF));
            let side = metric.side::<T>(column);
            let mut is_valid = padding.iter().all(|&value| value == T::INF);
            for &value in values {
                is_valid &= value.abs() < T::INF;
                has_tiny |= value.is_tiny();
            }
            if !is_valid
                || side.is_some_and(|side| values.iter().any(|x| !(T::ZERO..side).contains(x)))
            {
                return None;
            }
        }
    }
    Some(has_tiny)
}

/// Whether every leaf lies on its own side of every split above it.
pub(super) fn splits_are_valid<T: Real>(tree: &KdTree<T>) -> bool {
    let (boxes, view) = (&tree.boxes[..], tree.view());
    (0..tree.leaves()).all(|leaf| {
        view.splits_above(leaf, 0).all(|(column, value, is_right)| {
            let [lows, highs] = &boxes[leaf / WIDTH * tree.columns + column];
            match is_right {
                true => lows[leaf % WIDTH] >= value,
                false => highs[leaf % WIDTH] <= value,
            }
        })
    })
}
