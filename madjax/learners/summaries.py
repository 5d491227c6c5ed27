"""Turns ragged streams into views: named, fixed-width summaries of each utterance."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri

from madjax.types import Context, Ragged

Views: TypeAlias = dict[str, np.ndarray]  # "STREAM.KIND" to [items, width]

_QUANTILES = 128
# An utterance's edges hold little of what is said, and so much of who says it and where.
_OF_FRAMES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda frames: frames.mean(axis=0, dtype=np.float64),
    "spread": lambda frames: frames.std(axis=0, dtype=np.float64),
    "first": lambda frames: frames[0],
    "last": lambda frames: frames[-1],
}
OF_CONTEXT = ("previous", "next", "around", "progress")


class Utterances(NamedTuple):
    """All that a pooled learner sees at test time."""

    streams: Sequence[Ragged]
    context: Context


def rows_of(views: Views, rows: np.ndarray) -> Views:
    return {name: view[rows] for name, view in views.items()}


def view_names(utterances: Utterances, items: np.ndarray, context: bool) -> list[str]:
    """The views that can tell `items` apart."""
    context = context and not utterances.context.lone[items].all()
    return [
        f"{index}.{kind}"
        for index, stream in enumerate(utterances.streams)
        for kind in (
            *((*_OF_FRAMES, "length") if stream.length[items].max() > 1 else ("mean",)),
            *(OF_CONTEXT[:-1] if context else ()),
        )
    ] + ["0.progress"] * context


def summarise(utterances: Utterances, items: np.ndarray, names: Sequence[str]) -> Views:
    """A row is NaN where the utterance lacks the stream."""
    views: Views = {}
    for index, stream in enumerate(utterances.streams):
        kinds = [name.partition(".")[2] for name in names if name.startswith(f"{index}.")]
        found = _of_frames(stream, items, [kind for kind in kinds if kind in _OF_FRAMES])
        found["length"] = stream.length[items, None].astype(np.float32)
        if "around" in kinds:
            found |= _of_context(stream, utterances.context, items)
        views |= {f"{index}.{kind}": found[kind] for kind in kinds}
    return views


def _of_frames(stream: Ragged, items: np.ndarray, kinds: Sequence[str]) -> Views:
    views = np.full((len(kinds), len(items), stream.values.shape[1]), np.nan, np.float32)
    for row in np.flatnonzero(stream.length[items]):
        frames = np.asarray(stream.item(items[row]))
        views[:, row] = [_OF_FRAMES[kind](frames) for kind in kinds]
    return dict(zip(kinds, views, strict=True))


def _of_context(stream: Ragged, context: Context, items: np.ndarray) -> Views:
    """The neighbours' mean frames."""
    needed, place = np.unique(context.nearby[items], return_inverse=True)
    means = _of_frames(stream, needed, ["mean"])["mean"][place]
    middle, present = means.shape[1] // 2, (stream.length[needed] > 0)[place].sum(axis=1)
    return {
        "previous": means[:, middle - 1],
        "next": means[:, middle + 1],
        "around": np.nansum(means, axis=1)
        / np.where(present, present, np.nan).astype("f")[:, None],
        "progress": context.progress[items, None],
    }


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
