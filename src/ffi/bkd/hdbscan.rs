//! HDBSCAN's clusters, from a spanning tree.

use libc::{c_void, size_t};

use super::matrix::unknown_float_type;
use super::options::{self, Growable};
use super::query::Arrays;
use crate::ffi::any_index::{BKD_F32, BKD_F64, CFloat};
use crate::ffi::guard::{Outcome, invalid, status};
use crate::ffi::pointers::slice;
use crate::{ClusterSelection, Hdbscan};

/// A `selection`: the clusters with the greatest total stability.
pub const BKD_SELECT_EXCESS_OF_MASS: i32 = 0;
/// A `selection`: the clusters that split no further.
pub const BKD_SELECT_LEAF: i32 = 1;

/// The options of `bkd_hdbscan`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_hdbscan_options {
    pub size: size_t,
    /// The fewest points in a cluster: at least 2, and 5 by default.
    pub min_cluster_size: size_t,
    /// The most points in a cluster that excess of mass selects; `SIZE_MAX` by default.
    pub max_cluster_size: size_t,
    /// A selected cluster that splits from its parent at a shorter length gives way to that parent.
    pub epsilon: f64,
    /// One of the `BKD_SELECT_` values; excess of mass by default.
    pub selection: i32,
    /// Non-zero lets the root be selected.
    pub allow_single_cluster: i32,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers, without padding.
unsafe impl Growable for bkd_hdbscan_options {
    const MIN_SIZE: usize = size_of::<Self>();
}

impl Default for bkd_hdbscan_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            min_cluster_size: 5,
            max_cluster_size: usize::MAX,
            epsilon: 0.0,
            selection: BKD_SELECT_EXCESS_OF_MASS,
            allow_single_cluster: 0,
        }
    }
}

impl bkd_hdbscan_options {
    fn settings(&self) -> Outcome<Hdbscan> {
        let selection = match self.selection {
            BKD_SELECT_EXCESS_OF_MASS => ClusterSelection::ExcessOfMass,
            BKD_SELECT_LEAF => ClusterSelection::Leaf,
            code => return Err(invalid("selection", "a BKD_SELECT_ value", code)),
        };
        Ok((Hdbscan::new(self.min_cluster_size).selection(selection))
            .max_cluster_size(self.max_cluster_size)
            .epsilon(self.epsilon)
            .allow_single_cluster(self.allow_single_cluster != 0))
    }
}

/// Fills `options` with the defaults; `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_hdbscan_options_init(
    options: *mut bkd_hdbscan_options,
    size: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { options::write(options, size, Default::default()) })
}

/// Selects HDBSCAN's clusters from what `bkd_index_spanning_tree` wrote; `float_type` is that of the
/// lengths. Each of the `points` gets a label, and a strength of membership from 0 to 1. Labels count
/// from 0 in the order of each cluster's lowest row. Noise, and a point in no edge, gets -1 and 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_hdbscan(
    edges: *const i64,
    lengths: *const c_void,
    float_type: i32,
    edge_count: size_t,
    options: *const bkd_hdbscan_options,
    labels: *mut i64,
    probabilities: *mut f64,
    points: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let settings = options::read(options)?.settings()?;
        let edges = slice("edges", edges.cast(), edge_count)?;
        let run = match float_type {
            BKD_F32 => run::<f32>,
            BKD_F64 => run::<f64>,
            code => return Err(unknown_float_type(code)),
        };
        run(settings, edges, lengths, labels, probabilities, points)
    })
}

/// # Safety
/// The pointers keep the header's conventions.
unsafe fn run<T: CFloat>(
    settings: Hdbscan,
    edges: &[[i64; 2]],
    lengths: *const c_void,
    labels: *mut i64,
    probabilities: *mut f64,
    points: usize,
) -> Outcome<()> {
    let mut arrays = Arrays::default();
    // SAFETY: passed on to the caller.
    unsafe {
        let lengths = slice("lengths", lengths.cast::<T>(), edges.len())?;
        Ok(settings.run_into(
            arrays.input("edges", edges),
            arrays.input("lengths", lengths),
            arrays.output("labels", labels, points)?,
            arrays.output("probabilities", probabilities, points)?,
        )?)
    }
}
