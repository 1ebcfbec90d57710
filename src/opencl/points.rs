//! The tree on a device: its upper part for good, and its points in one or two chunk buffers.

use std::ops::Range;

use zerocopy::IntoBytes;

use super::api::{Buffer, Link, Queue};
use super::layout::Layout;
use crate::error::Result;
use crate::float::Real;
use crate::parallel;
use crate::search::Search;
use crate::stats::Counter;

/// Bytes that are sent between two looks at the cancellation flag.
const PIECE: usize = 64 << 20;

fn broadcast<T: Real>(
    queue: &mut Queue,
    buffer: &Buffer,
    bytes: &[u8],
    search: &Search<T>,
) -> Result<()> {
    for (first, piece) in (0..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
        search.progress.check()?;
        queue.write(buffer, first, piece, (search.stats, Counter::Broadcast))?;
    }
    Ok(())
}

/// What a query needs to find its way to the bottom nodes.
pub(super) struct Upper {
    pub split_values: Buffer,
    pub split_columns: Buffer,
    pub boxes: Buffer,
    pub lowest_rows: Buffer,
    pub level_starts: Buffer,
}

/// A run of bottom nodes with their leaves.
pub(super) struct Chunk {
    /// Empty until an upload is complete.
    pub nodes: Range<usize>,
    pub boxes: Buffer,
    pub lowest_rows: Buffer,
    pub cells: Buffer,
    pub rows: Buffer,
}

impl Chunk {
    fn load<T: Real>(
        &mut self,
        nodes: &Range<usize>,
        queue: &mut Queue,
        search: &Search<T>,
        layout: &Layout,
    ) -> Result<()> {
        if self.nodes == *nodes {
            return Ok(());
        }
        self.nodes = 0..0;
        let tree = search.tree;
        let parts = [
            (&self.boxes, tree.boxes.as_bytes()),
            (&self.lowest_rows, tree.lowest_rows.as_bytes()),
            (&self.cells, tree.cells.as_bytes()),
            (&self.rows, tree.rows.as_bytes()),
        ];
        for ((buffer, all), size) in parts.into_iter().zip(layout.shape.node_bytes()) {
            let bytes = &all[nodes.start * size..all.len().min(nodes.end * size)];
            broadcast(queue, buffer, bytes, search)?;
        }
        self.nodes = nodes.clone();
        Ok(())
    }
}

/// The chunk buffers, and a queue of their own so that uploads overlap kernels.
pub(super) struct Chunks {
    queue: Queue,
    buffers: Vec<Chunk>,
}

impl Chunks {
    /// Calls `serve` with each wanted chunk on the device, while the next is on its way.
    pub fn pass<T: Real>(
        &mut self,
        mut wanted: Vec<Range<usize>>,
        search: &Search<T>,
        layout: &Layout,
        mut serve: impl FnMut(&Chunk) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { queue, buffers } = self;
        wanted.sort_by_key(|nodes| buffers.iter().all(|held| held.nodes != *nodes));
        for (place, nodes) in wanted.iter().enumerate() {
            let holder = buffers.iter().position(|held| held.nodes == *nodes);
            buffers.swap(0, holder.unwrap_or(0));
            let (current, spare) = buffers.split_at_mut(1);
            current[0].load(nodes, queue, search, layout)?;
            let Some(next) = wanted.get(place + 1) else {
                return serve(&current[0]);
            };
            let jobs: [&mut (dyn FnMut() -> Result<()> + Send); 2] =
                [&mut || serve(&current[0]), &mut || {
                    spare[0].load(next, queue, search, layout)
                }];
            let outcomes = parallel::map(2, jobs.into_iter(), |job| job());
            outcomes.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }
}

pub(super) struct Points {
    /// The number of chunks that the buffers were sized for.
    pub chunk_count: usize,
    pub upper: Upper,
    pub chunks: Chunks,
}

impl Points {
    pub fn new<T: Real>(link: &Link, search: &Search<T>, layout: &Layout) -> Result<Self> {
        let (tree, nodes) = (search.tree, layout.shape.nodes());
        let mut queue = Queue::new(link)?;
        let mut send = |bytes: &[u8]| -> Result<Buffer> {
            let buffer = link.buffer(bytes.len())?;
            broadcast(&mut queue, &buffer, bytes, search)?;
            Ok(buffer)
        };
        let levels = tree.levels[1..].iter();
        let starts: Vec<_> = levels.map(|level| (level.start - nodes) as u32).collect();
        let upper = Upper {
            split_values: send(tree.split_values.as_bytes())?,
            split_columns: send(tree.split_columns.as_bytes())?,
            boxes: send(tree.boxes[nodes * tree.columns..].as_bytes())?,
            lowest_rows: send(tree.lowest_rows[nodes..].as_bytes())?,
            level_starts: send(starts.as_bytes())?,
        };
        let chunk = |_| {
            let room = |size| link.buffer(nodes.div_ceil(layout.chunks) * size);
            let [boxes, lowest_rows, cells, rows] = layout.shape.node_bytes().map(room);
            Ok(Chunk {
                nodes: 0..0,
                boxes: boxes?,
                lowest_rows: lowest_rows?,
                cells: cells?,
                rows: rows?,
            })
        };
        let buffers = (0..layout.chunks.min(2)).map(chunk);
        let buffers = buffers.collect::<Result<_>>()?;
        Ok(Self {
            chunk_count: layout.chunks,
            upper,
            chunks: Chunks { queue, buffers },
        })
    }
}
