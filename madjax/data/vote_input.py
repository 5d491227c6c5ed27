"""Reads all that the aggregate command is given: votes in any layout, gold and speakers."""

import logging
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from madjax.data.gold import Gold, code_gold
from madjax.data.tables import column_key, read_table
from madjax.data.utterances import ANNOTATIONS, UTTERANCES
from madjax.data.vote_layouts import from_label_studio, from_wide
from madjax.data.votes import VoteTable, code_votes, pick_columns
from madjax.errors import InputError

log = logging.getLogger(__name__)


class VoteInput(NamedTuple):
    """The command's flags of the same names."""

    file: Path
    gold: Path | None
    speakers: Path | None
    item: str
    annotator: str
    labels: str | None
    speaker: str
    separator: str
    classes: str | None
    wide: bool
    repeats: str


def read_vote_input(given: VoteInput) -> tuple[VoteTable, Gold | None, pd.Series | None]:
    """The votes, gold, and each item's speaker (missing where it is not known)."""
    path = given.file / ANNOTATIONS if given.file.is_dir() else given.file
    classes = None
    if given.classes is not None:
        classes = [name.strip() for name in given.classes.split(",") if name.strip()]
    rows, speaker_rows, notes = _vote_rows(path, given)
    table = code_votes(
        rows, str(path), separator=given.separator, classes=classes, repeats=given.repeats
    )
    table, gold = table._replace(account=(*table.account, *notes)), None
    if given.gold:
        rows = _columns_by_either_name(given.gold, given.item, (given.labels or "labels", "labels"))
        table, gold = code_gold(
            rows, str(given.gold), table, separator=given.separator, classes=classes
        )
    return table, gold, _speakers(path, given, speaker_rows, table.items)


def _vote_rows(path: Path, given: VoteInput) -> tuple[pd.DataFrame, pd.DataFrame | None, list[str]]:
    """Item, annotator and labels; item and speaker if the file has them; notes for the account."""
    if path.suffix.lower() == ".json":
        rows, skips = from_label_studio(path, given.labels)
        return rows, None, [f"{skips:,} skips are not votes."] if skips else []
    columns = (
        [given.item] if given.wide else [given.item, given.annotator, given.labels or "labels"]
    )
    table = read_table(path, columns, names_are_ids=given.wide)
    speaker, speaker_rows = column_key(given.speaker), None
    table = table.rename(columns=lambda name: speaker if column_key(name) == speaker else name)
    if speaker in table and speaker not in map(column_key, columns):
        speaker_rows = pick_columns(table, [given.item, speaker])
        table = table.drop(columns=speaker)
    rows = from_wide(table, given.item) if given.wide else pick_columns(table, columns)
    return rows, speaker_rows, []


def _speakers(
    path: Path, given: VoteInput, rows: pd.DataFrame | None, items: pd.Index
) -> pd.Series | None:
    beside = path.with_name(UTTERANCES)
    in_corpus = rows is None and path.name == ANNOTATIONS and beside.is_file()
    source = given.speakers or (beside if in_corpus else path)
    asked = given.speakers or given.speaker != "speaker"
    try:
        if source != path or (asked and rows is None):
            rows = _columns_by_either_name(source, given.item, (given.speaker, given.speaker))
        return None if rows is None else _speaker_of_item(rows, source, items)
    except InputError as error:
        if asked:
            raise
        log.info("The report leaves out speakers: %s", error)
        return None


def _speaker_of_item(rows: pd.DataFrame, source: Path, items: pd.Index) -> pd.Series:
    rows = rows.set_axis(["item", "speaker"], axis="columns")
    rows = rows[rows["speaker"] != ""].drop_duplicates()
    if (again := rows["item"].duplicated()).any():
        item = rows["item"][again].iloc[0]
        raise InputError(f"{source}, row {again.idxmax()}: a second speaker for {item!r}")
    speakers = rows.set_index("item")["speaker"].reindex(items)
    if speakers.isna().all():
        raise InputError(f"{source}: names no speaker for any item of the votes")
    return speakers


def _columns_by_either_name(path: Path, item: str, other: tuple[str, str]) -> pd.DataFrame:
    """The item column and one more, under the votes' names or else under the standard ones."""
    given, standard = [item, other[0]], ["item", other[1]]
    try:
        return pick_columns(read_table(path, given), given)
    except InputError:
        if given == standard:
            raise
        return pick_columns(read_table(path, standard), standard)
