"""Sizes are rounded up, so that data sets of like size share one compilation."""

import numpy as np

_SMALL = 4096


def padded_length(length: int, least: int) -> int:
    """The next power of two for a small length, and at most an eighth more for a large one."""
    power = max(1 << (length - 1).bit_length(), least)
    unit = max(power // 16, min(power, _SMALL), least)
    return -(-length // unit) * unit


def pad(values: np.ndarray, length: int, filler: float) -> np.ndarray:
    padded = np.full((length, *values.shape[1:]), filler, values.dtype)
    padded[: len(values)] = values
    return padded
