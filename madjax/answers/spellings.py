"""Tells when two labels are one, and asks when a label may be several, or part of one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise

from madjax.answers.cells import split_text
from madjax.errors import InputError

# A word processor's marks for those of the keyboard, and invisible ones.
_TYPED = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013\u2212", "''\"\"---", "\xad\u200b\ufeff"
)
_MARKS, _ALSO_IN_NAMES = tuple(";,\u3001\n\t"), (*"/+& ", " and ", " - ")
_FEWEST_ROWS = 5  # Two labels may well be chosen together in fewer.


def label_key(label: Hashable) -> str:
    """The form in which labels are compared: a space counts only between two words."""
    key = unicodedata.normalize("NFKC", str(label)).translate(_TYPED).casefold()
    key = re.sub(r"(?<!\w) | (?!\w)", "", " ".join(key.split()))
    return re.sub(r"^(-?\d+)\.0$", r"\1", key)  # pandas saves whole numbers so beside a gap


def letters(label: Hashable) -> str:
    """What "not able", "not-able" and "notable." share. Numbers keep their marks."""
    key = re.sub(r"[ _.]|-(?=\w)", "", label_key(label))
    return key if key.isalpha() else label_key(label).replace(" ", "")


def refuse_lookalikes(labels: Sequence[Hashable], source: str) -> None:
    seen: dict[str, Hashable] = {}
    for label in labels:
        if label_key(other := seen.setdefault(letters(label), label)) != label_key(label):
            raise InputError(
                f"{source}: {other!r} and {label!r} may be one label or two; list the classes in "
                "--classes, with one of these to join them or both to keep them apart"
            )


def joining_mark(labels: Collection[Hashable], cells: Collection[Hashable]) -> tuple[str, str]:
    """A label whose parts also stand elsewhere, and the mark that joins them; or empty texts."""
    keys = set(map(label_key, labels))
    for mark in _MARKS + _ALSO_IN_NAMES:
        texts = {str(name): unicodedata.normalize("NFKC", str(name)) for name in labels}
        split = {n: [*filter(None, map(label_key, split_text(texts[n], mark)))] for n in texts}
        uses = Counter(part for parts in split.values() for part in set(parts))
        for name, parts in split.items():
            if mark in _ALSO_IN_NAMES:  # Within a list, these make a taxonomy's path.
                joined = len(set(parts)) > 1 and keys >= set(parts) and name in cells
            else:  # "Yes, often" and "Yes, once" share only a first word.
                unspaced = re.search(rf"[^\W\d]{mark}[^\W\d]", name) and name in cells
                joined = bool(unspaced or keys & set(parts) or any(uses[p] > 1 for p in parts[1:]))
            if joined and len(parts) > 1:
                return name, mark
    return "", ""


def refuse_fragments(contents: list[list[Hashable]], uses: Counter[Hashable], source: str) -> None:
    """Where commas join labels, one that holds a comma falls into parts that keep together."""
    pairs = {pair for labels in contents for pair in pairwise(labels)}
    opening = {str(labels[0]) for labels in contents if labels}
    before, after = (
        Counter(second for _, second in pairs),
        {labels[-1] for labels in contents if labels},
    )
    for first, second in sorted(pairs, key=str):
        lower = str(second)[0].islower() and all(text[0].isupper() for text in opening)
        inseparable = uses[first] == uses[second] >= _FEWEST_ROWS and first not in after
        if second not in opening and (lower or (inseparable and before[second] == 1)):
            raise InputError(
                f"{source}: '{first}, {second}' may be one label or two; list the classes in "
                "--classes, with double quotes around one that holds a comma"
            )
