"""Scores `best` on RAVDESS and speechocean762, beside kernel ridge regression on the same features.

python -m benchmarks.accuracy_speech DATA [--only=NAME] [--features=FOLDER] [--encoder=NAME]
"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score, euclidean_distances, mean_squared_error
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks import timing
from benchmarks.accuracy import train_best
from madjax.corpus.features import read_features
from madjax.corpus.utterances import read_utterances
from madjax.data_tools.extract import encode
from madjax.files import read_json

_SCALES = ["accuracy", "fluency", "prosody"]
_WIDTHS, _PENALTIES = (0.1, 0.3, 1), (0.01, 0.03, 0.1, 0.3, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=list(_CORPORA))
    parser.add_argument("--features", type=Path, help="that corpus's features; default: extract")
    parser.add_argument("--encoder", help="default: extract's")
    flags = parser.parse_args()
    if flags.features and not flags.only:
        parser.error("--features needs --only")
    timing.print_header("Benchmark", "`best`", "Kernel ridge")
    for name in [flags.only] if flags.only else _CORPORA:
        with TemporaryDirectory() as folder:
            corpus = Path(folder, name)
            prepare(flags.data / name, corpus, flags.features, flags.encoder)
            _CORPORA[name](corpus)


def prepare(source: Path, corpus: Path, features: Path | None, encoder: str | None) -> None:
    corpus.mkdir()
    for table in source.glob("*.csv"):
        shutil.copyfile(table, corpus / table.name)
    (corpus / "audio").symlink_to(source.resolve() / "audio")
    if features:
        (corpus / "features").symlink_to(features.resolve())
    else:
        overrides = {"speech.encoder": encoder} if encoder else {}
        encode(corpus, read_utterances(corpus), "speech", None, overrides)


def ravdess(corpus: Path) -> None:
    ours = scored(corpus, "folds", folds="fold")["questions"]["labels"]["folds"]["mean"]
    table, values = read_layers(corpus)
    labels = pd.read_csv(corpus / "annotations.csv", index_col="item")["labels"][table["item"]]
    targets = pd.get_dummies(labels).to_numpy(float)

    def recall(truth: np.ndarray, guess: np.ndarray) -> float:
        return balanced_accuracy_score(truth.argmax(axis=1), guess.argmax(axis=1))

    theirs = [
        recall(targets[test], tuned_peer(values, targets, table["speaker"], test, recall))
        for test in (table["fold"].to_numpy() == fold for fold in table["fold"].unique())
    ]
    figures = ours["unweighted_accuracy"], np.mean(theirs)
    timing.print_row("RAVDESS, unweighted accuracy", *(f"{x:.3f}" for x in figures))


def speechocean762(corpus: Path) -> None:
    classes = scored(corpus, "classes", speaker_column="group", targets="any")
    timing.print_row("speechocean762, speaker-by-class F1", f"{classes['f1_tuned']:.3f}", "")

    shutil.copyfile(corpus / "scores.csv", corpus / "annotations.csv")
    (corpus / "layout.toml").write_text(f'labels = "{",".join(_SCALES)}"\nkind = "rating"\n')
    ours = scored(corpus, "ratings", split_column="official_split", eval_targets="median")
    table, values = read_layers(corpus)
    votes = pd.read_csv(corpus / "scores.csv", dtype={"item": str}).groupby("item")[_SCALES]
    # The peer learns the experts' mean, which has less noise than their median.
    mean, median = (x.loc[table["item"]].to_numpy() for x in (votes.mean(), votes.median()))
    test = table["official_split"].to_numpy() == "test"
    theirs = tuned_peer(values, mean, table["speaker"], test, lambda *x: -mean_squared_error(*x))
    for scale, guess, truth in zip(_SCALES, theirs.T, median[test].T, strict=True):
        figures = ours["questions"][scale]["r"], np.corrcoef(guess, truth)[0, 1]
        timing.print_row(f"speechocean762, {scale}, r", *(f"{x:.3f}" for x in figures))


def scored(corpus: Path, name: str, **settings: str) -> dict[str, Any]:
    return read_json(train_best(corpus, name, **settings) / "metrics.json")["test"]


def read_layers(corpus: Path) -> tuple[pd.DataFrame, np.ndarray]:
    table = read_utterances(corpus)
    stream = read_features(corpus, ["speech"], table)["speech"].frames
    return table, np.array([stream.layers(item) for item in range(len(table))], np.float32)


def tuned_peer(
    values: np.ndarray,
    targets: np.ndarray,
    speakers: pd.Series,
    test: np.ndarray,
    score: Callable[[np.ndarray, np.ndarray], float],
) -> np.ndarray:
    """Its predictions. Cross-validation over the training speakers picks its width and penalty."""
    x = StandardScaler().fit(values[~test]).transform(values).clip(-3, 3)
    distance = euclidean_distances(x, x[~test], squared=True) / (2 * x.shape[1])
    centre = targets[~test].mean(axis=0)
    known, folds = (
        targets[~test] - centre,
        list(GroupKFold().split(x[~test], None, speakers[~test])),
    )
    candidates = [
        (KernelRidge(penalty, kernel="precomputed"), kernel)
        for kernel in (np.exp(-width * distance) for width in _WIDTHS)
        for penalty in _PENALTIES
    ]
    held_out = (cross_val_predict(m, kernel[~test], known, cv=folds) for m, kernel in candidates)
    model, kernel = candidates[np.argmax([score(known + centre, y + centre) for y in held_out])]
    return model.fit(kernel[~test], known).predict(kernel[test]) + centre


_CORPORA = {"ravdess": ravdess, "speechocean762": speechocean762}

if __name__ == "__main__":
    main()
