"""Splits one cell into its labels: joined by a mark, or a list as a program saves one."""

import ast
import json
import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import pandas as pd

from madjax.tables.records import DECODER

SEPARATOR = "|"
_ENTRY = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++(?:\.\d++)?|[Tt]rue|[Ff]alse"""
# As Python, pandas, NumPy and R print them. A number in round brackets is a label.
_SAVED_LIST = re.compile(rf"(?:[\[{{]|c\(|\((?=['\"]))\s*(?:(?:{_ENTRY})[,\s]*+)*[\]}})]")
_EMPTY_LISTS = ("set()", "character(0)", "integer(0)", "list()")


def split_cell(cell: Hashable, separator: str) -> list[Hashable]:
    value = decoded(cell)
    if isinstance(value, dict):  # Label Studio's
        value = value.get("choices", [cell])
    if isinstance(value, str):
        value = split_text(value, separator)
    labels = map(_label, value if isinstance(value, list | tuple) else [value])
    return [label for label in labels if not pd.isna(label) and label != ""]


def split_text(text: str, mark: str) -> list[str]:
    """A mark within brackets, as in "Upset (angry, annoyed)", is part of the label."""
    if mark == SEPARATOR or "(" not in text:
        return text.split(mark)
    return re.findall(rf"(?s)(?:{re.escape(mark)}|^)((?:\([^()]*\)|(?!{re.escape(mark)}).)*)", text)


def decoded(cell: Any) -> Any:
    """The list or object that a text spells, or else the cell itself."""
    if not isinstance(cell, str) or not cell.endswith(("]", "}", ")")):
        return cell
    with suppress(ValueError, RecursionError):
        return DECODER.decode(cell) or []
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        plain = re.sub(rf"np\.\w++\(({_ENTRY})\)", r"\1", cell)
        if cell in _EMPTY_LISTS or _SAVED_LIST.fullmatch(plain):
            entries = re.findall(_ENTRY, plain) * (cell not in _EMPTY_LISTS)
            return [text if text.isalpha() else str(ast.literal_eval(text)) for text in entries]
        if cell.startswith("[") and "," in cell:
            return DECODER.decode(json.dumps(ast.literal_eval(plain)))
    return cell


def _label(entry: Any) -> Hashable:
    """A list in a list is a path in a taxonomy. pandas holds 2 beside a gap as 2.0."""
    if isinstance(entry, list | dict):
        path = isinstance(entry, list) and all(isinstance(step, str) for step in entry)
        entry = "/".join(entry) if path else json.dumps([entry], default=str)
    if isinstance(entry, str):
        return entry.strip().encode(errors="replace").decode()
    return int(entry) if isinstance(entry, float) and entry.is_integer() else entry
