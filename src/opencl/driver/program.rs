//! Compiled programs and their kernels.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

use opencl3::kernel::{
    CL_KERNEL_WORK_GROUP_SIZE, create_kernel, get_kernel_work_group_info, release_kernel,
    set_kernel_arg,
};
use opencl3::program::{
    CL_PROGRAM_BUILD_LOG, build_program, create_program_with_source, get_program_build_info,
    release_program,
};

use super::arguments::{Argument, KernelArguments};
use super::context::ClContext;
use super::handle::Handle;
use super::signals::keeping_handlers;
use super::status::Status;
use crate::opencl::cache::Cache;
use crate::support::error::{Error, Result};

pub(in crate::opencl) struct ClProgram {
    context: Arc<ClContext>,
    /// The work-group size, unless a kernel allows less.
    group_size: usize,
    kernels: Cache<&'static CStr, Arc<Kernel>>,
    handle: Handle,
}

impl ClProgram {
    pub fn build(
        context: &Arc<ClContext>,
        source: &str,
        options: &CStr,
        group_size: usize,
    ) -> Result<Self> {
        let failed = |code| context.failure("compile the kernels", code);
        let create = || create_program_with_source(context.handle.raw(), &[source]);
        // SAFETY: `create` returns a new program.
        let handle =
            unsafe { Handle::create(context.lock, release_program, create) }.map_err(failed)?;
        let (device, raw) = (context.device.id(), handle.raw());
        let build = || build_program(raw, &[device], options, None, null_mut());
        if let Err(code) = keeping_handlers(|| context.lock.call(build)) {
            let log = get_program_build_info(raw, device, CL_PROGRAM_BUILD_LOG);
            let log = log.map(String::from).unwrap_or_default();
            let log = match log.trim() {
                "" => "empty (with NVIDIA's driver, libnvidia-nvvm may be missing)",
                log => log,
            };
            return Err(Error::Device(format!("{}; build log: {log}", failed(code))));
        }
        Ok(Self {
            context: context.clone(),
            group_size,
            kernels: Cache::new(),
            handle,
        })
    }

    /// The number of work-items in each work-group of the kernel that takes the arguments `A`.
    pub fn group_size<A: KernelArguments>(&self) -> Result<usize> {
        Ok(self.kernel::<A>()?.group_size)
    }

    pub(super) fn kernel<A: KernelArguments>(&self) -> Result<Arc<Kernel>> {
        (self.kernels).get(A::KERNEL, || self.create_kernel(A::KERNEL).map(Arc::new))
    }

    fn create_kernel(&self, name: &CStr) -> Result<Kernel> {
        let failed = |code| self.context.failure(&format!("load kernel {name:?}"), code);
        let create = || create_kernel(self.handle.raw(), name);
        // SAFETY: `create` returns a new kernel.
        let handle =
            unsafe { Handle::create(self.context.lock, release_kernel, create) }.map_err(failed)?;
        let (device, raw) = (self.context.device, handle.raw());
        let limit = get_kernel_work_group_info(raw, device.id(), CL_KERNEL_WORK_GROUP_SIZE);
        let along_one_axis = device.max_work_item_sizes().unwrap_or_default();
        let group_size = self
            .group_size
            .min(limit.map_err(failed)?.into())
            .min(along_one_axis.first().copied().unwrap_or(self.group_size));
        Ok(Kernel {
            handle: Mutex::new(handle),
            group_size: group_size.max(1),
        })
    }
}

/// A kernel, which all threads of the process share.
pub(super) struct Kernel {
    /// Locked from the setting of the arguments until the launch has copied them.
    handle: Mutex<Handle>,
    pub group_size: usize,
}

impl Kernel {
    /// Sets the arguments, and calls `enqueue` with the kernel.
    ///
    /// # Safety
    ///
    /// The fields of `A` must match the kernel's parameters in order and kind. The driver checks
    /// only their sizes.
    pub unsafe fn with_arguments<A: KernelArguments, R>(
        &self,
        arguments: &A,
        enqueue: impl FnOnce(*mut c_void) -> Status<R>,
    ) -> Status<R> {
        let handle = self.handle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut list = vec![];
        arguments.append_to(&mut list);
        for (position, argument) in (0..).zip(&list) {
            let memory: *mut c_void;
            let (size, value) = match argument {
                Argument::Uint(number) => (size_of::<u32>(), std::ptr::from_ref(number).cast()),
                Argument::Pointer(buffer) => {
                    memory = buffer.map_or(null_mut(), |buffer| buffer.handle.raw());
                    (size_of_val(&memory), (&raw const memory).cast())
                }
            };
            // SAFETY: `value` points to `size` bytes, which the call copies. By the caller's promise
            // the driver reads them as a buffer only if they are one.
            unsafe { set_kernel_arg(handle.raw(), position, size, value) }?;
        }
        enqueue(handle.raw())
    }
}
