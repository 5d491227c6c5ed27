"""A paired bootstrap over speakers or items.

Scores are functions of tallies that add up over items, so a resample is a weighted sum of tallies.
Row 0 of every result is for the items as they are.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from madjax.evaluation.decisions import Z
from madjax.evaluation.metrics import defined_mean, members
from madjax.evaluation.record import Record

RESAMPLES = 2000
_AT_ONCE = 250  # to bound the memory


class Resamples(NamedTuple):
    """R resamples of some of a record's items, which are listed speaker by speaker."""

    items: np.ndarray  # [n]
    edges: np.ndarray  # [S + 1] where each speaker's items begin
    times: np.ndarray  # [1 + R, n] how often each item is drawn
    people: int = 0  # how many are drawn; 0 where items are
    whole: bool = False  # whether each speaker is one of them, and not a group of several

    @property
    def unit(self) -> str:
        return "speakers" if self.people else "items"

    def total(self, tallies: np.ndarray) -> np.ndarray:
        """[1 + R, ...] from tallies [N, ...]."""
        return weighted_sums(self.times, tallies[self.items])

    def by_speaker(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | int]]:
        """Each speaker's items, how often each is drawn, and how often the speaker counts."""
        for start, end in pairwise(self.edges):
            items, times = self.items[start:end], self.times[:, start:end]
            yield (items, times[:1], times[:, 0]) if self.whole else (items, times, 1)

    def adjusted(self, scores: np.ndarray) -> np.ndarray:
        """[R] from scores [1 + R]: centred on the observed score, and widened for few people.

        Centring is needed because a draw loses cells with few positives, which flatters models
        that say yes often. The widening gives a mean over people its Student's t interval.
        """
        widening = 1.0
        if self.people:
            freedom = self.people - 1
            widening = np.sqrt(self.people / freedom) * scipy.special.stdtrit(freedom, 0.975) / Z
        return scores[0] + widening * (scores[1:] - defined_mean(scores[1:]))

    def interval(self, scores: np.ndarray) -> tuple[float, float]:
        """95%, from the resamples' standard deviation, which needs fewer than their tails do."""
        reach = Z * np.sqrt(defined_mean((self.adjusted(scores) - scores[0]) ** 2))
        return scores[0] - reach, scores[0] + reach


def as_observed(speaker: np.ndarray, items: np.ndarray) -> Resamples:
    """No resample at all: for the plain scores of `items`."""
    groups = [items[own] for own in members(speaker[items]).values()]
    edges = np.cumsum([0, *map(len, groups)])
    once = np.ones((1, len(items)), np.uint8)
    return Resamples(np.concatenate([items[:0], *groups]), edges, once)


def resample(record: Record, count: int = RESAMPLES) -> Resamples:
    """Draws people where most items are of people new to the model; else items, within speakers.

    The draws depend on the items alone, so the scores of different runs are paired.
    """
    rng, plain = np.random.default_rng(0), as_observed(record.speaker, np.arange(len(record.items)))
    people, person = np.unique(record.person[plain.items], return_inverse=True)
    sizes = np.diff(plain.edges)
    if record.familiar.mean() >= 0.5 or len(people) < 2:
        return plain._replace(times=np.hstack([_drawn(rng, size, count) for size in sizes]))
    whole = bool((person == person[plain.edges[:-1]].repeat(sizes)).all())
    times = _drawn(rng, len(people), count)[:, person]
    return plain._replace(times=times, people=len(people), whole=whole)


def weighted_sums(times: np.ndarray, tallies: np.ndarray) -> np.ndarray:
    """[R, ...] from times [R, n] and tallies [n, ...]."""
    flat = tallies.reshape(len(tallies), math.prod(tallies.shape[1:]))
    total = np.zeros((len(times), flat.shape[1]))
    for start in range(0, len(flat), _AT_ONCE):
        total += times[:, start : start + _AT_ONCE].astype(float) @ flat[start : start + _AT_ONCE]
    return total.reshape(len(times), *tallies.shape[1:])


def _drawn(rng: np.random.Generator, size: int, count: int) -> np.ndarray:
    times = np.ones((1 + count, size), np.uint8)
    for start in range(1, 1 + count, _AT_ONCE):
        rows = times[start : start + _AT_ONCE]
        rows[:] = rng.multinomial(size, np.full(size, 1 / size), len(rows))
    return times


def difference_interval(
    ours: np.ndarray, our_seeds: Sequence[int], theirs: np.ndarray, their_seeds: Sequence[int]
) -> tuple[float, float]:
    """The 95% interval of a difference between two `adjusted` scores, each [R, seeds].

    Seeds are resampled too, and in pairs where both sides ran the same ones.
    """
    rng = np.random.default_rng(1)
    picks = [rng.integers(len(s), size=(len(ours), len(s))) for s in (our_seeds, their_seeds)]
    if list(our_seeds) == list(their_seeds):
        picks[1] = picks[0]
    ours, theirs = (
        np.take_along_axis(scores, pick, axis=1).mean(axis=1)
        for scores, pick in zip((ours, theirs), picks, strict=True)
    )
    differences = (ours - theirs)[~np.isnan(ours - theirs)]
    low, high = np.percentile(differences, [2.5, 97.5]) if len(differences) else (np.nan, np.nan)
    return float(low), float(high)
