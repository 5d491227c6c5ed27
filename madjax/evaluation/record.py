"""What a run keeps of its evaluation, so that reports need neither the corpus nor the model."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from madjax.evaluation.calibration import fit_calibration, sigmoid
from madjax.evaluation.decisions import decide
from madjax.questions import (
    MULTI_LABEL,
    RATING,
    Kind,
    Question,
    columns_of,
    from_json,
    spans,
    to_json,
)

RECORD = "evaluation.npz"
_BY_QUESTION = ("aggregators", "gold", "votes")
_BY_CLASS = (
    *("classes", "ticks", "answered", "truth", "logits", "thresholds", "probabilities"),
    *("bias_logits", "usual_labels", "training_positives", "pair_labels"),
)
_BY_RATING = ("rating_votes", "rating_truth", "ratings", "usual_ratings")


class Record(NamedTuple):
    """N counts the scored val and test items, Q the questions, K their classes, R the rating
    questions, and V the (annotator, speaker) pairs in training. Under cross-validation every item
    is a test item, and training stands for all items.
    """

    questions: np.ndarray  # [] JSON
    aggregators: np.ndarray  # [Q] that made the truth from the votes
    classes: np.ndarray  # [K] names
    speakers: np.ndarray  # names
    annotators: np.ndarray  # names
    streams: np.ndarray  # [S] names
    items: np.ndarray  # [N] ids
    split: np.ndarray  # [N] "val" or "test"
    fold: np.ndarray  # [N] names; empty without cross-validation
    speaker: np.ndarray  # [N] index into `speakers`
    person: np.ndarray  # [N] a code for who speaks; `speakers` may be groups of people
    familiar: np.ndarray  # [N] bool: whether the item's model had met that person
    gold: np.ndarray  # [N, Q] bool: whether the truth is gold
    votes: np.ndarray  # [N, Q] how many there are
    ticks: np.ndarray  # [N, K] how many chose each class
    rating_votes: np.ndarray  # [N, R, 2] their mean and variance
    answered: np.ndarray  # [N, K] bool: whether the truth is known
    truth: np.ndarray  # [N, K] bool
    logits: np.ndarray  # [N, K] raw; for a single-label class, its lead over the best other
    thresholds: np.ndarray  # [N, K] on the sigmoid of the logits
    probabilities: np.ndarray  # [N, K] calibrated
    rating_truth: np.ndarray  # [N, R]; NaN where it is not known
    ratings: np.ndarray  # [N, R, 3] the estimate, and the ends of its 95% interval
    bias_logits: np.ndarray  # [N, K], or [0, K] without a bias model
    attention: np.ndarray  # [N, S, S] summed over the query stream's tokens
    usual_labels: np.ndarray  # [K] the share of training items with each class
    usual_ratings: np.ndarray  # [R] the mean in training
    training_positives: np.ndarray  # [speakers, K]
    pairs: np.ndarray  # [V, 2] annotator and speaker
    pair_votes: np.ndarray  # [V] how often the annotator judged the speaker
    pair_labels: np.ndarray  # [V, K] how often they chose each class

    @property
    def asked(self) -> tuple[Question, ...]:
        return from_json(json.loads(self.questions.item()))

    @property
    def scores(self) -> np.ndarray:
        """[N, K] to compare with thresholds. An entry with no known truth counts as a true no."""
        return np.where(self.answered, sigmoid(self.logits), 0)

    @property
    def cross_validated(self) -> bool:
        return bool((self.fold != "").any())

    def class_questions(self) -> Iterator[tuple[Question, slice]]:
        return spans([question for question in self.asked if question.kind != RATING])

    def part(self, name: str) -> Record:
        return self.rows(self.split == name)

    def of_kind(self, kind: Kind) -> Record:
        """Of the questions of one kind alone."""
        questions = self.asked
        own, rated = columns_of(questions, kind), columns_of(questions, RATING)
        kept = np.array([question.kind == kind for question in questions]), own[~rated], own[rated]
        fields = {
            name: np.compress(which, getattr(self, name), min(getattr(self, name).ndim - 1, 1))
            for which, names in zip(kept, (_BY_QUESTION, _BY_CLASS, _BY_RATING), strict=True)
            for name in names
        }
        described = describe_questions([own for own in questions if own.kind == kind])
        return self._replace(**fields, questions=described)

    def rows(self, which: np.ndarray) -> Record:
        """Of these items alone."""
        by_item = [*self._fields[self._fields.index("items") : self._fields.index("bias_logits")]]
        by_item += ["attention"] + ["bias_logits"] * bool(len(self.bias_logits))
        return self._replace(**{name: getattr(self, name)[which] for name in by_item})


def describe_questions(questions: Sequence[Question]) -> np.ndarray:
    return np.array(json.dumps(to_json(questions)))


def stored_record(arrays: dict[str, np.ndarray]) -> Record:
    """Formats 1 and 2 had one multi-label question, and kept no votes on the scored items.

    Format 1 also lacks its calibration.
    """
    if "questions" in arrays:
        return Record(**arrays)
    logits, count = arrays["logits"], len(arrays["items"])
    question = Question("labels", MULTI_LABEL, tuple(arrays["classes"].tolist()))
    record = Record(
        **{"probabilities": logits}
        | arrays
        | {"thresholds": np.broadcast_to(arrays.get("thresholds", 0.5), logits.shape)},
        questions=describe_questions([question]),
        aggregators=np.array([""]),
        fold=np.full(count, ""),
        person=arrays["speaker"],
        familiar=np.isin(arrays["speaker"], arrays["pairs"][:, 1]),
        gold=np.zeros((count, 1), bool),
        votes=np.zeros((count, 1), int),
        ticks=np.zeros(logits.shape, int),
        rating_votes=np.zeros((count, 0, 2)),
        usual_labels=np.full(logits.shape[1], np.nan),
        usual_ratings=np.zeros(0),
        answered=np.ones(logits.shape, bool),
        rating_truth=np.zeros((count, 0)),
        ratings=np.zeros((count, 0, 3)),
    )
    return record if "thresholds" in arrays else with_logits(record, logits)


def with_logits(record: Record, logits: np.ndarray) -> Record:
    """The record of another model of the same items, calibrated and tuned on val."""
    val, questions = record.split == "val", [question for question, _ in record.class_questions()]
    truth = np.where(record.answered, record.truth, np.nan)
    rule = fit_calibration(questions, logits[val], truth[val])
    decided = decide(questions, rule, logits, None, None, record.attention)
    return record._replace(
        logits=decided.logits, probabilities=decided.estimates, thresholds=decided.thresholds
    )
