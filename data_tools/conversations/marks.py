"""Joins annotators' marks to utterances, by their overlap in time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from madjax.corpus.elan.reading import Mark


class Spoken(NamedTuple):
    """One speaker's utterances in one conversation."""

    items: np.ndarray
    start: np.ndarray
    end: np.ndarray


def joined(mark: Mark, candidates: Sequence[Spoken]) -> list[str]:
    """The utterances with which it shares half of the shorter one's time, or more.

    Where people talk at once, it is about the speaker whose utterances fit it best.
    """
    length, fitting = mark.end - mark.start, []
    for items, start, end in candidates:
        first, last = np.maximum(start, mark.start), np.minimum(end, mark.end)
        fits = 2 * (last - first) >= np.minimum(end - start, length) - 1e-6
        if shared := (last - first)[fits].sum():
            share = shared / max((end - start)[fits].sum() + length - shared, length)
            fitting.append((share, Spoken(items[fits], first[fits], last[fits])))
    if not fitting:
        return []
    best, *others = (spoken for _, spoken in sorted(fitting, key=lambda pair: -pair[0]))
    found = list(best.items)
    for items, first, last in others:
        at_once = np.minimum(last[:, None], best.end) - np.maximum(first[:, None], best.start)
        found += list(items[2 * at_once.clip(0).sum(axis=1) < last - first])
    return found


def fit(mark: Mark, start: float, end: float) -> float:
    """The time that it shares with an utterance, over the time that either takes."""
    return (min(mark.end, end) - max(mark.start, start)) / (
        max(mark.end, end) - min(mark.start, start)
    )
