"""Step 2. Splits a question's targets into evidence in the utterance and an effect of its speaker.

The evidence is a weighted sum of covariances with M landmark utterances (Nystrom's method). Where
every item is a landmark, it is the Gaussian process's posterior mean. F counts the folds. A leading
axis F + 1 holds a fit without each fold, and last the one on all items.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular

from madjax.compiling import compiled
from madjax.learners.linear import fit_scaling
from madjax.learners.mad_gp.kernel import Block, Kernel, covariance, distances, fit_kernel, noise_of
from madjax.learners.mad_gp.options import Options
from madjax.learners.mad_gp.plan import (
    CHUNK,
    Chunk,
    Plan,
    Task,
    held_out_chunks,
    joined,
    with_progress,
)
from madjax.learners.mad_gp.views import Reader
from madjax.learners.numerics import leaving_each_out, lower_root, padded, rounded_up
from madjax.learners.summaries import Views
from madjax.types import Array

_BLOCK = 512
_JITTER = 1e-3
_ROUNDING = 3e-7  # of a sum in float32


class Evidence(NamedTuple):
    kernel: Kernel
    weights: np.ndarray  # [M, K]
    effects: np.ndarray  # [F + 1, S, K]
    held_out: np.ndarray  # [held-out items, K]


class Rows(NamedTuple):
    """What the regression knows of some items."""

    speaker: Array  # [N] -1 for a stranger
    targets: Array  # [N, K] standardised
    variance: Array  # [N]


class Sums(NamedTuple):
    """All that the regression needs of each fold. Items are weighted by their precision."""

    gram: Array  # [F, M, M]
    moments: Array  # [F, M, K]
    speaker_items: Array  # [F, S]
    speaker_features: Array  # [F, S, M]
    speaker_targets: Array  # [F, S, K]


def fit_evidence(
    options: Options, plan: Plan, read: Reader, landmarks: Views, task: Task
) -> Evidence:
    answers = [padded(x, plan.size, np.nan) for x in (task.targets, task.shares, task.variance)]
    known = Rows(plan.speaker, *jax.device_get(standardise(options.votes, *answers)))
    kernel = _kernel(options, plan, read, task, known)
    landmarks = jax.device_put({name: landmarks[name] for name in task.views})
    held_out, others = held_out_chunks(plan, task)

    def across(chunks: list[Chunk]) -> Iterator[np.ndarray]:
        for chunk in with_progress(chunks, f"Fitting {task.question.name}"):
            yield np.asarray(covariance(kernel, read(chunk.rows, task.views), landmarks))

    kept = list(across(held_out))
    by_row = dict(zip(chain(*(chunk.rows for chunk in held_out)), chain(*kept), strict=True))
    among = np.array([by_row[row] for row in plan.landmarks])
    root, sums = begin(among, plan.folds, plan.speakers, known.targets.shape[1])
    for chunk, part in zip(held_out + others, chain(kept, across(others)), strict=True):
        rows = Rows(*(column[chunk.rows] for column in known))
        sums = add_chunk(sums, kernel, root, part, rows, chunk.real, chunk.fold)
    weights, effects = jax.device_get(solve(kernel, root, sums))
    found = [_product(x, weights[chunk.fold]) for chunk, x in zip(held_out, kept, strict=True)]
    arrays = weights[-1], effects, joined(plan, held_out, found)
    return Evidence(kernel, *(array[..., : task.question.width] for array in arrays))


@partial(compiled, light=True)
def standardise(
    votes: float, targets: Array, shares: Array, variance: Array
) -> tuple[Array, Array]:
    """The regression's targets and their variances, which are 0 where there is no answer.

    Columns of zeros pad the targets, so that questions of like widths share programs.
    """
    mixed = targets + votes * (shares - targets)
    mean, factor = fit_scaling(mixed)
    scaled = jnp.pad((mixed - mean) * factor, [(0, 0), (0, -len(mean) % 8)])
    return jnp.nan_to_num(scaled), jnp.nan_to_num(variance * factor**2).mean(axis=1)


def _kernel(options: Options, plan: Plan, read: Reader, task: Task, known: Rows) -> Kernel:
    """Fitted on blocks of the first items. A twin's has all views, to share the program."""
    most = min(options.kernel_items, plan.size)
    shape = rounded_up(most, _BLOCK) // _BLOCK, min(rounded_up(most, CHUNK), _BLOCK)
    rows = np.resize(task.rows, shape)
    real = np.arange(rows.size).reshape(shape) < min(most, len(task.rows))
    apart = np.stack([distances(*2 * [read(block, plan.views)]) for block in rows])
    used = np.isin(plan.views, task.views)
    blocks = Block(apart, known.speaker[rows], known.targets[rows], known.variance[rows], real)
    kernel = jax.device_get(fit_kernel(blocks, used))
    return kernel._replace(
        reach=kernel.reach[used], single=kernel.single[used], unit=kernel.unit[used]
    )


@partial(compiled, static_argnums=(1, 2, 3))
def begin(among: Array, folds: int, speakers: int, columns: int) -> tuple[jax.Array, Sums]:
    """The upper Cholesky factor of the landmarks' covariances, and the sums of no items."""
    size = len(among)
    shapes = (size, size), (size, columns), (speakers,), (speakers, size), (speakers, columns)
    root = lower_root(among + _JITTER * among[0, 0] * jnp.eye(size)).T
    return root, Sums(*(jnp.zeros((folds, *shape)) for shape in shapes))


@partial(compiled, donate_argnums=0)
def add_chunk(
    sums: Sums, kernel: Kernel, root: Array, across: Array, rows: Rows, real: Array, fold: int
) -> Sums:
    """`across` [N, M] are the covariances of some of a fold's items with the landmarks."""
    features = solve_triangular(root.T, across.T, lower=True).T
    precision = (real / noise_of(kernel, rows.variance))[:, None]
    who = precision * jax.nn.one_hot(rows.speaker, sums.speaker_items.shape[1])
    weighted = (precision * features).T
    more = Sums(
        weighted @ features,
        weighted @ rows.targets,
        who.sum(axis=0),
        who.T @ features,
        who.T @ rows.targets,
    )
    return jax.tree.map(lambda old, new: old.at[fold].add(new), sums, more)


@compiled
def solve(kernel: Kernel, root: Array, sums: Sums) -> tuple[jax.Array, jax.Array]:
    """The landmarks' weights [F + 1, M, K] and the speakers' effects [F + 1, S, K]."""
    prior = 1 + _ROUNDING * jnp.diagonal(sums.gram, axis1=1, axis2=2).sum()

    def fit(rest: Sums) -> tuple[Array, Array]:
        # Given the weights, an effect is a shrunken mean residual, so it can be eliminated.
        shrink = 1 / (rest.speaker_items + 1 / kernel.speaker)[:, None]
        explained = (shrink * rest.speaker_features).T
        gram = rest.gram - explained @ rest.speaker_features + prior * jnp.eye(len(root))
        moments = rest.moments - explained @ rest.speaker_targets
        weights = cho_solve((lower_root(gram), True), moments)
        effects = shrink * (rest.speaker_targets - rest.speaker_features @ weights)
        return solve_triangular(root.T, weights, lower=True, trans="T"), effects

    return leaving_each_out(fit, sums)


_product = compiled(jnp.matmul)
