"""Step 3. Guesses which training speaker an utterance is from, if any, by its features alone.

Each view gives a linear discriminant. Their scores are weighted on held-out items, so a view counts
only as far as it has proved right. F counts the folds.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve

from madjax.compiling import compiled
from madjax.learners.linear import apply_linear
from madjax.learners.mad_gp.options import Options
from madjax.learners.mad_gp.plan import Plan, Task, chunks_of, held_out_rows, with_progress
from madjax.learners.mad_gp.views import Reader
from madjax.learners.numerics import leaving_each_out, lower_root, minimise, padded
from madjax.learners.summaries import Views, is_layer, reads_context
from madjax.types import Array

_WIDEST = 1024  # a wider view is thinned, since the cost grows with the cube of the width
_SHRINKAGE = 0.05  # of the within-speaker covariance, towards a sphere
_ABSENT = -1e4  # the score of a speaker who cannot be the one
_FUSION_ITEMS = 2048


class Recogniser(NamedTuple):
    discriminants: Mapping[str, Array]  # each [width + 1, S], and already weighted
    met: Array  # [S] the speakers whose items it was fitted on


class Guesses(NamedTuple):
    rows: np.ndarray  # in order
    chance: np.ndarray  # [rows, S]

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Padding gets the guess of some other row."""
        return self.chance[np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)]


class Sums(NamedTuple):
    """All that one view's discriminant needs of each fold."""

    items: Array  # [F]
    total: Array  # [F, width]
    products: Array  # [F, width, width]
    speaker_items: Array  # [F, S]
    speaker_totals: Array  # [F, S, width]


def telling(views: Iterable[str]) -> list[str]:
    """The views that may help to recognise the speaker. Layers are too wide to be worth it."""
    return [v for v in views if not (reads_context(v) or is_layer(v) or v.endswith("length"))]


def fit_speakers(
    options: Options, plan: Plan, read: Reader, tasks: Iterable[Task]
) -> tuple[Recogniser, Guesses]:
    """The recogniser of all items, and its guesses at the tasks' held-out items without them."""
    rows = np.unique([row for task in tasks for row in held_out_rows(plan, task)[0]])
    chance = np.zeros((len(rows), plan.speakers), np.float32)
    if (plan.speaker < 0).all():
        return Recogniser({}, np.zeros(plan.speakers, bool)), Guesses(rows, chance)
    fits = _fit_folds(options, plan, read)
    for chunk in with_progress(chunks_of(plan, rows), "Guessing the speakers"):
        views = read(chunk.rows, telling(plan.views))
        chance[np.searchsorted(rows, chunk.rows)] = _guess(_of_fold(fits, chunk.fold), views)
    return _of_fold(fits, plan.folds), Guesses(rows, chance)


def _fit_folds(options: Options, plan: Plan, read: Reader) -> Recogniser:
    names = telling(plan.views)
    sums: dict[str, Sums] = {}
    for chunk in with_progress(chunks_of(plan, plan.order), "Learning the speakers"):
        views = read(chunk.rows, names)
        sums = sums or {
            name: no_sums(view, plan.folds, plan.speakers) for name, view in views.items()
        }
        sums = add_chunk(sums, views, plan.speaker[chunk.rows], chunk.real, chunk.fold)
    fits = jax.device_get(discriminate(sums))

    chunks, size = chunks_of(plan, plan.order[:_FUSION_ITEMS]), min(plan.size, _FUSION_ITEMS)
    found = [
        _view_scores(_of_fold(fits, c.fold).discriminants, read(c.rows, names)) for c in chunks
    ]
    real, rows = np.concatenate([c.real for c in chunks]), np.concatenate([c.rows for c in chunks])
    scores = padded(np.concatenate(found, axis=1)[:, real], size, axis=1)
    met, speaker = (padded(x[rows[real]], size) for x in (fits.met[plan.fold], plan.speaker))
    return jax.device_get(fuse(fits, scores, met, speaker, options.strangers))


def no_sums(view: Array, folds: int, speakers: int) -> Sums:
    width = _narrowed(view).shape[1]
    shapes = (), (width,), (width, width), (speakers,), (speakers, width)
    return jax.device_put(Sums(*(np.zeros((folds, *shape), np.float32) for shape in shapes)))


@partial(compiled, light=True, donate_argnums=0)
def add_chunk(
    sums: dict[str, Sums], views: Views, speaker: Array, real: Array, fold: int
) -> dict[str, Sums]:
    def more(view: Array, speakers: int) -> Sums:
        view, who = (
            real[:, None] * _narrowed(view),
            real[:, None] * jax.nn.one_hot(speaker, speakers),
        )
        return Sums(real.sum(), view.sum(axis=0), view.T @ view, who.sum(axis=0), who.T @ view)

    new = {name: more(view, sums[name].speaker_items.shape[1]) for name, view in views.items()}
    return jax.tree.map(lambda old, new: old.at[fold].add(new), sums, new)


@partial(compiled, light=True)
def discriminate(sums: dict[str, Sums]) -> Recogniser:
    """Stacked, [F + 1, ...]: without each fold, and then without none."""

    def fit(rest: dict[str, Sums]) -> Recogniser:
        discriminants = {view: _discriminant(own) for view, own in rest.items()}
        return Recogniser(discriminants, next(iter(rest.values())).speaker_items > 0)

    return leaving_each_out(fit, sums)


def _discriminant(sums: Sums) -> jax.Array:
    """It gives the log-likelihood of each speaker over that of an average one."""
    items, counts = jnp.maximum(sums.items, 1), sums.speaker_items[:, None]
    centre = jnp.divide(sums.total, items)
    means = (sums.speaker_totals - counts * centre) / jnp.maximum(counts, 1)
    within = (sums.products - (counts * means).T @ means) / items - jnp.outer(centre, centre)
    sphere = _SHRINKAGE * (jnp.trace(within) + 1e-3) / len(within)
    slopes = cho_solve((lower_root(within + sphere * jnp.eye(len(within))), True), means.T)
    return jnp.vstack([slopes, -((centre + means / 2) * slopes.T).sum(axis=1)])


def view_scores(discriminants: Mapping[str, Array], views: Views) -> jax.Array:
    """[views, N, S]"""
    return jnp.stack([apply_linear(d, _narrowed(views[name])) for name, d in discriminants.items()])


@partial(compiled, light=True)
def fuse(
    fits: Recogniser, scores: Array, met: Array, speaker: Array, strangers: float
) -> Recogniser:
    """Weights the views by how well their held-out `scores` [views, N, S] name each `speaker`.

    `met` [N, S] marks the speakers whom each item's discriminants had met. Every item is also
    tried with its own speaker struck out, which shows what a stranger looks like.
    """
    own = met & (speaker[:, None] == jnp.arange(met.shape[1]))
    unit = jnp.sqrt((met * scores**2).sum(axis=(1, 2)) / jnp.maximum(met.sum(), 1)) + 1e-6

    # A view's weight is a square, so that it is never negative.
    def cost(point: tuple[jax.Array, jax.Array]) -> jax.Array:
        roots, intercept = point
        total = jnp.tensordot(roots**2 / unit, scores, 1) + intercept
        others = jax.nn.logsumexp(_with_stranger(total, met & ~own), axis=1)
        right = (own * total).sum(axis=1)
        known = jnp.where(own.any(axis=1), jax.nn.softplus(others - right), others)
        prior = ((roots**4).sum() + intercept**2) / 200
        return ((1 - strangers) * known + strangers * others).sum() + prior

    roots, intercept = minimise(cost, (jnp.ones(len(scores)), jnp.float32(0)))
    weighted = {
        name: (roots[v] ** 2 / unit[v] * discriminant).at[:, -1].add(intercept / len(scores))
        for v, (name, discriminant) in enumerate(fits.discriminants.items())
    }
    return Recogniser(weighted, fits.met)


_view_scores = compiled(view_scores, light=True)


def guess(recogniser: Recogniser, views: Views) -> jax.Array:
    """The chance [N, S] of each speaker. A stranger scores 0, and has what is left."""
    total = jnp.zeros((len(next(iter(views.values()))), len(recogniser.met)))
    if recogniser.discriminants:
        total = view_scores(recogniser.discriminants, views).sum(axis=0)
    return jax.nn.softmax(_with_stranger(total, recogniser.met), axis=1)[:, :-1]


_guess = compiled(guess, light=True)


def _of_fold(fits: Recogniser, fold: int) -> Recogniser:
    return jax.tree.map(lambda stacked: stacked[fold], fits)


def _narrowed(view: Array) -> Array:
    return view[:, :: -(-view.shape[1] // _WIDEST)]


def _with_stranger(total: Array, candidate: Array) -> jax.Array:
    return jnp.pad(jnp.where(candidate, total, _ABSENT), [(0, 0), (0, 1)])
