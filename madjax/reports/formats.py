"""Writes a table as CSV, Markdown and LaTeX. Users' names stay text in each."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pylatexenc.latexencode import UnicodeToLatexEncoder

from madjax.files import write_whole
from madjax.tables import write_table

SUFFIXES = ("csv", "md", "tex")
_NAMES = ("Question", "Method", "Note")  # columns of text, which are set flush left
_ENCODER = UnicodeToLatexEncoder(unknown_char_policy="keep", unknown_char_warning=False)
_JAPANESE = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]+")
_PACKAGES = "% \\usepackage{booktabs, graphicx}\n"
_FOR_JAPANESE = r"""% For Japanese, add CJKutf8 (pdfLaTeX), luatexja (LuaLaTeX) or xeCJK (XeLaTeX).
\ifdefined\endCJK\DeclareRobustCommand\madjaxcjk[1]{\begin{CJK}{UTF8}{min}#1\end{CJK}}
\else\DeclareRobustCommand\madjaxcjk[1]{#1}\fi
"""


class Table(NamedTuple):
    values: pd.DataFrame  # numbers, for CSV
    shown: pd.DataFrame  # text, for people
    caption: str


def table_files(table: Table, stem: str) -> dict[str, Callable[[Path], None]]:
    """For `write_results`."""
    writers = [
        partial(write_table, table=table.values),
        *(partial(write_whole, content=form(table)) for form in (markdown, latex)),
    ]
    return {f"{stem}.{suffix}": write for suffix, write in zip(SUFFIXES, writers, strict=True)}


def markdown(table: Table) -> str:
    return f"{markdown_table(table.shown)}\n\n{_markdown_text(table.caption)}\n"


def markdown_table(shown: pd.DataFrame) -> str:
    rule = ["---" if left else "---:" for left in _flush_left(shown)]
    lines = [list(map(_markdown_text, shown.columns)), rule, *shown.map(_markdown_text).to_numpy()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def latex(table: Table) -> str:
    """The first line names the packages that it needs."""
    columns = "".join("l" if left else "r" for left in _flush_left(table.shown))
    # Braces keep a row that opens with [ or * from being read as an option of the line break.
    lines = [
        " & ".join(f"{{{_latex_text(cell)}}}" for cell in cells) + r" \\"
        for cells in (table.shown.columns, *table.shown.to_numpy())
    ]
    body = "\n".join(
        [
            r"\begin{table*}\centering",
            rf"\caption{{{_latex_text(table.caption)}}}",
            r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"),
            r"\end{tabular}}",
            "\\end{table*}\n",
        ]
    )
    return _PACKAGES + (_FOR_JAPANESE if _JAPANESE.search(body) else "") + body


def _flush_left(shown: pd.DataFrame) -> list[bool]:
    return [not place or name in _NAMES for place, name in enumerate(shown.columns)]


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_|<>&$~]|(?<=\])\(", r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return _JAPANESE.sub(r"\\madjaxcjk{\g<0>}", _ENCODER.unicode_to_latex(" ".join(text.split())))
