"""Reads a file of gold for the questions of some votes."""

from collections.abc import Sequence
from pathlib import Path

from madjax.answers.gold import Gold, code_gold
from madjax.answers.kinds import Stated
from madjax.answers.labels import SEPARATOR
from madjax.answers.layouts.answers import Answers, refuse_gaps
from madjax.answers.layouts.layout import Layout
from madjax.answers.layouts.reading import read_gold_answers
from madjax.answers.votes import VoteTable
from madjax.errors import InputError, some_of
from madjax.questions import RATING


def read_gold(
    path: Path, layout: Layout, tables: Sequence[VoteTable], stated: Sequence[Stated]
) -> tuple[list[VoteTable], list[Gold | None]]:
    """Each question's gold, and its table with what gold adds."""
    found: list[tuple[VoteTable, Gold | None]] = []
    for table, own in zip(tables, stated, strict=True):
        known = read_gold_answers(path, layout, table.question, alone=len(tables) == 1)
        found.append((table, None) if known is None else _coded(known, table, own, layout))
    if all(gold is None for _, gold in found):
        names = some_of((table.question.name for table in tables), 12)
        raise InputError(f"{path}: has no column for any of the questions {names}")
    return [table for table, _ in found], [gold for _, gold in found]


def _coded(
    known: Answers, table: VoteTable, stated: Stated, layout: Layout
) -> tuple[VoteTable, Gold]:
    source = known.table.source
    # No label holds our own separator, so gold may use it whatever the votes use.
    ours = known.rows.iloc[:, 1].str.contains(SEPARATOR, regex=False).any()
    if table.question.kind != RATING:
        _refuse_blanks(known, table)
    voted = len(table.classes)
    table, gold = code_gold(
        known.rows, source, table, stated, SEPARATOR if ours else layout.separator
    )
    refuse_gaps(known, table.classes[voted:])
    notes = [*known.notes, *([f"Skips: {known.skips:,}."] if known.skips else [])]
    notes = [f"{Path(source).name}: {note}" for note in notes]
    return table._replace(account=(*table.account, *notes)), gold


def _refuse_blanks(gold: Answers, table: VoteTable) -> None:
    """Where each vote is for one class of several, a partly filled column may be unfinished."""
    blank, chosen = gold.rows.iloc[:, 1] == "", table.votes.chosen
    if blank.any() and not blank.all() and chosen.shape[1] > 1 and (chosen.sum(1) == 1).all():
        raise InputError(
            f"{gold.table.source}, row {blank.idxmax()}: is empty, though every vote has one "
            "label; give --skip='' if its label is not known, or write [] for no label"
        )
