"""Qualtrics and Google Forms: a row per respondent, and a column per item."""

import re
from dataclasses import replace

from madjax.answers.cells import SEPARATOR
from madjax.answers.exports.fields import STATUS, Adapted, with_defaults
from madjax.answers.layout import Layout
from madjax.answers.spellings import joining_mark
from madjax.errors import InputError
from madjax.tables import Table, column_key
from madjax.tables.writing import distinct_names

_QUALTRICS_EXTRA = re.compile(
    r"[_ ](TEXT|DO|NPS_GROUP|(?i:BROWSER|VERSION|OS|RESOLUTION|CLICK|SUBMIT))(?![A-Za-z])"
)
_NO_RESPONSE = r".*(?:preview|spam|test).*|1|2|8|9|12|17|40"  # a response's type, or its code
# Qualtrics joins choices by a bare comma. Within a choice, a space or a number's thousands follow.
_JOINING_COMMA = re.compile(r"(?<!\d),(?=\S)|,(?!\s|\d{3}\b)")
_ABOUT_RESPONDENT = re.compile(
    r"(?i)^(age|gender|sex|consent)$|\b(your (age|gender|sex)|old are you|(i|you) consent)\b"
)
_TIMESTAMP = "timestamp|horodateur|zeitstempel|marca temporal|carimbo de data/hora|タイムスタンプ"
_RESPONDENT = r"e-?mail( address)?|username|(your |full )?name|pseudo|nickname|nom|名前|氏名"
_RESPONDENT += r"|what is your name\??"


def read_qualtrics(table: Table, layout: Layout) -> Adapted:
    """Under the header stand the questions' texts and, except in a workbook, their ids."""
    if not (who := table.find("ResponseId")):
        return None
    top = table.cells.head(2).astype(str)
    extra = int(top[who].str.contains(r"(?i)response id|ImportId").sum())
    if not extra and not top[who].str.startswith("R_").all():
        return None
    ids = top.iloc[max(extra - 1, 0)]
    if "ImportId" in ids[who]:
        ids = ids[ids.str.contains(r"QID\d")]
    else:  # The questions follow what it records of each response.
        ids = ids.index.to_series().loc[table.find("UserLanguage") or who :].iloc[1:]
    items = [
        name
        for name in ids.index
        if not _QUALTRICS_EXTRA.search(ids[name])
        and not any(map(_ABOUT_RESPONDENT.search, (name, str(top[name].iloc[0]) * bool(extra))))
    ]
    if ids[items].str.contains("choiceId").any() and not layout.class_columns:
        raise InputError(f"{table.source}: export it again without 'Split multi-value fields'")
    cells = table.cells.iloc[extra:].copy()
    if "Status" in cells:
        trial = cells["Status"].astype(str).str.fullmatch(_NO_RESPONSE, case=False)
        cells[STATUS] = trial.map({True: "previews, tests or spam", False: ""})
    table = replace(table, cells=cells, spared=cells.columns.difference(items))
    layout = with_defaults(table, _by_item(table, layout), annotator=who)
    if layout.item_columns and layout.separator in (SEPARATOR, ",") and not layout.rated:
        for name in items:
            cells[name] = cells[name].map(_rejoined)
        layout = layout._replace(separator=SEPARATOR)
    return table, layout._replace(skip=["-99", *layout.skip])  # seen, but not answered


def read_google_form(table: Table, layout: Layout) -> Adapted:
    """A quiz adds a total, and the columns "QUESTION [Score]" and "QUESTION [Feedback]"."""
    names = list(table.cells.columns)
    if not re.fullmatch(_TIMESTAMP, column_key(names[0])):
        return None
    if not (layout := _by_item(table, layout)).item_columns:
        return None
    people = [name for name in names if re.fullmatch(_RESPONDENT, column_key(name))]
    first, known = table.cells.iloc[0, 1:3].items(), set(names)
    totals = [n for n, cell in first if n == "Score" or re.fullmatch(r"[\d.,]+ / \d+", str(cell))]
    marks = [name for name in names if name.endswith("]") and name.rpartition(" [")[0] in known]
    others = {*table.spared, names[0], *people, *totals, *marks}
    others |= {name for name in names if _ABOUT_RESPONDENT.search(name)}
    unique = distinct_names(names)  # Each item may come with the same question.
    spared = [new for old, new in zip(names, unique, strict=True) if old in others]
    table = replace(table, cells=table.cells.set_axis(unique, axis="columns"), spared=spared)
    if people and (table.column(people[0]) != "").all():
        layout = with_defaults(table, layout, annotator=people[0])
    if layout.separator == SEPARATOR:  # Forms joins ticks by semicolons, and Sheets by commas.
        items = table.matching(layout.item_columns, {*table.spared, layout.annotator})
        cells = {str(c) for _, own in table.pick(items, whole=False).items() for c in own.unique()}
        mark = joining_mark(cells, cells)[1]
        joined = mark in (";", ",") and not any(SEPARATOR in cell for cell in cells)
        layout = layout._replace(separator=mark if joined else SEPARATOR)
    return table, layout


def _rejoined(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    codes = re.fullmatch(r"[\d,]+", cell)
    return cell.replace(",", SEPARATOR) if codes else _JOINING_COMMA.sub(SEPARATOR, cell)


def _by_item(table: Table, layout: Layout) -> Layout:
    """Unless the flags or the columns say that a row is about one item."""
    flagged = layout.item_columns or layout.annotator_columns or layout.class_columns
    by_row = layout.item or layout.labels or table.find(*layout.names("item"))
    return layout if flagged or by_row else layout._replace(item_columns=["*"])
