"""Writes CSV that spreadsheets show as text, and that `read_table` gives back unchanged."""

import codecs
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from madjax.files import replacing
from madjax.tables.formulas import escape
from madjax.tables.grid import TEXT

_DIGITS = 6  # as many as float32 keeps
_BLOCK_CELLS = 2_000_000


def write_table(path: Path, table: pd.DataFrame, exact: bool = False) -> None:
    """Leaves out the index. Numbers keep six digits or, with `exact`, all.

    Where two columns have one name, as when a class is called "item", the later is "item (2)".
    """
    names = escape(pa.array(distinct_names([str(name) for name in table.columns]), TEXT))
    columns = [_cells(column) for _, column in table.items()]
    texts = [column for column in columns if column.type == TEXT]
    with replacing(path) as file:
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        if not all(pc.all(pc.string_is_ascii(c), min_count=0).as_py() for c in [names, *texts]):
            file.write(codecs.BOM_UTF8)
        header = [names[n : n + 1] for n in range(len(names))]
        pyarrow.csv.write_csv(_unnamed(header), file, _options([names]))
        options, step = _options(texts), _BLOCK_CELLS // len(columns) + 1
        for start in range(0, len(table), step):
            block = (_numbers(column[start : start + step], exact) for column in columns)
            pyarrow.csv.write_csv(_unnamed(block), file, options)


def distinct_names(names: list[str]) -> list[str]:
    taken, distinct = set(names), dict[str, None]()
    for name in names:
        renamed, count = name, 1
        while renamed in distinct or (count > 1 and renamed in taken):
            count += 1
            renamed = f"{name} ({count})"
        distinct[renamed] = None
    return list(distinct)


def _cells(column: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    return escape(pa.array(column.astype(str), TEXT))


def _numbers(cells: pa.Array, exact: bool) -> pa.Array:
    """Arrow prints the fewest digits that name a number in its type."""
    if not pa.types.is_floating(cells.type):
        return cells
    if exact:
        return cells.cast(pa.float64())
    values = cells.to_numpy(zero_copy_only=False).astype(float)
    with np.errstate(all="ignore"):
        scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(np.abs(values))).clip(-99, 99))
        return pa.array((np.rint(values * scale) / scale).astype(np.float32), from_pandas=True)


def _options(texts: list[pa.Array]) -> pyarrow.csv.WriteOptions:
    """Arrow quotes all text or none."""
    quoted = any(pc.any(pc.match_substring_regex(cells, '[,"\r\n]')).as_py() for cells in texts)
    style = "needed" if quoted else "none"
    return pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)


def _unnamed(columns: Iterable[pa.Array]) -> pa.Table:
    return pa.table({str(position): column for position, column in enumerate(columns)})
