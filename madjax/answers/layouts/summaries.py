"""Asks about the rows and columns that people keep beside their votes: totals and remarks."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from madjax.answers.cells import split_cell
from madjax.answers.layout import Layout
from madjax.answers.layouts.derived import ENOUGH, derived_columns
from madjax.answers.spellings import label_key
from madjax.errors import InputError, at, some_of
from madjax.tables.numbers import as_number

_TOTALS = "(sub)?total|sum|mean|average|avg|median|majority|count|agreement|kappa|合計|平均"
_TOTAL = re.compile(rf"(grand )?({_TOTALS})s?( votes?)?(\(.*\)|:)?")
_NO_ANNOTATOR = re.compile(
    rf"(?<![a-z])({_TOTALS}|gold|truth|consensus|final|adjudicat[a-z]+|note|comment|remark|legend"
    r"|timestamp|duration|aggregated|answer key)s?(?![a-z])|^(labels?|time|date|mode|mv|n_[a-z]+s)$"
)
_EDGE_ROWS = 8  # as many as pandas' describe() adds
_LONGEST_NAME = 30  # A longer one is a question, which may hold any word.
_USUAL_HEADS = ("annotator", "worker", "labels", "label")


def names_no_annotator(name: object) -> bool:
    return _NO_ANNOTATOR.search(label_key(name)) is not None


def refuse_summary_rows(
    source: str, ids: pd.Series, cells: pd.DataFrame, wide: bool, exact: bool
) -> None:
    """A row with a total's name or, unless ids are `exact`, an odd id and cells of its own."""
    if ids.dtype.kind != "O":
        return
    edge = {*range(min(2, len(ids))), *range(max(len(ids) - _EDGE_ROWS, 0), len(ids))}
    usual = Counter(map(_form, ids.iloc[:: len(ids) // 100 + 1]))
    numbered = sum(count for form, count in usual.items() if form[0]) > max(2, usual.total() / 2)
    names = [str(name) for name in (ids.name, cells.columns[0])[: 1 if wide else 2]]
    headers = ids.isin([f(name) for name in names for f in (str, str.lower, str.title, str.upper)])
    heads = {*_USUAL_HEADS, *map(label_key, (ids.name, *cells.columns))}
    named = headers | ids.isin(["Total", "Subtotal"])
    for place in sorted({*edge, *np.flatnonzero(named)[:_EDGE_ROWS]}):
        key = label_key(ids.iloc[place])
        total = _TOTAL.fullmatch(key) and (numbered or (wide and place == len(ids) - 1))
        odd = numbered and usual[_form(ids.iloc[place])] < usual.total() / 3
        odd = odd or re.match(rf"({_TOTALS})\b", key) is not None
        if headers.iloc[place]:  # In a long table, a lone such cell is an id.
            odd = odd or wide or not heads.isdisjoint(map(label_key, cells.iloc[place]))
        if total or (odd and not exact and _alone(cells, place)):
            advice = "rename it" if total else "give --ids=exact"
            raise InputError(
                f"{at(source, ids.index[place])}: {ids.iloc[place]!r} looks like a summary or a "
                f"second header; delete it or, if it is an id, {advice}"
            )


def refuse_other_than_votes(
    source: str, ids: pd.Series, columns: list[pd.Series], layout: Layout
) -> None:
    """Asks about a wide table's columns that a wildcard took, and a form's rows."""
    patterns = layout.annotator_columns or layout.item_columns
    odd = _doubtful_columns(columns, layout) if "*" in patterns else []
    if "*" in "".join(layout.annotator_columns) and not odd:
        odd = [
            str(cells.name) for cells in columns if len(cells) and names_no_annotator(cells.name)
        ]
    if odd := [name for name in odd if name not in layout.exclude]:
        flag = "--item-columns" if layout.item_columns else "--annotator-columns"
        raise InputError(
            f"{source}: the cells under {some_of(odd)} may not be answers; name the columns that "
            f"are, as in {flag}=FIRST..LAST"
        )
    for row, name in ids.items() if layout.item_columns and not layout.ids else ():
        if names_no_annotator(name) and name not in layout.exclude:
            advice = "give --exclude, or --ids=exact to keep it"
            raise InputError(f"{at(source, row)}: {name!r} may be no annotator; {advice}")


def _doubtful_columns(columns: list[pd.Series], layout: Layout) -> list[str]:
    """Those with a summary's name, with answers of another sort, or made from the others."""
    expected = set(map(label_key, (*layout.skip, *layout.none, *(layout.classes or ()))))
    found = [
        {label_key(x) for cell in cells.unique() for x in split_cell(cell, layout.separator)}
        for cells in columns
    ]
    if layout.rated:  # On a fine scale, no two annotators need give the same number.
        found = [{key if np.isnan(as_number(key)) else "0" for key in keys} for keys in found]
    uses, count = Counter(key for keys in found for key in keys), sum(map(len, columns))
    derived = derived_columns(columns, bool(layout.annotator_columns), layout.rated)
    # Annotators draw on one set of answers, whereas each item may get its own.
    shared = {key for key in uses if uses[key] > 1}
    shared &= _main_answers(found, uses) if layout.annotator_columns else shared
    return [
        str(cells.name)
        for place, (cells, keys) in enumerate(zip(columns, found, strict=True))
        if place in derived
        or (names_no_annotator(cells.name) and len(str(cells.name)) < _LONGEST_NAME and len(cells))
        or (
            0 < len(keys) < len(uses)
            and not (keys & shared or keys & expected)
            and (len(cells) >= ENOUGH or (cells.is_unique and count > 2 * ENOUGH * len(uses)))
        )
    ]


def _main_answers(found: list[set[str]], uses: Counter[str]) -> set[str]:
    """The most widespread answer, and all that are linked to it by sharing columns."""
    main = set(sorted(uses, key=lambda key: (-uses[key], key))[:1])
    while main != (main := main.union(*(keys for keys in found if keys & main))):
        pass
    return main


def _form(text: object) -> tuple[bool, bool]:
    return re.search(r"\d", str(text)) is not None, " " in str(text)


def _alone(cells: pd.DataFrame, place: int) -> bool:
    """Whether most of a row's cells hold what no other row does."""
    own = [cell for cell in cells.iloc[place] if cell != ""]
    others = np.arange(len(cells)) != place
    elsewhere = {
        x for _, column in cells.items() for x in column[column.isin(own) & others].unique()
    }
    return 2 * sum(cell in elsewhere for cell in own) < len(own)
