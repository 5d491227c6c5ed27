"""Reads a table's cells of answers as labels, ticks or ratings, and leaves out the skips."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.kinds import Stated, stated_of
from madjax.answers.labels import distinct_sets, label_key
from madjax.answers.layouts.layout import Layout
from madjax.answers.layouts.questions import rows_by_question
from madjax.answers.layouts.rules import apply_rules
from madjax.answers.layouts.strays import refuse_second_header
from madjax.answers.layouts.ticks import read_ticks
from madjax.answers.votes import VoteTable, aligned, check_excluded, code_votes
from madjax.errors import InputError
from madjax.questions import RATING
from madjax.tables import Table
from madjax.tables.spoilt import ERROR

# What R, pandas, databases and spreadsheets leave in an empty cell.
_GAP = re.compile(f"NA|<NA>|N/A|n/a|NaN|nan|NULL|null|{ERROR}")


class Selection(NamedTuple):
    """A row per answer, by its row number in the file."""

    ids: pd.DataFrame  # the item, and the annotator unless it is gold
    cells: pd.DataFrame  # a column per question, per class, or per scale that rules read
    skipped: np.ndarray  # [rows] bool
    notes: list[str]
    question: pd.Series | None = None  # each row's, where a column names it


class Answers(NamedTuple):
    """Those to one question."""

    table: Table
    rows: pd.DataFrame  # the item, the annotator unless it is gold, and the labels
    stated: Stated
    skips: int
    notes: tuple[str, ...]


def code_answers(
    questions: Sequence[Answers], layout: Layout, usual_repeats: str = "distinct"
) -> list[VoteTable]:
    """A table for each question, all with the same items and annotators."""
    tables, source = [], questions[0].table.source
    if layout.exclude:
        check_excluded(layout.exclude, pd.concat([q.rows.iloc[:, 1] for q in questions]), source)
    for answers in questions:
        table = code_votes(
            answers.rows,
            source if len(questions) == 1 else f"{source}, question {answers.stated.name!r}",
            answers.stated,
            separator=layout.separator,
            repeats=layout.repeats,
            usual_repeats=usual_repeats,
            exclude=layout.exclude,
            rows_read=len(answers.table.cells),
            skips=answers.skips,
        )
        refuse_second_header(source, answers.rows, (table.items, table.annotators))
        if answers.stated.classes is None:
            refuse_gaps(answers, table.classes)
        tables.append(table._replace(account=(*table.account, *answers.notes)))
    return aligned(tables)


def refuse_gaps(answers: Answers, classes: Iterable[str]) -> None:
    """Refuses one of `classes` that fills a cell and may stand for no answer."""
    cells = answers.rows.iloc[:, -1]
    for text in filter(_GAP.fullmatch, classes):
        for row in cells.index[cells == text][:1]:
            raise InputError(
                f"{answers.table.source}, row {row}: {text!r} may be a gap or a label; give "
                f"--skip={text!r} for a gap, or list it in --classes"
            )


def interpret(table: Table, selection: Selection, layout: Layout) -> list[Answers]:
    """The answers to each question. The notes on the file go with the first."""
    parts = _by_question(table, selection, layout)
    found: list[Answers] = []
    for stated in stated_of(list(parts), layout.kind, layout.classes):
        notes = [] if found else [*table.notes, *selection.notes]
        found.append(_answers(table, parts[stated.name]._replace(notes=notes), layout, stated))
    return found


def _by_question(table: Table, selection: Selection, layout: Layout) -> dict[str, Selection]:
    ids, cells, skipped, notes, question = selection
    joint = layout.class_columns or layout.rules  # The columns make up one answer.
    if question is None and joint:
        return {"labels": selection}
    if question is None:
        return {name: selection._replace(cells=cells[[name]]) for name in cells.columns}
    if cells.shape[1] > 1 and not joint:
        raise InputError("--question goes with one column of labels, and --labels names several")
    return {
        name: Selection(ids[rows], cells[rows], skipped[rows], notes)
        for name, rows in rows_by_question(question, table.source).items()
    }


def _answers(table: Table, selection: Selection, layout: Layout, stated: Stated) -> Answers:
    ids, cells, skipped, notes, _ = selection
    if stated.kind == RATING and (layout.class_columns or layout.rules):
        raise InputError(
            "--class-columns and --rule make classes; for ratings, name their columns in --labels"
        )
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
    stated = stated._replace(classes=stated.classes or classes)
    return Answers(table, rows, stated, skips, tuple(notes))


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
