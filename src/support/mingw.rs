//! Replaces MinGW's `fma` and `fmaf`, which round more than once.
//!
//! Code that is compiled without the instruction calls those two names, in our dependencies too, and
//! every key must be exactly rounded. Assembly defines them because `no_mangle` would also export them.

extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
    libm::fma(a, b, c)
}

extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
    libm::fmaf(a, b, c)
}

std::arch::global_asm!(".globl fma, fmaf", "fma: jmp {}", "fmaf: jmp {}", sym fma, sym fmaf);
