"""`bufferkdtree info`: the version, the instruction set and the OpenCL devices."""

from argparse import Namespace

from .. import DeviceError, __version__
from .._devices import required_devices
from .._native.abi import library
from .._native.handles import text_from
from .._native.threads import available_threads


def run(_: Namespace) -> None:
    print(f"bufferkdtree {__version__}")
    print(f"cpu: {text_from(library.bkd_instruction_set)}, {available_threads()} threads")
    try:
        for device in required_devices():
            floats = "float32 and float64" if device.fp64 else "float32 only"
            details = f"{device.kind}, {device.memory / 2**30:.1f} GiB, {floats}"
            print(f"{device.id}: {device.name} ({device.platform}), {details}")
    except DeviceError as error:
        print(f"opencl: {error}")
