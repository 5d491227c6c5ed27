"""What annotators are asked about each item. A question's kind is decided once, on reading.

Arrays [..., K] hold all questions side by side, in order: a column for each class of a question,
or one for a rating. "None" has no column. Where it is an answer, it has what the classes leave.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

Kind: TypeAlias = Literal["single-label", "multi-label", "rating"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SINGLE_LABEL, MULTI_LABEL, RATING = KINDS


class Question(NamedTuple):
    name: str
    kind: Kind
    classes: tuple[Hashable, ...]
    none: bool = False  # of a single-label question: whether "none" is one more answer

    @property
    def width(self) -> int:
        return 1 if self.kind == RATING else len(self.classes)


def spans(questions: Sequence[Question]) -> Iterator[tuple[Question, slice]]:
    """Each question, with its columns."""
    start = 0
    for question in questions:
        yield question, slice(start, start + question.width)
        start += question.width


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
