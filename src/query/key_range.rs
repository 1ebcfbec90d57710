//! Detects the queries whose keys leave the range of the float type. `wide.rs` answers them.

use super::batch::Batch;
use super::context::{Context, KeyFault};
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::tree::{LEAF, TreeView, WIDTH};

impl<T: Real> Batch<'_, T> {
    /// Checks a query's neighbours: its ascending `keys`, of the points in `rows`.
    #[inline(always)]
    pub fn fault_among(&self, query: usize, keys: &[T], rows: &[u32]) -> Option<KeyFault> {
        let (context, query) = (self.context, self.queries.row(query));
        let plain = &context.plain_keys;
        if *keys.first()? < plain.start && context.underflows(query).among(keys, rows) {
            return Some(KeyFault::Underflow);
        }
        (keys[keys.len() - 1] >= plain.end).then_some(KeyFault::Overflow)
    }

    /// Whether only a copy of the query can have a key of zero.
    #[inline(always)]
    pub fn has_only_true_zeros(&self, query: usize) -> bool {
        let query = self.queries.row(query);
        !(self.context.points.trees.iter()).any(|tree| may_round_to_zero(tree, query))
    }

    /// Whether plain keys could mislead a search within `limit`, which may also read them.
    #[inline(always)]
    pub fn needs_wide_keys(&self, query: usize, limit: T, reads_keys: bool) -> bool {
        self.fault_within(query, limit).is_some()
            || (reads_keys && self.fault_within(query, limit.min(T::ZERO)).is_some())
    }

    /// Checks that counting the keys up to `limit` counts the right points.
    #[inline(always)]
    pub fn fault_within(&self, query: usize, limit: T) -> Option<KeyFault> {
        self.context.fault_within(self.queries.row(query), limit)
    }
}

impl<T: Real> Context<'_, T> {
    /// [`Batch::fault_within`] for any coordinates.
    #[inline(always)]
    pub fn fault_within(&self, query: &[T], limit: T) -> Option<KeyFault> {
        let plain = &self.plain_keys;
        if limit >= plain.end
            && self
                .points
                .trees
                .iter()
                .any(|tree| self.may_overflow(tree, query))
        {
            return Some(KeyFault::Overflow);
        }
        let is_small = (T::ZERO..plain.start).contains(&limit);
        (is_small && self.underflows(query).anywhere()).then_some(KeyFault::Underflow)
    }

    /// A distance that no pair with this key exceeds, even if the key is not a plain one.
    pub fn reach_of(&self, key: T) -> f64 {
        const MARGIN: f64 = 1.01;
        let distance = (self.metric.ruler()).distance(key.max(T::SMALLEST_NORMAL));
        // A distance below the normal range is rounded more coarsely.
        distance.widen().max(self.metric.ruler().shortest::<T>()) * MARGIN
    }

    /// Whether the key from a query to the farthest corner of the points' box is beyond the plain ones.
    fn may_overflow(&self, tree: &TreeView<T>, query: &[T]) -> bool {
        let farthest = query.iter().enumerate().map(|(column, &x)| {
            let (low, high) = tree.extent(column);
            // A tree whose points are all removed has an empty box.
            (x - low).max(high - x).max(T::ZERO)
        });
        self.metric.formula().key(farthest) >= self.plain_keys.end
    }

    #[inline(always)]
    fn underflows<'a>(&'a self, query: &'a [T]) -> UnderflowCheck<'a, T> {
        UnderflowCheck {
            context: self,
            query,
            least: self.plain_keys.start,
        }
    }
}

/// A zero key nearly always means a copy of the query. It can mean a different point only if a
/// coordinate of either is tiny, so most queries need no search.
#[inline(always)]
fn may_round_to_zero<T: Real>(tree: &TreeView<T>, query: &[T]) -> bool {
    (query.iter()).any(|&x| x.abs() < T::TINY && (tree.has_tiny || x != T::ZERO))
}

/// Looks for points that differ from a query, but by so little that their key underflows.
struct UnderflowCheck<'a, T: Real> {
    context: &'a Context<'a, T>,
    query: &'a [T],
    /// The least plain key.
    least: T,
}

impl<T: Real> UnderflowCheck<'_, T> {
    /// Whether one is among a query's neighbours, of which the first has a key below the plain ones.
    #[inline(never)]
    fn among(&self, keys: &[T], rows: &[u32]) -> bool {
        let zeros = keys.partition_point(|&key| key == T::ZERO);
        if keys.get(zeros).is_some_and(|&key| key < self.least) {
            return true;
        }
        self.exists(T::ZERO, rows[zeros - 1])
    }

    fn anywhere(&self) -> bool {
        self.exists(T::from_bits(self.least.to_bits() - 1), NO_ROW - 1)
    }

    /// Whether a point up to `last_row` differs from the query, by squares of at most `floor`.
    fn exists(&self, floor: T, last_row: u32) -> bool {
        self.context.points.trees.iter().any(|tree| {
            (floor >= T::SMALLEST_NORMAL || may_round_to_zero(tree, self.query))
                && self.under(tree, tree.levels.len() - 1, 0, floor, last_row)
        })
    }

    fn under(
        &self,
        tree: &TreeView<T>,
        level: usize,
        node: usize,
        floor: T,
        last_row: u32,
    ) -> bool {
        let query = self.query;
        let underflows = |difference: T| difference * difference <= floor;
        let difference =
            |column, value: T| self.context.metric.difference(column, value, query[column]);
        let touches = |child: usize| {
            tree.sides((level, node), child)
                .enumerate()
                .all(|(column, (low, high))| {
                    (low..=high).contains(&query[column])
                        || underflows(difference(column, low))
                        || underflows(difference(column, high))
                })
        };
        let is_near_copy = |position: usize| {
            let (row, point) = (tree.rows[position], tree.point(position).enumerate());
            let mut differences = point.map(|(column, x)| difference(column, x));
            row <= last_row
                && self.context.points.filter.shows(row)
                && differences.clone().all(underflows)
                && differences.any(|difference| difference != T::ZERO)
        };
        (0..WIDTH)
            .filter(|&child| tree.lowest_rows(level, node)[child] <= last_row && touches(child))
            .map(|child| node * WIDTH + child)
            .any(|child| match level {
                0 => (child * LEAF..(child + 1) * LEAF).any(is_near_copy),
                _ => self.under(tree, level - 1, child, floor, last_row),
            })
    }
}
