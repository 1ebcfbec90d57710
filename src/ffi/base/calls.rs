//! What the `base.c` functions do, for either float type.

use std::time::Instant;

use libc::{STDOUT_FILENO, c_int};
use zerocopy::{FromBytes, IntoBytes};

use super::arrays::CArray;
use super::handles::{self, Entry};
use crate::answers::Outputs;
use crate::error::Error;
use crate::ffi::any_index::{AnyIndex, CFloat};
use crate::ffi::guard::{Failure, Outcome, print};
use crate::index::{Index, Nearest, Queries, Request, check_shape};
use crate::options::{self, Device, DeviceId, Options, Splitting};

pub(super) const PARAMETERS_TAG: u64 = u64::from_le_bytes(*b"bkdPARAM");
pub(super) const RECORD_TAG: u64 = u64::from_le_bytes(*b"bkdINDEX");

/// The contents of `TREE_PARAMETERS`: the arguments as they came. Each use checks them again, which
/// is how later calls report the cause of a failed init.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub(super) struct Parameters {
    pub tag: u64,
    pub point_memory: f64,
    pub query_memory: f64,
    pub k: c_int,
    pub tree_depth: c_int,
    pub threads: c_int,
    pub chunks: c_int,
    pub platform: c_int,
    pub device: c_int,
    pub splitting: c_int,
    pub verbosity: c_int,
}

impl Parameters {
    /// Everything but the device, which depends on the machine.
    pub fn options(&self) -> Outcome<Options> {
        let count = |name, value: c_int| {
            usize::try_from(value).map_err(|_| Error::argument(name, "at least 0", value))
        };
        count("verbosity_level", self.verbosity)?;
        if self.platform < -2 {
            Err(Error::argument("platform_id", "at least -2", self.platform))?;
        } else if self.platform >= 0 {
            count("device_id", self.device)?;
        }
        let options = Options {
            threads: count("num_threads", self.threads)?,
            tree_depth: count("tree_depth", self.tree_depth)?,
            chunks: count("num_nXtrain_chunks", self.chunks)?,
            splitting: match self.splitting {
                0 => Splitting::Cyclic,
                1 => Splitting::LongestSide,
                other => Err(Error::argument("splitting_type", "0 or 1", other))?,
            },
            point_memory: self.point_memory,
            query_memory: self.query_memory,
            ..Options::default()
        };
        options.check()?;
        Ok(options)
    }
}

/// The device that a build with these ids would ask for. A negative id other than the two special
/// platforms becomes one that no machine has.
pub(super) fn device_for(platform: c_int, device: c_int) -> Result<Device, Error> {
    if let Some(overriding) = options::or_variable(None, options::DEVICE_VARIABLE)? {
        return Ok(overriding);
    }
    Ok(match (platform, device) {
        (-1, _) => Device::Auto,
        (-2, _) => Device::Cpu,
        (0, 0) if !crate::opencl::any_device() => Device::Cpu,
        _ => Device::OpenCl(vec![DeviceId {
            platform: platform as usize,
            device: device as usize,
        }]),
    })
}

/// The build that a record's words stand for.
pub(super) fn entry(record: [u64; 7]) -> Outcome<Entry> {
    let entry = (record[0] == RECORD_TAG).then(|| handles::get(record[1]));
    let stale =
        || Failure::argument("tree_record holds no index: it was never built, or was freed");
    entry.flatten().ok_or_else(stale)
}

pub(super) fn index_of(entry: &Entry) -> Outcome<&AnyIndex> {
    let built = entry.as_ref().as_ref();
    built.map_err(|cause| Failure::argument(format!("the build failed: {}", cause.message)))
}

/// # Safety
/// That of [`CArray::matrix`].
pub(super) unsafe fn build<T: CFloat>(points: CArray<T>, params: Parameters) -> Outcome<AnyIndex> {
    let start = Instant::now();
    let mut options = params.options()?;
    let (rows, columns) = points.shape()?;
    check_shape(rows, columns)?;
    options.device = Some(device_for(params.platform, params.device)?);
    // SAFETY: passed on to the caller.
    let index = Index::build(unsafe { points.matrix() }?, &options)?;
    if params.verbosity > 0 {
        print(STDOUT_FILENO, &format!("engine: {}", index.engine()));
        let (float, time) = (T::NAME, start.elapsed());
        print(
            STDOUT_FILENO,
            &format!("build: {rows} x {columns} {float} in {time:.2?}"),
        );
    }
    Ok(T::wrap(index))
}

/// # Safety
/// That of [`CArray::matrix`] for the queries and of [`CArray::cells_mut`] for the outputs.
pub(super) unsafe fn query<T: CFloat>(
    queries: CArray<T>,
    distances: CArray<T>,
    indices: CArray<c_int>,
    record: [u64; 7],
    params: Parameters,
) -> Outcome<()> {
    let start = Instant::now();
    params.options()?;
    let entry = entry(record)?;
    let index = T::unwrap(index_of(&entry)?)?;
    let k = index.check_k(params.k.into())?;
    queries.shape()?;
    let distances = distances.output(queries.rows, params.k)?;
    let indices = indices.output(queries.rows, params.k)?;
    queries.check_apart(distances)?;
    queries.check_apart(indices)?;
    distances.check_apart(indices)?;
    // SAFETY: the three arrays lie apart, and the rest is passed on to the caller.
    let (queries, distances, indices) = unsafe {
        (
            queries.matrix()?,
            distances.cells_mut()?,
            indices.cells_mut()?,
        )
    };
    let request = Request::new(Queries::Given(queries.into()));
    let run = index.nearest(
        &request,
        &Nearest::new(k),
        Outputs::narrow(distances, indices),
    )?;
    if params.verbosity > 0 {
        let (rows, time) = (queries.rows, start.elapsed());
        if let Some(choice) = run.choice {
            print(STDOUT_FILENO, &format!("plan: {choice}"));
        }
        print(
            STDOUT_FILENO,
            &format!("query: {rows} queries, k = {k}, in {time:.2?}"),
        );
    }
    if params.verbosity > 1 {
        run.stats
            .report()
            .lines()
            .for_each(|line| print(STDOUT_FILENO, line));
    }
    Ok(())
}
