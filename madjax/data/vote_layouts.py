"""Other layouts of votes, each turned into the three columns that `code_votes` takes."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from madjax.data.tables import column_key
from madjax.data.votes import COLUMNS
from madjax.errors import InputError, some_of

_CHOICE_TYPES = ("choices", "taxonomy")


def from_wide(table: pd.DataFrame, item_column: str) -> pd.DataFrame:
    """A row per item and a column per annotator. An empty cell means "did not look"."""
    cells = table.melt(column_key(item_column), var_name=0, value_name=1, ignore_index=False)
    cells = cells.set_axis(COLUMNS, axis="columns")
    cells = cells.astype({"item": "category", "annotator": "category"})
    return cells[cells["labels"] != ""]


def from_label_studio(path: Path, field: str | None) -> tuple[pd.DataFrame, int]:
    """A JSON export's votes in one choices or taxonomy field, and the number of skips.

    A skipped task is no vote. An annotation without that field is a vote for no label.
    """
    try:
        tasks = json.loads(path.read_bytes())
        annotations = [
            (str(task["id"]), _annotator(annotation), annotation.get("was_cancelled"), fields)
            for task in tasks
            for annotation in task["annotations"]
            for fields in [_choices(annotation["result"])]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path}: not Label Studio's JSON export, a list of tasks with annotations: {error!r}"
        ) from error
    names = sorted({name for *_, fields in annotations for name in fields})
    if not names:
        raise InputError(f"{path}: no annotation has a field of choices or a taxonomy")
    if field is None and len(names) == 1:
        field = names[0]
    if field not in names:
        raise InputError(f"{path}: pass --labels with one of its fields: {some_of(names, 12)}")

    rows = pd.DataFrame(
        [(item, who, fields.get(field, [])) for item, who, _, fields in annotations],
        columns=list(COLUMNS),
    )
    items = sorted({str(task["id"]) for task in tasks})
    rows = rows.astype({"item": pd.CategoricalDtype(items), "annotator": "category"})
    rows.index += 1
    answered = [not skipped for _, _, skipped, _ in annotations]
    return rows[answered], answered.count(False)


def _annotator(annotation: dict[str, Any]) -> str:
    who = annotation["completed_by"]
    return str(who.get("email") or who["id"]) if isinstance(who, dict) else str(who)


def _choices(results: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Labels by field. A taxonomy's label is a path."""
    fields: dict[str, list[str]] = {}
    for result in results:
        if result["type"] in _CHOICE_TYPES:
            fields.setdefault(result["from_name"], []).extend(
                "/".join(label) if isinstance(label, list) else str(label)
                for label in result["value"][result["type"]]
            )
    return fields
