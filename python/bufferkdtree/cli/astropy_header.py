"""The YAML in which astropy describes the columns of ECSV, Parquet, FITS and HDF5 tables."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow as pa

from .arrays import bytes_as_text, decoded_type, is_list, is_plain_number, masked, vector_shape
from .source import Source, annotated, notes_of

PARQUET_KEY = b"table_meta_yaml"
_FITS_BEGIN = "--BEGIN-ASTROPY-SERIALIZED-COLUMNS--"
_FITS_END = "--END-ASTROPY-SERIALIZED-COLUMNS--"
# A longer line goes on in the next card, after a backslash.
_FITS_WIDTH = 70
_FLOAT_NAMES = {"halffloat": "float16", "float": "float32", "double": "float64"}


@lru_cache(maxsize=1)
def parsed_header(text: str) -> Any:
    """The files of a folder mostly have the same one."""
    from astropy.table.meta import get_header_from_yaml

    return get_header_from_yaml(text.splitlines())


def header_in_fits(comments: Sequence[str]) -> str | None:
    if _FITS_BEGIN not in comments or _FITS_END not in comments:
        return None
    lines = comments[comments.index(_FITS_BEGIN) + 1 : comments.index(_FITS_END)]
    return "".join(
        line[:_FITS_WIDTH] if line[_FITS_WIDTH:] == "\\" else f"{line}\n" for line in lines
    )


def described(source: Source, header: Mapping[str, Any]) -> Source:
    """The table with the header's notes, with its masks applied, and with its bytes as text."""
    names = source.schema.names
    entries = {entry["name"]: entry for entry in header.get("datatype", ())}
    objects = header.get("meta", {}).get("__serialized_columns__", {})
    frames = _frames(objects)
    masks = {
        names.index(name): names.index(mask)
        for name, mask in _masks(objects)
        if name in names and mask in names
    }
    fields, texts = {}, set()
    for number, field in enumerate(source.schema):
        entry = entries.get(field.name, {})
        is_binary = vector_shape(field.type)[1] == pa.binary()
        if is_binary and entry.get("datatype") == "string":
            field = field.with_type(bytes_as_text(pa.array([], field.type)).type)
            texts.add(number)
        if number not in masks.values():
            notes = {**(entry.get("meta") or {}), **entry, **frames.get(field.name, {})}
            fields[number] = annotated(field, notes)

    def read() -> Iterator[list[pa.Array]]:
        for columns in source.read():
            for number in texts:
                columns[number] = bytes_as_text(columns[number])
            for number, mask in masks.items():
                columns[number] = masked(columns[number], columns[mask])
            yield [columns[number] for number in fields]

    return replace(source, schema=pa.schema(fields.values()), read=read)


def _masks(parts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The name of each masked column, at any depth, and that of the column that holds its mask."""
    inner = {key: part for key, part in parts.items() if isinstance(part, Mapping)}
    if all("name" in inner.get(key, ()) for key in ("data", "mask")):
        yield inner["data"]["name"], inner["mask"]["name"]
    for part in inner.values():
        yield from _masks(part)


def _frames(objects: Mapping[str, Any]) -> dict[str, dict[str, object]]:
    """By the name of its longitude's column, the notes of each SkyCoord."""
    frames = {}
    for name, parts in objects.items():
        if isinstance(parts.get("frame"), str):
            # A time for each row is no `Time` here, but the names of its columns.
            equinox = getattr(parts.get("equinox"), "jyear", None)
            epoch = getattr(parts.get("obstime"), "jyear", None)
            is_fk4 = parts["frame"].startswith("fk4")
            if equinox is not None:
                # astropy gives FK4 its equinox for an epoch, where the user gave none.
                epoch = None if is_fk4 and epoch == equinox else epoch
                equinox = parts["equinox"].byear_str if is_fk4 else parts["equinox"].jyear_str
            for longitude in ("ra", "l", "lon", "sgl", "az"):
                notes = {"frame": parts["frame"], "equinox": equinox, "epoch": epoch}
                frames[f"{name}.{longitude}"] = notes
    return frames


def header_text(columns: pa.Schema, keeps_bytes: bool = False, **others: object) -> str:
    """With `keeps_bytes`, bytes are not declared as the text that other formats make of them."""
    import yaml

    header = {**others, "datatype": [_entry(field, keeps_bytes) for field in columns]}
    return str(yaml.safe_dump(header, sort_keys=False, default_flow_style=None, width=sys.maxsize))


def fits_comments(schema: pa.Schema) -> list[str]:
    """astropy reads descriptions only from these. A unit has a card of its own."""
    if all(set(notes_of(field)) <= {"unit"} for field in schema):
        return []
    cards = [_FITS_BEGIN]
    for line in header_text(schema, meta={"__serialized_columns__": {}}).splitlines():
        *parts, last = (line[n : n + _FITS_WIDTH] for n in range(0, len(line) or 1, _FITS_WIDTH))
        cards += [*(f"{part}\\" for part in parts), last]
    return [*cards, _FITS_END]


def _entry(field: pa.Field, keeps_bytes: bool) -> dict[str, object]:
    entry: dict[str, object] = {"name": field.name, "datatype": "string"}
    shape, element = vector_shape(decoded_type(field.type))
    if is_plain_number(element):
        kind = _FLOAT_NAMES.get(str(element), str(element))
        if shape:
            entry["subtype"] = f"{kind}[{','.join(map(str, shape))}]"
        else:
            entry["datatype"] = kind
    elif element == pa.binary() and keeps_bytes:
        entry["datatype"] = "binary"
    elif shape or is_list(element) or pa.types.is_struct(element):
        entry["subtype"] = "json"
    notes = notes_of(field)
    entry |= {key: notes.pop(key) for key in ("unit", "description") if key in notes}
    return entry | {"meta": notes} if notes else entry
