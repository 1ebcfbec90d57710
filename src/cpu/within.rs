//! The points within each query's limit: one pass counts them, and a second lists them.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::batch::in_tiles;
use super::finds::{Partners, Store};
use super::tile::Worker;
use crate::answers::Outputs;
use crate::error::Result;
use crate::float::Real;
use crate::memory::Array;
use crate::metric::Scale;
use crate::options::Schedule;
use crate::search::Search;
use crate::stats::{Counter, LapTimer};
use crate::tree::Placed;

/// What a radius is taken to hold when threads are chosen.
const TYPICAL_COUNT: usize = 32;
/// Neighbours that a thread holds at once, unless one query has more.
const LISTED_AT_ONCE: usize = 1 << 18;

/// Writes each query's count to its row of `counts`. `is_first_pass` if a listing will follow.
pub(crate) fn count_within<T: Real>(
    search: &Search<T>,
    schedule: Schedule,
    partners: Partners,
    counts: &[AtomicI64],
    is_first_pass: bool,
) -> Result<()> {
    let bytes = Worker::bytes_per_query(search.tree);
    in_tiles(search, TYPICAL_COUNT, bytes, |slab, size, tiles| {
        let mut timer = LapTimer::start();
        let mut worker = Worker::new(slab, schedule, size, partners)?;
        for tile in tiles {
            let mut found = vec![0; tile.len()];
            worker.search(tile, Store::Counts(&mut found))?;
            for (query, found) in tile.iter().map(|placed| placed.row()).zip(found) {
                // A count can bear a vanished key inside the limit; a listed distance cannot.
                let limit = slab.limit(query);
                let listed = || {
                    slab.count_fault(query, limit.lesser(T::ZERO))
                        .filter(|_| is_first_pass)
                };
                if let Some(fault) = slab.count_fault(query, limit).or_else(listed) {
                    slab.refuse(query, fault);
                }
                counts[slab.caller_row(query)].store(found.into(), Relaxed);
            }
            match is_first_pass {
                true => slab.progress.advance_halfway(tile.len()),
                false => slab.progress.advance(tile.len()),
            }
            timer.lap(slab.stats, Counter::Search);
        }
        Ok(())
    })
}

/// Where the counted neighbours go.
pub(crate) struct Lists<'a, T: Real> {
    /// The first cell of each query's part, and the end of the last.
    pub offsets: &'a [i64],
    pub outputs: Outputs<'a, T>,
    pub scale: Scale,
    /// Order each part by row, and not by (key, row).
    pub by_row: bool,
}

pub(crate) fn list_within<T: Real>(
    search: &Search<T>,
    schedule: Schedule,
    partners: Partners,
    lists: &Lists<T>,
) -> Result<()> {
    let bytes = Worker::bytes_per_query(search.tree);
    let typical = lists.offsets[lists.offsets.len() - 1] as usize / lists.offsets.len();
    in_tiles(
        search,
        typical.max(TYPICAL_COUNT),
        bytes,
        |slab, size, tiles| {
            let mut timer = LapTimer::start();
            let mut worker = Worker::new(slab, schedule, size, partners)?;
            let mut places = Array::zeroed(0)?;
            let part = |placed: &Placed| {
                let row = slab.caller_row(placed.row());
                lists.offsets[row] as usize..lists.offsets[row + 1] as usize
            };
            for mut tile in tiles {
                while !tile.is_empty() {
                    let (mut next, total) = lay_out(tile.iter().map(|placed| part(placed).len()));
                    let run = tile
                        .split_off(..next.len())
                        .expect("a run lies in its tile");
                    if places.len() < total {
                        places = Array::zeroed(total + total / 8)?;
                    }
                    worker.search(
                        run,
                        Store::Lists {
                            places: &mut places,
                            next: &mut next,
                        },
                    )?;
                    timer.lap(slab.stats, Counter::Search);
                    for (cells, end) in run.iter().map(part).zip(next) {
                        write_sorted(lists, cells.start, &mut places[end - cells.len()..end]);
                    }
                    slab.progress.advance_halfway(run.len());
                    timer.lap(slab.stats, Counter::Aggregation);
                }
            }
            Ok(())
        },
    )
}

/// The starts of as many lists of these `lengths` as a thread holds at once, and their total length.
fn lay_out(lengths: impl Iterator<Item = usize>) -> (Vec<usize>, usize) {
    let (mut starts, mut total) = (vec![], 0);
    for length in lengths {
        if total > 0 && total + length > LISTED_AT_ONCE {
            break;
        }
        starts.push(total);
        total += length;
    }
    (starts, total)
}

fn write_sorted<T: Real>(lists: &Lists<T>, start: usize, found: &mut [T::Candidate]) {
    const PIECE: usize = 32;
    match lists.by_row {
        true => found.sort_unstable_by_key(|&candidate| T::row(candidate)),
        false => found.sort_unstable(),
    }
    let (mut keys, mut rows) = ([T::ZERO; PIECE], [0; PIECE]);
    for (start, piece) in (start..).step_by(PIECE).zip(found.chunks(PIECE)) {
        for (place, &candidate) in piece.iter().enumerate() {
            (keys[place], rows[place]) = (T::key(candidate), T::row(candidate));
        }
        lists.outputs.write(
            start,
            lists.scale,
            &keys[..piece.len()],
            &rows[..piece.len()],
        );
    }
}
