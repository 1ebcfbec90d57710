//! What takes the place of the driver without the feature `opencl`: there are no devices.

use super::device_info::{DeviceInfo, MissingDevice};
use super::layout::{Config, MemoryFractions};
use crate::query::{Batch, Device, DeviceId, NearestWriter, Unfinished};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::stats::Stats;

pub(crate) struct Engine {
    pub fractions: MemoryFractions,
}

impl Engine {
    pub fn new(fractions: MemoryFractions) -> Self {
        Self { fractions }
    }

    pub fn nearest<T: Real>(
        &self,
        _: &Batch<T>,
        _: &NearestWriter<T>,
        _: &Config,
    ) -> Result<(), Unfinished> {
        Err(Error::from(MissingDevice::Feature).into())
    }

    pub fn is_resident(&self) -> bool {
        false
    }

    pub fn release_query_memory(&self) {}
}

impl DeviceInfo {
    pub(crate) fn of(_: DeviceId) -> Result<Self, MissingDevice> {
        Err(MissingDevice::Feature)
    }
}

pub(crate) fn forked() -> bool {
    false
}

pub(crate) fn is_loaded() -> bool {
    false
}

pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    Err(MissingDevice::Feature.into())
}

pub(crate) fn locate(choice: &Device) -> Result<Vec<DeviceId>, MissingDevice> {
    match choice {
        Device::Auto | Device::Cpu => Ok(vec![]),
        _ => Err(MissingDevice::Feature),
    }
}

pub(crate) fn outer_product<T>(_: DeviceId, _: (&[T], &[T]), _: &mut [T], _: &Stats) -> Result<()> {
    Err(MissingDevice::Feature.into())
}
