"""The parts of a report, and their files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from madjax.files import protect_results, write_results
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL
from madjax.reports.attention import attention_table
from madjax.reports.figures import FIGURE_FILES, figure_files
from madjax.reports.formats import SUFFIXES, Table, markdown, table_files
from madjax.reports.questions import question_ranking, question_table
from madjax.reports.ranking import ranking_table, tuned_on_val
from madjax.reports.rows import Row, comparable, of_kind
from madjax.reports.scores import score_table

PARTS = ("table2", "table3", "ranking", "figures")
# The first kind that the runs have gets the part's own name.
_ENDINGS = {MULTI_LABEL: "", SINGLE_LABEL: "_single_label", RATING: "_rating"}

Maker = Callable[[Sequence[Row]], Table]


class Made(NamedTuple):
    files: dict[str, Callable[[Path], None]]
    text: str  # to print


def protect_parts(parts: Sequence[str], folder: Path) -> None:
    """Refuses, before any work, a folder in which they could replace files that are not ours."""
    for part in parts:
        names = [f"{part}{end}.{suffix}" for end in _ENDINGS.values() for suffix in SUFFIXES]
        protect_results(folder, _writer(part), FIGURE_FILES if part == "figures" else names)


def write_part(part: str, rows: Sequence[Row], folder: Path) -> str:
    """One of PARTS, or "ablation", which ranks the rows against the first. Returns its text."""
    made = _figures(rows, folder) if part == "figures" else _tables(part, rows)
    write_results(folder, _writer(part), made.files)
    return made.text


def _writer(part: str) -> str:
    """Each part has its own, so that writing one does not remove another's files."""
    return f"report ({part})"


def _figures(rows: Sequence[Row], folder: Path) -> Made:
    rows = comparable(rows)
    if not any(len(run.record.classes) for row in rows for run in row.runs):
        return Made({}, "The figures show classes, and these runs have ratings alone.")
    return Made(figure_files(rows), f"Wrote figure1 and figure3, as PDF and PNG, to {folder}")


def _tables(part: str, rows: Sequence[Row]) -> Made:
    tables = {part: attention_table(rows)} if part == "table3" else _of_each_kind(part, rows)
    files = {n: f for stem, table in tables.items() for n, f in table_files(table, stem).items()}
    return Made(files, "\n".join(map(markdown, tables.values())))


def _of_each_kind(part: str, rows: Sequence[Row]) -> dict[str, Table]:
    makers: dict[str, tuple[Maker, Maker]] = {
        "table2": (score_table, question_table),
        "ranking": (ranking_table, question_ranking),
        "ablation": (_ablation, partial(question_ranking, reference=rows[0].name)),
    }
    rows, tables = comparable(rows), dict[str, Table]()
    kinds = {question.kind for row in rows for run in row.runs for question in run.record.asked}
    for kind in (kind for kind in _ENDINGS if kind in kinds):
        make = makers[part][kind != MULTI_LABEL]
        tables[part + _ENDINGS[kind] * bool(tables)] = make(of_kind(rows, kind))
    return tables


def _ablation(rows: Sequence[Row]) -> Table:
    return ranking_table([*rows, *tuned_on_val(rows[0])], reference=rows[0].name)
