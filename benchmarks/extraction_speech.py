"""Times whole commands from RAVDESS's audio to a cross-validated score, beside PyTorch."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks import timing
from benchmarks.extraction_torch import STOCK_EVERY, SUMMARIES
from madjax.corpus import store
from madjax.corpus.utterances import read_utterances
from madjax.data_tools.streams import get_extraction_config
from madjax.files import read_json

_ENCODER = get_extraction_config().speech.encoder


class Result(NamedTuple):
    seconds: float
    encoding: float  # of those seconds
    accuracy: float


def compare(source: Path, corpus: Path, turns: int) -> None:
    prepare(source, corpus)
    contenders = {
        "madjax: `extract`, then `train` with `best`": partial(ours, corpus),
        "Fastest PyTorch, then ridge regression": partial(script, "fastest", corpus),
        "Stock transformers, then a grid search (scaled)": partial(script, "stock", corpus),
    }
    results = timing.alternate(contenders, turns)
    check_same_features(corpus)
    own = [result.seconds for result in next(iter(results.values()))]
    timing.print_header("RAVDESS", "Seconds", "For features", "Over madjax's", "Accuracy")
    for name, side in results.items():
        seconds, encoding, accuracy = zip(*side, strict=True)
        cells = f"{median(seconds):.0f}", f"{median(encoding):.0f}"
        timing.print_row(name, *cells, f"{timing.speedup(own, seconds):.2f}", f"{accuracy[0]:.3f}")
    print()


def prepare(source: Path, corpus: Path) -> None:
    corpus.mkdir()
    for name in ("utterances.csv", "annotations.csv", "audio"):
        (corpus / name).symlink_to(source.resolve() / name)


def ours(corpus: Path) -> Result:
    """With an empty compilation cache, as on a user's first run."""
    for made in ("features", "run", "cache"):
        shutil.rmtree(corpus / made, ignore_errors=True)
    madjax = partial(timing.run_process, MADJAX_CACHE=str(corpus / "cache"))
    extract = madjax([sys.executable, "-m", "madjax", "extract", corpus])
    flags = "--config=experiments/best.py", f"--config.data={corpus}", "--config.folds=fold"
    train = madjax([sys.executable, "-m", "madjax", "train", *flags, f"--workdir={corpus / 'run'}"])
    scores = read_json(corpus / "run/metrics.json")["test"]["questions"]["labels"]["folds"]["mean"]
    return Result(extract.seconds + train.seconds, extract.seconds, scores["unweighted_accuracy"])


def script(name: str, corpus: Path) -> Result:
    line = [sys.executable, "-m", "benchmarks.extraction_torch", name, corpus, _ENCODER]
    process = timing.run_process(line)
    encoding, accuracy = json.loads(process.output)
    whole = encoding * (STOCK_EVERY if name == "stock" else 1)
    return Result(process.seconds - encoding + whole, whole, accuracy)


def check_same_features(corpus: Path) -> None:
    items = list(read_utterances(corpus)["item"])
    stored = store.read_items(store.open_stream(corpus / "features/speech"), items)
    for number, summaries in enumerate(np.load(corpus / SUMMARIES)):
        np.testing.assert_allclose(stored.layers(number), summaries.ravel(), rtol=2e-3, atol=5e-3)
