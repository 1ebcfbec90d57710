//! A command that has been enqueued.

use opencl3::error_codes::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
use opencl3::event::{
    CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START,
    get_event_info, get_event_profiling_info, wait_for_events,
};

use super::handle::Handle;
use super::lock::DriverLock;
use super::status::Status;

pub(super) struct Event(pub Handle);

impl Event {
    /// Waits for the command. If it failed, the error is its own code.
    pub fn wait(&self, lock: DriverLock) -> Status<()> {
        let event = self.0.raw();
        lock.call(|| match wait_for_events(&[event]) {
            // This says only that the command failed. The event knows why.
            Err(failed @ CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) => {
                let status = get_event_info(event, CL_EVENT_COMMAND_EXECUTION_STATUS);
                let cause = status.ok().map(i32::from).filter(|&code| code < 0);
                Err(cause.unwrap_or(failed))
            }
            outcome => outcome,
        })
    }

    /// How long the finished command ran by the device's clock, or 0 if the driver does not say.
    pub fn nanoseconds(&self) -> u64 {
        let clock = |moment| get_event_profiling_info(self.0.raw(), moment).map(u64::from);
        match [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(clock) {
            [Ok(start), Ok(end)] => end.saturating_sub(start),
            _ => 0,
        }
    }
}
