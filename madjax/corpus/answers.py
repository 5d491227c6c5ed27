"""Reads a corpus folder's annotations and gold, coded by its utterances."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.gold import Gold
from madjax.answers.layouts import LAYOUT_FILE, code_answers, read_answers, read_gold, read_layout
from madjax.answers.spellings import label_key
from madjax.answers.votes import Votes, VoteTable, aligned
from madjax.corpus.corpus import has_votes
from madjax.corpus.utterances import ANNOTATIONS
from madjax.errors import InputError, at
from madjax.questions import Question, spans
from madjax.tables import find_table

log = logging.getLogger(__name__)

GOLD = "gold.csv"


class Answered(NamedTuple):
    questions: tuple[Question, ...]
    votes: tuple[Votes, ...]
    gold: np.ndarray  # [items, K]; NaN where it is not known
    annotators: list[str]

    @property
    def voted(self) -> np.ndarray:
        return has_votes(self.votes, len(self.gold))

    def on(self, items: np.ndarray) -> Answered:
        """Of sorted `items` alone, and without the annotators who have no vote on them."""
        votes = [own.on(items) for own in self.votes]
        active = np.unique(np.concatenate([own.annotator for own in votes]))
        return Answered(
            self.questions,
            tuple(
                v._replace(annotator=active.searchsorted(v.annotator).astype("i4")) for v in votes
            ),
            self.gold[items],
            [self.annotators[code] for code in active],
        )


def read_corpus_answers(folder: Path, items: pd.Index, listing: str, kind: str) -> Answered:
    """`items` are all that the table `listing` has, sorted. `kind` overrules layout.toml's."""
    path, gold_path = find_table(folder / ANNOTATIONS), find_table(folder / GOLD)
    layout = read_layout(folder)
    layout = layout._replace(kind=kind.split(",")) if kind else layout
    with _noting_layout():
        answers = read_answers(path, layout)
        # A learner takes one answer per annotator and item, however many rows hold it.
        tables = code_answers(answers, layout, "merge")
    for own in answers:
        _check_listed(own.rows.iloc[:, 0], items, str(path), listing)
    tables = aligned(tables, items)
    for table in tables:
        log.info("%s", f"{table.question.name}: " * (len(tables) > 1) + " ".join(table.account))
    gold: Sequence[Gold | None] = [None] * len(tables)
    if gold_path.is_file():
        # Gold only scores, so it must not change a question's kind.
        stated = [
            own.stated._replace(kind=table.question.kind)
            for own, table in zip(answers, tables, strict=True)
        ]
        with _noting_layout():
            scored, gold = read_gold(gold_path, layout, tables, stated)
        for table, before in zip(scored, tables, strict=True):
            log.info("%s", " ".join(table.account[len(before.account) :]) or "No gold.")
        tables = scored
    return answered(tables, gold)


def answered(tables: Sequence[VoteTable], gold: Sequence[Gold | None]) -> Answered:
    """Of questions that are coded onto common ids."""
    questions = tuple(table.question for table in tables)
    known = np.full((len(tables[0].items), sum(q.width for q in questions)), np.nan, np.float32)
    for own, (_, span) in zip(gold, spans(questions), strict=True):
        if own is not None:
            known[own.item, span] = own.chosen
    votes = tuple(table.votes for table in tables)
    return Answered(questions, votes, known, tables[0].annotators.tolist())


@contextmanager
def _noting_layout() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.add_note(f"A corpus takes reading flags as keys of {LAYOUT_FILE}")
        raise


def _check_listed(voted: pd.Series, items: pd.Index, source: str, listing: str) -> None:
    for row, item in voted[~voted.isin(items)].head(1).items():
        alike = [own for own in items if label_key(own) == label_key(item)]
        hint = f", which has {alike[0]!a} and not {item!a}" if alike else ""
        raise InputError(f"{at(source, row)}: item {item!r} is not in {listing}{hint}")
