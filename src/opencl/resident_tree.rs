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
use crate::tree::{LEAF, Part, WIDTH};

/// The most bytes that are uploaded between two checks for cancellation.
const BYTES_PER_WRITE: usize = 64 << 20;
/// The most that are converted at once.
const CONVERTED_BYTES: usize = 4 << 20;

fn upload<T: Real>(
    queue: &mut Queue,
    buffer: &Buffer,
    offset: usize,
    bytes: &[u8],
    batch: &Batch<T>,
) -> Result<()> {
    for (first, part) in (offset..)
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

/// [`upload`] for some values of one of the tree's arrays of floats, in the frame of the search.
fn upload_floats<T: Real>(
    queue: &mut Queue,
    buffer: &Buffer,
    (part, values): (Part, Range<usize>),
    batch: &Batch<T>,
) -> Result<()> {
    let tree = batch.context.tree;
    if let Some(stored) = tree.stored(part) {
        return upload(queue, buffer, 0, stored[values].as_bytes(), batch);
    }
    let step = CONVERTED_BYTES / size_of::<T>();
    let mut converted = vec![];
    for first in values.clone().step_by(step) {
        converted.clear();
        converted.extend((first..values.end.min(first + step)).map(|at| tree.value(part, at)));
        let offset = (first - values.start) * size_of::<T>();
        upload(queue, buffer, offset, converted.as_bytes(), batch)?;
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
    ) -> Result<()> {
        if self.nodes == *nodes {
            return Ok(());
        }
        self.nodes = 0..0;
        let tree = batch.context.tree;
        let points = nodes.start * WIDTH * LEAF..tree.rows.len().min(nodes.end * WIDTH * LEAF);
        let boxes = nodes.start * LEAF * tree.columns..nodes.end * LEAF * tree.columns;
        let coordinates = points.start * tree.columns..points.end * tree.columns;
        upload_floats(queue, &self.boxes, (Part::Boxes, boxes), batch)?;
        upload(
            queue,
            &self.lowest_rows,
            0,
            tree.lowest_rows[nodes.clone()].as_bytes(),
            batch,
        )?;
        upload_floats(
            queue,
            &self.coordinates,
            (Part::Coordinates, coordinates),
            batch,
        )?;
        upload(queue, &self.rows, 0, tree.rows[points].as_bytes(), batch)?;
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
        mut visit: impl FnMut(&Chunk) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { queue, buffers } = self;
        debug_assert!(wanted.len() <= 1 || buffers.len() == 2);
        wanted.sort_by_key(|nodes| buffers.iter().all(|held| held.nodes != *nodes));
        for (position, nodes) in wanted.iter().enumerate() {
            let holder = buffers.iter().position(|held| held.nodes == *nodes);
            buffers.swap(0, holder.unwrap_or(0));
            let (current, spare) = buffers.split_at_mut(1);
            current[0].load(nodes, queue, batch)?;
            let Some(next) = wanted.get(position + 1) else {
                return visit(&current[0]);
            };
            let jobs: [&mut (dyn FnMut() -> Result<()> + Send); 2] =
                [&mut || visit(&current[0]), &mut || {
                    spare[0].load(next, queue, batch)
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
        let mut floats = |part: Part, values: Range<usize>| -> Result<Buffer> {
            let buffer = connection.buffer(values.len() * size_of::<T>())?;
            upload_floats(&mut queue, &buffer, (part, values), batch)?;
            Ok(buffer)
        };
        let per_node = tree.columns * LEAF;
        let split_values = floats(Part::SplitValues, 0..tree.split_columns.len())?;
        let boxes = floats(
            Part::Boxes,
            nodes * per_node..tree.lowest_rows.len() * per_node,
        )?;
        let mut uploaded = |bytes: &[u8]| -> Result<Buffer> {
            let buffer = connection.buffer(bytes.len())?;
            upload(&mut queue, &buffer, 0, bytes, batch)?;
            Ok(buffer)
        };
        let levels = tree.levels[1..].iter();
        let starts: Vec<_> = levels.map(|level| (level.start - nodes) as u32).collect();
        let side = |column| batch.context.metric.side(column).unwrap_or(T::ZERO);
        let sides: Vec<T> = (0..tree.columns).map(side).collect();
        let upper = UpperTree {
            split_values,
            split_columns: uploaded(tree.split_columns.as_bytes())?,
            boxes,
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
