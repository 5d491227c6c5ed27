"""Every aggregator by name: votes in, probabilities and hard labels out."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from madjax.aggregation.auto import auto
from madjax.aggregation.auto.hints import fit_hint
from madjax.aggregation.ballots import Ballots, one_question, question_per_class
from madjax.aggregation.bwa import bwa
from madjax.aggregation.chow_liu import tree_candidates
from madjax.aggregation.confusion import dawid_skene, one_coin
from madjax.aggregation.diagnostics import ratio
from madjax.aggregation.ebcc import ebcc
from madjax.aggregation.em import Fit, Stopping
from madjax.aggregation.joint import fit_label_sets, given_sets
from madjax.aggregation.moments import measure_moments
from madjax.aggregation.problem import Problem, count_ticks, pose
from madjax.aggregation.ratings import RATING_METHODS
from madjax.aggregation.shares import expected_shares, fit_linear
from madjax.answers.gold import Gold
from madjax.answers.votes import Votes
from madjax.errors import InputError, some_of
from madjax.questions import SINGLE_LABEL, Kind

_TIE = 1e-6
# Enough for models with priors, which do not creep towards certainty as Dawid-Skene does.
_COARSE = Stopping(tolerance=1e-3)
# `auto` tempers its model's posterior, so the result moves far less than that does.
USUAL_STOPPING = {"auto": Stopping(tolerance=1e-2), "ebcc": _COARSE}
# The shares' prior has a correlation for each pair of classes. With many classes its late rounds
# are slow and change little, so rounds times classes are limited.
_SHARE_ROUNDS, _LEAST_SHARE_ROUNDS = 2000, 10
# Ten starts of ten subtypes a class take minutes beyond this, even on a few thousand items.
_MOST_EBCC_CLASSES = 30

_Method = Callable[[Problem, Stopping], tuple[np.ndarray, Fit | None]]


class Estimate(NamedTuple):
    probabilities: np.ndarray  # [N, K]; NaN for an item with neither votes nor gold
    chosen: np.ndarray  # [N, K] bool
    tied: np.ndarray  # [N] bool: other labels fit the item just as well
    rounds: int
    converged: bool


def estimate(
    votes: Votes,
    num_items: int,
    kind: Kind,
    method: str = "auto",
    *,
    gold: Gold | None = None,
    min_votes: int | None = None,
    stopping: Stopping | None = None,
    guesses: np.ndarray | None = None,
) -> Estimate:
    """Aggregates coded votes. With `min_votes`, `vote` gives every label that has so many.

    `guesses` [N, K], as `fit_hint` takes them, give `auto` a prior. Items without votes keep it.
    """
    check_method(method, min_votes)
    if method not in METHODS:
        raise InputError(f"the method {method!r} is for ratings; auto takes every kind of question")
    num_classes = votes.chosen.shape[1]
    gold = gold or _no_gold(num_classes)
    stopping = stopping or USUAL_STOPPING.get(method, Stopping())
    probabilities = np.full((num_items, num_classes), np.nan, np.float32)
    chosen, tied = np.zeros(probabilities.shape, bool), np.zeros(num_items, bool)
    fit = None
    if votes.chosen.any() or (len(votes.item) and gold.chosen.any()):
        problem, items, classes = pose(votes, gold, kind == SINGLE_LABEL)
        if method == "ebcc" and len(classes) > _MOST_EBCC_CLASSES:
            raise InputError(
                f"the method 'ebcc' takes at most {_MOST_EBCC_CLASSES} classes, "
                f"and these votes have {len(classes):,}; use auto or ds"
            )
        if guesses is None:
            scores, fit = METHODS[method](problem, stopping)
        else:
            hint, prior = fit_hint(problem, guesses[:, classes], items)
            probabilities[:] = _widen(prior, classes, num_classes)
            scores, fit = auto(problem, stopping, hint)
        decided, tied[items] = _decide(problem, scores, 1 if method == "any" else min_votes)
        probabilities[items] = _widen(scores, classes, num_classes)
        chosen[items] = _widen(decided, classes, num_classes)
    else:
        probabilities[votes.item] = 0
    probabilities[gold.item], chosen[gold.item], tied[gold.item] = gold.chosen, gold.chosen, False
    rounds = int(np.max(np.asarray(fit.rounds))) if fit else 0
    converged = not fit or bool(np.all(np.asarray(fit.converged)))
    return Estimate(probabilities, chosen, tied, rounds, converged)


def estimate_shares(votes: Votes, num_items: int, kind: Kind, method: str = "auto") -> np.ndarray:
    """[N, K] shares of annotators who would choose each class; NaN for an item without votes.

    `auto` has a model for them. For other methods they are the plain shares of the votes.
    """
    if method != "auto" or not votes.chosen.any():
        per_item = np.bincount(votes.item, minlength=num_items)[:, None]
        return ratio(count_ticks(votes.item, votes.chosen, num_items), per_item).astype(np.float32)
    num_classes = votes.chosen.shape[1]
    problem, items, classes = pose(
        votes, _no_gold(num_classes), kind == SINGLE_LABEL, count_none=True
    )
    moments, exclusive = measure_moments(problem), problem.exclusive
    ballots = jax.block_until_ready(question_per_class(problem))
    # Memory peaks in these two fits, so each starts with the rest freed.
    del problem
    linear, length = jax.block_until_ready(fit_linear(ballots, moments, _COARSE)), ballots.num_items
    del ballots
    rounds = min(max(_SHARE_ROUNDS // len(moments.mean), _LEAST_SHARE_ROUNDS), _COARSE.max_rounds)
    fit = expected_shares(linear, length, moments, _COARSE._replace(max_rounds=rounds))
    expected = np.asarray(fit.posterior)[: len(items)]
    if exclusive:
        expected = expected / expected.sum(1, keepdims=True)
    shares = np.full((num_items, num_classes), np.nan, np.float32)
    shares[items] = _widen(expected, classes, num_classes)
    return shares


def check_method(method: str, min_votes: int | None = None) -> None:
    if method not in (known := [*dict.fromkeys([*METHODS, *RATING_METHODS])]):
        raise InputError(f"unknown method {method!r}; choose {some_of(known, len(known))}")
    if min_votes is not None and (method != "vote" or min_votes < 1):
        raise InputError("a least number of votes must be 1 or more, and needs the method 'vote'")


def _decide(
    problem: Problem, scores: np.ndarray, least_votes: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Hard labels and ties. Of tied single labels the first class is given.

    In multi-label data a label needs more than even odds, and at least one vote.
    """
    if least_votes:
        return problem.ticks() >= least_votes, np.zeros(len(scores), bool)
    if problem.exclusive:
        # Classes first, since NumPy is slow along a short last axis.
        by_class = np.ascontiguousarray(scores.T)
        best = by_class >= by_class.max(0) - _TIE
        tied = best.sum(0, dtype=np.int16) > 1
        best[:, tied] = np.arange(len(best))[:, None] == best[:, tied].argmax(0)
        return best.T, tied
    return (scores > 0.5 + _TIE) & (problem.ticks() > 0), (np.abs(scores - 0.5) <= _TIE).any(1)


def _widen(values: np.ndarray, classes: np.ndarray, num_classes: int) -> np.ndarray:
    """Drops the column for "none", and gives zeros to the classes that nobody chose."""
    if len(classes) == num_classes:
        return values[:, :num_classes]
    wide = np.zeros((len(values), num_classes), values.dtype)
    wide[:, classes] = values[:, : len(classes)]
    return wide


def _no_gold(num_classes: int) -> Gold:
    return Gold(np.zeros(0, np.int32), np.zeros((0, num_classes), bool))


def _vote(problem: Problem, _: Stopping) -> tuple[np.ndarray, None]:
    return problem.ticks() / problem.votes_per_item[:, None], None


def _any(problem: Problem, _: Stopping) -> tuple[np.ndarray, None]:
    return problem.ticks() > 0, None


def _on_ballots(
    model: Callable[[Ballots, Stopping], Fit],
    problem: Problem,
    stopping: Stopping,
    per_class: bool = False,
) -> tuple[np.ndarray, Fit]:
    if problem.exclusive and not per_class:
        fit = model(one_question(problem), stopping)
        return np.asarray(fit.posterior)[: problem.num_items, 0], fit
    fit = model(question_per_class(problem), stopping)
    return np.asarray(fit.posterior)[: problem.num_items, :, -1], fit


METHODS: dict[str, _Method] = {
    "auto": auto,
    "vote": _vote,
    "any": _any,
    "ds": partial(_on_ballots, dawid_skene),
    "ids": partial(_on_ballots, dawid_skene, per_class=True),
    "dds": lambda p, stopping: fit_label_sets(p, given_sets(p), stopping),
    "adds_item": lambda p, stopping: fit_label_sets(p, tree_candidates(p, False), stopping),
    "adds_shared": lambda p, stopping: fit_label_sets(p, tree_candidates(p, True), stopping),
    "one_coin": partial(_on_ballots, one_coin),
    "bwa": partial(_on_ballots, bwa),
    "ebcc": partial(_on_ballots, ebcc),
}
