"""Packs a batch of ragged utterances into dense rows, so that little work goes to padding.

Rows are grouped into micro-batches small enough to stay in a CPU's cache. Buffers have a fixed
size and carry a count of the micro-batches in use, so the step compiles once whatever the lengths.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from madjax.types import Array, Ragged, Rows

# Attention costs the square of a row's length, so long utterances get longer rows of their own.
_LENGTH_TIERS = (256, 1024, 4096)
_SHORTEST_ROW = 32
_ALIGNMENT = 8


class RowShape(NamedTuple):
    sections: tuple[int, ...]  # tokens of each stream in a row
    slots: int  # most utterances in a row
    rows: int  # rows in a micro-batch, over all devices
    capacity: int  # micro-batches that hold all but the rarest batch


class Layout(NamedTuple):
    """How to pack batches from one set of streams."""

    streams: tuple[Ragged, ...]
    batch_size: int
    shapes: tuple[RowShape, ...]
    shape_of: np.ndarray  # [N] index into `shapes`


class MicroBatches(NamedTuple):
    """A batch's rows of one shape."""

    rows: Rows  # with a leading axis of micro-batches
    used: Array  # how many of them hold anything


def plan_layout(streams: Sequence[Ragged], batch_size: int, micro_batch_tokens: int = 0) -> Layout:
    """Chooses row shapes from the lengths. By default, micro-batches suit the device."""
    tokens = micro_batch_tokens or (512 if jax.default_backend() == "cpu" else 16_384)
    lengths = np.stack([stream.length for stream in streams], axis=1)
    tier = np.searchsorted(_LENGTH_TIERS, lengths.sum(axis=1))
    # The longest are also parted by their main stream, or a row would need full room for each.
    tier += (tier == len(_LENGTH_TIERS)) * lengths.argmax(axis=1)
    tiers, shape_of = np.unique(tier, return_inverse=True)
    shapes = tuple(
        _row_shape(lengths, shape_of == tier, batch_size, tokens, jax.device_count())
        for tier in range(len(tiers))
    )
    return Layout(tuple(streams), batch_size, shapes, shape_of)


def pack(layout: Layout, items: np.ndarray) -> tuple[MicroBatches, ...]:
    """Copies the features of `items`, at most a batch of them, into rows of each shape."""
    return tuple(
        _fill(layout, shape, items, np.flatnonzero(layout.shape_of[items] == index))
        for index, shape in enumerate(layout.shapes)
    )


def _row_shape(
    lengths: np.ndarray, member: np.ndarray, batch_size: int, micro_batch_tokens: int, devices: int
) -> RowShape:
    own = lengths[member]
    totals = np.maximum(own.sum(axis=1), 1)
    # A row of a few typical utterances packs tightly and keeps attention cheap.
    wanted = max(np.clip(4 * totals.mean(), _SHORTEST_ROW, _LENGTH_TIERS[0]), totals.max())
    sections = np.maximum(wanted * own.sum(axis=0) / totals.sum(), np.maximum(own.max(axis=0), 1))
    sections = np.ceil(sections / _ALIGNMENT).astype(int) * _ALIGNMENT
    tokens = int(sections.sum())
    slots = min(batch_size, tokens // int(totals.min()))
    # The share of a row that each utterance takes up, bounding a batch's rows with room to spare.
    room = np.where(member, np.maximum((lengths / sections).max(axis=1), 1 / slots), 0)
    most_rows = 1.25 * batch_size * room.mean() + 4 * math.sqrt(batch_size) * room.std()
    rows_each = max(1, min(round(micro_batch_tokens / tokens), math.ceil(most_rows / devices)))
    rows = rows_each * devices
    return RowShape(tuple(sections.tolist()), slots, rows, math.ceil(most_rows / rows))


def _first_fit(lengths: np.ndarray, shape: RowShape) -> list[tuple[int, int, int, list[int]]]:
    """Places utterances, longest first, as (utterance, row, slot, offset in each section)."""
    needs = np.column_stack([lengths, np.ones(len(lengths), int)])
    limit = np.array([*shape.sections, shape.slots])
    taken = np.zeros_like(needs)
    places = []
    for utterance in np.argsort(-lengths.sum(axis=1), kind="stable").tolist():
        row = int((taken <= limit - needs[utterance]).all(axis=1).argmax())
        *offsets, slot = taken[row].tolist()
        places.append((utterance, row, slot, offsets))
        taken[row] += needs[utterance]
    return places


def _fill(layout: Layout, shape: RowShape, items: np.ndarray, members: np.ndarray) -> MicroBatches:
    items = items[members]
    places = _first_fit(np.stack([s.length[items] for s in layout.streams], axis=1), shape)
    used = math.ceil(max((row + 1 for _, row, _, _ in places), default=0) / shape.rows)
    capacity = shape.capacity
    while capacity < used:
        capacity *= 4  # Costs a compilation, so grow by enough to need no more.
    rows, tokens = capacity * shape.rows, sum(shape.sections)
    sections = [
        np.zeros((rows, size, stream.values.shape[1]), stream.values.dtype)
        for size, stream in zip(shape.sections, layout.streams, strict=True)
    ]
    slot_of = np.full((rows, tokens), -1, np.int32)
    position = np.zeros((rows, tokens), np.int32)
    example = np.full((rows, shape.slots), layout.batch_size, np.int32)
    steps, starts = np.arange(tokens), np.cumsum([0, *shape.sections]).tolist()
    for utterance, row, slot, offsets in places:
        example[row, slot] = members[utterance]
        for index, (stream, offset) in enumerate(zip(layout.streams, offsets, strict=True)):
            values = stream.item(items[utterance])
            sections[index][row, offset : offset + len(values)] = values
            span = slice(starts[index] + offset, starts[index] + offset + len(values))
            slot_of[row, span], position[row, span] = slot, steps[: len(values)]

    def grouped(array: np.ndarray) -> np.ndarray:
        return array.reshape(capacity, shape.rows, *array.shape[1:])

    packed = Rows(
        tuple(map(grouped, sections)), grouped(slot_of), grouped(position), grouped(example)
    )
    return MicroBatches(packed, np.array(used, np.int32))
