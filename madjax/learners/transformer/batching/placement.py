"""Decides, from lengths alone, which row and device each utterance of a batch goes to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# The row length at which attention costs as much as the rest of the paper's model.
_ATTENTION_BREAK_EVEN = 900


class RowShape(NamedTuple):
    sections: tuple[int, ...]  # tokens of each stream in a row
    slots: int  # most utterances in a row
    rows: int  # in a micro-batch
    capacity: int  # micro-batches on a device that hold all but the rarest batch

    @property
    def cost(self) -> float:
        """Of a micro-batch."""
        return self.rows * sum(self.sections) * (1 + sum(self.sections) / _ATTENTION_BREAK_EVEN)


class Place(NamedTuple):
    """Where in a micro-batch an utterance goes."""

    example: int
    row: int
    slot: int
    offsets: list[int]  # in each section


type Placement = list[list[Place]]  # by micro-batch


def first_fit(
    shapes: Sequence[RowShape], lengths: np.ndarray, shape_of: np.ndarray
) -> list[Placement]:
    """Each shape's micro-batches. The longest go first, and shorter ones fill the gaps."""
    needs = np.column_stack([lengths, np.ones(len(lengths), int)])
    placements: list[Placement] = [[] for _ in shapes]
    limits = [np.array([*shape.sections, shape.slots]) for shape in shapes]
    free = np.zeros((0, needs.shape[1]), int)
    rows: list[tuple[int, list[Place], int]] = []  # shape, micro-batch, and place in it
    for example in np.lexsort((-lengths.sum(axis=1), -shape_of)).tolist():
        fits = np.flatnonzero((free >= needs[example]).all(axis=1))
        first = fits[0] if len(fits) else len(rows)
        if first == len(rows):
            index = shape_of[example]
            placements[index].append([])
            rows += [(index, placements[index][-1], row) for row in range(shapes[index].rows)]
            free = np.vstack([free, np.tile(limits[index], (shapes[index].rows, 1))])
        index, places, row = rows[first]
        *offsets, slot = (limits[index] - free[first]).tolist()
        places.append(Place(example, row, slot, offsets))
        free[first] -= needs[example]
    return placements


def deal(shape: RowShape, micro_batches: Placement, load: np.ndarray) -> list[Placement]:
    """Gives each micro-batch to the least busy device that has room, and adds to its `load`."""
    hands: list[Placement] = [[] for _ in load]
    for places in micro_batches:
        device = np.where([len(hand) < shape.capacity for hand in hands], load, np.inf).argmin()
        hands[device].append(places)
        load[device] += shape.cost
    return hands
