"""Finds the votes in a table, whatever its layout."""

from madjax.data.layouts.answers import Answers, code_answers, read_answers, read_votes
from madjax.data.layouts.layout import Layout, read_layout

__all__ = ["Answers", "Layout", "code_answers", "read_answers", "read_layout", "read_votes"]
