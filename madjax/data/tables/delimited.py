"""Reads text whose cells are parted by commas, semicolons or tabs."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from madjax.data.tables import grid
from madjax.data.tables.formulas import unescape
from madjax.data.tables.text import read_utf8
from madjax.errors import InputError

_SEPARATORS = ",;\t"
_MOST_ROW_BYTES = 16_000_000


def read_delimited(path: Path, sought: Sequence[str]) -> grid.Grid:
    """The separator is the one that shows the sought names, or else gives the most even rows."""
    data, notes = read_utf8(path)
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_ROW_BYTES))
    start = data[:_MOST_ROW_BYTES].decode(errors="ignore").encode()
    tops = {mark: list(islice(_rows(start, mark), grid.TOP_ROWS)) for mark in _SEPARATORS}
    grid.check_shape(path, 1, max((len(row) for top in tops.values() for row in top), default=0))
    headers = {mark: grid.find_header(top, sought) for mark, top in tops.items()}
    separator = max(headers, key=lambda mark: (headers[mark].fit[0], _evenness(tops[mark])))
    header, top = headers[separator], tops[separator]
    if not header.names:
        raise InputError(f"{path}: the file is empty")
    width = max(map(len, top))
    grid.check_shape(path, max(data.count(b"\n"), data.count(b"\r")), width)

    if f'{separator} "'.encode() in data:  # Arrow would take such a quote for text.
        data = _without_padding(path, data, separator)
    columns = _parse(path, data, separator, width)
    # A stray quote swallows the rows up to the next one, or the end.
    if (quotes := data.count(b'"')) and (quotes % 2 or any(map(_has_line_break, columns))):
        for _ in _strict_rows(path, data, separator):
            pass
    first = header.position + 1
    names = unescape(pa.array(header.names + [""] * (width - len(header.names)))).to_pylist()
    columns = [unescape(column[first:]) for column in columns]
    rows = pd.RangeIndex(first + 1, first + 1 + len(columns[0]))
    return grid.Grid(names, columns, rows, {}, notes + grid.title_note(top, header))


def _evenness(top: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = [len(row) for row in top if len(row) > 1]
    return max(((widths.count(width), width) for width in widths), default=(0, 0))


def _parse(path: Path, data: bytes, separator: str, width: int) -> list[pa.ChunkedArray]:
    too_long: list[int] = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        too_long.append(row.number)
        return "error"

    names = list(map(str, range(width)))
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # Arrow knows the number of a row only on one thread.
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=_MOST_ROW_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=refuse,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, grid.TEXT)),
        ).columns
    except pa.ArrowInvalid as error:
        if too_long:
            raise InputError(
                f"{path}, row {too_long[0]}: more cells than the header has names; look for a "
                "stray separator or quote"
            ) from error
        raise InputError(
            f"{path}: a stray quote, or a row over the limit of {_MOST_ROW_BYTES:,} bytes"
        ) from error


def _rows(data: bytes, separator: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _strict_rows(path: Path, data: bytes, separator: str) -> Iterator[list[str]]:
    whole = 0
    try:
        for row in _rows(data, separator, strict=True):
            whole += 1
            yield row
    except csv.Error as error:
        raise InputError(f"{path}, row {whole + 1}: a stray quote: {error}") from error


def _without_padding(path: Path, data: bytes, separator: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(_strict_rows(path, data, separator))
    return text.getvalue().encode()


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return any(pc.any(pc.match_substring(column, end)).as_py() for end in "\n\r")
