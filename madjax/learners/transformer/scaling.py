"""Fits the standardisation of a stream, with each host reading its share of the items."""

import numpy as np

from madjax import hosts
from madjax.types import Ragged, Scaling


def fit_scaling(frames: Ragged, items: np.ndarray) -> Scaling:
    """Standardises each feature over the frames of `items`. A constant one is switched off."""
    width = frames.values.shape[1]
    present = items[frames.length[items] > 0]
    # Sums about a real value stay exact for constant features, and accurate for huge ones.
    origin = frames.item(present[0])[0].astype(np.float64)
    sums = np.zeros((2, width))
    for item in present[hosts.own_share()]:
        offsets = frames.item(item) - origin
        sums[0] += offsets.sum(axis=0)
        sums[1] += np.einsum("tw,tw->w", offsets, offsets)
    mean, square = hosts.from_each(sums).sum(axis=0) / frames.length[present].sum()
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    factor = np.divide(1, spread, out=np.zeros(width), where=spread > 1e-30)
    return Scaling((origin + mean).astype(np.float32), factor.astype(np.float32))
