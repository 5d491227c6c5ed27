"""What a reader of a run's scores should know before trusting them."""

from collections.abc import Iterator
from typing import Any

from madjax.errors import counted, some_of
from madjax.evaluation.answers import MAIN_SCORE, SCORES
from madjax.pages.names import shorten

_RARE, _FEW_SPEAKERS = 10, 5
_MISCALIBRATED, _LEAST_COVERAGE, _LEAST_R, _FLATTERY = 0.1, 0.9, 0.4, 0.1

Doubt = tuple[str, str]  # in a few words, and in full


def doubts(metrics: dict[str, Any]) -> list[Doubt]:
    """Each is said once, with the questions that it holds for."""
    questions = metrics["test"]["questions"]
    found: dict[Doubt, list[str]] = {}
    for name, scores in questions.items():
        for doubt in _of_question(scores):
            found.setdefault(doubt, []).append(shorten(name))
    several = len(questions) > 1
    return list(_of_split(metrics)) + [
        (short + f" for {some_of(names, 3)}" * several, full)
        for (short, full), names in found.items()
    ]


def _of_split(metrics: dict[str, Any]) -> Iterator[Doubt]:
    overlap, items = metrics["overlap"], metrics["test"]["items"]
    for name, own in overlap.items():
        if own and own["met"]:
            yield (
                f"{name.capitalize()} are on both sides of the split",
                f"The model had met {own['met']:,} of {counted(own['test'], name[:-1])} in test, "
                f"with {own['items']:,} of the {items:,} test items. New {name} may score worse.",
            )
    if overlap["speakers"] is None:
        yield (
            "No speakers are named",
            "If one person or source has items in both training and test, these scores flatter.",
        )
    elif overlap["speakers"]["test"] < _FEW_SPEAKERS:
        yield (
            "Few speakers",
            f"The test items are of {counted(overlap['speakers']['test'], 'speaker')}, too few to "
            "say how others would fare.",
        )
    if repeated := metrics["repeated_items"]:
        yield (
            "Repeated items",
            f"Left out of the scores for having the very features of an item that the model had "
            f"met: {some_of(map(shorten, repeated))}. Near copies would not be found.",
        )


def _of_question(scores: dict[str, Any]) -> Iterator[Doubt]:
    main, baseline = MAIN_SCORE[scores["kind"]], scores["baseline"]
    if scores[main] is None:
        yield "Nothing to score", "No test item has a label."
        return
    if main == "f1_tuned" and baseline[main] > baseline["macro_f1"] + _FLATTERY:
        yield (
            "Speaker-by-class F1 misleads here",
            f"It leaves out the classes that a speaker lacks, which lifts always yes from "
            f"{baseline['macro_f1']:.3f} to {baseline[main]:.3f}. Read macro F1, or set "
            "config.speaker_column to a column of larger groups.",
        )
        main = "macro_f1"
    for name in (name for name in dict.fromkeys((main, "accuracy")) if name in scores):
        gains, better = baseline["gain_intervals"][name] or [0], SCORES[name].better
        if min(better * end for end in gains) <= 0:
            ahead = better * (scores[name] - baseline[name]) > 1e-9
            yield (
                f"{'Not clearly' if ahead else 'No'} better than {baseline['answer']}",
                f"{SCORES[name].title} is {scores[name]:.3f}, against {baseline[name]:.3f} without "
                f"any input{', and the 95% interval of the difference includes 0' * ahead}.",
            )
            break
    yield from _of_classes(scores.get("classes", {}))
    if (scores.get("calibration_error") or 0) > _MISCALIBRATED:
        yield (
            "Poor calibration",
            f"Probabilities are off by {scores['calibration_error']:.2f} on average.",
        )
    if scores.get("coverage", 1) < _LEAST_COVERAGE:
        yield (
            "Narrow intervals",
            f"Only {scores['coverage']:.0%} of the 95% intervals hold the rating.",
        )
    yield from _of_labels(scores, main)


def _of_labels(scores: dict[str, Any], main: str) -> Iterator[Doubt]:
    people, baseline = scores["annotators"], scores["baseline"]
    if scores["gold_items"] == scores["items"]:
        return
    if not people["items"]:
        yield (
            "Unchecked labels",
            "No test item has two votes, so nothing shows how far annotators agree.",
        )
        return
    # A sound rater's RMSE is often above the mean's, so ratings are judged by their correlation.
    name, least = ("r", _LEAST_R) if "r" in people else (main, baseline[main])
    if people[name] is not None and people[name] < least:
        guess = f", and {least:.3f} for {baseline['answer']}" * (name == main)
        yield (
            "Annotators agree little",
            f"{SCORES[name].title} is {people[name]:.3f} for one annotator against the others"
            f"{guess}. Another panel may give other labels.",
        )


def _of_classes(classes: dict[str, dict[str, Any]]) -> Iterator[Doubt]:
    if rare := [shorten(name) for name, own in classes.items() if own["items"] < _RARE]:
        yield (
            "Classes too rare to score",
            f"Fewer than {_RARE} test items have {some_of(rare)}. The scores of such a class are "
            "mostly chance, and count as much as any other in means over classes.",
        )
    common = {name: own for name, own in classes.items() if own["items"] >= _RARE}
    if missed := [shorten(name) for name, own in common.items() if not own["recall"]]:
        yield "Classes never found", f"The model finds no test item of {some_of(missed)}."
