"""Asks a fitted learner about items."""

import numpy as np

from madjax.errors import InputError
from madjax.evaluation.decisions import Decided, decide
from madjax.learners.contract import Learner, Model, Scores, Utterances
from madjax.questions import RATING, Question
from madjax.runs.model_file import Trained


def ask(learner: Learner, trained: Trained, utterances: Utterances, items: np.ndarray) -> Decided:
    scores = checked_scores(learner, trained.model, trained.questions, utterances, items)
    none = np.zeros((len(items), len(utterances.streams), len(utterances.streams)))
    attention = none if scores.attention is None else scores.attention
    decided = decide(trained.questions, trained.calibration, *scores[:3], attention)
    rule, values = trained.share_rule, scores.values
    if rule is None and scores.shares is not None:
        rule, values = trained.calibration, scores.shares
    if rule is None:
        return decided
    return decided._replace(
        shares=decide(trained.questions, rule, values, None, None, attention).estimates
    )


def checked_scores(
    learner: Learner,
    model: Model,
    questions: tuple[Question, ...],
    utterances: Utterances,
    items: np.ndarray,
) -> Scores:
    scores = learner.predict(model, questions, utterances, items)
    shape = len(items), sum(question.width for question in questions)
    if not isinstance(scores, Scores) or np.shape(scores.values) != shape:
        raise InputError(f"the learner's predict must give Scores with values of the shape {shape}")
    if scores.shares is not None and np.shape(scores.shares) != shape:
        raise InputError(f"the learner's predict must give shares of the shape {shape}, or none")
    if not np.isfinite(np.asarray(scores.values)).all():
        raise InputError(
            "the model's scores are not finite; if it diverged, lower the learning rate"
        )
    if learner.calibrated and scores.deviations is None and RATING in (q.kind for q in questions):
        raise InputError("a calibrated learner's predict must give deviations for ratings")
    return scores
