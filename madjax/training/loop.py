"""Fits one network, resuming from its last checkpoint."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from tensorboardX import SummaryWriter
from tqdm import tqdm

from madjax.errors import InputError
from madjax.training import checkpoint
from madjax.training.forward import Weights, device_mesh, first_row
from madjax.training.packing import Layout, pack
from madjax.training.step import Batch, Learner, Progress, State, initial_state, train_step
from madjax.types import Labels, Scaling


class Draw(NamedTuple):
    """One batch, before packing."""

    examples: np.ndarray  # indices into the layout's streams
    labels: Labels
    share: np.ndarray  # each example's part in the loss; sums to 1


class Task(NamedTuple):
    """What a network is fitted to."""

    name: str
    layout: Layout
    scaling: tuple[Scaling, ...]
    steps_per_epoch: int
    draws: Callable[[int], Iterator[Draw]]  # an epoch's; the same each time it is asked


class Schedule(NamedTuple):
    seed: int
    epochs: int
    checkpoint_steps: int


def fit(
    learner: Learner,
    task: Task,
    schedule: Schedule,
    folder: Path,
    validate: Callable[[Weights], dict[str, float]] = lambda _: {},
) -> Weights:
    """Returns the first peer's last weights. `validate` gives scores to log at each checkpoint."""
    mesh, checkpoints = device_mesh(), folder / "checkpoints"
    sample = first_row(pack(task.layout, np.zeros(0, int)))
    state = initial_state(learner, schedule.seed, sample, task.scaling)
    state = checkpoint.restore(checkpoints, state) or state
    state = jax.device_put(state, jax.NamedSharding(mesh, jax.P()))
    done, steps = int(state.step), schedule.epochs * task.steps_per_epoch

    batches = _batches(task, done, schedule.epochs)
    batch = next(batches, None)
    with (
        SummaryWriter(str(folder / "logs"), purge_step=done + 1) as logs,
        tqdm(
            desc=task.name, total=steps, initial=done, unit="step", leave=False, disable=None
        ) as bar,
    ):
        for step in range(done + 1, steps + 1):
            state, progress = train_step(learner, state, batch, mesh)
            batch = next(batches, None)  # Packed while the devices work.
            scalars = _finite_scalars(progress, step, folder)
            if step % schedule.checkpoint_steps == 0 or step == steps:
                checkpoint.save(checkpoints, state)
                scalars |= validate(_first_peer(state))
            for name, value in scalars.items():
                logs.add_scalar(name, value, step)
            bar.set_postfix(loss=scalars["train/loss"], refresh=False)
            bar.update()
    return _first_peer(state)


def _batches(task: Task, done: int, epochs: int) -> Iterator[Batch]:
    first_epoch, skipped = divmod(done, task.steps_per_epoch)

    def padded(array: np.ndarray, mode: str) -> np.ndarray:
        extra = [(0, task.layout.batch_size - len(array))] + [(0, 0)] * (array.ndim - 1)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        return np.pad(array, extra, mode)  # type: ignore[call-overload]

    for epoch in range(first_epoch, epochs):
        for draw in islice(task.draws(epoch), skipped if epoch == first_epoch else 0, None):
            # Padding repeats real labels, on which every loss is finite.
            labels = jax.tree.map(lambda field: padded(np.asarray(field), "edge"), draw.labels)
            share = padded(draw.share, "constant")
            yield Batch(pack(task.layout, draw.examples), labels, share, np.array(epoch, np.int32))


def _finite_scalars(progress: Progress, step: int, folder: Path) -> dict[str, float]:
    scalars = {f"train/{name}": float(value) for name, value in progress._asdict().items()}
    if not math.isfinite(scalars["train/loss"]):
        raise InputError(
            f"{folder}: the loss is {scalars['train/loss']} at step {step}, so training stopped; "
            "try a lower learning rate"
        )
    return scalars


def _first_peer(state: State) -> Weights:
    params, scaling = jax.device_get((state.params, state.scaling))
    return Weights(
        jax.tree.map(lambda peers: peers[0].copy(), params), jax.tree.map(np.copy, scaling)
    )
