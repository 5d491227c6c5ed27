"""Reads JSON objects as rows: one on each line, or all in a list."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from madjax.errors import InputError
from madjax.tables import grid
from madjax.tables.text import read_text

MOST_NESTING = 100
Record = tuple[int, dict[str, Any]]  # its line or its place in the list, and the object

_BATCH = 20_000
_SPACE = re.compile(r"\s*")
# Numbers stay as typed, since ids are text. pandas saves whole numbers beside a gap as 7.0.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda text: text.removesuffix(".0"), parse_constant=lambda _: None
)


def read_records(path: Path) -> Iterator[Record]:
    grid.check_file(path)
    text = read_text(path)
    row, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        row, start = row + text.count("\n", start, space.end()), space.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, row {error.lineno}: not JSON: {error.msg}") from error
        except RecursionError as error:
            raise InputError(_too_deep(path, row)) from error
        if path.suffix.lower() == ".json" and not start and _is_whole_frame(value):
            raise InputError(f'{path}: not an object per row; in pandas, use orient="records"')
        for place, record in enumerate(value, 1) if isinstance(value, list) else [(row, value)]:
            if not isinstance(record, dict):
                raise InputError(f"{path}, row {place}: not a JSON object, so its cells lack names")
            yield place, record


def records_grid(path: Path, records: Iterable[Record]) -> grid.Grid:
    """A key within an object is the column `outer.inner`. A list stays JSON, and null is empty."""
    chunks: dict[str, list[pa.Array]] = {}
    numbers, count, records = [np.zeros(0, int)], 0, iter(records)
    while batch := list(islice(records, _BATCH)):
        rows = [_cells(record, path, row) for row, record in batch]
        for name in dict.fromkeys(name for cells in rows for name in cells):
            if name not in chunks:
                grid.check_shape(path, count + len(rows), len(chunks) + 1)
                chunks[name] = [pa.nulls(count, grid.TEXT)]
        count += len(rows)
        grid.check_shape(path, count, len(chunks))
        for name, parts in chunks.items():
            try:
                parts.append(pa.array([cells.get(name) for cells in rows], grid.TEXT))
            except UnicodeEncodeError as error:
                raise InputError(f"{path}: {error.object!r:.60} holds half a character") from error
        numbers.append(np.array([row for row, _ in batch]))
    if not chunks:
        raise InputError(f"{path}: the file is empty")
    columns = [pa.chunked_array(parts) for parts in chunks.values()]
    return grid.Grid(list(chunks), columns, pd.Index(np.concatenate(numbers)), {}, [])


def _is_whole_frame(value: Any) -> bool:
    """As pandas saves one by default, or in any form but records."""
    return isinstance(value, dict) and (
        isinstance(value.get("data"), list) or set(map(type, value.values())) == {dict}
    )


def _cells(record: dict[str, Any], path: Path, row: int) -> dict[str, str]:
    cells = {}
    for name, value in record.items():
        if isinstance(value, str):
            cells[name] = value
        elif _nests_beyond(value, MOST_NESTING - 1):
            raise InputError(_too_deep(path, row))
        elif isinstance(value, dict):
            cells.update({f"{name}.{key}": text for key, text in _cells(value, path, row).items()})
        else:
            cells[name] = "" if value is None else json.dumps(value, ensure_ascii=False)
    return cells


def _nests_beyond(value: Any, levels: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_nests_beyond(entry, levels - 1) for entry in inner)


def _too_deep(path: Path, row: int) -> str:
    return f"{path}, row {row}: nested deeper than the limit of {MOST_NESTING} levels"
