"""Reads the selected cells as labels, ticks or ratings, and leaves out the skips."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.kinds import Stated
from madjax.answers.labels import distinct_sets
from madjax.answers.layout import Layout
from madjax.answers.layouts.rules import apply_rules, parse_rule
from madjax.answers.layouts.selection import Selection
from madjax.answers.layouts.ticks import read_ticks
from madjax.answers.ratings import GAPS, is_gap
from madjax.answers.spellings import label_key
from madjax.answers.votes import VoteTable, aligned, code_votes, respelled_alike
from madjax.errors import InputError, at
from madjax.questions import RATING
from madjax.tables import Table
from madjax.tables.lost_values import ERROR


class Answers(NamedTuple):
    """Those to one question."""

    source: str
    rows: pd.DataFrame  # the item, the annotator unless it is gold, and the labels
    stated: Stated
    separator: str
    skips: int
    notes: list[str]
    tables: Sequence[Table] = ()


def interpret(source: str, selection: Selection, layout: Layout, stated: Stated) -> Answers:
    ids, cells, skipped = *selection[:2], selection.skipped.to_numpy(copy=True)
    classes: list[str] | None = None
    notes: list[str] = []
    if stated.kind == RATING:
        if layout.class_columns or layout.rules:
            raise InputError("--class-columns and --rule make classes; for ratings, give --labels")
        skipped |= is_gap(cells.iloc[:, 0], stated.classes)
    elif layout.class_columns:
        chosen, blank, notes = read_ticks(cells[~skipped], source)
        skipped[~skipped] = blank
        chosen, classes = chosen[~blank], list(cells.columns)
    elif rules := list(map(parse_rule, layout.rules)):
        skipped |= (cells == "").all(axis="columns").to_numpy()
        chosen, classes = apply_rules(rules, cells[~skipped], source), [r.name for r in rules]
    skips = int((skipped & (ids.iloc[:, -1] != "")).sum()) if skipped.any() else 0
    if skipped.any():
        # As categories, the items that all skipped stay known. Those who gave no vote do not.
        ids, cells = ids.astype("category")[~skipped], cells[~skipped]
        ids.isetitem(ids.shape[1] - 1, ids.iloc[:, -1].cat.remove_unused_categories().array)
    labels = cells.iloc[:, 0]
    if classes is not None:  # as JSON lists, which no separator can split
        sets, codes = distinct_sets(chosen)
        lists = pd.Index([json.dumps([classes[k] for k in np.flatnonzero(own)]) for own in sets])
        labels = pd.Series(pd.Categorical.from_codes(codes, lists), cells.index)
    elif layout.none and stated.kind != RATING:
        labels = labels.astype(object).mask(marked(cells, layout.none), "[]")
    rows = pd.concat([ids, labels], axis="columns")
    stated = stated._replace(classes=stated.classes or classes)
    return Answers(source, rows, stated, layout.separator, skips, notes)


def marked(cells: pd.DataFrame, marks: Sequence[Any]) -> np.ndarray:
    """The rows in which any cell is one of `marks`."""
    found, keys = np.zeros(len(cells), bool), set(map(label_key, marks))
    for _, column in cells.items() if keys else ():
        codes, texts = pd.factorize(column)
        found |= np.array([label_key(text) in keys for text in texts], bool)[codes]
    return found


def code_answers(
    questions: Sequence[Answers], layout: Layout, usual_repeats: str = "distinct"
) -> list[VoteTable]:
    """A table for each question, all with the same items and annotators."""
    tables, ids = [], layout.ids or ("exact" if questions[0].tables[0].typed else None)
    frames = respelled_alike([answers.rows for answers in questions], questions[0].source, ids)
    for answers, rows in zip(questions, frames, strict=True):
        table = code_votes(
            rows,
            answers.source + f", question {answers.stated.name!r}" * (len(questions) > 1),
            answers.stated,
            separator=answers.separator,
            repeats=layout.repeats,
            usual_repeats=usual_repeats,
            ids=ids,
            rows_read=sum(len(table.cells) for table in answers.tables),
            skips=answers.skips,
        )
        if answers.stated.classes is None:
            refuse_gaps(answers, table.classes)
        tables.append(table._replace(account=(*table.account, *answers.notes)))
    return aligned(tables)


def refuse_gaps(answers: Answers, classes: Iterable[Any]) -> None:
    """Refuses one of `classes` that fills a file's cell and may stand for no answer."""
    cells = answers.rows.iloc[:, -1]
    for text in () if answers.tables[0].typed else classes:
        for row in (
            cells.index[cells == text][:1] if text in GAPS or re.fullmatch(ERROR, text) else ()
        ):
            raise InputError(
                f"{at(answers.source, row)}: {text!r} may be a gap or a label; give "
                f"--skip={text!r} for a gap, or list it in --classes"
            )
