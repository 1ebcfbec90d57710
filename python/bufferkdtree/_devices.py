"""Lists the OpenCL devices. The outer product is a simple way to try one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._calls import DeviceError
from ._input.arguments import Device, device_text
from ._input.arrays import Array, address, float_code, float_type, packed
from ._input.containers import real_array
from ._native.abi import library
from ._native.calls import c_text, check
from ._native.handles import text_from
from ._native.warnings import warn

_has_warned = False


class DeviceInfo(NamedTuple):
    """An OpenCL device. Its `id` is what `device=` takes."""

    id: str
    kind: str
    memory: int
    fp64: bool
    platform: str
    name: str


def devices() -> list[DeviceInfo]:
    """The OpenCL devices. With none, `python -m bufferkdtree` says why and what to install."""
    try:
        return required_devices()
    except DeviceError:
        warn_of_an_unusable_gpu()
        return []


def warn_of_an_unusable_gpu() -> None:
    """Warns, once in a process, if the library has met a GPU's driver that it cannot reach."""
    global _has_warned
    if not _has_warned and (warning := text_from(library.bkd_device_warning)):
        _has_warned = True
        warn(f"the GPU is not used: {warning}")


def required_devices() -> list[DeviceInfo]:
    lines = (line.split("\t") for line in text_from(library.bkd_devices).splitlines())
    return [
        DeviceInfo(device, kind, int(memory), fp64 == "1", platform, name)
        for device, kind, memory, fp64, platform, name in lines
    ]


def outer_product(a: ArrayLike, b: ArrayLike, device: Device = "auto") -> Array:
    """The matrix of `a[i] * b[j]`, made on an OpenCL device; under "auto" with none, on the CPU.

    It is float32 if both vectors are, and otherwise float64.
    """
    left, right = _vector("a", a), _vector("b", b)
    dtype = float_type(None, left.dtype, right.dtype)
    left, right = packed(left, dtype), packed(right, dtype)
    product = np.empty((left.size, right.size), dtype)
    name = device_text(device)
    inputs = address(left), left.size, address(right), right.size, float_code(dtype)
    where = None if name is None else c_text("device", name)
    check(library.bkd_outer_product(*inputs, where, address(product), product.size))
    return product


def _vector(name: str, values: ArrayLike) -> Array:
    vector = real_array(name, values)
    if vector.ndim > 1:
        raise ValueError(f"{name} must be a vector, got shape {vector.shape}")
    return vector
