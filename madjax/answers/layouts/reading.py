"""Reads the votes in one or several files, sheets or frames, as one input."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from madjax.answers.cells import SEPARATOR
from madjax.answers.exports import adapt
from madjax.answers.kinds import stated_of
from madjax.answers.layout import FILE, Layout
from madjax.answers.layouts.answers import Answers, code_answers, interpret, marked
from madjax.answers.layouts.rules import parse_rule
from madjax.answers.layouts.selection import MANY_REPEATS, Selection, select
from madjax.answers.layouts.summaries import names_no_annotator
from madjax.answers.spellings import label_key
from madjax.answers.votes import VoteTable
from madjax.errors import InputError, at, counted, some_of
from madjax.tables import Table, column_key
from madjax.tables.grid import Sought
from madjax.tables.reading import Sources, load_all

_ABOUT_ITEMS = ("conversation", "split", "audio", "video", "listener_video", "start", "end", "text")


def read_votes(path: Path, layout: Layout = Layout()) -> VoteTable:  # noqa: B008 (immutable)
    """Of a file that holds one question."""
    [table] = code_answers(read_answers(path, layout), layout)
    return table


def read_answers(sources: Sources, layout: Layout, speaker: str = "speaker") -> list[Answers]:
    """No wildcard takes the column `speaker`, or another of the utterances' standard columns."""
    layout.check()
    loaded = load_all(sources, _sought(layout), layout.sheet, layout.encoding)
    found, described = [], {column_key(speaker), *_ABOUT_ITEMS}
    for name, table in loaded:
        spared = [own for own in table.cells.columns if column_key(own) in described]
        cells = table.cells
        if len(loaded) > 1 or layout.annotator == FILE:
            cells = cells.assign(**{FILE: pd.Series(name, cells.index, "category")})
        table, own = adapt(replace(table, cells=cells, spared=spared), layout)
        if len(loaded) > 1 and not layout.annotator:
            _check_named_by_file(table, own, name)
        found.append((table, own))
    headers = {frozenset(map(column_key, table.cells.columns)) for _, table in loaded}
    sheets = [table.source for _, table in loaded if ", sheet " in table.source]
    if sheets and layout.annotator_columns and not layout.sheet and len(headers) > 1:
        raise InputError(f"{sheets[0]}: other sheets fit too; give --sheet=NAME, or --sheet='*'")
    return gather(found)


def _check_named_by_file(table: Table, layout: Layout, name: str) -> None:
    """Among several, a table that names no annotators is one annotator's."""
    if layout.annotator_columns or layout.item_columns or table.find(*layout.names("annotator")):
        return
    ids = [
        table.need(*layout.names("item"), advice="give --item"),
        table.find(layout.question or ""),
    ]
    if (
        names_no_annotator(name)
        or table.cells.duplicated([*filter(None, ids)]).mean() > MANY_REPEATS
    ):
        raise InputError(
            f"{table.source}: {name!r} may be no annotator, or several; leave it out (see "
            f"--sheet), or give --annotator a column, or '{FILE}' for that name"
        )


def gather(found: Sequence[tuple[Table, Layout]], gold: bool = False) -> list[Answers]:
    """Joins the tables' answers by question. The notes go with the first question."""
    tables, several = [table for table, _ in found], len(found) > 1
    source = f"{tables[0].source} and {len(found) - 1:,} more" if several else tables[0].source
    notes = [f"Read as one: {some_of((table.source for table in tables), 12)}."] * several
    parts: dict[str, tuple[str, dict[str, Selection]]] = {}
    for table, own in found:
        questions, told = select(table, own, gold)
        notes += [*table.notes, *told]
        for name, part in questions.items():
            part = part._replace(skipped=part.skipped | marked(part.cells, own.skip))
            key = "labels" if column_key(name) == "label" else label_key(name)
            parts.setdefault(key, (name, {}))[1][table.source] = part
    # What the exports told of themselves holds for all.
    separator = next((own.separator for _, own in found if own.separator != SEPARATOR), SEPARATOR)
    layout = own._replace(kind=[k for _, own in found for k in own.kind], separator=separator)
    joined = [_joined(own, layout) for _, own in parts.values()]
    if layout.exclude:
        joined, note = _without(joined, list(map(str, layout.exclude)), source)
        notes.append(note)
    stated = stated_of([name for name, _ in parts.values()], layout.kind, layout.classes)
    answers = [
        interpret(source, part, layout, own) for part, own in zip(joined, stated, strict=True)
    ]
    answers[0].notes[:0] = dict.fromkeys(notes)
    return [own._replace(tables=tables) for own in answers]


def _joined(parts: dict[str, Selection], layout: Layout) -> Selection:
    """Several tables' rows are known by source and row."""
    (source, first), *others = parts.items()
    names = {column_key(name): name for name in first.cells.columns}
    for other, part in others:
        cells = part.cells.rename(columns=lambda name: names.get(column_key(name), name))
        cells = cells.set_axis(first.cells.columns, axis=1) if not layout.class_columns else cells
        if odd := set(cells.columns) ^ set(first.cells.columns):
            raise InputError(f"only one of {source} and {other} has a column for {some_of(odd)}")
        parts[other] = Selection(part.ids.set_axis(first.ids.columns, axis=1), cells, part.skipped)
    whole = first
    if others:
        whole = Selection(
            *(pd.concat(own, keys=[*parts]) for own in zip(*parts.values(), strict=True))
        )
    if layout.repeats is None and (others or layout.item_columns) and whole.ids.shape[1] > 1:
        _refuse_shared_names(whole, source, bool(layout.item_columns))
    return whole


def _refuse_shared_names(whole: Selection, source: str, form: bool) -> None:
    """Two files, or two rows of a form, may hold two people or two rounds under one name."""
    rows = pd.concat([whole.ids, whole.cells], axis="columns", ignore_index=True)[~whole.skipped]
    rows = rows.drop_duplicates()
    again = rows.duplicated([0, 1])
    if not form:  # Within a long table, rows may repeat.
        again &= ~rows.assign(source=rows.index.get_level_values(0)).duplicated([0, 1, "source"])
    for row, item, name, *_ in rows[again].head(1).itertuples():
        raise InputError(
            f"{at(source, row)}: {name!r} has given {item!r} another answer before; if these are "
            "two people, give an --annotator that tells them apart, and if not, give --repeats"
        )


def _without(parts: list[Selection], names: list[str], source: str) -> tuple[list[Selection], str]:
    known = {str(name) for part in parts for name in part.ids.iloc[:, 1].unique()}
    for name in set(names) - known:
        raise InputError(
            f"{source}: --exclude names {name!r}, who is not among {some_of(sorted(known))}"
        )
    kept, count = [], 0
    for ids, cells, skipped in parts:
        rows = ~ids.iloc[:, 1].astype(str).isin(names).to_numpy()
        ids, count = ids.astype("category")[rows], count + int((~rows).sum())
        ids.isetitem(1, ids.iloc[:, 1].cat.remove_unused_categories().array)
        kept.append(Selection(ids, cells[rows], skipped[rows]))
    return kept, f"Left out {counted(count, 'row')} by {some_of(names)}."


def _sought(layout: Layout) -> Sought:
    """Only the columns that this layout must have, since an answer may be any other's name."""
    patterns = (*layout.annotator_columns, *layout.item_columns, *layout.class_columns)
    parts = [part for pattern in patterns for part in (pattern, *re.split(r",|\.\.", pattern))]
    named = [parts] if parts else []
    if layout.item_columns:
        return [*named, *filter(None, [layout.annotator])]
    if layout.annotator_columns:
        return [*named, layout.names("item")]
    labels = [*layout.names("labels"), *(layout.labels or "").split(",")]
    answers = named or [[parse_rule(rule).column] for rule in layout.rules] or [labels]
    return [layout.names("item"), layout.names("annotator"), *answers]
