"""The held-out items on which the model was most surely wrong."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.evaluation.answers import Answers
from madjax.evaluation.classes import ClassAnswers
from madjax.evaluation.ratings import RatingAnswers
from madjax.pages.names import shorten

_ERRORS = 15


class Errors(NamedTuple):
    heads: list[str]
    rows: list[list[str]]


def worst_errors(answers: Answers, utterances: pd.DataFrame) -> Errors:
    """With whichever of their speakers, recordings, times and texts the corpus has."""
    if isinstance(answers, ClassAnswers):
        items, verdicts = _wrong_classes(answers)
    else:
        items, verdicts = _far_ratings(answers)
    names = ["item", "speaker", "audio", "video", "start", "end", "text"]
    own = utterances.iloc[items].reindex(columns=names, fill_value="").fillna("").to_dict("list")
    times = zip(own["start"], own["end"], strict=True)
    columns = {
        "Item": own["item"],
        "Speaker": own["speaker"],
        **{
            head: [row[place] for row in verdicts]
            for place, head in enumerate(("Label", "Model", "Votes"))
        },
        "Recording": [
            audio or video for audio, video in zip(own["audio"], own["video"], strict=True)
        ],
        "Time": [f"{start} to {end}" if start and end else start or end for start, end in times],
        "Text": own["text"],
    }
    filled = {head: cells for head, cells in columns.items() if any(cells)}
    return Errors(list(filled), [list(row) for row in zip(*filled.values(), strict=True)])


def _worst(error: np.ndarray) -> np.ndarray:
    return np.argsort(-error, kind="stable")[: min(_ERRORS, int((error > 0).sum()))]


def _wrong_classes(answers: ClassAnswers) -> tuple[np.ndarray, list[tuple[str, str, str]]]:
    """By how sure the model was. An item counts once, by its worst label."""
    wrong = (answers.said != answers.truth) & answers.known[:, None]
    if answers.single:
        wrong &= answers.said
    error = np.where(wrong, 1 + np.abs(answers.truth - answers.probabilities), 0)
    items, verdicts = _worst(error.max(axis=1)), []
    for item, own in zip(items, error[items].argmax(axis=1), strict=True):
        true = answers.truth[item].argmax() if answers.single else own
        label, model = shorten(answers.names[true]), shorten(answers.names[own])
        votes, ticks = answers.votes[item], answers.ticks[item, true]
        chance = answers.probabilities[item, own]
        if not answers.truth[item, true]:
            label, ticks = f"not {label}", votes - ticks
        if not answers.said[item, own]:
            model, chance = f"not {model}", 1 - chance
        panel = f"{ticks} of {votes}" if votes + answers.gold[item] > 1 else ""
        verdicts.append((label, f"{model} ({chance:.2f})", panel))
    return items, verdicts


def _far_ratings(answers: RatingAnswers) -> tuple[np.ndarray, list[tuple[str, str, str]]]:
    items = _worst(np.nan_to_num(np.abs(answers.truth - answers.estimate)))
    spread = float(answers.truth[answers.known].std()) or 1.0
    form = f"{{:z,.{max(1 - int(np.floor(np.log10(spread))), 0)}f}}".format
    return items, [
        (
            form(answers.truth[i]),
            f"{form(answers.estimate[i])} ({form(answers.low[i])} to {form(answers.high[i])})",
            f"{answers.votes[i]}, SD {form(answers.vote_variance[i] ** 0.5)}"
            * bool(answers.votes[i] > 1),
        )
        for i in items
    ]
