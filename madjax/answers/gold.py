"""Labels known to be true, coded like the votes that they go with."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.ids import code_ids
from madjax.answers.labels import SEPARATOR, parse_labels
from madjax.answers.votes import VoteTable
from madjax.errors import InputError, counted, some_of


class Gold(NamedTuple):
    item: np.ndarray  # [G] item codes, each once
    chosen: np.ndarray  # [G, K] bool


def code_gold(
    rows: pd.DataFrame,
    source: str,
    table: VoteTable,
    *,
    separator: str = SEPARATOR,
    classes: Sequence[Hashable] | None = None,
) -> tuple[VoteTable, Gold]:
    """Codes a frame whose two columns are item and labels.

    Unless `classes` fixes them, a label that only gold uses is added to the table's classes.
    """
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
    labels = parse_labels(rows.iloc[:, 1], source, separator, classes, list(table.classes))
    items, first, which = np.unique(item, return_index=True, return_inverse=True)
    if (differs := labels.set_of_row != labels.set_of_row[first][which]).any():
        row = differs.argmax()
        raise InputError(
            f"{source}, row {rows.index[row]}: other labels for {rows.iloc[row, 0]!r} than in "
            f"row {rows.index[first[which[row]]]}; give each item one row"
        )

    gold = Gold(items, labels.sets[labels.set_of_row[first]])
    notes = [f"Gold fixes the labels of {counted(len(items), 'item')}."]
    if empty := len(items) - np.count_nonzero(gold.chosen.any(1)):
        notes.append(f"Gold items with an empty answer, taken to have no label: {empty:,}.")
    notes += sorted(
        f"In gold, {old!r} was read as {new!r}." for old, new in labels.respelled.items()
    )
    if len(strangers):
        notes.append(f"Gold items that the votes lack were left out: {some_of(strangers)}.")
    if len(added := labels.classes[len(table.classes) :]):
        notes.append(f"Only gold uses the classes {some_of(added)}.")
        chosen = np.pad(table.votes.chosen, ((0, 0), (0, len(added))))
        table = table._replace(votes=table.votes._replace(chosen=chosen), classes=labels.classes)
    return table._replace(account=(*table.account, *notes)), gold
