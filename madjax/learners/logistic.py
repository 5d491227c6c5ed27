"""Logistic regression, and the baseline that applies it to each stream's mean frame."""

from typing import NamedTuple

import numpy as np
import scipy  # Loads its optimisers on first use, which prediction never makes.
from scipy.special import expit

from madjax.learners import contract
from madjax.learners.summaries import Utterances, summarise
from madjax.questions import Question

_PENALTIES = 10 ** np.arange(4, -0.5, -0.5)
_FEATURE_LIMIT = 10.0  # in standard deviations, as for the transformer


def fit_logistic(
    inputs: np.ndarray,
    targets: np.ndarray,
    penalty: np.ndarray | float,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Weights [width + 1, K], the last row being intercepts, with a Gaussian prior on the others.

    `penalty` is that prior's precision, and broadcasts to [width, K]. `offsets` add to the logits.
    """
    inputs = np.column_stack([inputs, np.ones(len(inputs))]).astype(np.float64)
    shape = inputs.shape[1], targets.shape[1]
    # A weak prior on the intercepts keeps them finite for a class that is always, or never, given.
    precision = np.vstack([np.broadcast_to(penalty, (shape[0] - 1, shape[1])), [0.01] * shape[1]])
    # Solving in units of each weight's curvature saves most of the iterations.
    unit = (np.outer((inputs**2).sum(axis=0), targets.var(axis=0)) + precision) ** -0.5

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape) * unit
        logits = inputs @ weights + offsets
        value = (np.logaddexp(0, logits) - targets * logits).sum()
        gradient = inputs.T @ (expit(logits) - targets) + precision * weights
        return value + (precision * weights**2).sum() / 2, (gradient * unit).ravel()

    best = scipy.optimize.minimize(cost, np.zeros(unit.size), jac=True, method="L-BFGS-B")
    return best.x.reshape(shape) * unit


def apply_logistic(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return inputs @ weights[:-1] + weights[-1]


class Baseline(NamedTuple):
    mean: np.ndarray  # [width]
    factor: np.ndarray  # [width]
    weights: np.ndarray  # [width + 1, K]


def fit_baseline(
    utterances: Utterances,
    train: np.ndarray,
    targets: np.ndarray,
    val: np.ndarray,
    val_truth: np.ndarray,
) -> Baseline:
    """Eases the penalty for as long as the loss on val falls."""
    pooled = _means(utterances, train).astype(np.float64)
    mean, spread = np.nanmean(pooled, axis=0), np.nanstd(pooled, axis=0)
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-30)
    inputs, held_out = (_standardised(x, mean, factor) for x in (pooled, _means(utterances, val)))
    fits: list[tuple[float, np.ndarray]] = []
    for penalty in _PENALTIES:
        weights = fit_logistic(inputs, targets, penalty)
        logits = apply_logistic(held_out, weights)
        loss = (np.logaddexp(0, logits) - val_truth * logits).sum()
        if fits and loss > fits[-1][0]:
            break
        fits.append((loss, weights))
    return Baseline(mean, factor, fits[-1][1])


def baseline_logits(model: Baseline, utterances: Utterances, items: np.ndarray) -> np.ndarray:
    inputs = _standardised(_means(utterances, items), model.mean, model.factor)
    return apply_logistic(inputs, model.weights)


def _means(utterances: Utterances, items: np.ndarray) -> np.ndarray:
    names = [f"{index}.mean" for index in range(len(utterances.streams))]
    return np.hstack(list(summarise(utterances, items, names).values()))


def _standardised(values: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return np.nan_to_num((values - mean) * factor).clip(-_FEATURE_LIMIT, _FEATURE_LIMIT)


class Options(NamedTuple):
    """It has no settings."""


def _fit_learner(
    options: Options,
    utterances: contract.Utterances,
    training: contract.Training,
    setting: contract.Setting,
) -> contract.Model:
    listed = Utterances(list(utterances.streams.values()), utterances.context)
    targets, truth = (
        np.nan_to_num(y).astype(float) for y in (training.targets, setting.val_targets)
    )
    model = fit_baseline(listed, training.items, targets, setting.val_items, truth)
    return contract.Model(model._asdict())


def _predict_learner(
    model: contract.Model,
    questions: tuple[Question, ...],
    utterances: contract.Utterances,
    items: np.ndarray,
) -> contract.Scores:
    listed = Utterances(list(utterances.streams.values()), utterances.context)
    return contract.Scores(baseline_logits(Baseline(**model.arrays), listed, items))


LEARNER = contract.Learner(Options, _fit_learner, _predict_learner)
