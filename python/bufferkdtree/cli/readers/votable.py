"""Reads the tables of a VOTable, whole."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from astropy.io import votable

from ..formats import VOTABLE_FRAMES
from ..messages import InputError
from ..source import Candidate, Source, annotated
from .astropy_text import from_astropy
from .files import InputFile


def votable_tables(file: InputFile) -> list[Candidate]:
    with file.open() as stream:
        document = votable.parse(stream, filename=str(file.path))
    systems = {system.ID: _frame_notes(system) for system in document.iter_coosys()}
    tables = [
        Candidate(
            partial(_open_table, file.path, table, systems),
            number,
            tuple(filter(None, (table.name, table.ID))),
        )
        for number, table in enumerate(document.iter_tables())
    ]
    for info in () if tables else document.iter_info():
        if "error" in f"{info.name} {info.value}".lower():
            report = " ".join((info.content or info.value).split())
            raise InputError(f"{file.path} holds no table, but a service's error: {report}")
    return tables


def _frame_notes(system: Any) -> dict[str, str]:
    frame = VOTABLE_FRAMES.get(system.system, str(system.system or "").lower())
    notes = {"frame": frame, "equinox": system.equinox, "epoch": system.epoch}
    return {key: str(text) for key, text in notes.items() if text and frame != "xy"}


def _open_table(path: Path, table: Any, systems: dict[str, dict[str, str]]) -> Source:
    source = from_astropy(path, table.to_table(use_names_over_ids=True))
    fields = [
        annotated(field, systems.get(declared.ref, {}))
        for field, declared in zip(source.schema, table.fields, strict=True)
    ]
    # A system that no column refers to, and that has no rival, holds for the whole table.
    is_shared = len(systems) == 1 and not any(field.ref in systems for field in table.fields)
    notes = next(iter(systems.values())) if is_shared else {}
    return replace(source, schema=pa.schema(fields), notes=notes)
