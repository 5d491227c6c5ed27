"""Reads a file of any known format into tables of text."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madjax.errors import InputError, check_limit, some_of
from madjax.tables import grid
from madjax.tables.delimited import read_delimited
from madjax.tables.grid import column_key
from madjax.tables.lost_values import refuse_lost
from madjax.tables.records import Record, read_records, records_grid
from madjax.tables.table import Table
lazy from madjax.tables.parquet import read_parquet
lazy from madjax.tables.workbook import read_workbook

log = logging.getLogger(__name__)

type Sources = Path | str | pd.DataFrame | Table | Sequence[Path | str | pd.DataFrame | Table]
_JSON = (".jsonl", ".ndjson", ".json")
_WORKBOOKS, _PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")
_SUFFIXES = (".csv", ".tsv", *_WORKBOOKS, *_PARQUET, *_JSON)
# The default for text from pandas 3, which 2.2 has under another name.
_TEXT_DTYPE = (
    "string[pyarrow_numpy]" if pd.__version__ < "2.3" else pd.StringDtype("pyarrow", np.nan)
)


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), encoding: str | None = None
) -> pd.DataFrame:
    """Every cell as stripped text, by row number and by the `column_key` of its column's name.

    A cell whose value is lost is refused in the `required` and `optional` columns only.
    """
    table = load_table(path, required, encoding)
    needed = table.pick(list(dict.fromkeys(map(table.need, required))))
    others = table.pick(list(filter(None, dict.fromkeys(map(table.find, optional)))), whole=False)
    for _, column in (*needed.items(), *others.items()):
        refuse_lost(table.source, column, pd.Index(column))
    if table.notes:
        log.info("%s: %s", path, " ".join(table.notes))
    cells = table.cells.drop(columns=["", grid.ROW_NAMES], errors="ignore")
    cells = cells.rename(columns=column_key)
    for name in cells.columns[cells.columns.duplicated()]:
        raise InputError(f"{path}: two columns are named {name!r}")
    return cells.fillna("")


def load_table(path: Path, sought: grid.Sought = (), encoding: str | None = None) -> Table:
    tables = load_all(path, sought, (), encoding)
    if len(tables) > 1:
        raise InputError(f"{path}: {some_of(dict(tables))} fit alike; save one by itself")
    return tables[0][1]


def load_all(
    sources: Sources,
    sought: grid.Sought = (),
    sheets: Sequence[str] = (),
    encoding: str | None = None,
    frame_name: str = "frame",
) -> list[tuple[str, Table]]:
    """Each table, with the name of its sheet or file. `sought` names columns that tell a header."""
    found: list[tuple[tuple[str, ...], Table]] = []
    single = isinstance(sources, Path | str | pd.DataFrame | Table)
    listed: Any = [sources] if single else sources
    for place, source in enumerate(listed):
        if isinstance(source, pd.DataFrame):
            named = set(source.index.names) - {None, *source.columns}
            cells = source.reset_index(drop=not named, allow_duplicates=True)
            name = f"{frame_name} {place + 1}" if place else frame_name
            source = Table(name, cells.rename(columns=str), {}, [], typed=True)
        if isinstance(source, Table):
            found.append((("", source.source, ""), source))
            continue
        inside = [p for p in sorted(Path(source).glob("[!.~]*")) if p.suffix.lower() in _SUFFIXES]
        for path in inside or [Path(source)]:
            tables = _load(path, sought, sheets, encoding)
            names = (path.resolve().parent.name, path.stem)
            found += [((*names, name * (len(tables) > 1)), tables[name]) for name in tables]
    if not found or len({table.source for _, table in found}) < len(found):
        raise InputError("give one or more tables, and each of them once")
    # Where all files have one name, their folders tell them apart.
    alike = len({stem for (_, stem, _), _ in found}) == 1 < len(found)
    return [(sheet or (folder if alike else stem), table) for (folder, stem, sheet), table in found]


def _load(
    path: Path, sought: grid.Sought, sheets: Sequence[str], encoding: str | None
) -> dict[str, Table]:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: {'holds no table' if path.is_dir() else 'no such file'}")
    limit = grid.MOST_JSON_BYTES if suffix == ".json" else grid.MOST_BYTES
    check_limit(path, path.stat().st_size, limit, "bytes")
    if suffix in _WORKBOOKS:
        found = read_workbook(path, sought, list(sheets))
        return {n: _tidy(f"{path}" + f", sheet {n!r}" * (len(found) > 1), found[n]) for n in found}
    if sheets:
        raise InputError(f"{path}: only a workbook has sheets")
    if suffix in _PARQUET:
        return {"": replace(_tidy(str(path), read_parquet(path)), headless=True)}
    if suffix in _JSON:
        return {"": records_table(path, read_records(path, encoding))}
    return {"": _tidy(str(path), read_delimited(path, sought, encoding))}


def records_table(source: Path | str, records: Iterable[Record]) -> Table:
    return replace(_tidy(str(source), records_grid(source, records)), headless=True)


def find_table(default: Path) -> Path:
    """The one table, or folder of tables, with the stem of `default`; or else `default`."""
    found = [
        path
        for path in sorted(default.parent.glob("*"))
        if path.stem.casefold() == default.stem
        and (path.suffix.lower() in _SUFFIXES or path.is_dir())
    ]
    if len(found) > 1:
        raise InputError(f"{default.parent}: keep one of {some_of(path.name for path in found)}")
    return found[0] if found else default


def _tidy(source: str, found: grid.Grid) -> Table:
    """Strips cells, and drops empty rows and repeats of the header. Empties `found.columns`."""
    names = [name.strip(grid.PADDING) for name in found.names]
    last_named = max((position for position, name in enumerate(names) if name), default=-1)
    used, repeated = np.zeros(len(found.rows), bool), np.ones(len(found.rows), bool)
    columns: list[pd.Series] = []
    faults, unnamed = {}, 0
    for position, name in enumerate(names + [""] * (len(found.columns) - len(names))):
        cells = pc.utf8_trim(found.columns.pop(0), grid.PADDING)
        filled = pc.not_equal(cells, "").fill_null(False).to_numpy()
        if name:
            used |= filled
            repeated &= _equal(cells, name) if repeated.any() else False
        elif not filled.any():
            continue
        elif position == 0:
            name = grid.ROW_NAMES
            used |= filled.all() and not pc.all(pc.utf8_is_digit(cells)).as_py()
        else:
            where = f"{source}, row {found.rows[int(filled.argmax())]}"
            if position == last_named + 1:
                raise InputError(
                    f"{where}: more cells than the header has names; look for a stray separator, "
                    "a header of two rows, or labels that are not joined by '|'"
                )
            faults[""], unnamed = f"{where}: column {position + 1} has no name", unnamed + 1
        if position in found.faults:
            row, cause = found.faults[position]
            faults.setdefault(name, f"{source}, row {row}: {name} {cause}")
        columns.append(pd.Series(cells, found.rows, _TEXT_DTYPE, name))
    table = pd.DataFrame(dict(enumerate(columns)), found.rows, copy=False)
    table = table.set_axis([column.name for column in columns], axis=1)
    counts = {
        "Empty rows": (~used).sum(),
        "Repeats of the header": (repeated & used).sum(),
        "Columns without a name": unnamed,
    }
    notes = [f"{what}, passed over: {count:,}." for what, count in counts.items() if count]
    rows = used & ~repeated
    return Table(source, table if rows.all() else table[rows], faults, found.notes + notes)


def _equal(cells: pa.ChunkedArray, text: str) -> np.ndarray:
    return pc.equal(pc.utf8_lower(cells), pc.utf8_lower(text)).fill_null(False).to_numpy()
