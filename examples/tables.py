"""Reads the files that the examples are given."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def load_table(path: Path, least_columns: int = 1) -> Array:
    """The rows of a .npy file, or of a text file of numbers. A vector is one column."""
    try:
        array = _read_npy(path) if path.suffix.lower() == ".npy" else _read_text(path)
    except Exception as error:  # NumPy raises many kinds for a damaged file
        sys.exit(f"{path}: cannot be read: {' '.join(str(error).split())}")
    if array.dtype.kind not in "biuf":
        sys.exit(f"{path}: expected real numbers, found {array.dtype}")
    if array.ndim not in (1, 2) or array.size == 0 or array.size < least_columns * len(array):
        sys.exit(f"{path}: expected {least_columns} or more columns, found shape {array.shape}")
    return array.reshape(len(array), -1)


def _read_npy(path: Path) -> Array:
    with path.expanduser().open("rb") as file:
        return np.lib.format.read_array(file)


def _read_text(path: Path) -> Array:
    """Commas, semicolons or blanks part the columns, and a first line of names is skipped."""
    text = path.expanduser().read_text("utf-8-sig")
    lines = text.replace(",", " ").replace(";", " ").splitlines()
    rows = [cells for line in lines if (cells := line.partition("#")[0].split())]
    try:
        np.array(rows[:1], float)
    except ValueError:
        del rows[0]
    return np.array(rows, float)
