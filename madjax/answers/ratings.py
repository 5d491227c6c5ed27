"""Turns the cells of a column of ratings into numbers."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from madjax.answers.cells import split_cell
from madjax.answers.labels import LabelSets
from madjax.answers.spellings import label_key
from madjax.errors import InputError, at, some_of
from madjax.tables.numbers import as_number, why_no_number

# What R, pandas and databases leave in an empty cell.
GAPS = ("NA", "<NA>", "N/A", "n/a", "NaN", "nan", "NULL", "null")
MOST_STEPS = 21  # A scale with more is a slider.
_WIDEST_GAP = 3  # times the range of the other ratings
_LEAST_JUDGED, _MOST_LISTED = 20, 101
_LARGEST = 1e9  # Squares are summed in float32.


def is_gap(cells: pd.Series, classes: Sequence[Hashable] | None) -> np.ndarray:
    """Which cells hold no rating: those that are empty, or as R and pandas save an empty one."""
    return (cells.isna() | cells.isin({"", "[]", *GAPS} - set(classes or ()))).to_numpy()


def parse_ratings(cells: pd.Series, source: str, classes: Sequence[Hashable] | None) -> LabelSets:
    """The sets are the distinct ratings [S, 1], rising."""
    values = parse_numbers(cells, source, classes).astype(np.float32)
    place, ratings = pd.factorize(values, sort=True)
    if not classes and (far := _off_scale(ratings, np.bincount(place))).any():
        row, kept = int(far[place].argmax()), ratings[~far]
        cell = some_of([cells.iloc[row]])
        raise InputError(
            f"{at(source, cells.index[row])}: the rating {cell} under {cells.name!r} is far from "
            f"the rest ({kept[0]:g} to {kept[-1]:g}); mend it, give --skip={cell} if it means no "
            "answer, or list the scale's steps in --classes"
        )
    return LabelSets(place.astype(np.int32), ratings[:, None], pd.Index(list(classes or ())), {})


def parse_numbers(
    cells: pd.Series, source: str, classes: Sequence[Hashable] | None = None
) -> np.ndarray:
    """`classes` are the scale's steps. If they are words, those count from 1 in the order given."""
    code, distinct = pd.factorize(cells)
    names = list(classes or ())
    if names:
        steps = np.array([as_number(str(name)) for name in names])
        steps = np.arange(1.0, len(names) + 1) if np.isnan(steps).any() else steps
        step_of = dict(zip(map(label_key, names), steps, strict=True))
        if len(step_of) < len(names):
            raise InputError(f"the classes {some_of(names, 12)} name a step twice")
        values = np.array([step_of.get(label_key(_unwrapped(cell)), np.nan) for cell in distinct])
    else:
        values = np.array(pd.to_numeric(np.asarray(distinct, object), errors="coerce"), float)
        unread = np.flatnonzero(np.isnan(values))
        values[unread] = [as_number(_unwrapped(cell)) for cell in distinct[unread]]
    for row, cell in cells[~(np.abs(values) < _LARGEST)[code]].head(1).items():
        fault = f"is not among the steps {some_of(names, 12)}" if names else _fault(str(cell))
        raise InputError(
            f"{at(source, row)}: the rating {some_of([cell])} under {cells.name!r} {fault}; mend "
            f"it, or pass over such votes with --skip={some_of([cell])}"
        )
    return values[code]


def _off_scale(ratings: np.ndarray, uses: np.ndarray) -> np.ndarray:
    """Which of the rising ratings are slips such as 55, or codes for no answer such as 999."""
    if uses.sum() < _LEAST_JUDGED or len(ratings) < 4:
        return np.zeros(len(ratings), bool)
    # From the three about the median, the scale grows until a gap stops it.
    middle = np.searchsorted(uses.cumsum(), uses.sum() / 2)
    near = np.sort(ratings[np.argsort(abs(ratings - ratings[middle]))[:3]])
    ends = near[0], near[-1]
    while True:
        reach = _WIDEST_GAP * (ends[1] - ends[0])
        far = (ratings < ends[0] - reach) | (ratings > ends[1] + reach)
        if ends == (ends := (ratings[~far][0], ratings[~far][-1])):
            break
    rare = far.sum() <= 3 and uses[far].sum() < uses.sum() / 4
    # A scale too fine to be listed may be unbounded, so only the usual codes are refused on it.
    listable = (~far).sum() <= _MOST_LISTED and not (ratings % 0.5).any()
    return far & rare & (listable | np.isin(abs(ratings), (99, 999, 9999)))


def _unwrapped(cell: Hashable) -> str:
    """Some tools save a rating as a list of one."""
    entries = split_cell(cell, "|")
    return str(entries[0] if len(entries) == 1 else cell)


def _fault(text: str) -> str:
    if not np.isnan(as_number(text)):
        return f"is beyond the limit of {_LARGEST:,.0f}"
    return f"{why_no_number(text)} (for a scale of words, list them in order in --classes)"
