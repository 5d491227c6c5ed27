"""Checks a GPU's or TPU's results against the CPU's, and times both. All data is simulated."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

import jax
import numpy as np

from benchmarks.aggregation_votes import Crowd, simulate
from benchmarks.timing import hardware, print_header, print_row, run_process, seconds
from madjax import hosts
from madjax.aggregation import aggregate
from madjax.corpus.simulate import write_simulated
from madjax.experiments import best, mad_lm
from madjax.files import read_arrays, write_arrays
from madjax.runs.predictor import predict
from madjax.runs.trainer import train

# The mean difference in a probability or rating beyond which a device counts as wrong. Training the
# transformer amplifies rounding, so two of its runs differ about as much as two seeds do.
_LIMITS = {"Train MAD-LM": 0.05, "Predict with the CPU's MAD-LM": 0.002, "Train MAD-GP": 0.002}
_USUAL_LIMIT = 1e-4
_EPOCHS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--steps", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.steps:
        from benchmarks import training_steps

        return training_steps.on_accelerator()
    if flags.measure:
        return _measure(flags.measure)

    print(hardware("jax", "torch"))
    itself = [sys.executable, "-m", "benchmarks.accelerator"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_simulated(folder / "corpus")
        # Each in a process of its own, so that nothing is compiled before its first call.
        run_process([*itself, "--measure", folder / "cpu"], JAX_PLATFORMS="cpu")
        device = run_process([*itself, "--measure", folder / "device"]).output.strip()
        on_cpu, on_device = (read_arrays(folder / own / "results.npz") for own in ("cpu", "device"))
    wrong = _compare(on_cpu, on_device, device)
    if device == "cpu":
        print("\nJAX found no accelerator. `make bench-training` times steps on a CPU.")
    else:
        # JAX would otherwise take most of the memory before PyTorch starts.
        steps = run_process([*itself, "--steps"], XLA_PYTHON_CLIENT_PREALLOCATE="false")
        print("\n" + steps.output)
    if wrong:
        sys.exit(f"error: {device} and the CPU differ in: {', '.join(wrong)}")


def _jobs(folder: Path) -> dict[str, Callable[[], object]]:
    single, ticks = simulate(Crowd(1_000_000, 10)), simulate(Crowd(1_000_000, 8, multi_label=True))
    ticks.columns = ["item", "annotator", "labels"]  # Under these names, an empty cell is a vote.
    corpus, number = folder.parent / "corpus", count()

    def trained(name: str) -> Path:
        config = {"best": best, "mad_lm": mad_lm}[name].get_config()
        config.data = str(corpus)
        if name == "mad_lm":
            config.epochs = _EPOCHS
        return train(config, folder / f"{name}{next(number)}")

    def held_out(run: Path) -> np.ndarray:
        return read_arrays(run / "evaluation.npz")["probabilities"]

    def predicted(name: str) -> object:
        return predict(min(folder.parent.glob(f"cpu/{name}*")), corpus).probabilities

    return {
        "`ds`, 1M votes, 10 classes": lambda: aggregate(single, "ds").probabilities,
        "`auto`, the same votes": lambda: aggregate(single).probabilities,
        "`auto`, 1M votes, 8 labels": lambda: aggregate(ticks).probabilities,
        "`auto`, 1M ratings": lambda: aggregate(single, kind="rating").ratings,
        "Train MAD-GP": lambda: held_out(trained("best")),
        "Predict with the CPU's MAD-GP": lambda: predicted("best"),
        "Train MAD-LM": lambda: held_out(trained("mad_lm")),
        "Predict with the CPU's MAD-LM": lambda: predicted("mad_lm"),
    }


def _measure(folder: Path) -> None:
    hosts.use_all_cores()
    results: dict[str, object] = {}
    for name, job in _jobs(folder).items():
        found: list[np.ndarray] = []
        times = [seconds(lambda: found.append(np.asarray(job()))) for _ in range(2)]  # noqa: B023
        results |= {name: np.stack(found), f"{name}: seconds": np.array(times)}
    write_arrays(folder / "results.npz", results)
    print(jax.devices()[0].device_kind)


def _compare(cpu: dict[str, np.ndarray], device: dict[str, np.ndarray], kind: str) -> list[str]:
    """Prints the table, and returns the jobs whose results differ."""
    times = "first call / warm, s"
    print_header("Job", f"CPU, {times}", f"{kind}, {times}", "Mean difference", "Repeats exactly")
    wrong = []
    for name in (name for name in cpu if not name.endswith(": seconds")):
        difference = np.abs(cpu[name][0] - device[name][0]).mean()
        each = ("{:.2f} / {:.2f}".format(*own[f"{name}: seconds"]) for own in (cpu, device))
        print_row(
            name, *each, f"{difference:.0e}", "yes" if np.array_equal(*device[name]) else "no"
        )
        wrong += [] if difference <= _LIMITS.get(name, _USUAL_LIMIT) else [name]
    return wrong


if __name__ == "__main__":
    main()
