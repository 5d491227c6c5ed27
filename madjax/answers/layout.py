"""Where in a table the votes are: flags, arguments of `aggregate`, or a corpus's layout.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from madjax.answers.cells import SEPARATOR
from madjax.errors import InputError, some_of
from madjax.questions import RATING
from madjax.tables.text import read_text

LAYOUT_FILE = "layout.toml"
FILE = "{file}"  # the column that holds the name of each row's file or sheet
_CLASHES = {
    "annotator_columns": ("item_columns", "class_columns", "annotator", "labels"),
    "item_columns": ("class_columns", "item", "labels"),
    "class_columns": ("labels", "rules", "none"),
    "rules": ("labels", "none"),
}


class Layout(NamedTuple):
    """By default: a row per vote, with the columns item, annotator and labels."""

    item: str | None = None
    annotator: str | None = None
    labels: str | None = None  # a pattern for `Table.matching`: a column for each question
    question: str | None = None  # a column that names each row's question
    kind: Sequence[str] = ()  # KIND for all questions, or QUESTION=KIND
    annotator_columns: Sequence[str] = ()  # these three hold patterns for `Table.matching`
    item_columns: Sequence[str] = ()
    class_columns: Sequence[str] = ()
    rules: Sequence[str] = ()
    separator: str = SEPARATOR
    classes: Sequence[Any] | None = None
    skip: Sequence[Any] = ()  # answers that are no vote
    none: Sequence[Any] = ()  # answers that are a vote for no label
    sheet: Sequence[str] = ()
    encoding: str | None = None
    repeats: str | None = None  # one of `repeats.REPEAT_RULES`
    ids: str | None = None  # "exact" or "loose": whether Ann and ann are two ids or one
    exclude: Sequence[Any] = ()  # annotators whose votes are left out

    @property
    def rated(self) -> bool:
        """Whether cells hold ratings, to be kept or cut into classes."""
        kinds = (entry.casefold().rstrip("s") for entry in self.kind)
        return bool(self.rules) or any(kind.endswith(RATING) for kind in kinds)

    def names(self, field: str) -> list[str]:
        """Of the column of items, annotators or labels: as given, or ours and crowd-kit's."""
        theirs = {"item": "task", "annotator": "worker", "labels": "label"}[field]
        return [getattr(self, field)] if getattr(self, field) else [field, theirs]

    def updated(self, settings: Mapping[str, Any], source: object = "layout") -> Layout:
        """A list of one may be given as its entry, and kinds as a mapping from questions."""
        fields: dict[str, Any] = {}
        for key, value in settings.items():
            name = {"rule": "rules"}.get(key, key.replace("-", "_"))
            if name == "wide" and isinstance(value, bool):
                name, value = "annotator_columns", "*" if value else None
            if name not in self._fields:
                keys = some_of((field.replace("_", "-") for field in self._fields), 20)
                raise InputError(f"{source}: unknown key {key!r}; choose {keys}")
            if name == "kind" and isinstance(value, Mapping):
                value = [f"{question}={kind}" for question, kind in value.items()]
            if name == "labels" and isinstance(value, list | tuple):
                value = ",".join(map(str, value))
            if name == "exclude" and isinstance(value, str):
                value = value.split(",")
            if value is None:
                continue
            listed = name == "classes" or self._field_defaults[name] == ()
            several = listed and hasattr(value, "__iter__") and not isinstance(value, str)
            entries = list(value) if several else [value]
            any_type = name in ("classes", "skip", "none", "exclude")
            if not all(isinstance(entry, str) or any_type for entry in entries):
                raise InputError(f"{source}: {key} must be text in quotes")
            fields[name] = entries if listed else value
        return self._replace(**fields)

    def check(self) -> None:
        for one, others in _CLASHES.items():
            for other in (name for name in others if getattr(self, one) and getattr(self, name)):
                raise InputError(f"a layout cannot have both {one} and {other}".replace("_", "-"))
        if self.ids not in (None, "exact", "loose"):
            raise InputError(f"ids is {self.ids!r}; choose 'exact' or 'loose'")


def read_layout(corpus: Path) -> Layout:
    if not (path := corpus / LAYOUT_FILE).is_file():
        return Layout()
    try:
        return Layout().updated(tomllib.loads(read_text(path)), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not TOML: {error}") from error
