"""Scores what `best` and `aggregate --features` make of votes with features, beside peers.

python -m benchmarks.accuracy DATA [--only=PART] [--text=FEATURES]
"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import accuracy_peers as peers
from benchmarks import timing
from benchmarks.ratings_learning import run_tool
from madjax.aggregation import aggregate
from madjax.corpus.reading import read_corpus
from madjax.corpus.writing import write_corpus
from madjax.evaluation.metrics import sum_by_group
from madjax.experiments import best
from madjax.files import read_json
from madjax.runs.trainer import train
from madjax.runs.with_features import aggregate_corpus

_PARTS = ("music", "replay", "shares", "hazumi")
_BATCH, _BATCHES, _LEVELS = 250, 6, (0.75, 0.80)

# From the votes so far: labels, and the items in the order in which they should get another.
Policy = Callable[[pd.DataFrame], tuple[pd.Series, pd.Index]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=_PARTS, action="append")
    parser.add_argument("--text", type=Path, help="ConvAbuse's features; default: extract")
    parser.add_argument("--seeds", type=int, default=2, help="of the replay and of Hazumi1902")
    flags = parser.parse_args()
    parts = flags.only or _PARTS
    with TemporaryDirectory() as name:
        if {"music", "replay"} & {*parts}:
            music = Music(flags.data / "music", Path(name, "music"))
        if "music" in parts:
            music.compare()
        if "replay" in parts:
            music.replay(flags.seeds)
        if "shares" in parts:
            compare_shares(flags.data / "convabuse", flags.text, Path(name, "convabuse"))
        if "hazumi" in parts:
            hazumi(flags.data / "upstream" / "hazumi1902", Path(name, "hazumi"), flags.seeds)


def train_best(corpus: Path, name: str, **changes: object) -> Path:
    config = best.get_config()
    config.update_from_flattened_dict({"data": str(corpus)} | changes)
    return train(config, corpus.with_suffix(f".{name}"))


class Music:
    def __init__(self, source: Path, corpus: Path) -> None:
        self.corpus, self.votes = corpus, pd.read_csv(source / "annotations.csv")
        self.gold = pd.read_csv(source / "gold.csv", index_col="item")["labels"]
        listed = pd.read_csv(source / "utterances.csv")
        with np.load(source / "features.npz") as stored:
            frames = {item: stored[item].reshape(1, -1) for item in listed["item"]}
        write_corpus(corpus, listed, self.votes, {"audio": frames}, "the set's own")
        shutil.copyfile(source / "gold.csv", corpus / "gold.csv")
        self.part = listed.set_index("item")["annotmix_split"].sort_index()
        values = np.vstack([frames[item] for item in self.part.index])
        scaled = StandardScaler().fit(values[self.part == "train"]).transform(values)
        self.train, self.test = scaled[self.part == "train"], scaled[self.part != "train"]
        majority = peers.by_crowd_kit(self.votes)["Majority vote"]
        self.classifier = peers.tuned_for_probabilities(self.train, majority)

    def accuracy(self, labels: pd.Series) -> float:
        return float((labels == self.gold[labels.index]).mean())

    def compare(self) -> None:
        timing.print_header("`music`", "Training labels", "Test, 200 clips", "All 300")
        theirs = peers.by_crowd_kit(self.votes)
        theirs["CROWDLAB"] = peers.by_cleanlab(self.votes, self.train, self.classifier)[0]
        theirs["Gold"] = self.gold[theirs["CROWDLAB"].index]
        for name, labels in theirs.items():
            said = peers.tuned_svm(self.train, labels).predict(self.test)
            found = pd.Series(said, self.part.index[self.part != "train"])
            self._print(f"{name}, then an SVM", labels, found)
        for joint, result in (False, aggregate(self.votes)), (True, aggregate_corpus(self.corpus)):
            run = train_best(self.corpus, f"joint{joint}", **{"learner.joint": joint})
            found = pd.read_csv(run / "held_out" / "labels.csv", index_col="item")["labels"]
            assert result.labels is not None
            self._print("With features" if joint else "`auto`, then MAD-GP", result.labels, found)

    def _print(self, name: str, labels: pd.Series, predicted: pd.Series) -> None:
        scored = labels, predicted[self.part[predicted.index] == "test"], predicted
        timing.print_row(name, *(f"{self.accuracy(own):.3f}" for own in scored))

    def replay(self, seeds: int) -> None:
        """Each clip starts with one of its votes, and a batch gives the first clips one more."""
        rng = np.random.default_rng(0)

        def ours(votes: pd.DataFrame) -> tuple[pd.Series, pd.Index]:
            votes.to_csv(self.corpus / "annotations.csv", index=False)
            result = aggregate_corpus(self.corpus)
            assert result.labels is not None
            return result.labels, result.review.index

        def at_random(votes: pd.DataFrame) -> tuple[pd.Series, pd.Index]:
            labels, order = ours(votes)
            return labels, order[rng.permutation(len(order))]

        def theirs(votes: pd.DataFrame) -> tuple[pd.Series, pd.Index]:
            return peers.by_cleanlab(votes, self.train, self.classifier)

        policies: dict[str, Policy] = {
            "`review.csv`": ours,
            "Random order": at_random,
            "ActiveLab's order": lambda votes: (ours(votes)[0], theirs(votes)[1]),
            "ActiveLab, with CROWDLAB's labels": theirs,
        }
        counts = len(self.train) + _BATCH * np.arange(_BATCHES + 1)
        timing.print_header("Votes", *map(str, counts), *(f"To reach {x:.2f}" for x in _LEVELS))
        for name, policy in policies.items():
            curve = np.mean([self._replayed(policy, seed) for seed in range(seeds)], axis=0)
            needed = np.interp(_LEVELS, np.maximum.accumulate(curve), counts, right=np.inf)
            cells = (f"{count:,.0f}" if np.isfinite(count) else "More" for count in needed)
            timing.print_row(name, *(f"{x:.3f}" for x in curve), *cells)

    def _replayed(self, policy: Policy, seed: int) -> list[float]:
        waiting = self.votes.sample(frac=1, random_state=seed)
        taken, curve = waiting.drop_duplicates("item"), []
        for _ in range(_BATCHES + 1):
            labels, order = policy(taken)
            curve.append(self.accuracy(labels))
            offered = waiting.drop(taken.index).drop_duplicates("item")
            first = order.get_indexer(pd.Index(offered["item"])).argsort()[:_BATCH]
            taken = pd.concat([taken, offered.iloc[first]])
        return curve


def compare_shares(source: Path, features: Path | None, folder: Path) -> None:
    """On the seeded split, which keeps conversations whole. Both learn from train and val."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    if features:
        (folder / "features").symlink_to(features.resolve())
    else:
        run_tool("extract", folder)
    corpus = read_corpus(folder)
    (votes,), (feature,), count = corpus.votes, corpus.features.values(), len(corpus.items)
    shares = sum_by_group(votes.chosen, votes.item, count) / np.bincount(votes.item)[:, None]
    test, talks = corpus.split.part == "test", corpus.utterances["conversation"].to_numpy()[:count]
    frames = feature.frames
    choices = [np.array([frames.item(item).mean(axis=0) for item in range(count)])]
    if frames.layer_widths:
        choices.append(np.hstack([choices[0], [frames.layers(item) for item in range(count)]]))
    for place, values in enumerate(choices):
        # Principal components only save time. Each choice gets the first one's total variance.
        scaler = make_pipeline(StandardScaler(), PCA(min(values.shape[1], 512), random_state=0))
        share = choices[0].shape[1] / values.shape[1]
        choices[place] = scaler.fit(values[~test]).transform(values) * share**0.5
    theirs = [peers.logistic_shares(choices, own, talks, test) for own in shares.T]
    ours = pd.read_csv(train_best(folder, "run") / "held_out" / "shares.csv", index_col="item")
    rows = {
        "The training items' mean": shares[~test].mean(axis=0),
        "Logistic regression": np.column_stack(theirs),
        "`best`": ours.loc[np.array(corpus.items)[test]].to_numpy(),
    }
    timing.print_header("ConvAbuse", "Cross-entropy of shares")
    for name, expected in rows.items():
        timing.print_row(name, f"{peers.cross_entropy(shares[test], expected):.4f}")


def hazumi(source: Path, folder: Path, seeds: int) -> None:
    run_tool("convert", "hazumi", source, folder)
    runs = [
        train_best(folder, f"run{seed}", targets="any", streams="speech,video", seed=seed)
        for seed in range(seeds)
    ]
    scores = [read_json(run / "metrics.json")["test"]["f1_tuned"] for run in runs]
    timing.print_header("Hazumi1902, OR targets", "Speaker-by-class F1")
    timing.print_row("`best`", f"{timing.spread(scores):.3f}")


if __name__ == "__main__":
    main()
