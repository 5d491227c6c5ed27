"""Reads the sheets of a workbook, with each cell as the text that was typed into it."""

import datetime
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import python_calamine as calamine

from madjax.errors import InputError, check_limit, some_of
from madjax.tables import grid

MOST_UNPACKED_BYTES = 500_000_000
MOST_SHEET_CELLS = 20_000_000
_MOST_PACKING = 200  # Sheets pack to a twentieth or so of their size.
_EXACT_BELOW = 10**15  # Excel keeps 15 digits.
_DATES = (datetime.date, datetime.time, datetime.timedelta)
_UNSAVED = calamine.CellError(calamine.CellErrorType.Other, "=")
_DAMAGE = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


def read_workbook(path: Path, sought: grid.Sought, wanted: list[str]) -> dict[str, grid.Grid]:
    """The `wanted` sheets, in whose names * is any text; or else those that best fit `sought`."""
    try:
        parts = _xml_parts(path)
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            about = {sheet.name: sheet for sheet in book.sheets_metadata}
            keys = {name: grid.column_key(name) for name in about}
            for name in wanted:
                if not any(map(grid.name_pattern(name).fullmatch, keys.values())):
                    raise InputError(f"{path}: no sheet {name!r} among {some_of(about, 12)}")
            found = {
                name: _read_sheet(path, book, name, parts, sought)
                for name, sheet in about.items()
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
                and grid.name_pattern(*wanted or "*").fullmatch(keys[name])
            }
    except _DAMAGE as error:
        raise InputError(f"{path}: damaged, locked, too large or no workbook: {error}") from error
    fits = {
        name: (fit[0], min(fit[1], 2), about[name].visible == calamine.SheetVisibleEnum.Visible)
        for name, (fit, _) in found.items()
        if fit[1]
    }
    if not fits:
        raise InputError(f"{path}: there is nothing in {some_of(found)}")
    chosen = {name: found[name][1] for name in fits if wanted or fits[name] == max(fits.values())}
    if others := [name for name in about if name not in chosen]:
        next(iter(chosen.values())).notes.insert(0, f"Sheets passed over: {some_of(others)}.")
    return chosen


def _xml_parts(path: Path) -> dict[str, bytes]:
    """For what calamine does not tell. zipfile unpacks no more than a member declares."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        limit = min(MOST_UNPACKED_BYTES, max(_MOST_PACKING * path.stat().st_size, 10_000_000))
        check_limit(path, sum(m.file_size for m in archive.filelist), limit, "bytes when unpacked")
        parts = {name: archive.read(name) for name in archive.namelist() if name.endswith(".xml")}
    if b"-spanned=" in parts.get("content.xml", b"").partition(b"</table:table-row>")[2]:
        raise InputError(f"{path}: merged cells cannot be read from .ods; save it as .xlsx")
    return parts


def _read_sheet(
    path: Path, book: Any, name: str, parts: dict[str, bytes], sought: grid.Sought
) -> tuple[tuple[int, int], grid.Grid]:
    ods = "content.xml" in parts
    sheet = book.get_sheet_by_name(name, load_merged_cells=not ods)
    last = sheet.end or (0, 0)
    check_limit(path, (last[0] + 1) * (last[1] + 1), MOST_SHEET_CELLS, "cells")
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    xml = parts.get(f"xl/worksheets/sheet{book.sheet_names.index(name) + 1}.xml", b"")
    _restore(rows, xml, parts.get("xl/styles.xml", b""))
    headings = _fill_merges(path, rows, [] if ods else sheet.merged_cell_ranges)
    top = [list(map(_text, row)) for row in rows[: grid.TOP_ROWS]]
    header = grid.find_header(top, sought)
    first, notes = header.position + 1, grid.title_note(top, header)
    if headings := [place for place in headings if place >= first]:
        notes.append(f"Rows of one merged cell, taken as empty: {len(headings):,}.")
    for place in headings:
        rows[place] = [""] * len(rows[place])
    columns, faults = [], {}
    for position in range(len(header.names)):
        cells = [row[position] for row in rows[first:]]
        columns.append(pa.chunked_array([list(map(_text, cells))], grid.TEXT))
        if fault := _first_fault(cells):
            faults[position] = first + 1 + fault[0], fault[1]
    numbers = pd.RangeIndex(first + 1, len(rows) + 1)
    return header.fit, grid.Grid(header.names, columns, numbers, faults, notes)


def _restore(rows: list[list[Any]], xml: bytes, styles: bytes) -> None:
    """calamine takes an unsaved formula for an empty cell, and the number shown as 007 for 7."""
    zeros = dict(re.findall(rb'numFmtId="(\d+)" formatCode="(00+)"', styles))
    formats = re.findall(rb'<xf [^>]*?numFmtId="(\d+)"', styles.partition(b"<cellXfs")[2])
    digits = {b"%d" % style: len(zeros[f]) for style, f in enumerate(formats) if f in zeros}
    cell = rb'<c r="([A-Z]{1,3})(\d+)"(?: s="(\d+)")?(?: t="n")?>'
    unsaved = rb"(<f[^<]*+(?:</f>)?(?:<v ?/>|<v></v>)?</c>)"
    for letters, number, style, formula in re.findall(cell + unsaved + b"?" * bool(digits), xml):
        row, column = (
            int(number) - 1,
            sum((c - 64) * 26**n for n, c in enumerate(letters[::-1])) - 1,
        )
        if rows and column < len(rows[0]) and row * len(rows[0]) < MOST_SHEET_CELLS:
            rows += [[""] * len(rows[0]) for _ in range(row + 1 - len(rows))]
            if (value := rows[row][column]) == "" and formula:
                rows[row][column] = _UNSAVED
            elif style in digits and isinstance(value, float) and value < _EXACT_BELOW:
                rows[row][column] = _text(value).zfill(digits[style])


def _fill_merges(path: Path, rows: list[list[Any]], merges: list[Any]) -> list[int]:
    """Puts a merged cell in all that it covers. Returns the rows that hold one and nothing else."""
    spans, count = dict[int, int | None](), 0
    for (top, left), (bottom, right) in merges:
        for place, row in enumerate(rows[top : bottom + 1], top):
            width = len(row[left : right + 1])
            check_limit(path, count := count + width + 1, MOST_SHEET_CELLS, "merged cells or more")
            row[left : right + 1] = rows[top][left : left + 1] * width
            spans[place] = width if width > 1 and row[left] != "" else spans.get(place)
    return [place for place, width in spans.items() if width == sum(c != "" for c in rows[place])]


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, _DATES):
        return str(value).removesuffix(" 00:00:00")
    return str(value).upper() if isinstance(value, bool) else str(getattr(value, "value", value))


def _first_fault(cells: list[Any]) -> tuple[int, str] | None:
    mixed = any(cell != "" and not isinstance(cell, _DATES) for cell in cells)
    for place, cell in enumerate(cells):
        if cell is _UNSAVED:
            return place, "is a formula with no saved value; open the file in Excel and save it"
        if isinstance(cell, calamine.CellError):
            return place, f"holds the error {cell.value}"
        if isinstance(cell, float | int) and abs(cell) >= _EXACT_BELOW:
            return place, "is a number too long for Excel, which cuts its digits; store ids as text"
        if mixed and isinstance(cell, _DATES):
            return place, f"is the date {_text(cell)}, which Excel may have made of text; retype it"
    return None
