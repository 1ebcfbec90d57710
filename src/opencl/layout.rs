//! How a search uses a device's memory. This is pure arithmetic: nothing here calls OpenCL.

use std::ops::Range;

use super::device_info::DeviceInfo;
use crate::query::{DeviceId, Schedule};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::tree::{LEAF, NODE_SPLITS, TreeView, WIDTH};

/// The counting sort groups queries into at most 2^this buffers.
const BUFFER_BITS: usize = 18;
/// The fractions that are used where the caller gives 0.
const DEFAULT_FRACTIONS: MemoryFractions = MemoryFractions {
    points: 0.6,
    queries: 0.3,
};
/// Kernels spread each counter over this many words, so that their atomics rarely collide.
pub(super) const COUNTER_STRIPES: usize = 128;
/// The counts that one work-item of the prefix sum takes.
pub(super) const COUNTS_PER_ITEM: usize = 8;
/// The size of `RadiusState` in `kernels/within.cl`.
pub(super) const RADIUS_STATE_BYTES: usize = 24;
const WORD: usize = size_of::<u32>();

/// How to run one call on OpenCL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Config {
    /// Not empty, and without duplicates.
    pub devices: Vec<DeviceId>,
    /// `Auto` is direct if the points fit, and buffered if not.
    pub schedule: Schedule,
    /// Whether the caller, and not the planner, chose the schedule.
    pub is_schedule_forced: bool,
    /// The depth of the top tree, in binary splits. 0, or a value that is too large, selects the
    /// deepest one, whose leaves have 512 points.
    pub top_depth: usize,
    /// The least number of chunks; raised as memory requires.
    pub chunks: usize,
    /// Whether nobody named the devices. One that refuses an allocation is then given up, and not
    /// tried again with less.
    pub is_optional: bool,
}

/// The fractions of a device's memory that an index may take. 0 selects the default, or what the
/// other fraction leaves if that is less.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MemoryFractions {
    pub points: f64,
    pub queries: f64,
}

impl MemoryFractions {
    fn bytes(self, memory: usize) -> (usize, usize) {
        let budget = |given: f64, default: f64, other: f64| match given > 0.0 {
            true => (given * memory as f64) as usize,
            false => (default.min(1.0 - other) * memory as f64) as usize,
        };
        (
            budget(self.points, DEFAULT_FRACTIONS.points, self.queries),
            budget(self.queries, DEFAULT_FRACTIONS.queries, self.points),
        )
    }
}

/// The sizes that determine a search's memory needs, apart from the number of queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub points: usize,
    /// The rows that a mask covers beyond the points.
    pub skipped: usize,
    pub columns: usize,
    pub float_bytes: usize,
    /// The slots of a query: its neighbours, or in a radius search the mean room for its list.
    pub k: usize,
    pub is_radius: bool,
}

impl Shape {
    pub fn of<T: Real>(tree: &TreeView<T>, k: usize) -> Self {
        Self {
            points: tree.points.max(1),
            skipped: tree.skipped.len(),
            columns: tree.columns,
            float_bytes: size_of::<T>(),
            k,
            is_radius: false,
        }
    }

    /// Whether the two differ only in the search.
    pub fn has_tree_of(self, other: Self) -> bool {
        let Self { k, is_radius, .. } = other;
        other
            == Self {
                k,
                is_radius,
                ..self
            }
    }

    /// The number of bottom nodes: those whose children are leaves.
    pub fn nodes(self) -> usize {
        self.points.div_ceil(LEAF * WIDTH)
    }

    fn leaf_depth(self) -> usize {
        self.points.div_ceil(LEAF).next_power_of_two().ilog2() as usize
    }

    /// Binary splits from the root to a bottom node.
    pub fn node_depth(self) -> usize {
        self.leaf_depth().saturating_sub(NODE_SPLITS)
    }

    /// Queries are ordered by their subtree at this depth. No top tree is deeper.
    pub fn order_depth(self) -> usize {
        self.leaf_depth().min(BUFFER_BITS)
    }

    /// The bytes of a bottom node's boxes, lowest rows, point coordinates and point rows.
    pub fn node_bytes(self) -> [usize; 4] {
        let point = self.columns * self.float_bytes;
        [2 * point, WORD, LEAF * point, LEAF * WORD].map(|child| WIDTH * child)
    }

    /// The bytes of the splits, the nodes above the bottom ones, the table of their levels, and the
    /// sides of the periodic box.
    fn upper_bytes(self) -> usize {
        let above = |&nodes: &usize| (nodes > 1).then(|| nodes.div_ceil(WIDTH));
        let levels = std::iter::successors(Some(self.nodes()), above).skip(1);
        let [boxes, lowest_rows, ..] = self.node_bytes();
        let nodes: usize = levels
            .map(|nodes| nodes * (boxes + lowest_rows) + WORD)
            .sum();
        let splits = (self.float_bytes + size_of::<u16>()) << self.leaf_depth();
        nodes + splits + self.columns * self.float_bytes
    }

    /// The bytes of the upper tree, and of either all points or two chunks.
    fn point_bytes(self, chunks: usize) -> usize {
        let node: usize = self.node_bytes().iter().sum();
        self.upper_bytes() + chunks.min(2) * self.nodes().div_ceil(chunks) * node
    }

    /// The bytes of a query's coordinates, limit, keys, rows, home, cursor, assignment and entries
    /// in three lists. The order is that of the fields of `QueryBuffers`.
    pub fn query_bytes(self) -> [usize; 10] {
        let Self { columns, k, .. } = self;
        let float = self.float_bytes;
        let (coordinates, keys, rows, assignment) =
            (columns * float, k * float, k * WORD, 2 * WORD);
        [
            coordinates,
            if self.is_radius {
                RADIUS_STATE_BYTES
            } else {
                float
            },
            keys,
            rows,
            WORD,
            WORD,
            assignment,
            WORD,
            WORD,
            WORD,
        ]
    }

    /// The bytes of a stream's counts, starts and counters, which do not depend on its capacity.
    pub fn fixed_stream_bytes(self) -> [usize; 3] {
        let buffers = 1usize << self.order_depth();
        [
            buffers * WORD,
            (1 + buffers + buffers / COUNTS_PER_ITEM) * WORD,
            4 * COUNTER_STRIPES * WORD,
        ]
    }

    fn mask_words(self) -> usize {
        (self.points + self.skipped).div_ceil(u32::BITS as usize)
    }
}

/// A [`Config`], fitted to one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub shape: Shape,
    /// Never `Auto`.
    pub schedule: Schedule,
    pub is_schedule_forced: bool,
    pub top_depth: usize,
    pub chunks: usize,
    /// The bytes of the resident tree: its upper part, and either all points or two chunks.
    pub point_bytes: usize,
    /// The bytes that all streams together may take.
    query_budget: usize,
    largest_buffer: usize,
}

impl Layout {
    /// Fails if the search does not fit the device. The error gives the bytes needed and allowed.
    pub fn new(
        config: &Config,
        shape: Shape,
        info: &DeviceInfo,
        fractions: MemoryFractions,
    ) -> Result<Self> {
        let (point_budget, query_budget) = fractions.bytes(info.memory);
        let too_large = |what: &str, needed: usize, budget: usize| {
            Error::Device(format!(
                "{}: {what} needs {needed} bytes of device memory, but {budget} are allowed, \
                 in buffers of at most {}",
                info.id, info.largest_buffer
            ))
        };
        let (nodes, upper) = (shape.nodes(), shape.upper_bytes());
        let node: usize = shape.node_bytes().iter().sum();
        let in_one_buffer = info.largest_buffer / largest(&shape.node_bytes());
        let fitting = point_budget.saturating_sub(upper) / node;
        let chunks = match config.chunks.clamp(1, nodes) {
            1 if nodes <= fitting.min(in_one_buffer) => 1,
            _ if config.schedule == Schedule::Direct => {
                let what = "the direct schedule, which takes the points in one chunk,";
                return Err(too_large(what, upper + nodes * node, point_budget));
            }
            min_chunks => match (fitting / 2).min(in_one_buffer) {
                0 => {
                    let needed = upper + nodes.min(2) * node;
                    return Err(too_large("the finest chunking", needed, point_budget));
                }
                max_nodes => min_chunks.max(nodes.div_ceil(max_nodes)),
            },
        };
        let deepest = shape.node_depth().min(BUFFER_BITS);
        let mask = shape.mask_words() * WORD;
        let layout = Self {
            shape,
            schedule: match config.schedule {
                Schedule::Auto if chunks == 1 => Schedule::Direct,
                Schedule::Auto => Schedule::Buffered,
                forced => forced,
            },
            is_schedule_forced: config.is_schedule_forced,
            top_depth: match config.top_depth {
                0 => deepest,
                depth => depth.min(deepest),
            },
            chunks,
            point_bytes: shape.point_bytes(chunks),
            query_budget: query_budget.saturating_sub(mask),
            largest_buffer: info.largest_buffer,
        };
        debug_assert!(layout.schedule != Schedule::Auto && (1..=nodes).contains(&chunks));
        debug_assert!(layout.top_depth <= shape.order_depth());
        match layout.batch_capacity(1) {
            0 => Err(too_large(
                "one query",
                mask + layout.batch_bytes(1),
                query_budget,
            )),
            _ => Ok(layout),
        }
    }

    /// A layout that takes less memory than this one did with `streams` batches of `queries`, or
    /// `None` if there is none. Batches shrink first, because chunks must be sent again and again.
    pub fn smaller(&self, streams: usize, queries: usize) -> Option<Self> {
        let used = streams * self.batch_bytes(queries);
        let fewer_queries = Self {
            query_budget: (used / 2).max(self.batch_bytes(1)),
            ..*self
        };
        let more_chunks = Self {
            query_budget: used,
            ..self.in_chunks(2 * self.chunks.max(2))
        };
        match (
            fewer_queries.query_budget < used,
            more_chunks.chunks > self.chunks,
        ) {
            (true, can_split) if !can_split || 4 * used > self.point_bytes => Some(fewer_queries),
            (_, true) => Some(more_chunks),
            _ => None,
        }
    }

    /// This layout with at least that many chunks, as far as the points can be divided.
    pub fn in_chunks(&self, chunks: usize) -> Self {
        let chunks = chunks.clamp(self.chunks, self.shape.nodes());
        Self {
            chunks,
            point_bytes: self.shape.point_bytes(chunks),
            ..*self
        }
    }

    /// The layout on these devices, in words.
    pub fn describe(&self, devices: &[DeviceId]) -> String {
        let devices: Vec<_> = devices.iter().map(DeviceId::to_string).collect();
        let depth = match self.schedule {
            Schedule::Buffered => format!(", top depth {}", self.top_depth),
            _ => String::new(),
        };
        let (chunks, plural) = (self.chunks, if self.chunks == 1 { "" } else { "s" });
        format!(
            "{}, {}{depth}, {chunks} chunk{plural}",
            devices.join(","),
            self.schedule
        )
    }

    /// The bytes of a stream that holds a batch of this many queries.
    pub fn batch_bytes(&self, queries: usize) -> usize {
        let sum = |parts: &[usize]| parts.iter().sum::<usize>();
        sum(&self.shape.fixed_stream_bytes()) + queries * sum(&self.shape.query_bytes())
    }

    /// The most queries in a batch, if the device has this many streams.
    pub fn batch_capacity(&self, streams: usize) -> usize {
        let (fixed, parts) = (self.batch_bytes(0), self.shape.query_bytes());
        let fitting =
            (self.query_budget / streams).saturating_sub(fixed) / parts.iter().sum::<usize>();
        // The kernels index all top-k slots of a batch with 32 bits.
        let countable = i32::MAX as usize / self.shape.k;
        fitting
            .min(self.largest_buffer / largest(&parts))
            .min(countable)
    }

    /// The bottom nodes of a chunk.
    pub fn chunk(&self, chunk: usize) -> Range<usize> {
        debug_assert!(chunk < self.chunks);
        let start = |chunk| chunk * self.shape.nodes() / self.chunks;
        start(chunk)..start(chunk + 1)
    }
}

fn largest(parts: &[usize]) -> usize {
    parts.iter().copied().fold(1, usize::max)
}
