//! What a process keeps for each device: its context and its compiled programs.

use std::sync::Arc;

use super::cache::Cache;
use super::device_info::DeviceInfo;
use super::driver::{ClContext, ClProgram, Connection, DriverCall};
use super::programs::ProgramKey;
use crate::query::DeviceId;
use crate::support::error::Result;

struct SharedDevice {
    info: DeviceInfo,
    context: ClContext,
    programs: Cache<ProgramKey, Arc<ClProgram>>,
}

/// A started device: the state that the whole process shares, and one user's connection to it.
pub(super) struct Runtime {
    shared: &'static SharedDevice,
    pub connection: Connection,
}

impl Runtime {
    pub fn start(id: DeviceId) -> Result<Self> {
        // Never released: at exit the driver may be unloaded before this library is.
        static DEVICES: Cache<DeviceId, &SharedDevice> = Cache::new();
        let shared = DEVICES.get(id, || {
            let info = DeviceInfo::of(id)?;
            Ok(Box::leak(Box::new(SharedDevice {
                context: ClContext::new(&info)?,
                info,
                programs: Cache::new(),
            })))
        })?;
        let connection = Connection::new(&shared.context);
        Ok(Self { shared, connection })
    }

    pub fn info(&self) -> &'static DeviceInfo {
        &self.shared.info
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
