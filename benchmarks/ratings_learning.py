"""Scores `best` on ratings, beside ridge regression and an SVR on the same features.

python -m benchmarks.ratings_learning DATA [--speech=FEATURES]
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVR

from benchmarks import timing
from benchmarks.ratings import score
from madjax.corpus.reading import Reading, read_corpus
from madjax.experiments import best
from madjax.runs.trainer import train

_PENALTIES, _WIDTHS, _COSTS = 10 ** np.arange(-2, 2, 0.5), (0.1, 0.3, 1, 3), (0.3, 1, 3, 10)
_FOLDS = KFold(5, shuffle=True, random_state=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--speech", type=Path, help="speechocean762's features; default: extract")
    parser.add_argument("--only", choices=("hazumi", "speech"))
    flags = parser.parse_args()
    timing.print_header(
        "Test items", "Ridge, r", "SVR, r", "`best`, r", "RMSE", "Intervals that hold"
    )
    with TemporaryDirectory() as name:
        if flags.only != "speech":
            corpus, source = Path(name, "hazumi"), flags.data / "upstream" / "hazumi1902"
            run_tool("convert", "hazumi", source, corpus, "--kind=rating")
            compare("Hazumi1902", corpus, Reading(), rivals=True)
        if flags.only != "hazumi":
            corpus = speech_corpus(
                flags.data / "speechocean762", flags.speech, Path(name, "speech")
            )
            how = Reading(speaker_column="group", split_column="official_split")
            compare("speechocean762", corpus, how, rivals=False)


def speech_corpus(source: Path, features: Path | None, folder: Path) -> Path:
    folder.mkdir()
    shutil.copyfile(source / "utterances.csv", folder / "utterances.csv")
    shutil.copyfile(source / "scores.csv", folder / "annotations.csv")
    (folder / "layout.toml").write_text('labels = "accuracy,fluency,prosody"\nkind = "rating"\n')
    (folder / "audio").symlink_to(source.resolve() / "audio")
    if features:
        (folder / "features").symlink_to(features.resolve())
    else:
        run_tool("extract", folder, "--streams=speech")
    return folder


def compare(title: str, folder: Path, how: Reading, rivals: bool) -> None:
    """Every learner has the train and val items, and is scored against the panel's plain mean."""
    config = best.get_config()
    config.data, config.speaker_column = str(folder), how.speaker_column
    config.split_column = how.split_column
    run = train(config, folder.with_suffix(".run"))
    found = pd.read_csv(run / "held_out" / "ratings.csv", dtype={"item": str}, index_col="item")

    corpus = read_corpus(folder, how)
    test, items = corpus.split.part == "test", pd.Index(corpus.items)
    for question, votes in zip(corpus.questions, corpus.votes, strict=True):
        mean = np.bincount(votes.item, votes.chosen[:, 0]) / np.bincount(votes.item)
        own = found.loc[items[test], [question.name + end for end in ("", "_low", "_high")]]
        error, held = score(own, pd.Series(mean[test], own.index))
        theirs = []
        if rivals:
            streams = [feature.frames for feature in corpus.features.values()]
            values = np.hstack([[s.item(n).mean(0) for n in range(len(items))] for s in streams])
            theirs = tuned_rivals(values.astype(float), mean[~test], test)
        r = [f"{np.corrcoef(guess, mean[test])[0, 1]:.3f}" for guess in (*theirs, own.iloc[:, 0])]
        cells = *[""] * (3 - len(r)), *r, f"{error:.3f}", f"{held:.1%}"
        timing.print_row(f"{title}, {question.name}", *cells)


def tuned_rivals(values: np.ndarray, target: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    """Ridge's and the SVR's predictions. Cross-validation picks their scaling and settings."""
    ridges, machines = [], []
    for scaler in StandardScaler(), QuantileTransformer(output_distribution="normal"):
        x = scaler.fit(values[~test]).transform(values).clip(-3, 3)
        x = (x - x[~test].mean(0)) / np.sqrt(x[~test].var(0).sum())
        linear, distance = x @ x[~test].T, cdist(x, x[~test], "sqeuclidean")
        ridges += [(KernelRidge(10 * alpha, kernel="precomputed"), linear) for alpha in _PENALTIES]
        for kernel in (np.exp(-width * distance) for width in _WIDTHS):
            machines += [(SVR(kernel="precomputed", C=cost), kernel) for cost in _COSTS]
    target, predictions = target - target.mean(), []
    for candidates in ridges, machines:
        fits = [cross_val_score(m, k[~test], target, cv=_FOLDS).mean() for m, k in candidates]
        model, kernel = candidates[np.argmax(fits)]
        predictions.append(model.fit(kernel[~test], target).predict(kernel[test]))
    return predictions


def run_tool(tool: str, *words: object) -> None:
    command = [sys.executable, "-m", f"madjax.data_tools.{tool}", *map(str, words)]
    subprocess.run(command, check=True, stdout=sys.stderr)


if __name__ == "__main__":
    main()
