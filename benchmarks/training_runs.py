"""Times `train` and `predict` as commands, from process start to exit."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import training_corpora as corpora
from benchmarks.timing import Process, alternate, print_header, print_row, run_process, speedup


def compare(shapes: list[str], best: str, turns: int, folder: Path) -> None:
    """At the paper's size and schedule, with the compilation cache warm, and empty for predict."""
    print_header("Lengths", "Command", "Seconds", "PyTorch's", "Times faster")
    for shape in shapes:
        _compare_on(shape, best, turns, folder)


def _compare_on(shape: str, best: str, turns: int, folder: Path) -> None:
    corpus, run = corpora.write(folder / shape, corpora.SHAPES[shape]), folder / "run"
    _train(corpus, run, "--config.epochs=1")

    def script(job: str) -> Process:
        return _python("benchmarks.training_script", best, job, corpus, folder / "peer")

    def predict(cache: Path) -> Process:
        flags = run, corpus, f"--out={folder / 'labels'}"
        return _python("madjax.predict", *flags, MADJAX_CACHE=str(cache))

    def predict_cold() -> Process:
        shutil.rmtree(folder / "empty", ignore_errors=True)
        return predict(folder / "empty")

    def report(job: str, commands: dict[str, Callable[[], Process]], turns: int) -> None:
        results = alternate(commands | {"peer": partial(script, job)}, turns)
        times = {name: [process.seconds for process in side] for name, side in results.items()}
        for name in commands:
            ours, peer = times[name], times["peer"]
            cells = f"{median(ours):.1f}", f"{median(peer):.1f}", f"{speedup(ours, peer):.2f}"
            print_row(shape, name, *cells)

    report("train", {"train": partial(_train, corpus, run)}, turns)
    warm = partial(predict, corpus / "cache")
    report("predict", {"predict": warm, "predict, cache empty": predict_cold}, turns + 1)


def growth(folder: Path) -> None:
    """One epoch with an empty compilation cache, at the paper's size and four times it."""
    print_header("Utterances", "Features, GB", "Seconds", "Peak memory, GB", "Programs compiled")
    for times in (1, 4):
        corpus = corpora.write(folder / f"{times} times", corpora.SHAPES["log-normal"], times)
        process = _train(corpus, folder / "run", "--config.epochs=1")
        print_row(
            f"{times * sum(corpora.SIZES.values()):,}",
            f"{sum(path.stat().st_size for path in corpus.glob('features/*/*')) / 1e9:.1f}",
            f"{process.seconds:.0f}",
            f"{process.peak_gb:.2f}",
            len(list(corpus.glob("cache/compiled/*-cache"))),
        )
        shutil.rmtree(corpus)


def _train(corpus: Path, run: Path, *flags: str) -> Process:
    shutil.rmtree(run, ignore_errors=True)
    flags = "--config=experiments/erm.py", f"--config.data={corpus}", f"--workdir={run}", *flags
    return _python("madjax.train", *flags, MADJAX_CACHE=str(corpus / "cache"))


def _python(module: str, *arguments: object, **environment: str) -> Process:
    return run_process([sys.executable, "-m", module, *arguments], **environment)
