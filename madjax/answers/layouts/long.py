"""Selects the answers in a table with a row per answer."""

from collections.abc import Collection

import numpy as np

from madjax.answers.labels import MOST_CLASSES
from madjax.answers.layouts import label_studio
from madjax.answers.layouts.answers import Selection
from madjax.answers.layouts.layout import Layout
from madjax.answers.layouts.questions import (
    MOST_QUESTIONS,
    question_column,
    refuse_unnamed_questions,
)
from madjax.answers.layouts.strays import refuse_edge_rows
from madjax.errors import InputError, check_limit
from madjax.tables import Table

_STATUS = ("AssignmentStatus", "ASSIGNMENT:status", label_studio.STATUS)  # MTurk's, Toloka's
_NO_VOTE = ("rejected", "expired", "skipped", "active", "unannotated")


def select_long(
    table: Table, ids: list[str], layout: Layout, spared: Collection[str] = ()
) -> Selection:
    """`ids` names the item's column and, unless this is gold, the annotator's."""
    if layout.class_columns:
        names = table.matching(layout.class_columns, {*ids, *spared})
        if not names:
            raise InputError(f"{table.source}: has no column of a class")
        check_limit(table.source, len(names), MOST_CLASSES, "columns of classes")
    elif layout.rules:
        names = list(dict.fromkeys(table.need(rule.column) for rule in layout.parsed_rules))
    elif layout.labels and not table.find(layout.labels):
        names = table.matching([layout.labels], {*ids, *spared})
        check_limit(table.source, len(names), MOST_QUESTIONS, "columns of questions")
    else:
        names = [table.need(*layout.label_names, advice="give --labels, --class-columns or --rule")]
    rows = table.pick([*ids, *names], whole=not layout.class_columns)
    if len(ids) > 1:
        refuse_edge_rows(table.source, rows[ids[0]], rows.iloc[:, 1:], wide=False)

    skipped, column = np.zeros(len(rows), bool), table.find(*_STATUS)
    question = question_column(table, layout)
    used = [*ids, *names, column, None if question is None else question.name]
    if len(ids) > 1 and question is None and layout.repeats is None:
        refuse_unnamed_questions(table, rows, used)
    notes = table.note_unused(used)
    if column is not None:
        status = table.pick([column], whole=False)[column].str.casefold()
        skipped = status.isin(_NO_VOTE).to_numpy()
        counts = status[skipped].value_counts().sort_index()
        notes += [f"Rows that are {name}, and so no vote: {n:,}." for name, n in counts.items()]
    return Selection(rows[ids], rows[names], skipped, notes, question)
