//! Decides which devices the automatic choice starts.
//!
//! A started GPU holds hundreds of megabytes that other programs may need. So the devices are taken
//! one at a time, best first, and one is probed only if a guess at its speed would shorten the job.

use super::probes::Probe;
use crate::opencl::{self, DEVICE_START, DeviceInfo, DeviceKind, Shape};
use crate::query::{Context, DeviceRates};
use crate::support::error::Result;
use crate::support::float::Real;

/// A guess is this many times a typical device's speed, since one that is too low is never corrected.
const GENEROSITY: f64 = 4.0;

type Rated = (DeviceInfo, DeviceRates);

/// The devices that nobody named, as one k-nearest job finds them.
pub(super) struct AutomaticDevices<'a, T: Real> {
    probe: &'a Probe<'a, T>,
    /// Best first, each with whether it is started and has a program for the job.
    found: Vec<(DeviceInfo, bool)>,
}

impl<'a, T: Real> AutomaticDevices<'a, T> {
    /// Only a job that `is_large` repays loading OpenCL, a probe or a compilation.
    pub fn find(
        engine: &opencl::Engine,
        context: &Context<T>,
        probe: &'a Probe<T>,
        is_large: bool,
    ) -> Self {
        let mut devices = match is_large || opencl::is_loaded() {
            true => opencl::list_unasked(),
            false => vec![],
        };
        // OpenCL on the processor itself never beats the CPU engine.
        devices.retain(|info| info.kind != DeviceKind::Cpu && info.check_float::<T>().is_ok());
        let shape = Shape::of(context.tree, probe.k);
        let mut found = vec![];
        for info in opencl::distinct(devices) {
            let is_ready = opencl::is_ready(info.id, shape, context.metric);
            let is_free = is_ready && probe.known(info.id).is_some();
            if (is_large || is_free) && !engine.was_refused_by(info.id) {
                found.push((info, is_ready));
            }
        }
        found.sort_by_key(|(info, is_ready)| (!is_ready, info.rank()));
        Self { probe, found }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The devices that have passed a probe, now or earlier. `seconds` gives the time of the best
    /// plan that may use some devices.
    pub fn rated(&self, seconds: impl Fn(&[Rated]) -> Result<f64>) -> Result<Vec<Rated>> {
        let mut rated: Vec<Rated> = vec![];
        for (info, is_ready) in &self.found {
            // A large job is rarely a process's last, so it need not repay the first start alone.
            let setup = match *is_ready || rated.is_empty() {
                true => 0.0,
                false => DEVICE_START,
            };
            let helps = |rates: DeviceRates| -> Result<bool> {
                let with_it = [&rated[..], &[(info.clone(), rates)]].concat();
                Ok(seconds(&with_it)? < seconds(&rated)?)
            };
            let rates = match self.probe.known(info.id) {
                Some(known) => known.map(|rates| rates.with_setup(setup)),
                None if helps(guess(info, &rated).with_setup(setup))? => {
                    match self.probe.rates(info) {
                        Some(rates) if helps(rates)? => Some(rates),
                        unused => {
                            opencl::release_if_idle(info.id);
                            unused.map(|rates| rates.with_setup(setup))
                        }
                    }
                }
                None => None,
            };
            rated.extend(rates.map(|rates| (info.clone(), rates)));
        }
        Ok(rated)
    }
}

/// The rates of a probed device of the same model, or else generous ones.
fn guess(info: &DeviceInfo, probed: &[Rated]) -> DeviceRates {
    if let Some((_, rates)) = probed.iter().find(|(other, _)| other.name == info.name) {
        return *rates;
    }
    let typical = opencl::typical_rates(info);
    DeviceRates {
        compute: GENEROSITY * typical.compute,
        read: GENEROSITY * typical.read,
        bus: GENEROSITY * typical.bus,
        ..typical
    }
}
