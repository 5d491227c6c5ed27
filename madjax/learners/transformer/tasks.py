"""Turns a corpus into what the training loop takes: layouts, and each epoch's batches."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter

import jax
import numpy as np

from madjax.learners.transformer.axes import Options
from madjax.learners.transformer.batching.row_plan import plan_rows
from madjax.learners.transformer.loop import Draw, Task
from madjax.learners.transformer.scaling import fit_scaling
from madjax.types import Labels, Ragged

Sampler = Callable[..., np.ndarray]


def epoch_batches(
    options: Options, seed: int, sampler: Sampler, targets: np.ndarray, epoch: int
) -> list[np.ndarray]:
    """Indices into the training items. They depend on the seed and the epoch alone."""
    order = sampler(np.random.default_rng([seed, epoch]), targets)
    return np.split(order, range(options.batch_size, len(order), options.batch_size))


def feature_task(
    name: str,
    options: Options,
    seed: int,
    streams: Sequence[Ragged],
    train: np.ndarray,
    labels: Labels,
    sampler: Sampler,
) -> Task:
    """Learns `labels`, which has a row for each of the `train` items, from their features."""
    targets = np.asarray(labels.targets)
    if "speaker" in inspect.signature(sampler).parameters:
        sampler = partial(sampler, speaker=labels.speaker)

    def draws(epoch: int) -> Iterator[Draw]:
        for batch in epoch_batches(options, seed, sampler, targets, epoch):
            drawn = jax.tree.map(itemgetter(batch), labels)
            yield Draw(train[batch], drawn, np.full(len(batch), 1 / len(batch)))

    return Task(
        name=name,
        plan=plan_rows(streams, options.batch_size, options.micro_batch_tokens),
        scaling=tuple(fit_scaling(stream, train) for stream in streams),
        steps_per_epoch=len(epoch_batches(options, seed, sampler, targets, 0)),
        draws=draws,
    )
