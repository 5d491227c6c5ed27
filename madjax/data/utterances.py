"""Reads a corpus folder's `utterances.csv`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from madjax.data.tables import read_table
from madjax.errors import InputError

UTTERANCES, ANNOTATIONS = "utterances.csv", "annotations.csv"


class Segment(NamedTuple):
    """Part of a recording. Without a start or an end, it runs to the recording's own."""

    path: str  # relative to the corpus
    start: float | None
    end: float | None

    def __str__(self) -> str:
        return f"{self.path}#t={self.start or 0.0},{'' if self.end is None else self.end}"


def read_utterances(corpus: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """One row per item, indexed by row number. Every `required` column is there and filled."""
    path = corpus / UTTERANCES
    table = read_table(path, ["item", *required])
    if table.empty:
        raise InputError(f"{path}: there are no utterances")
    for column in ("item", *required):
        if (empty := table[column] == "").any():
            raise InputError(f"{path}, row {empty.idxmax()}: {column} is empty")
    for row, item in table["item"][table["item"].duplicated()].items():
        raise InputError(f"{path}, row {row}: item {item!r} is listed twice")
    return table


def audio_segments(corpus: Path, utterances: pd.DataFrame) -> dict[str, Segment]:
    """By item. One with an empty `audio` cell has none."""

    def seconds(row: int, column: str, text: str) -> float | None:
        if not text:
            return None
        with suppress(ValueError):
            if math.isfinite(value := float(text.replace(",", "."))):
                return value
        raise InputError(f"{corpus / UTTERANCES}, row {row}: {column} is {text!r}, not seconds")

    table = utterances.reindex(columns=["item", "audio", "start", "end"], fill_value="")
    return {
        item: Segment(
            audio.replace("\\", "/"), seconds(row, "start", start), seconds(row, "end", end)
        )
        for row, item, audio, start, end in table[table["audio"] != ""].itertuples()
    }
