"""Reads a corpus folder's `utterances.csv`."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from madjax.errors import InputError
from madjax.tables import find_table, read_table

UTTERANCES, ANNOTATIONS = "utterances.csv", "annotations.csv"
# The streams that `extract` makes, and the column that each is made from.
STREAM_COLUMNS = {
    "speech": "audio",
    "video": "video",
    "listener_video": "listener_video",
    "text": "text",
}
_OPTIONAL = ("speaker", "conversation", "split", "start", "end", *STREAM_COLUMNS.values())
_CHANNELS = {"left": "1", "right": "2", "l": "1", "r": "2"}


class Segment(NamedTuple):
    """Part of a recording. Without a start or an end, it runs to the recording's own."""

    path: str  # relative to the corpus
    start: float | None
    end: float | None
    channel: int = 0  # of sound, from 1; of a picture, its left or right half; 0 for all

    def __str__(self) -> str:
        text = f"{self.path}#t={self.start or 0.0},{'' if self.end is None else self.end}"
        return text + (f"&channel={self.channel}" if self.channel else "")


class Text(NamedTuple):
    words: str

    def __str__(self) -> str:
        """A digest, so that features can be shared without the transcript."""
        return f"text {hashlib.sha256(self.words.encode()).hexdigest()[:16]}"


Source = Segment | Text  # The store records its `str` beside the features.


def read_utterances(corpus: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """One row per item, indexed by row number. Every `required` column is there and filled."""
    path = find_table(corpus / UTTERANCES)
    tracks = [name for column in STREAM_COLUMNS.values() for name in track_columns(column)]
    table = read_table(path, ["item", *required], [*_OPTIONAL, *tracks])
    if table.empty:
        raise InputError(f"{path}: there are no utterances")
    for column in ("item", *required):
        if (empty := table[column] == "").any():
            raise InputError(f"{path}, row {empty.idxmax()}: {column} is empty")
    for row, item in table["item"][table["item"].duplicated()].items():
        raise InputError(f"{path}, row {row}: item {item!r} is listed twice")
    return table


def track_columns(column: str) -> tuple[str, str]:
    """Those that say where a recording's time 0 is, and which part of it is this person's."""
    return f"{column}_offset", f"{column}_channel" if column == "audio" else f"{column}_side"


def sources(corpus: Path, utterances: pd.DataFrame, column: str) -> dict[str, Source]:
    """What each item's features are made from. One with an empty cell in `column` has nothing."""
    names = ["item", column, "start", "end", *track_columns(column)]
    table = utterances.reindex(columns=names, fill_value="")
    found: dict[str, Source] = {}
    for row, item, cell, *times, channel in table[table[column] != ""].itertuples():
        if column == "text":
            found[item] = Text(cell)
            continue
        place = f"{corpus / UTTERANCES}, row {row}"
        start, end, offset = map(parse_seconds, times, (f"{place}: {n}" for n in names[2:5]))
        if offset:
            start = round((start or 0) + offset, 6)
            end = None if end is None else round(end + offset, 6)
        number = parse_channel(channel, f"{place}: {names[-1]}")
        found[item] = Segment(cell.replace("\\", "/"), start, end, number)
    return found


def parse_seconds(text: str, place: str) -> float | None:
    if not text:
        return None
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    raise InputError(f"{place} is {text!r}, not seconds")


def parse_channel(text: str, place: str) -> int:
    """From 1, or 0 for an empty cell."""
    # pandas writes 1.0 in a column of numbers that has gaps.
    number = _CHANNELS.get(text.casefold(), text).removesuffix(".0")
    if text and not (number.isdecimal() and int(number) > 0):
        raise InputError(f"{place} is {text!r}, not left, right or a number from 1")
    return int(number or 0)
