"""What known ratings say of the estimates: their offset, their scale, and the crowd's shared error.

No comparison between raters can show an error that they all make.
"""

import numpy as np

from madjax.aggregation.ratings.plain import Estimates

# Before any gold: how far its level (in standard deviations) and its scale may be from the crowd's.
_LEVEL, _SCALE = 0.15, 0.15
_ROUNDS = 5
_PRIOR_FREEDOM = 4  # so that one gold item does not blow the intervals up
_PRIOR_ITEMS = 2  # the model's own variance counts as this many gold items


def calibrate(
    estimates: Estimates, guess: np.ndarray, doubt: np.ndarray, truth: np.ndarray
) -> tuple[Estimates, float, float]:
    """The estimates on gold's scale, and the intercept and slope that took them there.

    `guess` and its variance `doubt` [G] are the gold items' estimates from the raters alone.
    """
    x, error = guess - guess.mean(), truth - guess
    sizes = np.array([len(x), x @ x + 1e-12])
    seen = np.array([error.sum(), x @ error]) / sizes
    freedom = len(x) - 1 + _PRIOR_ITEMS
    usual = np.array([_LEVEL**2 * estimates.value.var() + estimates.shared.mean(), _SCALE**2])
    # A correction is small beforehand, unless gold shows it by two standard errors.
    prior = usual + np.maximum(seen**2 - 4 * np.mean(error**2) / sizes, 0)
    shift = tilt = 0.0
    for _ in range(_ROUNDS):
        squares = ((error - shift - tilt * x) ** 2).sum()
        scatter = (squares + _PRIOR_ITEMS * doubt.mean()) / freedom + 1e-12
        belief = prior / (prior + scatter / sizes)
        (shift, tilt), unsure = belief * seen, belief * scatter / sizes

    slope, intercept = 1 + tilt, shift - tilt * guess.mean()
    common = max(scatter - slope**2 * doubt.mean(), 0)
    calibrated = Estimates(
        intercept + slope * estimates.value,
        slope**2 * estimates.variance + common,
        unsure[0] + unsure[1] * (estimates.value - guess.mean()) ** 2,
        min(estimates.freedom, freedom + _PRIOR_FREEDOM),
        common,
    )
    return calibrated, intercept, slope
