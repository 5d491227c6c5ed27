"""The parts of a report. Each writes its files into a folder, and returns text to print."""

from collections.abc import Callable, Sequence
from pathlib import Path

from madjax.reports.attention import attention_table
from madjax.reports.figures import write_figures
from madjax.reports.formats import write_formats
from madjax.reports.ranking import ranking_table
from madjax.reports.rows import Row, comparable
from madjax.reports.scores import score_table

WRITERS: dict[str, Callable[[Sequence[Row], Path], str]] = {
    "table2": lambda rows, folder: write_formats(score_table(rows), folder / "table2"),
    "table3": lambda rows, folder: write_formats(attention_table(rows), folder / "table3"),
    "ranking": lambda rows, folder: write_formats(ranking_table(rows), folder / "ranking"),
    "figures": lambda rows, folder: write_figures(comparable(rows), folder),
}
