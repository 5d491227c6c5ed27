"""Users' names stay legible in figures and in LaTeX."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from madjax.evaluation.record import Record
from madjax.pages.names import shorten, text_width
from madjax.reports.figures import annotator_figure, figure_style
from madjax.reports.formats import Table, latex

NAMES = ["<script>", "=1+1", "../x", "a_b%", "喜び", r"$\frac{&#", "[a]|~^", "colère"]


@pytest.mark.filterwarnings("error:Glyph")
def test_a_figure_has_a_glyph_for_each_letter_and_parses_no_maths():
    names, count = np.array(NAMES), len(NAMES)
    record = Record._make([None] * len(Record._fields))._replace(
        classes=names,
        speakers=names,
        annotators=names[4:],
        training_positives=np.eye(count),
        pairs=np.array([[0, 0], [1, 1]]),
        pair_votes=np.ones(2),
        pair_labels=np.eye(2, count),
    )
    with figure_style():
        figure = annotator_figure(record)
        figure.savefig(io.BytesIO(), format="pdf")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == NAMES


def test_a_long_name_keeps_its_ends():
    assert shorten("conversation_2024_03_01_clip_17", 15) == "convers…clip_17"
    assert text_width(shorten("喜び" * 20, 15)) <= 15


def has_latex():
    if not all(map(shutil.which, ["pdflatex", "kpsewhich", "pdftotext"])):
        return False
    return not subprocess.run(["kpsewhich", "booktabs.sty", "udmj55.tfm"], check=False).returncode


@pytest.mark.skipif(not has_latex(), reason="needs pdflatex with Japanese, and pdftotext")
def test_a_table_compiles_and_shows_its_names(tmp_path):
    table = latex(Table(pd.DataFrame(), pd.DataFrame({"Method": NAMES}), NAMES[4]))
    preamble = (
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs,graphicx,CJKutf8}"
    )
    document = f"{preamble}\\begin{{document}}\n{table}\\end{{document}}"
    (tmp_path / "t.tex").write_text(document, encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True)
    shown = subprocess.check_output(["pdftotext", "t.pdf", "-"], cwd=tmp_path).decode()
    assert all(name in shown for name in NAMES)
