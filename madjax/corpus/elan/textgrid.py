"""Reads and writes Praat's TextGrids, which stand wherever an .eaf file does."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from praatio.utilities import textgrid_io
from praatio.utilities.constants import INTERVAL_TIER, POINT_TIER

from madjax.corpus.elan import tiers
from madjax.corpus.elan.reading import MOST_BYTES, Document, Mark, Tier
from madjax.errors import InputError, check_limit
from madjax.tables.text import read_text

SUFFIX = ".TextGrid"
SOUNDING = "sounding"  # Praat's own word for speech without a transcript, as a blank is a pause
_POINT_SECONDS = 0.001
# By Praat's manual, a text file is its texts in quotes and its free-standing numbers. All else is
# comment, as is the rest of a line after "!".
_TOKEN = re.compile(r'!.*|("(?:[^"]++|"")*+"|(?<!\S)[-+]?\d[\d.]*+(?:[eE][-+]?\d++)?(?![^\s!]))')
_SHORT_HEADER = 'File type = "ooTextFile short"\n"TextGrid"\n\n'


def is_textgrid(path: Path) -> bool:
    return path.suffix.casefold() == SUFFIX.casefold()


def read_textgrid(path: Path) -> Document:
    """With its blank intervals. A TextGrid names no recording, participant or annotator."""
    found = []
    for tier in _parse(path)["tiers"]:
        name, points = tier["name"], tier["class"] == POINT_TIER
        marks = [
            Mark(round(times[0], 3), round(times[-1] + _POINT_SECONDS * points, 3), value)
            for *times, value in tier["entries"]
        ]
        placed = [mark for mark in marks if mark.start < mark.end]
        lost = sum(bool(mark.value) for mark in marks if mark.start >= mark.end)
        annotator = tiers.MODEL if re.split("[_-]", name)[0] == tiers.PREDICTED else ""
        found.append(Tier(name, "", annotator, (), placed, lost, points))
    return Document(path, found, [], {})


def textgrid_files(
    corpus: Path,
    utterances: pd.DataFrame,
    folder: Path,
    labels: pd.Series | None = None,
    ratings: pd.DataFrame | None = None,
) -> dict[Path, bytes]:
    """By conversation, a copy of the file in the column `textgrid`, or else a new one."""
    files = {}
    for path, rows in tiers.conversation_files(corpus, utterances, folder, SUFFIX):
        grid: dict[str, Any] = {"xmin": 0, "xmax": 0, "tiers": []}
        if source := rows["textgrid"].iloc[0]:
            grid, added = _parse(corpus / source), []
        else:
            _check_clock(path, rows)
            added = tiers.utterance_tiers(rows, rows["text"].replace("", SOUNDING))
        names = {tier["name"] for tier in grid["tiers"]}
        for tier in added + tiers.predicted_tiers(rows, labels, ratings, names):
            grid["tiers"].append({"class": INTERVAL_TIER, "name": tier.name, "entries": tier.marks})
        span = {"xmin": min(grid["xmin"], rows["start"].min())}
        span |= {"xmax": max(grid["xmax"], rows["end"].max())}
        for part in (grid, *grid["tiers"]):
            part |= {name: float(time) for name, time in span.items()}
        text = textgrid_io.getTextgridAsStr(grid, "long_textgrid", True, minimumIntervalLength=0)
        files[path] = text.encode()
    return files


def _check_clock(path: Path, rows: pd.DataFrame) -> None:
    offsets = rows["audio_offset"][rows["audio"] != ""]
    if len(offsets) and offsets.all():
        raise InputError(
            f"{path}: would fit none of its recordings, since each has an audio_offset and Praat "
            "knows none; write ELAN files instead"
        )


def _parse(path: Path) -> dict[str, Any]:
    check_limit(path, path.stat().st_size, MOST_BYTES, "bytes")
    advice = "open it in Praat, and use Save as text file"
    try:
        tokens = list(filter(None, _TOKEN.findall(read_text(path).replace("\r\n", "\n"))))
    except InputError as error:
        raise InputError(f"{path}: is not text in a known encoding; {advice}") from error
    if tokens[1:2] != ['"TextGrid"']:
        raise InputError(f"{path}: is no TextGrid in Praat's long or short text form; {advice}")
    try:
        # praatio's reader of the long form loses the signs of times, and fails on exponents.
        grid = textgrid_io.parseTextgridStr(_SHORT_HEADER + "\n".join([*tokens[2:], ""]), True)
        for tier in grid["tiers"]:
            tier["entries"] = [(*map(float, times), value) for *times, value in tier["entries"]]
        # It also stops, in silence, wherever a file is cut short.
        if [float(token) for token in tokens if token[0] != '"'] == list(_numbers(grid)):
            return grid
    except ValueError, IndexError:
        pass
    raise InputError(
        f"{path}: damaged or cut short: it lacks the tiers or intervals that it counts"
    )


def _numbers(grid: dict[str, Any]) -> Iterator[float]:
    yield from (grid["xmin"], grid["xmax"], len(grid["tiers"]))
    for tier in grid["tiers"]:
        yield from (tier["xmin"], tier["xmax"], len(tier["entries"]))
        yield from (time for entry in tier["entries"] for time in entry[:-1])
