"""Chooses the shapes of packed rows from a corpus's lengths, once for a whole run."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from madjax import hosts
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
_SHARE_IN_COMMON_ROWS = 0.85  # of all tokens


class RowShape(NamedTuple):
    sections: tuple[int, ...]  # tokens of each stream in a row
    slots: int  # most utterances in a row
    rows: int  # in a micro-batch
    capacity: int  # micro-batches on a device that hold all but the rarest batch


class Layout(NamedTuple):
    """How to pack batches from one set of streams."""

    streams: tuple[Ragged, ...]
    batch_size: int
    shapes: tuple[RowShape, ...]  # the shortest first
    shape_of: np.ndarray  # [N] index into `shapes`
    mesh: Mesh


def plan_layout(
    streams: Sequence[Ragged],
    batch_size: int,
    micro_batch_tokens: int = 0,
    mesh: Mesh | None = None,
) -> Layout:
    """By default, for all devices and with micro-batches that suit them."""
    mesh = mesh or hosts.device_mesh()
    sizes = sizes_for(mesh.devices.flat[0].platform)
    sizes = sizes._replace(micro_batch=micro_batch_tokens or sizes.micro_batch)
    lengths = np.stack([stream.length for stream in streams], axis=1)
    common = _common_sections(lengths, sizes)
    tier = 1 + np.searchsorted(_LONGER_ROWS, lengths.sum(axis=1))
    # The longest are also parted by their main stream, or a row would need full room for each.
    tier += (tier > len(_LONGER_ROWS)) * lengths.argmax(axis=1)
    tier[(lengths <= common).all(axis=1)] = 0
    tiers, shape_of = np.unique(tier, return_inverse=True)
    shapes = []
    for number in tiers:
        member = tier == number
        sections = _rounded(lengths[member].max(axis=0), sizes) if number else common
        shapes.append(_row_shape(lengths, member, sections, batch_size, sizes, mesh.size))
    return Layout(tuple(streams), batch_size, tuple(shapes), shape_of, mesh)


def sizes_for(platform: str) -> Sizes:
    return _CPU if platform == "cpu" else _ACCELERATOR


def _common_sections(lengths: np.ndarray, sizes: Sizes) -> np.ndarray:
    """A row that holds a few typical utterances, which packs tightly and keeps attention cheap."""
    totals = lengths.sum(axis=1)
    typical = lengths[totals <= _LONGEST_COMMON_ROW]
    mix = typical.sum(axis=0) + 1.0
    mix /= mix.sum()
    needed = np.sort((typical / mix).max(axis=1))
    usual = needed[np.cumsum(needed) <= _SHARE_IN_COMMON_ROWS * needed.sum()].max(initial=0)
    row = max(usual, 3 * typical.sum() / max(len(typical), 1), sizes.shortest_row)
    sections = mix * min(row, _LONGEST_COMMON_ROW)
    # A second shape costs a compilation, which a slightly longer row may spare.
    for_all = np.maximum(sections, lengths.max(axis=0))
    return _rounded(for_all if for_all.sum() <= max(1.25 * sections.sum(), 96) else sections, sizes)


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
    capacity = math.ceil((most_rows + (tokens > _LONGEST_COMMON_ROW)) / rows / devices)
    return RowShape(tuple(sections.tolist()), int(slots), rows, capacity)
