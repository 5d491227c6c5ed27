"""Reads Parquet, with every cell as the text that a CSV file would hold."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from madjax.errors import InputError, check_limit
from madjax.tables import grid


def read_parquet(path: Path) -> grid.Grid:
    """A field of a struct is the column `outer.inner`. A list becomes JSON, and null is empty."""
    try:
        table = _read_packed(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: damaged, or not a Parquet file: {error}") from error
    # pandas stores a frame's row numbers under this name.
    table = table.drop_columns([name for name in table.column_names if name == "__index_level_0__"])
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    unpacked = sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks)
    check_limit(path, unpacked, grid.MOST_BYTES, "bytes of text")
    columns, faults = [], {}
    for position, column in enumerate(table.columns):
        try:
            columns.append(pa.chunked_array(map(_text, column.chunks), grid.TEXT))
        except pa.ArrowException as error:
            columns.append(pa.chunked_array([pa.nulls(len(table), grid.TEXT)]))
            faults[position] = 1, f"cannot be read as text: {error}"
    return grid.Grid(table.column_names, columns, pd.RangeIndex(1, len(table) + 1), faults, [])


def _read_packed(path: Path) -> pa.Table:
    """Each distinct text is held once, so that its full size can be checked first."""
    about = pyarrow.parquet.read_metadata(path)
    groups = [about.row_group(n) for n in range(about.num_row_groups)]
    parts = [group.column(n) for group in groups for n in range(about.num_columns)]
    grid.check_shape(path, about.num_rows, about.num_columns)
    check_limit(path, sum(part.num_values for part in parts), grid.MOST_CELLS, "cells")
    size = sum(part.total_uncompressed_size for part in parts)
    check_limit(path, size, grid.MOST_BYTES, "bytes when unpacked")
    texts = [leaf.path for leaf in about.schema if leaf.physical_type == "BYTE_ARRAY"]
    with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
        return pa.Table.from_batches(file.iter_batches(), file.schema_arrow)


def _is_list(cells: pa.Array) -> bool:
    return isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)


def _text_bytes(cells: pa.Array) -> int:
    if _is_list(cells):
        return _text_bytes(cells.flatten())
    if not pa.types.is_dictionary(cells.type):
        return 0
    lengths = pc.binary_length(cells.dictionary)
    return pc.sum(lengths.take(cells.indices), min_count=0).as_py()


def _text(cells: pa.Array) -> pa.Array:
    if _is_list(cells):
        return _json_lists(cells)
    if pa.types.is_floating(cells.type):
        # pandas saves whole numbers as floats when there is a gap among them.
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.is_finite(cells))
        exact = pc.if_else(whole, cells, None).cast(pa.int64())
        if (pc.max(pc.abs(exact)).as_py() or 0) >= 2 ** (53 if cells.type == "double" else 24):
            raise pa.ArrowInvalid("its numbers are too long for floats, and lost digits")
        cells = pc.coalesce(exact.cast(grid.TEXT), cells.cast(grid.TEXT))
    return cells.cast(grid.TEXT).fill_null("")


def _json_lists(cells: pa.Array) -> pa.Array:
    entries = _text(cells.flatten())
    if not _is_list(cells.flatten()):
        coded = entries.dictionary_encode()
        quoted = [json.dumps(text, ensure_ascii=False) for text in coded.dictionary.to_pylist()]
        entries = pa.array(quoted, grid.TEXT).take(coded.indices)
    ends = pc.cumulative_sum(pc.list_value_length(cells).fill_null(0).cast(pa.int64()))
    lists = pa.LargeListArray.from_arrays(pa.concat_arrays([pa.array([0]), ends]), entries)
    opening, comma, closing, nothing = pa.array(["[", ",", "]", ""], grid.TEXT)
    text = pc.binary_join_element_wise(opening, pc.binary_join(lists, comma), closing, nothing)
    return pc.if_else(cells.is_valid(), text, nothing)
