"""Scores for single-label and multi-label questions.

Tallies are [items, 3, answers]: the hits, the answers given and the true answers.
"""

from typing import Any, NamedTuple

import numpy as np

from madjax.evaluation.bootstrap import Resamples, weighted_sums
from madjax.evaluation.metrics import (
    average_precision,
    calibration_error,
    defined_mean,
    f1_from_counts,
    ratio,
)
from madjax.questions import SINGLE_LABEL, Question

NONE = "(none)"
_LEAST_CHANCE = 1e-6


class ClassAnswers(NamedTuple):
    """One question on N items. Its A answers are its classes, and NONE where that is one."""

    question: Question
    names: list[str]  # [A]
    known: np.ndarray  # [N] whether the truth is; other items are in no tally
    truth: np.ndarray  # [N, A] bool
    said: np.ndarray  # [N, A] bool
    probabilities: np.ndarray  # [N, A]
    raw: np.ndarray  # [N, classes] the scores behind them
    usual: np.ndarray  # [A] each answer's share of the training labels
    gold: np.ndarray  # [N] whether the truth is gold
    votes: np.ndarray  # [N]
    ticks: np.ndarray  # [N, A] the votes for each answer

    @property
    def single(self) -> bool:
        return self.question.kind == SINGLE_LABEL

    def tallies(self) -> np.ndarray:
        return class_tallies(self.truth, self.said & self.known[:, None])

    def baseline(self) -> tuple[str, np.ndarray]:
        """What ignores the input, in words, and its tallies."""
        if not self.single:
            return "always yes", class_tallies(self.truth, self.known[:, None])
        commonest = np.arange(len(self.names)) == self.usual.argmax()
        return "the commonest class", class_tallies(self.truth, np.outer(self.known, commonest))

    def annotators(self, checked: np.ndarray) -> np.ndarray:
        """The mean tallies of each `checked` item's votes, against gold or the other votes."""
        votes = self.votes.clip(1)[:, None]
        if self.single:
            hits, true = _against_the_plurality(self.ticks, votes)
        else:
            panel = (checked & ~self.gold)[:, None]
            labels = (self.truth & panel).sum(axis=0)
            hits, true = _against_the_rest(self.ticks * panel, votes, labels)
        shares, gold = self.ticks / votes, self.gold[:, None]
        own = np.where(gold, shares * self.truth, hits), shares, np.where(gold, self.truth, true)
        return np.stack(own, axis=1, dtype=np.float32) * checked[:, None, None]

    def scores(self, tallies: np.ndarray, resamples: Resamples) -> dict[str, np.ndarray]:
        """Each [1 + R]. Macro F1 is over the answers ever true or given, as in scikit-learn."""
        hits, said, true = np.moveaxis(resamples.total(tallies), 1, 0)
        macro = defined_mean(ratio(2 * hits, said + true))
        micro = ratio(2 * hits.sum(axis=1), (said + true).sum(axis=1))
        if self.single:
            recall = defined_mean(ratio(hits, true))
            return {"accuracy": micro, "unweighted_accuracy": recall, "macro_f1": macro}
        cells = speaker_by_class_f1(tallies, self.truth, resamples)
        return {"f1_tuned": cells, "macro_f1": macro, "micro_f1": micro}

    def model_scores(self, items: np.ndarray) -> dict[str, Any]:
        """Those of the probabilities, which no baseline or annotator gives."""
        truth = self.truth[items]
        if self.single:
            chances = self.probabilities[items][truth].clip(_LEAST_CHANCE)
            return {"log_loss": defined_mean(-np.log(chances))}
        return {"map": defined_mean(average_precision(self.raw[items], truth))}

    def speaker_scores(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """From sums [speakers, 3, A]: means over the answers that are ever true of each."""
        hits, _, true = np.moveaxis(sums, 1, 0)
        means = {
            name: defined_mean(np.where(true > 0, np.nan_to_num(values), np.nan))
            for name, values in _rates(sums).items()
        }
        accuracy = ratio(hits.sum(axis=1), true.sum(axis=1))
        return means | ({"accuracy": accuracy} if self.single else {})

    def details(self, tallies: np.ndarray, controls: dict[str, np.ndarray]) -> dict[str, Any]:
        """`controls` has the tallies of the baseline and of the annotators."""
        sums = tallies.sum(axis=0, dtype=float)
        columns = {"items": sums[2].astype(int), "given": sums[1].astype(int)} | _rates(sums)
        for name, own in controls.items():
            columns[f"f1_{name}"] = _rates(own.sum(axis=0, dtype=float))["f1"]
        classes = {
            name: {key: values[place] for key, values in columns.items()}
            for place, name in enumerate(self.names)
        }
        error = calibration_error(*self.claims()) if self.known.any() else None
        found = {"calibration_error": error, "classes": classes}
        return found | ({"confusion": self._confusion()} if self.single else {})

    def claims(self) -> tuple[np.ndarray, np.ndarray]:
        """Stated chances, and whether each came true: of the answer given, or of every label."""
        chances, truth = self.probabilities[self.known], self.truth[self.known]
        stated = self.said[self.known] if self.single else np.ones_like(truth)
        return chances[stated], truth[stated]

    def _confusion(self) -> dict[str, dict[str, int]]:
        answers = np.column_stack([x[self.known].argmax(axis=1) for x in (self.truth, self.said)])
        confusion: dict[str, dict[str, int]] = {name: {} for name in self.names}
        for (true, said), count in zip(
            *np.unique(answers, axis=0, return_counts=True), strict=True
        ):
            confusion[self.names[true]][self.names[said]] = int(count)
        return confusion


def class_tallies(truth: np.ndarray, said: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(truth & said, said, truth), axis=1)


def speaker_by_class_f1(tallies: np.ndarray, truth: np.ndarray, resamples: Resamples) -> np.ndarray:
    """[1 + R] the mean over the cells in which `truth` has a positive."""
    total, cells = np.zeros((2, len(resamples.times)))
    for items, times, weight in resamples.by_speaker():
        sums = weighted_sums(times, tallies[items][..., truth[items].any(axis=0)])
        f1 = f1_from_counts(*sums.swapaxes(0, 1))
        total += weight * np.nansum(f1, axis=1)
        cells += weight * (sums[:, 2] > 0).sum(axis=1)
    return ratio(total, cells)


def _rates(sums: np.ndarray) -> dict[str, np.ndarray]:
    hits, said, true = np.moveaxis(sums, -2, 0)
    return {
        "precision": ratio(hits, said),
        "recall": ratio(hits, true),
        "f1": ratio(2 * hits, said + true),
    }


def _against_the_rest(
    ticks: np.ndarray, votes: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A vote's expected hits and true labels, by the share of the others who gave each label.

    Aggregators ask for anything from one tick to a majority. So each class is cut at the share
    that gives as many `labels` as the aggregator did, in part where shares tie, and never at 0.
    """
    hits, true = np.zeros((2, *ticks.shape))
    for k, wanted in enumerate(labels):
        own = np.flatnonzero(ticks[:, k])
        count, size = ticks[own, k], votes[own, 0]
        # The first row is for the votes with the label, and the second for those without.
        weights, shares = np.array([count, size - count]) / size, [count - 1, count] / (size - 1)
        levels, level = np.unique(-shares, return_inverse=True)
        mass = np.bincount(level.ravel(), weights.ravel())
        given = np.nan_to_num(ratio(wanted - (mass.cumsum() - mass), mass)).clip(0, 1)
        labelled = weights * (given * (levels < 0))[level]
        hits[own, k], true[own, k] = labelled[0], labelled.sum(axis=0)
    return hits, true


def _against_the_plurality(ticks: np.ndarray, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A vote's expected hits and true answers, by the others' commonest answer. Ties are shared.

    Leaving out a vote for a trailing answer changes nothing. One of several leaders drops behind
    the other leaders, and a lone leader ties with the answers that trailed it by one vote.
    """
    most = ticks.max(axis=1, keepdims=True)
    leads, close, share = ticks == most, ticks >= most - 1, most / votes
    leaders = leads.sum(axis=1, keepdims=True)
    after_lone = share * close / close.sum(axis=1, keepdims=True)
    true = leads * (1 / leaders - share) + np.where(leaders > 1, leads * share, after_lone)
    return np.where(leaders > 1, 0, leads * after_lone), true
