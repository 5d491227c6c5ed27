"""Exports with a record per task: Prodigy's, Argilla's, and datasets with a list of annotators."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from madjax.answers.cells import decoded
from madjax.answers.exports.fields import NO_ANSWER, STATUS, Adapted, is_free_text, with_defaults
from madjax.answers.layout import Layout
from madjax.errors import InputError
from madjax.tables import Table
from madjax.tables.reading import records_table

_ARGILLA_RESPONSES = re.compile(r"responses\.(.+)|(.+)\.responses\.users")
_PRODIGY_INPUTS = ("item", "id", "path", "audio", "video", "image", "text", "_input_hash")


def read_prodigy(table: Table, layout: Layout) -> Adapted:
    """A choice counts if it was accepted. Without choices, accept and reject are the answers."""
    if not (table.find("answer") and table.find("_input_hash", "_task_hash", "_annotator_id")):
        return None
    cells, binary = table.cells, layout.labels == "answer"
    if not (layout.labels or layout.rules or table.find("accept")):
        if table.find("spans", "audio_spans"):
            raise InputError(f"{table.source}: holds spans, and no choices; give --labels")
        binary, layout = True, layout._replace(labels="answer")
    if binary:
        layout = layout._replace(question=layout.question or table.find("label"))
    elif not layout.rules:
        layout = layout._replace(labels=layout.labels or "accept")
    reasons = {"ignore": "ignored"} | ({} if binary else {"reject": "rejected"})
    cells = cells.assign(**{STATUS: table.column("answer").map(reasons).fillna("")})
    if "accept" in cells:  # A task on which nothing was ticked may lack the key.
        cells = cells.fillna({"accept": ""})
    inputs = cells.get("_input_hash", cells.index).nunique()
    names = [name for name in _PRODIGY_INPUTS if name in cells and not cells[name].hasnans]
    short = [name for name in names if not str(cells[name].iloc[0]).startswith("data:")]
    item = max(short, key=lambda name: min(cells[name].nunique(), inputs), default=None)
    who = table.find("_annotator_id", "_session_id")
    layout = with_defaults(table, layout, item=item, annotator=who)
    return replace(table, cells=cells), layout


def read_argilla(table: Table, layout: Layout) -> Adapted:
    """Its records, nested or flattened. Suggestions, drafts and discarded responses are no vote."""
    found = filter(None, map(_ARGILLA_RESPONSES.fullmatch, table.cells.columns))
    fields = {match[1] or match[2]: match[0] for match in found}
    if not fields or table.find("annotator", "worker"):
        return None
    key = layout.item or table.find("item", "fields.item", "metadata.item") or "id"
    item = table.need(key, f"fields.{key}", f"metadata.{key}", advice="give --item")
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row, record in zip(table.cells.index, table.cells.to_dict("records"), strict=True):
        for field, column in fields.items():
            for user, value, state in _responses(record, column):
                status = (state or "").replace("submitted", "")
                blank = {"item": record[item], "annotator": user, STATUS: status}
                own = rows.setdefault((row, user, status), dict.fromkeys(fields, NO_ANSWER) | blank)
                own[field] = NO_ANSWER if value is None else value
    table = records_table(table.source, ((key[0], own) for key, own in rows.items()))
    choices = [name for name in fields if not is_free_text(table.cells[name])] or [*fields]
    labels = re.sub(r"\bresponses\.|\.responses\b", "", layout.labels or ",".join(choices))
    layout = layout._replace(item=None, annotator=None, skip=[NO_ANSWER, *layout.skip])
    return table, layout._replace(labels=None if layout.rules else labels)


def _responses(record: dict[Any, Any], column: str) -> Iterable[tuple[Any, Any, Any]]:
    """Each user, value and status. A flattened record has a list of each."""
    users, stem = _entries(record[column]), column.removesuffix(".users")
    if stem == column:
        return [(own["user_id"], own["value"], own.get("status")) for own in users]
    states = _entries(record.get(f"{stem}.status")) or [None] * len(users)
    return zip(users, _entries(record[stem]), states, strict=True)


def read_parallel_lists(table: Table, layout: Layout) -> Adapted:
    """A row with a list of annotators, and lists with an answer by each of them."""
    who = table.find(*layout.names("annotator"))
    if not who or not _entries(table.cells[[who]].iloc[0, 0]):
        return None
    lists = table.cells.map(_entries)
    lists = lists.loc[:, lists.map(len).eq(lists[who].map(len), axis="index").all()]
    labels = [] if layout.class_columns or layout.rules else layout.names("labels")
    listed = not labels or any(table.find(name) in lists for name in ",".join(labels).split(","))
    if not (listed and len(lists.columns) > 1 and lists[who].map(len).all()):
        raise InputError(
            f"{table.source}: {who} is not a list with one annotator for each answer in every "
            "row; name a column of single ids with --annotator"
        )
    lists = lists.explode(list(lists.columns)).fillna(NO_ANSWER)
    cells = table.cells.loc[lists.index].assign(
        **{n: lists[n].map(_cell).array for n in lists.columns}
    )
    return replace(table, cells=cells), layout._replace(skip=[NO_ANSWER, *layout.skip])


def _cell(value: Any) -> Any:
    return json.dumps(list(value)) if isinstance(value, list | tuple | np.ndarray) else value


def _entries(cell: Any) -> list[Any]:
    value = decoded(cell)
    return list(value) if isinstance(value, list | tuple | np.ndarray) else []
