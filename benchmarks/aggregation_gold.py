"""`auto` on public votes with gold. No method sees a set's gold.

`auto` has two constants that are fitted on such sets. For each set they are fitted afresh on the
others, without any that shares its items.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks import aggregation_scores as scores
from madjax.aggregation import aggregate_table, auto
from madjax.aggregation.aggregators import USUAL_STOPPING
from madjax.aggregation.class_result import ClassResult
from madjax.aggregation.diagnostics import Rate, judge_annotators
from madjax.aggregation.problem import count_ticks, pose
from madjax.answers.gold import Gold, code_gold
from madjax.answers.layouts import read_votes
from madjax.answers.votes import VoteTable
from madjax.experiments.affects_measure import places, select
from madjax.tables import read_table

_SINGLE_LABEL = tuple(
    f"sl_{name}"
    for name in (
        "adult",
        "bird",
        "cf",
        "dog",
        "music",
        "product",
        "rte",
        "sp",
        "web",
        "zc_in",
        "zc_us",
    )
)
_MULTI_LABEL = ("snow_affect", "football", "sonyc_coarse", "sonyc_fine")
_SAME_ITEMS = {"sl_zc_us": "sl_zc_in", "sonyc_fine": "sonyc_coarse"}
_LEAST_GOLD = 10  # items of a class, for an annotator's rate on it to be checked


class _Set(NamedTuple):
    table: VoteTable
    gold: Gold


def pooling(folder: Path) -> list[pd.DataFrame]:
    """The constants of `auto`: as shipped, fitted on all sets, and without each set."""
    fitted = {name: _fit_pooling(folder, name) for name in ("", *_SINGLE_LABEL, *_MULTI_LABEL)}
    rows = {"Shipped": auto.POOLING, "All": fitted.pop(""), **fitted}
    return [pd.DataFrame(list(rows.values()), list(rows))]


def single_label(folder: Path) -> list[pd.DataFrame]:
    """Single-label sets: accuracy on each, then mean scores."""
    return _against_peers(folder, "DawidSkene")


def slow_peers(folder: Path) -> list[pd.DataFrame]:
    """The same for slower peers. Means are over the sets on which the peer finished in time."""
    return [table for peer in ("MACE", "GLAD") for table in _against_peers(folder, peer)]


def little_overlap(folder: Path) -> list[pd.DataFrame]:
    """Sets cut to one vote an item, and a second on some: `auto`'s gain over majority vote."""
    rows = {}
    for twice in (0, 0.05, 0.2, 0.5):
        gains = []
        for name in _SINGLE_LABEL:
            table, gold = _load(folder, name)
            table = _first_votes(
                table, 1 + (np.random.default_rng(1).random(len(table.items)) < twice)
            )
            ours, plain = (
                np.array([scores.accuracy(p, gold), scores.macro_f1(scores.likeliest(p), gold)])
                for p in _with_vote_shares(folder, name, table)
            )
            gains.append(ours - plain)
        rows[f"{twice:.0%} twice"] = [*np.mean(gains, 0), *np.min(gains, 0)]
    names = [f"{of}, {how}" for how in ("mean", "worst set") for of in ("Accuracy", "Macro F1")]
    return [pd.DataFrame(rows, names).T]


def multi_label(folder: Path) -> list[pd.DataFrame]:
    """Multi-label sets: macro F1, then log loss for each item and class."""
    f1, loss = {}, {}
    for name in _MULTI_LABEL:
        table, gold = _load(folder, name)
        found = {"auto": _held_out(folder, name, table), "Majority": _plain(table, "vote")}
        chances = {method: result.estimate.probabilities for method, result in found.items()}
        labels = {method: result.estimate.chosen for method, result in found.items()}
        peer = [scores.crowd_kit("DawidSkene", table.votes, 1 * k, 2) for k in table.votes.chosen.T]
        chances["crowd-kit per label"] = np.stack([p[:, 1] for p in peer if p is not None], 1)
        labels["crowd-kit per label"] = chances["crowd-kit per label"] > 0.5
        labels["OR"] = _plain(table, "any").estimate.chosen
        f1[name] = {method: scores.macro_f1(given, gold) for method, given in labels.items()}
        loss[name] = {method: scores.log_loss(p, gold, False) for method, p in chances.items()}
    return [_with_mean(f1), _with_mean(loss)]


def annotators(folder: Path) -> list[pd.DataFrame]:
    """Annotators' sensitivities on each class, against those that gold gives."""
    rows = {}
    for name in _SINGLE_LABEL:
        table, gold = _load(folder, name)
        truth = np.zeros((len(table.items), len(table.classes)), bool)
        truth[gold.item] = gold.chosen
        due, votes, count = truth[table.votes.item], table.votes, len(table.annotators)
        hits, trials = (count_ticks(votes.annotator, of, count) for of in (due & votes.chosen, due))
        known, checked = Rate(hits, trials, 0 * hits), trials >= _LEAST_GOLD
        if not checked.any():
            continue
        found = _held_out(folder, name, table).annotators
        ours, low, high = (
            found[[f"sensitivity{end}[{k}]" for k in table.classes]].to_numpy()[checked]
            for end in ("", "_low", "_high")
        )
        true, least, most = (values[checked] for values in (known.value(), *known.interval()))
        # Newcombe's interval for the difference of two rates.
        room = np.where(
            ours > true, np.hypot(ours - low, most - true), np.hypot(high - ours, true - least)
        )
        rows[name] = {
            "Agrees with gold": (np.abs(ours - true) <= room).mean(),
            "Holds gold's rate": ((low <= true) & (true <= high)).mean(),
            "Width": (high - low).mean(),
            "Ours minus gold's": (ours - true).mean(),
            **_quality(found, table, gold),
        }
    return [_with_mean(rows)]


def replay(folder: Path) -> list[pd.DataFrame]:
    """The share of wrong labels: with all votes, with three, and with a fourth where advised."""
    rows = {}
    for name in _SINGLE_LABEL:
        table, gold = _load(folder, name)
        size, whole = len(table.items), _held_out(folder, name, table)
        rows[name] = {
            "All votes, estimated": whole.outlook.wrong / size,
            "All votes, found": 1 - scores.accuracy(whole.estimate.probabilities, gold),
        }
        if np.mean(np.bincount(table.votes.item) > 3) < 0.9:
            continue
        three = _held_out(folder, name, _first_votes(table, np.full(size, 3)))
        advised = table.items.isin(three.review.index[: three.outlook.doubtful])
        four = _held_out(folder, name, _first_votes(table, 3 + advised))
        before, after = (scores.accuracy(r.estimate.probabilities, gold) for r in (three, four))
        rows[name] |= {
            "Three, estimated": three.outlook.wrong / size,
            "Three, found": 1 - before,
            "Items advised": advised.mean(),
            "Fall, estimated": (three.outlook.wrong - three.outlook.wrong_after) / size,
            "Fall, found": after - before,
        }
    return [_with_mean(rows)]


def _quality(found: pd.DataFrame, table: VoteTable, gold: Gold) -> dict[str, float]:
    """Against the quality that annotators have on the items with gold, where those are enough."""
    truth, known = (
        np.zeros((len(table.items), len(table.classes))),
        np.zeros(len(table.items), bool),
    )
    truth[gold.item], known[gold.item] = gold.chosen, True
    record = judge_annotators(table.votes, truth, known, len(found), exclusive=True)
    found = found.assign(true=record.quality)[record.sensitivity.trials.sum(1) >= 2 * _LEAST_GOLD]
    poor = found["flags"].str.contains("constant|random|contrary")
    return {
        "Quality, ours minus gold's": (found["quality"] - found["true"]).mean(),
        "Gold's quality, flagged": found["true"][poor].mean(),
        "Gold's quality, others": found["true"][~poor].mean(),
    }


def _against_peers(folder: Path, peer: str) -> list[pd.DataFrame]:
    rows = {}
    for name in _SINGLE_LABEL:
        table, gold = _load(folder, name)
        label, count = table.votes.chosen.argmax(1), len(table.classes)
        if (theirs := scores.crowd_kit(peer, table.votes, label, count)) is not None:
            found = [*_with_vote_shares(folder, name, table), theirs]
            for method, chances in zip(("auto", "Majority", peer), found, strict=True):
                rows[name, method] = scores.single_label_scores(chances, gold)
    if not rows:
        return []
    by_set = pd.DataFrame(rows).T
    means = by_set.groupby(level=1, sort=False).mean()
    totals = by_set.groupby(level=1, sort=False).sum()
    means["Above .99"] = totals["Above .99"] / totals["Items"]
    means["Of those, wrong"] = totals["Of those, wrong"] / totals["Above .99"]
    del means["Items"]
    return [by_set["Accuracy"].unstack(sort=False), means]


@cache
def _load(folder: Path, name: str) -> _Set:
    rows = read_table(folder / name / "gold.csv", ["item", "labels"])
    return _Set(*code_gold(rows, name, read_votes(folder / name / "annotations.csv")))


@cache
def _evidence(folder: Path, name: str) -> tuple[auto.Evidence, Gold]:
    """For the items with gold."""
    table, gold = _load(folder, name)
    unknown = Gold(gold.item[:0], gold.chosen[:0])
    problem, items, classes = pose(table.votes, unknown, name in _SINGLE_LABEL)
    found, rows = (
        auto.gather_evidence(problem, USUAL_STOPPING["auto"])[0],
        items.searchsorted(gold.item),
    )
    model, count, misleading = (term[rows].astype(float) for term in found[:3])
    known = Gold(np.arange(len(rows)), gold.chosen[:, classes])
    return auto.Evidence(model, count, misleading, found.exclusive), known


@cache
def _fit_pooling(folder: Path, without: str) -> auto.Pooling:
    """By Brier's score, which a set with a few wrong gold labels cannot sway."""
    sets = [
        _evidence(folder, name)
        for name in (*_SINGLE_LABEL, *_MULTI_LABEL)
        if _SAME_ITEMS.get(name, name) != _SAME_ITEMS.get(without, without)
    ]

    def loss(constants: np.ndarray) -> float:
        weights = auto.Pooling(*constants)
        return sum(scores.brier(auto.pool(e, weights), gold, e.exclusive) for e, gold in sets)

    bounds = [(0, None)] * len(auto.POOLING)
    return auto.Pooling(*minimize(loss, [0.5, 0.5], bounds=bounds).x.tolist())


def _held_out(folder: Path, name: str, table: VoteTable) -> ClassResult:
    with patch.object(auto, "POOLING", _fit_pooling(folder, name)):
        return _plain(table, "auto")


def _plain(table: VoteTable, method: str) -> ClassResult:
    result = aggregate_table(table, method)
    assert isinstance(result, ClassResult)
    return result


def _with_vote_shares(folder: Path, name: str, table: VoteTable) -> list[np.ndarray]:
    results = _held_out(folder, name, table), _plain(table, "vote")
    return [result.estimate.probabilities for result in results]


def _first_votes(table: VoteTable, most: np.ndarray) -> VoteTable:
    """Up to `most` [N] of each item's votes, in one seeded order."""
    place = places(table.votes, 0, fresh_order=True)
    return table._replace(votes=select(table.votes, place < most[table.votes.item]))


def _with_mean(rows: dict[str, dict[str, float]]) -> pd.DataFrame:
    table = pd.DataFrame(rows).T
    table.loc["Mean"] = table.mean()
    return table
