"""Table 2 and the ranking for single-label and rating questions: a block of rows for each."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from madjax.evaluation.answers import MAIN_SCORE, SCORES, Answers, answers_of, checkable
from madjax.evaluation.bootstrap import Resamples, resample
from madjax.evaluation.record import Record
from madjax.evaluation.scoring import fold_scores, scores_on
from madjax.questions import RATING, SINGLE_LABEL, Kind
from madjax.reports.formats import Table
from madjax.reports.measures import (
    Measured,
    bootstrap_words,
    gain,
    mean_and_spread,
    measured,
    over_folds,
    setting,
    shown,
    shown_over_folds,
)
from madjax.reports.rows import Row, baseline, comparable

_HEADS: dict[Kind, dict[str, str]] = {
    SINGLE_LABEL: {
        "accuracy": "Accuracy",
        "unweighted_accuracy": "UA",
        "macro_f1": "Macro F1",
        "log_loss": "Log loss",
    },
    RATING: {"r": "r", "ccc": "CCC", "rmse": "RMSE", "coverage": "Coverage"},
}
_GAINS = {"accuracy", "unweighted_accuracy", "r", "rmse"}  # that are shown; CSV has all
_TERMS: dict[Kind, str] = {
    SINGLE_LABEL: "UA is unweighted accuracy, the mean recall over classes.",
    RATING: "CCC is concordance, and coverage the share of ratings within their 95% intervals.",
}

Line = dict[str, Any]


def question_table(rows: Sequence[Row]) -> Table:
    """All of the rows' questions are of one kind, here and below."""
    rows = comparable(rows)
    base, lines = baseline(rows), []
    test = base.runs[0].record.part("test")
    resamples = resample(test)
    for answers, each in zip(answers_of(test), _by_question(rows, resamples), strict=True):
        block = [
            {"method": row.name, "note": row.missing}
            | (_values(each[row.name], each[base.name]) if row.runs else {})
            for row in rows
        ]
        lines += [{"question": answers.question.name} | x for x in block + _controls(answers, test)]
    caption = (
        f"Scores on {len(test.items):,} held-out items: mean ± standard deviation over seeds. "
        f"Gains are over {base.name}, with 95% paired bootstrap intervals "
        f"{bootstrap_words(resamples)}."
    )
    return _table(lines, test, f"{caption} {_TERMS[test.asked[0].kind]} {setting(rows, base)}")


def question_ranking(rows: Sequence[Row], reference: str = "") -> Table:
    """Margins are those of the row named `reference`, by default each question's best."""
    rows = comparable(rows)
    base, lines = baseline(rows), []
    test = base.runs[0].record.part("test")
    resamples, main = resample(test), MAIN_SCORE[test.asked[0].kind]
    better = SCORES[main].better
    for question, each in zip(test.asked, _by_question(rows, resamples), strict=True):
        ranked = sorted(each.items(), key=lambda pair: -better * pair[1].scores[main].mean())
        leader = each[reference] if reference else ranked[0][1]
        for name, own in ranked:
            ahead, behind = (leader, own)[::better]
            margin = gain(ahead, behind, main, "behind")
            lines.append({"question": question.name, "method": name} | _values(own, own) | margin)
    caption = (
        f"Ranked by {_HEADS[test.asked[0].kind][main]} on {len(test.items):,} held-out items: "
        f"mean ± standard deviation over seeds, and the lead of {reference or 'the best'} with its "
        f"95% paired bootstrap interval {bootstrap_words(resamples)}."
    )
    return _table(lines, test, f"{caption} {_TERMS[test.asked[0].kind]} {setting(rows, base)}")


def _by_question(rows: Sequence[Row], resamples: Resamples) -> Iterator[dict[str, Measured]]:
    """Each question's measures, by the name of the row."""
    trained = [row for row in rows if row.runs]
    each = [list(_measure(row, resamples)) for row in trained]
    for own in zip(*each, strict=True):
        yield dict(zip((row.name for row in trained), own, strict=True))


def _measure(row: Row, resamples: Resamples) -> Iterator[Measured]:
    tests = [run.record.part("test") for run in row.runs]
    for seeds in zip(*map(answers_of, tests), strict=True):
        scores, resampled = [], []
        for answers, test in zip(seeds, tests, strict=True):
            tallies = answers.tallies()
            resampled.append(answers.scores(tallies, resamples))
            own: Line = {name: values[0] for name, values in resampled[-1].items()}
            if test.cross_validated:
                folds = fold_scores(answers, tallies, test)
                own["folds"] = {key: folds[key] for key in ("mean", "sd")}
            scores.append(own | answers.model_scores(np.flatnonzero(answers.known)))
        yield measured(list(row.records), scores, resampled, resamples)


def _values(own: Measured, reference: Measured) -> Line:
    values = {"seeds": float(len(own.seeds))}
    for name in (name for name in SCORES if name in own.scores):
        values |= mean_and_spread(own, name) | over_folds(own, name)
        if name in own.resampled:
            values |= gain(own, reference, name, f"{name}_gain")
    return values


def _controls(answers: Answers, test: Record) -> list[Line]:
    (guess, guessed), checked = answers.baseline(), checkable(answers)
    controls = {
        guess.capitalize(): (guessed, answers.known),
        "One annotator": (answers.annotators(checked), checked),
    }
    return [
        {"method": name, "note": ""} | scores_on(answers, tallies, test.speaker, items.nonzero()[0])
        for name, (tallies, items) in controls.items()
        if items.any()
    ]


def _table(lines: list[Line], test: Record, caption: str) -> Table:
    values, kind = pd.DataFrame(lines), test.asked[0].kind
    if "note" in values:
        values["note"] = values.pop("note")
    cells = pd.DataFrame([_shown(line, kind) for line in values.to_dict("records")])
    cells = cells.loc[:, (cells != "").any()]
    return Table(values, cells if len(test.asked) > 1 else cells.drop(columns="Question"), caption)


def _shown(line: dict[Any, Any], kind: Kind) -> dict[str, str]:
    cells = {"Question": line["question"], "Method": line["method"]}
    for name, head in _HEADS[kind].items():
        cells[head] = shown(line, name)
        if name in _GAINS:
            word = "gain" if SCORES[name].better > 0 else "change"
            cells[f"{head} {word}"] = shown(line, f"{name}_gain", "{:+.3f}")
        if name == MAIN_SCORE[kind]:
            cells["Behind by"] = shown(line, "behind", "{:+.3f}")
            cells |= shown_over_folds(line, name, head)
    return cells | {"Note": line.get("note", "")}
