"""Times the whole `aggregate` command on simulated ratings, beside sureal. Needs [peers].

python -m benchmarks.ratings_speed [--only CASE ...] [--turns N]
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import timing


class Case(NamedTuple):
    ratings: int
    raters: int
    each: int  # ratings on an item
    sureal: bool  # It holds a dozen tables of items by raters, which a crowd makes too large.


_CASES = {
    "panel": Case(1_000_000, 5, 5, True),
    "lab": Case(1_000_000, 30, 25, True),
    "small": Case(100_000, 50, 5, True),
    "crowd": Case(1_000_000, 5000, 5, False),
    "large": Case(4_000_000, 20_000, 5, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_CASES, default=list(_CASES))
    parser.add_argument("--turns", type=int, default=2)
    flags = parser.parse_args()
    print(timing.hardware("jax", "pandas", "sureal"), end="\n\n")
    timing.print_header(
        *("Ratings", "Raters", "On an item", "Cache empty, s", "Cache warm, s", "Peak GB"),
        *("sureal, s", "sureal, GB", "Times faster"),
    )
    for name in flags.only:
        with TemporaryDirectory() as folder:
            compare(_CASES[name], flags.turns, Path(folder))


def compare(case: Case, turns: int, folder: Path) -> None:
    simulate(case).to_csv(file := folder / "votes.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "madjax.aggregate",
        file,
        "--kind=rating",
        "--out",
        folder / "out",
    ]
    tools = {
        "ours": partial(timing.run_process, command, JAX_COMPILATION_CACHE_DIR=str(folder / "jax"))
    }
    cold = tools["ours"]()
    if case.sureal:
        script = [sys.executable, "-m", "benchmarks.ratings_sureal", file, folder]
        tools["sureal"] = partial(timing.run_process, script)
    runs = timing.alternate(tools, turns)
    ours, *peer = ([run.seconds for run in own] for own in runs.values())
    cells = [f"{cold.seconds:.1f}", f"{median(ours):.1f}", f"{cold.peak_gb:.2f}"]
    for theirs in peer:
        cells += [f"{median(theirs):.1f}", f"{runs['sureal'][0].peak_gb:.2f}"]
        cells.append(f"{timing.speedup(ours, theirs):.1f}")
    timing.print_row(*(f"{count:,}" for count in case[:3]), *cells, *[""] * (6 - len(cells)))


def simulate(case: Case) -> pd.DataFrame:
    """A scale of 1 to 7. Raters differ in bias, spread and noise, and one in ten is random."""
    random, items = np.random.default_rng(0), case.ratings // case.each
    item = np.repeat(np.arange(items), case.each)
    gaps = random.integers(1, case.raters // case.each + 1, (items, case.each))
    rater = ((random.integers(case.raters, size=(items, 1)) + gaps.cumsum(1)) % case.raters).ravel()
    bias, spread, log_noise = random.normal([0, 1, -0.4], [0.4, 0.15, 0.3], (case.raters, 3))[
        rater
    ].T
    value = 4 + bias + spread * random.normal(size=items)[item]
    value = (value + np.exp(log_noise) * random.normal(size=len(item))).round().clip(1, 7)
    value = np.where(rater % 10 == 9, random.integers(1, 8, len(item)), value).astype(int)
    frame = pd.DataFrame({"item": item, "annotator": rater}).astype(str)
    return frame.radd(["clip", "rater"]).assign(labels=value)


if __name__ == "__main__":
    main()
