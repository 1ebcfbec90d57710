"""Says where an OpenCL device was looked for, and which of NVIDIA's libraries this machine has."""

import ctypes
import os
from pathlib import Path

LOADER = "libOpenCL.so.1"
VARIABLES = [
    "OPENCL_DYLIB_PATH",
    "OCL_ICD_VENDORS",
    "OCL_ICD_FILENAMES",
    "OPENCL_VENDOR_PATH",
    "LD_LIBRARY_PATH",
    "NVIDIA_DRIVER_CAPABILITIES",
]
VENDORS = Path("/etc/OpenCL/vendors")
# The driver, its two compilers, and the libraries that show a GPU to CUDA and to nvidia-smi.
NVIDIA_LIBRARIES = [
    "libnvidia-opencl.so.1",
    "libnvidia-nvvm.so.4",
    "libnvidia-ptxjitcompiler.so.1",
    "libcuda.so.1",
    "libnvidia-ml.so.1",
]


def why_unloadable(library: str) -> str | None:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error).removeprefix(f"{library}: ")
    return None


def print_places() -> None:
    print("looked in:")
    for name in VARIABLES:
        print(f"  {name}: {os.environ.get(name) or 'not set'}")
    drivers = [f"{path.name} names {path.read_text().strip()}" for path in VENDORS.glob("*.icd")]
    print(f"  {VENDORS}: {', '.join(sorted(drivers)) or 'no .icd file'}")
    files = [
        path for name in ("nvidia*", "dri/*", "kfd", "dxg") for path in Path("/dev").glob(name)
    ]
    print(f"  /dev: {', '.join(sorted(map(str, files))) or 'no file of a GPU'}")
    for library in [LOADER, *NVIDIA_LIBRARIES]:
        print(f"  {library}: {why_unloadable(library) or 'found'}")
