"""Reads Parquet, with every cell as the text that a CSV file would hold."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from madjax.errors import InputError, check_limit
from madjax.tables import grid


def read_parquet(path: Path) -> grid.Grid:
    """A field of a struct is the column `outer.inner`. A list becomes JSON, and null is empty."""
    batches, size = [], 0
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            grid.check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
            for batch in file.iter_batches(4096):  # A small file may unpack to any size.
                check_limit(path, size := size + batch.nbytes, grid.MOST_BYTES, "bytes or more")
                batches.append(batch)
            table = pa.Table.from_batches(batches, file.schema_arrow)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path}: damaged, or not a Parquet file: {error}") from error
    # pandas stores a frame's row numbers under this name.
    table = table.drop_columns([name for name in table.column_names if name == "__index_level_0__"])
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns, faults = [], {}
    for position, column in enumerate(table.columns):
        try:
            column.validate(full=True)
            columns.append(pa.chunked_array(map(_text, column.chunks), grid.TEXT))
        except (pa.ArrowException, TypeError) as error:
            columns.append(pa.chunked_array([pa.nulls(len(table), grid.TEXT)]))
            faults[position] = 1, f"cannot be read as text: {error}"
    return grid.Grid(table.column_names, columns, pd.RangeIndex(1, len(table) + 1), faults, [])


def _text(cells: pa.Array) -> pa.Array:
    if pa.types.is_nested(cells.type):
        which = np.arange(len(cells))
        if cells.type == pa.list_(pa.string()) and not cells.values.null_count:
            # Lists of labels repeat, and each is written once: ten times as fast.
            keys = pc.binary_join(cells, "\0").dictionary_encode(null_encoding="encode").indices
            _, first, which = np.unique(keys, return_index=True, return_inverse=True)
            cells = cells.take(first)
        texts = ["" if c is None else json.dumps(c, ensure_ascii=False) for c in cells.to_pylist()]
        cells = pa.array(texts, grid.TEXT).take(which)
    elif pa.types.is_duration(cells.type):  # As pandas writes it; Arrow's text lacks the unit.
        cells = pa.array(
            cells.to_pandas().map(str, na_action="ignore"), grid.TEXT, from_pandas=True
        )
    elif pa.types.is_floating(cells.type):
        # pandas saves whole numbers as floats when there is a gap among them.
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.is_finite(cells))
        exact = pc.if_else(whole, cells, None).cast(pa.int64())
        if (pc.max(pc.abs(exact)).as_py() or 0) >= 2 ** (53 if cells.type == "double" else 24):
            raise pa.ArrowInvalid("its numbers are too long for floats, and lost digits")
        cells = pc.coalesce(exact.cast(grid.TEXT), cells.cast(grid.TEXT))
    return cells.cast(grid.TEXT).fill_null("")
