"""What the benchmarks share: contenders take turns, and ratios come with their spread."""

import json
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from statistics import median
from typing import NamedTuple


class Spread(NamedTuple):
    """`f"{spread:.2f}"` gives "median (least to most)"."""

    median: float
    least: float
    most: float

    def __format__(self, form: str) -> str:
        return f"{self.median:{form}} ({self.least:{form}} to {self.most:{form}})"


class Process(NamedTuple):
    seconds: float  # from start to exit
    peak_gb: float  # resident memory
    output: str


def alternate[Result](
    contenders: Mapping[str, Callable[[], Result]], turns: int
) -> dict[str, list[Result]]:
    """Each contender's results. They take turns, so that a machine's drift falls on all alike."""
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    for _ in range(turns):
        for name, contender in contenders.items():
            results[name].append(contender())
    return results


def seconds(work: Callable[[], object]) -> float:
    """`work` must wait for its own result, since JAX returns before it has computed."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def spread(values: Sequence[float]) -> Spread:
    return Spread(median(values), min(values), max(values))


def speedup(ours: Sequence[float], peer: Sequence[float]) -> Spread:
    """How many times faster we were, turn by turn."""
    return spread([theirs / mine for mine, theirs in zip(ours, peer, strict=True)])


def run_process(command: Sequence[object], **environment: str) -> Process:
    """Runs a command to its end. What it writes to stderr is shown only if it fails."""
    # On Linux a child's peak starts at its parent's, so this file, a small process, is the parent.
    launcher = [sys.executable, "-I", __file__, *map(str, command)]
    done = subprocess.run(launcher, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Process(*json.loads(done.stdout))


def hardware(*packages: str) -> str:
    """The processor, and the versions of Python and of these packages."""
    import cpuinfo

    cpu = cpuinfo.get_cpu_info()
    vectors = [name for name in ("avx512f", "avx2", "asimd") if name in cpu.get("flags", ())]
    processor = ", ".join([cpu.get("brand_raw", platform.machine()), *vectors[:1]])
    versions = "".join(f", {name} {version(name)}" for name in packages)
    return f"{os.cpu_count()} cores ({processor}); Python {platform.python_version()}{versions}"


def print_header(*columns: str) -> None:
    """Starts a Markdown table."""
    print_row(*columns)
    print("|" + "---|" * len(columns))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _launch(command: list[str]) -> None:
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    elapsed = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    print(json.dumps(Process(elapsed, peak / 1e9, output)))


if __name__ == "__main__":
    _launch(sys.argv[1:])
