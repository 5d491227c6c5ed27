"""Turns the cells of a labels column into sets of classes."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers import spellings
from madjax.answers.cells import SEPARATOR, split_cell
from madjax.answers.ids import rank_numbers
from madjax.answers.spellings import label_key, letters
from madjax.errors import InputError, at, check_limit, some_of
from madjax.tables.table import hashable

MOST_CLASSES = 2000
MOST_LETTERS = 1000  # in a label
MOST_ANSWERS = 1_000_000  # different cells
MOST_CELLS = 1_000_000_000  # rows times classes


class LabelSets(NamedTuple):
    """A labels column, coded. Sets are distinct, and ordered whatever the order of the rows."""

    set_of_row: np.ndarray  # [rows] index into `sets`
    sets: np.ndarray  # [sets, K] bool
    classes: pd.Index
    respelled: dict[Hashable, Hashable]  # a spelling that was met, and the class it was taken for


def parse_labels(
    cells: pd.Series,
    source: str,
    separator: str,
    classes: Sequence[Hashable] | None,
    known: Sequence[Hashable] = (),
) -> LabelSets:
    """Parses cells that hold joined text, a list of labels, one value or nothing.

    Spellings with one `label_key` are one class, named by the commonest, unless `classes` lists
    both. Without `classes`, those that occur follow the `known` ones.
    """
    if not separator:
        raise InputError("the separator of labels is empty")
    cell_of_row, distinct = pd.factorize(hashable(cells), use_na_sentinel=False)
    check_limit(source, len(distinct), MOST_ANSWERS, "different answers")
    whole = [name for name in classes or known if separator in str(name)]
    contents, uses = [], Counter[Hashable]()
    for cell, rows in zip(distinct.tolist(), np.bincount(cell_of_row).tolist(), strict=True):
        contents.append(_split_around(cell, separator, whole))
        uses.update(dict.fromkeys(contents[-1], rows))
        if len(uses) > 10 * MOST_CLASSES:  # free text, and not worth reading to its end
            _check_classes(list(uses), source)
    sizes = set(map(len, contents)) - {0}
    binary = set(map(label_key, uses)) <= {"0", "1", "true", "false"}
    if binary and (max(sizes, default=0) > 2 or sizes == {2}):
        raise InputError(
            f"{source}: its cells look like a 1 or 0 for each class; list the labels' names, or "
            "give each class a column and use --class-columns"
        )
    names = list(_found_classes(uses, known) if classes is None else classes)
    _check_classes(names, source)
    check_limit(source, len(cells) * len(names), MOST_CELLS, "votes times classes")
    if classes is None and len(names) > len(known):
        _refuse_doubts(names, distinct, source)
        if separator.strip() == "," and not known:
            spellings.refuse_fragments(contents, uses, source)

    position: dict[Hashable, int] = {}
    for form in (letters, label_key, lambda label: label):  # The closest match comes last.
        places = {form(name): k for k, name in enumerate(names)}
        position |= {label: places[form(label)] for label in uses if form(label) in places}
    chosen = np.zeros((len(contents), len(names)), bool)
    for cell, labels in enumerate(contents):
        for label in labels:
            if label not in position:
                row = at(source, cells.index[cell_of_row == cell][0])
                raise InputError(f"{row}: {label!r} is not among the classes {some_of(names, 12)}")
            chosen[cell, position[label]] = True
    sets, set_of_cell = distinct_sets(chosen)
    respelled = {old: names[k] for old, k in position.items() if names[k] != old}
    return LabelSets(set_of_cell.take(cell_of_row), sets, pd.Index(names), respelled)


def distinct_sets(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a boolean matrix in a fixed order, and each row's place among them."""
    code = np.zeros(len(chosen), np.int32)
    for start in range(0, chosen.shape[1], 31):
        block = chosen[:, start : start + 31]
        bits = np.einsum("vk,k->v", block, 1 << np.arange(block.shape[1], dtype=np.int32))
        code, _ = rank_numbers(code.astype(np.int64) << 31 | bits if start else bits)
    examples = np.zeros(code.max(initial=-1) + 1, np.int32)
    examples[code] = np.arange(len(code), dtype=np.int32)
    return chosen[examples], code


def join_labels(chosen: np.ndarray, classes: Sequence[Hashable] | pd.Index) -> np.ndarray:
    """The text of a labels column, from an [items, K] boolean matrix."""
    sets, set_of_row = distinct_sets(chosen)
    names = np.array([str(name) for name in classes], object)
    return np.array([SEPARATOR.join(names[members]) for members in sets], object)[set_of_row]


def _split_around(cell: Hashable, separator: str, whole: list[Hashable]) -> list[Hashable]:
    """The `whole` labels hold the separator, and stay in one piece."""
    if not (whole and isinstance(cell, str)) or cell.startswith(("[", "{")):
        return split_cell(cell, separator)
    longest_first = "|".join(map(re.escape, sorted(map(str, whole), key=len, reverse=True)))
    parts = enumerate(re.split(f"({longest_first})", cell, flags=re.IGNORECASE))
    return [x for n, part in parts for x in ([part] if n % 2 else split_cell(part, separator))]


def _found_classes(uses: Counter[Hashable], known: Sequence[Hashable]) -> list[Hashable]:
    rarest_first = sorted(uses, key=lambda label: (uses[label], str(label)))
    names = {label_key(label): label for label in rarest_first}
    new = names.keys() - set(map(label_key, known))
    order = {key: (len(key) if key.isdigit() else np.inf, key.replace(" ", ""), key) for key in new}
    return [*known, *(names[key] for key in sorted(new, key=order.__getitem__))]


def _refuse_doubts(names: list[Hashable], cells: pd.Index, source: str) -> None:
    spellings.refuse_lookalikes(names, source)
    name, mark = spellings.joining_mark(names, cells)
    if name:
        raise InputError(
            f"{source}: {name!r} looks like several labels; join them by {SEPARATOR!r}, or give "
            f"--separator={mark!r}. If it is one, list it in --classes"
        )


def _check_classes(names: list[Hashable], source: str) -> None:
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"{source}: {len(names):,} different labels or more, such as {some_of(names[:3])}, and "
            f"the limit is {MOST_CLASSES:,}; check the column and the separator"
        )
    for name in map(str, names):
        if re.match(r"""\[*\{["']|\[\[\[""", name):
            raise InputError(f"{source}: {name!r:.60} is nested data; choose other --labels")
        check_limit(source, len(name), MOST_LETTERS, f"characters in the label {name[:30]!r}")
        if SEPARATOR in name:
            raise InputError(
                f"{source}: the label {name!r} holds {SEPARATOR!r}, which joins labels in the "
                "output; check the separator, or rename it"
            )
    if twice := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"the classes name {some_of(twice)} twice")
