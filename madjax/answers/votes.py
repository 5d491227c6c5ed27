"""Who gave which labels to which item, as integer codes."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.ids import code_ids, namesakes
from madjax.answers.labels import SEPARATOR, parse_labels
from madjax.answers.repeats import CodedRows, find_strays, settle_repeats, sort_rows, split_votes
from madjax.errors import InputError, counted, some_of

COLUMNS = ("item", "annotator", "labels")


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
    frame: pd.DataFrame,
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
    if frame.empty:
        raise InputError(f"{source}: there are no votes" + f", only {skips:,} skips" * (skips > 0))
    with ThreadPoolExecutor(1) as helper:  # Items take as long as the other two columns.
        coded_items = helper.submit(code_ids, frame.iloc[:, 0], source)
        annotator, annotators = code_ids(frame.iloc[:, 1], source)
        answer, sets, names, respelled = parse_labels(frame.iloc[:, 2], source, separator, classes)
        item, items = coded_items.result()
        alike_items = helper.submit(namesakes, "Items", items)
        rows = sort_rows(CodedRows(item, annotator, answer, sets))
    del coded_items, item, annotator, answer

    rows, repeated, notes = settle_repeats(rows, repeats)
    summary = (
        f"{counted(rows_read or len(frame), 'row')}: {counted(len(rows.item), 'vote')} on "
        f"{counted(len(items), 'item')} by {counted(len(annotators), 'annotator')}, in "
        f"{counted(len(names), 'class')}, with {counted(repeated, 'repeat')} and "
        f"{counted(skips, 'skip')}."
    )
    if repeats != "merge" and len(strays := find_strays(rows)):
        notes.append(
            f"Rare votes with several labels, each counted as a vote for each: {len(strays):,}, on "
            f"{some_of(items[rows.item[strays]])}. For multi-label data, give --repeats=merge."
        )
        rows = split_votes(rows, strays)
    account = (
        summary,
        *([f"Classes: {some_of(names, 20)}."] if len(names) else []),
        *notes,
        *alike_items.result(),
        *namesakes("Annotators", annotators),
        *_doubtful(names),
        *sorted(f"The label {old!r} was read as {new!r}." for old, new in respelled.items()),
    )
    votes = Votes(rows.item, rows.annotator, rows.sets.take(rows.answer, axis=0))
    return VoteTable(votes, items, annotators, names, account)


def _doubtful(classes: pd.Index) -> list[str]:
    names = [str(name) for name in classes]
    joined = [name for name in names if {",", ";"} & set(name)]
    notes = [f"Each of {some_of(joined)} was taken as one label."] if joined else []
    letters = {name: re.sub(r"[\W_]", "", name.casefold()) for name in names}
    uses = Counter(letters.values())
    if alike := [name for name, key in letters.items() if uses[key] > 1 and key.isalpha()]:
        notes.append(f"Classes with the same letters count apart: {some_of(alike)}.")
    return notes
