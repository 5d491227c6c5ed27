"""Decides each question's kind: as the user states it, or as its votes show it."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from madjax.answers.repeats import CodedRows
from madjax.answers.spellings import label_key
from madjax.errors import InputError, some_of
from madjax.questions import KINDS, MULTI_LABEL, SINGLE_LABEL, Kind

_FEWEST_VOTES = 20  # Among fewer, even one double tick is no rarity.
# Double ticks are slips up to the first share of the votes, if no more than the second share of
# them are also another annotator's answer. Up to the next pair they may be slips or not.
_SLIPS, _DOUBTFUL = (0.01, 0.1), (0.1, 0.25)


class Stated(NamedTuple):
    """What the user has said of one question."""

    name: str = "labels"
    kind: Kind | None = None
    classes: Sequence[Hashable] | None = None


def stated_of(
    names: Sequence[str], kinds: Sequence[str], classes: Sequence[Hashable] | None
) -> list[Stated]:
    """From entries KIND or QUESTION=KIND, and CLASS or, with several questions, QUESTION:CLASS."""
    kind_of: dict[str, Kind] = {}
    for entry in kinds:
        name, _, text = entry.rpartition("=")
        kind = next((k for k in KINDS if _letters(text) in (_letters(k), _letters(k) + "s")), None)
        if kind is None:
            raise InputError(f"unknown kind of question {text!r}; choose {some_of(KINDS)}")
        if name and label_key(name) not in map(label_key, names):
            raise InputError(f"--kind names the question {name!r}; there are {some_of(names, 12)}")
        kind_of[label_key(name)] = kind

    own: dict[str, list[Hashable]] = {name: [] for name in ("", *names)}
    for label in classes or ():
        owners = [n for n in names if label_key(label).startswith(f"{label_key(n)}:")]
        owner = max(owners, key=len) if owners and len(names) > 1 else ""
        own[owner].append(str(label).split(":", owner.count(":") + 1)[-1] if owner else label)
    return [
        Stated(name, kind_of.get(label_key(name), kind_of.get("")), own[name] or own[""] or None)
        for name in names
    ]


def evident_kind(chosen: np.ndarray) -> Kind:
    """Of answers [..., K] that hold no slips."""
    return MULTI_LABEL if (chosen.sum(axis=-1) > 1).any() else SINGLE_LABEL


def inferred_kind(rows: CodedRows, name: str, source: str) -> Kind:
    """Single-label if double ticks are no more than slips. Asks where they may be either."""
    ticks = rows.sets.sum(1)
    given = np.bincount(rows.answer, minlength=len(ticks))
    labelled, several = given[ticks > 0].sum(), given[ticks > 1].sum()
    if not several:
        return SINGLE_LABEL
    if labelled < _FEWEST_VOTES or several > max(1, _DOUBTFUL[0] * labelled):
        return MULTI_LABEL
    doubles = double_ticks(rows)
    _, alike = np.unique([rows.item[doubles], rows.answer[doubles]], axis=1, return_counts=True)
    seconded = alike[alike > 1].sum() / several
    if several <= max(1, _SLIPS[0] * labelled) and seconded <= _SLIPS[1]:
        return SINGLE_LABEL
    # Annotators who mostly tick nothing are not choosing one class among several.
    if seconded > _DOUBTFUL[1] or 2 * labelled < len(rows.item):
        return MULTI_LABEL
    raise InputError(
        f"{source}: {several:,} of {labelled:,} answers under {name!r} have several labels, too "
        f"few to tell the kind of question; give --kind={SINGLE_LABEL} if they are slips, or "
        f"--kind={MULTI_LABEL}"
    )


def double_ticks(rows: CodedRows) -> np.ndarray:
    """The votes with several labels."""
    several = rows.sets.sum(1) > 1
    return np.flatnonzero(several[rows.answer]) if several.any() else np.zeros(0, int)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.casefold()))
