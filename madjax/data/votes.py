"""Who gave which labels to which item, as integer codes."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madjax.data.labels import SEPARATOR, distinct_sets, parse_labels, rank_numbers
from madjax.errors import InputError, some_of

COLUMNS = ("item", "annotator", "labels")
# For rows that share an item and an annotator. distinct: each different answer is one vote.
# keep: every row is a vote. merge: together they are one vote for all their labels.
REPEAT_RULES = ("distinct", "keep", "merge")
_ROUNDED_BY_EXCEL = r"\d[.,]\d{1,5}E\+[12]\d"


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


def code_votes(
    rows: pd.DataFrame,
    source: str,
    *,
    separator: str = SEPARATOR,
    classes: Sequence[Hashable] | None = None,
    repeats: str = "distinct",
    rows_read: int | None = None,
    skips: int = 0,
) -> VoteTable:
    """Codes a frame whose three columns are item, annotator and labels.

    The unused categories of a categorical id column are items or annotators without votes.
    `rows_read` and `skips` are for the account.
    """
    if repeats not in REPEAT_RULES:
        raise InputError(f"unknown rule for repeats {repeats!r}; choose {some_of(REPEAT_RULES)}")
    if rows.empty:
        raise InputError(f"{source}: there are no votes")
    item, items = code_ids(rows.iloc[:, 0], source)
    annotator, annotators = code_ids(rows.iloc[:, 1], source)
    answer, sets, names, respelled = parse_labels(rows.iloc[:, 2], source, separator, classes)

    pair = item.astype(np.int64) * len(annotators) + annotator
    del item, annotator
    pair, answer, sets, repeat_notes = _settle_repeats(pair, answer, sets, repeats)
    repeated = len(rows) - 1 - np.count_nonzero(pair[1:] != pair[:-1])
    item, annotator = np.divmod(pair, len(annotators))
    votes = Votes(item.astype(np.int32), annotator.astype(np.int32), sets.take(answer, axis=0))
    account = (
        f"{rows_read or len(rows):,} rows: {len(pair):,} votes on {len(items):,} items by "
        f"{len(annotators):,} annotators, in {len(names):,} classes, with {repeated:,} repeats "
        f"and {skips:,} skips.",
        *([f"Classes: {some_of(names, 20)}."] if len(names) else []),
        *repeat_notes,
        *namesakes("Items", items),
        *namesakes("Annotators", annotators),
        *_unsplit(names),
        *sorted(f"The label {old!r} was read as {new!r}." for old, new in respelled.items()),
    )
    return VoteTable(votes, items, annotators, names, account)


def code_ids(column: pd.Series, source: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's place among the sorted ids, and those ids."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        ids = column.cat.categories.drop("", errors="ignore").sort_values()
        codes = column.cat.set_categories(ids).cat.codes.to_numpy()
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        codes, numbers = rank_numbers(column.to_numpy())
        return codes, pd.Index(numbers, column.dtype)
    else:
        codes, ids = pd.factorize(column, sort=True)
    if (ids == "").any() or codes.min(initial=0) < 0:  # A missing id has the code -1.
        blank = np.append(ids == "", True)[codes]
        raise InputError(f"{source}, row {column.index[blank][0]}: {column.name} is empty")
    if ids.dtype == "str" and (rounded := ids.str.fullmatch(_ROUNDED_BY_EXCEL)).any():
        row = column.index[codes == rounded.argmax()][0]
        raise InputError(
            f"{source}, row {row}: {column.name} is {ids[rounded][0]}, a long id that a "
            "spreadsheet has rounded; go back to the file as it was before"
        )
    return codes.astype(np.int32), ids


def _unsplit(classes: pd.Index) -> list[str]:
    joined = [name for name in classes if {",", ";"} & set(str(name))]
    return [f"Each of {some_of(joined)} was taken as one label."] if joined else []


def namesakes(who: str, ids: pd.Index) -> list[str]:
    if pd.api.types.is_numeric_dtype(ids):
        return []
    texts = pa.array(ids.astype(str))
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    alike = ids[:0] if folded.equals(texts) else ids[folded.to_pandas().duplicated(keep=False)]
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
