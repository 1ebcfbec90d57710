//! Programs, their kernels and the kernels' arguments.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use opencl3::kernel::{
    CL_KERNEL_WORK_GROUP_SIZE, create_kernel, get_kernel_work_group_info, release_kernel,
    set_kernel_arg,
};
use opencl3::program::{
    CL_PROGRAM_BUILD_LOG, build_program, create_program_with_source, get_program_build_info,
    release_program,
};

use super::{Buffer, Context, Handle, Status, failure};
use crate::error::{Error, Result};

/// Work-items in a group, where the kernel allows them. PoCL compiles again for each size.
const GROUP: usize = 128;

pub(in crate::opencl) struct Program {
    context: &'static Context,
    handle: Handle,
}

impl Program {
    pub fn build(context: &'static Context, source: &str) -> Result<Self> {
        let failed = |code| failure(context.id, "compile the kernels", code);
        let create = || create_program_with_source(context.handle.raw, &[source]);
        let raw = context.call(create).map_err(failed)?;
        let (device, handle) = (context.device.id(), context.own(raw, release_program));
        // Without -w some drivers print their warnings to the caller's stderr.
        let build = || build_program(raw, &[device], c"-cl-std=CL1.2 -w", None, null_mut());
        if let Err(code) = context.call(build) {
            let log = get_program_build_info(raw, device, CL_PROGRAM_BUILD_LOG);
            let log = log.map(String::from).unwrap_or_default();
            let log = match log.trim() {
                "" => "empty (with NVIDIA's driver, libnvidia-nvvm may be missing)",
                log => log,
            };
            return Err(Error::Device(format!("{}; build log: {log}", failed(code))));
        }
        Ok(Self { context, handle })
    }

    pub fn kernel(&self, name: &'static CStr) -> Result<Kernel> {
        let failed = |code| failure(self.context.id, &format!("load kernel {name:?}"), code);
        let create = || create_kernel(self.handle.raw, name);
        let raw = self.context.call(create).map_err(failed)?;
        let handle = self.context.own(raw, release_kernel);
        let device = self.context.device;
        let limit = get_kernel_work_group_info(raw, device.id(), CL_KERNEL_WORK_GROUP_SIZE);
        let along_one_axis = device.max_work_item_sizes().unwrap_or_default();
        let group = GROUP
            .min(limit.map_err(failed)?.into())
            .min(along_one_axis.first().copied().unwrap_or(GROUP));
        Ok(Kernel {
            handle,
            name,
            group: group.max(1),
        })
    }
}

pub(in crate::opencl) struct Kernel {
    pub(super) handle: Handle,
    pub(super) name: &'static CStr,
    /// Work-items in each of its work-groups.
    pub group: usize,
}

#[derive(Clone, Copy)]
pub(in crate::opencl) enum Argument<'a> {
    Number(u32),
    /// `None` is a null pointer.
    Memory(Option<&'a Buffer>),
}

impl From<usize> for Argument<'_> {
    fn from(number: usize) -> Self {
        Self::Number(u32::try_from(number).expect("a layout keeps every count within 32 bits"))
    }
}

impl From<bool> for Argument<'_> {
    fn from(flag: bool) -> Self {
        Self::Number(flag.into())
    }
}

impl<'a> From<&'a Buffer> for Argument<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Memory(Some(buffer))
    }
}

impl Kernel {
    pub(super) fn set(&mut self, arguments: &[Argument]) -> Status<()> {
        for (place, argument) in (0..).zip(arguments) {
            let memory: *mut c_void;
            let (size, value) = match argument {
                Argument::Number(number) => (size_of::<u32>(), std::ptr::from_ref(number).cast()),
                Argument::Memory(buffer) => {
                    memory = buffer.map_or(null_mut(), |buffer| buffer.handle.raw);
                    (size_of_val(&memory), (&raw const memory).cast())
                }
            };
            // SAFETY: `value` points to `size` bytes, which the call copies.
            unsafe { set_kernel_arg(self.handle.raw, place, size, value) }?;
        }
        Ok(())
    }
}
