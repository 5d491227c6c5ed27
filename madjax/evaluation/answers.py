"""A record's answers question by question, and what is known of each score."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from madjax.evaluation.classes import NONE, ClassAnswers
from madjax.evaluation.ratings import RatingAnswers
from madjax.evaluation.record import Record
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL, Kind, Question

type Answers = ClassAnswers | RatingAnswers


class Score(NamedTuple):
    title: str
    least: float = 0.0
    most: float = 1.0
    better: int = 1  # 1 if higher is, -1 if lower is, and 0 if neither


SCORES = {
    "f1_tuned": Score("Speaker-by-class F1"),
    "accuracy": Score("Accuracy"),
    "unweighted_accuracy": Score("Unweighted accuracy"),
    "macro_f1": Score("Macro F1"),
    "micro_f1": Score("Micro F1"),
    "map": Score("Mean average precision"),
    "log_loss": Score("Log loss", most=np.inf, better=-1),
    "r": Score("Pearson's r", least=-1),
    "ccc": Score("Concordance (CCC)", least=-1),
    "rmse": Score("RMSE", most=np.inf, better=-1),
    "coverage": Score("Coverage of 95% intervals", better=0),
}
# The score by which models are ranked, and judged against the baseline.
MAIN_SCORE: dict[Kind, str] = {
    MULTI_LABEL: "f1_tuned",
    SINGLE_LABEL: "unweighted_accuracy",
    RATING: "rmse",
}


def answers_of(record: Record) -> Iterator[Answers]:
    """In the order of the questions."""
    raw, spans = record.scores, (span for _, span in record.class_questions())
    ratings = iter(range(record.ratings.shape[1]))
    for place, question in enumerate(record.asked):
        if question.kind == RATING:
            yield _rating(record, question, place, next(ratings))
        else:
            yield _classes(record, question, place, next(spans), raw)


def checkable(answers: Answers) -> np.ndarray:
    """[N] the items on which a vote can be compared with gold or with another vote."""
    return answers.known & (answers.votes + answers.gold > 1)


def _rating(record: Record, question: Question, place: int, column: int) -> RatingAnswers:
    truth = record.rating_truth[:, column]
    estimate, low, high = record.ratings[:, column].T
    mean, variance = record.rating_votes[:, column].T
    usual = float(record.usual_ratings[column])
    panel = record.gold[:, place], record.votes[:, place], mean, variance
    return RatingAnswers(question, ~np.isnan(truth), truth, estimate, low, high, usual, *panel)


def _classes(
    record: Record, question: Question, place: int, span: slice, raw: np.ndarray
) -> ClassAnswers:
    known = record.answered[:, span.start]
    own = ClassAnswers(
        question=question,
        names=[str(name) for name in question.classes],
        known=known,
        truth=record.truth[:, span],
        said=raw[:, span] > record.thresholds[:, span],
        probabilities=record.probabilities[:, span],
        raw=raw[:, span],
        usual=record.usual_labels[span],
        gold=record.gold[:, place],
        votes=record.votes[:, place],
        ticks=record.ticks[:, span],
    )
    blank = known & ~(own.truth.any(axis=1) & own.said.any(axis=1))
    if not own.single or not (question.none or blank.any()):
        return own
    return own._replace(
        names=[*own.names, NONE],
        truth=_with_rest(own.truth, known),
        said=_with_rest(own.said, known),
        probabilities=_with_rest(own.probabilities, 1),
        usual=_with_rest(own.usual, 1),
        ticks=_with_rest(own.ticks, own.votes),
    )


def _with_rest(values: np.ndarray, whole: np.ndarray | int) -> np.ndarray:
    """Adds a column for what the classes leave."""
    rest = np.maximum(whole - values.sum(axis=-1), 0).astype(values.dtype)
    return np.concatenate([values, rest[..., None]], axis=-1)
