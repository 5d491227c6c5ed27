"""Selects the answers in a table with a row per answer, or a column per annotator or item."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.exports.fields import STATUS
from madjax.answers.labels import MOST_CLASSES
from madjax.answers.layout import FILE, Layout
from madjax.answers.layouts.rules import parse_rule
from madjax.answers.layouts.summaries import refuse_other_than_votes, refuse_summary_rows
from madjax.answers.spellings import label_key
from madjax.errors import InputError, at, check_limit, some_of
from madjax.questions import RATING
from madjax.tables import Table, column_key

MOST_QUESTIONS = 200
MANY_REPEATS = 0.2  # of the rows
_UNLIKELY = 0.001


class Selection(NamedTuple):
    """A row per answer to one question, by its row number in the file."""

    ids: pd.DataFrame  # the item, and the annotator unless it is gold
    cells: pd.DataFrame  # one column, or one per class, or per scale that rules read
    skipped: pd.Series


def select(
    table: Table, layout: Layout, gold: bool = False
) -> tuple[dict[str, Selection], list[str]]:
    """Each question's answers, and notes on what was passed over."""
    asked = table.column(layout.question) if layout.question else None
    wide = layout.annotator_columns or layout.item_columns
    spared = {*table.spared, FILE, STATUS, None if asked is None else asked.name}
    ids, cells, rows, used, notes = (_wide if wide else _long)(table, layout, spared, gold)
    skipped = pd.Series(False, cells.index)
    if STATUS in table.cells:
        status = table.cells[STATUS].fillna("")
        skipped[:] = (status != "").to_numpy()[rows]
        counts = status[status != ""].value_counts().sort_index()
        notes += [f"Rows that are {name}, and so no vote: {n:,}." for name, n in counts.items()]
    others = table.cells.columns.drop(["", *used, *spared - {*table.spared}], errors="ignore")
    if not (wide or gold or layout.question or layout.repeats):
        _refuse_unnamed_questions(table, ids, cells, others.unique())
    notes += [f"Columns passed over: {some_of(others, 12)}."] * (len(others) > 0)

    joint = layout.class_columns or layout.rules  # The columns make up one answer.
    if asked is None:
        columns = {"labels": cells} if joint else {name: cells[[name]] for name in cells.columns}
        return {name: Selection(ids, own, skipped) for name, own in columns.items()}, notes
    if cells.shape[1] > 1 and not joint:
        raise InputError("--question goes with one column of labels, and --labels names several")
    code, names = pd.factorize(asked.iloc[rows].astype(str).str.strip())
    if "" in names:
        raise InputError(f"{at(table.source, (asked == '').idxmax())}: {asked.name} is empty")
    check_limit(table.source, len(names), MOST_QUESTIONS, f"questions under {asked.name!r}")
    keys = np.array([label_key(name) for name in names])
    masks = {min(names[keys == key]): (keys == key)[code] for key in np.unique(keys)}
    return {n: Selection(ids[own], cells[own], skipped[own]) for n, own in masks.items()}, notes


# Each answer's ids, cells and place in the table; the columns that were used; and notes.
_Found = tuple[pd.DataFrame, pd.DataFrame, np.ndarray | slice, list[Hashable], list[str]]


def _long(table: Table, layout: Layout, spared: set[Hashable], gold: bool) -> _Found:
    ids = [table.need(*layout.names("item"), advice="give --item, or --item-columns")]
    if not gold:
        advice = "give --annotator, or --annotator-columns"
        ids.append(table.need(*layout.names("annotator"), FILE, advice=advice))
    if layout.rules:
        names = list(dict.fromkeys(table.need(parse_rule(rule).column) for rule in layout.rules))
    elif patterns := layout.class_columns or [*filter(None, [layout.labels])]:
        names = table.matching(patterns, {*ids, *spared})
        most = MOST_CLASSES if layout.class_columns else MOST_QUESTIONS
        check_limit(table.source, len(names), most, "columns of answers")
    else:
        advice = "give --labels, --class-columns or --rule"
        names = [table.need(*layout.names("labels"), advice=advice)]
        for second in filter(None, map(table.find, ("label2", "label 2", "label_2"))):
            raise InputError(f"{table.source}: {second!r} may hold answers too; give --labels")
    rows = table.pick([*ids, *names], whole=not layout.class_columns)
    if not (gold or table.typed or table.headless):
        exact = layout.ids == "exact"
        refuse_summary_rows(table.source, rows[ids[0]], rows.iloc[:, 1:], wide=False, exact=exact)
    blanks_told = "" in (*layout.skip, *layout.none)
    if ids[-1] == FILE and not (layout.rated or layout.class_columns or blanks_told):
        _refuse_unfinished(table.source, rows[names])
    return rows[ids], rows[names], slice(None), [*ids, *names], []


def _wide(table: Table, layout: Layout, spared: set[Hashable], gold: bool) -> _Found:
    scales = {column_key(rule.column): rule.column for rule in map(parse_rule, layout.rules)}
    if len(scales) > 1:
        raise InputError("each cell of a wide table holds one rating, so the rules need one scale")
    row, column = ("item", "annotator") if layout.annotator_columns else ("annotator", "item")
    if row == "item" or layout.annotator or table.find(*layout.names(row)):
        ids = table.column(*layout.names(row), advice=f"give --{row}")
    else:  # an anonymous form
        file = table.cells[FILE].astype(str) + " " if FILE in table.cells else ""
        ids = (file + "row " + table.cells.index.to_series().astype(str)).rename(None)
    patterns = layout.annotator_columns or layout.item_columns
    names = table.matching(patterns, {ids.name, *spared})
    grid = table.pick(names, whole=False).set_axis(pd.RangeIndex(len(ids)))
    # Where rows have no ids, a total's name stands in the first column.
    first = table.cells.iloc[:, 0]
    heads = first if ids.name is None and first.name not in names else ids
    refuse_summary_rows(table.source, heads, grid, wide=True, exact=layout.ids == "exact")
    filled = [cells if "" in layout.none else cells[cells != ""] for _, cells in grid.items()]
    refuse_other_than_votes(table.source, ids, filled, layout)
    answers = pd.concat(filled)
    rows, of_column = answers.index.to_numpy(), np.repeat(range(len(names)), [*map(len, filled)])
    of_row = ids.astype("category").iloc[rows]
    pair = [of_row, pd.Series(pd.Categorical.from_codes(of_column, pd.Index(names)), of_row.index)]
    name = next(iter(scales.values()), RATING if layout.rated else "labels")
    notes = [f"Columns of {column}s: {some_of(names, 12)}."]
    if empty := grid.size - len(answers):
        notes.append(f"Empty cells, taken as not looked at: {empty:,}.")
    both = pd.concat(pair if row == "item" else pair[::-1], axis="columns")
    return both, answers.set_axis(of_row.index).to_frame(name), rows, [ids.name, *names], notes


def _refuse_unfinished(source: str, cells: pd.DataFrame) -> None:
    """One annotator's sheet that ends in more empty rows than those above make likely."""
    filled = np.flatnonzero((cells != "").any(axis="columns"))
    done = int(filled[-1]) + 1 if len(filled) else 0
    empty, left = (done - len(filled) + 1) / (done + 2), len(cells) - done
    if empty**left < _UNLIKELY:
        raise InputError(
            f"{at(source, cells.index[done])}: the answers end here, with {left:,} rows to go; "
            "give --skip='' if empty cells were not looked at, or --none='' if they mean no label"
        )


def _refuse_unnamed_questions(
    table: Table, ids: pd.DataFrame, cells: pd.DataFrame, others: Collection[str]
) -> None:
    """Refuses a table in which one of the `others` seems to say what each row answers."""
    repeats = int(ids.duplicated().sum()) if len(others) else 0
    many = repeats >= MANY_REPEATS * len(ids) > 0
    conflicting = many and pd.concat([ids, cells], axis="columns").duplicated().sum() < repeats
    for name in (name for name in others if conflicting or column_key(name) == "question"):
        asked = table.cells[[name]].iloc[:, 0].astype(str)
        if not 1 < asked.nunique() <= min(MOST_QUESTIONS, len(ids) / 2):
            continue
        left = pd.concat([ids, asked], axis="columns").duplicated().sum()
        varies = asked.groupby(ids.iloc[:, 0].to_numpy()).nunique().max() > 1
        if varies if column_key(name) == "question" else left <= repeats / 10:
            raise InputError(
                f"{table.source}: an item has rows for several values of {name!r} "
                f"({some_of(asked.unique(), 3)}); if these are questions, give "
                f"--question={name!r}, and if not, say with --repeats how to count the rows"
            )
