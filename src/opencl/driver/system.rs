//! What can be learnt without a driver: whether loading one unasked could help, and would be safe.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use once_cell::race::OnceBool;

/// With one of these the user has chosen the drivers.
const DRIVER_VARIABLES: [&str; 3] = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"];
/// The loader that opencl3 opens in place of the system's.
const LOADER_VARIABLE: &str = "OPENCL_DYLIB_PATH";

/// What Linux shows of a GPU or an accelerator, apart from a render node.
const GPU_FILES: [&str; 7] = [
    "dev/nvidiactl",
    // NVIDIA's device files may not exist until its driver is first used.
    "proc/driver/nvidia/gpus",
    "dev/kfd",
    // Any GPU under WSL2.
    "dev/dxg",
    "dev/mali0",
    "dev/kgsl-3d0",
    "dev/accel",
];

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

pub(super) fn has_chosen_drivers() -> bool {
    DRIVER_VARIABLES.into_iter().any(is_set)
}

/// Whether the system shows a GPU, or the user's variables name a loader or its drivers.
pub(super) fn may_have_gpu() -> bool {
    // It has no lock, which a fork could leave held.
    static SHOWS_GPU: OnceBool = OnceBool::new();
    // Other systems have no such files, and nearly always a GPU.
    !cfg!(target_os = "linux")
        || SHOWS_GPU.get_or_init(|| shows_gpu(Path::new("/")))
        || has_chosen_drivers()
        || is_set(LOADER_VARIABLE)
}

fn shows_gpu(root: &Path) -> bool {
    // A server's display chip has a card in this folder too, but no render node.
    let nodes = root.join("dev/dri").read_dir().into_iter().flatten();
    let mut names = nodes.flatten().map(|node| node.file_name());
    names.any(|name| name.to_string_lossy().starts_with("renderD"))
        || GPU_FILES.iter().any(|file| root.join(file).exists())
}

/// The process that made the first index, or 0.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Lets a later child know that it is one, on systems that do not say so.
pub(in crate::opencl) fn remember_this_process() {
    if FIRST_PROCESS.load(Relaxed) == 0 {
        FIRST_PROCESS.store(std::process::id(), Relaxed);
    }
}

/// Whether this process was forked and has not run a new program since. Its parent may have used
/// a driver through another library, even before this one was loaded.
pub(super) fn is_forked_child() -> bool {
    let first = FIRST_PROCESS.load(Relaxed);
    let linux_says_so = || {
        let stat = std::fs::read("/proc/self/stat").ok()?;
        has_fork_flag(&String::from_utf8_lossy(&stat))
    };
    (first != 0 && first != std::process::id()) || linux_says_so() == Some(true)
}

/// The flags are the seventh field after the program's name, which is in parentheses.
fn has_fork_flag(stat: &str) -> Option<bool> {
    const PF_FORKNOEXEC: u64 = 0x40;
    let (_, fields) = stat.rsplit_once(')')?;
    let flags: u64 = fields.split_whitespace().nth(6)?.parse().ok()?;
    Some(flags & PF_FORKNOEXEC != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_known_by_its_files() {
        for (file, is_gpu) in [
            ("dev/null", false),
            ("dev/dri/card0", false),
            ("dev/dri/renderD129", true),
            ("dev/nvidiactl", true),
        ] {
            let root = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(root.path().join(file)).unwrap();
            assert_eq!(shows_gpu(root.path()), is_gpu, "{file}");
        }
    }

    #[test]
    fn the_fork_flag_is_found_whatever_the_programs_name() {
        let stat = |flags| format!("7 (a) b 1) S 1 7 7 0 -1 {flags} 64 64");
        assert_eq!(has_fork_flag(&stat(0x40_0040)), Some(true));
        assert_eq!(has_fork_flag(&stat(0x40_0000)), Some(false));
    }
}
