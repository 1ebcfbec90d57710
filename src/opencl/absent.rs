//! What takes the place of the driver without the feature `opencl`: there are no devices.

use super::cost::ProductTimes;
use super::device_info::{DeviceInfo, MissingDevice};
use super::kernel_choice::KernelChoice;
use super::layout::{Config, MemoryFractions, Shape};
use super::outcome::{Host, Outcome};
use crate::metric::Metric;
use crate::query::{Batch, Device, DeviceId, Task, Unfinished};
use crate::support::error::{Error, Result};
use crate::support::float::Real;

pub(crate) struct Engine {
    pub fractions: MemoryFractions,
    pub kernel: KernelChoice,
}

impl Engine {
    pub fn new(fractions: MemoryFractions, kernel: KernelChoice) -> Self {
        Self { fractions, kernel }
    }

    pub fn run<T: Real>(
        &self,
        _: &Batch<T>,
        _: Task<T>,
        _: &Config,
        _: Host<T>,
    ) -> Result<Outcome, Unfinished> {
        Err(Error::from(MissingDevice::Feature).into())
    }

    pub fn was_refused_by(&self, _: DeviceId) -> bool {
        false
    }

    pub fn is_resident(&self, _: DeviceId) -> bool {
        false
    }

    pub fn release_query_memory(&self) {}
}

impl DeviceInfo {
    pub(crate) fn of(_: DeviceId) -> Result<Self, MissingDevice> {
        Err(MissingDevice::Feature)
    }
}

pub(crate) fn device_warning() -> Option<String> {
    None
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

pub(crate) fn is_out_of_memory(_: &Error) -> bool {
    false
}

pub(crate) fn list_unasked() -> Vec<DeviceInfo> {
    vec![]
}

pub(crate) fn is_ready(_: DeviceId, _: Shape, _: &Metric) -> bool {
    false
}

pub(crate) fn release_if_idle(_: DeviceId) {}

pub(crate) fn locate(choice: &Device) -> Result<Vec<DeviceId>, MissingDevice> {
    match choice {
        Device::Auto | Device::Cpu => Ok(vec![]),
        _ => Err(MissingDevice::Feature),
    }
}

pub(crate) fn outer_product<T>(_: DeviceId, _: (&[T], &[T]), _: &mut [T]) -> Result<ProductTimes> {
    Err(MissingDevice::Feature.into())
}
