"""The pytrees that pass between data, models, methods and training.

Axes: N items, B examples in a batch, K classes, S streams, W a stream's width, D the model's
width, R rows, T tokens in a row, U utterances in a row, P peer networks, A annotators,
V votes on an item.
"""

from typing import NamedTuple, Protocol

import numpy as np
lazy import jax

type Array = jax.Array | np.ndarray


class Frames(Protocol):
    """An array [frames, W] that is read by slices, and so may stay on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, span: slice, /) -> np.ndarray: ...


class Ragged(NamedTuple):
    """One stream: item i is `values[start[i] : start[i] + length[i]]`, and may be empty.

    Summaries of the encoder's layers may follow an item's frames, as float16 in the next rows.
    """

    values: Frames
    start: np.ndarray  # [N]
    length: np.ndarray  # [N]
    layer_widths: tuple[int, ...] = ()

    def item(self, index: int) -> np.ndarray:
        return self.values[self.start[index] : self.start[index] + self.length[index]]

    def layers(self, index: int) -> np.ndarray:
        """The summaries of an item that has frames, side by side."""
        first, size = self.start[index] + self.length[index], sum(self.layer_widths)
        rows = self.values[first : first + layer_rows(size, self.values.shape[1])]
        return rows.ravel().view("<f2")[:size]


def layer_rows(size: int, width: int) -> int:
    """The rows of float32 that hold so many float16 numbers."""
    return -(-size // (2 * width))


class Context(NamedTuple):
    """Where each utterance stands in its conversation."""

    nearby: np.ndarray  # [N, odd] items in order, itself in the middle; the ends repeat
    progress: np.ndarray  # [N] from 0 to 1

    @property
    def lone(self) -> np.ndarray:
        """[N] whether an utterance has no neighbour."""
        return self.nearby[:, 0] == self.nearby[:, -1]


class Scaling(NamedTuple):
    """Standardises a stream: (value - mean) * factor."""

    mean: Array  # [W]
    factor: Array  # [W]


class Rows(NamedTuple):
    """Utterances packed side by side. A row is one section per stream, joined along time."""

    sections: tuple[Array, ...]  # per stream [R, its part of T, W]
    slot: Array  # [R, T] which of the row's utterances a token belongs to; -1 for padding
    position: Array  # [R, T] a token's time step within its utterance and stream
    example: Array  # [R, U] each slot's place in the batch; B for an empty slot


class Outputs(NamedTuple):
    """What a classifier says of each utterance."""

    logits: Array  # [..., K]
    gate: Array  # [..., K] g >= 0, the trust placed in the bias model
    attention: Array  # [..., S, S] attention from one stream's tokens to another's, summed
    votes: Array | None = None  # [..., A, K] logits, from a model with an annotator layer


class Panel(NamedTuple):
    """The votes on each example, padded to the most that any has."""

    annotator: Array  # [..., V]
    chosen: Array  # [..., V, K]
    weight: Array  # [..., V, K] sums to 1 over the votes that answer the class's question


class Labels(NamedTuple):
    """What a loss knows of each example. Fields are [..., K] unless marked."""

    targets: Array  # in [0, 1]
    weights: Array  # multiplies the loss of each entry
    prior: Array  # the class's positive rate in the training set
    bias: Array  # the frozen bias model's probability
    vote_share: Array | None = None  # the share of the example's annotators who chose the class
    speaker: Array | None = None  # [...]
    panel: Panel | None = None  # only for a model with an annotator layer
    rated: Array | None = None  # which columns are ratings, with standardised targets; if any are
