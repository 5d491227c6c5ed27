"""Prints each target for accuracy beside what is measured. Needs the extra [peers].

python -m benchmarks.aggregation DATA
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from madjax.aggregation import aggregate_table
from madjax.answers.gold import Gold, code_gold
from madjax.answers.layouts import read_votes
from madjax.answers.votes import VoteTable
from madjax.experiments import affects_measure as measure
from madjax.tables import read_table

_SINGLE_LABEL = ("rte", "bird", "dog", "web", "product", "cf", "zc_in", "sp", "adult")
_MULTI_LABEL = ("snow_affect", "football", "sonyc_coarse", "sonyc_fine")
_MANY_VOTES = ("duan_apple", "duan_apple_ekman", "ct_openrel_cf")
_SHARE_TARGETS = (0.87, 0.91, 0.955)
_GROUPINGS = 10

Row = tuple[str, str, str, bool | None]  # what, measured, target, whether it is met


def main() -> None:
    parts = {
        "paper": paper_models,
        "shares": shares,
        "unseen": unseen_annotators,
        "single": single_label,
        "multi": multi_label,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds votes/")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    flags = parser.parse_args()
    print("| Measure | Measured | Target | Met |\n| --- | --- | --- | --- |")
    for name in flags.only:
        for what, measured, target, met in parts[name](flags.data / "votes"):
            verdict = "" if met is None else "yes" if met else "no"
            print(f"| {what} | {measured} | {target} | {verdict} |", flush=True)


def paper_models(folder: Path) -> Iterator[Row]:
    for model, printed in measure.PAPER_TABLE_4.items():
        found = _table_4(folder, measure.MODELS[model], fresh_order=False)
        slack = 0.05 if "AD-DS" in model else 0.04
        met = bool((np.abs(found - printed) <= slack).all())
        yield f"Table 4, {model}", _list(found), f"within {slack} of {_list(printed)}", met


def shares(folder: Path) -> Iterator[Row]:
    found = _table_4(folder, "auto", fresh_order=True)
    for size, cosine, target in zip(measure.GROUP_SIZES, found, _SHARE_TARGETS, strict=True):
        yield f"Table 4, `auto`, groups of {size}", f"{cosine:.4f}", f"{target}", cosine >= target


def unseen_annotators(folder: Path) -> Iterator[Row]:
    """Scores every estimate against the votes after an item's first six, where those tick any."""
    entries = [("auto", 3), *(("vote", size) for size in (3, 5, 6))]
    for name in _MANY_VOTES:
        table = read_votes(folder / name / "annotations.csv")
        votes, num_items, draws = table.votes, len(table.items), []
        for seed in range(2 * _GROUPINGS):
            place = measure.places(votes, seed, fresh_order=True)
            unseen = measure.scores(measure.select(votes, place >= 6), num_items, "vote")
            estimates = (
                measure.scores(measure.select(votes, place < size), num_items, method)
                for method, size in entries
            )
            draws.append([measure.cosines(e, unseen)[unseen.any(1)].mean() for e in estimates])
        auto, *plain = np.mean(draws, 0)
        measured = f"{auto:.3f} (vote share from 3 and 5: {_list(plain[:2])})"
        yield f"Shares from 3 votes, {name}", measured, f"{plain[2]:.3f}", auto >= plain[2]


def single_label(folder: Path) -> Iterator[Row]:
    table = []
    for name in _SINGLE_LABEL:
        votes, gold = _with_gold(folder / f"sl_{name}")
        ours = (
            aggregate_table(votes, method).estimate.probabilities for method in ("auto", "vote")
        )
        peer = _crowd_kit(votes, votes.votes.chosen.argmax(1), len(votes.classes))
        auto, majority, theirs = (_accuracy(scores, gold) for scores in (*ours, peer))
        table.append((auto, majority, theirs))
        measured = f"{auto:.3f} (majority {majority:.3f}, crowd-kit {theirs:.3f})"
        yield f"Accuracy, sl_{name}", measured, f"{majority - 0.01:.3f}", auto >= majority - 0.01
    auto, majority, theirs = np.mean(table, 0)
    measured = f"{auto:.4f} (majority {majority:.3f}, crowd-kit {theirs:.3f})"
    yield "Mean accuracy", measured, "0.862", auto >= 0.862


def multi_label(folder: Path) -> Iterator[Row]:
    form = "{:.3f} (majority {:.3f}, OR {:.3f}, crowd-kit per label {:.3f})"
    table = []
    for name in _MULTI_LABEL:
        votes, gold = _with_gold(folder / name)
        auto, majority, union = (
            aggregate_table(votes, m).estimate for m in ("auto", "vote", "any")
        )
        peer = np.stack([_crowd_kit(votes, 1 * said, 2)[:, 1] for said in votes.votes.chosen.T], 1)
        labels = (auto.chosen, majority.chosen, union.chosen, peer > 0.5)
        table.append([_macro_f1(chosen, gold) for chosen in labels])
        yield f"Macro F1, {name}", form.format(*table[-1]), "", None
    means = np.mean(table, 0)
    yield "Mean macro F1", form.format(*means), "0.65", means[0] >= 0.65


def _table_4(folder: Path, method: str, fresh_order: bool) -> np.ndarray:
    votes = read_votes(folder / "duan_apple" / "annotations.csv").votes
    orders = [measure.places(votes, seed, fresh_order) for seed in range(_GROUPINGS)]
    return np.array(
        [
            np.mean([measure.accuracy(votes, method, size, place) for place in orders])
            for size in measure.GROUP_SIZES
        ]
    )


def _with_gold(folder: Path) -> tuple[VoteTable, Gold]:
    """Gold is for scoring; no method sees it."""
    rows = read_table(folder / "gold.csv", ["item", "labels"])
    return code_gold(rows, str(folder), read_votes(folder / "annotations.csv"))


def _crowd_kit(table: VoteTable, label: np.ndarray, num_labels: int) -> np.ndarray:
    frame = pd.DataFrame(
        {"task": table.votes.item, "worker": table.votes.annotator, "label": label}
    )
    posterior = DawidSkene().fit_predict_proba(frame).sort_index()
    return posterior.reindex(columns=range(num_labels), fill_value=0).to_numpy()


def _accuracy(scores: np.ndarray, gold: Gold) -> float:
    """Tied classes share the credit."""
    best = scores[gold.item] == scores[gold.item].max(1, keepdims=True)
    return float(((best & gold.chosen).sum(1) / best.sum(1)).mean())


def _macro_f1(chosen: np.ndarray, gold: Gold) -> float:
    """Over the classes that gold has."""
    present = gold.chosen.any(0)
    said, true = chosen[gold.item][:, present], gold.chosen[:, present]
    return float(np.mean(2 * (said & true).sum(0) / (said.sum(0) + true.sum(0))))


def _list(values: np.ndarray | tuple[float, ...] | list[float]) -> str:
    return " / ".join(f"{value:.3f}" for value in values)


if __name__ == "__main__":
    main()
