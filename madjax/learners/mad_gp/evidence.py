"""Step 2. Splits a question's targets into evidence in the utterance and an effect of its speaker.

The evidence is a weighted sum of covariances with M landmark utterances (Nystrom's method). Where
every item is a landmark, it is the Gaussian process's posterior mean. F counts the folds. A leading
axis F + 1 holds a fit without each fold, and last the one on all items.
"""

from collections.abc import Iterator, Sequence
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
    chunks_of,
    held_out_chunks,
    joined,
    with_progress,
)
from madjax.learners.mad_gp.views import Reader
from madjax.learners.numerics import lower_root, padded, rounded_up
from madjax.learners.summaries import Views
from madjax.types import Array

_BLOCK = 512
_ROUGH_LANDMARKS = 768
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
    """All that the regression needs of each fold's features. Items count by their precision."""

    gram: Array  # [F, M, M]
    speaker_items: Array  # [F, S]
    speaker_features: Array  # [F, S, M]


class Lesson(NamedTuple):
    """What one fit learns from."""

    targets: np.ndarray  # [N, K] standardised
    without: tuple[int, ...]  # the folds that it leaves out


class Fit(NamedTuple):
    weights: Array  # [M, K]
    effects: Array  # [S, K]


class Regression:
    """A question's kernel, and the sums that fits to any targets, on any folds, have in common."""

    def __init__(
        self, options: Options, plan: Plan, read: Reader, landmarks: Views, task: Task
    ) -> None:
        self.plan, self.task, self._read, self._votes = plan, task, read, options.votes
        self.known = self.rows_for(task.targets)
        self.kernel = _kernel(options, plan, read, task, self.known)
        self._landmarks = jax.device_put({name: landmarks[name] for name in task.views})
        self._held_out, self._others = held_out_chunks(plan, task)
        self._kept = list(self._covariances(self._held_out))
        rows = chain(*(chunk.rows for chunk in self._held_out))
        by_row = dict(zip(rows, chain(*map(np.asarray, self._kept)), strict=True))
        among = np.array([by_row[row] for row in plan.landmarks])
        self._root, self._sums = begin(among, plan.folds, plan.speakers)
        for chunk, across in self._chunks():
            seen = _of_chunk(self.known, chunk), chunk.real, chunk.fold
            self._sums = add_chunk(self._sums, self.kernel, self._root, across, *seen)

    def rows_for(self, answers: np.ndarray) -> Rows:
        """With `answers` [N, K] as the aggregated ones."""
        parts = answers, self.task.shares, self.task.variance
        filled = [padded(part, self.plan.size, np.nan) for part in parts]
        return Rows(self.plan.speaker, *jax.device_get(standardise(self._votes, *filled)))

    def fit(self, lessons: Sequence[Lesson], rough: bool = False) -> list[Fit]:
        """All in one pass over the items. `rough` fits save time with fewer landmarks."""
        size = min(len(self._root), _ROUGH_LANDMARKS) if rough else len(self._root)
        shapes = len(self._root), self.plan.speakers
        none = tuple(np.zeros((n, self.known.targets.shape[1]), np.float32) for n in shapes)
        totals = [jax.device_put(none)] * len(lessons)
        for chunk, across in self._chunks():
            for n, (targets, without) in enumerate(lessons):
                if chunk.fold not in without:
                    rows = _of_chunk(self.known._replace(targets=targets), chunk)
                    totals[n] = add_targets(totals[n], self.kernel, across, rows, chunk.real)
        used = [~np.isin(np.arange(self.plan.folds), lesson.without) for lesson in lessons]
        return [
            jax.device_get(solve(self.kernel, self._root, self._sums, *own, size))
            for own in zip(used, totals, strict=True)
        ]

    def guess(self, by_fold: Sequence[Sequence[Fit]], everyone: bool = False) -> np.ndarray:
        """[lists, N, K] evidence plus the speaker's effect, by the fit listed for the row's fold.

        Rows without an answer get 0, unless it is for `everyone`.
        """
        plan, width = self.plan, self.task.question.width
        found = np.zeros((len(by_fold), len(plan.order), width), np.float32)
        rest = chunks_of(plan, np.setdiff1d(plan.order, self.task.rows)) if everyone else []
        for chunk, across in chain(self._chunks(), zip(rest, self._covariances(rest), strict=True)):
            speaker = plan.speaker[chunk.rows]
            for own, fits in zip(found, by_fold, strict=True):
                weights, effects = fits[chunk.fold]
                bias = (speaker >= 0)[:, None] * np.asarray(effects)[speaker]
                values = np.asarray(_product(across, weights)) + bias
                own[chunk.rows[chunk.real]] = values[chunk.real, :width]
        return found

    def evidence(self, fits: Sequence[Fit]) -> Evidence:
        """From a fit without each fold, and last the one on all items."""
        pairs = zip(self._held_out, self._kept, strict=True)
        found = [_product(across, fits[chunk.fold].weights) for chunk, across in pairs]
        effects = np.stack([fit.effects for fit in fits])
        arrays = np.asarray(fits[-1].weights), effects, joined(self.plan, self._held_out, found)
        return Evidence(self.kernel, *(x[..., : self.task.question.width] for x in arrays))

    def _chunks(self) -> Iterator[tuple[Chunk, jax.Array]]:
        """Every row with an answer, and its covariances with the landmarks."""
        across = chain(self._kept, self._covariances(self._others))
        return zip(self._held_out + self._others, across, strict=True)

    def _covariances(self, chunks: list[Chunk]) -> Iterator[jax.Array]:
        for chunk in with_progress(chunks, f"Fitting {self.task.question.name}"):
            yield covariance(self.kernel, self._read(chunk.rows, self.task.views), self._landmarks)


def _of_chunk(rows: Rows, chunk: Chunk) -> Rows:
    return Rows(*(column[chunk.rows] for column in rows))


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


@partial(compiled, static_argnums=(1, 2))
def begin(among: Array, folds: int, speakers: int) -> tuple[jax.Array, Sums]:
    """The upper Cholesky factor of the landmarks' covariances, and the sums of no items."""
    size = len(among)
    shapes = (size, size), (speakers,), (speakers, size)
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
    more = Sums((precision * features).T @ features, who.sum(axis=0), who.T @ features)
    return jax.tree.map(lambda old, new: old.at[fold].add(new), sums, more)


@partial(compiled, light=True)
def add_targets(
    totals: tuple[Array, Array], kernel: Kernel, across: Array, rows: Rows, real: Array
) -> tuple[Array, Array]:
    """Sums of the targets: by landmark [M, K], weighted by covariance, and by speaker [S, K]."""
    weighted = (real / noise_of(kernel, rows.variance))[:, None] * rows.targets
    who = jax.nn.one_hot(rows.speaker, len(totals[1]))
    return totals[0] + jnp.matmul(weighted.T, across).T, totals[1] + who.T @ weighted


@partial(compiled, static_argnums=5)
def solve(
    kernel: Kernel, root: Array, sums: Sums, used: Array, totals: tuple[Array, Array], size: int
) -> Fit:
    """On the folds that are `used` [F], whose targets add up to `totals`.

    Only the first `size` landmarks get weights. The factor is triangular, so their sums are a
    corner of everyone's.
    """
    unused, root = len(root) - size, root[:size, :size]
    sums = Sums(sums.gram[:, :size, :size], sums.speaker_items, sums.speaker_features[..., :size])
    prior = 1 + _ROUNDING * jnp.diagonal(sums.gram, axis1=1, axis2=2).sum()
    rest = jax.tree.map(lambda x: sum(used[fold] * x[fold] for fold in range(len(used))), sums)
    # Given the weights, an effect is a shrunken mean residual, so it can be eliminated.
    shrink = 1 / (rest.speaker_items + 1 / kernel.speaker)[:, None]
    explained = (shrink * rest.speaker_features).T
    gram = rest.gram - explained @ rest.speaker_features + prior * jnp.eye(len(root))
    moments = solve_triangular(root.T, totals[0][:size], lower=True) - explained @ totals[1]
    weights = cho_solve((lower_root(gram), True), moments)
    effects = shrink * (totals[1] - rest.speaker_features @ weights)
    weights = solve_triangular(root.T, weights, lower=True, trans="T")
    return Fit(jnp.pad(weights, [(0, unused), (0, 0)]), effects)


_product = compiled(jnp.matmul)
