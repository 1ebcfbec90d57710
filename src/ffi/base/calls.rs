//! What the `base.c` functions do, for either float type.

use std::time::Instant;

use libc::c_int;
use zerocopy::{FromBytes, IntoBytes};

use super::arrays::CArray;
use super::handles::{self, Entry};
use crate::ffi::any_index::{AnyIndex, CFloat};
use crate::ffi::guard::{Failure, Outcome, Stream, invalid, print};
use crate::{Device, DeviceId, DeviceInfo, DeviceKind, Error, Index, Options, Outputs, Splitting};

pub(super) const PARAMETERS_TAG: u64 = u64::from_le_bytes(*b"bkdPARAM");
/// Marks parameters whose ids (0, 0) mean the CPU engine unless that device is an accelerator.
pub(super) const PREFER_CPU_TAG: u64 = u64::from_le_bytes(*b"bkdPRCPU");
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
            usize::try_from(value).map_err(|_| invalid(name, "at least 0", value))
        };
        if self.platform < -2 {
            Err(invalid("platform_id", "at least -2", self.platform))?;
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
                other => Err(invalid("splitting_type", "0 or 1", other))?,
            },
            point_memory: self.point_memory,
            query_memory: self.query_memory,
            ..Options::default()
        };
        options.check()?;
        Ok(options)
    }

    fn device(&self) -> Result<Device, Error> {
        let (platform, device) = (self.platform, self.device);
        let is_processor = |info: &DeviceInfo| {
            (info.id.platform, info.id.device, info.kind) == (0, 0, DeviceKind::Cpu)
        };
        let means_cpu = (self.tag, platform, device) == (PREFER_CPU_TAG, 0, 0)
            && Device::from_environment()?.is_none()
            && crate::devices().is_ok_and(|devices| devices.iter().any(is_processor));
        device_for(if means_cpu { -2 } else { platform }, device)
    }
}

/// The device that a build with these ids would ask for. A negative id other than the two special
/// platforms becomes one that no machine has.
pub(super) fn device_for(platform: c_int, device: c_int) -> Result<Device, Error> {
    if let Some(overriding) = Device::from_environment()? {
        return Ok(overriding);
    }
    Ok(match (platform, device) {
        (-1, _) => Device::Auto,
        (-2, _) => Device::Cpu,
        (0, 0) if crate::devices().is_err() => Device::Cpu,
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

/// It comes before the checks of the outputs, whose width is k.
pub(super) fn check_k<T: CFloat>(index: &Index<T>, k: c_int) -> Result<usize, Error> {
    let points = index.points();
    let valid = usize::try_from(k).ok().filter(|k| (1..=points).contains(k));
    let k = k.into();
    valid.ok_or(Error::NeighborCount { k, points })
}

/// # Safety
/// That of [`CArray::matrix`].
pub(super) unsafe fn build<T: CFloat>(points: CArray<T>, params: Parameters) -> Outcome<AnyIndex> {
    let start = Instant::now();
    let mut options = params.options()?;
    let (rows, columns) = points.shape()?;
    if rows == 0 {
        // No k could query it.
        return Err(Error::PointCount { points: 0 }.into());
    }
    Index::<T>::check_shape(rows, columns)?;
    options.device = Some(params.device()?);
    // SAFETY: passed on to the caller.
    let index = Index::builder()
        .options(options)
        .build(unsafe { points.matrix() }?)?;
    if params.verbosity > 0 {
        print(Stream::Output, &format!("engine: {}", index.engine()));
        let (float, time) = (std::any::type_name::<T>(), start.elapsed());
        print(
            Stream::Output,
            &format!("build: {rows} x {columns} {float} in {time:.2?}"),
        );
    }
    Ok(T::wrap(index))
}

/// # Safety
/// That of [`CArray::matrix`] for the queries and of [`CArray::values_mut`] for the outputs.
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
    let k = check_k(index, params.k)?;
    queries.shape()?;
    let distances = distances.output(queries.rows, params.k)?;
    let indices = indices.output(queries.rows, params.k)?;
    queries.check_apart(distances)?;
    queries.check_apart(indices)?;
    distances.check_apart(indices)?;
    // SAFETY: the three arrays lie apart, and the rest is passed on to the caller.
    let (matrix, distances, indices) = unsafe {
        (
            queries.matrix()?,
            distances.values_mut()?,
            indices.values_mut()?,
        )
    };
    let query = index.nearest(matrix, k);
    let report = match query.run_into(Outputs::new(distances, indices)) {
        Err(error @ Error::NotFinite { .. }) => {
            (query.pad_invalid(true)).run_into(Outputs::new(distances, indices))?;
            let padded = distances
                .iter_mut()
                .zip(indices)
                .filter(|(_, index)| **index < 0);
            padded.for_each(|(distance, _)| *distance = T::NAN);
            return Err(error.into());
        }
        outcome => outcome?,
    };
    if params.verbosity > 0 {
        let (rows, time) = (queries.rows, start.elapsed());
        print(Stream::Output, &format!("plan: {}", report.backend()));
        print(
            Stream::Output,
            &format!("query: {rows} queries, k = {k}, in {time:.2?}"),
        );
    }
    if params.verbosity > 1 {
        report
            .stats()
            .report()
            .lines()
            .for_each(|line| print(Stream::Output, line));
    }
    Ok(())
}
