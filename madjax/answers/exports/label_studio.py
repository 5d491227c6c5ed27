"""Label Studio's JSON, JSON-MIN and CSV exports, as a table with a row per annotation or region."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from madjax.answers.cells import decoded
from madjax.answers.exports.fields import NO_ANSWER, STATUS, Adapted, is_free_text
from madjax.answers.layout import FILE, Layout
from madjax.errors import InputError, some_of
from madjax.questions import RATING
from madjax.tables import Table, column_key
from madjax.tables.reading import records_table

_CHOICES, _RATINGS = ("choices", "taxonomy"), ("rating", "number")
_PLACES = {"start", "x", "points", "rle", "ranges", "sequence"}
_OWN_COLUMNS = (
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
)


class _Result(NamedTuple):
    field: str
    kind: str  # choices, taxonomy, rating, number, or a kind of labels
    value: dict[str, Any]


_Annotation = tuple[Any, str, list[tuple[str, Any]]]  # by whom, why no vote, and fields' values


def read(table: Table, layout: Layout) -> Adapted:
    full = table.find("id") and str(table.cells.iloc[0].get("annotations")).startswith("[")
    if not (full or all(map(table.find, _OWN_COLUMNS[:3]))) or layout.class_columns:
        return None
    item, records = _item_column(table, layout), table.cells.fillna("").to_dict("records")
    named = column_key(layout.labels or "").replace(", ", ",").split(",")
    fields = [] if full else _flat_fields(table, named)
    annotations = [
        (row, record, who, status, [*filter(None, (_result(*own) for own in values))])
        for row, record in zip(table.cells.index, records, strict=True)
        for who, status, values in (_nested(record) if full else _flat(record, fields))
    ]
    # By default: the choices on whole tasks, or else their ratings, or else the same for regions.
    ranks = {
        field: (bool(_PLACES & value.keys()), kind.endswith("labels"), kind in _RATINGS)
        for *_, results in annotations
        for field, kind, value in results
    }
    wanted = [f for f in ranks if column_key(f) in named or any(f in rule for rule in layout.rules)]
    chosen = wanted or [field for field in ranks if ranks[field] == min(ranks.values())]
    if not chosen or (layout.labels and len(wanted) < len(named)):
        raise InputError(
            f"{table.source}: give --labels from its fields, {some_of(ranks or table.cells, 12)}"
        )
    rows, regions = [], dict[str, list[tuple[float, float]]]()
    for row, record, who, status, results in annotations:
        task = record[item]
        whole = status or not all(ranks[field][0] for field in chosen)
        answers = {task: {f: NO_ANSWER if ranks[f][0] else None for f in chosen}} if whole else {}
        for field, kind, value in (result for result in results if result.field in chosen):
            place = (
                _region(value, regions.setdefault(task, []), field, table.source)
                if ranks[field][0]
                else ""
            )
            own = answers.setdefault(f"{task}{place}", dict.fromkeys(chosen, NO_ANSWER))
            earlier = own[field] if isinstance(own[field], list) else []
            own[field] = value[kind] if kind in _RATINGS else earlier + value[kind]
        who = record.get(layout.annotator, who)
        rows += [
            (row, {"{item}": x, "{by}": who, STATUS: status} | own) for x, own in answers.items()
        ]
    found = records_table(table.source, rows)
    found.notes += [f"Fields passed over: {some_of(f for f in ranks if f not in chosen)}."] * (
        len(ranks) > len(chosen)
    )
    rated = not (layout.rules or any("=" not in kind for kind in layout.kind))
    kinds = [f"{field}={RATING}" for field in chosen if ranks[field][2] and rated]
    return found, layout._replace(
        item="{item}",
        annotator="{by}",
        labels=None if layout.rules else ",".join(chosen),
        kind=[*kinds, *layout.kind],
        skip=[NO_ANSWER, *layout.skip],
    )


def _item_column(table: Table, layout: Layout) -> str:
    """Two projects give one recording two task ids, so several files need --item."""
    key, advice = layout.item or "item", "give --item, such as 'id' for the exports of one project"
    fallback = [] if layout.item or FILE in table.cells else ["id"]
    return table.need(key, f"data.{key}", *fallback, advice=advice)


def _nested(task: dict[Any, Any]) -> Iterator[_Annotation]:
    for annotation in (annotations := decoded(task["annotations"])):
        who = annotation["completed_by"]
        yield (
            (who.get("email") or who["id"]) if isinstance(who, dict) else who,
            "skipped" if annotation.get("was_cancelled") else "",
            [(own["from_name"], own["value"]) for own in annotation["result"] if "value" in own],
        )
    if not annotations:
        yield "", "unannotated", []


def _flat_fields(table: Table, named: list[str]) -> list[str]:
    """These shapes mix a task's data with answers, which vary within a task or are lists."""
    cells = (
        table.cells.drop(columns=[*map(table.find, _OWN_COLUMNS), FILE], errors="ignore")
        .fillna("")
        .astype(str)
    )
    varied = cells.groupby(table.column("id").to_numpy()).nunique().max() > 1
    return [
        name
        for name, own in cells.items()
        if column_key(name) in named
        or f"{name}.choices" in cells
        or own.str.startswith(("[", "{")).any()
        or (varied[name] and not (is_free_text(own) and varied.sum() > 1))
    ]


def _flat(record: dict[Any, Any], fields: list[str]) -> Iterator[_Annotation]:
    """A lone choice is saved bare. Our JSON reader has made the column FIELD.choices of several."""
    values = []
    for name in filter(record.__getitem__, fields):
        value, (field, _, key) = decoded(record[name]), name.rpartition(".")
        if field and key in _CHOICES:
            name, value = field, {key: value}
        for entry in value if isinstance(value, list) else [value]:
            # A bare choice in a list is a region's, whose place the export has dropped.
            place = {"start": None} if isinstance(value, list) else {}
            values.append(
                (name, entry if isinstance(entry, dict) else {"choices": [entry]} | place)
            )
    who = record.get("annotator") or record.get("annotator.email", "")
    yield who, "" if who not in ("", "None") else "unannotated", values


def _result(field: str, value: dict[str, Any]) -> _Result | None:
    kinds = [key for key in value if key in (*_CHOICES, *_RATINGS) or key.endswith("labels")]
    return _Result(field, kinds[0], value) if kinds else None


def _region(
    value: dict[str, Any], known: list[tuple[float, float]], field: str, source: str
) -> str:
    """Regions that share more than half of their joint length are one item, named by the first."""
    try:
        start, end = float(value["start"]), float(value["end"])
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{source}: the regions of {field!r} have no start and end; export as JSON, not "
            "JSON-MIN or CSV, or choose other --labels"
        ) from None
    same = (
        r
        for r in known
        if 2 * (min(end, r[1]) - max(start, r[0])) > max(end, r[1]) - min(start, r[0])
    )
    if (region := next(same, (start, end))) not in known:
        known.append(region)
    return f"#t={round(region[0], 3):.10g},{round(region[1], 3):.10g}"
