//! Checks a call's queries, picks the way to search them, and writes the results.

use super::best::Best;
use super::scan::scan;
use super::shells::Shells;
use crate::metric::Ruler;
use crate::plan::Planner;
use crate::query::{Batch, Context, NearestWriter, Pass, QuerySet, Reach};
use crate::support::error::{Error, MAX_COLUMNS, Result};
use crate::support::float::Real;
use crate::support::matrix::check_finite;

/// With fewer queries or points, a scan takes less time than making the shells.
const MIN_QUERIES: usize = 512;
const MIN_POINTS: usize = 4096;
/// The most bytes for the queries that are searched together.
const PART_BYTES: usize = 48 << 20;
/// Beyond this magnitude, a point's length may overflow.
const LARGEST_IN_SHELLS: f64 = 1e300;

/// Answers all queries, and checks `validated` of them by a scan.
pub(in crate::index) fn greatest_products<T: Real>(
    context: &Context<T>,
    planner: &Planner,
    queries: &QuerySet<T>,
    writer: NearestWriter<T>,
    validated: usize,
) -> Result<()> {
    if writer.returns_keys || context.limits.are_keys() {
        let expected = "absent under the inner product, whose distances merge as they are";
        return Err(Error::argument("keys and key bounds", expected, "some"));
    }
    let writer = NearestWriter {
        outputs: context.points.naming(writer.outputs)?,
        ..writer
    };
    let mut pass = ProductPass {
        planner,
        writer,
        checked_every: queries.count.checked_div(validated).map(|step| step.max(1)),
    };
    queries.for_each_batch(context, &mut pass)
}

struct ProductPass<'a, 'w, T: Real> {
    planner: &'a Planner,
    writer: NearestWriter<'w, T>,
    checked_every: Option<usize>,
}

impl<T: Real> Pass for ProductPass<'_, '_, T> {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        let (context, writer) = (batch.context, self.writer.cast::<U>());
        let (k, columns) = (writer.k, context.tree.columns);
        let magnitudes = magnitudes(context);
        let largest = magnitudes.iter().copied().fold(0.0, f64::max);
        let points: usize = context.points.trees.iter().map(|tree| tree.points).sum();
        let shells_pay = batch.len() >= MIN_QUERIES && points >= MIN_POINTS.max(32 * k);
        let shells = (shells_pay && columns < MAX_COLUMNS && largest < LARGEST_IN_SHELLS)
            .then(|| Shells::new(context, self.planner, largest))
            .transpose()?;
        let step = PART_BYTES.div_ceil(8 * columns + 48 * k + 256);
        for first in (0..batch.len()).step_by(step) {
            let part = batch.slice(first, step.min(batch.len() - first));
            let queries = Vec::from_iter((0..part.len()).map(|query| part.queries.row(query)));
            for query in 0..part.len() {
                check_query(&part, query, &magnitudes)?;
            }
            let found = match &shells {
                Some(shells) => shells.search(&queries, k)?,
                None => vec![None; queries.len()],
            };
            for (query, mut best) in complete(context, &queries, found, k)?
                .into_iter()
                .enumerate()
            {
                let row = part.caller_row(query);
                if self
                    .checked_every
                    .is_some_and(|step| row.is_multiple_of(step))
                    && scan(context, &queries[query..=query], k)?[0].settle() != best.settle()
                {
                    let row = context.row_offset + row;
                    return Err(Error::Validation { row });
                }
                write(&writer, context, row, best.settle());
            }
            context.advance(part.len(), 1);
        }
        Ok(())
    }

    fn pad(&self, row: usize) {
        self.writer.write_empty(row);
    }

    fn reach(&self) -> Option<Reach> {
        None
    }
}

/// Scans for the queries that have no answer yet.
fn complete<T: Real>(
    context: &Context<T>,
    queries: &[&[T]],
    found: Vec<Option<Best<T>>>,
    k: usize,
) -> Result<Vec<Best<T>>> {
    let open = queries
        .iter()
        .zip(&found)
        .filter(|(_, best)| best.is_none());
    let open = Vec::from_iter(open.map(|(&query, _)| query));
    let mut scanned = scan(context, &open, k)?.into_iter();
    let answers = found
        .into_iter()
        .map(|best| best.or_else(|| scanned.next()));
    Ok(answers.flatten().collect())
}

/// The greatest magnitude in each column.
fn magnitudes<T: Real>(context: &Context<T>) -> Vec<f64> {
    let of_column = |column| {
        let extents = context.points.trees.iter().map(|tree| tree.extent(column));
        extents.fold(0.0, |most: f64, (low, high)| {
            most.max(-low.widen()).max(high.widen())
        })
    };
    (0..context.tree.columns).map(of_column).collect()
}

/// Refuses a query whose products may overflow, or would all lose digits by underflow.
fn check_query<T: Real>(batch: &Batch<T>, query: usize, magnitudes: &[f64]) -> Result<()> {
    let row = batch.context.row_offset + batch.caller_row(query);
    check_finite(batch.queries.slice(query, 1), "queries", row)?;
    let ruler = batch.context.metric.ruler();
    let terms = || {
        batch
            .queries
            .row(query)
            .iter()
            .map(|x| x.widen().abs())
            .zip(magnitudes)
    };
    let reach: f64 = terms().map(|(x, most)| x * most).sum();
    let cause = if reach > ruler.longest::<T>().widen() / 2.0 {
        "may have a product with a point that is too large for the float type"
    } else if reach < ruler.shortest::<T>() && terms().any(|(x, &most)| x > 0.0 && most > 0.0) {
        "has products with the points that are too small for the float type"
    } else {
        return Ok(());
    };
    Err(Error::Outside {
        array: "queries",
        row,
        cause,
    })
}

fn write<T: Real>(writer: &NearestWriter<T>, context: &Context<T>, row: usize, best: &[(T, u32)]) {
    let ruler = Ruler {
        frame: context.metric.ruler().frame,
        ..Ruler::IDENTITY
    };
    let radius = context.limits.radius(row).unwrap_or(f64::INFINITY);
    let own = (best.iter()).position(|&(_, other)| writer.drops_own_row && other as usize == row);
    for (slot, rank) in writer.slots(row) {
        let neighbor = best.get(rank + usize::from(own.is_some_and(|own| rank >= own)));
        match neighbor.map(|&(key, other)| (ruler.distance(key), other)) {
            Some((distance, other)) if distance.widen() <= radius => {
                writer.outputs.write_one(slot, (distance, 0), other)
            }
            _ => writer.outputs.pad(slot, 1, writer.missing),
        }
    }
}
