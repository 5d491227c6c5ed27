"""The results on all of a file's questions, side by side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from madjax.aggregation.class_result import ClassResult
from madjax.aggregation.ratings import RatingResult
from madjax.answers.cells import SEPARATOR
from madjax.questions import RATING, Question


@dataclass(frozen=True, repr=False)
class Aggregation:
    """Each table is computed when first asked for, and is None where no question has one."""

    questions: tuple[Question, ...]
    parts: tuple[ClassResult | RatingResult, ...]  # one for each question

    def __repr__(self) -> str:
        return "\n".join(self.account)

    @property
    def kind(self) -> str:
        """That of all questions, or "mixed"."""
        kinds = {question.kind for question in self.questions}
        return kinds.pop() if len(kinds) == 1 else "mixed"

    @property
    def converged(self) -> bool:
        return all(part.converged for part in self.parts)

    @cached_property
    def labels(self) -> pd.Series | None:
        """By item: its class, or its classes joined by a bar. An item nobody saw has no row."""
        each = [part.labels for part in self.parts if isinstance(part, ClassResult)]
        if len(each) < 2:
            return each[0] if each else None
        table = pd.concat(each, axis="columns", sort=True).fillna("")
        joined = [SEPARATOR.join(filter(None, row)) for row in table.to_numpy()]
        return pd.Series(joined, table.index, name="labels")

    @cached_property
    def probabilities(self) -> pd.DataFrame | None:
        """By item and class: the chance that the label is true."""
        return _beside([p.probabilities for p in self.parts if isinstance(p, ClassResult)])

    @cached_property
    def ratings(self) -> pd.DataFrame | None:
        """By item: each rating question's estimate, and the ends of its 95% interval."""
        return _beside([part.ratings for part in self.parts if isinstance(part, RatingResult)])

    @cached_property
    def shares(self) -> pd.DataFrame | None:
        """By item and class or step: the expected share of all annotators who would choose it."""
        tables = []
        for question, part in zip(self.questions, self.parts, strict=True):
            if part.shares is not None:
                named = question.kind == RATING and len(self.parts) > 1
                tables.append(part.shares.add_prefix(f"{question.name}:") if named else part.shares)
        return _beside(tables)

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """With several questions: votes, quality and flags over all, then `column[QUESTION]`."""
        tables = [part.annotators for part in self.parts]
        if len(tables) == 1:
            return tables[0]
        named = [
            table.rename(columns={c: f"{c}[{question.name}]" for c in table if "[" not in str(c)})
            for table, question in zip(tables, self.questions, strict=True)
        ]
        return pd.concat([_overall(tables), *named], axis="columns")

    @cached_property
    def agreement(self) -> pd.DataFrame:
        return pd.concat([part.agreement for part in self.parts])

    @cached_property
    def review(self) -> pd.DataFrame:
        """Every item, the most worth another vote first; with several questions, once for each."""
        if len(self.parts) == 1:
            return self.parts[0].review
        tables = [part.review.assign(question=part.table.question.name) for part in self.parts]
        # Worth is not comparable between kinds, so the questions' lists are dealt together.
        turn = np.concatenate([np.arange(len(table)) for table in tables])
        return pd.concat(tables).iloc[turn.argsort(kind="stable")]

    @cached_property
    def account(self) -> tuple[str, ...]:
        """What was read and done, in sentences."""
        lines: list[str] = []
        for question, part in zip(self.questions, self.parts, strict=True):
            lines += [f"Question {question.name!r}:"] * (len(self.parts) > 1) + list(part.account)
        return tuple(lines)


def _beside(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    return pd.concat(tables, axis="columns") if tables else None


def _overall(tables: list[pd.DataFrame]) -> pd.DataFrame:
    votes, quality, flags = (
        pd.concat([table.reindex(columns=[name]) for table in tables], axis="columns")
        for name in ("votes", "quality", "flags")
    )
    weights = votes.to_numpy() * quality.notna()
    said = [
        SEPARATOR.join(row).split(SEPARATOR)
        for row in flags.astype(object).fillna("").to_numpy(str)
    ]
    return pd.DataFrame(
        {
            "votes": votes.sum(axis="columns"),
            "quality": (quality * weights).sum(axis="columns") / weights.sum(axis="columns"),
            "flags": [SEPARATOR.join(dict.fromkeys(filter(None, own))) for own in said],
        }
    )
