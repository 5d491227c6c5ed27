"""Turns the cells of a labels column into sets of classes."""

import ast
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from madjax.answers.ids import one_of_each, rank_numbers
from madjax.errors import InputError, check_limit, some_of

SEPARATOR = "|"
MOST_CLASSES = 2000
MOST_LETTERS = 1000  # in a label
MOST_ANSWERS = 1_000_000  # different cells
MOST_CELLS = 1_000_000_000  # rows times classes
_LIST_ENTRY = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++(?:\.\d++)?|[Tt]rue|[Ff]alse"""
# As Python, pandas, NumPy and R print them. A number in round brackets is a label.
_SAVED_LIST = re.compile(rf"(?:[\[{{]|c\(|\((?=['\"]))\s*(?:(?:{_LIST_ENTRY})[,\s]*+)*[\]}})]")
_EMPTY_LISTS = ("set()", "character(0)", "integer(0)", "list()")
_NUMPY_SCALAR = re.compile(rf"np\.\w++\(({_LIST_ENTRY})\)")
# A word processor's marks for those of the keyboard, and invisible ones.
_TYPED = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013\u2212", "''\"\"---", "\xad\u200b\ufeff"
)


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
    cell_of_row, distinct = _distinct_cells(cells)
    check_limit(source, len(distinct), MOST_ANSWERS, "different answers")
    contents = []
    uses: Counter[Hashable] = Counter()
    for cell, rows in zip(distinct, np.bincount(cell_of_row).tolist(), strict=True):
        contents.append(split_cell(cell, separator))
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
    if classes is None:
        taken = {*known, *map(label_key, known)}
        new = [name for name in _commonest_spellings(uses) if not {name, label_key(name)} & taken]
        _check_separator(new, known, distinct, source)
        classes = [*known, *new]
    names = list(classes)
    _check_classes(names, source)
    check_limit(source, len(cells) * len(names), MOST_CELLS, "votes times classes")
    exact = {name: k for k, name in enumerate(names)}
    loose = {label_key(name): k for k, name in enumerate(names)}
    position = {label: exact.get(label, loose.get(label_key(label))) for label in uses}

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
    return LabelSets(set_of_cell.take(cell_of_row), sets, pd.Index(names), respelled)


def distinct_sets(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a boolean matrix in a fixed order, and each row's place among them."""
    code = np.zeros(len(chosen), np.int32)
    for start in range(0, chosen.shape[1], 31):
        block = chosen[:, start : start + 31]
        bits = np.einsum("vk,k->v", block, 1 << np.arange(block.shape[1], dtype=np.int32))
        code, _ = rank_numbers(code.astype(np.int64) << 31 | bits if start else bits)
    return chosen[one_of_each(code)], code


def join_labels(chosen: np.ndarray, classes: Sequence[Hashable] | pd.Index) -> np.ndarray:
    """The text of a labels column, from an [items, K] boolean matrix."""
    sets, set_of_row = distinct_sets(chosen)
    names = np.array([str(name) for name in classes], object)
    return np.array([SEPARATOR.join(names[members]) for members in sets], object)[set_of_row]


def split_cell(cell: Hashable, separator: str) -> list[Hashable]:
    parts = _split_text(cell, separator) if isinstance(cell, str) else cell
    labels = parts if isinstance(parts, list | tuple) else [parts]
    stripped = [label.strip() if isinstance(label, str) else label for label in labels]
    return [label for label in stripped if not pd.isna(label) and label != ""]


def _distinct_cells(cells: pd.Series) -> tuple[np.ndarray, Collection[Hashable]]:
    cells = cells.infer_objects()
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "i":
        codes, numbers = rank_numbers(cells.to_numpy())
        return codes, numbers.tolist()
    if isinstance(cells.dtype, pd.StringDtype):  # pandas would widen the codes to 64 bits.
        coded = pa.chunked_array(cells.fillna("")).dictionary_encode().combine_chunks()
        return coded.indices.to_numpy(), coded.dictionary.to_pylist()
    if cells.dtype == object:
        values = cells.to_numpy()
        if set(map(type, values)) == {list}:  # A dict is five times faster at these than pandas.
            places: defaultdict[Hashable, int] = defaultdict(count().__next__)
            return np.fromiter(map(places.__getitem__, map(tuple, values)), int, len(cells)), places
        cells = cells.map(lambda c: tuple(c) if pd.api.types.is_list_like(c) else c)
    return pd.factorize(cells, use_na_sentinel=False)


def _split_text(cell: str, separator: str) -> list[str]:
    """Joined labels, or a list as JSON or Python writes one."""
    if cell.startswith(("[", "{")):
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            return _json_labels(json.loads(cell, parse_int=str, parse_float=str))
    if cell in _EMPTY_LISTS:
        return []
    if _SAVED_LIST.fullmatch(plain := _NUMPY_SCALAR.sub(r"\1", cell) if "np." in cell else cell):
        with suppress(SyntaxError, ValueError):
            entries = re.findall(_LIST_ENTRY, plain)
            return [text if text.isalpha() else str(ast.literal_eval(text)) for text in entries]
    return cell.split(separator)


def _json_labels(value: Any) -> list[str]:
    """Label Studio's CSV wraps a list in an object. A list in a list is a path in a taxonomy."""
    entries = value["choices"] if isinstance(value, dict) else value
    paths = [entry if isinstance(entry, list) else [entry] for entry in entries if entry]
    return ["/".join(path).encode(errors="replace").decode() for path in paths]


def label_key(label: Hashable) -> str:
    """The form in which labels are compared."""
    key = "".join(unicodedata.normalize("NFKC", str(label)).translate(_TYPED).casefold().split())
    return re.sub(r"^(-?\d+)\.0$", r"\1", key)  # pandas saves whole numbers so beside a gap


def _commonest_spellings(uses: Counter[Hashable]) -> list[Hashable]:
    rarest_first = sorted(uses, key=lambda label: (uses[label], str(label)))
    spellings = {label_key(label): label for label in rarest_first}
    numbers_by_value = {key: (len(key) if key.isdigit() else np.inf, key) for key in spellings}
    return [spellings[key] for key in sorted(spellings, key=numbers_by_value.__getitem__)]


def _check_separator(
    new: list[Hashable], known: Sequence[Hashable], cells: Collection[Hashable], source: str
) -> None:
    """Refuses a label that is another joined to more by some other separator."""
    keys = {label_key(name) for name in (*new, *known)}
    for name in new:
        text = unicodedata.normalize("NFKC", str(name))
        for separator in ",;\u3001\n|/+&":
            parts = set(map(label_key, text.split(separator))) - {""}
            if SEPARATOR in str(name) or len(parts) < 2:
                continue
            # These marks also stand within names, and within a list they make a taxonomy's path.
            if (parts <= keys and name in cells) if separator in "/+&" else parts & keys:
                raise InputError(
                    f"{source}: {name!r} looks like several labels; join them by {SEPARATOR!r}, or "
                    f"give --separator={separator!r}. If it is one, list it in --classes"
                )


def _check_classes(names: list[Hashable], source: str) -> None:
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"{source}: {len(names):,} different labels or more, such as {some_of(names[:3])}, and "
            f"the limit is {MOST_CLASSES:,}; check the column and the separator"
        )
    if nested := [name for name in names if re.match(r"""\[*\{["']|\[\[\[""", str(name))]:
        raise InputError(f"{source}: {nested[0]!r:.60} is nested data, not a label or a list")
    for name in map(str, names):
        check_limit(source, len(name), MOST_LETTERS, f"characters in the label {name[:30]!r}")
    if barred := [name for name in names if SEPARATOR in str(name)]:
        raise InputError(
            f"{source}: the label {some_of(barred)} holds {SEPARATOR!r}, which joins labels in the "
            "output; check the separator, or rename it"
        )
    if twice := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"the classes name {some_of(twice)} twice")
