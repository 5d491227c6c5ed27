"""Times one tool from a DataFrame to labels and probabilities, in a process of its own.

Arguments: TOOL METHOD ROUNDS FOLDER. Reads votes.parquet there, writes TOOL.npy, and prints each
call's seconds. With 0 rounds, a tool stops by its own default rule.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import seconds

_WARM_CALLS = 3


def madjax(frame: pd.DataFrame, method: str, rounds: int) -> tuple[list[float], pd.DataFrame]:
    """The first call compiles, with no persistent cache."""
    import jax

    from madjax.aggregation import Stopping, aggregate

    jax.config.update("jax_enable_compilation_cache", False)
    found: dict[str, Any] = {}

    def call() -> None:
        result = aggregate(frame, method, stopping=Stopping(rounds, 0.0) if rounds else None)
        found.update(labels=result.labels, probabilities=result.probabilities)

    return [seconds(call) for _ in range(1 + _WARM_CALLS)], pd.DataFrame(found["probabilities"])


def crowd_kit(frame: pd.DataFrame, method: str, rounds: int) -> tuple[list[float], pd.DataFrame]:
    from crowdkit.aggregation import BinaryRelevance, DawidSkene

    model = DawidSkene(n_iter=rounds, tol=-np.inf) if rounds else DawidSkene()
    if method != "ids":
        return [seconds(partial(model.fit, frame))], pd.DataFrame(model.probas_)
    per_label = BinaryRelevance(model)
    elapsed = seconds(partial(per_label.fit, frame))
    fits: dict[str, Any] = per_label.aggregators_
    return [elapsed], pd.DataFrame({label: fit.probas_[1] for label, fit in fits.items()})


def main(tool: str, method: str, rounds: str, folder: str) -> None:
    frame = pd.read_parquet(Path(folder, "votes.parquet"))
    if method == "ids":  # crowd-kit needs lists, so both tools get them
        frame["label"] = [cell.split("|") if cell else [] for cell in frame["label"].tolist()]
    tools = {"madjax": madjax, "crowd-kit": crowd_kit}
    times, probabilities = tools[tool](frame, method, int(rounds))
    np.save(Path(folder, tool), probabilities.sort_index().sort_index(axis="columns"))
    print(*times)


if __name__ == "__main__":
    main(*sys.argv[1:])
