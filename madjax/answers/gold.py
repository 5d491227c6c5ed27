"""Labels known to be true, coded like the votes that they go with."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.cells import SEPARATOR
from madjax.answers.ids import code_ids
from madjax.answers.kinds import Stated, evident_kind
from madjax.answers.labels import parse_labels
from madjax.answers.ratings import is_gap, parse_ratings
from madjax.answers.votes import VoteTable
from madjax.errors import InputError, at, counted, some_of
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL


class Gold(NamedTuple):
    item: np.ndarray  # [G] item codes, each once
    chosen: np.ndarray  # [G, K] bool, or [G, 1] ratings


def code_gold(
    rows: pd.DataFrame,
    source: str,
    table: VoteTable,
    stated: Stated = Stated(),  # noqa: B008 (immutable)
    separator: str = SEPARATOR,
) -> tuple[VoteTable, Gold]:
    """Codes a frame whose two columns are item and labels.

    Unless the classes were stated, a label that only gold uses is added to them. Unless the kind
    was, an item with two labels makes the question multi-label.
    """
    question = table.question
    if question.kind == RATING:
        rows = rows[~is_gap(rows.iloc[:, 1], stated.classes)]
    if rows.empty:
        raise InputError(f"{source}: there are no gold labels")
    codes, ids = code_ids(rows.iloc[:, 0], source)
    item = table.items.get_indexer(ids)[codes]
    if not (item >= 0).any():
        raise InputError(
            f"{source}: none of its items ({some_of(ids, 3)}) is among the items of the votes "
            f"({some_of(table.items[:4], 4)})"
        )
    strangers = rows.iloc[item < 0, 0].unique()
    rows, item = rows[item >= 0], item[item >= 0]
    labels = (
        parse_ratings(rows.iloc[:, 1], source, stated.classes)
        if question.kind == RATING
        else parse_labels(rows.iloc[:, 1], source, separator, stated.classes, question.classes)
    )
    items, first, which = np.unique(item, return_index=True, return_inverse=True)
    if (differs := labels.set_of_row != labels.set_of_row[first][which]).any():
        row = differs.argmax()
        raise InputError(
            f"{at(source, rows.index[row])}: other labels for {rows.iloc[row, 0]!r} than in "
            f"row {rows.index[first[which[row]]]}; give each item one row"
        )

    gold = Gold(items, labels.sets[labels.set_of_row[first]])
    notes = [f"Gold is known for {counted(len(items), 'item')}."]
    if question.kind == SINGLE_LABEL != evident_kind(labels.sets):
        row = rows.index[(labels.sets.sum(1) > 1)[labels.set_of_row]][0]
        if stated.kind:
            raise InputError(
                f"{at(source, row)}: has several labels, and the question is single-label; mend "
                f"it, or give --kind={MULTI_LABEL}"
            )
        question = question._replace(kind=MULTI_LABEL, none=False)
        notes.append(f"Taken as multi-label after all, since row {row} of gold has two labels.")
    if question.kind != RATING and (empty := len(items) - np.count_nonzero(gold.chosen.any(1))):
        question = question._replace(none=question.kind == SINGLE_LABEL)
        notes.append(f"Gold items with an empty answer, taken to have no label: {empty:,}.")
    notes += sorted(
        f"In gold, {old!r} was read as {new!r}." for old, new in labels.respelled.items()
    )
    if len(strangers):
        notes.append(f"Gold items that the votes lack were left out: {some_of(strangers)}.")
    if len(added := labels.classes[len(table.classes) :]):
        notes.append(f"Only gold uses the classes {some_of(added)}.")
        chosen = np.pad(table.votes.chosen, ((0, 0), (0, len(added))))
        table = table._replace(votes=table.votes._replace(chosen=chosen))
        question = question._replace(classes=tuple(labels.classes.tolist()))
    return table._replace(question=question, account=(*table.account, *notes)), gold
