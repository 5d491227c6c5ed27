"""Times aggregation beside crowd-kit on simulated votes. Needs the extra [peers].

python -m benchmarks.aggregation_speed [--only PART ...] [--turns N]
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
from benchmarks.aggregation_votes import Crowd, simulate

_MILLION = 1_000_000


class Case(NamedTuple):
    method: str
    crowd: Crowd
    rounds: int  # 0: each tool stops by its own default rule
    turns: int  # few where crowd-kit takes a minute


_CALLS = {
    "ds": [
        Case("ds", Crowd(10_000, 4, 100), 20, 1),
        Case("ds", Crowd(_MILLION, 2), 20, 2),
        Case("ds", Crowd(_MILLION, 10), 20, 2),
        Case("ds", Crowd(_MILLION, 5, 5000, text_ids=True, uneven=True), 20, 2),
    ],
    "large": [Case("ds", Crowd(10 * _MILLION, 2), 20, 1)],
    "ids": [Case("ids", Crowd(_MILLION, 8, multi_label=True), 20, 1)],
    "auto": [
        Case("auto", Crowd(_MILLION, 2), 0, 2),
        Case("auto", Crowd(_MILLION, 10), 0, 2),
        Case("auto", Crowd(_MILLION, 3, 500, uneven=True), 0, 2),
    ],
}
_COMMAND_CROWD, _COMMAND_TURNS = Crowd(10_000, 4, 100, text_ids=True), 5
_CLASS_CROWDS = [Crowd(15_000, classes, 100, text_ids=True) for classes in (10, 300)]
_MEMORY_CROWDS = (
    Crowd(10 * _MILLION, 10, 20_000, text_ids=True),
    Crowd(10 * _MILLION, 8, 20_000, text_ids=True, multi_label=True),
)
_PYTHON_CALL = (
    "import sys, pandas; from madjax.aggregation import aggregate; "
    "result = aggregate(pandas.read_csv(sys.argv[1])); result.labels, result.shares"
)


def main() -> None:
    parts = [*_CALLS, "command", "classes", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--turns", type=int, help="runs of each tool; default: 1 to 5, by cost")
    flags = parser.parse_args()
    print(timing.hardware("jax", "pandas", "crowd-kit"), end="\n\n")
    with TemporaryDirectory() as name:
        if cases := [case for part in flags.only for case in _CALLS.get(part, ())]:
            compare_calls(cases, flags.turns, Path(name))
        if "command" in flags.only:
            compare_commands(flags.turns or _COMMAND_TURNS, Path(name))
        if "classes" in flags.only:
            compare_classes(Path(name))
        if "memory" in flags.only:
            measure_memory(Path(name))


def compare_calls(cases: list[Case], turns: int | None, folder: Path) -> None:
    timing.print_header(
        *("Method", "Votes", "First call / warm / crowd-kit, s", "First call, times faster"),
        *("Warm, times faster", "Peak GB, ours / crowd-kit", "Agreement"),
    )
    for case in cases:
        simulate(case.crowd).to_parquet(folder / "votes.parquet")
        module = [sys.executable, "-m", "benchmarks.aggregation_call"]
        tools = {
            tool: partial(timing.run_process, [*module, tool, case.method, case.rounds, folder])
            for tool in ("madjax", "crowd-kit")
        }
        runs = timing.alternate(tools, turns or case.turns)
        ours, peer = (np.array([run.output.split() for run in runs[t]], float) for t in tools)
        first, warm = ours[:, 0].tolist(), ours[:, 1:].ravel().tolist()
        timing.print_row(
            f"`{case.method}`",
            case.crowd,
            " / ".join(f"{np.median(values):.3g}" for values in (first, warm, peer)),
            f"{timing.speedup(first, peer.ravel().tolist()):.1f}",
            f"{timing.speedup(warm, peer.repeat(len(warm) // len(peer)).tolist()):.1f}",
            " / ".join(f"{max(run.peak_gb for run in runs[tool]):.2f}" for tool in tools),
            _agreement(case, *(np.load(folder / f"{tool}.npy") for tool in tools)),
        )
    print()


def compare_commands(turns: int, folder: Path) -> None:
    """The cache is warmed by another file, a tenth smaller."""
    smaller = _COMMAND_CROWD._replace(votes=_COMMAND_CROWD.votes * 9 // 10, annotators=90)
    _save(simulate(smaller, seed=1), folder)
    cold = _aggregate(folder)
    script = [sys.executable, "-m", "benchmarks.aggregation_script"]
    peer_run = partial(
        timing.run_process, [*script, _save(simulate(_COMMAND_CROWD), folder), folder]
    )
    peer_run()  # so that its files, too, are in memory
    runs = timing.alternate({"ours": partial(_aggregate, folder), "peer": peer_run}, turns)
    ours, peer = ([run.seconds for run in tool] for tool in runs.values())
    timing.print_header("Votes", "Cache empty, s", "Cache warm, s", "crowd-kit, s", "Times faster")
    times = (f"{value:.2f}" for value in (cold.seconds, median(ours), median(peer)))
    timing.print_row(_COMMAND_CROWD, *times, f"{timing.speedup(ours, peer):.2f}")
    print()


def compare_classes(folder: Path) -> None:
    timing.print_header("Votes", "Cache empty, s", "Cache warm, s")
    for crowd in _CLASS_CROWDS:
        _save(simulate(crowd), folder)
        timing.print_row(crowd, *(f"{_aggregate(folder).seconds:.1f}" for _ in range(2)))
    print()


def measure_memory(folder: Path) -> None:
    timing.print_header("Votes", "Command, peak GB", "Python with `read_csv`, peak GB")
    for crowd in _MEMORY_CROWDS:
        call = [sys.executable, "-c", _PYTHON_CALL, _save(simulate(crowd), folder)]
        runs = (_aggregate(folder), timing.run_process(call))
        timing.print_row(crowd, *(f"{run.peak_gb:.2f}" for run in runs))


def _agreement(case: Case, ours: np.ndarray, theirs: np.ndarray) -> str:
    if case.rounds:
        return f"within {np.abs(ours - theirs).max():.0e}"
    return f"{(ours.argmax(1) == theirs.argmax(1)).mean():.1%} of labels"


def _save(frame: pd.DataFrame, folder: Path) -> Path:
    frame.to_csv(folder / "votes.csv", header=["item", "annotator", "labels"], index=False)
    return folder / "votes.csv"


def _aggregate(folder: Path) -> timing.Process:
    command = [
        sys.executable,
        "-m",
        "madjax.aggregate",
        folder / "votes.csv",
        "--out",
        folder / "out",
    ]
    return timing.run_process(command, JAX_COMPILATION_CACHE_DIR=str(folder / "compiled"))


if __name__ == "__main__":
    main()
