"""Reads votes or gold in any layout, as a row of ids and labels for each answer."""

import json
from collections.abc import Collection, Hashable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.data.labels import MOST_CLASSES, distinct_sets, label_key
from madjax.data.layouts import label_studio
from madjax.data.layouts.layout import Layout
from madjax.data.layouts.ratings import Rule, parse_rule, read_ratings
from madjax.data.layouts.ticks import read_ticks
from madjax.data.layouts.wide import unfold
from madjax.data.tables import Table, column_key, load_table
from madjax.data.tables.reading import JSON, records_table
from madjax.data.tables.records import read_records
from madjax.data.votes import VoteTable, code_votes
from madjax.errors import InputError, check_limit, some_of

# Ours, then crowd-kit's.
ITEM, _ANNOTATOR, _LABELS = ("item", "task"), ("annotator", "worker"), ("labels", "label")
_GOLD = (*_LABELS, "true_label", "gold")
_ABOUT_ITEMS = ("conversation", "split", "audio", "video", "listener_video", "start", "end", "text")
_STATUS = ("AssignmentStatus", "ASSIGNMENT:status", label_studio.STATUS)  # MTurk's, Toloka's
_NO_VOTE = ("rejected", "expired", "skipped", "active", "unannotated")


class Answers(NamedTuple):
    table: Table
    rows: pd.DataFrame  # the item, the annotator unless it is gold, and the labels
    classes: Sequence[str] | None  # where the layout fixes them
    skips: int
    notes: tuple[str, ...]


def read_votes(path: Path, layout: Layout | None = None, repeats: str = "distinct") -> VoteTable:
    layout = layout or Layout()
    return code_answers(read_answers(path, layout), layout.separator, repeats)


def code_answers(answers: Answers, separator: str, repeats: str) -> VoteTable:
    table = code_votes(
        answers.rows,
        answers.table.source,
        separator=separator,
        classes=answers.classes,
        repeats=repeats,
        rows_read=len(answers.table.cells),
        skips=answers.skips,
    )
    return table._replace(account=(*table.account, *answers.notes))


def read_answers(path: Path, layout: Layout, speaker: str = "speaker") -> Answers:
    """No wildcard takes the column `speaker`, or another of the utterances' standard columns."""
    layout.check()
    rules = [parse_rule(text) for text in layout.rules]
    sought = [*_names(layout.item, ITEM), *_names(layout.annotator, _ANNOTATOR)]
    sought += [rule.column for rule in rules] or _names(layout.labels, _LABELS)
    table, layout = _load(path, layout, sought)
    described = {column_key(speaker), *_ABOUT_ITEMS}
    about_items = {name for name in table.cells.columns if column_key(name) in described}
    if layout.annotator_columns or layout.item_columns:
        return _read_wide(table, layout, rules, about_items)
    ids = [
        table.need(*_names(layout.item, ITEM), advice="give --item, or --item-columns"),
        table.need(
            *_names(layout.annotator, _ANNOTATOR), advice="give --annotator, or --annotator-columns"
        ),
    ]
    return _read_long(table, ids, layout, rules, about_items)


def read_gold_answers(path: Path, layout: Layout, classes: Sequence[str]) -> Answers:
    """A row per item. Its columns have the standard names or the votes', or are the `classes`."""
    rules = [parse_rule(text) for text in layout.rules]
    items, labels = [*_names(layout.item, ()), *ITEM], [*_names(layout.labels, ()), *_GOLD]
    plain = Layout(
        layout.item, None, layout.labels, rules=layout.rules, skip=layout.skip, none=layout.none
    )
    table, plain = _load(path, plain, [*items, *labels, *(rule.column for rule in rules)])
    ids = [table.need(*_names(plain.item, ()), *ITEM)]
    named = table.find(*_names(plain.labels, ()), *_GOLD)
    if named is None and classes and all(map(table.find, classes)):
        plain, rules = plain._replace(class_columns=classes, none=()), []
    elif named is not None or not rules:
        plain, rules = plain._replace(labels=named or labels[0]), []
    return _read_long(table, ids, plain, rules, ())


def _names(given: str | None, defaults: Sequence[str]) -> Sequence[str]:
    return defaults if given is None else [given]


def _load(path: Path, layout: Layout, sought: Sequence[str]) -> tuple[Table, Layout]:
    if path.suffix.lower() not in JSON or layout.sheet:
        return load_table(path, sought, layout.sheet), layout
    records = read_records(path)
    first = list(islice(records, 1))
    if first and label_studio.is_task(first[0][1]):
        return label_studio.read_tasks(path, [*first, *records], layout)
    return records_table(path, chain(first, records)), layout


def _read_long(
    table: Table, ids: list[str], layout: Layout, rules: list[Rule], about_items: Collection[str]
) -> Answers:
    notes = list(table.notes)
    if layout.class_columns:
        names = table.matching(layout.class_columns, {*ids, *about_items})
        if not names:
            raise InputError(f"{table.source}: has no column of a class")
        check_limit(table.source, len(names), MOST_CLASSES, "columns of classes")
        rows = table.pick([*ids, *names], whole=False)
        notes += _others(table, [*ids, *names])
    else:
        advice = "give --labels, --class-columns or --rule"
        names = [table.need(rule.column) for rule in rules]
        names = names or [table.need(*_names(layout.labels, _LABELS), advice=advice)]
        rows = table.pick([*ids, *dict.fromkeys(names)])

    skipped = np.zeros(len(rows), bool)
    if (column := table.find(*_STATUS)) is not None:
        status = table.pick([column], whole=False)[column].str.casefold()
        skipped = status.isin(_NO_VOTE).to_numpy()
        counts = status[skipped].value_counts().sort_index()
        notes += [f"Rows that are {name}, and so no vote: {n:,}." for name, n in counts.items()]
    return _answers(
        table, rows, len(ids), layout, list(zip(rules, names, strict=False)), skipped, notes
    )


def _read_wide(
    table: Table, layout: Layout, rules: list[Rule], about_items: Collection[str]
) -> Answers:
    if len({column_key(rule.column) for rule in rules}) > 1:
        raise InputError("each cell of a wide table holds one rating, so the rules need one scale")
    by_item = bool(layout.annotator_columns)
    own = _names(layout.item, ITEM) if by_item else _names(layout.annotator, _ANNOTATOR)
    if by_item or layout.annotator or table.find(*own):
        ids = table.pick(
            [table.need(*own, advice=f"give --{'item' if by_item else 'annotator'}")]
        ).iloc[:, 0]
    else:  # an anonymous form
        ids = "row " + table.cells.index.to_series().astype(str)
    patterns = layout.annotator_columns or layout.item_columns
    names = table.matching(patterns, {ids.name, *about_items})
    rows = unfold(table, ids, names, layout)
    rows = rows.rename(columns={"row": ids.name})
    notes = [
        *table.notes,
        f"Columns of {'annotators' if by_item else 'items'}: {some_of(names, 12)}.",
    ]
    notes += _others(table, [ids.name, *names])
    if empty := len(ids) * len(names) - len(rows):
        notes.append(f"Empty cells, taken as not looked at: {empty:,}.")
    rows = rows if by_item else rows.iloc[:, [1, 0, 2]]
    scales = [(rule, rules[0].column) for rule in rules]
    rows = rows.set_axis([*rows.columns[:2], scales[0][1] if scales else "labels"], axis="columns")
    return _answers(table, rows, 2, layout, scales, np.zeros(len(rows), bool), notes)


def _others(table: Table, used: list[Hashable]) -> list[str]:
    others = table.cells.columns.drop(["", *used], errors="ignore")
    return [f"Columns passed over: {some_of(others, 12)}."] if len(others) else []


def _answers(
    table: Table,
    rows: pd.DataFrame,
    num_ids: int,
    layout: Layout,
    scales: list[tuple[Rule, str]],
    skipped: np.ndarray,
    notes: list[str],
) -> Answers:
    """Drops skips, and makes the columns after the ids one column of labels."""
    ids, cells = rows.iloc[:, :num_ids], rows.iloc[:, num_ids:]
    skipped = skipped | _marked(cells, layout.skip)
    classes: list[str] | None = None
    if layout.class_columns:
        chosen, blank = read_ticks(cells[~skipped], table.source)
        skipped[~skipped] = blank
        chosen, classes = chosen[~blank], list(cells.columns)
    elif scales:
        skipped |= (cells == "").all(axis="columns").to_numpy()
        rated = {name: read_ratings(cells[name][~skipped], table.source) for name in cells}
        chosen = np.column_stack([rule.holds(rated[name]) for rule, name in scales])
        classes = [rule.name for rule, _ in scales]
        if len(set(classes)) < len(classes):
            raise InputError(f"two rules name the same class, among {some_of(classes, 12)}")
    skips = int((skipped & (ids.iloc[:, -1] != "")).sum())
    if skipped.any():
        # As categories, an item that all skipped and an annotator who skipped all stay known.
        ids, cells = ids.astype("category")[~skipped], cells[~skipped]
    labels = cells.iloc[:, 0] if classes is None else _as_lists(chosen, classes, cells.index)
    if layout.none:
        labels = labels.mask(_marked(cells, layout.none), "")
    rows = pd.concat([ids, labels], axis="columns")
    return Answers(table, rows, layout.classes or classes, skips, tuple(notes))


def _marked(cells: pd.DataFrame, marks: Sequence[str]) -> np.ndarray:
    """The rows in which any cell is one of `marks`."""
    marked, keys = np.zeros(len(cells), bool), set(map(label_key, marks))
    for _, column in cells.items() if keys else ():
        codes, texts = pd.factorize(column)
        marked |= np.array([label_key(text) in keys for text in texts], bool)[codes]
    return marked


def _as_lists(chosen: np.ndarray, classes: list[str], index: pd.Index) -> pd.Series:
    """JSON lists, which no separator can split."""
    sets, codes = distinct_sets(chosen)
    lists = [json.dumps([classes[k] for k in np.flatnonzero(members)]) for members in sets]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(lists)), index)
