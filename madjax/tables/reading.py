"""Reads a file of any known format into a table of text."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madjax.errors import InputError, check_limit, some_of
from madjax.tables import grid
from madjax.tables.delimited import read_delimited
from madjax.tables.grid import column_key
from madjax.tables.records import Record, read_records, records_grid
from madjax.tables.spoilt import refuse_spoilt
from madjax.tables.table import Table

log = logging.getLogger(__name__)

JSON = (".jsonl", ".ndjson", ".json")
_EXCEL, _PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_SUFFIXES = (".csv", ".tsv", *_EXCEL, *_PARQUET, *JSON, *_OTHER_SPREADSHEETS)
_COPYING_SECONDS = 60  # Files copied together count as equally old.


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as stripped text, by row number and by the `column_key` of its column's name.

    A spoilt cell is refused in the `required` and `optional` columns, and kept in others.
    """
    table = load_table(path, required)
    needed = table.pick(list(dict.fromkeys(map(table.need, required))))
    others = table.pick(list(filter(None, dict.fromkeys(map(table.find, optional)))), whole=False)
    for _, column in (*needed.items(), *others.items()):
        refuse_spoilt(table.source, column, pd.Index(column))
    if table.notes:
        log.info("%s: %s", path, " ".join(table.notes))
    cells = table.cells.drop(columns=["", grid.ROW_NAMES], errors="ignore").rename(
        columns=column_key
    )
    for name in cells.columns[cells.columns.duplicated()]:
        raise InputError(f"{path}: two columns are named {name!r}")
    return cells.fillna("")


def load_table(path: Path, sought: grid.Sought = (), sheet: str | None = None) -> Table:
    """The suffix tells the format. `sought` names columns by which to know the header."""
    grid.check_file(path)
    suffix = path.suffix.lower()
    if suffix in _EXCEL:
        from madjax.tables.workbook import read_workbook

        return _tidy(path, read_workbook(path, sought, sheet))
    if suffix in _OTHER_SPREADSHEETS:
        raise InputError(f"{path}: save it as .xlsx or .csv")
    if sheet is not None:
        raise InputError(f"{path}: only an Excel workbook has sheets")
    if suffix in _PARQUET:
        from madjax.tables.parquet import read_parquet

        return _tidy(path, read_parquet(path))
    if suffix in JSON:
        return records_table(path, read_records(path))
    return _tidy(path, read_delimited(path, sought))


def records_table(path: Path, records: Iterable[Record]) -> Table:
    return _tidy(path, records_grid(path, records))


def find_table(default: Path) -> Path:
    """`default` if it exists, or else the one table beside it with the same stem."""
    found = [
        path
        for path in sorted(default.parent.glob("*.*"))
        if path.stem.casefold() == default.stem and path.suffix.lower() in _SUFFIXES
    ]
    if len(found) > 1 and default not in found:
        raise InputError(f"{default.parent}: keep one of {some_of(path.name for path in found)}")
    for other in found if default in found else ():
        if other.stat().st_mtime > default.stat().st_mtime + _COPYING_SECONDS:
            raise InputError(f"{other}: is newer than {default.name} beside it; keep one of them")
    return found[0] if len(found) == 1 else default


def _tidy(path: Path, found: grid.Grid) -> Table:
    """Strips cells, and drops empty rows and repeats of the header. Empties `found.columns`."""
    names = [name.strip(grid.PADDING) for name in found.names]
    last_named = max((position for position, name in enumerate(names) if name), default=-1)
    used, repeated = np.zeros(len(found.rows), bool), np.ones(len(found.rows), bool)
    columns: list[pd.Series] = []
    faults, apart, unnamed, parted = {}, [], 0, False
    for position, name in enumerate(names):
        cells, filled = _stripped(path, found.columns.pop(0).chunks, found.rows)
        if name:
            used |= filled
            repeated &= _equal(cells, name) if repeated.any() else False
            apart += [name] * parted
        elif not filled.any():
            parted = len(columns) > 1
            continue
        elif position == 0:
            name = grid.ROW_NAMES
            used |= filled.all() and not pc.all(pc.utf8_is_digit(cells)).as_py()
        else:
            where = f"{path}, row {found.rows[int(filled.argmax())]}"
            if position == last_named + 1:
                raise InputError(
                    f"{where}: more cells than the header has names; look for a stray separator, "
                    "a header of two rows, or labels that are not joined by '|'"
                )
            faults[""], unnamed = f"{where}: column {position + 1} has no name", unnamed + 1
        if position in found.faults:
            row, cause = found.faults[position]
            faults.setdefault(name, f"{path}, row {row}: {name} {cause}")
        columns.append(pd.Series(cells, found.rows, str, name))
    table = pd.DataFrame(dict(enumerate(columns)), found.rows, copy=False)
    table = table.set_axis([column.name for column in columns], axis=1)
    counts = {
        "Empty rows": (~used).sum(),
        "Repeats of the header": (repeated & used).sum(),
        "Columns without a name": unnamed,
    }
    notes = [f"{what}, passed over: {count:,}." for what, count in counts.items() if count]
    rows = used & ~repeated
    pa.default_memory_pool().release_unused()
    table = table if rows.all() else table[rows]
    return Table(str(path), table, faults, (*found.notes, *notes), apart)


def _stripped(
    path: Path, chunks: list[pa.Array], rows: pd.Index
) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The cells, and which are filled. A chunk at a time, so that a column is never held twice."""
    filled, start = np.zeros(len(rows), bool), 0
    for place, chunk in enumerate(chunks):
        stripped = pc.utf8_trim(chunk, grid.PADDING)
        lengths = pc.binary_length(stripped).fill_null(0).to_numpy()
        if lengths.max(initial=0) > grid.MOST_CELL_BYTES:
            where = f"{path}, row {rows[start + int(lengths.argmax())]}"
            check_limit(where, lengths.max(), grid.MOST_CELL_BYTES, "bytes in a cell")
        filled[start : start + len(chunk)] = lengths > 0
        start += len(chunk)
        chunks[place] = chunk if stripped.equals(chunk) else stripped
    return pa.chunked_array(chunks, grid.TEXT), filled


def _equal(cells: pa.ChunkedArray, text: str) -> np.ndarray:
    """In any case. Lengths are the quicker to compare."""
    equal = pc.equal(pc.binary_length(cells), len(text.encode())).fill_null(False)
    found = np.array(equal)
    found[found] = pc.equal(pc.utf8_lower(cells.filter(equal)), pc.utf8_lower(text)).to_numpy()
    return found
