//! Standard floating point for the length of a call.
//!
//! Loading any library that was linked with `-ffast-math` makes a process flush subnormal floats to
//! zero, which would change answers. The threads of a call inherit the mode of the caller's.

/// It gives the caller its own mode back when it is dropped.
pub(super) struct StandardMode {
    callers: u64,
}

impl StandardMode {
    #[inline(always)]
    pub fn enter() -> Self {
        let callers = register::read();
        if callers & register::NONSTANDARD != 0 {
            register::write(callers & !register::NONSTANDARD);
        }
        Self { callers }
    }
}

impl Drop for StandardMode {
    #[inline(always)]
    fn drop(&mut self) {
        if self.callers & register::NONSTANDARD != 0 {
            register::write(self.callers);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    /// In MXCSR: flush to zero, the rounding direction, and denormals are zero.
    pub(super) const NONSTANDARD: u64 = 1 << 15 | 3 << 13 | 1 << 6;

    #[inline(always)]
    pub fn read() -> u64 {
        let mut value = 0u32;
        // SAFETY: it only writes the local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
        value.into()
    }

    pub fn write(value: u64) {
        let value = value as u32;
        // SAFETY: it sets the mode that Rust assumes, or the caller's after the last Rust arithmetic.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// In FPCR: flush to zero, and the rounding direction.
    pub(super) const NONSTANDARD: u64 = 1 << 24 | 3 << 22;

    #[inline(always)]
    pub fn read() -> u64 {
        let value;
        // SAFETY: it only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nomem, nostack, preserves_flags)) };
        value
    }

    pub fn write(value: u64) {
        // SAFETY: it sets the mode that Rust assumes, or the caller's after the last Rust arithmetic.
        unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) const NONSTANDARD: u64 = 0;

    pub fn read() -> u64 {
        0
    }

    pub fn write(_: u64) {}
}
