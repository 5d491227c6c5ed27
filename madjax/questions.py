"""What annotators are asked about each item. A question's kind is decided once, on reading.

Arrays [..., K] hold all questions side by side, in order: a column for each class of a question,
or one for a rating. "None" has no column. Where it is an answer, it has what the classes leave.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

Kind = Literal["single-label", "multi-label", "rating"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SINGLE_LABEL, MULTI_LABEL, RATING = KINDS


class Question(NamedTuple):
    name: str
    kind: Kind
    classes: tuple[Hashable, ...]
    none: bool = False  # of a single-label question: whether "none" is one more answer
    ends: tuple[float, ...] = ()  # of a fitted model's rating: the lowest and highest that it met

    @property
    def width(self) -> int:
        return 1 if self.kind == RATING else len(self.classes)

    def with_classes(self, kept: Iterable[bool]) -> Question:
        return self._replace(classes=tuple(compress(self.classes, kept)))


def spans(questions: Sequence[Question]) -> Iterator[tuple[Question, slice]]:
    """Each question, with its columns."""
    start = 0
    for question in questions:
        yield question, slice(start, start + question.width)
        start += question.width


def columns_of(questions: Sequence[Question], kind: Kind) -> np.ndarray:
    """[K] whether each column is of a question of this kind."""
    widths = [question.width for question in questions]
    return np.repeat([question.kind == kind for question in questions], widths)


def to_json(questions: Sequence[Question]) -> list[dict[str, Any]]:
    return [question._asdict() for question in questions]


def from_json(stored: Sequence[dict[str, Any]]) -> tuple[Question, ...]:
    return tuple(
        Question(**own)._replace(classes=tuple(own["classes"]), ends=tuple(own.get("ends", ())))
        for own in stored
    )


def column_names(questions: Sequence[Question]) -> list[Hashable]:
    """With several questions a class is written QUESTION:CLASS. A rating has its question's."""
    names: list[Hashable] = []
    for question in questions:
        if question.kind == RATING:
            names.append(question.name)
        elif len(questions) == 1:
            names += question.classes
        else:
            names += [f"{question.name}:{name}" for name in question.classes]
    return names
