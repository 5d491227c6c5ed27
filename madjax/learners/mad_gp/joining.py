"""Step 2's targets: the true answers, the annotators' errors and the evidence, inferred together.

Cross-validated guesses give `auto` a prior for each item, and its posterior is the next target.
Repeating that on the same folds would pass an item's votes to its neighbours' targets, and from
there back to itself. So each fold's fit has targets of its own, from fits that leave out two folds.
"""

from itertools import combinations

import numpy as np

from madjax.aggregation.aggregators import estimate
from madjax.answers.gold import Gold
from madjax.learners.mad_gp.evidence import Evidence, Fit, Lesson, Regression


def fit_evidence(regression: Regression) -> Evidence:
    fits, targets = fit_folds(regression), np.asarray(regression.known.targets)
    if _can_join(regression):
        targets = _targets_given(regression, regression.guess([fits])[0])
    return regression.evidence(fits + regression.fit([Lesson(targets, ())]))


def fit_folds(regression: Regression, gold: Gold | None = None) -> list[Fit]:
    """For each fold, a fit whose targets and their priors come from the other folds."""
    folds, first = range(regression.plan.folds), np.asarray(regression.known.targets)
    targets = [first] * len(folds)
    if _can_join(regression):
        pairs = list(combinations(folds, 2))
        fits = regression.fit([Lesson(first, pair) for pair in pairs], rough=True)
        without = dict(zip(map(frozenset, pairs), fits, strict=True))
        # A fold's own guesses serve only to judge the annotators, so any fit without it will do.
        without |= {
            frozenset([fold]): without[frozenset([fold, folds[fold - 1]])] for fold in folds
        }
        guesses = regression.guess([[without[frozenset([a, b])] for b in folds] for a in folds])
        targets = [_targets_given(regression, own, gold) for own in guesses]
    return regression.fit([Lesson(own, (fold,)) for fold, own in enumerate(targets)])


def _can_join(regression: Regression) -> bool:
    """With one annotator there is nobody else's truth to learn."""
    votes = regression.task.votes
    return votes is not None and bool(np.ptp(votes.annotator))


def _targets_given(
    regression: Regression, guesses: np.ndarray, gold: Gold | None = None
) -> np.ndarray:
    task = regression.task
    assert task.votes is not None
    found = estimate(task.votes, len(guesses), task.question.kind, gold=gold, guesses=guesses)
    answers = np.where(np.isnan(task.targets), np.nan, found.probabilities)
    return np.asarray(regression.rows_for(answers).targets)
