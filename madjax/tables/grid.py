"""What the readers of all formats share: their result, their limits and the header's place."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from madjax.errors import check_limit

TEXT = pa.large_string()  # pandas' own, so that columns are handed over without a copy
# White space, and the invisible characters that pasting and joining files leave.
PADDING = " \t\r\n\v\f\0\xa0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
TOP_ROWS = 21  # the header is among them
MOST_BYTES = 2_000_000_000
MOST_JSON_BYTES = 500_000_000  # One list is parsed whole, into several times its size.
MOST_COLUMNS = 20_000
MOST_CELLS = 250_000_000
ROW_NAMES = "Unnamed: 0"  # pandas' name for a first column that has none, as it and R save them

Sought = Sequence[str | Sequence[str]]  # for each column: its name, or the names it may have


class Grid(NamedTuple):
    """A file's header and the cells under it, as text."""

    names: list[str]
    columns: list[pa.ChunkedArray]  # null where a row lacks the cell
    rows: pd.Index  # each row's number, as a spreadsheet or an editor shows it
    faults: dict[int, tuple[int, str]]  # by column: a row whose cell cannot be trusted, and why
    notes: list[str]


class Header(NamedTuple):
    fit: tuple[int, int]  # the greater, the more surely a header
    position: int
    names: list[str]


def column_key(name: str) -> str:
    """The form in which column names are compared: whatever their case, spacing or width."""
    return " ".join(unicodedata.normalize("NFKC", name.strip(PADDING)).casefold().split())


def name_pattern(*names: str) -> re.Pattern[str]:
    """Matches the `column_key` of any of these names, in which * stands for any text."""
    forms = (".*".join(map(re.escape, column_key(name).split("*"))) for name in names)
    return re.compile("|".join(forms))


def find_header(top: Sequence[Sequence[str]], sought: Sought) -> Header:
    """The first row with most `sought` columns or, where none has any, the first full row."""
    keys = [set(map(column_key, row)) - {""} for row in top]
    widest = max(map(len, keys), default=0)
    wanted = [name_pattern(*([names] if isinstance(names, str) else names)) for names in sought]
    fits = [
        (
            sum(any(map(pattern.fullmatch, row)) for pattern in wanted),
            widest if 2 * len(row) > widest else len(row),
        )
        for row in keys
    ]
    if not widest:
        return Header((0, 0), 0, [])
    position = fits.index(max(fits))
    return Header(fits[position], position, [name.strip(PADDING) for name in top[position]])


def title_note(top: Sequence[Sequence[str]], header: Header) -> list[str]:
    titles = sum(any(map(column_key, row)) for row in top[: header.position])
    return [f"Title rows above the header: {titles}."] if titles else []


def check_shape(path: Path | str, rows: int, columns: int) -> None:
    check_limit(path, columns, MOST_COLUMNS, "columns")
    check_limit(path, rows * columns, MOST_CELLS, "cells")
