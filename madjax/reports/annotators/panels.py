"""The numbers behind each plot of the report. Large data is cut to what a page can show."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.aggregation.class_result import ClassResult
from madjax.aggregation.diagnostics import ratio
from madjax.aggregation.problem import count_pairs, count_ticks
from madjax.answers.labels import distinct_sets
from madjax.answers.votes import VoteTable
from madjax.pages.names import shorten
from madjax.questions import SINGLE_LABEL

_CLASSES, _CLASSES_IN_DETAIL = 30, 10
_POINTS, _NAMED_POINTS = 1000, 12
_LINE = 0.055  # of a plot's height
_PROFILES, _ITEMS = 30, 20
_GRID_ANNOTATORS, _GRID_SPEAKERS = 16, 40


class Axis(NamedTuple):
    """Positions run from 0 to 1."""

    title: str
    positions: np.ndarray
    marks: list[tuple[float, str]]


class Scatter(NamedTuple):
    title: str
    x: Axis
    y: Axis
    names: list[Any]
    radii: np.ndarray
    name_heights: np.ndarray | None  # beside the plot, where there is room for the names


class Heatmap(NamedTuple):
    title: str
    rows: list[Any]
    columns: list[Any]
    values: np.ndarray
    darkest: float


class Profiles(NamedTuple):
    classes: list[Any]
    rows: list[dict[Any, Any]]  # rows of annotators.csv


def commonest_classes(result: ClassResult) -> np.ndarray:
    return largest(result.agreement["prevalence"].to_numpy()[:-1], _CLASSES)


def most_active(annotators: pd.DataFrame) -> pd.DataFrame:
    return annotators.iloc[largest(annotators["votes"].to_numpy(), _POINTS)]


def scatter(title: str, shown: pd.DataFrame, x: Axis, y: Axis) -> Scatter:
    radii = 2.5 + 5 * np.sqrt(shown["votes"].to_numpy() / shown["votes"].max())
    heights = _spread(y.positions) if len(shown) <= _NAMED_POINTS else None
    return Scatter(title, x, y, list(shown.index), radii, heights)


def annotator_scatters(result: ClassResult) -> list[Scatter]:
    table = most_active(result.annotators)
    plots = []
    if result.kind == SINGLE_LABEL:  # The two rates would only mirror each other.
        if len(rated := table.dropna(subset=["quality"])):
            y = linear_axis("quality", rated["quality"])
            plots.append(
                scatter("Quality: the bottom right harms most", rated, _votes_axis(rated), y)
            )
    elif len(rated := table.dropna(subset=["sensitivity", "specificity"])):
        # Most of a crowd gives few false labels, and would huddle at the edge.
        power = 1 if len(rated) <= _NAMED_POINTS else 2
        x = linear_axis(
            "false labels given (1 \N{MINUS SIGN} specificity)", 1 - rated["specificity"], power
        )
        y = linear_axis("true labels given (sensitivity)", rated["sensitivity"])
        plots.append(scatter("Accuracy: the top left is best", rated, x, y))
    if (rated := table.dropna(subset=["leniency"]))["leniency"].nunique() > 1:
        x = _votes_axis(rated)
        y = _log_axis("leniency, cut off at the ends", rated["leniency"], 2.0 ** np.arange(-3, 4))
        plots.append(scatter("Leniency: 1 is as many labels as the others gave", rated, x, y))
    return plots


def profiles(result: ClassResult, classes: np.ndarray) -> Profiles:
    """The most active annotators, and those who are flagged or most surely poor."""
    table = result.annotators
    at_best = table["sensitivity_high"] + table["specificity_high"]
    table = active_or_worst(table, at_best - 2 * (table["flags"] != ""))
    names = list(result.table.classes[classes[:_CLASSES_IN_DETAIL]])
    return Profiles(names, table.reset_index().to_dict("records"))


def active_or_worst(annotators: pd.DataFrame, merit: pd.Series) -> pd.DataFrame:
    active = largest(annotators["votes"].to_numpy(), _PROFILES // 2)
    shown = pd.unique(np.concatenate([active, np.argsort(merit.to_numpy(), kind="stable")]))
    return annotators.iloc[shown[:_PROFILES]].sort_values("votes", ascending=False, kind="stable")


def co_occurrence(result: ClassResult, classes: np.ndarray) -> Heatmap | None:
    """Within votes; where a vote has one label, between two votes on the same item."""
    if len(classes) < 2:
        return None
    votes, names = result.table.votes, list(result.table.classes[classes])
    if result.kind == SINGLE_LABEL:
        title = "After a vote for the row's label, the per cent of the item's other votes for each"
        ticks = count_ticks(votes.item, votes.chosen[:, classes], len(result.table.items))
        partners = np.bincount(votes.item, minlength=len(ticks)) - 1
        pairs = ticks.T.astype(float) @ ticks - np.diag(ticks.sum(0))
        values = ratio(pairs, (partners @ ticks)[:, None])
    else:
        title = "Of the votes with the row's label, the per cent that also have the column's"
        pairs = count_pairs(*distinct_sets(votes.chosen[:, classes]))
        values = ratio(pairs, np.diag(pairs)[:, None])
        np.fill_diagonal(values, np.nan)
    return _heatmap(title, names, names, values)


def who_gives_what(result: ClassResult, classes: np.ndarray, speakers: pd.Series) -> list[Heatmap]:
    """For each class, the share of an annotator's votes on a speaker that gave it."""
    votes, classes = result.table.votes, classes[:_CLASSES_IN_DETAIL]
    shown, cell, rows, columns = speaker_grid(result.table, speakers)
    size = len(rows) * len(columns)
    ticks = count_ticks(cell, votes.chosen[shown][:, classes], size)
    rates = ratio(ticks.T, np.bincount(cell, minlength=size)).reshape(-1, len(rows), len(columns))
    return [
        _heatmap(shorten(name), rows, columns, values)
        for name, values in zip(result.table.classes[classes], rates, strict=True)
    ]


def speaker_grid(
    table: VoteTable, speakers: pd.Series
) -> tuple[np.ndarray, np.ndarray, list[Any], list[Any]]:
    """The votes of the busiest annotators on the busiest speakers, their cells, and the names."""
    votes = table.votes
    speaker_of_item, speaker_names = pd.factorize(speakers, sort=True)
    known = speaker_of_item[votes.item] >= 0
    row, rows = _busiest(votes.annotator[known], table.annotators, _GRID_ANNOTATORS)
    column, columns = _busiest(speaker_of_item[votes.item[known]], speaker_names, _GRID_SPEAKERS)
    shown = (row >= 0) & (column >= 0)
    return known.nonzero()[0][shown], (row * len(columns) + column)[shown], rows, columns


def top_of_review(
    review: pd.DataFrame, values: pd.DataFrame
) -> list[tuple[dict[Any, Any], dict[Any, Any]]]:
    """The first rows of review.csv, each with the item's row of `values`."""
    table = review.head(_ITEMS)
    table = table[table["status"] != "gold"]
    rows = table.assign(bar=table["worth"] / max(table["worth"].max(), 1e-9)).reset_index()
    # Picked by a mask first, since `loc` would build a hash table of every item.
    shown = values[values.index.isin(table.index)].loc[table.index]
    return list(zip(rows.to_dict("records"), shown.to_dict("records"), strict=True))


def worth_another_vote(result: ClassResult) -> list[dict[Any, Any]]:
    return [
        row | {"likeliest": sorted(of.items(), key=lambda pair: -pair[1])[:3]}
        for row, of in top_of_review(result.review, result.probabilities)
    ]


def _spread(heights: np.ndarray) -> np.ndarray:
    """Heights near these and in their order, but a line apart."""
    order, steps = np.argsort(heights, kind="stable"), _LINE * np.arange(len(heights))
    packed = heights[order] - steps
    raised, lowered = np.maximum.accumulate(packed), np.minimum.accumulate(packed[::-1])[::-1]
    return (np.clip((raised + lowered) / 2, 0, 1 - steps[-1]) + steps)[np.argsort(order)]


def largest(values: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-values, kind="stable")[:most]


def _busiest(codes: np.ndarray, names: pd.Index, most: int) -> tuple[np.ndarray, list[Any]]:
    """Each code's place among the commonest few, or -1; and their names."""
    counts = np.bincount(codes, minlength=len(names))
    kept = np.sort(largest(counts, min(most, int((counts > 0).sum()))))
    return pd.Index(kept).get_indexer(pd.Index(codes)), list(names[kept])


def _heatmap(title: str, rows: list[Any], columns: list[Any], values: np.ndarray) -> Heatmap:
    return Heatmap(title, rows, columns, values, max(np.nan_to_num(values).max(initial=0), 0.01))


def linear_axis(title: str, values: pd.Series, power: int = 1) -> Axis:
    """Between round numbers, with zero among the marks. With `power` 2, a square-root scale."""
    roots = values.to_numpy() if power == 1 else values.clip(lower=0).to_numpy() ** (1 / power)
    width = max(roots.max(), 0) - min(roots.min(), 0) or 0.01
    steps = 10 ** np.floor(np.log10(width / 5)) * np.array([1, 2, 5, 10])
    step = steps[width / steps <= 5][0]
    first = int(np.floor(min(roots.min(), 0) / step))
    count = max(int(np.ceil(max(roots.max(), 0) / step)) - first, 1)
    marks = [(n / count, f"{((first + n) * step) ** power:,.10g}") for n in range(count + 1)]
    return Axis(title, (roots / step - first) / count, marks)


def _votes_axis(annotators: pd.DataFrame) -> Axis:
    decades = np.arange(np.floor(np.log10(annotators["votes"].max())) + 2)
    return _log_axis("votes", annotators["votes"], 10**decades)


def _log_axis(title: str, values: pd.Series, marks: np.ndarray) -> Axis:
    places = np.linspace(0, 1, len(marks))
    positions = np.interp(np.log(np.maximum(values.to_numpy(), marks[0])), np.log(marks), places)
    return Axis(title, positions, [(p, f"{m:,.10g}") for p, m in zip(places, marks, strict=True)])
