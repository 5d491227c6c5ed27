"""Who gave which labels to which item, as integer codes."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.cells import SEPARATOR
from madjax.answers.ids import code_ids, first_spellings, namesakes, rank_numbers
from madjax.answers.kinds import Stated, double_ticks, evident_kind, inferred_kind
from madjax.answers.labels import parse_labels
from madjax.answers.ratings import MOST_STEPS, parse_ratings
from madjax.answers.repeats import (
    CodedRows,
    refuse_many_changes,
    settle_repeats,
    sort_rows,
    split_votes,
)
from madjax.errors import InputError, counted, some_of
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL, Kind, Question
from madjax.tables.numbers import as_number


class Votes(NamedTuple):
    """One row per vote, sorted by item, annotator and answer.

    An annotator who gave an item two different answers has two rows for it.
    """

    item: np.ndarray  # [V] int32
    annotator: np.ndarray  # [V] int32
    # [V, K] bool, in which a row of False means "looked and chose none"; or [V, 1] ratings
    chosen: np.ndarray

    def on(self, items: np.ndarray) -> Votes:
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
    ids: str | None = "exact",
    rows_read: int | None = None,
    skips: int = 0,
) -> VoteTable:
    """Codes a frame whose three columns are item, annotator and answer, and decides its kind.

    The unused categories of a categorical id column are items or annotators without votes.
    `usual_repeats` stands where the user gave no rule. `rows_read` and `skips` are for the account.
    """
    if frame.empty:
        raise InputError(f"{source}: there are no votes" + f", only {skips:,} skips" * (skips > 0))
    item, items = _ids(frame, 0, source, ids)
    annotator, annotators = _ids(frame, 1, source, ids)
    answer, sets, names, respelled = (
        parse_ratings(frame.iloc[:, 2], source, stated.classes)
        if stated.kind == RATING
        else parse_labels(frame.iloc[:, 2], source, separator, stated.classes)
    )
    rows = sort_rows(CodedRows(item, annotator, answer, sets))
    del item, annotator, answer

    if not repeats or (stated.kind, repeats) == (RATING, "merge"):
        rule = _rule(rows, stated.kind, usual_repeats, source)
    else:
        rule = repeats
    rows, repeated, notes = settle_repeats(rows, rule)
    summary = (
        f"{counted(rows_read or len(frame), 'row')}: {counted(len(rows.item), 'vote')} on "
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
        *_on_kind(question, stated, source),
        *notes,
        *namesakes("Items", items),
        *namesakes("Annotators", annotators),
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


def respelled_alike(
    frames: list[pd.DataFrame], source: str, rule: str | None
) -> list[pd.DataFrame]:
    """Several questions' rows, in which ids are told apart or joined over all the questions."""
    for side in (0, 1) if len(frames) > 1 and rule != "exact" else ():
        spelled = pd.Index([name for rows in frames for name in rows.iloc[:, side].unique()])
        if first_spellings(spelled.unique()) is None:
            continue
        pairs = pd.concat(
            [rows.iloc[:, :2].set_axis(["item", "annotator"], axis=1) for rows in frames]
        )
        codes, ids = _ids(pairs.astype(object), side, source, rule)
        names = dict(zip(pairs.iloc[:, side], ids[codes], strict=True))
        frames = [rows.copy() for rows in frames]
        for rows in frames:
            rows.isetitem(side, rows.iloc[:, side].astype(object).map(names).array)
    return frames


def _ids(
    frame: pd.DataFrame, side: int, source: str, rule: str | None
) -> tuple[np.ndarray, pd.Index]:
    """Two spellings are two ids if they meet: one annotator saw both, or both saw one item."""
    codes, ids = code_ids(frame.iloc[:, side], source)
    for name in map(str, ids) if side and not rule else ():
        if re.search("[|;]", name) or ("," in name and set(re.split(", ?", name)) <= set(ids)):
            raise InputError(
                f"{source}: {name!r} may be several annotators; give each a row, or --ids=exact"
            )
    if rule == "exact" or (first := first_spellings(ids)) is None:
        return codes, ids
    if rule == "loose":
        places, kept = rank_numbers(first)
        return places[codes], ids[kept]
    pairs = pd.DataFrame({"id": codes, "other": frame.iloc[:, 1 - side].array}).drop_duplicates()
    if not pairs.assign(id=first[pairs["id"]]).duplicated().any():
        second = (first != np.arange(len(ids))).argmax()
        raise InputError(
            f"{source}: {ids[first[second]]!r} and {ids[second]!r} may be one id or two; give "
            "--ids=loose to join such ids, or --ids=exact to keep them apart"
        )
    return codes, ids


def _rule(rows: CodedRows, kind: Kind | None, usual: str, source: str) -> str:
    """Where no cell holds two labels, a multi-label question has a row for each label."""
    if kind in (RATING, SINGLE_LABEL) or evident_kind(rows.sets) == MULTI_LABEL:
        return "distinct" if kind == RATING else usual
    if usual == "distinct" and not kind:
        refuse_many_changes(rows, source)
    return "merge" if kind else usual


def _on_kind(question: Question, stated: Stated, source: str) -> list[str]:
    if stated.kind:
        return [f"Taken as {question.kind}, as stated."]
    why = "an item has one class" if question.kind == SINGLE_LABEL else "an item may have several"
    notes = [f"Taken as {question.kind}: {why}{', or none' * question.none}; --kind overrules it."]
    numbers = [as_number(str(name)) for name in question.classes]
    if numbers and not np.isnan(numbers).any():
        if len(numbers) > MOST_STEPS and np.mod(numbers, 1).any():
            raise InputError(
                f"{source}: the {len(numbers):,} labels under {stated.name!r} are numbers, with "
                f"fractions; give --kind={RATING}, or --kind={question.kind} if they name classes"
            )
        notes.append(f"Every label is a number. If they are on a scale, give --kind={RATING}.")
    return notes
