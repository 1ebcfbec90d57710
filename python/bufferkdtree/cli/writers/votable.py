"""Writes a VOTable, a batch at a time. astropy's own writer would hold the whole table."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import as_text, concatenated, decoded, decoded_type, flattened, joined, vector_shape
from ..formats import VOTABLE_FRAMES
from ..messages import InputError
from ..notation import typed
from ..source import notes_of
from ..units import parsed

# Any other type becomes text.
_DATATYPES = {
    pa.bool_(): "boolean",
    pa.uint8(): "unsignedByte",
    **dict.fromkeys((pa.int8(), pa.int16()), "short"),
    **dict.fromkeys((pa.uint16(), pa.int32()), "int"),
    **dict.fromkeys((pa.uint32(), pa.int64()), "long"),
    **dict.fromkeys((pa.float16(), pa.float32()), "float"),
    pa.float64(): "double",
}
# An element of a vector cannot be left empty.
_NULL_INTEGER = str(-(2**63))
_NOT_IN_XML = "[\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f\ufffe\uffff]"
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_START = """\
<?xml version="1.0" encoding="utf-8"?>
<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">
<RESOURCE type="results">
"""
_END = "</TABLEDATA></DATA>\n</TABLE>\n</RESOURCE>\n</VOTABLE>\n"


def write_votable(
    file: IO[bytes], path: Path, schema: pa.Schema, batches: Iterable[pa.Table]
) -> None:
    def refusal(what: str) -> InputError:
        cause = f"{what} holds a control character, which a VOTable cannot"
        return InputError(f"{path}: {cause}; write Parquet or CSV")

    schema = typed(schema)
    systems, fields = zip(*map(_declarations, range(len(schema)), schema), strict=True)
    start = "".join((_START, *systems, "<TABLE>\n", *fields, "<DATA><TABLEDATA>\n"))
    if re.search(_NOT_IN_XML, start):
        raise refusal("a column's name or description")
    file.write(start.encode())
    for batch in batches:
        columns = [_cells(decoded(cells.combine_chunks())) for cells in batch.cast(schema).columns]
        rows = joined("", "<TR><TD>", joined("</TD><TD>", *columns), "</TD></TR>\n")
        if (row := pc.index(pc.match_substring_regex(rows, _NOT_IN_XML), True).as_py()) >= 0:
            is_bad = [bool(re.search(_NOT_IN_XML, cells[row].as_py())) for cells in columns]
            raise refusal(f"column {schema.names[is_bad.index(True)]}")
        file.write(concatenated(rows))
    file.write(_END.encode())


def _declarations(number: int, field: pa.Field) -> tuple[str, str]:
    """A column's COOSYS, if it has one, and its FIELD."""
    notes, (shape, element) = notes_of(field), vector_shape(decoded_type(field.type))
    attributes = {"name": field.name, "datatype": "unicodeChar", "arraysize": "*"}
    inner = (
        f"<DESCRIPTION>{escape(notes['description'])}</DESCRIPTION>"
        if "description" in notes
        else ""
    )
    if element in _DATATYPES:
        attributes |= {
            "datatype": _DATATYPES[element],
            "arraysize": "x".join(map(str, shape[::-1])),
        }
        if shape and pa.types.is_integer(element):
            attributes["datatype"] = "long"
            inner += f'<VALUES null="{_NULL_INTEGER}"/>'
    attributes |= {"unit": _vounit(notes.get("unit", "")), "ucd": notes.get("ucd", "")}
    system = ""
    if "frame" in notes or "epoch" in notes:
        frame = notes.get("frame", "icrs")
        attributes["ref"] = f"coosys-{number}"
        declared = {
            "ID": attributes["ref"],
            "system": next((name for name, ours in VOTABLE_FRAMES.items() if ours == frame), frame),
            "equinox": notes.get("equinox", ""),
            "epoch": re.sub(r"^(?=\d)", "J", notes.get("epoch", "")),
        }
        system = _element("COOSYS", declared, "")
    return system, _element("FIELD", attributes, inner)


def _element(tag: str, attributes: dict[str, str], inner: str) -> str:
    given = "".join(f" {key}={quoteattr(text)}" for key, text in attributes.items() if text)
    return f"<{tag}{given}>{inner}</{tag}>\n"


def _vounit(unit: str) -> str:
    """A unit that the standard lacks keeps its spelling."""
    known = parsed(unit) if unit else None
    try:
        return unit if known is None else str(known.to_string("vounit"))
    except ValueError:
        return unit


def _cells(cells: pa.Array) -> pa.Array:
    shape, element = vector_shape(cells.type)
    if element not in _DATATYPES:
        texts = as_text(cells).fill_null("")
        for character, entity in _ESCAPES.items():
            texts = pc.replace_substring(texts, character, entity)
        return texts
    rows = len(cells)
    for _ in shape:
        cells = flattened(cells)
    texts, null = as_text(cells), _NULL_INTEGER
    if element == pa.bool_():
        null = "?"
    elif pa.types.is_floating(element):
        texts = pc.replace_substring(pc.replace_substring(texts, "nan", "NaN"), "inf", "Inf")
        texts, null = pc.if_else(pc.equal(texts, "Inf"), "+Inf", texts), "NaN"
    if not shape:
        return texts.fill_null("")
    vectors = pa.LargeListArray.from_arrays(
        np.arange(rows + 1) * math.prod(shape), texts.fill_null(null)
    )
    return pc.binary_join(vectors, pa.scalar(" ", pa.large_string()))
