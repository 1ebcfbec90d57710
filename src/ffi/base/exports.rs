//! The exports of the `base.c` interface.
#![allow(non_snake_case)]

use libc::{c_char, c_int, c_long};

use super::arrays::CArray;
use super::calls::{self, PARAMETERS_TAG, PREFER_CPU_TAG, Parameters, RECORD_TAG};
use super::handles;
use crate::MissingDevice;
use crate::ffi::any_index::{CFloat, with_index};
use crate::ffi::guard::{Failure, Outcome, announce, contain, record};
use crate::ffi::pointers::not_null;

/// The arguments of `init_extern`. It owns nothing and may be used with several records.
#[repr(C)]
pub struct TREE_PARAMETERS {
    opaque: [u64; 7],
}

/// A handle to an index. A copy is the same handle; a zeroed or freed one is an error to query and
/// nothing to free.
#[repr(C)]
pub struct TREE_RECORD {
    opaque: [u64; 7],
}

/// Fills `params`, which may be uninitialised.
///
/// - `n_neighbors`: k, from 1 to the number of points; a query checks it.
/// - `tree_depth`: binary splits of the top tree. Too deep is clamped; 0 means choose.
/// - `num_threads`: host threads; 0 means all.
/// - `num_nXtrain_chunks`: the least number of chunks in which the points pass through a device.
/// - `platform_id`, `device_id`: the OpenCL device. Platform -1 means choose, -2 the CPU engine.
///   (0, 0) on a machine with no OpenCL device uses the CPU engine.
/// - `allowed_*`: fractions of device memory for points and for queries; 0 means choose.
/// - `splitting_type`: the top tree's splits cycle through the columns (0) or take the longest
///   side (1).
/// - `kernels_source_directory`: unused and may be null; the kernels are embedded.
/// - `verbosity_level`: 0 or less is silent, 1 prints the plan and times on stdout, 2 adds details.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn init_extern(
    n_neighbors: c_int,
    tree_depth: c_int,
    num_threads: c_int,
    num_nXtrain_chunks: c_int,
    platform_id: c_int,
    device_id: c_int,
    allowed_train_mem_percent_chunk: f64,
    allowed_test_mem_percent: f64,
    splitting_type: c_int,
    kernels_source_directory: *const c_char,
    verbosity_level: c_int,
    params: *mut TREE_PARAMETERS,
) {
    let _ = kernels_source_directory;
    let parameters = Parameters {
        tag: PARAMETERS_TAG,
        point_memory: allowed_train_mem_percent_chunk,
        query_memory: allowed_test_mem_percent,
        k: n_neighbors,
        tree_depth,
        threads: num_threads,
        chunks: num_nXtrain_chunks,
        platform: platform_id,
        device: device_id,
        splitting: splitting_type,
        verbosity: verbosity_level,
    };
    let _ = announce(|| {
        not_null("params", params)?;
        let opaque = zerocopy::transmute!(parameters);
        // SAFETY: a non-null `params` has room for the struct.
        unsafe { params.write_unaligned(TREE_PARAMETERS { opaque }) };
        parameters.options()
    });
}

/// `init_extern`, but ids (0, 0) use the CPU engine also when that OpenCL device is a processor. The
/// headers in `compat` call this in its place, unless `USE_GPU` is above 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn init_extern_prefer_cpu(
    n_neighbors: c_int,
    tree_depth: c_int,
    num_threads: c_int,
    num_nXtrain_chunks: c_int,
    platform_id: c_int,
    device_id: c_int,
    allowed_train_mem_percent_chunk: f64,
    allowed_test_mem_percent: f64,
    splitting_type: c_int,
    kernels_source_directory: *const c_char,
    verbosity_level: c_int,
    params: *mut TREE_PARAMETERS,
) {
    // SAFETY: the caller keeps the header's conventions, and the tag is the struct's first word.
    unsafe {
        init_extern(
            n_neighbors,
            tree_depth,
            num_threads,
            num_nXtrain_chunks,
            platform_id,
            device_id,
            allowed_train_mem_percent_chunk,
            allowed_test_mem_percent,
            splitting_type,
            kernels_source_directory,
            verbosity_level,
            params,
        );
        if !params.is_null() {
            params.cast::<u64>().write_unaligned(PREFER_CPU_TAG);
        }
    }
}

/// Builds an index over a copy of `Xtrain` and writes its handle to `tree_record`, which may be
/// uninitialised. Release it with `extern_free_resources`, after a failure too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn build_bufferkdtree(
    Xtrain: *const f32,
    nXtrain: c_int,
    dXtrain: c_int,
    tree_record: *mut TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    let points = CArray::new("Xtrain", Xtrain, nXtrain, dXtrain);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { build(points, tree_record, params) }
}

/// `build_bufferkdtree` for doubles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn build_bufferkdtree_f64(
    Xtrain: *const f64,
    nXtrain: c_int,
    dXtrain: c_int,
    tree_record: *mut TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    let points = CArray::new("Xtrain", Xtrain, nXtrain, dXtrain);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { build(points, tree_record, params) }
}

/// Writes the k nearest points of each query: Euclidean distances, ascending, and 0-based rows of
/// `Xtrain`. Both outputs need k columns and at least `nXtest` rows. k and the verbosity come from
/// `params`, all else from the build. On failure the outputs are filled with NaN and -1. A query
/// with NaN or infinity is a failure that fills only its own row: all others get their answers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn neighbors_extern(
    Xtest: *const f32,
    nXtest: c_int,
    dXtest: c_int,
    distances: *mut f32,
    ndistances: c_int,
    ddistances: c_int,
    indices: *mut c_int,
    nindices: c_int,
    dindices: c_int,
    tree_record: *const TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    let queries = CArray::new("Xtest", Xtest, nXtest, dXtest);
    let distances = CArray::new("distances", distances, ndistances, ddistances);
    let indices = CArray::new("indices", indices, nindices, dindices);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { query(queries, distances, indices, tree_record, params) }
}

/// `neighbors_extern` for an index of doubles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn neighbors_extern_f64(
    Xtest: *const f64,
    nXtest: c_int,
    dXtest: c_int,
    distances: *mut f64,
    ndistances: c_int,
    ddistances: c_int,
    indices: *mut c_int,
    nindices: c_int,
    dindices: c_int,
    tree_record: *const TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    let queries = CArray::new("Xtest", Xtest, nXtest, dXtest);
    let distances = CArray::new("distances", distances, ndistances, ddistances);
    let indices = CArray::new("indices", indices, nindices, dindices);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { query(queries, distances, indices, tree_record, params) }
}

/// Releases the index, once the queries that are running have ended. It may be called twice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn extern_free_resources(
    tree_record: *mut TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    let _ = params;
    let _ = contain(|| {
        // SAFETY: the caller keeps the header's conventions.
        if let [RECORD_TAG, id, ..] = unsafe { read_record(tree_record) }? {
            handles::remove(id);
        }
        Ok(())
    });
}

/// Releases the device memory that queries keep for the next one. The index stays usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn extern_free_query_buffers(
    tree_record: *const TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    let _ = params;
    let _ = contain(|| {
        // SAFETY: the caller keeps the header's conventions.
        let entry = calls::entry(unsafe { read_record(tree_record) }?)?;
        with_index!(calls::index_of(&entry)?, index => index.release_query_memory());
        Ok(())
    });
}

/// The number of queries that one pass holds within the allowed memory, from 1 to `INT_MAX`.
/// A larger batch still works, in passes. On failure it returns `INT_MAX`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn get_max_nXtest_extern(
    tree_record: *const TREE_RECORD,
    params: *const TREE_PARAMETERS,
) -> c_long {
    let queries = announce(|| {
        // SAFETY: the caller keeps the header's conventions.
        let (record, params) = unsafe { (read_record(tree_record)?, read_parameters(params)?) };
        params.options()?;
        let (entry, k) = (calls::entry(record)?, params.k);
        with_index!(calls::index_of(&entry)?, index => {
            Ok(index.queries_per_pass(calls::check_k(index, k)?)?)
        })
    });
    let queries = queries
        .ok()
        .and_then(|queries| c_int::try_from(queries).ok());
    queries.unwrap_or(c_int::MAX).into()
}

/// 0 if a build with these ids would find an engine. Otherwise -1 for no platforms, -2 for no such
/// platform, -3 for no devices and -4 for no such device. It prints nothing.
#[unsafe(no_mangle)]
pub extern "C" fn extern_check_platform_device(platform_id: c_int, device_id: c_int) -> c_int {
    let mut code = -4;
    let outcome = record(|| {
        let found = calls::device_for(platform_id, device_id)?.locate();
        found.map_err(|missing| {
            code = match missing {
                MissingDevice::Feature | MissingDevice::Loader | MissingDevice::Platforms => -1,
                MissingDevice::Platform { .. } => -2,
                MissingDevice::Devices { .. } => -3,
                MissingDevice::Device { .. } | MissingDevice::Gpu => -4,
            };
            Failure::argument(missing.to_string())
        })
    });
    outcome.map_or(code, |_| 0)
}

unsafe fn build<T: CFloat>(
    points: CArray<T>,
    tree_record: *mut TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    let _ = announce(|| {
        not_null("tree_record", tree_record)?;
        // SAFETY: the caller keeps the header's conventions.
        let built = contain(|| unsafe { calls::build(points, read_parameters(params)?) });
        let outcome = built.as_ref().map(drop).map_err(Failure::clone);
        let opaque = [RECORD_TAG, handles::insert(built), 0, 0, 0, 0, 0];
        // SAFETY: a non-null `tree_record` has room for the struct.
        unsafe { tree_record.write_unaligned(TREE_RECORD { opaque }) };
        outcome
    });
}

unsafe fn query<T: CFloat>(
    queries: CArray<T>,
    distances: CArray<T>,
    indices: CArray<c_int>,
    tree_record: *const TREE_RECORD,
    params: *const TREE_PARAMETERS,
) {
    // SAFETY: the caller keeps the header's conventions.
    let outcome = announce(|| unsafe {
        let (record, params) = (read_record(tree_record)?, read_parameters(params)?);
        calls::query(queries, distances, indices, record, params)
    });
    if outcome.is_err_and(|failure| !failure.is_partial()) {
        // SAFETY: as above, and each slice ends before the next begins.
        unsafe {
            distances.values_mut().unwrap_or_default().fill(T::NAN);
            indices.values_mut().unwrap_or_default().fill(-1);
        }
    }
}

unsafe fn read_record(tree_record: *const TREE_RECORD) -> Outcome<[u64; 7]> {
    not_null("tree_record", tree_record)?;
    // SAFETY: a non-null pointer is to a whole struct.
    Ok(unsafe { tree_record.read_unaligned() }.opaque)
}

unsafe fn read_parameters(params: *const TREE_PARAMETERS) -> Outcome<Parameters> {
    not_null("params", params)?;
    // SAFETY: a non-null pointer is to a whole struct.
    let parameters: Parameters = zerocopy::transmute!(unsafe { params.read_unaligned() }.opaque);
    match parameters.tag {
        PARAMETERS_TAG | PREFER_CPU_TAG => Ok(parameters),
        _ => Err(Failure::argument("params was not filled by init_extern")),
    }
}
