//! An in-order queue whose commands are timed by the device, and pinned host memory.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::time::Duration;

use opencl3::command_queue::{
    CL_QUEUE_PROFILING_ENABLE, create_command_queue, enqueue_map_buffer, enqueue_nd_range_kernel,
    enqueue_read_buffer, enqueue_unmap_mem_object, enqueue_write_buffer, finish,
    release_command_queue,
};
use opencl3::event::{
    CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START, get_event_profiling_info, release_event,
    wait_for_events,
};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::types::CL_BLOCKING;

use super::{Argument, Buffer, Handle, Kernel, Link, Status, Step, failure, forked};
use crate::error::Result;
use crate::memory::Plain;
use crate::stats::{Counter, Stats};

pub(in crate::opencl) struct Queue {
    link: Link,
    /// Commands not yet waited for, each with the counter that its time goes to.
    pending: Vec<(Handle, Counter)>,
    handle: Handle,
}

impl Queue {
    pub fn new(link: &Link) -> Result<Self> {
        let (context, device) = (link.context.handle.raw, link.context.device.id());
        let action = || "create a queue".into();
        // SAFETY: the context is live, and is this device's.
        let raw = link.attempt(Step::Allocation, action, || unsafe {
            create_command_queue(context, device, CL_QUEUE_PROFILING_ENABLE)
        })?;
        Ok(Self {
            link: link.clone(),
            pending: vec![],
            handle: link.context.own(raw, release_command_queue),
        })
    }

    fn event(&self, raw: *mut c_void) -> Handle {
        self.link.context.own(raw, release_event)
    }

    /// Waits for every command. One that fails says so through its event.
    fn finish(&self) {
        let _ = self.link.context.call(|| finish(self.handle.raw));
    }

    /// Starts at least `items` work-items, in whole groups. The arguments must be those that the
    /// kernel's own comment asks for.
    pub fn launch(
        &mut self,
        kernel: &mut Kernel,
        items: usize,
        arguments: &[Argument],
        counter: Counter,
    ) -> Result<()> {
        let (name, group) = (kernel.name, kernel.group);
        let items = items.max(1).next_multiple_of(group);
        let action = || format!("launch kernel {name:?}");
        let enqueue = || {
            kernel.set(arguments)?;
            let (queue, kernel) = (self.handle.raw, kernel.handle.raw);
            // SAFETY: the kernels are the library's own and stay within the buffers that the engine
            // sizes for them, which the driver keeps until the launch is over.
            unsafe { enqueue_nd_range_kernel(queue, kernel, 1, null(), &items, &group, 0, null()) }
        };
        let start = || self.link.attempt(Step::Launch, action, enqueue);
        let raw = self.handle.gate.launch(start, || self.finish())?;
        self.pending.push((self.event(raw), counter));
        Ok(())
    }

    /// Copies `values` into `buffer`, from its element `first` on, and waits.
    pub fn write<V: Plain>(
        &mut self,
        buffer: &Buffer,
        first: usize,
        values: &[V],
        (stats, counter): (&Stats, Counter),
    ) -> Result<()> {
        let (offset, bytes) = (first * size_of::<V>(), size_of_val(values));
        let (memory, host) = (buffer.handle.raw, values.as_ptr().cast());
        // SAFETY: the call blocks, `host` has `bytes` bytes, and the driver checks the buffer's.
        self.transfer("upload", bytes, stats, counter, |queue| unsafe {
            enqueue_write_buffer(queue, memory, CL_BLOCKING, offset, bytes, host, 0, null())
        })?;
        stats.add(Counter::BytesToDevice, bytes as u64);
        Ok(())
    }

    /// Fills `values` from `buffer`, from its element `first` on, after all earlier commands.
    pub fn read<V: Plain>(
        &mut self,
        buffer: &Buffer,
        first: usize,
        values: &mut [V],
        stats: &Stats,
    ) -> Result<()> {
        let (offset, bytes) = (first * size_of::<V>(), size_of_val(values));
        let (memory, host) = (buffer.handle.raw, values.as_mut_ptr().cast());
        let counter = Counter::TransferFromDevice;
        // SAFETY: as in `write`, and any bytes are a valid plain value.
        self.transfer("download", bytes, stats, counter, |queue| unsafe {
            enqueue_read_buffer(queue, memory, CL_BLOCKING, offset, bytes, host, 0, null())
        })?;
        stats.add(Counter::BytesFromDevice, bytes as u64);
        Ok(())
    }

    fn transfer(
        &mut self,
        verb: &str,
        bytes: usize,
        stats: &Stats,
        counter: Counter,
        call: impl FnOnce(*mut c_void) -> Status<*mut c_void>,
    ) -> Result<()> {
        if bytes > 0 {
            let action = || format!("{verb} {bytes} bytes");
            let raw = (self.link).attempt(Step::Transfer, action, || call(self.handle.raw))?;
            self.pending.push((self.event(raw), counter));
        }
        self.wait(stats).map(drop)
    }

    /// Waits for every command so far and counts its time. Returns that of the last.
    pub fn wait(&mut self, stats: &Stats) -> Result<Duration> {
        let context = self.link.context;
        let failed = |code| failure(context.id, "finish a command", code);
        let mut nanoseconds = 0;
        for (event, counter) in self.pending.drain(..) {
            let wait = || wait_for_events(&[event.raw]);
            context.call(wait).map_err(failed)?;
            let clock = |moment| get_event_profiling_info(event.raw, moment).map(u64::from);
            let start = clock(CL_PROFILING_COMMAND_START).map_err(failed)?;
            let end = clock(CL_PROFILING_COMMAND_END).map_err(failed)?;
            nanoseconds = end.saturating_sub(start);
            stats.add(counter, nanoseconds);
        }
        Ok(Duration::from_nanos(nanoseconds))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if !forked() {
            self.finish();
        }
    }
}

/// Host memory that the device can reach without a copy by the driver.
pub(in crate::opencl) struct Pinned {
    start: *mut c_void,
    bytes: usize,
    /// Dropped before the memory, which waits for the unmapping.
    queue: Queue,
    memory: Handle,
}

// SAFETY: the mapping belongs to this value alone, and only `&mut self` reaches it.
unsafe impl Send for Pinned {}

impl Pinned {
    pub fn new(link: &Link, bytes: usize) -> Result<Self> {
        let queue = Queue::new(link)?;
        let memory = link.allocate(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes)?;
        let (mut start, access) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        let action = || format!("pin {bytes} bytes");
        // SAFETY: the call blocks, and maps exactly the buffer.
        let mapped = link.attempt(Step::Allocation, action, || unsafe {
            let (queue, memory, at) = (queue.handle.raw, memory.raw, &mut start);
            enqueue_map_buffer(queue, memory, CL_BLOCKING, access, 0, bytes, at, 0, null())
        })?;
        drop(queue.event(mapped));
        // SAFETY: these are the mapped bytes.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self {
            start,
            bytes,
            queue,
            memory,
        })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and mapped until `self` is dropped.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if !forked() {
            let (queue, memory) = (self.queue.handle.raw, self.memory.raw);
            // SAFETY: `start` is this buffer's mapping, and no borrow of it is left.
            let unmap =
                || unsafe { enqueue_unmap_mem_object(queue, memory, self.start, 0, null()) };
            let unmapped = self.queue.link.context.call(unmap);
            drop(unmapped.map(|raw| self.queue.event(raw)));
        }
    }
}
