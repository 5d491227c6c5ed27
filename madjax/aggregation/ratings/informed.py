"""Gives each item's rating a prior of its own, from a guess that did not see its ratings."""

import numpy as np

from madjax.aggregation.ratings.plain import Estimates

_LEAST_UNEXPLAINED = 0.05  # of the variance between items


def with_guesses(found: Estimates, guesses: np.ndarray) -> Estimates:
    """`found` rests on one normal prior for all items. That is divided out, and theirs put in.

    Guesses [N] may be on any scale. An item without a rating gets its prior.
    """
    rated = ~np.isnan(found.value)
    centre = found.value[rated].mean()
    own = found.variance - found.common  # Guesses learn from the raters, and share their errors.
    spread = found.value[rated].var() + own[rated].mean() + 1e-12
    away = np.where(rated, found.value - centre, 0)
    variance = np.fmin(own, spread)
    # An estimate shows only this part of the item's true distance from the centre.
    shown, guesses = 1 - variance / spread, guesses - guesses[rated].mean()
    slope = max(away @ guesses, 0) / max(shown @ guesses**2, 1e-12)
    left = max(spread - slope**2 * guesses[rated].var(), _LEAST_UNEXPLAINED * spread)
    total = shown * left + variance
    return found._replace(
        value=centre + (away * left + slope * guesses * variance) / total,
        variance=variance * left / total + np.fmax(found.variance - variance, found.common),
        shared=np.where(rated, found.shared, found.shared[rated].mean()),
    )
