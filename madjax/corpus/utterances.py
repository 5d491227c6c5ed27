"""Reads a corpus folder's `utterances.csv`."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from madjax.answers.layout import read_layout
from madjax.errors import InputError
from madjax.tables import find_table, read_table
from madjax.tables.numbers import as_number, why_no_number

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
_NO_TIME = ("", "na", "nan", "nat")  # as R and pandas write a gap
_AMOUNT = r"\d+(?:[.,]\d+)?"
_TIMES = [
    # 1:30.5, 00:01:30,500, and pandas's "0 days 00:01:30.5"
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-)?(?:(?P<h>\d+):(?=[0-5]\d:))?(?P<m>\d+):"
    r"(?P<s>[0-5]\d(?:[.,]\d+)?)",
    # 90.5 s, 1 min 30 s, 1500 ms, and ISO 8601's PT1M30S
    rf"(?P<minus>-)?(?:p(?:0d)?t)?(?=\d)(?:(?P<h>{_AMOUNT}) ?h ?)?(?:(?P<m>{_AMOUNT}) ?m(?:in)? ?)?"
    rf"(?:(?P<s>{_AMOUNT}) ?s(?:ec)? ?)?(?:(?P<ms>\d+(?:\.\d+)?) ?ms)?",
]
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class Segment(NamedTuple):
    """Part of a recording. Without a start or an end, it runs to the recording's own."""

    path: str  # relative to the corpus
    start: float | None
    end: float | None
    channel: int = 0  # of sound, from 1; of a picture, its left or right half; 0 for all
    track: int = 0  # among the file's tracks of that kind, from 1; 0 for its only one

    def __str__(self) -> str:
        text = f"{self.path}#t={self.start or 0.0},{'' if self.end is None else self.end}"
        parts = {"channel": self.channel, "track": self.track}
        return text + "".join(f"&{name}={number}" for name, number in parts.items() if number)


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
    table = read_table(
        path, ["item", *required], [*_OPTIONAL, *tracks], encoding=read_layout(corpus).encoding
    )
    if table.empty:
        raise InputError(f"{path}: there are no utterances")
    for column in ("item", *required):
        if (empty := table[column] == "").any():
            raise InputError(f"{path}, row {empty.idxmax()}: {column} is empty")
    for row, item in table["item"][table["item"].duplicated()].items():
        raise InputError(f"{path}, row {row}: item {item!r} is listed twice")
    return with_decimal_points(table)


def with_decimal_points(table: pd.DataFrame) -> pd.DataFrame:
    """Settles a time such as 1,500 where another, such as 0,5, shows the comma to be decimal."""
    times = {n: table[n] for n in table.columns if n in ("start", "end") or n.endswith("_offset")}
    decimal = r"-?(?:\d+,(?:\d\d?|\d{4,})|(?:0|\d{4,}),\d{3})"
    if any(cells.str.fullmatch(decimal).any() for cells in times.values()):
        pointed = {
            n: c.str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True) for n, c in times.items()
        }
        return table.assign(**pointed)
    return table


def track_columns(column: str) -> tuple[str, str, str]:
    """Those that say where a recording's time 0 is, and which part and track are this person's."""
    part = "channel" if column == "audio" else "side"
    return f"{column}_offset", f"{column}_{part}", f"{column}_track"


def sources(corpus: Path, utterances: pd.DataFrame, column: str) -> dict[str, Source]:
    """What each item's features are made from. One with an empty cell in `column` has nothing."""
    names = ["item", column, "start", "end", *track_columns(column)]
    table = utterances.reindex(columns=names, fill_value="")
    found: dict[str, Source] = {}
    for row, item, cell, *times, channel, track in table[table[column] != ""].itertuples():
        if column == "text":
            found[item] = Text(cell)
            continue
        place = f"{corpus / UTTERANCES}, row {row}"
        start, end, offset = map(
            parse_seconds, times, (f"{place}: {n}" for n in names[2:5]), strict=True
        )
        if offset:
            start = round((start or 0) + offset, 6)
            end = None if end is None else round(end + offset, 6)
        part = parse_channel(channel, f"{place}: {names[-2]}")
        number = parse_track(track, f"{place}: {names[-1]}")
        found[item] = Segment(cell.replace("\\", "/"), start, end, part, number)
    return found


def parse_seconds(text: str, place: str) -> float | None:
    """From a number of seconds, a clock's time or amounts with units. None for an empty cell."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    if plain in _NO_TIME:
        return None
    if math.isfinite(seconds := as_number(plain)):
        return seconds
    for found in filter(None, (re.fullmatch(form, plain) for form in _TIMES)):
        parts = {name: part.replace(",", ".") for name, part in found.groupdict().items() if part}
        seconds = sum(float(parts.get(unit, 0)) * size for unit, size in _SECONDS_IN.items())
        seconds = 86_400 * float(parts.get("days", 0)) + (-seconds if "minus" in parts else seconds)
        if math.isfinite(seconds):
            return round(seconds, 9)
    raise InputError(
        f"{place} is {text!r}, which {why_no_number(plain)}; write times as 90.5, 1:30.5 or 1500 ms"
    )


def parse_channel(text: str, place: str) -> int:
    """From 1, or 0 for an empty cell."""
    return _from_one(_CHANNELS.get(text.casefold(), text), place, "left, right or a number")


def parse_track(text: str, place: str) -> int:
    return _from_one(text, place, "a number")


def _from_one(text: str, place: str, wanted: str) -> int:
    number = text.removesuffix(".0")  # pandas writes 1.0 in a column of numbers that has gaps.
    if text and not (number.isdecimal() and int(number) > 0):
        raise InputError(f"{place} is {text!r}, not {wanted} from 1")
    return int(number or 0)
