"""Packs a batch of ragged utterances into dense rows, so that little work goes to padding.

Rows are grouped into micro-batches, which are dealt out to the devices. Buffers have a fixed size
and carry a count of the micro-batches in use, so the step compiles once whatever the lengths.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from madjax.learners.transformer.batching.placement import Placement, RowShape, deal, first_fit
from madjax.learners.transformer.batching.row_plan import RowPlan
from madjax.types import Array, Ragged, Rows


class MicroBatches(NamedTuple):
    """A batch's rows of one shape."""

    rows: Rows  # with a leading axis of micro-batches, equally many for each device
    used: Array  # [devices] how many of them hold anything


type Packed = tuple[MicroBatches, ...]


def pack(plan: RowPlan, items: np.ndarray) -> Packed:
    """The rows of this host's devices. It reads no features but theirs.

    `items` is at most a batch. Every host works out the same placement from their lengths.
    """
    lengths = np.stack([stream.length[items] for stream in plan.streams], axis=1)
    placements = first_fit(plan.shapes, lengths, plan.shape_of[items])
    own = [device.process_index == jax.process_index() for device in plan.mesh.devices.flat]
    load, packed = np.zeros(plan.mesh.size), []
    for shape, micro_batches in reversed(list(zip(plan.shapes, placements, strict=True))):
        while shape.capacity * len(load) < len(micro_batches):
            # Costs a compilation, so grow by enough to need no more.
            shape = shape._replace(capacity=4 * shape.capacity)
        hands = deal(shape, micro_batches, load)
        packed.append(_fill(plan, shape, items, [h for h, o in zip(hands, own, strict=True) if o]))
    return tuple(reversed(packed))


def sample_row(streams: Sequence[Ragged]) -> Rows:
    """Enough input to give a model its shapes."""
    sections = tuple(np.zeros((1, 1, s.values.shape[1]), s.values.dtype) for s in streams)
    tokens = np.zeros((1, len(streams)), np.int32)
    return Rows(sections, slot=tokens, position=tokens, example=tokens[:, :1])


def _fill(
    plan: RowPlan, shape: RowShape, items: np.ndarray, hands: list[Placement]
) -> MicroBatches:
    lead, tokens = (len(hands) * shape.capacity, shape.rows), sum(shape.sections)
    sections = tuple(
        _aligned_empty((*lead, size, stream.values.shape[1]), stream.values.dtype)
        for size, stream in zip(shape.sections, plan.streams, strict=True)
    )
    rows = Rows(
        sections,
        slot=np.full((*lead, tokens), -1, np.int32),
        position=np.zeros((*lead, tokens), np.int32),
        example=np.full((*lead, shape.slots), plan.batch_size, np.int32),
    )
    steps, starts = np.arange(tokens), np.cumsum([0, *shape.sections[:-1]]).tolist()
    for device, hand in enumerate(hands):
        for micro, places in enumerate(hand, device * shape.capacity):
            for section in sections:
                section[micro] = 0
            for example, row, slot, offsets in places:
                rows.example[micro, row, slot] = example
                for stream, section, start, offset in zip(
                    plan.streams, sections, starts, offsets, strict=True
                ):
                    values = stream.item(items[example])
                    section[micro, row, offset : offset + len(values)] = values
                    span = micro, row, slice(start + offset, start + offset + len(values))
                    rows.slot[span], rows.position[span] = slot, steps[: len(values)]
    return MicroBatches(rows, np.array([len(hand) for hand in hands], np.int32))


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """A CPU device uses memory on a 64-byte boundary in place, so spare room is never touched."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
