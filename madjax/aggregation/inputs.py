"""Reads all that the aggregate command is given: votes in any layout, gold and speakers."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from madjax.answers.gold import Gold
from madjax.answers.layouts import (
    Layout,
    code_answers,
    read_answers,
    read_gold,
    read_layout,
)
from madjax.answers.votes import VoteTable
from madjax.corpus.utterances import ANNOTATIONS, UTTERANCES
from madjax.errors import InputError
from madjax.tables import Table, find_table, load_table

log = logging.getLogger(__name__)


class VoteInput(NamedTuple):
    """The command's flags."""

    file: Path
    layout: dict[str, Any]  # the fields of `Layout` that were given
    gold: Path | None = None
    speakers: Path | None = None
    speaker: str = "speaker"


def read_vote_input(
    given: VoteInput,
) -> tuple[list[VoteTable], list[Gold | None], pd.Series | None]:
    """Each question's votes and gold, and each item's speaker (missing where it is not known)."""
    path = find_table(given.file / ANNOTATIONS) if given.file.is_dir() else given.file
    corpus = path.parent if path.stem.casefold() == Path(ANNOTATIONS).stem else None
    layout = (read_layout(corpus) if corpus else Layout())._replace(**given.layout)
    answers = read_answers(path, layout, given.speaker)
    tables = code_answers(answers, layout)
    gold: list[Gold | None] = [None] * len(tables)
    if given.gold:
        tables, gold = read_gold(given.gold, layout, tables, [own.stated for own in answers])

    asked = given.speakers or given.speaker != "speaker"
    try:
        source = _speaker_table(given, answers[0].table, corpus, layout)
        if not asked and not source.find(given.speaker):
            return tables, gold, None
        return tables, gold, _speaker_of_item(source, layout, given.speaker, tables[0].items)
    except InputError as error:
        if asked:
            raise
        log.info("The report leaves out speakers: %s", error)
        return tables, gold, None


def _speaker_table(given: VoteInput, votes: Table, corpus: Path | None, layout: Layout) -> Table:
    path = given.speakers
    if not path and corpus and not votes.find(given.speaker):
        beside = find_table(corpus / UTTERANCES)
        path = beside if beside.is_file() else None
    return load_table(path, [_item_names(layout), given.speaker]) if path else votes


def _item_names(layout: Layout) -> list[str]:
    return [*layout.item_names, *Layout().item_names]


def _speaker_of_item(table: Table, layout: Layout, column: str, items: pd.Index) -> pd.Series:
    rows = table.pick([table.need(*_item_names(layout)), table.need(column)], whole=False)
    rows = rows.set_axis(["item", "speaker"], axis="columns")
    rows = rows[rows["speaker"] != ""].drop_duplicates()
    if (again := rows["item"].duplicated()).any():
        item = rows["item"][again].iloc[0]
        raise InputError(f"{table.source}, row {again.idxmax()}: a second speaker for {item!r}")
    speakers = rows.set_index("item")["speaker"].reindex(items)
    if speakers.isna().all():
        raise InputError(f"{table.source}: names no speaker for any item of the votes")
    return speakers
