"""Finds the votes in tables: `selection` picks their cells, and `answers` reads those."""

from madjax.answers.layout import LAYOUT_FILE, Layout, read_layout
from madjax.answers.layouts.answers import code_answers
from madjax.answers.layouts.gold import read_gold
from madjax.answers.layouts.reading import read_answers, read_votes

__all__ = [
    "LAYOUT_FILE",
    "Layout",
    "code_answers",
    "read_answers",
    "read_gold",
    "read_layout",
    "read_votes",
]
