"""Selects the answers in a table with a column per annotator, or per item."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from madjax.data.labels import GAPS, label_key, split_cell
from madjax.data.layouts.answers import Selection
from madjax.data.layouts.layout import Layout
from madjax.data.tables import Table, column_key
from madjax.errors import InputError, some_of

_SUMMARIES = {"total", "sum", "mean", "average", "median", "majority", "合計", "平均"}
_VERDICTS = {"gold", "consensus", "final", "label", "labels"}
_FEWEST_TO_JUDGE = 5


def select_wide(table: Table, layout: Layout, spared: Collection[str]) -> Selection:
    scales = {column_key(rule.column): rule.column for rule in layout.parsed_rules}
    if len(scales) > 1:
        raise InputError("each cell of a wide table holds one rating, so the rules need one scale")
    ids = _row_ids(table, layout)
    patterns = layout.annotator_columns or layout.item_columns
    names = table.matching(patterns, {ids.name, *spared})
    of_row, of_column, cells = _unfold(table, ids, names, layout)
    _refuse_gaps(table.source, cells, layout)

    kind = "annotators" if layout.annotator_columns else "items"
    notes = [f"Columns of {kind}: {some_of(names, 12)}.", *table.note_unused([ids.name, *names])]
    if empty := len(ids) * len(names) - len(cells):
        notes.append(f"Empty cells, taken as not looked at: {empty:,}.")
    pair = [of_row, of_column] if layout.annotator_columns else [of_column, of_row]
    answers = cells.to_frame(next(iter(scales.values()), "labels"))
    return Selection(pd.concat(pair, axis="columns"), answers, np.zeros(len(cells), bool), notes)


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
    if len(ids) and column_key(ids.iloc[-1]) in _SUMMARIES:
        raise InputError(
            f"{table.source}, row {ids.index[-1]}: {ids.iloc[-1]!r} looks like a summary of the "
            "rows above; delete it or, if it is an id, move it up"
        )
    cells = table.pick(names, whole=False).set_axis(pd.RangeIndex(len(ids)))
    filled = [column if "" in layout.none else column[column != ""] for _, column in cells.items()]
    if "*" in (*layout.annotator_columns, *layout.item_columns):
        _check_answers_alike(table.source, filled, layout)
    answers = pd.concat(filled)
    column = np.repeat(np.arange(len(names)), list(map(len, filled)))
    rows = ids.index[answers.index]
    return (
        ids.astype("category").iloc[answers.index],
        pd.Series(pd.Categorical.from_codes(column, pd.Index(names)), rows),
        answers.set_axis(rows),
    )


def _refuse_gaps(source: str, cells: pd.Series, layout: Layout) -> None:
    if not (layout.skip or any(layout.none) or layout.classes):
        for row, text in cells[cells.isin(GAPS)].head(1).items():
            raise InputError(
                f"{source}, row {row}: {text!r} may be a gap or a label; give --skip={text} for a "
                "gap, or list it in --classes"
            )


def _check_answers_alike(source: str, columns: list[pd.Series], layout: Layout) -> None:
    """Refuses a column of times, remarks or summaries among those that were taken unnamed."""
    found = [
        {
            label_key(label)
            for cell in cells.unique()
            for label in split_cell(cell, layout.separator)
        }
        for cells in columns
    ]
    uses = Counter(label for labels in found for label in labels)
    odd = []
    for cells, labels in zip(columns, found, strict=True):
        alone = 0 < len(labels) < len(uses) and all(uses[label] == 1 for label in labels)
        summary = column_key(str(cells.name)) in _SUMMARIES | _VERDICTS
        if summary or (alone and len(cells) >= _FEWEST_TO_JUDGE):
            odd.append(cells.name)
    if odd:
        flag = "--item-columns" if layout.item_columns else "--annotator-columns"
        raise InputError(
            f"{source}: the cells under {some_of(odd)} do not look like answers; name the columns "
            f"that are, as in {flag}=FIRST..LAST"
        )
