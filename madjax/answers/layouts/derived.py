"""Finds the columns of a wide table that are worked out from the others, or off their scale."""

from functools import cache

import pandas as pd

from madjax.answers.spellings import label_key
from madjax.tables.numbers import as_number

ENOUGH = 5  # cells to judge a column by
_TOP_ROWS, _EDGE_COLUMNS = 200, 8  # Summaries stand before or after the votes.
_ROUNDING = 0.051  # to one decimal
# A real annotator often gives the others' median or highest rating, but not in so many rows.
_ENOUGH_FOR_STEPS = 20


def derived_columns(columns: list[pd.Series], of_annotators: bool, rated: bool) -> set[int]:
    """Their places among `columns`, which hold only filled cells, by row from 0."""
    top = pd.DataFrame(dict(enumerate(cells.loc[:_TOP_ROWS] for cells in columns))).sort_index()
    numbers = top.map(cache(lambda cell: as_number(str(cell)))).astype(float)
    found = _off_scale(numbers, of_annotators) if rated or of_annotators else set()
    if not of_annotators or len(top) < ENOUGH:
        return found
    edges = {*top.columns[:_EDGE_COLUMNS], *top.columns[-_EDGE_COLUMNS:]}
    found |= _never_outvoted(top) & edges
    return found | {
        place
        for place in edges
        for others in (numbers.iloc[:, :place], numbers.iloc[:, place + 1 :])
        if _summarises(numbers[place], others, rated)
    }


def _off_scale(numbers: pd.DataFrame, of_annotators: bool) -> set[int]:
    """Such as durations, row numbers or ages. An item may well lie a little above all others."""
    if len(numbers.columns) < 3:
        return set()
    others = numbers.max().nlargest(2).min()
    limit = others if of_annotators else 2 * others - numbers.min().min()
    return set(numbers.columns[(numbers.median() > limit) & (numbers.count() >= ENOUGH)])


def _never_outvoted(top: pd.DataFrame) -> set[int]:
    """A majority vote is the one full column that never differs from its row's commonest answer."""
    cells = (
        top.reset_index(names="row").melt("row", var_name="column", value_name="answer").dropna()
    )
    cells["answer"] = cells["answer"].map(cache(label_key))
    # A word such as "tie" is no answer.
    cells = cells[cells.groupby("answer")["column"].transform("nunique") > 1]
    support = cells.groupby(["row", "answer"])["column"].transform("size")
    outvoted = (support < support.groupby(cells["row"]).transform("max")).groupby(cells["column"])
    rates, sizes = outvoted.mean(), outvoted.size()
    never = rates.index[(rates == 0) & (2 * sizes > len(top))]
    if len(never) == 1 and rates.drop(never).median() * sizes[never[0]] >= ENOUGH:
        return {never[0]}
    return set()


def _summarises(column: pd.Series, others: pd.DataFrame, rated: bool) -> bool:
    rows = others[column.notna()]
    # Where the others all agree, their mean is also what one more annotator would say.
    varied = (rows.max(axis=1) > rows.min(axis=1)).sum()
    if varied < ENOUGH:
        return False
    mean = rows.mean(axis=1)
    summaries = [mean, rows.sum(axis=1), rows.std(axis=1), rows.std(axis=1, ddof=0)]
    if rated and varied >= _ENOUGH_FOR_STEPS:
        summaries += [mean.round(), (mean + 0.5) // 1]  # as pandas and spreadsheets round
        summaries += [rows.median(axis=1), rows.min(axis=1), rows.max(axis=1), rows.count(axis=1)]
    return any((column.dropna() - summary).abs().max() < _ROUNDING for summary in summaries)
