"""Codes votes and gold that a program holds as DataFrames."""

from collections.abc import Hashable, Mapping, Sequence

import pandas as pd

from madjax.answers.gold import Gold, code_gold
from madjax.answers.kinds import stated_of
from madjax.answers.labels import SEPARATOR, label_key
from madjax.answers.layouts.questions import rows_by_question
from madjax.answers.votes import VoteTable, aligned, check_excluded, code_votes
from madjax.errors import InputError, some_of
from madjax.tables import column_key

_CROWD_KIT_COLUMNS = {"item": "task", "annotator": "worker", "labels": "label"}


def code_frames(
    frame: pd.DataFrame,
    gold: pd.DataFrame | pd.Series | None = None,
    labels: str | Sequence[str] | None = None,
    question: str | None = None,
    kind: str | Sequence[str] | Mapping[str, str] | None = None,
    classes: Sequence[Hashable] | None = None,
    separator: str = SEPARATOR,
    repeats: str | None = None,
    exclude: Sequence[Hashable] = (),
) -> tuple[list[VoteTable], list[Gold | None]]:
    """Each question's votes and gold. The arguments are those of `aggregate`."""
    if isinstance(classes, str):
        raise InputError(f"classes must be a list of labels, not the text {classes!r}")
    if isinstance(labels, str):
        labels = [labels] if _has(frame, labels) else labels.split(",")
    if isinstance(kind, Mapping):
        kind = [f"{name}={own}" for name, own in kind.items()]
    exclude = exclude.split(",") if isinstance(exclude, str) else list(exclude)
    labels = list(labels or ["labels"])
    parts = _by_question(frame, ["item", "annotator"], labels, question, "frame")
    check_excluded(exclude, _columns(frame, ["annotator"], "frame").iloc[:, 0], "frame")
    stated = stated_of(list(parts), [kind] if isinstance(kind, str) else kind or (), classes)
    tables = aligned(
        [
            code_votes(rows, "frame", own, separator=separator, repeats=repeats, exclude=exclude)
            for rows, own in zip(parts.values(), stated, strict=True)
        ]
    )
    known: list[Gold | None] = [None] * len(tables)
    if gold is None:
        return tables, known

    if isinstance(gold, pd.Series):
        gold = gold.rename("labels" if len(tables) == 1 else gold.name)
        gold = gold.rename_axis("item").reset_index()
    by_row = question if question and _has(gold, question) else None
    columns = [name for name in (labels if by_row else parts) if _has(gold, name)] or ["labels"]
    truths = {
        label_key(name if len(tables) > 1 else stated[0].name): rows
        for name, rows in _by_question(gold, ["item"], columns, by_row, "gold").items()
    }
    for place, own in enumerate(stated):
        if (rows := truths.get(label_key(own.name))) is not None:
            tables[place], known[place] = code_gold(rows, "gold", tables[place], own, separator)
    if not any(known):
        raise InputError(f"gold: has no column for any of the questions {some_of(parts, 12)}")
    return tables, known


def _by_question(
    frame: pd.DataFrame, ids: list[str], labels: list[str], question: str | None, source: str
) -> dict[str, pd.DataFrame]:
    parts = [_columns(frame, [*ids, name], source) for name in labels]
    if question is None:
        return {str(rows.columns[-1]): rows for rows in parts}
    if len(parts) > 1:
        raise InputError("question goes with one column of labels, and labels names several")
    names = _columns(frame, [question], source).iloc[:, 0]
    return {name: parts[0][rows] for name, rows in rows_by_question(names, source).items()}


def _has(frame: pd.DataFrame, name: str) -> bool:
    return column_key(name) in (column_key(str(own)) for own in frame.columns)


def _columns(frame: pd.DataFrame, wanted: Sequence[str], source: str) -> pd.DataFrame:
    keys = [column_key(str(name)) for name in frame.columns]
    names = [
        key if key in keys else _CROWD_KIT_COLUMNS.get(key, key) for key in map(column_key, wanted)
    ]
    if any(keys.count(name) != 1 for name in names):
        raise InputError(
            f"{source}: needs one column each for {some_of(wanted)} (or crowd-kit's names), and "
            f"has {some_of(frame.columns, 12)}"
        )
    return frame.iloc[:, [keys.index(name) for name in names]]
