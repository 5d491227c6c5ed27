"""Turns Label Studio's JSON export into a table with a row per annotation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from madjax.answers.layouts.layout import Layout
from madjax.errors import InputError, some_of
from madjax.tables import Table, column_key
from madjax.tables.reading import records_table
from madjax.tables.records import Record

STATUS = "annotation status"
_ITEM, _ANNOTATOR = "task id", "completed by"
_CHOICES, _RATINGS = ("choices", "taxonomy"), ("rating", "number")


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("annotations"), list)


def read_tasks(path: Path, tasks: list[Record], layout: Layout) -> tuple[Table, Layout]:
    """Each field is a column. `layout.item` may name a key of the tasks' data."""
    try:
        first = tasks[0][1]
        if layout.item and layout.item not in first | first.get("data", {}):
            keys = some_of(["id", *first.get("data", {})], 12)
            raise InputError(
                f"{path}: the tasks have no {layout.item!r}; for --item, choose {keys}"
            )
        rows = [(place, row) for place, task in tasks for row in _rows(task, layout.item)]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: not Label Studio's JSON export, a list of tasks with annotations: "
            f"{'it lacks ' if isinstance(error, KeyError) else ''}{error}"
        ) from error
    fields = {name: value for _, row in rows for name, value in row.items()}
    if not layout.rules:
        choices = sorted(name for name, value in fields.items() if isinstance(value, list))
        layout = layout._replace(labels=_choose_field(path, choices, layout.labels))
    # An annotation without a field chose nothing in it.
    blank = dict.fromkeys(fields)
    table = records_table(path, ((place, blank | row) for place, row in rows))
    return table, layout._replace(item=_ITEM, annotator=_ANNOTATOR)


def _choose_field(path: Path, choices: list[str], named: str | None) -> str:
    if not choices:
        raise InputError(f"{path}: has no choices or taxonomy field; ratings need a --rule")
    fitting = [name for name in choices if named is None or column_key(name) == column_key(named)]
    if len(fitting) != 1:
        raise InputError(
            f"{path}: give --labels one of its fields of choices: {some_of(choices, 12)}"
        )
    return fitting[0]


def _rows(task: dict[str, Any], key: str | None) -> Iterator[dict[str, Any]]:
    data = task.get("data", {})
    item = data.get("item", task["id"]) if key is None else (task | data)[key]
    if not task["annotations"]:
        yield {_ITEM: item, STATUS: "unannotated"}
    for annotation in task["annotations"]:
        who = annotation["completed_by"]
        yield _fields(annotation["result"]) | {
            _ITEM: item,
            _ANNOTATOR: (who.get("email") or who["id"]) if isinstance(who, dict) else who,
            STATUS: "skipped" if annotation.get("was_cancelled") else "",
        }


def _fields(results: list[dict[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for result in results:
        kind = result["type"]
        if kind in _CHOICES:
            fields.setdefault(result["from_name"], []).extend(result["value"][kind])
        elif kind in _RATINGS:
            fields[result["from_name"]] = result["value"][kind]
        elif "from_name" in result:  # spans, boxes or free text
            fields.setdefault(result["from_name"], None)
    return fields
