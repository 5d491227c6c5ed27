"""Reads annotations as labels or ratings, and names the tier of any that is neither."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress

import pandas as pd

from madjax.answers.cells import SEPARATOR, split_cell
from madjax.answers.kinds import Stated
from madjax.answers.labels import parse_labels
from madjax.answers.layouts.ticks import read_ticks
from madjax.answers.ratings import parse_numbers
from madjax.data_tools.conversations.documents import LabelTier
from madjax.errors import InputError, some_of
from madjax.tables.numbers import as_number

_FEWEST_WORDS = 4  # of a sentence
_SENTENCE_ENDS = (".", "?", "!", "\u3002", "\uff1f", "\uff01")

Ticks = Mapping[tuple[str, str], bool]


def check_ratings(tiers: Sequence[LabelTier], stated: Stated) -> None:
    for found in tiers:
        cells = {
            f"{row} (at {mark.start:g} s)": mark.value
            for row, mark in enumerate(found.tier.marks, 1)
            if mark.value
        }
        try:
            parse_numbers(pd.Series(cells, name=stated.name, dtype=str), str(found), stated.classes)
        except InputError as error:
            raise _unless_comments(error, found) from error


def find_classes(
    tiers: Sequence[LabelTier], stated: Stated, ticks: Ticks, separator: str
) -> list[Hashable]:
    """Those of one question."""
    cells = [
        pd.Series(
            [SEPARATOR.join(labels) for labels in labels_of(found, ticks, separator)],
            [f"{row} (at {mark.start:g} s)" for row, mark in enumerate(found.tier.marks, 1)],
            dtype=str,
        )
        for found in tiers
    ]

    def parse(count: int) -> list[Hashable] | InputError:
        try:
            first = pd.concat(cells[:count])
            return list(
                parse_labels(first, str(tiers[count - 1]), SEPARATOR, stated.classes).classes
            )
        except InputError as error:
            return error

    if isinstance(classes := parse(len(tiers)), InputError):
        # A fault may need two tiers to show. It lies with the one that brings it out.
        counts = range(1, len(tiers) + 1)
        count = 1 + bisect_left(counts, True, key=lambda n: isinstance(parse(n), InputError))
        raise _unless_comments(parse(count), tiers[count - 1]) from classes
    if stated.classes is None:
        _refuse_prose(tiers, cells)
    return classes


def are_numbers(classes: Sequence[Hashable]) -> bool:
    return not any(math.isnan(as_number(str(name))) for name in classes)


def _refuse_prose(tiers: Sequence[LabelTier], cells: Sequence[pd.Series]) -> None:
    uses = Counter(label for own in cells for cell in own for label in cell.split(SEPARATOR))
    for found, own in zip(tiers, cells, strict=True):
        sentences = [
            text
            for text in own
            if uses[text] == 1
            and (len(text.split()) >= _FEWEST_WORDS or text.endswith(_SENTENCE_ENDS))
        ]
        if len(sentences) > max((own != "").sum() / 2, 1):
            fault = f"{found}: holds sentences such as {some_of(sentences[:1])}"
            raise _unless_comments(f"{fault}; if they are labels, list them in --classes", found)


def _unless_comments(fault: object, found: LabelTier) -> InputError:
    return InputError(
        f"{fault}. If the tier holds something else, such as comments, give "
        f"--exclude={found.tier.name!r}"
    )


def find_ticks(tiers: Sequence[LabelTier]) -> Ticks:
    """By {label} and value, whether it says yes. Labels with other values are not in it."""
    values: dict[str, set[str]] = defaultdict(set)
    ticks: dict[tuple[str, str], bool] = {}
    for _, tier, fields, _ in tiers:
        if "label" in fields:
            values[fields["label"]] |= {mark.value for mark in tier.marks}
    for label, found in values.items():
        with suppress(InputError):
            chosen = read_ticks(pd.DataFrame({label: sorted(found)}, dtype=str), "")[0][:, 0]
            ticks |= {(label, value): yes for value, yes in zip(sorted(found), chosen, strict=True)}
    return ticks


def labels_of(found: LabelTier, ticks: Ticks, separator: str) -> list[list[str]]:
    """Those of each of its marks."""
    label, values = found.fields.get("label"), [mark.value for mark in found.tier.marks]
    if label is None:
        return [list(map(str, split_cell(value, separator))) for value in values]
    if not any(values):
        return [[label] for _ in values]
    return [
        [label] * int(ticks[label, value])
        if (label, value) in ticks
        else [f"{label}={part}" for part in split_cell(value, separator)]
        for value in values
    ]
