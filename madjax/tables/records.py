"""Reads JSON objects as rows: one on each line, or all in a list."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from madjax.errors import InputError
from madjax.tables import grid
from madjax.tables.text import read_text

Record = tuple[int, dict[str, Any]]  # its line or its place in the list, and the object
_VALUE = re.compile(r"\S")
# Numbers stay as typed, since ids are text. pandas saves whole numbers beside a gap as 7.0.
DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda text: text.removesuffix(".0"), parse_constant=lambda _: None
)


def read_records(path: Path, encoding: str | None = None) -> Iterator[Record]:
    text, row, start, end = read_text(path, encoding), 1, 0, 0
    while found := _VALUE.search(text, end):
        row, start = row + text.count("\n", start, found.start()), found.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, row {error.lineno}: not JSON: {error.msg}") from error
        if not start and path.suffix.lower() == ".json" and _is_whole_frame(value):
            raise InputError(f'{path}: not an object per row; in pandas, use orient="records"')
        for place, record in enumerate(value, 1) if isinstance(value, list) else [(row, value)]:
            if not isinstance(record, dict):
                raise InputError(f"{path}, row {place}: not a JSON object, so its cells lack names")
            yield place, record


def records_grid(path: Path | str, records: Iterable[Record]) -> grid.Grid:
    """A key within an object is the column `outer.inner`. A list stays JSON, and null is empty."""
    parts, numbers, records = [], list[int](), iter(records)
    names: dict[str, None] = {}
    try:
        while batch := list(islice(records, 20_000)):
            numbers += [row for row, _ in batch]
            rows = [_cells(record) for _, record in batch]
            names |= dict.fromkeys(name for cells in rows for name in cells)
            grid.check_shape(path, len(numbers), len(names))
            parts.append(pa.Table.from_pylist(rows, pa.schema((n, grid.TEXT) for n in names)))
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: {error.object!r:.60} holds half a character") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error
    if not names:
        raise InputError(f"{path}: the file is empty")
    table = pa.concat_tables(parts, promote_options="default")
    return grid.Grid(table.column_names, table.columns, pd.Index(numbers), {}, [])


def _is_whole_frame(value: Any) -> bool:
    """As pandas saves one by default, or in any form but records."""
    return isinstance(value, dict) and (
        isinstance(value.get("data"), list) or set(map(type, value.values())) == {dict}
    )


def _cells(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in record.items():
        if value is None or isinstance(value, str):
            cells[prefix + key] = value or ""
        elif isinstance(value, dict):
            cells |= _cells(value, f"{prefix}{key}.")
        else:
            cells[prefix + key] = json.dumps(value, ensure_ascii=False)
    return cells
