"""Turns the cells of a labels column into sets of classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.errors import InputError, some_of

SEPARATOR = "|"
MOST_CLASSES = 2000
_LIST_ENTRY = r"""'([^'\\]*)'|"([^"\\]*)"|(-?\d++)"""
_SAVED_LIST = rf"\[(?:(?:{_LIST_ENTRY})[,\s]*)*\]"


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

    Spellings that differ only in case, spacing or character width are one class, named by the
    commonest. Where `classes` lists two such spellings, they stay apart. Without `classes`, those
    that occur follow the `known` ones.
    """
    if not separator:
        raise InputError("the separator of labels is empty")
    if cells.dtype == object:
        cells = cells.map(lambda c: tuple(c) if pd.api.types.is_list_like(c) else c)
    cell_of_row, distinct = pd.factorize(cells, use_na_sentinel=False)
    contents = [_split(cell, separator) for cell in distinct]
    uses: Counter[Hashable] = Counter()
    for labels, rows in zip(contents, np.bincount(cell_of_row).tolist(), strict=True):
        uses.update(dict.fromkeys(labels, rows))

    if classes is None:
        taken = {*known, *map(_key, known)}
        new = [name for name in _commonest_spellings(uses) if not {name, _key(name)} & taken]
        _check_separator(new, known, source)
        classes = [*known, *new]
    names = list(classes)
    _check_classes(names, source)
    exact = {name: k for k, name in enumerate(names)}
    loose = {_key(name): k for k, name in enumerate(names)}
    position = {label: exact.get(label, loose.get(_key(label))) for label in uses}

    chosen = np.zeros((len(contents), len(names)), bool)
    for cell, labels in enumerate(contents):
        for label in labels:
            if position[label] is None:
                row = cells.index[cell_of_row == cell][0]
                raise InputError(
                    f"{source}, row {row}: {label!r} is not among the classes {some_of(names, 12)}"
                )
            chosen[cell, position[label]] = True
    sets, set_of_cell = distinct_sets(chosen)
    respelled = {old: names[k] for old, k in position.items() if k is not None and names[k] != old}
    return LabelSets(set_of_cell[cell_of_row], sets, pd.Index(names), respelled)


def distinct_sets(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a boolean matrix in a fixed order, and each row's place among them."""
    code = np.zeros(len(chosen), np.int64)
    for start in range(0, chosen.shape[1], 31):
        block = chosen[:, start : start + 31]
        bits = np.einsum("vk,k->v", block, 1 << np.arange(block.shape[1], dtype=np.int32))
        code, _ = pd.factorize(code << 31 | bits, sort=True)
    example = np.zeros(code.max(initial=-1) + 1, np.int64)
    example[code] = np.arange(len(code))
    return chosen[example], code.astype(np.int32)


def join_labels(chosen: np.ndarray, classes: Sequence[Hashable] | pd.Index) -> np.ndarray:
    """The text of a labels column, from an [items, K] boolean matrix."""
    sets, set_of_row = distinct_sets(chosen)
    names = np.array([str(name) for name in classes], object)
    return np.array([SEPARATOR.join(names[members]) for members in sets], object)[set_of_row]


def _split(cell: Hashable, separator: str) -> list[Hashable]:
    parts = _split_text(cell, separator) if isinstance(cell, str) else cell
    labels = parts if isinstance(parts, list | tuple) else [parts]
    stripped = [label.strip() if isinstance(label, str) else label for label in labels]
    return [label for label in stripped if not pd.isna(label) and label != ""]


def _split_text(cell: str, separator: str) -> list[str]:
    """Joined labels, or a list as pandas saves one."""
    if re.fullmatch(_SAVED_LIST, cell):
        return ["".join(groups) for groups in re.findall(_LIST_ENTRY, cell)]
    return cell.split(separator)


def _key(label: Hashable) -> str:
    key = "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    return re.sub(r"^(-?\d+)\.0$", r"\1", key)  # pandas saves whole numbers so beside a gap


def _commonest_spellings(uses: Counter[Hashable]) -> list[Hashable]:
    rarest_first = sorted(uses, key=lambda label: (uses[label], str(label)))
    spellings = {_key(label): label for label in rarest_first}
    numbers_by_value = {key: (len(key) if key.isdigit() else np.inf, key) for key in spellings}
    return [spellings[key] for key in sorted(spellings, key=numbers_by_value.__getitem__)]


def _check_separator(new: list[Hashable], known: Sequence[Hashable], source: str) -> None:
    """Refuses a label that is other labels joined by another separator."""
    keys = {_key(name) for name in (*new, *known)}
    for name in new:
        for separator in ",;\u3001":
            parts = [part for part in _key(name).split(separator) if part]
            if separator in _key(name) and len(parts) > 1 and keys.issuperset(parts):
                raise InputError(
                    f"{source}: {name!r} looks like several labels; join them by {SEPARATOR!r}. "
                    f"aggregate also takes --separator='{separator}', or --classes if it is one"
                )


def _check_classes(names: list[Hashable], source: str) -> None:
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"{source}: {len(names):,} different labels, such as {some_of(names, 3)}, and the "
            f"limit is {MOST_CLASSES:,}; check the column and the separator"
        )
    if barred := [name for name in names if SEPARATOR in str(name)]:
        raise InputError(
            f"{source}: the label {some_of(barred)} holds {SEPARATOR!r}, which joins labels in the "
            "output; check the separator, or rename it"
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the classes name {some_of(twice)} twice")
