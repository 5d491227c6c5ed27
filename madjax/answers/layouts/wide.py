"""Selects the answers in a table with a column per annotator, or per item."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from madjax.answers.layouts.answers import Selection
from madjax.answers.layouts.layout import Layout
from madjax.answers.layouts.questions import question_column
from madjax.answers.layouts.strays import odd_columns, refuse_edge_rows
from madjax.errors import InputError, some_of
from madjax.questions import RATING
from madjax.tables import Table, column_key


def select_wide(table: Table, layout: Layout, spared: Collection[str]) -> Selection:
    scales = {column_key(rule.column): rule.column for rule in layout.parsed_rules}
    if len(scales) > 1:
        raise InputError("each cell of a wide table holds one rating, so the rules need one scale")
    ids = _row_ids(table, layout)
    patterns = layout.annotator_columns or layout.item_columns
    question = question_column(table, layout)
    heads = [ids.name, *([] if question is None else [question.name])]
    names = table.matching(patterns, {*heads, *spared})
    of_row, of_column, cells = _unfold(table, ids, names, layout)

    kind = "annotators" if layout.annotator_columns else "items"
    notes = [f"Columns of {kind}: {some_of(names, 12)}.", *table.note_unused([*heads, *names])]
    if empty := len(ids) * len(names) - len(cells):
        notes.append(f"Empty cells, taken as not looked at: {empty:,}.")
    pair = [of_row, of_column] if layout.annotator_columns else [of_column, of_row]
    rated = any(entry.casefold().rstrip("s").endswith(RATING) for entry in layout.kind)
    answers = cells.to_frame(next(iter(scales.values()), "rating" if rated else "labels"))
    if question is not None:
        question = question.loc[cells.index]
    skipped = np.zeros(len(cells), bool)
    return Selection(pd.concat(pair, axis="columns"), answers, skipped, notes, question)


def _row_ids(table: Table, layout: Layout) -> pd.Series:
    if layout.annotator_columns:
        name = table.need(*layout.item_names, advice="give --item")
    elif layout.annotator or table.find(*layout.annotator_names):
        name = table.need(*layout.annotator_names)
    else:  # an anonymous form
        return "row " + table.cells.index.to_series().astype(str)
    return table.pick([name])[name]


def _unfold(
    table: Table, ids: pd.Series, names: Sequence[str], layout: Layout
) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Each answer's row id, column name and cell. Unused ids and names stay as categories."""
    if not names:
        raise InputError(f"{table.source}: has no column of answers beside {ids.name!r}")
    cells = table.pick(names, whole=False).set_axis(pd.RangeIndex(len(ids)))
    # Where rows have no ids, a total's name stands in the first column.
    first = table.cells.iloc[:, 0]
    heads = first.fillna("") if ids.name is None and first.name not in names else ids
    refuse_edge_rows(table.source, heads, cells, wide=True)
    filled = [column if "" in layout.none else column[column != ""] for _, column in cells.items()]
    if "*" in (*layout.annotator_columns, *layout.item_columns):
        _refuse_odd_columns(table, filled, layout)
    answers = pd.concat(filled)
    column = np.repeat(np.arange(len(names)), list(map(len, filled)))
    rows = ids.index[answers.index]
    return (
        ids.astype("category").iloc[answers.index],
        pd.Series(pd.Categorical.from_codes(column, pd.Index(names)), rows),
        answers.set_axis(rows),
    )


def _refuse_odd_columns(table: Table, columns: list[pd.Series], layout: Layout) -> None:
    if odd := odd_columns(columns, layout, table.apart):
        flag = "--item-columns" if layout.item_columns else "--annotator-columns"
        raise InputError(
            f"{table.source}: the cells under {some_of(odd)} do not look like answers; name the "
            f"columns that are, as in {flag}=FIRST..LAST"
        )
