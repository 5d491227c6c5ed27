"""The page's tables, from a question's entry in metrics.json. Long ones are cut to what fits."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from madjax.evaluation.answers import MAIN_SCORE, SCORES
from madjax.pages.run.plots import Axis, Plot, against_size, axis
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL

_ALL_ROWS, _SOME_ROWS, _FOLDS, _ANSWERS = 32, 8, 12, 20
_ENOUGH = 10  # items, for a low score to be more than chance
_HEADS = {name: score.title for name, score in SCORES.items()} | {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f1_tuned": "F1 by speaker and class",
    "unweighted_accuracy": "Unweighted",
    "map": "mAP",
    "r": "r",
    "ccc": "CCC",
    "coverage": "Coverage",
}
_OF_SPEAKERS = {
    MULTI_LABEL: ["precision", "recall", "f1"],
    SINGLE_LABEL: ["accuracy", "precision", "recall", "f1"],
    RATING: ["r", "ccc", "coverage", "rmse"],
}

Entry = dict[str, Any]


class Strip(NamedTuple):
    """A score and what it is read against, on one line."""

    scale: Axis
    value: float | None
    baseline: float | None = None
    annotators: float | None = None
    interval: Sequence[float] | None = None
    folds: Sequence[float] = ()


class Listing(NamedTuple):
    """Scores by class, speaker or fold. The strip draws the last column."""

    noun: str
    heads: list[str]
    rows: list[tuple[str, int, list[float | None], Strip]]
    total: int
    overview: Plot | None  # of all, where only some have a row


class Confusion(NamedTuple):
    rows: list[tuple[str, list[tuple[int, float]]]]  # each count, and its share of the row
    columns: list[str]
    total: int


def headline(scores: Entry) -> dict[str, Strip]:
    strips, folds = {}, scores.get("folds", {"each": {}})["each"].values()
    for name in (name for name in SCORES if name in scores):
        marks = scores[name], scores["baseline"].get(name), scores["annotators"].get(name)
        interval, each = scores["intervals"].get(name), _defined(own[name] for own in folds)
        scale = _scale(name, [*marks, *(interval or ()), *each])
        strips[name] = Strip(scale, *marks, interval, sorted({round(x, 3) for x in each}))
    return strips


def by_class(scores: Entry) -> Listing | None:
    classes = {n: own for n, own in scores.get("classes", {}).items() if own["f1"] is not None}
    if scores["kind"] == SINGLE_LABEL:  # The commonest class scores 0 on every other.
        classes = {name: own | {"f1_baseline": None} for name, own in classes.items()}
    return _listing("class", classes, ["precision", "recall", "f1"]) if classes else None


def by_speaker(scores: Entry) -> Listing | None:
    speakers = scores["speakers"]
    keys = _OF_SPEAKERS[scores["kind"]]
    return _listing("speaker", speakers, keys) if len(speakers) > 1 else None


def by_fold(scores: Entry) -> Listing | None:
    """Many folds show as dots alone."""
    folds, main = scores.get("folds", {"each": {}})["each"], MAIN_SCORE[scores["kind"]]
    if not 0 < len(folds) <= _FOLDS:
        return None
    listing = _listing("fold", folds, [*(n for n in scores["intervals"] if n != main), main])
    return listing._replace(rows=sorted(listing.rows, key=lambda row: (len(row[0]), row[0])))


def confusion(scores: Entry) -> Confusion | None:
    """Of the commonest answers, with one more column for all the others."""
    counts, classes = scores.get("confusion"), scores.get("classes", {})
    if counts is None:
        return None
    used = [name for name in counts if classes[name]["f1"] is not None]
    commonest = sorted(used, key=lambda name: -classes[name]["items"])[:_ANSWERS]
    shown, rows = [name for name in used if name in commonest], []
    for name in shown:
        cells, whole = [counts[name].get(said, 0) for said in shown], classes[name]["items"]
        cells += [whole - sum(cells)] * (len(shown) < len(used))
        rows.append((name, [(count, count / max(whole, 1)) for count in cells]))
    return Confusion(rows, shown + ["(others)"] * (len(shown) < len(used)), len(used))


def _listing(noun: str, entries: dict[str, Entry], keys: list[str]) -> Listing:
    """From best to worst. Of many, the largest, and the worst that have enough items."""
    main = keys[-1]
    scale = _scale(main, [own[main] for own in entries.values()])
    better = SCORES[main].better if main in SCORES else 1
    scored = {n: (own["items"], own[main]) for n, own in entries.items() if own[main] is not None}
    names = sorted(scored, key=lambda name: -better * scored[name][1])
    names, overview = names + [name for name in entries if name not in scored], None
    if len(entries) > _ALL_ROWS:
        by_size = sorted(scored, key=lambda name: -scored[name][0])
        enough = min([_ENOUGH, *(scored[name][0] for name in by_size[: 2 * _SOME_ROWS])])
        larger = {name for name in scored if scored[name][0] >= enough}
        kept = {*by_size[:_SOME_ROWS], *[name for name in names if name in larger][-_SOME_ROWS:]}
        names = [name for name in names if name in kept]
        if drawn := {name: pair for name, pair in scored.items() if pair[0]}:
            overview = against_size(noun, scale, drawn)
    rows = []
    for name, own in ((name, entries[name]) for name in names):
        strip = Strip(scale, own[main], own.get("f1_baseline"), own.get("f1_annotators"))
        rows.append((name, own["items"], [own[key] for key in keys], strip))
    return Listing(noun, [_HEADS[key] for key in keys], rows, len(entries), overview)


def _scale(name: str, values: Iterable[float | None]) -> Axis:
    bounded = name not in SCORES or np.isfinite(SCORES[name].most)
    return axis(_HEADS[name], [0, *[1] * bool(bounded), *_defined(values)])


def _defined(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]
