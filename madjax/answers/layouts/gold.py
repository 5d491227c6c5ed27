"""Reads a table of gold for the questions of some votes."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from madjax.answers.cells import SEPARATOR, split_cell
from madjax.answers.exports import adapt
from madjax.answers.exports.crowds import control_answers
from madjax.answers.gold import Gold, code_gold
from madjax.answers.kinds import Stated
from madjax.answers.layout import Layout
from madjax.answers.layouts.answers import Answers, refuse_gaps
from madjax.answers.layouts.reading import gather
from madjax.answers.layouts.rules import parse_rule
from madjax.answers.spellings import label_key
from madjax.answers.votes import VoteTable
from madjax.errors import InputError, at, some_of
from madjax.questions import RATING, Question
from madjax.tables import Table
from madjax.tables.reading import Sources, load_all

_GOLD = ("labels", "label", "true_label", "gold")


def read_gold(
    sources: Sources, layout: Layout, tables: Sequence[VoteTable], stated: Sequence[Stated]
) -> tuple[list[VoteTable], list[Gold | None]]:
    """Each question's table with what gold adds to it, and its gold."""
    names = [table.question.name for table in tables]
    scales = [parse_rule(rule).column for rule in layout.rules]
    sought = [[*layout.names("item"), "item"], [*names, *layout.names("labels"), *_GOLD], *scales]
    loaded = [table for _, table in load_all(sources, sought, (), layout.encoding, "gold")]
    found: list[tuple[VoteTable, Gold | None]] = []
    for table, own in zip(tables, stated, strict=True):
        known = _answers(loaded, layout, table.question, alone=len(tables) == 1)
        found.append((table, None) if known is None else _coded(known, table, own))
    if all(gold is None for _, gold in found):
        raise InputError(f"{loaded[0].source}: has no gold for any of {some_of(names, 12)}")
    return [table for table, _ in found], [gold for _, gold in found]


def _answers(tables: list[Table], votes: Layout, question: Question, alone: bool) -> Answers | None:
    """Unless the question is `alone`, a column of labels may hold QUESTION:CLASS."""
    found = [pair for table in tables if (pair := _layout(table, votes, question, alone))]
    parts = gather(found, gold=True) if found else []
    named = [part for part in parts if label_key(part.stated.name) == label_key(question.name)]
    if named or not parts or found[0][1].question:
        return next(iter(named), None)
    if alone:
        return parts[0]
    prefix, rows = f"{question.name}:", parts[0].rows
    cells = [map(str, split_cell(cell, SEPARATOR)) for cell in rows.iloc[:, 1]]
    own = [tuple(x.removeprefix(prefix) for x in cell if x.startswith(prefix)) for cell in cells]
    rows = pd.concat([rows.iloc[:, 0], pd.Series(own, rows.index)], axis="columns")
    return parts[0]._replace(rows=rows) if any(own) else None


def _layout(
    table: Table, votes: Layout, question: Question, alone: bool
) -> tuple[Table, Layout] | None:
    """Gold's columns have the standard names, the votes' or the question's, or are the classes."""
    layout = Layout(votes.item, rules=votes.rules, skip=votes.skip, separator=votes.separator)
    if controls := control_answers(table):
        table, layout = controls, layout._replace(skip=["", *votes.skip])
    table, layout = adapt(table, layout)
    item = table.need(*layout.names("item"), "item", "task", "id")
    layout = layout._replace(item=item, kind=(), labels=None, class_columns=(), question=None)
    classes = list(map(str, question.classes))
    ticks = list(map(table.find, classes))
    ticked = alone and bool(ticks) and all(ticks)
    by_row = votes.question and table.find(votes.question)
    others = [question.name, *votes.names("labels"), *_GOLD] if alone or by_row else _GOLD
    own = not alone and table.find(question.name)
    found = [own] if own else dict.fromkeys(filter(None, map(table.find, others)))
    if len(named := [name for name in found if not (ticked and name in ticks)]) > 1:
        raise InputError(f"{table.source}: any of {some_of(named)} could be the gold; keep one")
    if named:
        none = () if question.kind == RATING else votes.none
        return table, layout._replace(labels=named[0], rules=(), none=none, question=by_row or None)
    if ticked:
        return table, layout._replace(class_columns=classes, rules=())
    if alone and not layout.rules:
        table.need("labels", advice="gold needs that, or a column of 1 and 0 for each class")
    return (table, layout) if alone else None


def _coded(known: Answers, table: VoteTable, stated: Stated) -> tuple[VoteTable, Gold]:
    cells, chosen = known.rows.iloc[:, 1], table.votes.chosen
    blank = cells == ""
    # Where each vote is for one class of several, a partly filled column may be unfinished.
    if blank.any() and not blank.all() and chosen.shape[1] > 1 and (chosen.sum(1) == 1).all():
        raise InputError(
            f"{at(known.source, blank.idxmax())}: is empty, though every vote has one label; give "
            "--skip='' if its label is not known, or write [] for no label"
        )
    # No label holds our own separator, so gold may use it whatever the votes use.
    ours = any(SEPARATOR in str(cell) for cell in cells.unique())
    separator = SEPARATOR if ours else known.separator
    table, gold = code_gold(known.rows, known.source, table, stated, separator)
    refuse_gaps(known, table.classes[chosen.shape[1] :])
    notes = [*known.notes, *[f"Skips: {known.skips:,}."] * (known.skips > 0)]
    notes = [f"{Path(known.source).name}: {note}" for note in notes]
    return table._replace(account=(*table.account, *notes)), gold
