"""Label Studio's JSON, JSON-MIN and CSV exports, with a row for each annotation or region."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from madjax.answers.cells import decoded
from madjax.answers.exports.fields import NO_ANSWER, STATUS, Adapted, is_free_text
from madjax.answers.layout import FILE, Layout
from madjax.errors import InputError, some_of
from madjax.questions import RATING
from madjax.tables import Table, column_key
from madjax.tables.reading import records_table

_ITEM, _WHO = "task id", "completed by"
_CHOICES, _RATINGS = ("choices", "taxonomy"), ("rating", "number")
_PLACES = {"start", "x", "points", "rle", "ranges", "sequence", "item_index"}
_FLAT = ("id", "annotator", "annotation_id")
_BOOKKEEPING = (*_FLAT, "created_at", "updated_at", "lead_time", "agreement", FILE)


class _Annotation(NamedTuple):
    row: int
    task: Any
    who: Any
    status: str  # why it is no vote, if it is none
    results: list[tuple[str, dict[str, Any]]]  # a field, and its value on the task or one region


class _Field(NamedTuple):
    """Without --labels the least are read: choices on whole tasks come first."""

    regional: bool
    marks_regions: bool
    rated: bool


def read(table: Table, layout: Layout) -> Adapted:
    nested = table.find("id") and str(table.cells.iloc[0].get("annotations")).startswith("[")
    if not (nested or all(map(table.find, _FLAT))) or layout.class_columns:
        return None
    # Two projects give one recording two task ids, so several files need --item.
    key, usual = layout.item or "item", [] if layout.item or FILE in table.cells else ["id"]
    item = table.need(key, f"data.{key}", *usual, advice="give --item")
    named = {column_key(name) for name in (layout.labels or "").split(",")} - {""}
    annotations = list(_nested(table, item) if nested else _flat(table, item, named))
    fields = {
        name: _Field(bool(_PLACES & value.keys()), kind.endswith("labels"), kind in _RATINGS)
        for annotation in annotations
        for name, value in annotation.results
        if (kind := _kind(value))
    }
    wanted = [f for f in fields if column_key(f) in named or f in " ".join(layout.rules)]
    chosen = {f: fields[f] for f in wanted or fields if wanted or fields[f] == min(fields.values())}
    if not chosen or len(wanted) < len(named):
        choice = some_of(fields or table.cells, 12)
        raise InputError(f"{table.source}: give --labels from its fields, {choice}")
    found = records_table(table.source, _rows(table, annotations, chosen, layout.annotator))
    if others := [f for f in (fields if nested else table.cells) if f not in (*chosen, item)]:
        found.notes.append(f"Fields passed over: {some_of(others, 12)}.")
    open_kind = not layout.rules and all("=" in entry for entry in layout.kind)
    kinds = [f"{name}={RATING}" for name in chosen if chosen[name].rated and open_kind]
    labels = None if layout.rules else ",".join(chosen)
    layout = layout._replace(item=_ITEM, annotator=_WHO, labels=labels, kind=[*kinds, *layout.kind])
    return found, layout._replace(skip=[NO_ANSWER, *layout.skip])


def _nested(table: Table, item: str) -> Iterator[_Annotation]:
    for row, task, cell in table.pick([item, "annotations"]).itertuples():
        for annotation in (annotations := list(map(decoded, decoded(cell)))):
            who = annotation["completed_by"]
            who = (who.get("email") or who["id"]) if isinstance(who, dict) else who
            results = [
                (r["from_name"], r | r["value"]) for r in annotation["result"] if "value" in r
            ]
            yield _Annotation(
                row, task, who, "skipped" * bool(annotation.get("was_cancelled")), results
            )
        if not annotations:
            yield _Annotation(row, task, "", "unannotated", [])


def _flat(table: Table, item: str, named: set[str]) -> Iterator[_Annotation]:
    """These shapes mix a task's data with the answers, which are lists or vary within a task."""
    ids = table.pick(list(dict.fromkeys([item, *map(table.need, _FLAT)])), whole=False)
    data = table.pick(
        [n for n in table.cells.columns if n.casefold() not in _BOOKKEEPING], whole=False
    )
    data = data.astype(str).mask(data == "")
    varied = data.groupby(ids[table.need("id")].to_numpy()).nunique().max() > 1
    names = [
        name
        for name in data.columns
        if column_key(name) in named
        or f"{name}.choices" in data
        or data[name].fillna("").str.startswith(("[", "{")).any()
        or (varied[name] and not (is_free_text(data[name].dropna()) and varied.sum() > 1))
    ]
    rows = zip(
        ids.index, ids[item], ids[table.need("annotator")], data[names].to_numpy(), strict=True
    )
    for row, task, who, cells in rows:
        filled = [(name, c) for name, c in zip(names, cells, strict=True) if isinstance(c, str)]
        results = [result for name, cell in filled for result in _flat_results(name, decoded(cell))]
        yield _Annotation(
            row, task, who, "unannotated" * (who in ("", "None") and not results), results
        )


def _flat_results(column: str, value: Any) -> list[tuple[str, dict[str, Any]]]:
    """A lone choice is saved bare, so that in a list of regions it has lost its place."""
    if column.endswith(".choices"):  # an object in JSON-MIN
        return [(column.removesuffix(".choices"), {"choices": value})]
    entries, place = (value, {"start": None}) if isinstance(value, list) else ([value], {})
    return [(column, e if isinstance(e, dict) else {"choices": [e], **place}) for e in entries]


def _kind(value: dict[str, Any]) -> str:
    return next((key for key in value if key in _CHOICES + _RATINGS or key.endswith("labels")), "")


def _rows(
    table: Table, annotations: list[_Annotation], fields: dict[str, _Field], by: str | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """A field that an annotation lacks is a vote for none; a region that it lacks, no vote."""
    regions = defaultdict[Any, list[tuple[float, float]]](list)
    names = table.column(by).to_dict() if by and table.find(by) else {}
    blank = {name: NO_ANSWER if field.regional else None for name, field in fields.items()}
    for row, task, who, status, results in annotations:
        answers: dict[str, dict[str, Any]] = (
            {"": {**blank}} if status or None in blank.values() else {}
        )
        for name, value in (result for result in results if result[0] in fields):
            where = f"{table.source}, row {row}: the regions of {name!r}"
            place, channel = "", str(value.get("channel") or 0)
            if fields[name].regional:
                place = _region(value, regions[task, channel], where)
                place += f"&channel={channel}" * (channel != "0")
            own, answer = (
                answers.setdefault(place, dict.fromkeys(fields, NO_ANSWER)),
                value[_kind(value)],
            )
            own[name] = own[name] + answer if isinstance(own[name], list) else answer
        for place, own in answers.items():
            yield row, {_ITEM: f"{task}{place}", _WHO: names.get(row, who), STATUS: status, **own}


def _region(value: dict[str, Any], known: list[tuple[float, float]], where: str) -> str:
    """Regions that share more than half of their joint length are one item, named by the first."""
    try:
        start, end = float(value["start"]), float(value["end"])
    except KeyError, TypeError, ValueError:
        advice = "export as JSON, not JSON-MIN or CSV, or choose other --labels"
        raise InputError(f"{where} have no start and end; {advice}") from None
    for first, last in known:
        if 2 * (min(end, last) - max(start, first)) > max(end, last) - min(start, first):
            start, end = first, last
            break
    else:
        known.append((start, end))
    return f"#t={round(start, 3):.10g},{round(end, 3):.10g}"
