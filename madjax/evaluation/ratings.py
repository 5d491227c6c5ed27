"""Scores for rating questions.

Tallies are [items, 7]: 1, truth, estimate, their squares, their product, and whether the interval
holds the truth. Values are taken from the training mean, so that no digits cancel.
"""

from typing import Any, NamedTuple

import numpy as np

from madjax.evaluation.bootstrap import Resamples
from madjax.evaluation.metrics import ratio
from madjax.questions import Question

_ROUNDING = 1e-12  # of a variance, beside the mean square


class RatingAnswers(NamedTuple):
    """One question on N items. Arrays are [N]."""

    question: Question
    known: np.ndarray  # whether the truth is; other items are in no tally
    truth: np.ndarray
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    usual: float  # the mean of the training ratings
    gold: np.ndarray  # whether the truth is gold
    votes: np.ndarray
    vote_mean: np.ndarray
    vote_variance: np.ndarray

    def tallies(self) -> np.ndarray:
        inside = (self.low <= self.truth) & (self.truth <= self.high)
        return self._tallies(self.known, self.truth, self.estimate, inside)

    def baseline(self) -> tuple[str, np.ndarray]:
        """What ignores the input, in words, and its tallies."""
        always = np.full(len(self.truth), self.usual)
        return "the training mean", self._tallies(self.known, self.truth, always, np.nan)

    def annotators(self, checked: np.ndarray) -> np.ndarray:
        """The mean tallies of each `checked` item's votes, against gold or the others' mean."""
        centre = np.where(self.gold, self.truth, self.vote_mean)
        tallies = self._tallies(checked, centre, self.vote_mean, np.nan)
        # As the vote left out lies above the panel's mean, the others' mean lies below it.
        slope = np.where(self.gold, 0, -1 / (self.votes - 1).clip(1))
        tallies[:, 3:6] += (checked * self.vote_variance * [slope**2, slope**0, slope]).T
        return tallies

    def scores(self, tallies: np.ndarray, resamples: Resamples) -> dict[str, np.ndarray]:
        return self.speaker_scores(resamples.total(tallies))

    def model_scores(self, items: np.ndarray) -> dict[str, Any]:
        return {}

    def speaker_scores(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """From sums [any, 7]. CCC is Lin's (1989)."""
        _, truth, estimate, truth_2, estimate_2, product, inside = ratio(sums, sums[:, :1]).T
        true_variance, variance = (
            np.where(square - mean**2 > _ROUNDING * square, square - mean**2, 0)
            for mean, square in ((truth, truth_2), (estimate, estimate_2))
        )
        together = product - truth * estimate
        return {
            "r": ratio(together, np.sqrt(true_variance * variance)).clip(-1, 1),
            "ccc": ratio(2 * together, true_variance + variance + (truth - estimate) ** 2),
            "rmse": np.sqrt((truth_2 + estimate_2 - 2 * product).clip(0)),
            "coverage": inside,
        }

    def details(self, tallies: np.ndarray, controls: dict[str, np.ndarray]) -> dict[str, Any]:
        return {}

    def _tallies(
        self, kept: np.ndarray, truth: np.ndarray, estimate: np.ndarray, inside: np.ndarray | float
    ) -> np.ndarray:
        x, y = (values.astype(float) - self.usual for values in (truth, estimate))
        columns = np.broadcast_arrays(1.0, x, y, x * x, y * y, x * y, inside)
        return np.where(kept[:, None], np.column_stack(columns), 0)
