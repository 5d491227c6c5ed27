"""The labels and ratings that a run learns from, and those that score it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from madjax.aggregation import check_method, training_targets
from madjax.aggregation.ratings import RATING_METHODS, rating_targets
from madjax.answers.votes import Votes
from madjax.corpus.corpus import Corpus
from madjax.evaluation.metrics import sum_by_group
from madjax.questions import MULTI_LABEL, RATING, Question


class Aggregated(NamedTuple):
    """Each [items, K], and NaN where nobody answered the question."""

    targets: np.ndarray
    variance: np.ndarray
    shares: np.ndarray


def methods_for(questions: Sequence[Question], method: str) -> tuple[str, ...]:
    """The aggregator that stands for `method` in each question. Only multi-label ones have OR."""
    check_method(method)

    def of(question: Question) -> str:
        if method in ("vote", "mean", "median"):
            return (method if method != "vote" else "mean") if question.kind == RATING else "vote"
        if question.kind == RATING:
            return method if method in RATING_METHODS else "auto"
        return "auto" if method == "any" and question.kind != MULTI_LABEL else method

    return tuple(map(of, questions))


def scoring_methods(questions: Sequence[Question], targets: str, given: str) -> tuple[str, ...]:
    """Unless another is `given`, ratings are scored against the panel's plain mean."""
    methods = methods_for(questions, given or targets)
    rated = (question.kind == RATING and not given for question in questions)
    return tuple("mean" if mean else method for mean, method in zip(rated, methods, strict=True))


class Targets:
    """A corpus's answers by any aggregator. Each is worked out once, however many runs ask."""

    def __init__(self, questions: Sequence[Question], votes: Sequence[Votes]) -> None:
        self._questions, self._votes = questions, votes
        self._known: dict[tuple[bytes, tuple[str, ...]], Aggregated] = {}

    def of(self, items: np.ndarray, methods: tuple[str, ...]) -> Aggregated:
        """Of sorted `items`, from their own votes alone."""
        key = items.tobytes(), methods
        if key not in self._known:
            each = [
                _aggregated(question, votes.on(items), len(items), method)
                for question, votes, method in zip(
                    self._questions, self._votes, methods, strict=True
                )
            ]
            self._known[key] = Aggregated(*(np.hstack(part) for part in zip(*each, strict=True)))
        return Aggregated(*map(np.copy, self._known[key]))

    def truth(self, corpus: Corpus, methods: tuple[str, ...]) -> np.ndarray:
        """[N, K] gold where it is known. Else a part's votes, with those of the earlier parts."""
        truth = np.full(corpus.gold.shape, np.nan, np.float32)
        for name, with_earlier in ("test", ("train", "val")), ("val", ("train",)), ("train", ()):
            if name in corpus.split.part:
                items = corpus.part(name, *with_earlier)
                truth[items] = self.of(items, methods).targets
        gold = ~np.isnan(corpus.gold) & (corpus.split.part != "train")[:, None]
        return np.where(gold, corpus.gold, truth)


def _aggregated(question: Question, votes: Votes, count: int, method: str) -> Aggregated:
    given = np.bincount(votes.item, minlength=count)[:, None]
    answered = np.where(given > 0, 1, np.nan)
    shares = sum_by_group(votes.chosen, votes.item, count) * answered / given.clip(1)
    if not len(votes.item):
        targets = variance = shares
    elif question.kind == RATING:
        targets, variance = (x[:, None] for x in rating_targets(votes, count, method))
    else:
        targets, variance = training_targets(votes, count, method, question.kind), 0 * shares
    return Aggregated((targets * answered).astype(np.float32), variance, shares)
