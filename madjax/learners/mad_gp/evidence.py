"""Step 2. Splits a question's targets into evidence in the utterance and an effect of its speaker.

The evidence is a weighted sum of covariances with M landmark utterances (Nystrom's method). Where
every item is a landmark, it is the Gaussian process's posterior mean. F counts the folds. A leading
axis F + 1 holds a fit without each fold, and last the one on all items.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular

from madjax.compiling import compiled
from madjax.learners.mad_gp.comparing import Comparer
from madjax.learners.mad_gp.kernel import (
    Block,
    Covariance,
    Kernel,
    covariance,
    fit_kernel,
    noise_of,
)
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
from madjax.learners.numerics import lower_root, padded, rounded_up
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


type Totals = tuple[Array, Array]  # of targets: by landmark [M, K], and by speaker [S, K]


class Regression:
    """A question's kernel, and the sums that fits to any targets, on any folds, have in common."""

    def __init__(self, options: Options, plan: Plan, compare: Comparer, task: Task) -> None:
        self.plan, self.task, self._compare, self._votes = plan, task, compare, options.votes
        self.known = self.rows_for(task.targets)
        self.kernel = _kernel(options, plan, compare, task, self.known)
        self._held_out, self._others = held_out_chunks(plan, task)
        self._kept = list(self._covariances(self._held_out))
        rows = chain(*(chunk.rows for chunk in self._held_out))
        by_row = dict(zip(rows, chain(*(np.asarray(x.across) for x in self._kept)), strict=True))
        self._root = root_of(np.array([by_row[row] for row in plan.landmarks]))
        self._sums = no_sums(plan.folds, plan.speakers, len(plan.landmarks))
        self._totals, self._precisions = self._no_totals(), []
        for chunk, found in self._chunks():
            seen = _of_chunk(self.known, chunk), chunk.real, chunk.fold
            self._sums, precision = add_chunk(self._sums, self.kernel, self._root, found, *seen)
            self._precisions.append(precision)
            self._add(self._totals, self.known.targets, chunk, found.across, precision)

    def rows_for(self, answers: np.ndarray) -> Rows:
        """With `answers` [N, K] as the aggregated ones."""
        mixed = answers + self._votes * (self.task.shares - answers)
        return Rows(self.plan.speaker, *standardise(mixed, self.task.variance))

    def fit(self, lessons: Sequence[Lesson], rough: bool = False) -> list[Fit]:
        """New targets take one pass over the items. `rough` fits use fewer landmarks."""
        size = min(len(self._root), _ROUGH_LANDMARKS) if rough else len(self._root)
        new = [n for n, lesson in enumerate(lessons) if lesson.targets is not self.known.targets]
        totals = [self._no_totals() if n in new else self._totals for n in range(len(lessons))]
        for place, (chunk, found) in enumerate(self._chunks() if new else ()):
            for n in new:
                self._add(
                    totals[n], lessons[n].targets, chunk, found.across, self._precisions[place]
                )
        fits = []
        for lesson, by_fold in zip(lessons, totals, strict=True):
            used = ~np.isin(np.arange(self.plan.folds), lesson.without)
            total = jax.tree.map(lambda *x: np.sum(x, axis=0), *compress(by_fold, used))
            fits.append(solve(self.kernel, self._root, self._sums, used, total, size))
        return jax.device_get(fits)

    def guess(self, by_fold: Sequence[Sequence[Fit]], everyone: bool = False) -> np.ndarray:
        """[lists, N, K] evidence plus the speaker's effect, by the fit listed for the row's fold.

        Rows without an answer get 0, unless it is for `everyone`.
        """
        plan, width = self.plan, self.task.question.width
        found = np.zeros((len(by_fold), len(plan.order), width), np.float32)
        rest = chunks_of(plan, np.setdiff1d(plan.order, self.task.rows)) if everyone else []
        for chunk, (across, _) in chain(
            self._chunks(), zip(rest, self._covariances(rest), strict=True)
        ):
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
        found = [_product(across, fits[chunk.fold].weights) for chunk, (across, _) in pairs]
        effects = np.stack([fit.effects for fit in fits])
        arrays = np.asarray(fits[-1].weights), effects, joined(self.plan, self._held_out, found)
        return Evidence(self.kernel, *(x[..., : self.task.question.width] for x in arrays))

    def _no_totals(self) -> list[Totals]:
        """For each fold."""
        sizes = len(self._root), self.plan.speakers
        none = tuple(np.zeros((n, self.known.targets.shape[1]), np.float32) for n in sizes)
        return [jax.device_put(none)] * self.plan.folds

    def _add(
        self, totals: list[Totals], targets: Array, chunk: Chunk, across: Array, precision: Array
    ) -> None:
        seen = self.plan.speaker[chunk.rows], targets[chunk.rows]
        totals[chunk.fold] = add_targets(totals[chunk.fold], across, precision, *seen)

    def _chunks(self) -> Iterator[tuple[Chunk, Covariance]]:
        """Every row with an answer, and its covariances with the landmarks."""
        found = chain(self._kept, self._covariances(self._others))
        return zip(self._held_out + self._others, found, strict=True)

    def _covariances(self, chunks: list[Chunk]) -> Iterator[Covariance]:
        for chunk in with_progress(chunks, f"Fitting {self.task.question.name}"):
            yield covariance(self.kernel, self._compare.with_landmarks(chunk.rows, self.task.views))


def _of_chunk(rows: Rows, chunk: Chunk) -> Rows:
    return Rows(*(column[chunk.rows] for column in rows))


def standardise(targets: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regression's targets and their variances, which are 0 where there is no answer.

    Columns of zeros pad the targets, so that questions of like widths share programs.
    """
    centred = targets - np.nanmean(targets, axis=0, dtype=float)
    varies = np.nanmax(targets, axis=0) > np.nanmin(targets, axis=0)
    spread = np.where(varies, np.nanstd(centred, axis=0), np.inf)
    scaled = padded(centred / spread, rounded_up(len(spread), 8), axis=1)
    doubt = (variance / spread**2).mean(axis=1)
    return np.nan_to_num(scaled).astype(np.float32), np.nan_to_num(doubt).astype(np.float32)


def _kernel(options: Options, plan: Plan, compare: Comparer, task: Task, known: Rows) -> Kernel:
    """Fitted on blocks of the first items. A twin's has all views, to share the program."""
    most = min(options.kernel_items, plan.size)
    shape = rounded_up(most, _BLOCK) // _BLOCK, min(rounded_up(most, CHUNK), _BLOCK)
    rows = np.resize(task.rows, shape)
    real = np.arange(rows.size).reshape(shape) < min(most, len(task.rows))
    inner = np.stack([compare.among(block) for block in rows])
    used = np.isin(plan.views, task.views)
    blocks = Block(inner, known.speaker[rows], known.targets[rows], known.variance[rows], real)
    kernel = jax.device_get(fit_kernel(blocks, used))
    return kernel._replace(
        reach=kernel.reach[used], single=kernel.single[used], unit=kernel.unit[used]
    )


@compiled
def root_of(among: Array) -> jax.Array:
    """The upper Cholesky factor of the landmarks' covariances."""
    return lower_root(among + _JITTER * among[0, 0] * jnp.eye(len(among))).T


def no_sums(folds: int, speakers: int, size: int) -> Sums:
    shapes = (size, size), (speakers,), (speakers, size)
    return jax.device_put(Sums(*(np.zeros((folds, *shape), np.float32) for shape in shapes)))


@partial(compiled, donate_argnums=0)
def add_chunk(
    sums: Sums, kernel: Kernel, root: Array, found: Covariance, rows: Rows, real: Array, fold: int
) -> tuple[Sums, Array]:
    """Adds some of a fold's items, given their covariances, and gives their precisions [N, 1]."""
    features = solve_triangular(root.T, found.across.T, lower=True).T
    # What the landmarks cannot express of an item is noise to them, or they would strain to fit it.
    unexplained = jnp.maximum(found.own - (features**2).sum(axis=1), 0)
    precision = (real / (noise_of(kernel, rows.variance) + unexplained))[:, None]
    who = precision * jax.nn.one_hot(rows.speaker, sums.speaker_items.shape[1])
    more = Sums((precision * features).T @ features, who.sum(axis=0), who.T @ features)
    return jax.tree.map(lambda old, new: old.at[fold].add(new), sums, more), precision


@partial(compiled, light=True)
def add_targets(
    totals: Totals, across: Array, precision: Array, speaker: Array, targets: Array
) -> Totals:
    """Those by landmark are weighted by covariance."""
    weighted, who = precision * targets, jax.nn.one_hot(speaker, len(totals[1]))
    return totals[0] + jnp.matmul(weighted.T, across).T, totals[1] + who.T @ weighted


@partial(compiled, static_argnums=5)
def solve(kernel: Kernel, root: Array, sums: Sums, used: Array, totals: Totals, size: int) -> Fit:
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
