"""A run's report.html: its scores on held-out items, its worst errors, and what to doubt."""

from pathlib import PurePath
from typing import Any

import pandas as pd

from madjax.errors import counted
from madjax.evaluation.answers import SCORES, Answers, answers_of
from madjax.evaluation.classes import ClassAnswers
from madjax.evaluation.record import Record
from madjax.pages.run import plots, tables
from madjax.pages.run.doubts import doubts
from madjax.pages.run.mistakes import worst_errors
from madjax.pages.templates import templates_of

_IN_DETAIL = 8  # questions


def render_run(
    test: Record, metrics: dict[str, Any], config: dict[str, Any], utterances: pd.DataFrame
) -> str:
    """The page's HTML. `utterances` has a row for each item of `test`."""
    environment = templates_of(__name__)
    environment.filters["counted"] = counted
    sections = []
    for place, answers in enumerate(answers_of(test)):
        name = answers.question.name
        scores = metrics["test"]["questions"][name]
        section = {
            "name": name,
            "scores": scores,
            "learned": metrics["targets"][name],
            "scored": metrics["eval_targets"][name],
            "headline": tables.headline(scores),
            "detailed": place < _IN_DETAIL and scores["items"] > 0,
        }
        if section["detailed"]:
            section |= _details(answers, scores, utterances)
        sections.append(section)
    return environment.get_template("run.html").render(
        config=config,
        corpus=PurePath(config["data"]).name if config["data"] else "the simulated corpus",
        streams=test.streams.tolist(),
        folds=len(set(test.fold.tolist())) * test.cross_validated,
        metrics=metrics,
        doubts=doubts(metrics),
        sections=sections,
        titles={name: score.title for name, score in SCORES.items()},
    )


def _details(answers: Answers, scores: dict[str, Any], utterances: pd.DataFrame) -> dict[str, Any]:
    if isinstance(answers, ClassAnswers):
        drawn = [plots.reliability(answers)]
    else:
        drawn = [plots.estimates(answers), plots.interval_coverage(answers)]
    return {
        "classes": tables.by_class(scores),
        "confusion": tables.confusion(scores),
        "speakers": tables.by_speaker(scores),
        "folds": tables.by_fold(scores),
        "plots": drawn,
        "errors": worst_errors(answers, utterances),
    }
