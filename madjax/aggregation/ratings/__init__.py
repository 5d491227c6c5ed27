"""From several raters' ratings of each item to one, with an interval."""

import numpy as np

from madjax.aggregation.em import Stopping
from madjax.aggregation.ratings.fitted import RATING_METHODS, FittedRatings
from madjax.aggregation.ratings.result import RatingResult
from madjax.answers.gold import Gold
from madjax.answers.votes import Votes, VoteTable

__all__ = ["RATING_METHODS", "RatingResult", "aggregate_ratings", "rating_targets"]


def aggregate_ratings(
    table: VoteTable, method: str, gold: Gold | None, stopping: Stopping | None
) -> RatingResult:
    return RatingResult(table, FittedRatings(table.votes, len(table.items), method, gold, stopping))


def rating_targets(votes: Votes, num_items: int, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Each item's rating [N] and the variance [N] of its own error; NaN without a vote."""
    estimates = FittedRatings(votes, num_items, method).estimates
    return estimates.value, estimates.variance
