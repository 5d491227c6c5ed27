"""Simulated corpora for timing. Features and labels are noise; only their shapes matter."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.labels import join_labels
from madjax.corpus.simulate import ANNOTATORS, SIZES
from madjax.corpus.writing import write_corpus
from madjax.types import Ragged

CLASSES = 8


class Shape(NamedTuple):
    widths: tuple[int, ...]  # of each stream
    lengths: Callable[[np.random.Generator, int], np.ndarray]  # [items, streams] in tokens


def _at_rates(tokens: np.ndarray, *rates: float) -> np.ndarray:
    return np.ceil(np.outer(tokens, rates) / sum(rates)).astype(int)


def _log_normal(rng: np.random.Generator, items: int) -> np.ndarray:
    return _at_rates(rng.lognormal(np.log(42), 0.6, items).clip(4, 400), 2, 1, 1)


def _short(rng: np.random.Generator, items: int) -> np.ndarray:
    return _at_rates(rng.gamma(3, 4, items), 1, 1)


def _two_humps(rng: np.random.Generator, items: int) -> np.ndarray:
    """Back-channels and whole turns."""
    tokens = np.where(rng.random(items) < 0.6, 8, 110) * rng.uniform(0.6, 1.4, items)
    return _at_rates(tokens, 5, 1, 1)


def _unrelated(rng: np.random.Generator, items: int) -> np.ndarray:
    """Streams whose lengths say nothing of each other, one of them often missing."""
    video = rng.integers(1, 40, items) * (rng.random(items) < 0.7)
    return np.column_stack([rng.integers(5, 90, items), video, rng.geometric(0.1, items)])


def _heavy_tail(rng: np.random.Generator, items: int) -> np.ndarray:
    return _at_rates((20 * (1 + rng.pareto(1.7, items))).clip(max=1000), 1)


# Row and micro-batch sizes were tuned on the first alone.
SHAPES = {
    "log-normal": Shape((384, 384, 384), _log_normal),
    "short": Shape((64, 32), _short),
    "two humps": Shape((384, 384, 384), _two_humps),
    "unrelated streams": Shape((384, 576, 384), _unrelated),
    "heavy tail": Shape((768,), _heavy_tail),
}


def streams(widths: tuple[int, ...], lengths: np.ndarray) -> list[Ragged]:
    rng = np.random.default_rng(0)
    return [
        Ragged(rng.standard_normal((n.sum(), width), np.float32), n.cumsum() - n, n)
        for n, width in zip(lengths.T, widths, strict=True)
    ]


def targets(items: int, rate: float = 0.2) -> np.ndarray:
    return (np.random.default_rng(1).random((items, CLASSES)) < rate).astype(np.float32)


def write(folder: Path, shape: Shape, times: int = 1) -> Path:
    """With `times` the paper's number of utterances, and its annotators and speakers."""
    rng = np.random.default_rng(0)
    split = np.repeat(list(SIZES), times * np.array(list(SIZES.values())))
    items = [f"u{number:06}" for number in range(len(split))]
    speakers = rng.integers(8, size=len(items))
    chosen = targets(len(items) * ANNOTATORS, 0.02) > 0
    annotations = {
        "item": np.repeat(items, ANNOTATORS),
        "annotator": np.tile(np.arange(ANNOTATORS), len(items)),
        "labels": join_labels(chosen, [f"class_{number}" for number in range(CLASSES)]),
    }
    arrays = {}
    for index, lengths in enumerate(shape.lengths(rng, len(items)).T):
        noise = rng.standard_normal((10_000 + lengths.max(), shape.widths[index]), np.float32)
        spans = zip(items, rng.integers(10_000, size=len(items)), lengths, strict=True)
        arrays[f"stream_{index}"] = {item: noise[start:][:length] for item, start, length in spans}
    utterances = pd.DataFrame({"item": items, "speaker": speakers, "split": split})
    write_corpus(folder, utterances, pd.DataFrame(annotations), arrays, "noise")
    return folder
