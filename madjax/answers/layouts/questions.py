"""Parts a table's answers by question: a column for each, or a column that names each row's."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from madjax.answers.labels import label_key
from madjax.answers.layouts.layout import Layout
from madjax.errors import InputError, check_limit, some_of
from madjax.tables import Table, column_key

MOST_QUESTIONS = 200
_MANY_REPEATS = 0.2  # of the rows
_NEARLY_ALL = 0.9


def question_column(table: Table, layout: Layout) -> pd.Series | None:
    return table.pick([table.need(layout.question)]).iloc[:, 0] if layout.question else None


def rows_by_question(names: pd.Series, source: str) -> dict[str, np.ndarray]:
    """Each question's rows, as a mask. Names that differ only in case or spacing are one."""
    code, spellings = pd.factorize(names.fillna("").astype(str).str.strip())
    if "" in spellings:
        row = names.index[code == spellings.get_loc("")][0]
        raise InputError(f"{source}, row {row}: {names.name} is empty")
    check_limit(source, len(spellings), MOST_QUESTIONS, f"questions under {names.name!r}")
    keys = np.array([label_key(name) for name in spellings])
    return {min(spellings[keys == key]): (keys == key)[code] for key in np.unique(keys)}


def refuse_unnamed_questions(table: Table, rows: pd.DataFrame, used: Collection[Hashable]) -> None:
    """Refuses a table in which another column seems to say what each row answers.

    `rows` are the item, the annotator, and the answer's cells.
    """
    others = [name for name in table.cells.columns.unique() if name and name not in used]
    if not others:
        return
    ids = rows.iloc[:, :2]
    repeats = int(ids.duplicated().sum())
    conflicting = repeats >= _MANY_REPEATS * len(rows) and rows.duplicated().sum() < repeats
    for name in others:
        named = column_key(name) == "question"
        if not (named or conflicting):
            continue
        cells = table.cells.loc[:, [name]].iloc[:, 0].fillna("")
        if not 1 < cells.nunique() <= min(MOST_QUESTIONS, len(rows) / 2):
            continue
        left = pd.concat([ids, cells], axis="columns").duplicated().sum()
        varies = named and cells.groupby(ids.iloc[:, 0]).nunique().max() > 1
        if varies or (conflicting and left <= (1 - _NEARLY_ALL) * repeats):
            raise InputError(
                f"{table.source}: an item has rows for several values of {name!r} "
                f"({some_of(cells.unique(), 3)}); if these are questions, give "
                f"--question={name!r}, and if not, say with --repeats how to count the rows"
            )
