"""Fits one network, resuming from its last checkpoint."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from madjax import hosts
from madjax.errors import InputError
from madjax.learners.transformer import checkpoint
from madjax.learners.transformer.batching.feeding import packer, prefetched, replicated
from madjax.learners.transformer.batching.packing import sample_row
from madjax.learners.transformer.batching.row_plan import RowPlan
from madjax.learners.transformer.forward import Weights
from madjax.learners.transformer.logs import LOSS, reporter
from madjax.learners.transformer.step import (
    Batch,
    Progress,
    Recipe,
    State,
    initial_state,
    train_step,
)
from madjax.types import Labels, Scaling


class Draw(NamedTuple):
    """One batch, before packing."""

    examples: np.ndarray  # indices into the plan's streams
    labels: Labels
    share: np.ndarray  # each example's part in the loss; sums to 1


class Task(NamedTuple):
    """What a network is fitted to."""

    name: str
    plan: RowPlan
    scaling: tuple[Scaling, ...]
    steps_per_epoch: int
    draws: Callable[[int], Iterator[Draw]]  # an epoch's; the same each time it is asked


class Schedule(NamedTuple):
    seed: int
    epochs: int
    checkpoint_steps: int


def fit(
    recipe: Recipe,
    task: Task,
    schedule: Schedule,
    folder: Path,
    validate: Callable[[Weights], dict[str, float]] = lambda _: {},
) -> Weights:
    """Returns the first peer's last weights. `validate` gives scores to log at each checkpoint."""
    mesh, checkpoints = task.plan.mesh, folder / "checkpoints"
    sample = sample_row(task.plan.streams)
    fresh = jax.device_get(initial_state(recipe, schedule.seed, sample, task.scaling))
    start = hosts.from_first(lambda: checkpoint.restore(checkpoints, fresh) or fresh, fresh)
    state = replicated(start, mesh)
    done, steps = int(start.step), schedule.epochs * task.steps_per_epoch

    with (
        reporter(task.name, folder / "logs", done, steps) as report,
        closing(batches(task, done, schedule.epochs)) as upcoming,
    ):
        unread: dict[int, Progress] = {}
        for step, batch in enumerate(upcoming, done + 1):
            state, unread[step] = train_step(recipe, state, batch, mesh)
            saving = step % schedule.checkpoint_steps == 0 or step == steps
            # Reading a loss waits for its step, so the newest is left to keep the devices busy.
            for finished in list(unread)[: None if saving else -1]:
                report(finished, _finite_scalars(unread.pop(finished), finished, folder))
            if saving:
                hosts.from_first(partial(checkpoint.save, checkpoints, state))
                report(step, validate(_first_peer(state)))
    return _first_peer(state)


def batches(task: Task, done: int, epochs: int) -> Generator[Batch]:
    """The batches that follow step `done`, prepared in the background."""
    first_epoch, skipped = divmod(done, task.steps_per_epoch)
    packed = packer(task.plan)

    def padded(array: np.ndarray, mode: str) -> np.ndarray:
        extra = [(0, task.plan.batch_size - len(array))] + [(0, 0)] * (array.ndim - 1)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        return np.pad(array, extra, mode) if extra[0][1] else array

    def prepare(job: tuple[int, Draw]) -> Batch:
        epoch, draw = job
        # Padding repeats real labels, on which every loss is finite.
        labels = jax.tree.map(lambda field: padded(np.asarray(field), "edge"), draw.labels)
        rest = labels, padded(draw.share, "constant"), np.array(epoch, np.int32)
        return Batch(packed(draw.examples), *replicated(rest, task.plan.mesh))

    draws = ((epoch, draw) for epoch in range(first_epoch, epochs) for draw in task.draws(epoch))
    return prefetched(prepare, islice(draws, skipped, None))


def _finite_scalars(progress: Progress, step: int, folder: Path) -> dict[str, float]:
    scalars = {f"train/{name}": float(value) for name, value in progress._asdict().items()}
    if not math.isfinite(scalars[LOSS]):
        raise InputError(
            f"{folder}: the loss is {scalars[LOSS]} at step {step}, so training stopped; "
            "try a lower learning rate"
        )
    return scalars


def _first_peer(state: State) -> Weights:
    params, scaling = jax.device_get((state.params, state.scaling))
    return Weights(
        jax.tree.map(lambda peers: peers[0].copy(), params), jax.tree.map(np.copy, scaling)
    )
