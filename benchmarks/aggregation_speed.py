"""Times Dawid-Skene on simulated votes beside crowd-kit's, from a DataFrame to a result."""

import multiprocessing
import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

_VOTES, _PER_ITEM, _ANNOTATORS = 1_000_000, 5, 2000
_ROUNDS, _REPEATS = 20, 3
_TARGET, _EQUAL = 10, 1e-3


def rows() -> Iterator[tuple[str, str, str, bool]]:
    for num_classes, ids in product((2, 10), ("text", "integer")):
        runs = []
        for _ in range(_REPEATS):
            first, warm, ours = _in_new_process("madjax", num_classes, ids)
            peer, _, theirs = _in_new_process("crowd-kit", num_classes, ids)
            runs.append((first, warm, peer))
        first, warm, peer = np.median(runs, 0)
        gap = (ours - theirs).abs().to_numpy().max()
        yield (
            f"`ds`, 1M votes, {num_classes} classes, {ids} ids, first call",
            f"{peer / first:.1f}x ({first:.2f} s, then {warm:.2f} s; crowd-kit {peer:.2f} s; "
            f"posteriors differ by {gap:.0e} at most)",
            f"{_TARGET}x",
            peer / first >= _TARGET and gap < _EQUAL,
        )


def simulated_votes(num_classes: int, ids: str) -> pd.DataFrame:
    """Rows are shuffled. Annotators are right 55% to 95% of the time, and else guess."""
    random = np.random.default_rng(0)
    num_items = _VOTES // _PER_ITEM
    item = np.repeat(np.arange(num_items), _PER_ITEM)
    gaps = random.integers(1, _ANNOTATORS // _PER_ITEM, (num_items, _PER_ITEM)).cumsum(1)
    worker = (gaps + random.integers(_ANNOTATORS, size=(num_items, 1))).ravel() % _ANNOTATORS
    knows = random.random(_VOTES) < random.uniform(0.55, 0.95, _ANNOTATORS)[worker]
    truth, guess = random.integers(num_classes, size=(2, _VOTES))
    codes = pd.DataFrame(
        {"task": item, "worker": worker, "label": np.where(knows, truth[item], guess)}
    )
    frame = codes.sample(frac=1, random_state=0, ignore_index=True)
    return frame.astype(str) if ids == "text" else frame


def _in_new_process(tool: str, num_classes: int, ids: str) -> tuple[float, float, pd.DataFrame]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_time, (tool, num_classes, ids))


def _time(tool: str, num_classes: int, ids: str) -> tuple[float, float, pd.DataFrame]:
    """Seconds for the first call and the second, without imports, and the posteriors."""
    frame = simulated_votes(num_classes, ids)
    if tool == "crowd-kit":
        from crowdkit.aggregation import DawidSkene

        start = time.perf_counter()
        posterior = DawidSkene(n_iter=_ROUNDS, tol=-np.inf).fit_predict_proba(frame)
        return time.perf_counter() - start, np.nan, posterior

    import jax

    from madjax.aggregation import Stopping, aggregate

    jax.config.update("jax_enable_compilation_cache", False)
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        result = aggregate(frame, "ds", stopping=Stopping(_ROUNDS, 0.0))
        posterior, _ = result.probabilities, result.labels
        seconds.append(time.perf_counter() - start)
    return seconds[0], seconds[1], posterior
