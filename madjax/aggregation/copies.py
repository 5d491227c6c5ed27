"""Finds annotators who err together, as copies, colluders and runs of one language model do.

Two people who work alone correlate only through the truth: by the product of their own
correlations with it, which all other pairs reveal. What a pair has beyond that is copied.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_LEAST_SHARED = 10  # items
_MOST_PAIRS_OF_VOTES = 4e6  # beyond this, a sample of the items is compared
# Standard errors of doubt granted to a pair, on its own correlation and on the expected one.
_DOUBT_OBSERVED, _DOUBT_EXPECTED = 3.0, 2.0
_PRIOR_ITEMS = 25.0  # the strength of the prior that an annotator is typical
# Two near-perfect annotators leave no room for copying to show, and are not suspected.
_LEAST_ROOM = 0.2
_PASSES, _ROUNDS, _FLAGGED = 6, 6, 0.5


class Copies(NamedTuple):
    """Each [A]. Votes cannot tell a copy from its source, so each names the other."""

    weight: np.ndarray  # 1 for an annotator who works alone, and 1 / n for one of n exact copies
    twin: np.ndarray  # with whom the annotator shares most answers, if over half; else -1


class _Pairs(NamedTuple):
    """Each [P]. Every pair is here in both orders."""

    first: np.ndarray
    second: np.ndarray
    overlap: np.ndarray  # the share of the first's items that the second saw too
    correlation: np.ndarray
    evidence: np.ndarray  # shared items, or fewer where the answers hardly vary


def find_copies(
    item: np.ndarray, annotator: np.ndarray, values: np.ndarray, num_annotators: int
) -> Copies:
    """For votes sorted by item and annotator. `values` [V, K] are ticks, or [V, 1] ratings."""
    twin = np.full(num_annotators, -1)
    pairs = _correlate(item, annotator, values, num_annotators)
    if pairs is None:
        return Copies(np.ones(num_annotators), twin)
    copied = _copied_share(pairs, num_annotators)
    flagged = np.flatnonzero(copied > _FLAGGED)
    flagged = flagged[np.argsort(-copied[flagged], kind="stable")]
    who, strongest = np.unique(pairs.first[flagged], return_index=True)
    twin[who] = pairs.second[flagged[strongest]]
    return Copies(1 / (1 + np.bincount(pairs.first, copied * pairs.overlap, num_annotators)), twin)


def _correlate(
    item: np.ndarray, annotator: np.ndarray, values: np.ndarray, num_annotators: int
) -> _Pairs | None:
    """Correlations on each pair's own shared items, so that an easy batch is not suspicious."""
    kept = _comparable(item, annotator)
    shape = (int(item.max(initial=0)) + 1, num_annotators)

    def table(votes: np.ndarray, entries: np.ndarray) -> sparse.csr_array:
        ends = np.bincount(item[votes] + 1, minlength=shape[0] + 1).cumsum(dtype=np.int32)
        return sparse.csr_array((entries, annotator[votes], ends), shape)

    seen = table(kept, np.ones(len(kept), np.int32))
    shared = seen.T @ seen
    shared.data *= shared.data >= _LEAST_SHARED
    shared.eliminate_zeros()
    shared = shared.tocoo()
    others = shared.row != shared.col
    first, second, count = shared.row[others], shared.col[others], shared.data[others].astype(float)
    if not len(count):
        return None
    kept = kept[np.isin(annotator[kept], first)]
    seen = table(kept, np.ones(len(kept)))

    def summed(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
        product = left.T @ right
        product.sort_indices()  # Look-ups are otherwise linear in a row's length.
        return np.stack([product[first, second], product[second, first]])

    covariance, variances = np.zeros(len(count)), np.zeros((2, len(count)))
    for column in values[kept].T:
        given = np.flatnonzero(column)
        said = table(kept[given], column[given].astype(float))
        sums = summed(said, seen)
        covariance += summed(said, said)[0] - sums.prod(0) / count
        variances += (sums if values.dtype == bool else summed(said**2, seen)) - sums**2 / count
    spread = np.sqrt(variances.clip(0).prod(0)) + 1e-9
    evidence = np.minimum(count, 2 * spread) if values.dtype == bool else count
    overlap = count / np.bincount(annotator[kept])[first]
    return _Pairs(first, second, overlap, np.clip(covariance / spread, -1, 1), evidence)


def _comparable(item: np.ndarray, annotator: np.ndarray) -> np.ndarray:
    """The votes to compare: one from each busy annotator on an item, for as many items as fit."""
    usable = (np.bincount(annotator) >= _LEAST_SHARED).take(annotator)
    usable[1:] &= (item[1:] != item[:-1]) | (annotator[1:] != annotator[:-1])
    work = np.bincount(item[usable], minlength=item.max(initial=0) + 1) ** 2.0
    drawn = np.random.default_rng(0).random(len(work)) * work.sum() < _MOST_PAIRS_OF_VOTES
    return np.flatnonzero(usable & (drawn & (work < _MOST_PAIRS_OF_VOTES)).take(item))


def _copied_share(pairs: _Pairs, num_annotators: int) -> np.ndarray:
    """[P] the share of a pair's answers that one took from the other, or both from one source."""
    first, second, _, correlation, evidence = pairs
    fisher = np.arctanh(correlation * evidence / (evidence + 1))
    at_least = np.tanh(fisher - _DOUBT_OBSERVED / np.sqrt(evidence))
    # Every close pair starts as a suspect, or a bloc would be taken for the truth and clear itself.
    copied, own = at_least.clip(0), None
    for _ in range(_PASSES):
        weight = evidence * (1 - copied) ** 4
        typical = np.sqrt(max(weight @ correlation / weight.sum(), 0.01))
        own = np.full(num_annotators, typical) if own is None else own
        for _ in range(_ROUNDS):
            precision = np.bincount(first, weight * own[second] ** 2, len(own)) + _PRIOR_ITEMS
            total = np.bincount(first, weight * own[second] * correlation, len(own))
            own = (own + np.clip((total + _PRIOR_ITEMS * typical) / precision, -1, 1)) / 2
        variance = own[first] ** 2 / precision[second] + own[second] ** 2 / precision[first]
        at_most = own[first] * own[second] + _DOUBT_EXPECTED * np.sqrt(variance)
        copied = (at_least - at_most.clip(0)).clip(0) / (1 - at_most.clip(0)).clip(_LEAST_ROOM)
    return copied
