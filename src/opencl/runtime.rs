//! What a process keeps for each device: its context and its compiled programs.

use std::sync::Arc;

use super::cache::Cache;
use super::device_info::DeviceInfo;
use super::driver::{ClContext, ClProgram, Connection, DriverCall, forked};
use super::layout::Shape;
use super::programs::ProgramKey;
use crate::metric::Metric;
use crate::query::DeviceId;
use crate::support::error::Result;

/// A device stays here between indexes, because starting it and compiling for it take seconds.
/// Nothing is released at exit, when the driver may be unloaded before this library is.
static DEVICES: Cache<DeviceId, Arc<SharedDevice>> = Cache::new();

struct SharedDevice {
    info: DeviceInfo,
    programs: Cache<ProgramKey, Arc<ClProgram>>,
    context: Arc<ClContext>,
}

/// Whether a device is started, and has a program for this search.
pub(crate) fn is_ready(id: DeviceId, shape: Shape, metric: &Metric) -> bool {
    DEVICES.peek(&id).is_some_and(|shared| {
        let serves = |key: ProgramKey| key.serves(shape, metric, shared.info.kind);
        shared.programs.keys().into_iter().any(serves)
    })
}

/// Releases a device's context and programs, unless an index or a call is using them.
pub(crate) fn release_if_idle(id: DeviceId) {
    DEVICES.forget(|shared| shared.info.id == id && Arc::strong_count(shared) == 1);
}

fn forget_lost_devices() {
    DEVICES.forget(|shared| shared.context.is_lost());
}

/// A started device: the state that the whole process shares, and one user's connection to it.
pub(super) struct Runtime {
    pub connection: Connection,
    shared: Arc<SharedDevice>,
}

impl Runtime {
    pub fn start(id: DeviceId) -> Result<Self> {
        forget_lost_devices();
        let shared = DEVICES.get(id, || {
            let info = DeviceInfo::of(id)?;
            Ok(Arc::new(SharedDevice {
                context: Arc::new(ClContext::new(&info)?),
                info,
                programs: Cache::new(),
            }))
        })?;
        let connection = Connection::new(shared.context.clone());
        Ok(Self { connection, shared })
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.shared.info
    }

    /// Whether an error has left the context unusable. It is released with its last user.
    pub fn is_lost(&self) -> bool {
        self.shared.context.is_lost()
    }

    /// Compiles a program, unless this process already has.
    pub fn program(&self, key: ProgramKey) -> Result<Arc<ClProgram>> {
        let (context, options) = (&self.shared.context, key.build_options());
        let build = |source: &str| {
            ClProgram::build(context, source, options, key.group_size()).map(Arc::new)
        };
        if self.connection.should_fail(DriverCall::Compilation) {
            return build("#error an injected fault");
        }
        self.shared.programs.get(key, || build(&key.source()))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if self.is_lost() && !forked() {
            forget_lost_devices();
        }
    }
}
