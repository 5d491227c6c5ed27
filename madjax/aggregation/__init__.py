"""From a table of votes to labels, shares and a picture of each annotator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from madjax.aggregation.aggregators import METHODS, check_method, estimate
from madjax.aggregation.class_result import ClassResult
from madjax.aggregation.em import Stopping
from madjax.aggregation.inputs import VoteInput, read_vote_input
from madjax.aggregation.ratings import RatingResult, aggregate_ratings
from madjax.aggregation.result import Aggregation
from madjax.answers.gold import Gold
from madjax.answers.kinds import evident_kind
from madjax.answers.votes import Votes, VoteTable
from madjax.errors import InputError
from madjax.questions import RATING, Kind, column_names, spans
from madjax.tables.reading import Sources

__all__ = [
    "METHODS",
    "Aggregation",
    "Stopping",
    "aggregate",
    "aggregate_questions",
    "aggregate_table",
    "check_method",
    "training_targets",
]


def aggregate(
    frame: Sources,
    method: str = "auto",
    *,
    gold: Sources | pd.Series | None = None,
    min_votes: int | None = None,
    stopping: Stopping | None = None,
    **layout: Any,
) -> Aggregation:
    """Aggregates a frame with the columns `item, annotator, labels` or `task, worker, label`.

    A cell of labels holds joined text, a list, one value, or nothing. A path or a list of paths
    may stand for the frame. `gold` has the item and labels columns, or is a Series of labels by
    item. `layout` takes the command's reading flags, such as `kind` or `annotator_columns`.
    """
    check_method(method, min_votes)
    if isinstance(classes := layout.get("classes"), str):
        raise InputError(f"classes must be a list of labels, not the text {classes!r}")
    if isinstance(gold, pd.Series):
        own = gold.name in str(layout.get("labels")).split(",") or layout.get("question")
        gold = gold.rename_axis("item").to_frame(gold.name if own and gold.name else "labels")
    tables, known, _ = read_vote_input(VoteInput(frame, layout, gold, speaker=None))
    return aggregate_questions(tables, method, gold=known, min_votes=min_votes, stopping=stopping)


def aggregate_questions(
    tables: Sequence[VoteTable],
    method: str = "auto",
    *,
    gold: Sequence[Gold | None],
    min_votes: int | None = None,
    stopping: Stopping | None = None,
) -> Aggregation:
    """`aggregate`, for questions that are already coded onto common ids."""
    questions = tuple(table.question for table in tables)
    names, parts = column_names(questions), []
    for table, known, (question, span) in zip(tables, gold, spans(questions), strict=True):
        if question.kind != RATING:
            table = table._replace(question=question._replace(classes=tuple(names[span])))
        parts.append(
            aggregate_table(table, method, gold=known, min_votes=min_votes, stopping=stopping)
        )
    return Aggregation(questions, tuple(parts))


def aggregate_table(
    table: VoteTable,
    method: str = "auto",
    *,
    gold: Gold | None = None,
    min_votes: int | None = None,
    stopping: Stopping | None = None,
) -> ClassResult | RatingResult:
    """The result on one question."""
    pa.default_memory_pool().release_unused()  # what reading has freed; keeps 10M votes in 2 GB
    if table.question.kind == RATING:
        return aggregate_ratings(table, method, gold, stopping)
    found = estimate(
        table.votes,
        len(table.items),
        table.question.kind,
        method,
        gold=gold,
        min_votes=min_votes,
        stopping=stopping,
    )
    return ClassResult(method, table, gold, found)


def training_targets(
    votes: Votes, num_items: int, method: str, kind: Kind | None = None
) -> np.ndarray:
    """[num_items, K] float32 hard labels from these votes alone; zeros for an item without any."""
    kind = kind or evident_kind(votes.chosen)
    return estimate(votes, num_items, kind, method).chosen.astype(np.float32)
