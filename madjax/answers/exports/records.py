"""Exports with a record per task: Prodigy's, Argilla's, and datasets with a list of annotators."""

import re
from dataclasses import replace
from typing import Any

from madjax.answers.cells import decoded
from madjax.answers.exports.fields import NO_ANSWER, STATUS, Adapted, is_free_text, with_defaults
from madjax.answers.layout import Layout
from madjax.errors import InputError, at
from madjax.tables import Table
from madjax.tables.reading import records_table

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
    layout = with_defaults(
        table, layout, item=item, annotator=table.find("_annotator_id", "_session_id")
    )
    return replace(table, cells=cells), layout


def read_argilla(table: Table, layout: Layout) -> Adapted:
    """Its records, nested or flattened. Suggestions, drafts and discarded responses are no vote."""
    found = (
        re.fullmatch(r"responses\.(.+)|(.+)\.responses\.users", n) for n in table.cells.columns
    )
    if not (fields := {m[1] or m[2]: m[0] for m in found if m}) or table.find(
        "annotator", "worker"
    ):
        return None
    key = layout.item or table.find("item", "fields.item", "metadata.item") or "id"
    item = table.need(key, f"fields.{key}", f"metadata.{key}", advice="give --item")
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row, record in zip(table.cells.index, table.cells.to_dict("records"), strict=True):
        for field, column in fields.items():
            responses = _entries(record[column])
            if column.endswith(".users"):
                values, states = (
                    _entries(record.get(column[:-6] + end)) for end in ("", ".status")
                )
                responses = [
                    {"user_id": user, "value": values[n], "status": states[n] if states else None}
                    for n, user in enumerate(responses)
                ]
            for response in responses:
                status = (response.get("status") or "").replace("submitted", "")
                blank = {"item": record[item], "annotator": response["user_id"], STATUS: status}
                own = rows.setdefault(
                    (row, *blank.values()), blank | dict.fromkeys(fields, NO_ANSWER)
                )
                own[field] = NO_ANSWER if response["value"] is None else response["value"]
    table = records_table(table.source, ((key[0], own) for key, own in rows.items()))
    choices = [name for name in fields if not is_free_text(table.cells[name])] or [*fields]
    labels = re.sub(r"\bresponses\.|\.responses\b", "", layout.labels or ",".join(choices))
    layout = layout._replace(item=None, annotator=None, skip=[NO_ANSWER, *layout.skip])
    return table, layout._replace(labels=None if layout.rules else labels)


def read_parallel_lists(table: Table, layout: Layout) -> Adapted:
    """A row with a list of annotators, and lists with an answer by each of them."""
    who = table.find(*layout.names("annotator"))
    if not who or not _entries(table.cells[[who]].iloc[0, 0]):
        return None
    users, rows = table.cells[who].map(_entries), []
    listed = [
        n
        for n in table.cells.columns
        if len(_entries(table.cells[n].iloc[0])) == len(users.iloc[0])
    ]
    needed = (
        []
        if layout.rules or layout.class_columns
        else table.matching([layout.labels or table.need("labels", "label")])
    )
    for row, record in zip(table.cells.index, table.cells.to_dict("records"), strict=True):
        lists = {name: _entries(record[name]) for name in (*listed, *needed)}
        lists = {name: own for name, own in lists.items() if len(own) == len(lists[who])}
        if not lists[who] or not lists.keys() >= set(needed):
            raise InputError(
                f"{at(table.source, row)}: {who} is not a list with one annotator for each answer; "
                "name a column of single ids with --annotator"
            )
        answers = [dict(zip(lists, own, strict=True)) for own in zip(*lists.values(), strict=True)]
        rows += [
            (row, record | {k: NO_ANSWER if v is None else v for k, v in own.items()})
            for own in answers
        ]
    return records_table(table.source, rows), layout._replace(skip=[NO_ANSWER, *layout.skip])


def _entries(cell: Any) -> list[Any]:
    value = decoded(cell)
    return list(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) else []
