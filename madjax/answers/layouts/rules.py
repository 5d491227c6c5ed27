"""Turns ratings on a scale into classes, by rules such as `poor=fluency<=4`."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.ratings import parse_numbers
from madjax.errors import InputError, some_of
from madjax.tables import column_key
from madjax.tables.numbers import NUMBER

_COMPARISONS: dict[str, Callable[..., np.ndarray]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_RULE = re.compile(
    rf"(?:(?P<name>[^<>=!]+)=(?!=))?\s*(?:(?P<low>{NUMBER})\s*(?P<above><=|<))?"
    rf"(?P<column>[^<>=]+?)(?P<sign>{'|'.join(_COMPARISONS)})\s*(?P<bound>{NUMBER})"
)


class Rule(NamedTuple):
    name: str
    column: str
    holds: Callable[[np.ndarray], np.ndarray]


def parse_rule(text: str) -> Rule:
    """`[NAME=][NUMBER<]COLUMN<=NUMBER`, with any comparison. Without a name it is its own."""
    if not (parts := _RULE.fullmatch(text.strip())):
        raise InputError(
            f"cannot read the rule {text!r}; write it as fluency<=4, poor=fluency<=4 or "
            "fair=4<fluency<=7, in quotes"
        )

    def holds(ratings: np.ndarray) -> np.ndarray:
        within = _COMPARISONS[parts["sign"]](ratings, float(parts["bound"]))
        if parts["low"]:
            within &= _COMPARISONS[parts["above"]](float(parts["low"]), ratings)
        return within

    return Rule((parts["name"] or text).strip(), parts["column"].strip(), holds)


def apply_rules(rules: Sequence[Rule], cells: pd.DataFrame, source: str) -> np.ndarray:
    """[rows, rules] chosen, from a column of ratings for each scale."""
    if len(set(names := [rule.name for rule in rules])) < len(names):
        raise InputError(f"two rules name the same class, among {some_of(names, 12)}")
    ratings = {column_key(str(name)): parse_numbers(own, source) for name, own in cells.items()}
    return np.column_stack([rule.holds(ratings[column_key(rule.column)]) for rule in rules])
