"""Turns ragged streams into views: named, fixed-width summaries of each utterance."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri

from madjax.types import Ragged

Views: TypeAlias = dict[str, np.ndarray]  # "STREAM.KIND" to [items, width]

_QUANTILES = 128
# An utterance's edges hold little of what is said, and so much of who says it and where.
_OF_FRAMES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda frames: frames.mean(axis=0, dtype=np.float64),
    "spread": lambda frames: frames.std(axis=0, dtype=np.float64),
    "first": lambda frames: frames[0],
    "last": lambda frames: frames[-1],
}
NEIGHBOURS = ("previous", "next")


class Utterances(NamedTuple):
    """All that a pooled learner sees at test time."""

    streams: Sequence[Ragged]
    neighbours: np.ndarray  # [N, 2] the items before and after; itself where there is none


def view_names(utterances: Utterances, items: np.ndarray, context: bool) -> list[str]:
    """The views that can tell `items` apart."""
    context = context and bool((utterances.neighbours[items] != items[:, None]).any())
    return [
        f"{index}.{kind}"
        for index, stream in enumerate(utterances.streams)
        for kind in (
            *((*_OF_FRAMES, "length") if stream.length[items].max() > 1 else ("mean",)),
            *(NEIGHBOURS if context else ()),
        )
    ]


def summarise(utterances: Utterances, items: np.ndarray, names: Sequence[str]) -> Views:
    """A row is NaN where the utterance lacks the stream."""

    def view(index: str, kind: str) -> np.ndarray:
        stream, rows = utterances.streams[int(index)], items
        if kind == "length":
            return stream.length[items, None].astype(np.float32)
        if kind in NEIGHBOURS:
            rows, kind = utterances.neighbours[items, NEIGHBOURS.index(kind)], "mean"
        values = np.full((len(rows), stream.values.shape[1]), np.nan, np.float32)
        for row in np.flatnonzero(stream.length[rows]):
            values[row] = _OF_FRAMES[kind](np.asarray(stream.item(rows[row])))
        return values

    return {name: view(*name.split(".")) for name in names}


def fit_quantiles(values: np.ndarray) -> np.ndarray:
    """Evenly spaced order statistics [width, Q] of each feature."""
    present = np.sort(values[~np.isnan(values[:, 0])], axis=0)
    if not len(present):
        return np.zeros((values.shape[1], _QUANTILES), np.float32)
    return present[((np.arange(_QUANTILES) + 0.5) * len(present) / _QUANTILES).astype(int)].T.copy()


def normal_scores(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Replaces each value by the normal deviate of its rank, so that no outlier or unit matters.

    A missing value gets 0. The scale makes the mean squared distance between two rows about 1.
    """
    twice_rank = np.stack(
        [
            np.searchsorted(known, column, "left") + np.searchsorted(known, column, "right")
            for known, column in zip(quantiles, values.T.copy(), strict=True)
        ]
    ).T
    levels = ndtri((np.arange(2 * _QUANTILES + 1) + 1) / (2 * _QUANTILES + 2))
    levels = (levels / np.sqrt(2 * len(quantiles))).astype(np.float32)
    return np.where(np.isnan(values), 0, levels[twice_rank])
