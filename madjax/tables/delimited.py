"""Reads text whose cells are parted by commas, semicolons or tabs."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from madjax.errors import InputError
from madjax.tables import grid
from madjax.tables.formulas import unescape
from madjax.tables.text import detect_encoding, encoding_note, open_text

_SEPARATORS = ",;\t"
_MOST_ROW_BYTES = 16_000_000


class _File(NamedTuple):
    path: Path
    encoding: str
    separator: str


def read_delimited(path: Path, sought: grid.Sought) -> grid.Grid:
    """The separator is the one that shows the sought names, or else gives the most even rows."""
    encoding = detect_encoding(path)
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_ROW_BYTES))
    with open_text(path, encoding) as text:
        start = text.read(_MOST_ROW_BYTES).encode()
    tops = {mark: _top_rows(start, mark) for mark in _SEPARATORS}
    grid.check_shape(path, 1, max((len(row) for top in tops.values() for row in top), default=0))
    headers = {mark: grid.find_header(top, sought) for mark, top in tops.items()}
    separator = max(headers, key=lambda mark: (headers[mark].fit[0], _evenness(tops[mark])))
    header, top = headers[separator], tops[separator]
    if not header.names:
        raise InputError(f"{path}: the file is empty")

    columns = _columns(_File(path, encoding, separator), max(map(len, top)))
    first, padding = header.position + 1, [""] * (len(columns) - len(header.names))
    names = unescape(pa.array(header.names + padding)).to_pylist()
    columns = [unescape(column[first:]) for column in columns]
    rows = pd.RangeIndex(first + 1, first + 1 + len(columns[0]))
    notes = encoding_note(encoding) + grid.title_note(top, header)
    return grid.Grid(names, columns, rows, {}, notes)


def _top_rows(start: bytes, separator: str) -> list[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(start), "utf-8")
    return list(islice(_rows(text, separator), grid.TOP_ROWS))


def _evenness(top: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = [len(row) for row in top if len(row) > 1]
    return max(((widths.count(width), width) for width in widths), default=(0, 0))


def _columns(file: _File, width: int) -> list[pa.ChunkedArray]:
    """Arrow reads fast, but is silent on odd quotes, so Python's strict reader checks those."""
    lines, quotes, padded = 0, 0, False
    with open_text(file.path, file.encoding) as text:
        while block := text.read(1 << 20) + text.readline(_MOST_ROW_BYTES):
            lines += block.count("\n") + (not block.endswith("\n"))
            if '"' in block:
                quotes += block.count('"')
                padded |= f'{file.separator} "' in block
    if padded:  # Arrow would take a quote after a space for text.
        tidy = io.StringIO()
        csv.writer(tidy, delimiter=file.separator).writerows(_strict_rows(file))
        content = pa.py_buffer(tidy.getvalue().encode())
        return _parse(file._replace(encoding="utf-8"), content, lines, width)
    columns = _parse(file, file.path, lines, width)
    # A stray quote swallows the rows up to the next one, or the end.
    if quotes % 2 or len(columns[0]) < lines:
        for _ in _strict_rows(file):
            pass
    return columns


def _parse(
    file: _File, content: Path | pa.Buffer, height: int, width: int
) -> list[pa.ChunkedArray]:
    grid.check_shape(file.path, height, width)
    wider: list[int] = []

    def stop(row: pyarrow.csv.InvalidRow) -> str:
        wider.append(row.actual_columns)
        return "error"

    names = list(map(str, range(width)))
    try:
        return pyarrow.csv.read_csv(
            pa.input_stream(content, compression=None),
            pyarrow.csv.ReadOptions(
                column_names=names,
                encoding=file.encoding.removesuffix("-sig"),  # Arrow skips the mark itself.
                use_threads=False,  # Threads would hold several blocks at once.
                block_size=_MOST_ROW_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=file.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=stop,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, grid.TEXT)),
        ).columns
    except pa.ArrowInvalid as error:
        if wider:  # Doubling bounds the number of tries.
            return _parse(file, content, height, max(*wider, min(2 * width, grid.MOST_COLUMNS)))
        raise InputError(
            f"{file.path}: a stray quote, or a row over the limit of {_MOST_ROW_BYTES:,} bytes"
        ) from error


def _rows(text: TextIO, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)


def _strict_rows(file: _File) -> Iterator[list[str]]:
    whole = 0
    try:
        with open_text(file.path, file.encoding) as text:
            for row in _rows(text, file.separator, strict=True):
                whole += 1
                yield row
    except csv.Error as error:
        raise InputError(f"{file.path}, row {whole + 1}: a stray quote: {error}") from error
