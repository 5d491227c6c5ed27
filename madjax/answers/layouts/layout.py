"""Where in a table the votes are: the `aggregate` command's flags, or a corpus's layout.toml."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from madjax.answers.labels import SEPARATOR
from madjax.answers.layouts.rules import Rule, parse_rule
from madjax.errors import InputError, some_of
from madjax.tables.text import read_text

LAYOUT_FILE = "layout.toml"
_LISTS = (
    *("classes", "annotator_columns", "item_columns", "class_columns"),
    *("rules", "skip", "none", "kind", "exclude"),
)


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
    classes: Sequence[str] | None = None
    skip: Sequence[str] = ()  # answers that are no vote
    none: Sequence[str] = ()  # answers that are a vote for no label
    sheet: str | None = None
    repeats: str | None = None  # one of `repeats.REPEAT_RULES`
    exclude: Sequence[str] = ()  # annotators whose votes are left out

    @property
    def item_names(self) -> list[str]:
        """The name that was given or else ours, then crowd-kit's."""
        return [self.item] if self.item else ["item", "task"]

    @property
    def annotator_names(self) -> list[str]:
        return [self.annotator] if self.annotator else ["annotator", "worker"]

    @property
    def label_names(self) -> list[str]:
        return [self.labels] if self.labels else ["labels", "label"]

    @property
    def parsed_rules(self) -> list[Rule]:
        return [parse_rule(text) for text in self.rules]

    def check(self) -> None:
        for first, second in (
            ("annotator_columns", "item_columns"),
            ("annotator_columns", "class_columns"),
            ("annotator_columns", "annotator"),
            ("annotator_columns", "labels"),
            ("item_columns", "class_columns"),
            ("item_columns", "item"),
            ("item_columns", "labels"),
            ("class_columns", "labels"),
            ("class_columns", "rules"),
            ("class_columns", "none"),
            ("rules", "labels"),
            ("rules", "none"),
        ):
            if getattr(self, first) and getattr(self, second):
                raise InputError(
                    f"a layout cannot have both {first} and {second}".replace("_", "-")
                )


def read_layout(corpus: Path) -> Layout:
    path = corpus / LAYOUT_FILE
    if not path.is_file():
        return Layout()
    try:
        settings = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not TOML: {error}") from error
    fields: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.replace("-", "_")
        if name == "kind" and isinstance(value, dict):
            value = [f"{question}={kind}" for question, kind in value.items()]
        if name == "labels" and isinstance(value, list):
            value = ",".join(map(str, value))
        if name not in Layout._fields:
            keys = some_of((field.replace("_", "-") for field in Layout._fields), 20)
            raise InputError(f"{path}: unknown key {key!r}; choose {keys}")
        texts = value if name in _LISTS and isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise InputError(f"{path}: {key} must be text in quotes")
        fields[name] = texts if name in _LISTS else value
    return Layout(**fields)
