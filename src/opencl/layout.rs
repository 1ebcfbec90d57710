//! What a plan takes of a device's memory. Pure arithmetic: nothing here calls OpenCL.

use std::ops::Range;

use super::devices::Facts;
use super::runtime::TALLIES;
use crate::error::{Error, Result};
use crate::float::Real;
use crate::options::{DeviceId, Schedule};
use crate::tree::{LEAF, NODE_SPLITS, Tree, WIDTH};

/// The most buffers, as a power of two, that one counting sort fills.
const BUFFER_BITS: usize = 18;
/// The fractions of memory that stand for "choose".
const CHOSEN: Allowance = Allowance {
    points: 0.6,
    queries: 0.3,
};
const WORD: usize = size_of::<u32>();

/// How to run one call on OpenCL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    /// At least one, each once.
    pub devices: Vec<DeviceId>,
    /// `Auto` is direct if the points fit, and buffered if not.
    pub schedule: Schedule,
    /// Binary splits of the top tree. 0, or too many, is the deepest: a top leaf of 512 points.
    pub top_depth: usize,
    /// The least number of chunks; raised as memory requires.
    pub chunks: usize,
}

/// The fractions of a device's memory that an index may take; 0 means choose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    pub points: f64,
    pub queries: f64,
}

impl Allowance {
    fn bytes(self, memory: usize) -> (usize, usize) {
        let share = |given: f64, chosen: f64, other: f64| match given > 0.0 {
            true => (given * memory as f64) as usize,
            false => (chosen.min(1.0 - other) * memory as f64) as usize,
        };
        (
            share(self.points, CHOSEN.points, self.queries),
            share(self.queries, CHOSEN.queries, self.points),
        )
    }
}

/// The sizes of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub points: usize,
    pub columns: usize,
    pub float_bytes: usize,
    pub k: usize,
}

impl Shape {
    pub fn of<T: Real>(tree: &Tree<T>, k: usize) -> Self {
        Self {
            points: tree.points,
            columns: tree.columns,
            float_bytes: size_of::<T>(),
            k,
        }
    }

    /// Bottom nodes: those whose children are leaves.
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

    /// The depth down to which queries are ordered, and the deepest that has buffers.
    pub fn order_depth(self) -> usize {
        self.leaf_depth().min(BUFFER_BITS)
    }

    /// A bottom node's boxes, lowest rows, cells and rows.
    pub fn node_bytes(self) -> [usize; 4] {
        let point = self.columns * self.float_bytes;
        [2 * point, WORD, LEAF * point, LEAF * WORD].map(|child| WIDTH * child)
    }

    /// The splits, and the nodes above the bottom ones with the table of their levels.
    fn upper_bytes(self) -> usize {
        let above = |&nodes: &usize| (nodes > 1).then(|| nodes.div_ceil(WIDTH));
        let levels = std::iter::successors(Some(self.nodes()), above).skip(1);
        let [boxes, lowest_rows, ..] = self.node_bytes();
        let nodes: usize = levels
            .map(|nodes| nodes * (boxes + lowest_rows) + WORD)
            .sum();
        nodes + ((self.float_bytes + size_of::<u16>()) << self.leaf_depth())
    }

    /// A query's cells, limit, keys, rows, home, cursor, ticket and places in three lists.
    pub fn query_bytes(self) -> [usize; 10] {
        let Self { columns, k, .. } = self;
        let float = self.float_bytes;
        let (cells, keys, rows, ticket) = (columns * float, k * float, k * WORD, 2 * WORD);
        [
            cells, float, keys, rows, WORD, WORD, ticket, WORD, WORD, WORD,
        ]
    }

    /// A slab's counts, starts and tallies.
    pub fn slab_bytes(self) -> [usize; 3] {
        let buffers = 1 << self.order_depth();
        [buffers * WORD, (buffers + 1) * WORD, 4 * TALLIES * WORD]
    }

    pub fn mask_words(self) -> usize {
        self.points.div_ceil(u32::BITS as usize)
    }
}

/// A plan, fitted to one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub shape: Shape,
    /// Never `Auto`.
    pub schedule: Schedule,
    pub top_depth: usize,
    pub chunks: usize,
    /// What the points take: the upper tree, and all the rest or two chunks of it.
    pub point_bytes: usize,
    /// What the slabs may take together.
    query_room: usize,
    largest_buffer: usize,
}

impl Layout {
    /// Fails, stating the need and the limit, if the device cannot run the plan.
    pub fn new(plan: &Plan, shape: Shape, facts: &Facts, allowance: Allowance) -> Result<Self> {
        let (point_room, query_room) = allowance.bytes(facts.memory);
        let refuse = |what: &str, needed: usize, room: usize| {
            Error::Device(format!(
                "{}: {what} needs {needed} bytes of device memory, but {room} are allowed, \
                 in buffers of at most {}",
                facts.id, facts.largest_buffer
            ))
        };
        let (nodes, upper) = (shape.nodes(), shape.upper_bytes());
        let node: usize = shape.node_bytes().iter().sum();
        let in_one_buffer = facts.largest_buffer / largest(&shape.node_bytes());
        let fitting = point_room.saturating_sub(upper) / node;
        let chunks = match plan.chunks.clamp(1, nodes) {
            1 if nodes <= fitting.min(in_one_buffer) => 1,
            _ if plan.schedule == Schedule::Direct => {
                let what = "the direct schedule, which takes the points in one chunk,";
                return Err(refuse(what, upper + nodes * node, point_room));
            }
            least => match (fitting / 2).min(in_one_buffer) {
                0 => {
                    let needed = upper + nodes.min(2) * node;
                    return Err(refuse("the finest chunking", needed, point_room));
                }
                most_nodes => least.max(nodes.div_ceil(most_nodes)),
            },
        };
        let deepest = shape.node_depth().min(BUFFER_BITS);
        let mask = shape.mask_words() * WORD;
        let layout = Self {
            shape,
            schedule: match plan.schedule {
                Schedule::Auto if chunks == 1 => Schedule::Direct,
                Schedule::Auto => Schedule::Buffered,
                forced => forced,
            },
            top_depth: match plan.top_depth {
                0 => deepest,
                depth => depth.min(deepest),
            },
            chunks,
            point_bytes: upper + chunks.min(2) * nodes.div_ceil(chunks) * node,
            query_room: query_room.saturating_sub(mask),
            largest_buffer: facts.largest_buffer,
        };
        match layout.slab_capacity(1) {
            0 => Err(refuse("one query", mask + layout.slab_bytes(1), query_room)),
            _ => Ok(layout),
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

    /// What a slab of this many queries takes.
    pub fn slab_bytes(&self, queries: usize) -> usize {
        let sum = |parts: &[usize]| parts.iter().sum::<usize>();
        sum(&self.shape.slab_bytes()) + queries * sum(&self.shape.query_bytes())
    }

    /// The most queries in a slab, if `slabs` of them are on the device at once.
    pub fn slab_capacity(&self, slabs: usize) -> usize {
        let (fixed, parts) = (self.slab_bytes(0), self.shape.query_bytes());
        let fitting = (self.query_room / slabs).saturating_sub(fixed) / parts.iter().sum::<usize>();
        // The kernels number a slab's neighbours in 32 bits.
        let countable = i32::MAX as usize / self.shape.k;
        fitting
            .min(self.largest_buffer / largest(&parts))
            .min(countable)
    }

    /// The bottom nodes of a chunk.
    pub fn chunk(&self, chunk: usize) -> Range<usize> {
        let start = |chunk| chunk * self.shape.nodes() / self.chunks;
        start(chunk)..start(chunk + 1)
    }
}

fn largest(parts: &[usize]) -> usize {
    parts.iter().copied().fold(1, usize::max)
}
