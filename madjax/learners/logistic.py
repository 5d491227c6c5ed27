"""The linear baseline on each stream's mean frame: logistic, softmax or ridge regression."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from madjax.compiling import compiled
from madjax.learners.contract import Learner, Model, Scores, Setting, Training, Utterances
from madjax.learners.linear import Examples, Likelihood, apply_linear, fit_linear, fit_scaling, loss
from madjax.learners.numerics import padded, rounded_up
from madjax.learners.summaries import Summaries, shared_summaries
from madjax.questions import RATING, Question, spans
from madjax.types import Array, Scaling

_PENALTIES = 10 ** np.arange(4, -0.5, -0.5, dtype=np.float32)
_FEATURE_LIMIT = 10.0  # in standard deviations, as for the transformer
_ROWS = 512


class Options(NamedTuple):
    """It has no settings. Each question's penalty is chosen on val."""


def fit(options: Options, utterances: Utterances, training: Training, setting: Setting) -> Model:
    summaries = shared_summaries(utterances, setting)
    train, val = (_means(summaries, items) for items in (training.items, setting.val_items))
    scaling = _fit_scaling(train)
    weights = [
        fit_question(
            Likelihood.of(question),
            scaling,
            (train, _filled(training.targets[:, span])),
            (val, _filled(setting.val_targets[:, span])),
        )
        for question, span in spans(training.questions)
    ]
    return Model(jax.device_get(scaling._asdict()) | {"weights": np.hstack(weights)})


def predict(
    model: Model, questions: tuple[Question, ...], utterances: Utterances, items: np.ndarray
) -> Scores:
    summaries, weights = Summaries(utterances), model.arrays["weights"]
    scaling = Scaling(model.arrays["mean"], model.arrays["factor"])
    values = np.zeros((len(items), weights.shape[1]), np.float32)
    for start in range(0, len(items), _ROWS):
        some = items[start : start + _ROWS]
        found = _values(scaling, weights, _means(summaries, some))
        values[start : start + _ROWS] = np.asarray(found)[: len(some)]
    return Scores(values)


LEARNER = Learner(Options, fit, predict)


_fit_scaling = compiled(fit_scaling)


@partial(compiled, static_argnums=0)
def fit_question(
    likelihood: Likelihood, scaling: Scaling, train: tuple[Array, Array], val: tuple[Array, Array]
) -> jax.Array:
    """Eases the penalty for as long as the loss on val falls. Each part is inputs and targets."""
    centre, scale = jnp.zeros(()), jnp.ones(())
    if likelihood.kind == RATING:
        centre, scale = jnp.nanmean(train[1]), jnp.nanstd(train[1]) + 1e-12
    seen, held_out = (
        Examples(
            _standardised(scaling, x), jnp.nan_to_num((y - centre) / scale), ~jnp.isnan(y[:, 0])
        )
        for x, y in (train, val)
    )
    zero = jnp.zeros((len(scaling.mean) + 1, train[1].shape[1]))

    def ease(best: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        turn, least, weights = best
        tried = fit_linear(likelihood, seen, jnp.asarray(_PENALTIES)[turn], zero)
        found = loss(likelihood, tried, held_out)
        falls = found <= least
        return jnp.where(falls, turn + 1, len(_PENALTIES)), found, jnp.where(falls, tried, weights)

    start: tuple[jax.Array, ...] = jnp.int32(0), jnp.float32(jnp.inf), zero
    weights = jax.lax.while_loop(lambda best: best[0] < len(_PENALTIES), ease, start)[2]
    return (scale * weights).at[-1].add(centre)


@compiled
def _values(scaling: Scaling, weights: Array, means: Array) -> jax.Array:
    return apply_linear(weights, _standardised(scaling, means))


def _standardised(scaling: Scaling, values: Array) -> jax.Array:
    return jnp.nan_to_num((values - scaling.mean) * scaling.factor).clip(
        -_FEATURE_LIMIT, _FEATURE_LIMIT
    )


def _means(summaries: Summaries, items: np.ndarray) -> np.ndarray:
    names = [f"{index}.mean" for index in range(len(summaries.streams))]
    return _filled(np.hstack(list(summaries.views(items, names).values())))


def _filled(rows: np.ndarray) -> np.ndarray:
    return padded(rows.astype(np.float32), rounded_up(len(rows), _ROWS), np.nan)
