"""A corpus made of arrays and DataFrames, with no folder."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from madjax.answers.layouts import Layout, code_answers, read_answers
from madjax.answers.votes import aligned
from madjax.corpus.answers import Answered, answered
from madjax.corpus.context import context_of
from madjax.corpus.corpus import Corpus
from madjax.corpus.features import Feature
from madjax.corpus.splits import Split, names_in
from madjax.corpus.store import Encoder
from madjax.errors import InputError, some_of
from madjax.questions import MULTI_LABEL
from madjax.tables import column_key
from madjax.types import Ragged

STREAM = "features"


def as_streams(features: Any) -> dict[str, Ragged]:
    """From a table [items, width] or a list of arrays [time, width], or a dict of those."""
    named = features if isinstance(features, Mapping) else {STREAM: features}
    items = item_ids(named)
    streams = {name: _ragged(name, in_order(named[name], items)) for name in sorted(named)}
    if len({len(stream.length) for stream in streams.values()}) != 1:
        raise InputError(f"the streams {some_of(streams)} must have equally many items")
    return streams


def item_ids(features: Any) -> pd.Index:
    """A DataFrame's index, or else the positions."""
    first = next(iter(features.values())) if isinstance(features, Mapping) else features
    return first.index if isinstance(first, pd.DataFrame) else pd.RangeIndex(len(first))


def in_order(table: Any, items: pd.Index) -> Any:
    """A pandas table that names the same items follows their order. Others go by position."""
    index = table.index if isinstance(table, pd.DataFrame | pd.Series) else None
    if index is None or isinstance(index, pd.RangeIndex) or isinstance(items, pd.RangeIndex):
        return table
    same = len(index) == len(items) and index.is_unique and index.isin(items).all()
    return table.loc[items] if same else table


def code_rows(votes: Any, items: pd.Index, layout: Layout) -> Answered:
    """Votes on `items`: a row per vote, or a row per item and a column per annotator."""
    table = pd.DataFrame(votes)
    keys = {column_key(str(name)): name for name in table.columns}
    item = next((keys[key] for key in map(column_key, layout.names("item")) if key in keys), None)
    if item is None:
        rows, layout = _unfolded(in_order(table, items), len(items), layout)
    else:
        if not items.is_unique:
            raise InputError("the index of X names an item twice, so votes cannot be matched to it")
        rows = table.copy()
        rows[item] = items.get_indexer(pd.Index(table[item]))
        if len(unknown := table[item][rows[item] < 0]):
            raise InputError(f"y has votes on items that the index of X lacks: {some_of(unknown)}")
    tables = code_answers(read_answers(rows, layout), layout, "merge")
    return answered(aligned(tables, pd.RangeIndex(len(items))), [None] * len(tables))


def corpus_of(
    streams: dict[str, Ragged], answers: Answered, speakers: Sequence[Hashable] | None
) -> Corpus:
    """Every item that has a vote is a training item."""
    count = len(answers.gold)
    if speakers is not None and len(speakers) != count:
        raise InputError(f"there are {len(speakers):,} speakers for {count:,} items")
    named = [""] * count if speakers is None else list(map(str, speakers))
    utterances = pd.DataFrame({"item": [f"{n:09}" for n in range(count)], "speaker": named})
    speaker, names = pd.factorize(utterances["speaker"], sort=True)
    units = names_in(utterances, "speaker" if len(names) > 2 else "item")
    return Corpus(
        items=list(utterances["item"]),
        split=Split.all_training(answers.voted, units),
        fold=None,
        **answers._asdict(),
        speaker=speaker,
        speakers=list(names),
        original=np.arange(count),
        utterances=utterances,
        features={n: Feature(own, Encoder("arrays", "", {}), []) for n, own in streams.items()},
        context=context_of(utterances),
    )


def _ragged(name: str, values: Any) -> Ragged:
    try:
        listed = isinstance(values, list | tuple) or getattr(values, "ndim", 2) == 3
        rows = [np.atleast_2d(np.asarray(own, np.float32)) for own in values] if listed else []
        frames = np.concatenate(rows) if listed else np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}: must hold numbers, equally wide for all items: {error}"
        ) from None
    if frames.ndim != 2 or not frames.size:
        raise InputError(f"{name}: has the shape {frames.shape}; it must be [items, width]")
    length = np.array(list(map(len, rows))) if listed else np.ones(len(frames), int)
    for frame, column in np.argwhere(~np.isfinite(frames))[:1]:
        item = length.cumsum().searchsorted(frame, "right")
        raise InputError(f"{name}: row {item}, column {column} is {frames[frame, column]}")
    return Ragged(frames, length.cumsum() - length, length)


def _unfolded(table: pd.DataFrame, count: int, layout: Layout) -> tuple[pd.DataFrame, Layout]:
    """A missing cell is no vote. Columns of two levels are (question, annotator)."""
    if len(table) != count:
        raise InputError(
            f"y has {len(table):,} rows and X {count:,}; give a row for each item, or the columns "
            "item, annotator and labels"
        )
    several = table.columns.nlevels > 1
    undecided = not layout.kind or MULTI_LABEL in layout.kind
    if undecided and not several and table.shape[1] > 1 and table.isin((0, 1)).all(axis=None):
        raise InputError(
            "y has several columns of 0 and 1; if they are annotators, give kind='single-label'; "
            "if they are classes, give each item's classes in one cell, joined by '|'"
        )
    parts = [
        pd.DataFrame(
            {"item": np.arange(count), "labels": cells.to_numpy(object)}
            | {"question": name[0] if several else "labels"}
            | {"annotator": str(name[-1] if several else name)}
        ).dropna(subset="labels")
        for name, (_, cells) in zip(table.columns.tolist(), table.items(), strict=True)
    ]
    return pd.concat(parts, ignore_index=True), layout._replace(question="question")
