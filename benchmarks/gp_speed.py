"""Times MAD-GP: beside GPyTorch, on a busy machine, on large corpora, and in cross-validation.

python -m benchmarks.gp_speed [--data=DATA] [--only=PART]

Every time is that of a whole process. The items are simulated, but for Hazumi1902 in DATA.
"""

import argparse
import json
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

from benchmarks import timing
from madjax.corpus.writing import write_corpus
from madjax.experiments import best

_TEST_ITEMS, _WIDTH = 2000, 128
_EQUAL = 0.005  # in R²
_PATIENCE = 2  # a peer trains for so many times MAD-GP's first run
_PEERS = {2000: ("Exact", "SGPR", "SVGP"), 50_000: ("SGPR", "SVGP")}


def simulated(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Two streams side by side, and a noisy level that depends on what the first one shows."""
    rng = np.random.default_rng(0)
    mixing, causes = rng.normal(0, 8**-0.5, (2, 8, width)), rng.normal(size=(2, count, 8))
    values = np.hstack(list(np.tanh(causes @ mixing) + rng.normal(0, 0.3, (2, count, width))))
    a, b, c, d = causes[0, :, :4].T
    level = a + np.sin(2 * b) + c * d / 2 + rng.normal(0, 0.5, count)
    return values.astype(np.float32), level.astype(np.float32)


def run(module: str, *arguments: object, **environment: str) -> timing.Process:
    return timing.run_process([sys.executable, "-m", module, *arguments], **environment)


def train(corpus: Path, *flags: str) -> timing.Process:
    """Runs on one corpus share compiled programs, and the first finds none."""
    named = f"--config={best.__file__}", f"--config.data={corpus}"
    with TemporaryDirectory() as folder:
        cache = str(corpus.with_suffix(".cache"))
        return run("madjax.train", *named, f"--workdir={folder}", *flags, MADJAX_CACHE=cache)


def beside_peers(folder: Path) -> None:
    timing.print_header("Items", "Model", "R²", "Seconds", "Peak GB")
    for size, peers in _PEERS.items():
        values, answers = simulated(size + _TEST_ITEMS, _WIDTH)
        np.savez(arrays := folder / "arrays.npz", values=values, answers=answers, training=size)
        cache = mkdtemp(dir=folder)
        first, later = (run("benchmarks.gp_call", arrays, MADJAX_CACHE=cache) for _ in range(2))
        score = float(first.output)
        _print_contender(size, "MAD-GP, first run", score, first)
        _print_contender(size, "MAD-GP, later run", score, later)
        for name in peers:
            limits = score - _EQUAL, _PATIENCE * first.seconds
            done = run("benchmarks.gp_peers", arrays, name, *limits)
            reached, looking = json.loads(done.output)
            _print_contender(size, name, reached, done._replace(seconds=done.seconds - looking))


def _print_contender(size: int, name: str, score: float, done: timing.Process) -> None:
    timing.print_row(f"{size:,}", name, f"{score:.3f}", *(f"{x:.1f}" for x in done[:2]))


def conversations(corpus: Path, count: int, width: int) -> Path:
    """Each of 100 speakers has talks of 50 utterances. Two annotators tick two classes."""
    values, level = simulated(count, width)
    rng, place = np.random.default_rng(1), np.arange(count)
    items, talk = [f"{number:06}" for number in place], place // 50
    split = np.where(talk % 20 == 19, "test", "train")
    listed = pd.DataFrame(
        {"item": items, "speaker": talk % 100, "conversation": talk, "split": split}
    )
    seen = np.tile(level, 2) + rng.normal(0, 0.5, 2 * count)
    labels = np.select([seen > 2, seen > 0.5], ["loud|shrill", "loud"], "")
    votes = pd.DataFrame(
        {"item": 2 * items, "annotator": np.repeat(["a", "b"], count), "labels": labels}
    )
    frames = dict(zip(items, values[:, None], strict=True))
    write_corpus(corpus, listed, votes, {"speech": frames}, "simulated")
    return corpus


def at_once(folder: Path) -> None:
    job = partial(train, conversations(folder / "small", 2500, _WIDTH))
    job()
    alone = job().seconds
    with ThreadPoolExecutor(4) as pool:
        together = timing.seconds(lambda: list(pool.map(lambda _: job(), range(4))))
    timing.print_header("One run, s", "Four at once, s", "Ratio")
    timing.print_row(*(f"{x:.1f}" for x in (alone, together, together / alone)))


def large(folder: Path) -> None:
    timing.print_header("Items in conversations", "Seconds, first run", "Peak GB")
    for count in 50_000, 200_000:
        done = train(conversations(folder / str(count), count, 8))
        timing.print_row(f"{count:,}", f"{done.seconds:.0f}", f"{done.peak_gb:.1f}")


def folds(data: Path, folder: Path) -> None:
    corpus = folder / "hazumi"
    run("madjax.data_tools.convert", "hazumi", data / "upstream" / "hazumi1902", corpus)
    listed = pd.read_csv(corpus / "utterances.csv", dtype=str)
    listed["split"] = np.where(listed["speaker"] == listed["speaker"][0], "test", "train")
    listed.to_csv(corpus / "utterances.csv", index=False)
    job = partial(train, corpus, "--config.streams=speech,video")
    first, later, together = job().seconds, job().seconds, job("--config.folds=speaker").seconds
    apart = first + (listed["speaker"].nunique() - 1) * later
    timing.print_header("First run, s", "Later run, s", "A run per speaker, s", "Folds, s", "Ratio")
    timing.print_row(
        *(f"{x:.1f}" for x in (first, later, apart, together)), f"{together / apart:.2f}"
    )


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {
        "peers": beside_peers,
        "at-once": at_once,
        "large": large,
        "folds": lambda folder: folds(flags.data, folder),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public corpora, for folds")
    parser.add_argument("--only", choices=list(parts), action="append")
    flags = parser.parse_args()
    if "folds" in (flags.only or ()) and not flags.data:
        parser.error("--only=folds needs --data")
    print(timing.hardware("jax", "torch", "gpytorch"))
    for name in flags.only or [name for name in parts if flags.data or name != "folds"]:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
