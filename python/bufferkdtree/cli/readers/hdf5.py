"""Reads HDF5, a batch at a time: records, an array, or a group whose datasets are the columns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mode
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from ..._input.arrays import Array
from ..arrays import to_arrow
from ..astropy_header import described, parsed_header
from ..messages import InputError
from ..source import Candidate, Source, annotated, batch_rows, slices
from .keywords import frame_notes
from .ndarray import array_source

_ASTROPY_SUFFIX = ".__table_column_meta__"


def hdf5_tables(path: Path) -> list[Candidate]:
    """The datasets of a group that is a table come last, and are read only if they are named."""
    found, columns = [], []
    with h5py.File(path) as file:
        paths = ["/"]
        file.visit(paths.append)
        for group in (item for item in map(file.get, paths) if isinstance(item, h5py.Group)):
            if "pandas_type" in group.attrs:
                raise InputError(
                    f"{path}: pandas' own layout is not read; write it with to_parquet"
                )
            datasets = [item for item in group.values() if _has_rows(item)]
            arrays = [item for item in datasets if not item.dtype.names]
            rows = mode(map(len, arrays)) if arrays else 0
            names = [item.name for item in arrays if len(item) == rows]
            if len(names) > 1:
                found.append((group.name, partial(_open_group, path, names)))
                columns += [(name, partial(_open_dataset, path, name)) for name in names]
                datasets = [item for item in datasets if item.name not in names]
            found += [(item.name, partial(_open_dataset, path, item.name)) for item in datasets]
    return [
        Candidate(open_table, number, (name,), is_part=number >= len(found))
        for number, (name, open_table) in enumerate(found + columns)
    ]


def _has_rows(item: Any) -> bool:
    is_array = isinstance(item, h5py.Dataset) and bool(item.shape)
    return is_array and not item.name.endswith(_ASTROPY_SUFFIX)


def _attributes(item: Any) -> dict[str, str]:
    """Those that are one text or number, by their names in lower case."""
    single = {key: value for key, value in item.attrs.items() if np.isscalar(value)}
    texts = {
        key.lower(): str(to_arrow(np.array([value]))[0].as_py()) for key, value in single.items()
    }
    return {"unit": texts.get("units", ""), **texts}


def _open_dataset(path: Path, name: str) -> Source:
    def read(part: slice) -> Array:
        with h5py.File(path) as file:
            return np.asarray(file[name][part])

    with h5py.File(path) as file:
        dataset, attributes = file[name], _attributes(file[name])
        source = array_source(path, dataset.dtype, dataset.shape, read)
        source = replace(source, notes=frame_notes(attributes))
        if name + _ASTROPY_SUFFIX in file:
            header = b"\n".join(file[name + _ASTROPY_SUFFIX][()]).decode()
            return described(source, parsed_header(header))
    if source.has_names:
        return source
    fields = [annotated(field, {"unit": attributes["unit"]}) for field in source.schema]
    return replace(source, schema=pa.schema(fields), vector=name.rpartition("/")[2])


def _open_group(path: Path, names: list[str]) -> Source:
    with h5py.File(path) as file:
        datasets = [file[name] for name in names]
        fields = [
            annotated(pa.field(name.rpartition("/")[2], to_arrow(item[:1]).type), _attributes(item))
            for name, item in zip(names, datasets, strict=True)
        ]
        rows, notes = len(datasets[0]), frame_notes(_attributes(datasets[0].parent))
        step = batch_rows(sum(item.nbytes for item in datasets) / max(rows, 1))

    def read() -> Iterator[list[pa.Array]]:
        with h5py.File(path) as file:
            for part in slices(rows, step):
                yield [to_arrow(file[name][part]) for name in names]

    return Source(path, pa.schema(fields), rows, read, notes=notes)
