"""What a run keeps of its evaluation, so that reports need neither the corpus nor the model."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from madjax.evaluation.answers import rating_scores, single_label_scores
from madjax.evaluation.calibration import fit_calibration, sigmoid
from madjax.evaluation.decisions import decide
from madjax.evaluation.metrics import calibration_error, frequency_groups, summarise
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL, Question, from_json, spans, to_json

RECORD = "evaluation.npz"


class Record(NamedTuple):
    """N counts the scored val and test items, K the classes, R the rating questions, and V the
    (annotator, speaker) pairs in training. Under cross-validation every item is a test item.
    """

    questions: np.ndarray  # [] JSON
    classes: np.ndarray  # [K] names
    speakers: np.ndarray  # names
    annotators: np.ndarray  # names
    streams: np.ndarray  # [S] names
    items: np.ndarray  # [N] ids
    split: np.ndarray  # [N] "val" or "test"
    fold: np.ndarray  # [N] names; empty without cross-validation
    speaker: np.ndarray  # [N] index into `speakers`
    answered: np.ndarray  # [N, K] bool: whether the truth is known
    truth: np.ndarray  # [N, K] bool
    logits: np.ndarray  # [N, K] raw; for a single-label class, its lead over the best other
    thresholds: np.ndarray  # [N, K] on the sigmoid of the logits
    probabilities: np.ndarray  # [N, K] calibrated
    rating_truth: np.ndarray  # [N, R]; NaN where it is not known
    ratings: np.ndarray  # [N, R, 3] the estimate, and the ends of its 95% interval
    bias_logits: np.ndarray  # [N, K], or [0, K] without a bias model
    attention: np.ndarray  # [N, S, S] summed over the query stream's tokens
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

    def class_questions(self) -> Iterator[tuple[Question, slice]]:
        return spans([question for question in self.asked if question.kind != RATING])

    def rating_questions(self) -> list[Question]:
        return [question for question in self.asked if question.kind == RATING]

    def rows(self, which: np.ndarray) -> "Record":
        """Of these items alone."""
        by_item = [*self._fields[self._fields.index("items") : self._fields.index("bias_logits")]]
        by_item += ["attention"] + ["bias_logits"] * bool(len(self.bias_logits))
        return self._replace(**{name: getattr(self, name)[which] for name in by_item})


def describe_questions(questions: Sequence[Question]) -> np.ndarray:
    return np.array(json.dumps(to_json(questions)))


def stored_record(arrays: dict[str, np.ndarray]) -> Record:
    """Formats 1 and 2 had one multi-label question. Format 1 also lacks its calibration."""
    if "questions" in arrays:
        return Record(**arrays)
    logits, count = arrays["logits"], len(arrays["items"])
    question = Question("labels", MULTI_LABEL, tuple(arrays["classes"].tolist()))
    record = Record(
        **{"probabilities": logits}
        | arrays
        | {"thresholds": np.broadcast_to(arrays.get("thresholds", 0.5), logits.shape)},
        questions=describe_questions([question]),
        fold=np.full(count, ""),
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


def score(record: Record) -> dict[str, Any]:
    """The run's metrics on test, and on val if it has one."""
    parts = [name for name in ("val", "test") if name in record.split]
    return {name: score_items(record.rows(record.split == name)) for name in parts}


def score_items(record: Record) -> dict[str, Any]:
    """One part's entry in metrics.json. A score of several questions is their mean."""
    summary: dict[str, Any] = {"items": len(record.items)}
    if len(record.classes):
        groups = frequency_groups(record.training_positives)
        summary |= summarise(record.scores, record.thresholds, record.truth, record.speaker, groups)
        known = record.answered
        summary["ece"] = calibration_error(record.probabilities[known], record.truth[known])
    said, each = record.scores > record.thresholds, dict[str, dict[str, Any]]()
    for question, span in record.class_questions():
        known = record.answered[:, span.start]
        own = (x[known, span] for x in (record.truth, said, record.probabilities))
        each[question.name] = single_label_scores(*own) if question.kind == SINGLE_LABEL else {}
    for place, question in enumerate(record.rating_questions()):
        known = ~np.isnan(record.rating_truth[:, place])
        each[question.name] = rating_scores(
            record.rating_truth[known, place], record.ratings[known, place]
        )
    for name in dict.fromkeys(name for own in each.values() for name in own):
        values = [own[name] for own in each.values() if own.get(name) is not None]
        summary[name] = float(np.mean(values)) if values else None
    return summary | {"questions": {q.name: {"kind": q.kind} | each[q.name] for q in record.asked}}
