//! Puts back the signal handlers that a driver replaces.
//!
//! LLVM, which many drivers contain, takes over SIGUSR1, SIGINT, SIGTERM and a dozen others when it
//! starts, to remove its temporary files.

use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use libc::{c_int, sigaction};

/// No system has a higher signal number. Asking for one that does not exist fails harmlessly.
const LAST_SIGNAL: c_int = 128;

/// Makes a call in which a driver may load or start its compiler.
pub(super) fn keeping_handlers<R>(call: impl FnOnce() -> R) -> R {
    // An overlapping call would take a driver's handlers for the program's.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let saved: Vec<_> = (1..=LAST_SIGNAL)
        .filter_map(|signal| Some((signal, action_of(signal)?)))
        .collect();
    let result = call();

    // Another thread may have set a handler meanwhile, which must stay. It is known by its file:
    // the program itself, or a library that had a handler before.
    let handlers = saved.iter().map(|(_, action)| action.sa_sigaction);
    let own_files: Vec<_> = handlers.chain(entry_point()).filter_map(file_of).collect();
    let is_foreign = |file| !own_files.contains(&file);
    for (signal, before) in &saved {
        if action_of(*signal).is_some_and(|now| file_of(now.sa_sigaction).is_some_and(is_foreign)) {
            // SAFETY: the system gave this action for this signal.
            unsafe { sigaction(*signal, before, null_mut()) };
        }
    }
    result
}

fn action_of(signal: c_int) -> Option<sigaction> {
    let mut action = MaybeUninit::zeroed();
    // SAFETY: without a new action the call only fills the old one, for which zeros are valid too.
    unsafe { (sigaction(signal, null(), action.as_mut_ptr()) == 0).then(|| action.assume_init()) }
}

/// Where the program or library that holds this code is loaded. `SIG_DFL` and `SIG_IGN` have none.
fn file_of(address: usize) -> Option<usize> {
    let mut file = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the address is only looked up, and zeros are a valid `Dl_info`.
    unsafe {
        let is_found = libc::dladdr(address as *const _, file.as_mut_ptr()) != 0;
        is_found.then(|| file.assume_init().dli_fbase as usize)
    }
}

/// An address in the program itself.
#[cfg(target_os = "linux")]
fn entry_point() -> Option<usize> {
    // SAFETY: the call has no requirements.
    Some(unsafe { libc::getauxval(libc::AT_ENTRY) } as usize)
}

#[cfg(not(target_os = "linux"))]
fn entry_point() -> Option<usize> {
    None
}
