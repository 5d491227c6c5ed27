"""Refuses the rows and columns that people keep beside their votes: totals, headers, remarks.

Each is known by being unlike the rest. One sign alone is seldom enough, since real votes show any.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from functools import cache
from itertools import takewhile

import numpy as np
import pandas as pd

from madjax.answers.labels import label_key, split_cell
from madjax.answers.layouts.layout import Layout
from madjax.answers.ratings import as_number
from madjax.errors import InputError
from madjax.tables import column_key

_SUMMARIES = {"total", "sum", "mean", "average", "median", "majority", "合計", "平均"}
_VERDICTS = {"gold", "consensus", "final", "label", "labels"}
_EDGE_ROWS = 8  # as many as pandas' describe() adds
_SAMPLED_ROWS = 100
_FEWEST_TO_JUDGE = 5
_USES_IN_A_CLOSED_SET = 10  # of each label, on average
_ROUNDING = 0.051  # of a mean shown with one decimal


def refuse_edge_rows(source: str, ids: pd.Series, cells: pd.DataFrame, wide: bool) -> None:
    """A first or last row with two of: a summary's name, no number in its id, foreign cells."""
    places = range(len(ids))
    top, bottom = (
        list(takewhile(lambda place: not _has_digit(ids.iloc[place]), end[:_EDGE_ROWS]))
        for end in (places, places[::-1])
    )
    if not (edge := sorted({*top, *bottom})):
        return
    rest = ids.iloc[len(top) : len(ids) - len(bottom)]
    numbered = len(rest) > 2 and all(map(_has_digit, rest.iloc[:: len(rest) // _SAMPLED_ROWS + 1]))
    for place in edge:
        named = place in bottom and column_key(ids.iloc[place]) in _SUMMARIES
        sure = named and (numbered or (wide and place == places[-1]))
        if sure or ((named or numbered) and _is_foreign(cells, place)):
            kind = "summary or a header" if place in bottom else "second row of the header"
            raise InputError(
                f"{source}, row {ids.index[place]}: {ids.iloc[place]!r} looks like a {kind}; "
                "delete it or, if it is an id, move it among the others"
            )


def refuse_second_header(source: str, rows: pd.DataFrame, ids: Sequence[pd.Index]) -> None:
    """An id that is an id column's name, with answers that no other id has. `ids` are distinct."""
    names = [name for name in rows.columns[:2] if isinstance(name, str)]
    spellings = [
        form for name in names for form in (name, name.lower(), name.title(), name.upper())
    ]
    answers = rows.iloc[:, 2]
    for position, distinct in enumerate(ids):
        if rows.columns[position] in names and distinct.isin(spellings).any():
            # A header names each column once.
            found = (rows.iloc[:, position].isin(spellings) & ~answers.isin(spellings)).to_numpy()
            if found.any() and not found.all() and not answers[~found].isin(answers[found]).any():
                raise InputError(
                    f"{source}, row {rows.index[found][0]}: looks like a second header, unlike the "
                    "first; put all rows under one header"
                )


def odd_columns(columns: list[pd.Series], layout: Layout, apart: Collection[str]) -> list[Hashable]:
    """Those of times, remarks, summaries or a legend. `apart` ones lie beyond an empty column."""
    distinct = [cells.unique() for cells in columns]
    found = [
        {str(label) for cell in cells for label in split_cell(cell, layout.separator)}
        for cells in distinct
    ]
    keys = [set(map(label_key, labels)) for labels in found]
    shapes = [{(_has_digit(label), " " in label) for label in labels} for labels in found]
    uses, shape_uses = (Counter(x for own in sets for x in own) for sets in (keys, shapes))
    expected = set(map(label_key, (*layout.skip, *layout.none, *(layout.classes or ()))))
    count, computed, odd = sum(map(len, columns)), _computed(columns), []
    for place, cells in enumerate(columns):
        private = [key for key in keys[place] - expected if uses[key] == 1]
        alone = 0 < len(private) == len(keys[place]) < len(uses)
        unrepeated = len(distinct[place]) == len(cells)
        # A few cells are told from rare labels only where the other columns repeat theirs.
        repeats = (count - len(cells)) / max(len(uses) - len(private), 1)
        unlike = (repeats >= 2 and all(shape_uses[shape] == 1 for shape in shapes[place])) or (
            repeats >= _USES_IN_A_CLOSED_SET and place == len(columns) - 1
        )
        if (
            column_key(str(cells.name)) in _SUMMARIES | _VERDICTS
            or (alone and (len(cells) >= _FEWEST_TO_JUDGE or (unrepeated and unlike)))
            or (cells.name in apart and unrepeated and len(cells) > 1)
            or (computed[place] and private)
        ):
            odd.append(cells.name)
    return odd


def _has_digit(text: str) -> bool:
    return re.search(r"\d", text) is not None


def _is_foreign(cells: pd.DataFrame, place: int) -> bool:
    """Whether most of a row's cells hold what no other row does."""
    own = cells.iloc[place]
    own = own[own != ""]
    elsewhere: set[str] = set()
    for _, column in cells.items():
        shared = column.isin(own).to_numpy(copy=True)
        shared[place] = False
        elsewhere.update(column[shared].unique())
    return 2 * own.isin(elsewhere).sum() < len(own)


def _computed(columns: list[pd.Series]) -> np.ndarray:
    """Which hold, in each of the first rows, the sum or the mean of two or more to their left."""
    numbers = np.full((_SAMPLED_ROWS, len(columns)), np.nan)
    number = cache(as_number)
    for place, cells in enumerate(columns):
        head = cells.iloc[: cells.index.searchsorted(_SAMPLED_ROWS)]
        numbers[head.index, place] = list(map(number, head.tolist()))
    filled, values = ~np.isnan(numbers), np.nan_to_num(numbers)
    count, total = filled.cumsum(axis=1) - filled, values.cumsum(axis=1) - values
    fits = [
        (~filled | (abs(values - summary) < _ROUNDING)).all(axis=0)
        for summary in (total, total / count.clip(1))
    ]
    return np.any(fits, axis=0) & ((filled & (count > 1)).sum(axis=0) >= _FEWEST_TO_JUDGE)
