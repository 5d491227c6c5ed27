"""The scores in metrics.json, which docs/scores.md describes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from madjax.evaluation.answers import SCORES, Answers, answers_of, checkable
from madjax.evaluation.bootstrap import Resamples, as_observed, resample
from madjax.evaluation.metrics import (
    calibration_error,
    defined_mean,
    frequency_groups,
    members,
    summarise,
)
from madjax.evaluation.record import Record
from madjax.questions import MULTI_LABEL

_RESAMPLES = 200  # which give an interval's width to about 5%


def score(record: Record) -> dict[str, Any]:
    """The run's metrics on test, and on val if it has one."""
    parts = [name for name in ("val", "test") if name in record.split]
    return {name: _plain(_score_part(record.part(name))) for name in parts}


def score_classes(record: Record) -> dict[str, Any]:
    """The paper's metric and its controls, over the classes of all questions."""
    groups, known = frequency_groups(record.training_positives), record.answered
    summary = summarise(record.scores, record.thresholds, record.truth, record.speaker, groups)
    return summary | {"ece": calibration_error(record.probabilities[known], record.truth[known])}


def scores_on(
    answers: Answers, tallies: np.ndarray, speaker: np.ndarray, items: np.ndarray
) -> dict[str, float]:
    return _observed(answers.scores(tallies, as_observed(speaker, items)))


def fold_scores(answers: Answers, tallies: np.ndarray, record: Record) -> dict[str, Any]:
    """Each fold's scores, with their mean and standard deviation over the folds that have them."""
    each = {}
    for fold, items in members(record.fold).items():
        if len(items := items[answers.known[items]]):
            own = scores_on(answers, tallies, record.speaker, items) | answers.model_scores(items)
            each[fold] = {"items": len(items)} | own
    spread: dict[str, dict[str, float]] = {"mean": {}, "sd": {}}
    for name in (name for name in next(iter(each.values()), {}) if name != "items"):
        values = np.array([own[name] for own in each.values() if not np.isnan(own[name])])
        spread["mean"][name] = float(defined_mean(values))
        spread["sd"][name] = values.std(ddof=1) if len(values) > 1 else np.nan
    return spread | {"each": each}


def _score_part(record: Record) -> dict[str, Any]:
    """A score of several single-label or rating questions is their mean."""
    resamples = resample(record, _RESAMPLES)
    each = {own.question.name: _question(own, record, resamples) for own in answers_of(record)}
    summary: dict[str, Any] = {"items": len(record.items)}
    if len(record.classes):
        summary |= score_classes(record)
    others = [own for own in each.values() if own["kind"] != MULTI_LABEL]
    for name in SCORES:
        if values := [own[name] for own in others if name in own]:
            summary[name] = defined_mean(np.array(values))
    return summary | {"resampled": resamples.unit, "questions": each}


def _question(answers: Answers, record: Record, resamples: Resamples) -> dict[str, Any]:
    known, checked = np.flatnonzero(answers.known), checkable(answers)
    tallies, (guess, guessed) = answers.tallies(), answers.baseline()
    controls = {"baseline": guessed, "annotators": answers.annotators(checked)}
    ours, theirs = (answers.scores(own, resamples) for own in (tallies, guessed))
    intervals = {
        name: np.clip(resamples.interval(values), SCORES[name].least, SCORES[name].most)
        for name, values in ours.items()
    }
    gains = {name: resamples.interval(ours[name] - theirs[name]) for name in ours}
    people = scores_on(answers, controls["annotators"], record.speaker, np.flatnonzero(checked))
    return {
        "kind": answers.question.kind,
        "items": len(known),
        "gold_items": answers.gold.sum(),
        **_observed(ours),
        **answers.model_scores(known),
        "intervals": intervals,
        "baseline": {"answer": guess} | _observed(theirs) | {"gain_intervals": gains},
        "annotators": {"items": checked.sum()} | people,
        **({"folds": fold_scores(answers, tallies, record)} if record.cross_validated else {}),
        **answers.details(tallies, controls),
        "speakers": _speakers(answers, tallies, record, known),
    }


def _speakers(
    answers: Answers, tallies: np.ndarray, record: Record, known: np.ndarray
) -> dict[str, Any]:
    groups = members(record.speaker[known])
    sums = np.zeros((len(groups), *tallies.shape[1:]))
    for row, own in zip(sums, groups.values(), strict=True):
        row += tallies[known[own]].sum(axis=0)
    columns = answers.speaker_scores(sums)
    return {
        record.speakers[who]: {"items": len(own)} | {name: x[row] for name, x in columns.items()}
        for row, (who, own) in enumerate(groups.items())
    }


def _observed(scores: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {name: values[0] for name, values in scores.items()}


def _plain(value: Any) -> Any:
    """As JSON holds it. A score that nothing defines is None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return None if np.isnan(value).any() else [float(end) for end in value]
    return None if isinstance(value, float) and np.isnan(value) else value
