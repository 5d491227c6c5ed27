"""The thresholds that maximise the expected speaker-by-class F1, from calibrated probabilities."""

import numpy as np
from scipy.special import expit, logit

_EDGES = np.arange(-7, 3, 0.05)  # the thresholds tried, in log-odds
# Each speaker's probabilities are mixed with this many items' worth of everyone's.
_POOLED_ITEMS = 10
# The metric leaves out cells with no positive, so in tiny cells it would reward yes to everything.
_SMALLEST_CELL = 20


def expected_f1(
    hits: np.ndarray, said: np.ndarray, positives: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """Of a cell of `items` drawn at these rates, counting 0 if it has no positive.

    Each hit adds 2 / (said + positives), in which it counts twice itself, and the other items are
    taken at their mean. That gives a lower bound, which is tight for large cells.
    """
    return 2 * items * hits / (2 + (items - 1) * (said + positives))


def best_cuts(log_odds: np.ndarray, speaker: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For held-out `log_odds` [N, K]: the best cut [K] for all, and each speaker's own [S, K]."""
    counts = np.bincount(speaker)[:, None]
    items = np.maximum(counts, _SMALLEST_CELL)

    def rate_above(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[S, 1 + edges]: over all items, then over those above each edge."""
        mass = np.zeros((len(counts), len(_EDGES) + 1))
        np.add.at(mass, (speaker, bins), weights)
        above = mass[:, ::-1].cumsum(axis=1)[:, ::-1]
        return (above + _POOLED_ITEMS * above.sum(axis=0) / len(bins)) / (counts + _POOLED_ITEMS)

    shared, own = [], []
    for column in log_odds.T:
        bins = np.digitize(column, _EDGES, right=True)
        hits, said = rate_above(bins, expit(column)), rate_above(bins, np.ones(len(bins)))
        f1 = expected_f1(hits[:, 1:], said[:, 1:], hits[:, :1], items)
        # At an optimum, an item is worth a yes if its probability is above a level set by the F1
        # reached there. That level is smooth in the data, where the best edge itself is not.
        level = f1 * (items - 1) / (2 * items)
        own.append(level.max(axis=1))
        best = f1.sum(axis=0).argmax()
        stake = items / (2 + (items - 1) * (said[:, 1:] + hits[:, :1]))
        shared.append(np.average(level[:, best], weights=stake[:, best]))
    least = expit(_EDGES[0])
    return logit(np.maximum(shared, least)), logit(np.maximum(own, least)).T
