"""Writes a table as CSV, Markdown and LaTeX. Users' names stay text in each."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from madjax.data.files import write_whole
from madjax.data.tables import write_table


class Table(NamedTuple):
    values: pd.DataFrame  # numbers, for CSV
    shown: pd.DataFrame  # text, for people
    caption: str


def write_formats(table: Table, stem: Path) -> str:
    """Returns the Markdown."""
    text = markdown(table)
    write_table(stem.with_suffix(".csv"), table.values)
    write_whole(stem.with_suffix(".md"), text)
    write_whole(stem.with_suffix(".tex"), latex(table))
    return text


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_|<>&$~]|(?<=\])\(", r"\\\g<0>", " ".join(text.split()))

    rule = ["---"] + ["---:"] * (table.shown.shape[1] - 1)
    lines = [list(map(escaped, table.shown.columns)), rule, *table.shown.map(escaped).to_numpy()]
    return (
        "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + f"\n{escaped(table.caption)}\n"
    )


def latex(table: Table) -> str:
    """Needs the booktabs and graphicx packages."""
    columns = "l" + "r" * (table.shown.shape[1] - 1)
    # Braces keep a row that opens with [ or * from being read as an option of the line break.
    lines = [
        " & ".join(f"{{{_latex_text(cell)}}}" for cell in cells) + r" \\"
        for cells in (table.shown.columns, *table.shown.to_numpy())
    ]
    return "\n".join(
        [
            r"% \usepackage{booktabs, graphicx}",
            r"\begin{table*}\centering",
            rf"\caption{{{_latex_text(table.caption)}}}",
            r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"),
            r"\end{tabular}}",
            "\\end{table*}\n",
        ]
    )


def _latex_text(text: str) -> str:
    return unicode_to_latex(
        " ".join(text.split()), unknown_char_policy="keep", unknown_char_warning=False
    )
