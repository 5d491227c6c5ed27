"""Reads all that the aggregate command is given: votes in any layout, gold and speakers."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from madjax.answers.gold import Gold, code_gold
from madjax.answers.labels import SEPARATOR
from madjax.answers.layouts import (
    Layout,
    code_answers,
    read_answers,
    read_gold_answers,
    read_layout,
)
from madjax.answers.layouts.answers import Answers, refuse_gaps
from madjax.answers.votes import VoteTable
from madjax.corpus.utterances import ANNOTATIONS, UTTERANCES
from madjax.errors import InputError
from madjax.tables import Table, find_table, load_table

log = logging.getLogger(__name__)


class VoteInput(NamedTuple):
    """The command's flags."""

    file: Path
    layout: dict[str, Any]  # the fields of `Layout` that were given
    repeats: str = "distinct"
    gold: Path | None = None
    speakers: Path | None = None
    speaker: str = "speaker"


def read_vote_input(given: VoteInput) -> tuple[VoteTable, Gold | None, pd.Series | None]:
    """The votes, gold, and each item's speaker (missing where it is not known)."""
    path = find_table(given.file / ANNOTATIONS) if given.file.is_dir() else given.file
    corpus = path.parent if path.stem.casefold() == Path(ANNOTATIONS).stem else None
    layout = (read_layout(corpus) if corpus else Layout())._replace(**given.layout)
    answers = read_answers(path, layout, given.speaker)
    table, gold = code_answers(answers, layout.separator, given.repeats), None
    if given.gold:
        table, gold = _add_gold(table, given.gold, layout)

    asked = given.speakers or given.speaker != "speaker"
    try:
        source = _speaker_table(given, answers.table, corpus, layout)
        if not asked and not source.find(given.speaker):
            return table, gold, None
        return table, gold, _speaker_of_item(source, layout, given.speaker, table.items)
    except InputError as error:
        if asked:
            raise
        log.info("The report leaves out speakers: %s", error)
        return table, gold, None


def _add_gold(table: VoteTable, path: Path, layout: Layout) -> tuple[VoteTable, Gold]:
    known = read_gold_answers(path, layout, list(table.classes))
    fixed = list(table.classes) if layout.rules or layout.class_columns else layout.classes
    # No label holds our own separator, so gold may use it whatever the votes use.
    ours = known.rows.iloc[:, 1].str.contains(SEPARATOR, regex=False).any()
    separator = SEPARATOR if ours else layout.separator
    _refuse_blanks(known, table)
    voted = len(table.classes)
    table, gold = code_gold(known.rows, str(path), table, separator=separator, classes=fixed)
    refuse_gaps(known, table.classes[voted:])
    notes = [*known.notes, *([f"Skips: {known.skips:,}."] if known.skips else [])]
    return table._replace(account=(*table.account, *(f"{path.name}: {n}" for n in notes))), gold


def _refuse_blanks(gold: Answers, table: VoteTable) -> None:
    """Where each vote is for one class of several, a partly filled column may be unfinished."""
    blank, chosen = gold.rows.iloc[:, 1] == "", table.votes.chosen
    if blank.any() and not blank.all() and chosen.shape[1] > 1 and (chosen.sum(1) == 1).all():
        raise InputError(
            f"{gold.table.source}, row {blank.idxmax()}: is empty, though every vote has one "
            "label; give --skip='' if its label is not known, or write [] for no label"
        )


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
