"""From a table of votes to labels, shares and a picture of each annotator."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from madjax.aggregation.aggregators import METHODS, check_method, estimate
from madjax.aggregation.em import Stopping
from madjax.aggregation.result import Aggregation
from madjax.answers.gold import Gold, code_gold
from madjax.answers.labels import SEPARATOR
from madjax.answers.votes import COLUMNS, Votes, VoteTable, code_votes
from madjax.errors import InputError, some_of
from madjax.tables import column_key

__all__ = [
    "METHODS",
    "Aggregation",
    "Stopping",
    "aggregate",
    "aggregate_table",
    "check_method",
    "training_targets",
]

_CROWD_KIT_COLUMNS = {"item": "task", "annotator": "worker", "labels": "label"}


def aggregate(
    frame: pd.DataFrame,
    method: str = "auto",
    *,
    gold: pd.DataFrame | pd.Series | None = None,
    classes: Sequence[Hashable] | None = None,
    separator: str = SEPARATOR,
    repeats: str = "distinct",
    min_votes: int | None = None,
    stopping: Stopping | None = None,
) -> Aggregation:
    """Aggregates a frame with the columns `item, annotator, labels` or `task, worker, label`.

    A cell of labels holds joined text, a list, one value, or nothing for "chose none". `gold` has
    the item and labels columns, or is a Series of labels by item.
    """
    check_method(method, min_votes)
    if isinstance(classes, str):
        raise InputError(f"classes must be a list of labels, not the text {classes!r}")
    rows = _columns(frame, COLUMNS, "frame")
    table = code_votes(rows, "frame", separator=separator, classes=classes, repeats=repeats)
    known = None
    if gold is not None:
        if isinstance(gold, pd.Series):
            gold = gold.rename("labels").rename_axis("item").reset_index()
        rows = _columns(gold, ("item", "labels"), "gold")
        table, known = code_gold(rows, "gold", table, separator=separator, classes=classes)
    return aggregate_table(table, method, gold=known, min_votes=min_votes, stopping=stopping)


def aggregate_table(
    table: VoteTable,
    method: str = "auto",
    *,
    gold: Gold | None = None,
    min_votes: int | None = None,
    stopping: Stopping | None = None,
) -> Aggregation:
    """`aggregate`, for votes that are already coded."""
    pa.default_memory_pool().release_unused()  # what reading and coding have freed
    found = estimate(
        table.votes, len(table.items), method, gold=gold, min_votes=min_votes, stopping=stopping
    )
    return Aggregation(method, table, gold, found)


def training_targets(votes: Votes, num_items: int, method: str) -> np.ndarray:
    """[num_items, K] float32 hard labels from these votes alone; zeros for an item without any."""
    return estimate(votes, num_items, method).chosen.astype(np.float32)


def _columns(frame: pd.DataFrame, wanted: Sequence[str], source: str) -> pd.DataFrame:
    keys = [column_key(str(name)) for name in frame.columns]
    names = [name if name in keys else _CROWD_KIT_COLUMNS[name] for name in wanted]
    if any(keys.count(name) != 1 for name in names):
        raise InputError(
            f"{source}: needs one column each for {some_of(wanted)} (or crowd-kit's names), and "
            f"has {some_of(frame.columns, 12)}"
        )
    return frame.iloc[:, [keys.index(name) for name in names]]
