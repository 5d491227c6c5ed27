"""Reads all that the aggregate command is given: votes in any layout, gold and speakers."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from madjax.answers.exports.crowds import control_answers
from madjax.answers.gold import Gold
from madjax.answers.layouts import Layout, code_answers, read_answers, read_gold, read_layout
from madjax.answers.votes import VoteTable
from madjax.corpus.utterances import ANNOTATIONS, UTTERANCES
from madjax.errors import InputError, at
from madjax.tables import Table, find_table, load_table
from madjax.tables.reading import Sources

log = logging.getLogger(__name__)


class VoteInput(NamedTuple):
    """The command's flags, or the arguments of `aggregate`."""

    file: Sources
    layout: dict[str, Any]  # the fields of `Layout` that were given
    gold: Sources | None = None
    speakers: Path | None = None
    speaker: str | None = "speaker"  # None where no report is made


def read_vote_input(
    given: VoteInput,
) -> tuple[list[VoteTable], list[Gold | None], pd.Series | None]:
    """Each question's votes and gold, and each item's speaker (missing where it is not known)."""
    votes, corpus = in_corpus(given.file)
    layout = (read_layout(corpus) if corpus else Layout()).updated(given.layout)
    answers = read_answers(votes, layout, given.speaker or "speaker")
    tables = code_answers(answers, layout)
    gold: list[Gold | None] = [None] * len(tables)
    stated = [own.stated for own in answers]
    if given.gold is not None:
        tables, gold = read_gold(given.gold, layout, tables, stated)
    elif controls := [table for table in answers[0].tables if control_answers(table)]:
        try:
            tables, gold = read_gold(controls, layout, tables, stated)
        except InputError as error:  # They may be for another question.
            log.warning("The control answers are not used as gold: %s", error)
    if given.speaker is None:
        return tables, gold, None

    asked = given.speakers or given.speaker != "speaker"
    try:
        found = _speaker_tables(given.speakers, given.speaker, answers[0].tables, corpus, layout)
        if not asked and not all(table.find(given.speaker) for table in found):
            return tables, gold, None
        return tables, gold, _speaker_of_item(found, layout, given.speaker, tables[0].items)
    except InputError as error:
        if asked:
            raise
        log.info("The report leaves out speakers: %s", error)
        return tables, gold, None


def in_corpus(votes: Sources) -> tuple[Sources, Path | None]:
    """A corpus stands for its annotations, and those bring the corpus's layout.toml."""
    alone = votes[0] if isinstance(votes, list | tuple) and len(votes) == 1 else votes
    if not isinstance(alone, Path | str):
        return votes, None
    if (path := Path(alone)).is_dir() and (inside := find_table(path / ANNOTATIONS)).exists():
        path = inside
    if path.stem.casefold() == Path(ANNOTATIONS).stem:
        return path, path.parent
    return path, path if path.is_dir() else None


def _speaker_tables(
    path: Path | None, column: str, votes: Sequence[Table], corpus: Path | None, layout: Layout
) -> Sequence[Table]:
    if not path and corpus and not votes[0].find(column):
        beside = find_table(corpus / UTTERANCES)
        path = beside if beside.is_file() else None
    return [load_table(path, [_item_names(layout), column], layout.encoding)] if path else votes


def _item_names(layout: Layout) -> list[str]:
    return [*layout.names("item"), *Layout().names("item")]


def _speaker_of_item(
    tables: Sequence[Table], layout: Layout, column: str, items: pd.Index
) -> pd.Series:
    parts = {
        table.source: table.pick([table.need(*_item_names(layout)), table.need(column)], False)
        .set_axis(["item", "speaker"], axis="columns")
        .drop_duplicates()
        for table in tables
    }
    rows = pd.concat(parts)
    rows = rows[rows["speaker"] != ""].drop_duplicates()
    if (again := rows["item"].duplicated()).any():
        item = rows["item"][again].iloc[0]
        raise InputError(f"{at('', again.idxmax())}: a second speaker for {item!r}")
    speakers = rows.set_index("item")["speaker"].reindex(items)
    if speakers.isna().all():
        raise InputError(f"{tables[0].source}: names no speaker for any item of the votes")
    return speakers
