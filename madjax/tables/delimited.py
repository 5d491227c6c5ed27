"""Reads text whose cells are parted by commas, semicolons or tabs."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from madjax.errors import InputError
from madjax.tables import grid
from madjax.tables.formulas import unescape
from madjax.tables.text import read_utf8

_MOST_ROW_BYTES = 16_000_000


def read_delimited(path: Path, sought: grid.Sought, encoding: str | None) -> grid.Grid:
    """The separator is the one that shows the sought names, or else gives the most even rows."""
    content, notes = read_utf8(path, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_ROW_BYTES))
    start = content[:_MOST_ROW_BYTES]
    tops = {mark: list(islice(_rows(start, mark), grid.TOP_ROWS)) for mark in ",;\t"}
    grid.check_shape(path, 1, max((len(row) for top in tops.values() for row in top), default=0))
    headers = {mark: grid.find_header(top, sought) for mark, top in tops.items()}
    mark = max(headers, key=lambda mark: (headers[mark].fit[0], _usual_width(tops[mark])))
    header, top = headers[mark], tops[mark]
    if not header.names:
        raise InputError(f"{path}: the file is empty")
    first = header.position + 1
    columns = [
        unescape(cells[first:]) for cells in _parse(path, content, mark, _usual_width(top)[1])
    ]
    names = unescape(pa.array(header.names)).to_pylist()
    rows = pd.RangeIndex(first + 1, first + 1 + len(columns[0]))
    return grid.Grid(names, columns, rows, {}, notes + grid.title_note(top, header))


def _usual_width(top: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = Counter(len(row) for row in top if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _parse(path: Path, content: bytes, mark: str, width: int) -> list[pa.ChunkedArray]:
    """Arrow takes the rows of `width` cells, and hands back the others."""
    if f'{mark} "'.encode() in content:  # Arrow would take a quote after a space for text.
        content = re.sub(rf'(?<![^{mark}\r\n]) *("(?:[^"]++|"")*+") *'.encode(), rb"\1", content)
    lines = (content.count(b"\n") or content.count(b"\r")) + (content[-1] not in b"\r\n")
    grid.check_shape(path, lines, width)
    names, uneven = list(map(str, range(width))), dict[int, str]()
    try:
        columns = pyarrow.csv.read_csv(
            pa.py_buffer(content + b"\n" if lines == 1 else content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_MOST_ROW_BYTES, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=mark,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: uneven.update({row.number - 1: row.text}) or "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, grid.TEXT)),
        ).columns
    except pa.ArrowInvalid as error:
        limit = f"the limit of {_MOST_ROW_BYTES:,} bytes"
        raise InputError(f"{path}: a stray quote, or a row over {limit}") from error
    count = len(columns[0]) + len(uneven)
    if count < lines or content.count(b'"') % 2:
        _refuse_stray_quote(path, content, mark)
    if not uneven:
        return columns
    others = list(csv.reader(uneven.values(), delimiter=mark))
    grid.check_shape(path, count, max(map(len, others)))
    order = np.argsort(
        np.r_[np.delete(np.arange(count), list(uneven)), list(uneven)], kind="stable"
    )
    lacking = pa.chunked_array([pa.nulls(len(columns[0]), grid.TEXT)])
    return [
        pa.chunked_array(
            [*(even or lacking).chunks, pa.array(odd or [None] * len(others), grid.TEXT)]
        ).take(order)
        for even, odd in zip_longest(columns, zip_longest(*others))
    ]


def _rows(content: bytes, mark: str, strict: bool = False) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", "ignore")
    return csv.reader(text, delimiter=mark, skipinitialspace=True, strict=strict)


def _refuse_stray_quote(path: Path, content: bytes, mark: str) -> None:
    """One swallows the rows up to the next quote, on which Arrow is silent."""
    whole = 0
    try:
        for _ in _rows(content, mark, strict=True):
            whole += 1
    except csv.Error as error:
        raise InputError(f"{path}, row {whole + 1}: a stray quote: {error}") from error
