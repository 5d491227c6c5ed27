"""Aggregates a corpus's votes with the help of its features. The split plays no part."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from madjax import hosts
from madjax.aggregation import Aggregation, aggregate_questions
from madjax.aggregation.aggregators import estimate
from madjax.aggregation.class_result import ClassResult
from madjax.aggregation.inputs import VoteInput, read_vote_input
from madjax.aggregation.ratings import RatingResult
from madjax.answers.gold import Gold
from madjax.answers.votes import VoteTable, aligned
from madjax.corpus.context import context_of
from madjax.corpus.features import choose_streams, read_features, stored_items
from madjax.corpus.splits import names_in
from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError, some_of
from madjax.learners.contract import Setting, Training, Utterances
from madjax.learners.mad_gp.learner import cross_guess
from madjax.runs.targets import Targets
from madjax.tables.reading import Sources

log = logging.getLogger(__name__)


def aggregate_corpus(
    corpus: Path | str, *, gold: Sources | None = None, **layout: Any
) -> Aggregation:
    """`madjax aggregate CORPUS --features`. The other arguments are those of `aggregate`."""
    tables, known, _ = read_vote_input(VoteInput(corpus, layout, gold, speaker=None))
    return aggregate_with_features(Path(corpus), tables, known)


def aggregate_with_features(
    corpus: Path, tables: Sequence[VoteTable], gold: Sequence[Gold | None]
) -> Aggregation:
    """Its items are those of the votes, and all others that the corpus lists."""
    hosts.use_all_cores()
    listed, streams = read_utterances(corpus).sort_values("item"), choose_streams(corpus, "*")
    voted = tables[0].items
    items = voted.union(pd.Index(listed["item"]))
    place = items.get_indexer(voted)
    tables, gold = aligned(tables, items), [g and g._replace(item=place[g.item]) for g in gold]

    listed = listed[listed["item"].isin(stored_items(corpus, streams))]
    encoded = pd.Index(listed["item"])
    if len(lacking := voted.difference(encoded)) == len(voted):
        raise InputError(f"{corpus}: no item that has votes has features; run extract")
    if len(lacking):
        log.warning("Only votes count where there are no features: %s.", some_of(lacking))
    features = read_features(corpus, streams, listed)
    seen = Utterances({name: own.frames for name, own in features.items()}, context_of(listed))
    rows = items.get_indexer(encoded)
    training = _training(tables, rows, pd.factorize(names_in(listed, "speaker"))[0])
    setting = Setting(0, Path(), None, rows[:0], training.targets[:0], np.zeros((0, 3), int))
    found = cross_guess(seen, training, setting, [own and _on(own, rows) for own in gold])

    alone, parts = aggregate_questions(tables, gold=gold), []
    for part, own in zip(alone.parts, found, strict=True):
        guesses = np.zeros((len(items), own.shape[1]), np.float32)
        guesses[rows] = own
        parts.append(_informed(part, guesses))
    return replace(alone, parts=tuple(parts))


def _training(tables: Sequence[VoteTable], rows: np.ndarray, speaker: np.ndarray) -> Training:
    """Of the sorted items `rows`, labelled or not. Each is its own unit, as all are at hand."""
    questions, each = tuple(table.question for table in tables), np.arange(len(rows))
    votes = tuple(table.votes.on(rows) for table in tables)
    known = Targets(questions, votes).of(each, ("auto",) * len(tables))
    return Training(
        questions=questions,
        items=each,
        votes=votes,
        speaker=speaker,
        group=speaker,
        unit=each,
        revisable=True,
        **known._asdict(),
    )


def _on(gold: Gold, rows: np.ndarray) -> Gold:
    kept = np.isin(gold.item, rows)
    return Gold(rows.searchsorted(gold.item[kept]), gold.chosen[kept])


def _informed(part: ClassResult | RatingResult, guesses: np.ndarray) -> ClassResult | RatingResult:
    if isinstance(part, RatingResult):
        return replace(part, fitted=replace(part.fitted, guesses=guesses[:, 0]))
    found = estimate(part.table.votes, len(guesses), part.kind, gold=part.gold, guesses=guesses)
    return replace(part, estimate=found, by_votes=part.estimate.chosen)
