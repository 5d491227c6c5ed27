"""Reads a file of votes or gold, in any format and layout."""

import re
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from madjax.answers.labels import SEPARATOR, label_key
from madjax.answers.layouts import label_studio
from madjax.answers.layouts.answers import Answers, code_answers, interpret
from madjax.answers.layouts.layout import Layout
from madjax.answers.layouts.long import select_long
from madjax.answers.layouts.wide import select_wide
from madjax.answers.votes import VoteTable
from madjax.errors import InputError, some_of
from madjax.questions import RATING, Question
from madjax.tables import Table, column_key, load_table
from madjax.tables.grid import Sought
from madjax.tables.reading import JSON, records_table
from madjax.tables.records import read_records

_STANDARD = Layout()
_GOLD = (*_STANDARD.label_names, "true_label", "gold")
_ABOUT_ITEMS = ("conversation", "split", "audio", "video", "listener_video", "start", "end", "text")


def read_votes(path: Path, layout: Layout = _STANDARD) -> VoteTable:
    """Of a file that holds one question."""
    [table] = code_answers(read_answers(path, layout), layout)
    return table


def read_answers(path: Path, layout: Layout, speaker: str = "speaker") -> list[Answers]:
    """No wildcard takes the column `speaker`, or another of the utterances' standard columns."""
    layout.check()
    table, layout = _load(path, layout, _sought(layout))
    described = {column_key(speaker), *_ABOUT_ITEMS}
    spared = {name for name in table.cells.columns if column_key(name) in described}
    if layout.annotator_columns or layout.item_columns:
        return interpret(table, select_wide(table, layout, spared), layout)
    ids = [
        table.need(*layout.item_names, advice="give --item, or --item-columns"),
        table.need(*layout.annotator_names, advice="give --annotator, or --annotator-columns"),
    ]
    return interpret(table, select_long(table, ids, layout, spared), layout)


def read_gold_answers(
    path: Path, votes: Layout, question: Question, alone: bool = True
) -> Answers | None:
    """A row per item. Its columns have the standard names or the votes', or are the classes.

    Unless the question is `alone`, they may also be a column of its name, the votes' column of
    questions, or labels written QUESTION:CLASS; and None stands for no gold on it.
    """
    layout = Layout(votes.item, rules=votes.rules, skip=votes.skip)
    ratings = [rule.column for rule in layout.parsed_rules]
    items = [*layout.item_names, *_STANDARD.item_names]
    labels = [question.name, *votes.label_names, *_GOLD]
    table, layout = _load(path, layout._replace(labels=votes.labels), [items, labels, *ratings])
    ids, classes = [table.need(*items)], list(map(str, question.classes))
    ticks = list(map(table.find, classes))
    ticked = alone and bool(ticks) and all(ticks)
    by_row = votes.question and table.find(votes.question)
    own = not alone and table.find(question.name)
    others = labels if alone or by_row else _GOLD
    found = [own] if own else dict.fromkeys(filter(None, map(table.find, others)))
    named = [name for name in found if not (ticked and name in ticks)]
    if len(named) > 1:
        raise InputError(f"{path}: any of {some_of(named)} could be the gold; rename all but one")
    if named:
        none = () if question.kind == RATING else votes.none
        layout = layout._replace(labels=named[0], rules=(), none=none, question=by_row or None)
    elif ticked:
        layout = layout._replace(class_columns=classes, rules=(), labels=None)
    elif not alone:
        return None
    elif not ratings:
        table.need("labels", advice="gold needs that, or a column of 1 and 0 for each class")
    parts = interpret(table, select_long(table, ids, layout), layout)
    if layout.question:
        return next(
            (p for p in parts if label_key(p.stated.name) == label_key(question.name)), None
        )
    return parts[0] if alone or own else _with_prefix(parts[0], f"{question.name}:")


def _with_prefix(gold: Answers, prefix: str) -> Answers | None:
    """The labels that start with `prefix`, without it."""
    own = gold.rows.iloc[:, 1].map(
        lambda cell: SEPARATOR.join(
            label.removeprefix(prefix)
            for label in cell.split(SEPARATOR)
            if label.startswith(prefix)
        )
    )
    rows = pd.concat([gold.rows.iloc[:, 0], own.replace("", "[]")], axis="columns")
    return gold._replace(rows=rows) if (own != "").any() else None


def _sought(layout: Layout) -> Sought:
    """Only the columns that this layout must have, since an answer may be any other's name."""
    patterns = (*layout.annotator_columns, *layout.item_columns, *layout.class_columns)
    parts = [part for pattern in patterns for part in (pattern, *re.split(r",|\.\.", pattern))]
    named = [parts] if parts else []
    if layout.item_columns:
        return [*named, *filter(None, [layout.annotator])]
    if layout.annotator_columns:
        return [*named, layout.item_names]
    labels = [*layout.label_names, *(layout.labels or "").split(",")]
    answers = named or [[rule.column] for rule in layout.parsed_rules] or [labels]
    return [layout.item_names, layout.annotator_names, *answers]


def _load(path: Path, layout: Layout, sought: Sought) -> tuple[Table, Layout]:
    if path.suffix.lower() not in JSON or layout.sheet:
        return load_table(path, sought, layout.sheet), layout
    records = read_records(path)
    first = list(islice(records, 1))
    if first and label_studio.is_task(first[0][1]):
        return label_studio.read_tasks(path, [*first, *records], layout)
    return records_table(path, chain(first, records)), layout
