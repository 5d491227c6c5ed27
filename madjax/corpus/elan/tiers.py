"""The tiers that madjax adds to an ELAN file or a TextGrid: utterances, and a model's answers."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from madjax.corpus.elan.reading import Mark, Tier
from madjax.corpus.utterances import UTTERANCES, parse_seconds, track_columns
from madjax.errors import InputError

MODEL = "madjax model"  # the annotator of predicted tiers
PREDICTED = "predicted"  # how their names start
MEDIA = ("video", "listener_video", "audio")
_NOT_IN_FILE_NAMES = re.compile(r'[\0-\x1f%/\\:*?"<>|]')


def conversation_files(
    corpus: Path, utterances: pd.DataFrame, folder: Path, suffix: str
) -> Iterator[tuple[Path, pd.DataFrame]]:
    """A new file for each conversation, and its rows, with times as numbers."""
    for conversation, rows in _timed(corpus, utterances).groupby("conversation", sort=False):
        name = _NOT_IN_FILE_NAMES.sub(lambda match: quote(match[0], ""), str(conversation))
        if (path := folder / f"{name}{suffix}").exists():
            raise InputError(f"{path}: exists, and may hold your work; move it, or write elsewhere")
        yield path, rows


def utterance_tiers(rows: pd.DataFrame, texts: pd.Series) -> list[Tier]:
    return _by_speaker("utterance", rows, texts, "", set())


def predicted_tiers(
    rows: pd.DataFrame, labels: pd.Series | None, ratings: pd.DataFrame | None, taken: set[str]
) -> list[Tier]:
    """The answers are by item; `ratings` has each question's estimate, low end and high end."""
    answers = {} if labels is None else {PREDICTED: labels}
    for name, estimates in () if ratings is None else ratings.iloc[:, ::3].items():
        answers[f"{PREDICTED}_{name}"] = estimates.map("{:.4g}".format)
    return [
        tier
        for prefix, values in answers.items()
        for tier in _by_speaker(prefix, rows, rows["item"].map(values).fillna(""), MODEL, taken)
    ]


def unused(prefix: str, taken: Collection[str]) -> Iterator[str]:
    return (name for number in count(1) if (name := f"{prefix}{number}") not in taken)


def unused_name(name: str, taken: Collection[str]) -> str:
    return next(unused(f"{name}-", {*taken, f"{name}-1"})) if name in taken else name


def _timed(corpus: Path, utterances: pd.DataFrame) -> pd.DataFrame:
    """Without a conversation, the utterances of one recording belong together."""
    offsets = [track_columns(column)[0] for column in MEDIA]
    names = ["item", "speaker", "conversation", "eaf", "textgrid", "text", "start", "end"]
    names += [name for column in MEDIA for name in (column, *track_columns(column))]
    table = utterances.reindex(columns=names, fill_value="")
    for column in ("start", "end", *offsets):
        table[column] = [
            parse_seconds(text, f"{corpus / UTTERANCES}, row {row}: {column}") or 0.0
            for row, text in table[column].items()
        ]
    for row in table.index[(table["start"] < 0) | (table["end"] <= table["start"])]:
        raise InputError(f"{corpus / UTTERANCES}, row {row}: a tier needs a start and a later end")
    for column in ("audio", "video", "item"):
        table["conversation"] = table["conversation"].where(
            table["conversation"] != "", table[column]
        )
    return table


def _by_speaker(
    prefix: str, rows: pd.DataFrame, values: pd.Series, annotator: str, taken: set[str]
) -> list[Tier]:
    """Their names join those that are `taken`."""
    tiers = []
    for speaker, own in rows.assign(value=values).groupby("speaker"):
        for layer in _without_overlap(
            sorted(map(Mark, own["start"], own["end"], own["value"], strict=True))
        ):
            taken.add(name := unused_name(f"{prefix}_{speaker}".removesuffix("_"), taken))
            tiers.append(Tier(name, str(speaker), annotator, (), layer, 0))
    return tiers


def _without_overlap(marks: Sequence[Mark]) -> list[list[Mark]]:
    """Neither ELAN nor Praat allows any within a tier."""
    layers: list[list[Mark]] = []
    for mark in marks:
        if free := next((layer for layer in layers if layer[-1].end <= mark.start), None):
            free.append(mark)
        else:
            layers.append([mark])
    return layers
