"""Finds the votes in a table: `long` or `wide` selects their cells, and `answers` reads those."""

from madjax.answers.layouts.answers import Answers, code_answers
from madjax.answers.layouts.gold import read_gold
from madjax.answers.layouts.layout import LAYOUT_FILE, Layout, read_layout
from madjax.answers.layouts.reading import read_answers, read_votes

__all__ = [
    "LAYOUT_FILE",
    "Answers",
    "Layout",
    "code_answers",
    "read_answers",
    "read_gold",
    "read_layout",
    "read_votes",
]
