"""Reads a table's cells of answers as labels, ticks or ratings, and leaves out the skips."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.labels import distinct_sets, label_key
from madjax.answers.layouts.layout import Layout
from madjax.answers.layouts.ratings import apply_rules
from madjax.answers.layouts.strays import refuse_second_header
from madjax.answers.layouts.ticks import read_ticks
from madjax.answers.votes import VoteTable, code_votes
from madjax.errors import InputError
from madjax.tables import Table
from madjax.tables.spoilt import ERROR

# What R, pandas, databases and spreadsheets leave in an empty cell.
_GAP = re.compile(f"NA|<NA>|N/A|n/a|NaN|nan|NULL|null|{ERROR}")


class Selection(NamedTuple):
    """A row per answer, by its row number in the file."""

    ids: pd.DataFrame  # the item, and the annotator unless it is gold
    cells: pd.DataFrame  # one column of labels, a column per class, or a column per scale
    skipped: np.ndarray  # [rows] bool
    notes: list[str]


class Answers(NamedTuple):
    table: Table
    rows: pd.DataFrame  # the item, the annotator unless it is gold, and the labels
    classes: Sequence[str] | None  # where the layout fixes them
    skips: int
    notes: tuple[str, ...]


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
    refuse_second_header(answers.table.source, answers.rows, (table.items, table.annotators))
    if answers.classes is None:
        refuse_gaps(answers, table.classes)
    return table._replace(account=(*table.account, *answers.notes))


def refuse_gaps(answers: Answers, classes: Iterable[str]) -> None:
    """Refuses one of `classes` that fills a cell and may stand for no answer."""
    cells = answers.rows.iloc[:, -1]
    for text in filter(_GAP.fullmatch, classes):
        for row in cells.index[cells == text][:1]:
            raise InputError(
                f"{answers.table.source}, row {row}: {text!r} may be a gap or a label; give "
                f"--skip={text!r} for a gap, or list it in --classes"
            )


def interpret(table: Table, selection: Selection, layout: Layout) -> Answers:
    ids, cells, skipped, notes = selection
    skipped = skipped | _marked(cells, layout.skip)
    classes: list[str] | None = None
    if layout.class_columns:
        chosen, blank, on_gaps = read_ticks(cells[~skipped], table.source)
        skipped[~skipped] = blank
        chosen, classes, notes = chosen[~blank], list(cells.columns), notes + on_gaps
    elif rules := layout.parsed_rules:
        skipped |= (cells == "").all(axis="columns").to_numpy()
        chosen = apply_rules(rules, cells[~skipped], table.source)
        classes = [rule.name for rule in rules]
    skips = int((skipped & (ids.iloc[:, -1] != "")).sum())
    if skipped.any():
        # As categories, an item that all skipped and an annotator who skipped all stay known.
        ids, cells = ids.astype("category")[~skipped], cells[~skipped]
    labels = cells.iloc[:, 0] if classes is None else _as_lists(chosen, classes, cells.index)
    if layout.none:
        labels = labels.mask(_marked(cells, layout.none), "[]")
    rows = pd.concat([ids, labels], axis="columns")
    return Answers(table, rows, layout.classes or classes, skips, (*table.notes, *notes))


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
