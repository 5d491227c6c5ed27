"""Who gave which labels to which item, as integer codes."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.data.labels import SEPARATOR, distinct_sets, parse_labels
from madjax.data.tables import column_key, read_table
from madjax.errors import InputError, some_of

COLUMNS = ("item", "annotator", "labels")
# For rows that share an item and an annotator. distinct: each different answer is one vote.
# keep: every row is a vote. merge: together they are one vote for all their labels.
REPEAT_RULES = ("distinct", "keep", "merge")
MOST_CELLS = 1_000_000_000  # votes times classes


class Votes(NamedTuple):
    """One row per vote, sorted by item, annotator and answer.

    An annotator who gave an item two different answers has two rows for it.
    """

    item: np.ndarray  # [V] int32
    annotator: np.ndarray  # [V] int32
    chosen: np.ndarray  # [V, K] bool; a row of False means "looked and chose none"


class VoteTable(NamedTuple):
    """Votes, the ids that their codes index, and what reading them met."""

    votes: Votes
    items: pd.Index
    annotators: pd.Index
    classes: pd.Index
    account: tuple[str, ...]  # sentences for the user: counts, repeats, spellings


def read_votes(
    path: Path,
    *,
    columns: Sequence[str] = COLUMNS,
    separator: str = SEPARATOR,
    classes: Sequence[str] | None = None,
    repeats: str = "distinct",
) -> VoteTable:
    """Reads a table with a row per vote; `columns` names its item, annotator and labels columns."""
    rows = pick_columns(read_table(path, columns), columns)
    return code_votes(rows, str(path), separator=separator, classes=classes, repeats=repeats)


def pick_columns(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The named columns of what `read_table` returned."""
    keys = [column_key(name) for name in columns]
    if len(set(keys)) < len(keys):
        raise InputError(f"the columns {some_of(columns)} must differ")
    return table[keys]


def code_votes(
    rows: pd.DataFrame,
    source: str,
    *,
    separator: str = SEPARATOR,
    classes: Sequence[Hashable] | None = None,
    repeats: str = "distinct",
) -> VoteTable:
    """Codes a frame whose three columns are item, annotator and labels.

    The unused categories of a categorical id column are items or annotators without votes.
    """
    if repeats not in REPEAT_RULES:
        raise InputError(f"unknown rule for repeats {repeats!r}; choose {some_of(REPEAT_RULES)}")
    if rows.empty:
        raise InputError(f"{source}: there are no votes")
    item, items = code_ids(rows.iloc[:, 0], source)
    annotator, annotators = code_ids(rows.iloc[:, 1], source)
    answer, sets, names, respelled = parse_labels(rows.iloc[:, 2], source, separator, classes)
    if len(rows) * len(names) > MOST_CELLS:
        raise InputError(
            f"{source}: {len(rows):,} votes times {len(names):,} classes is over the limit of "
            f"{MOST_CELLS:,}; split the items into several files"
        )

    pair = item.astype(np.int64) * len(annotators) + annotator
    pair, answer, sets, repeat_notes = _settle_repeats(pair, answer, sets, repeats)
    item, annotator = np.divmod(pair, len(annotators))
    votes = Votes(item.astype(np.int32), annotator.astype(np.int32), sets.take(answer, axis=0))
    account = (
        f"{len(rows):,} rows: {len(pair):,} votes on {len(items):,} items by "
        f"{len(annotators):,} annotators, in {len(names):,} classes.",
        *repeat_notes,
        *namesakes("Annotators", annotators),
        *_unsplit(names),
        *sorted(f"The label {old!r} was read as {new!r}." for old, new in respelled.items()),
    )
    return VoteTable(votes, items, annotators, names, account)


def code_ids(column: pd.Series, source: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's place among the sorted ids, and those ids."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        ids = column.cat.categories.sort_values()
        codes = column.cat.reorder_categories(ids).cat.codes.to_numpy()
    else:
        codes, ids = pd.factorize(column, sort=True)
    blank = np.append(ids == "", True)[codes]  # a missing id has the code -1
    if blank.any():
        raise InputError(f"{source}, row {column.index[blank][0]}: {column.name} is empty")
    return codes, ids


def _unsplit(classes: pd.Index) -> list[str]:
    joined = [name for name in classes if {",", ";"} & set(str(name))]
    return [f"Each of {some_of(joined)} was taken as one label."] if joined else []


def namesakes(who: str, ids: pd.Index) -> list[str]:
    alike = ids[ids.astype(str).str.normalize("NFKC").str.casefold().duplicated(keep=False)]
    note = f"{who} whose ids differ only in case or character form count apart: {some_of(alike)}."
    return [note] if len(alike) else []


def _settle_repeats(
    pair: np.ndarray, answer: np.ndarray, sets: np.ndarray, rule: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Sorts votes by their (item, annotator) pair and answer, and applies the rule for repeats."""
    pair, answer = np.divmod(np.sort(pair * len(sets) + answer), len(sets))
    new_pair = np.r_[True, pair[1:] != pair[:-1]]
    if new_pair.all():
        return pair, answer, sets, []
    new_answer = new_pair | np.r_[True, answer[1:] != answer[:-1]]
    same, differing = int((~new_answer).sum()), int((new_answer & ~new_pair).sum())
    if rule == "keep":
        return pair, answer, sets, [f"{same + differing:,} repeats were kept as votes."]
    if rule == "merge":
        sets, answer = distinct_sets(np.logical_or.reduceat(sets[answer], new_pair.nonzero()[0]))
        return pair[new_pair], answer, sets, [f"{same + differing:,} repeats were merged."]
    notes = [f"{same:,} repeats of an annotator's same answer were dropped."] if same else []
    if differing:
        notes.append(
            f"{differing:,} repeats with a different answer count as further votes. If each row "
            "holds one label of a larger answer, aggregate with --repeats=merge."
        )
    return pair[new_answer], answer[new_answer], sets, notes
