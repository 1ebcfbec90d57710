"""Writes Parquet, a batch at a time."""

from collections.abc import Iterable
from typing import IO

import pyarrow as pa
import pyarrow.parquet

from ..arrays import flattened, is_text
from ..astropy_header import PARQUET_KEY, header_text
from ..notation import typed

# An older Arrow writes an empty cell among vectors, and then cannot read it.
KEEPS_EMPTY_VECTORS = int(pa.__version__.split(".")[0]) >= 26


def write_parquet(file: IO[bytes], schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    """A column's notes go into its field's metadata, and into the header that astropy reads."""
    # With Arrow 18, astropy reads no other kind of text.
    schema = pa.schema(f.with_type(pa.string()) if is_text(f.type) else f for f in typed(schema))
    # Without a length astropy fails on a column of text that has empty cells. 0 sets no limit.
    lengths = {f"table::len::{field.name}": "0" for field in schema if is_text(field.type)}
    header = header_text(schema, keeps_bytes=True)
    schema = schema.with_metadata({PARQUET_KEY.decode(): header, **lengths})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            columns = batch.cast(schema).columns
            if not KEEPS_EMPTY_VECTORS:
                columns = [_with_empty_elements(cells.combine_chunks()) for cells in columns]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def _with_empty_elements(cells: pa.Array) -> pa.Array:
    if not pa.types.is_fixed_size_list(cells.type):
        return cells
    elements = _with_empty_elements(flattened(cells))
    return pa.FixedSizeListArray.from_arrays(elements, type=cells.type)
