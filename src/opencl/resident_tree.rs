//! The tree on a device. Its upper part is uploaded once. So are its points if they form one chunk;
//! otherwise the chunks alternate between two buffers.

use std::ops::Range;

use zerocopy::IntoBytes;

use super::driver::{Buffer, Connection, Queue};
use super::layout::{Layout, Shape};
use crate::query::Batch;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::parallel;
use crate::support::stats::Counter;

/// The most bytes that are uploaded between two checks for cancellation.
const BYTES_PER_WRITE: usize = 64 << 20;

fn upload<T: Real>(
    queue: &mut Queue,
    buffer: &Buffer,
    bytes: &[u8],
    batch: &Batch<T>,
) -> Result<()> {
    for (first, part) in (0..)
        .step_by(BYTES_PER_WRITE)
        .zip(bytes.chunks(BYTES_PER_WRITE))
    {
        batch.context.progress.check()?;
        queue.write(
            buffer,
            first,
            part,
            (batch.context.stats, Counter::Broadcast),
        )?;
    }
    Ok(())
}

/// The splits, the nodes above the bottom ones, and the sides of the periodic box.
pub(super) struct UpperTree {
    pub split_values: Buffer,
    pub split_columns: Buffer,
    pub boxes: Buffer,
    pub lowest_rows: Buffer,
    pub level_starts: Buffer,
    pub sides: Buffer,
}

/// Consecutive bottom nodes, with their leaves.
pub(super) struct Chunk {
    /// The nodes that the buffers hold. Empty until an upload is complete.
    pub nodes: Range<usize>,
    pub boxes: Buffer,
    pub lowest_rows: Buffer,
    pub coordinates: Buffer,
    pub rows: Buffer,
}

impl Chunk {
    /// Uploads these bottom nodes, unless the buffers already hold them.
    fn load<T: Real>(
        &mut self,
        nodes: &Range<usize>,
        queue: &mut Queue,
        batch: &Batch<T>,
        layout: &Layout,
    ) -> Result<()> {
        if self.nodes == *nodes {
            return Ok(());
        }
        self.nodes = 0..0;
        let tree = batch.context.tree;
        let parts = [
            (&self.boxes, tree.boxes.as_bytes()),
            (&self.lowest_rows, tree.lowest_rows.as_bytes()),
            (&self.coordinates, tree.coordinates.as_bytes()),
            (&self.rows, tree.rows.as_bytes()),
        ];
        for ((buffer, all), size) in parts.into_iter().zip(layout.shape.node_bytes()) {
            let bytes = &all[nodes.start * size..all.len().min(nodes.end * size)];
            upload(queue, buffer, bytes, batch)?;
        }
        self.nodes = nodes.clone();
        Ok(())
    }
}

/// The chunk buffers, and a queue of their own so that uploads overlap kernels.
pub(super) struct ChunkBuffers {
    queue: Queue,
    buffers: Vec<Chunk>,
}

impl ChunkBuffers {
    /// Uploads each wanted chunk and calls `visit` with it, while the next one is being uploaded.
    /// Chunks that are already on the device go first.
    pub fn for_each<T: Real>(
        &mut self,
        mut wanted: Vec<Range<usize>>,
        batch: &Batch<T>,
        layout: &Layout,
        mut visit: impl FnMut(&Chunk) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { queue, buffers } = self;
        debug_assert!(wanted.len() <= 1 || buffers.len() == 2);
        wanted.sort_by_key(|nodes| buffers.iter().all(|held| held.nodes != *nodes));
        for (position, nodes) in wanted.iter().enumerate() {
            let holder = buffers.iter().position(|held| held.nodes == *nodes);
            buffers.swap(0, holder.unwrap_or(0));
            let (current, spare) = buffers.split_at_mut(1);
            current[0].load(nodes, queue, batch, layout)?;
            let Some(next) = wanted.get(position + 1) else {
                return visit(&current[0]);
            };
            let jobs: [&mut (dyn FnMut() -> Result<()> + Send); 2] =
                [&mut || visit(&current[0]), &mut || {
                    spare[0].load(next, queue, batch, layout)
                }];
            let outcomes = parallel::map(2, jobs.into_iter(), |job| job());
            outcomes.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }
}

pub(super) struct ResidentTree {
    /// The shape and the number of chunks that the buffers were sized for.
    shape: Shape,
    chunk_count: usize,
    pub upper: UpperTree,
    pub chunks: ChunkBuffers,
}

impl ResidentTree {
    /// Whether the buffers have the sizes that `layout` needs. They do not depend on the search.
    pub fn fits(&self, layout: &Layout) -> bool {
        self.shape.has_tree_of(layout.shape) && self.chunk_count == layout.chunks
    }

    /// Uploads the upper tree, and allocates the chunk buffers.
    pub fn new<T: Real>(
        connection: &Connection,
        batch: &Batch<T>,
        layout: &Layout,
    ) -> Result<Self> {
        let (tree, nodes) = (batch.context.tree, layout.shape.nodes());
        let mut queue = Queue::new(connection)?;
        let mut uploaded = |bytes: &[u8]| -> Result<Buffer> {
            let buffer = connection.buffer(bytes.len())?;
            upload(&mut queue, &buffer, bytes, batch)?;
            Ok(buffer)
        };
        let levels = tree.levels[1..].iter();
        let starts: Vec<_> = levels.map(|level| (level.start - nodes) as u32).collect();
        let side = |column| tree.metric.side(column).unwrap_or(T::ZERO);
        let sides: Vec<T> = (0..tree.columns).map(side).collect();
        let upper = UpperTree {
            split_values: uploaded(tree.split_values.as_bytes())?,
            split_columns: uploaded(tree.split_columns.as_bytes())?,
            boxes: uploaded(tree.boxes[nodes * tree.columns..].as_bytes())?,
            lowest_rows: uploaded(tree.lowest_rows[nodes..].as_bytes())?,
            level_starts: uploaded(starts.as_bytes())?,
            sides: uploaded(sides.as_bytes())?,
        };
        let chunk = |_| {
            let allocate = |size| connection.buffer(nodes.div_ceil(layout.chunks) * size);
            let [boxes, lowest_rows, coordinates, rows] = layout.shape.node_bytes().map(allocate);
            Ok(Chunk {
                nodes: 0..0,
                boxes: boxes?,
                lowest_rows: lowest_rows?,
                coordinates: coordinates?,
                rows: rows?,
            })
        };
        let buffers = (0..layout.chunks.min(2)).map(chunk);
        let buffers = buffers.collect::<Result<_>>()?;
        Ok(Self {
            shape: layout.shape,
            chunk_count: layout.chunks,
            upper,
            chunks: ChunkBuffers { queue, buffers },
        })
    }
}
