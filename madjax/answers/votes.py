"""Who gave which labels to which item, as integer codes."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.ids import code_ids, namesakes
from madjax.answers.kinds import Stated, double_ticks, evident_kind, inferred_kind
from madjax.answers.labels import SEPARATOR, parse_labels
from madjax.answers.ratings import as_number, is_gap, parse_ratings
from madjax.answers.repeats import CodedRows, settle_repeats, sort_rows, split_votes
from madjax.errors import InputError, counted, some_of
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL, Kind, Question

COLUMNS = ("item", "annotator", "labels")


class Votes(NamedTuple):
    """One row per vote, sorted by item, annotator and answer.

    An annotator who gave an item two different answers has two rows for it.
    """

    item: np.ndarray  # [V] int32
    annotator: np.ndarray  # [V] int32
    # [V, K] bool, in which a row of False means "looked and chose none"; or [V, 1] ratings
    chosen: np.ndarray

    def on(self, items: np.ndarray) -> "Votes":
        """The votes on sorted `items`, which are numbered afresh from 0."""
        kept = np.isin(self.item, items)
        item = np.searchsorted(items, self.item[kept]).astype(np.int32)
        return Votes(item, self.annotator[kept], self.chosen[kept])


class VoteTable(NamedTuple):
    """The votes on one question, the ids that their codes index, and what reading them met."""

    votes: Votes
    items: pd.Index
    annotators: pd.Index
    question: Question
    account: tuple[str, ...]  # sentences for the user: counts, repeats, spellings

    @property
    def classes(self) -> pd.Index:
        return pd.Index(list(self.question.classes))


def code_votes(
    frame: pd.DataFrame,
    source: str,
    stated: Stated = Stated(),  # noqa: B008 (immutable)
    *,
    separator: str = SEPARATOR,
    repeats: str | None = None,
    usual_repeats: str = "distinct",
    exclude: Sequence[Hashable] = (),
    rows_read: int | None = None,
    skips: int = 0,
) -> VoteTable:
    """Codes a frame whose three columns are item, annotator and answer, and decides its kind.

    The unused categories of a categorical id column are items or annotators without votes.
    `usual_repeats` stands where the user gave no rule. `rows_read` and `skips` are for the account.
    """
    rows_read = rows_read or len(frame)
    frame, excluded = _without_annotators(frame, exclude)
    if stated.kind == RATING:
        gaps = is_gap(frame.iloc[:, 2], stated.classes)
        frame, skips = _without_rows(frame, gaps), skips + int(gaps.sum())
    if frame.empty:
        raise InputError(f"{source}: there are no votes" + f", only {skips:,} skips" * (skips > 0))
    with ThreadPoolExecutor(1) as helper:  # Items take as long as the other two columns.
        coded_items = helper.submit(code_ids, frame.iloc[:, 0], source)
        annotator, annotators = code_ids(frame.iloc[:, 1], source)
        answer, sets, names, respelled = (
            parse_ratings(frame.iloc[:, 2], source, stated.classes)
            if stated.kind == RATING
            else parse_labels(frame.iloc[:, 2], source, separator, stated.classes)
        )
        item, items = coded_items.result()
        alike_items = helper.submit(namesakes, "Items", items)
        rows = sort_rows(CodedRows(item, annotator, answer, sets))
    del coded_items, item, annotator, answer

    rows, repeated, notes = settle_repeats(rows, _rule(repeats, usual_repeats, stated.kind, sets))
    summary = (
        f"{counted(rows_read, 'row')}: {counted(len(rows.item), 'vote')} on "
        f"{counted(len(items), 'item')} by {counted(len(annotators), 'annotator')}, "
        + f"in {counted(len(names), 'class')}, " * (stated.kind != RATING)
        + f"with {counted(repeated, 'repeat')} and {counted(skips, 'skip')}."
    )
    kind = stated.kind or (
        evident_kind(rows.sets) if repeats == "merge" else inferred_kind(rows, stated.name, source)
    )
    if kind == SINGLE_LABEL and len(slips := double_ticks(rows)):
        notes.append(
            f"Votes with several labels, each counted as a vote for each: {len(slips):,}, on "
            f"{some_of(items[rows.item[slips]])}."
        )
        rows = split_votes(rows, slips)
    votes = Votes(rows.item, rows.annotator, rows.sets.take(rows.answer, axis=0))
    none = kind == SINGLE_LABEL and not rows.sets.any(axis=1).all()
    question = Question(stated.name, kind, tuple(names.tolist()), none)
    account = (
        summary,
        *([f"Classes: {some_of(names, 20)}."] if len(names) else []),
        *_on_kind(question, stated),
        *excluded,
        *notes,
        *alike_items.result(),
        *namesakes("Annotators", annotators),
        *_doubtful(names),
        *sorted(f"The label {old!r} was read as {new!r}." for old, new in respelled.items()),
    )
    return VoteTable(votes, items, annotators, question, account)


def aligned(tables: Sequence[VoteTable], items: pd.Index | None = None) -> list[VoteTable]:
    """Recodes the questions of one file onto common ids: sorted `items`, or all that occur."""
    if len(tables) == 1 and items is None:
        return list(tables)
    items = reduce(pd.Index.union, (table.items for table in tables)) if items is None else items
    annotators = reduce(pd.Index.union, (table.annotators for table in tables))
    return [
        table._replace(
            votes=table.votes._replace(
                item=items.get_indexer(table.items).astype(np.int32)[table.votes.item],
                annotator=annotators.get_indexer(table.annotators).astype(np.int32)[
                    table.votes.annotator
                ],
            ),
            items=items,
            annotators=annotators,
        )
        for table in tables
    ]


def check_excluded(exclude: Sequence[Hashable], annotators: pd.Series, source: str) -> None:
    known = annotators.unique() if exclude else []
    for name in set(map(str, exclude)) - set(map(str, known)):
        raise InputError(f"{source}: --exclude names {name!r}, who is not among {some_of(known)}")


def _rule(given: str | None, usual: str, kind: Kind | None, sets: np.ndarray) -> str:
    if kind == RATING:
        return "keep" if given == "keep" else "distinct"
    # A multi-label question whose cells never hold two labels has a row for each label.
    return given or ("merge" if kind == MULTI_LABEL != evident_kind(sets) else usual)


def _without_annotators(
    frame: pd.DataFrame, names: Sequence[Hashable]
) -> tuple[pd.DataFrame, list[str]]:
    if not names:
        return frame, []
    annotator = frame.iloc[:, 1].astype("category")
    gone = [name for name in annotator.cat.categories if str(name) in set(map(str, names))]
    frame, rows = frame.copy(), annotator.isin(gone).to_numpy()
    frame.isetitem(1, annotator.cat.remove_categories(gone).array)
    return _without_rows(frame, rows), [
        f"Left out {counted(rows.sum(), 'row')} by {some_of(gone)}."
    ]


def _without_rows(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """As categories, the ids that are left without a row stay known."""
    if not rows.any():
        return frame
    ids = frame.iloc[:, :2].astype("category")
    return pd.concat([ids[~rows], frame.iloc[~rows, 2]], axis="columns")


def _on_kind(question: Question, stated: Stated) -> list[str]:
    if stated.kind:
        return [f"Taken as {question.kind}, as stated."]
    why = "an item has one class" if question.kind == SINGLE_LABEL else "an item may have several"
    notes = [f"Taken as {question.kind}: {why}{', or none' * question.none}; --kind overrules it."]
    numbers = [as_number(str(name)) for name in question.classes]
    if numbers and not np.isnan(numbers).any():
        notes.append(f"Every label is a number. If they are on a scale, give --kind={RATING}.")
    return notes


def _doubtful(classes: pd.Index) -> list[str]:
    names = [str(name) for name in classes]
    joined = [name for name in names if {",", ";"} & set(name)]
    notes = [f"Each of {some_of(joined)} was taken as one label."] if joined else []
    letters = {name: re.sub(r"[\W_]", "", name.casefold()) for name in names}
    uses = Counter(letters.values())
    if alike := [name for name, key in letters.items() if uses[key] > 1 and key.isalpha()]:
        notes.append(f"Classes with the same letters count apart: {some_of(alike)}.")
    return notes
