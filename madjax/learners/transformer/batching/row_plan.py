"""Chooses the shapes of packed rows from a corpus's lengths, once for a whole run."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from madjax import hosts
from madjax.learners.transformer.batching.placement import RowShape, first_fit
from madjax.types import Ragged


class Sizes(NamedTuple):
    """In tokens."""

    micro_batch: int
    shortest_row: int
    row_multiple: int


# A CPU core wants its work in cache; an accelerator wants whole tiles, and all the work at once.
_CPU, _ACCELERATOR = Sizes(192, 32, 8), Sizes(16_384, 128, 128)
# Attention costs the square of a row's length, so longer utterances get longer rows of their own.
_LONGEST_COMMON_ROW, _LONGER_ROWS = 256, (640, 2048)
_TRIAL_BATCHES, _TRIAL_SIZE = 2, 100
_COMPILATION = 0.05  # what one more shape costs, as a share of a run
_PREDICTED_TOKENS, _PREDICTED_UTTERANCES = 16_384, (100, 1000)  # in a batch


class RowPlan(NamedTuple):
    """How to pack batches from one set of streams."""

    streams: tuple[Ragged, ...]
    batch_size: int
    shapes: tuple[RowShape, ...]  # the shortest first
    shape_of: np.ndarray  # [N] index into `shapes`
    mesh: Mesh


def plan_rows(
    streams: Sequence[Ragged],
    batch_size: int,
    micro_batch_tokens: int = 0,
    mesh: Mesh | None = None,
) -> RowPlan:
    """By default, for all devices and with micro-batches that suit them."""
    mesh = mesh or hosts.device_mesh()
    sizes = sizes_for(mesh.devices.flat[0].platform)
    sizes = sizes._replace(micro_batch=micro_batch_tokens or sizes.micro_batch)
    lengths = np.stack([stream.length for stream in streams], axis=1)
    common = min(_common_rows(lengths, sizes), key=partial(_trial_cost, lengths, batch_size, sizes))
    shapes, shape_of = _shapes(lengths, common, batch_size, sizes, mesh.size)
    return RowPlan(tuple(streams), batch_size, shapes, shape_of, mesh)


def plan_prediction(streams: Sequence[Ragged]) -> RowPlan:
    """With no gradient to hold and no batch size to keep, larger parts waste less."""
    mesh, mean = hosts.device_mesh(), sum(stream.length.mean() for stream in streams)
    batch_size = int(np.clip(_PREDICTED_TOKENS / max(mean, 1), *_PREDICTED_UTTERANCES))
    micro_batch = 2 * sizes_for(mesh.devices.flat[0].platform).micro_batch
    return plan_rows(streams, batch_size, micro_batch, mesh)


def sizes_for(platform: str) -> Sizes:
    return _CPU if platform == "cpu" else _ACCELERATOR


def _common_rows(lengths: np.ndarray, sizes: Sizes) -> np.ndarray:
    """The sections of rows worth trying: those that hold one or a few typical utterances."""
    typical = lengths[lengths.sum(axis=1) <= _LONGEST_COMMON_ROW]
    mix = typical.sum(axis=0) + 1e-9
    mix /= mix.sum()
    needed = np.percentile((typical / mix).max(axis=1), [50, 90, 100]) if len(typical) else 0
    rows = np.unique(np.outer(needed, [1, 2, 3, 4]).clip(sizes.shortest_row, _LONGEST_COMMON_ROW))
    sections = np.outer(rows, mix).round(3)
    if (longest := lengths.max(axis=0)).sum() <= 1.25 * _LONGEST_COMMON_ROW:
        sections = np.vstack([sections, np.maximum(sections[0], longest)])
    return np.unique([_rounded(row, sizes) for row in sections], axis=0)


def _trial_cost(lengths: np.ndarray, batch_size: int, sizes: Sizes, common: np.ndarray) -> float:
    """The work in a few batches, evenly spread over the lengths, with `common` rows."""
    size = min(batch_size, _TRIAL_SIZE)
    shapes, shape_of = _shapes(lengths, common, size, sizes._replace(micro_batch=1), devices=1)
    ranks = (np.arange(size * _TRIAL_BATCHES) + 0.5) * len(lengths) / (size * _TRIAL_BATCHES)
    sample = lengths.sum(axis=1).argsort(kind="stable")[ranks.astype(int)]
    work = sum(
        shape.cost * len(placement)
        for batch in sample.reshape(size, _TRIAL_BATCHES).T
        for shape, placement in zip(
            shapes, first_fit(shapes, lengths[batch], shape_of[batch]), strict=True
        )
    )
    return work * (1 + _COMPILATION * len(shapes))


def _shapes(
    lengths: np.ndarray, common: np.ndarray, batch_size: int, sizes: Sizes, devices: int
) -> tuple[tuple[RowShape, ...], np.ndarray]:
    totals = lengths.sum(axis=1)
    # A few tokens over a limit do not earn a shape.
    tier = 1 + np.searchsorted([n for n in _LONGER_ROWS if totals.max() > 1.25 * n], totals)
    # The longest are also parted by their main stream, or a row would need full room for each.
    tier += (tier > len(_LONGER_ROWS)) * lengths.argmax(axis=1)
    tier[(lengths <= common).all(axis=1)] = 0
    tiers, shape_of = np.unique(tier, return_inverse=True)
    shapes = []
    for number in tiers:
        member = tier == number
        sections = _rounded(lengths[member].max(axis=0), sizes) if number else common
        shapes.append(_row_shape(lengths, member, sections, batch_size, sizes, devices))
    return tuple(shapes), shape_of


def _rounded(sections: np.ndarray, sizes: Sizes) -> np.ndarray:
    """Whole tokens, with the row's last tile shared out in proportion."""
    least = np.maximum(np.ceil(sections), 1).astype(int)
    spare = -least.sum() % sizes.row_multiple
    return least + np.diff(spare * np.cumsum(least) // least.sum(), prepend=0)


def _row_shape(
    lengths: np.ndarray,
    member: np.ndarray,
    sections: np.ndarray,
    batch_size: int,
    sizes: Sizes,
    devices: int,
) -> RowShape:
    tokens, totals = int(sections.sum()), np.maximum(lengths.sum(axis=1), 1)
    slots = min(batch_size, max(1, tokens // totals.min()), math.ceil(4 * tokens / totals.mean()))
    # The share of a row that each utterance takes up, bounding a batch's rows with room to spare.
    room = np.maximum((lengths / sections).max(axis=1), 1 / slots)
    room = member * np.where(room > 0.5, 1, room)
    most_rows = max(1.15 * batch_size * room.mean() + 4 * math.sqrt(batch_size) * room.std(), 1)
    rows = max(1, min(round(sizes.micro_batch / tokens), math.ceil(most_rows / devices)))
    # XLA lifts a lone micro-batch's work out of its loop, and then does it in every step.
    least = 1 if member.mean() > 0.5 else 2
    capacity = max(least, math.ceil(most_rows / rows / devices))
    return RowShape(tuple(sections.tolist()), int(slots), rows, capacity)
