"""Reads a sheet of an Excel workbook, with each cell as the text that was typed into it."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import pyarrow as pa
from openpyxl.utils import range_boundaries

from madjax.errors import InputError, check_limit, some_of
from madjax.tables import grid

MOST_UNPACKED_BYTES = 500_000_000
MOST_SHEET_CELLS = 20_000_000
_MOST_PACKING = 200  # Sheets pack to a twentieth or so of their size.
_EXACT_BELOW = 10**15  # Excel keeps 15 digits.
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>]")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, TypeError, OSError)


class _Date(str):
    """Excel also makes dates of text such as 1-2 and MAR1."""


class _Spread(str):
    """The text of a cell that is merged across columns."""


class _Faulty(str):
    """What a cell shows, and why its value cannot be trusted."""

    cause: str

    def __new__(cls, text: str, cause: str) -> "_Faulty":
        self = super().__new__(cls, text)
        self.cause = cause
        return self


def read_workbook(path: Path, sought: grid.Sought, sheet: str | None) -> grid.Grid:
    """Reads the named sheet, or else the only visible one that has the sought columns."""
    try:
        # openpyxl warns of each feature that it could not save again.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            content = _checked_content(path)
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            chosen = _choose_sheet(path, book.worksheets, sought, sheet)
            rows = _read_sheet(path, content, chosen)
    except InputError:
        raise
    except (*_DAMAGE, ValueError, NotImplementedError) as error:
        raise InputError(
            f"{path}: damaged, locked by a password, or not an .xlsx workbook: {error}"
        ) from error
    header = grid.find_header(rows[: grid.TOP_ROWS], sought)
    if not header.names:
        raise InputError(f"{path}: the sheet {chosen.title!r} is empty")
    first, width = header.position + 1, max(map(len, rows))
    numbers = pd.RangeIndex(first + 1, len(rows) + 1)
    banners = [row for row in rows[first:] if _is_banner(row)]
    for row in banners:
        row.clear()
    columns, faults = [], {}
    for position in range(width):
        cells = [row[position] if position < len(row) else "" for row in rows[first:]]
        columns.append(pa.chunked_array([pa.array(cells, grid.TEXT)]))
        if fault := _first_fault(cells):
            faults[position] = numbers[fault[0]], fault[1]
    notes = grid.title_note(rows, header)
    if banners:
        notes.append(f"Rows of one merged cell, taken as empty: {len(banners):,}.")
    if others := [other.title for other in book.worksheets if other is not chosen]:
        notes.insert(0, f"Read the sheet {chosen.title!r}, and not {some_of(others)}.")
    names = header.names + [""] * (width - len(header.names))
    return grid.Grid(names, columns, numbers, faults, notes)


def _checked_content(path: Path) -> io.BytesIO:
    """zipfile never unpacks more than the size that a member declares."""
    content = io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(content) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MOST_UNPACKED_BYTES, max(_MOST_PACKING * path.stat().st_size, 10_000_000))
    check_limit(path, unpacked, limit, "bytes when unpacked")
    return content


def _choose_sheet(path: Path, sheets: list[Any], sought: grid.Sought, name: str | None) -> Any:
    if name is not None:
        for sheet in sheets:
            if grid.column_key(sheet.title) == grid.column_key(name):
                return sheet
        titles = some_of((sheet.title for sheet in sheets), 12)
        raise InputError(f"{path}: no sheet {name!r} among {titles}")
    fits = defaultdict(list)
    for sheet in sheets:
        top = [list(map(_text, row)) for row in islice(_cells(sheet), grid.TOP_ROWS)]
        found, width = grid.find_header(top, sought).fit
        fits[found, min(width, 2), sheet.sheet_state == "visible"].append(sheet)
    best = fits[max(fits)]
    if len(best) > 1 and max(fits)[1]:
        raise InputError(
            f"{path}: the sheets {some_of(sheet.title for sheet in best)} fit alike; save the one "
            "that you mean by itself, or for votes name it with --sheet"
        )
    return best[0]


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs state a wrong size.
    return sheet.iter_rows()


def _read_sheet(path: Path, content: io.BytesIO, sheet: Any) -> list[list[str]]:
    # openpyxl's streaming mode skips merges, and its other mode takes ten times the memory.
    with sheet._get_source() as source:
        xml = source.read()
    merges = [range_boundaries(found.decode()) for found in _MERGE.findall(xml)]
    formulas = _formulas(path, content, sheet.title) if _FORMULA.search(xml) else {}
    rows: list[list[str]] = []
    for number, cells in _bounded(path, sheet):
        rows.append(list(map(_text, cells)))
        for position in formulas.get(number, ()):
            if cells[position].value is None and cells[position].data_type == "n":
                cause = "is a formula with no saved value; open the file in Excel and save it"
                rows[-1][position] = _Faulty("=", cause)
        while rows[-1] and not rows[-1][-1]:
            rows[-1].pop()
    while rows and not rows[-1]:
        rows.pop()
    width = max(map(len, rows), default=0)
    check_limit(path, len(rows) * width, MOST_SHEET_CELLS, "cells")
    _fill_merges(path, rows, width, merges)
    return rows


def _bounded(path: Path, sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """A small file may name a far cell, and openpyxl then makes up all those before it."""
    count = 0
    for number, cells in enumerate(_cells(sheet)):
        count += len(cells) or 1
        check_limit(path, count, MOST_SHEET_CELLS, "cells or more")
        yield number, cells


def _formulas(path: Path, content: io.BytesIO, title: str) -> dict[int, list[int]]:
    """Their columns, by row. A workbook opens to show either formulas or their saved values."""
    sheet = openpyxl.load_workbook(content, read_only=True, keep_links=False)[title]
    return {
        number: found
        for number, cells in _bounded(path, sheet)
        if (found := [position for position, cell in enumerate(cells) if cell.data_type == "f"])
    }


def _fill_merges(path: Path, rows: list[list[str]], width: int, merges: list[Any]) -> None:
    """A merged cell's text stands in each of the cells that it covers."""
    count = 0
    for left, top, right, bottom in merges:
        covered, right = rows[top - 1 : bottom], min(right, width)
        count += len(covered) * max(right - left + 1, 1)
        check_limit(path, count, MOST_SHEET_CELLS, "merged cells or more")
        if covered and left <= len(covered[0]):
            text = covered[0][left - 1]
            span = [_Spread(text) if right > left and type(text) is str else text] * (
                right - left + 1
            )
            for row in covered:
                row.extend([""] * (right - len(row)))
                row[left - 1 : right] = span


def _is_banner(row: list[str]) -> bool:
    """Whether it is a section's heading or a footnote, merged across the table."""
    first = next(filter(None, row), "")
    return isinstance(first, _Spread) and all(cell is first for cell in row if cell)


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return _Faulty(value, f"holds the error {value}")
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return _Date(str(value).removesuffix(" 00:00:00"))
    if value != int(value):
        return f"{value:.15g}"
    if abs(value) >= _EXACT_BELOW:
        cause = "is a number too long for Excel, which has cut its digits; store ids as text"
        return _Faulty(str(int(value)), cause)
    padding = cell.number_format  # "000" shows 7 as 007
    return str(int(value)).zfill(0 if padding.strip("0") else len(padding))


def _first_fault(cells: list[str]) -> tuple[int, str] | None:
    mixed = any(cell and not isinstance(cell, _Date) for cell in cells)
    for place, cell in enumerate(cells):
        if isinstance(cell, _Faulty):
            return place, cell.cause
        if mixed and isinstance(cell, _Date):
            return (
                place,
                f"is the date {cell}, which Excel may have made of text; retype it as text",
            )
    return None
