"""The numbers behind the report's plots of a rating question."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.aggregation.diagnostics import ratio
from madjax.aggregation.ratings import RatingResult
from madjax.aggregation.ratings.steps import nearest_step, step_counts
from madjax.reports.annotators import panels

_SLIDER_BARS, _MOST_BARS = 11, 21
_MARKED = 3  # standard errors
_LEAST_RATINGS = 5  # in a cell that is marked


class Profiles(NamedTuple):
    steps: list[str]
    everyone: np.ndarray  # [steps] the share of all ratings
    rows: list[dict[Any, Any]]  # rows of annotators.csv, with `use` [steps]
    ranges: dict[str, tuple[float, float]]  # of the plots of bias, spread and noise


class SpeakerBias(NamedTuple):
    rows: list[Any]
    columns: list[Any]
    values: np.ndarray
    marked: np.ndarray
    darkest: float


def digits(result: RatingResult) -> int:
    """Decimals enough for a hundredth of the scale."""
    low, high = result.fitted.ends
    return int(np.clip(np.ceil(2 - np.log10((high - low) or 1)), 0, 8))


def scatters(result: RatingResult) -> list[panels.Scatter]:
    rated = panels.most_active(result.annotators.dropna(subset="quality"))
    if rated.empty:
        return []
    plots = {
        "Use of the scale: a typical rater is at 0 and 1": ("bias", "spread"),
        "Precision: the top left is best": ("noise", "quality"),
    }
    return [
        panels.scatter(title, rated, *(panels.linear_axis(name, rated[name]) for name in names))
        for title, names in plots.items()
    ]


def profiles(result: RatingResult) -> Profiles:
    """The most active raters, then the flagged, then those of the lowest quality."""
    table, votes, steps = result.annotators, result.table.votes, result.steps
    table = panels.active_or_worst(table, table["quality"].fillna(1) - (table["flags"] != ""))
    if steps is None or len(steps) > _MOST_BARS:
        values = np.linspace(*result.fitted.ends, _SLIDER_BARS)
        steps = pd.Series(values, [f"about {value:z.{digits(result)}f}" for value in values])
    step = nearest_step(votes.chosen[:, 0], steps.to_numpy())
    counts = step_counts(votes.annotator, step, len(result.annotators), len(steps))
    own = counts[result.annotators.index.get_indexer(table.index)]
    use = np.nan_to_num(ratio(own, own.sum(1, keepdims=True)))
    rows = table.assign(use=list(use)).reset_index().to_dict("records")
    ranges = {
        name: (min(0, table[f"{name}_low"].min()), max(usual, table[f"{name}_high"].max()))
        for name, usual in (("bias", 1e-9), ("spread", 1), ("noise", 1e-9))
    }
    return Profiles([str(name) for name in steps.index], counts.sum(0) / len(step), rows, ranges)


def bias_by_speaker(result: RatingResult, speakers: pd.Series) -> SpeakerBias | None:
    """How far a rater's ratings of a speaker lie above the other raters', less those raters' bias.

    A cell is marked where the rater's own bias and spread do not explain it.
    """
    votes, table = result.table.votes, result.annotators
    value, others = votes.chosen[:, 0].astype(float), np.bincount(votes.item)[votes.item] - 1
    bias, spread = (table[n].fillna(0).to_numpy()[votes.annotator] for n in ("bias", "spread"))
    true = result.ratings.to_numpy()[votes.item, 0] - value.mean()

    def of_others(values: np.ndarray) -> np.ndarray:
        return ratio(np.bincount(votes.item, values)[votes.item] - values, others)

    above = value - of_others(value - bias)
    residual = value - bias - spread * true
    shown, cell, rows, columns = panels.speaker_grid(result.table, speakers)
    cells = pd.DataFrame({"above": above, "left": residual - of_others(residual)}).iloc[shown]
    cells = cells.assign(cell=cell, row=cell // len(columns)).dropna()
    if cells.empty:
        return None
    cells["left"] -= cells.groupby("row")["left"].transform("mean")
    cells["noise"] = cells.groupby("row")["left"].transform("std")
    by_cell, every = cells.groupby("cell"), range(len(rows) * len(columns))
    means, counts = by_cell.mean().reindex(every), by_cell.size().reindex(every)
    surprise = means["left"].abs() * np.sqrt(counts) > _MARKED * means["noise"]
    values, marked = (
        part.to_numpy().reshape(len(rows), len(columns))
        for part in (means["above"], surprise & (counts >= _LEAST_RATINGS))
    )
    return SpeakerBias(
        rows, columns, values, marked, float(np.nanmax([*abs(values).ravel(), value.std(), 1e-9]))
    )
