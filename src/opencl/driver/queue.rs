//! An in-order queue, and pinned host memory.
//!
//! The device's event times go only to the statistics, because some drivers give wrong ones or none.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use opencl3::command_queue::{
    CL_QUEUE_PROFILING_ENABLE, create_command_queue, enqueue_map_buffer, enqueue_nd_range_kernel,
    enqueue_read_buffer, enqueue_unmap_mem_object, enqueue_write_buffer, finish, flush,
    release_command_queue,
};
use opencl3::event::release_event;
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use zerocopy::IntoBytes;

use super::arguments::KernelArguments;
use super::connection::{Buffer, Connection};
use super::devices::forked;
use super::event::Event;
use super::handle::Handle;
use super::program::ClProgram;
use super::status::{DriverCall, Status};
use crate::support::error::Result;
use crate::support::memory::Plain;
use crate::support::stats::{Counter, Stats};

pub(in crate::opencl) struct Queue {
    connection: Connection,
    /// The events of commands not yet waited for, each with the counter that gets its time.
    pending: Vec<(Event, Counter)>,
    handle: Handle,
}

impl Queue {
    pub fn new(connection: &Connection) -> Result<Self> {
        let (context, device) = (
            connection.context.handle.raw(),
            connection.context.device.id(),
        );
        let action = || "create a queue".into();
        // SAFETY: the context is live and is this device's, and the result is a new queue.
        let handle = unsafe {
            let create = || create_command_queue(context, device, CL_QUEUE_PROFILING_ENABLE);
            connection.create(
                DriverCall::Allocation,
                action,
                release_command_queue,
                create,
            )
        }?;
        Ok(Self {
            connection: connection.clone(),
            pending: vec![],
            handle,
        })
    }

    /// Waits for every command. Errors are left for `wait`, which gets them from the events.
    fn finish(&self) {
        let _ = self
            .connection
            .context
            .lock
            .call(|| finish(self.handle.raw()));
    }

    /// Starts `items` work-items, rounded up to whole work-groups, and returns when it did. The
    /// driver keeps the buffers alive until the kernel ends.
    ///
    /// # Safety
    ///
    /// The fields of `A` must match the kernel's parameters, which a test checks for every struct in
    /// `kernels.rs`. With these arguments, and with what the buffers hold after the earlier commands
    /// of this queue, the kernel must stay within its buffers. No other queue may write to them
    /// meanwhile. Nothing checks this, and a CPU device shares this process's memory.
    pub unsafe fn launch<A: KernelArguments>(
        &mut self,
        program: &ClProgram,
        items: usize,
        arguments: &A,
        counter: Counter,
    ) -> Result<Instant> {
        let kernel = program.kernel::<A>()?;
        let group = kernel.group_size;
        let items = items.max(1).next_multiple_of(group);
        let action = || format!("launch kernel {:?}", A::KERNEL);
        // SAFETY: the caller vouches for the arguments, and the result is a new event.
        let enqueue = || unsafe {
            let queue = self.handle.raw();
            (self.connection).create(DriverCall::Launch, action, release_event, || {
                kernel.with_arguments(arguments, |kernel| {
                    enqueue_nd_range_kernel(queue, kernel, 1, null(), &items, &group, 0, null())
                })
            })
        };
        let lock = self.connection.context.lock;
        let (start, event) = lock.launch(|| (Instant::now(), enqueue()), || self.finish());
        self.pending.push((Event(event?), counter));
        Ok(start)
    }

    /// Runs a kernel to its end, and returns its time by the wall clock.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch`].
    pub unsafe fn run<A: KernelArguments>(
        &mut self,
        program: &ClProgram,
        items: usize,
        arguments: &A,
        (stats, counter): (&Stats, Counter),
    ) -> Result<Duration> {
        self.wait(stats)?;
        // SAFETY: the caller's promise.
        let start = unsafe { self.launch(program, items, arguments, counter) }?;
        self.wait(stats)?;
        Ok(start.elapsed())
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
        let (memory, host) = (buffer.handle.raw(), values.as_ptr().cast());
        // SAFETY: the call blocks and returns a new event. `host` has `bytes` bytes, and the driver
        // checks the range in the buffer.
        unsafe {
            self.transfer("upload", bytes, stats, counter, |queue| {
                enqueue_write_buffer(queue, memory, CL_BLOCKING, offset, bytes, host, 0, null())
            })
        }?;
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
        let (memory, host) = (buffer.handle.raw(), values.as_mut_ptr().cast());
        let counter = Counter::TransferFromDevice;
        // SAFETY: as in `write`, and any bytes are a valid plain value.
        unsafe {
            self.transfer("download", bytes, stats, counter, |queue| {
                enqueue_read_buffer(queue, memory, CL_BLOCKING, offset, bytes, host, 0, null())
            })
        }?;
        stats.add(Counter::BytesFromDevice, bytes as u64);
        Ok(())
    }

    /// Fills each of `reads` while this thread does `work`. Several threads may do so at once.
    pub fn read_during<R>(
        &self,
        reads: &mut [Read],
        stats: &Stats,
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        debug_assert!(self.pending.is_empty());
        let (queue, context) = (self.handle.raw(), &self.connection.context);
        let unless_all_end = FinishOnDrop(self);
        let mut events = vec![];
        for read in reads.iter_mut().filter(|read| !read.into.is_empty()) {
            let (memory, offset) = (read.buffer.handle.raw(), read.offset);
            let (host, bytes) = (read.into.as_mut_ptr().cast(), read.into.len());
            let action = || format!("download {bytes} bytes");
            // SAFETY: `host` has `bytes` bytes. They stay borrowed until this function has waited for
            // the read or, after an error or a panic, for the whole queue. The result is a new event.
            let event = unsafe {
                (self.connection).create(DriverCall::Transfer, action, release_event, || {
                    enqueue_read_buffer(
                        queue,
                        memory,
                        CL_NON_BLOCKING,
                        offset,
                        bytes,
                        host,
                        0,
                        null(),
                    )
                })
            }?;
            events.push(Event(event));
            stats.add(Counter::BytesFromDevice, bytes as u64);
        }
        let flushed = context.lock.call(|| flush(queue));
        flushed.map_err(|code| context.failure("start a download", code))?;
        let result = work();
        for event in events {
            self.wait_for(&event, stats, Counter::TransferFromDevice)?;
        }
        std::mem::forget(unless_all_end);
        Ok(result)
    }

    /// # Safety
    ///
    /// On success `call`, which is given the queue, must return a new event.
    unsafe fn transfer(
        &mut self,
        verb: &str,
        bytes: usize,
        stats: &Stats,
        counter: Counter,
        call: impl FnOnce(*mut c_void) -> Status<*mut c_void>,
    ) -> Result<()> {
        if bytes > 0 {
            let action = || format!("{verb} {bytes} bytes");
            let enqueue = || call(self.handle.raw());
            // SAFETY: the caller promises a new event.
            let event = unsafe {
                self.connection
                    .create(DriverCall::Transfer, action, release_event, enqueue)
            };
            match event {
                Ok(event) => self.pending.push((Event(event), counter)),
                // It may only have inherited the failure of an earlier command, which knows the cause.
                Err(error) => return self.wait(stats).and(Err(error)),
            }
        }
        self.wait(stats)
    }

    /// Waits for every command so far and adds its time to `stats`.
    pub fn wait(&mut self, stats: &Stats) -> Result<()> {
        for (event, counter) in std::mem::take(&mut self.pending) {
            self.wait_for(&event, stats, counter)?;
        }
        Ok(())
    }

    fn wait_for(&self, event: &Event, stats: &Stats, counter: Counter) -> Result<()> {
        let context = &self.connection.context;
        let outcome = event.wait(context.lock);
        outcome.map_err(|code| context.failure("finish a command", code))?;
        stats.add(counter, event.nanoseconds());
        Ok(())
    }
}

/// A part of a buffer, and the host memory that it goes to.
pub(in crate::opencl) struct Read<'a> {
    buffer: &'a Buffer,
    offset: usize,
    into: &'a mut [u8],
}

impl<'a> Read<'a> {
    /// Fills `values` from `buffer`, from its element `first` on.
    pub fn new<V: Plain>(buffer: &'a Buffer, first: usize, values: &'a mut [V]) -> Self {
        Self {
            buffer,
            offset: first * size_of::<V>(),
            into: values.as_mut_bytes(),
        }
    }
}

struct FinishOnDrop<'a>(&'a Queue);

impl Drop for FinishOnDrop<'_> {
    fn drop(&mut self) {
        self.0.finish();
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
    /// Declared before `memory`, so that dropping it waits for the unmapping before the release.
    queue: Queue,
    memory: Handle,
}

// SAFETY: the mapping belongs to this value alone, and only `&mut self` reaches it.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(connection: &Connection, bytes: usize) -> Result<Self> {
        let queue = Queue::new(connection)?;
        let memory = connection.allocate(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes)?;
        let (mut start, access) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        let action = || format!("pin {bytes} bytes");
        // SAFETY: the call blocks, maps exactly the buffer, and returns a new event.
        drop(unsafe {
            connection.create(DriverCall::Allocation, action, release_event, || {
                let (queue, memory, at) = (queue.handle.raw(), memory.raw(), &mut start);
                enqueue_map_buffer(queue, memory, CL_BLOCKING, access, 0, bytes, at, 0, null())
            })
        }?);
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
            let (queue, memory) = (self.queue.handle.raw(), self.memory.raw());
            // SAFETY: `start` is this buffer's mapping, no borrow of it is left, and the call returns
            // a new event.
            drop(unsafe {
                let unmap = || enqueue_unmap_mem_object(queue, memory, self.start, 0, null());
                Handle::create(self.queue.connection.context.lock, release_event, unmap)
            });
        }
    }
}
