"""Reads tables as people save them, and writes tables that spreadsheets show as text."""

import csv
import io
import logging
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import chardet
import pandas as pd

from madjax.data.files import write_whole
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)

# What Excel writes in Western, Japanese, Chinese, Korean and Cyrillic locales.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp932", "gb18030", "cp949", "cp1251")
_NON_ASCII_WORD = re.compile(rb"[A-Za-z]{0,20}+[\x80-\xff][^,;|\t\r\n]*")
_SEPARATORS = ",;\t"
_MOST_TITLE_ROWS = 20
_FORMULA = r"'*[=+\-@]"
_NUMBER = r"[+\-]?\d*\.?\d+(?:[eE][+\-]?\d+)?"


def read_table(path: Path, required: Sequence[str], names_are_ids: bool = False) -> pd.DataFrame:
    """Reads a delimited file with every cell as stripped text; an empty cell is "".

    The header is the first row that names all `required` columns. Column names come back in the
    form of `column_key`, empty rows are dropped, and the index holds each row's number as a
    spreadsheet shows it. With `names_are_ids`, the other columns' names stay as typed, and a
    filled column must have one.
    """
    text = _decode(path)
    keys = [column_key(name) for name in required]
    separator, title_rows, header = _find_header(path, text, keys)
    names = [n if names_are_ids and column_key(n) not in keys else column_key(n) for n in header]
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            skiprows=title_rows,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("error: ")[-1].strip()
        raise InputError(f"{path}: {cause}; look for a stray separator or quote") from error
    cells.index = pd.RangeIndex(title_rows + 1, title_rows + 1 + len(cells))
    if '"' in text and any(cells[c].str.contains("\n", regex=False).any() for c in cells):
        _check_quotes(path, text, separator)
    cells = cells.iloc[1:].apply(lambda column: _unescape(column.str.strip()))
    # Files joined end to end repeat their header.
    suspects = cells[cells[0] == header[0]]
    cells = cells.drop(suspects.index[(suspects == header).all(axis="columns")])
    filled = cells != ""
    for position, name in enumerate(names):
        # A column without a name right of the header is what an unquoted separator leaves.
        if not name and (names_are_ids or not any(names[position:])) and filled[position].any():
            raise InputError(
                f"{path}, row {filled[position].idxmax()}: more cells than the header has names"
            )
        if name and name in names[:position]:
            raise InputError(f"{path}, row {title_rows + 1}: two columns are named {name!r}")
    cells.columns = pd.Index(names)
    return cells.loc[filled.any(axis="columns"), [name for name in names if name]]


def column_key(name: str) -> str:
    """The form in which column names are compared: without regard to case or outer spaces."""
    return name.strip().casefold()


def write_table(path: Path, table: pd.DataFrame, float_format: str = "%.6g") -> None:
    """Writes CSV without the index. `read_table` gives the same text back."""
    safe = table.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else _escape(c))
    safe.columns = pd.Index(_escape(table.columns.to_series()))
    text = safe.to_csv(index=False, float_format=float_format, lineterminator="\n")
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    write_whole(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _decode(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    raw = path.read_bytes()
    # Each word once: a few labels repeated among ASCII ids look like no language to the detector.
    words = b"" if raw.isascii() else b" ".join(dict.fromkeys(_NON_ASCII_WORD.findall(raw)))
    encoding = chardet.detect(words, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = raw.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8 CSV") from error
    if encoding and not encoding.lower().startswith("utf"):
        log.info("%s: read as %s; if names look wrong, save it as UTF-8", path, encoding)
    return text


def _find_header(path: Path, text: str, required: list[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the column names."""
    top = text[: csv.field_size_limit()]
    candidates = [
        (separator, position, [cell.strip() for cell in row])
        for separator in _SEPARATORS
        for position, row in enumerate(
            islice(
                csv.reader(
                    io.StringIO(top, newline=""), delimiter=separator, skipinitialspace=True
                ),
                _MOST_TITLE_ROWS + 1,
            )
        )
        if any(cell.strip() for cell in row)
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty")
    separator, position, names = max(
        candidates,
        key=lambda found: (
            len(set(required) & set(map(column_key, found[2]))),
            -found[1],
            len(found[2]),
        ),
    )
    if missing := [name for name in required if name not in map(column_key, names)]:
        raise InputError(
            f"{path}, row {position + 1}: no column {some_of(missing)} among {some_of(names, 12)}"
        )
    return separator, position, list(_unescape(pd.Series(names, dtype=str)))


def _check_quotes(path: Path, text: str, separator: str) -> None:
    """A cell of several lines may be a stray quote, which swallows the rows up to the next one."""
    rows = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    whole = 0
    try:
        for _ in rows:
            whole += 1
    except csv.Error as error:
        raise InputError(f"{path}, row {whole + 1}: a stray quote: {error}") from error


def _escape(column: pd.Series) -> pd.Series:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    text = column.astype(str)
    risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER)
    return text.mask(risky, "'" + text) if risky.any() else text


def _unescape(column: pd.Series) -> pd.Series:
    if not column.str.startswith("'").any():
        return column
    return column.mask(column.str.match("'" + _FORMULA), column.str[1:])
