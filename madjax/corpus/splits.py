"""Divides utterances into train, val and test."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.errors import InputError, counted

SPLITS = ("train", "val", "test")
SHARES = (0.55, 0.15, 0.30)
_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Split(NamedTuple):
    """Each field is [N]."""

    part: np.ndarray  # one of SPLITS, or "" for an item that is not used
    spare: np.ndarray  # the val items that madjax chose, and not the user
    unit: np.ndarray  # the speaker, conversation or item that is held out whole

    @classmethod
    def all_training(cls, usable: np.ndarray, units: pd.Series | np.ndarray) -> Split:
        return cls(np.where(usable, "train", ""), np.zeros_like(usable), np.asarray(units, str))

    def without_spare(self) -> Split:
        """For a learner that reads no val."""
        return Split(np.where(self.spare, "train", self.part), np.zeros_like(self.spare), self.unit)


def named_split(column: pd.Series, source: str) -> np.ndarray:
    """The split that a table states."""
    split = column.str.casefold().map(_SPELLINGS)
    for row, value in column[split.isna()].items():
        raise InputError(f"{source}, row {row}: {column.name} is {value!r}, not train, val or test")
    return split.to_numpy(str).astype("U5")


def seeded_split(units: Sequence[str], speakers: Sequence[str], seed: int) -> np.ndarray:
    """Keeps each unit (a conversation, or a lone item) whole, whatever the order of the rows.

    A unit goes first to a part that its speakers still lack, if they have units enough for all
    three, and otherwise to the part furthest below its share.
    """
    sizes = Counter(units)
    members: dict[str, set[str]] = defaultdict(set)
    for unit, speaker in zip(units, speakers, strict=True):
        members[unit].add(speaker)
    left = Counter(speaker for group in members.values() for speaker in group)
    lacking = {name: set(range(3)) if count >= 3 else set() for name, count in left.items()}

    # Speaker by speaker, so that each speaker's units are shared out in proportion.
    def turn(unit: str) -> tuple[int, str, str]:
        scarcest = min((left[speaker], _shuffled(speaker, seed)) for speaker in members[unit])
        return *scarcest, _shuffled(unit, seed)

    filled, part_of = [0, 0, 0], {}
    for unit in sorted(members, key=turn):
        group = sorted(members[unit])
        need = [sum(1 / left[name] for name in group if p in lacking[name]) for p in range(3)]
        part = min(range(3), key=lambda p: (-need[p], filled[p] / SHARES[p]))
        part_of[unit] = SPLITS[part]
        filled[part] += sizes[unit]
        for speaker in group:
            left[speaker] -= 1
            lacking[speaker].discard(part)
    return np.array([part_of[unit] for unit in units])


def names_in(utterances: pd.DataFrame, column: str) -> pd.Series:
    """Each utterance's group by `column`. One with an empty cell is a group of its own."""
    cells = utterances.reindex(columns=[column], fill_value="")[column]
    return (f"{column} " + cells).where(cells != "", "item " + utterances["item"])


def kept_apart(utterances: pd.DataFrame, train: np.ndarray, held_out: np.ndarray) -> pd.Series:
    """The units that two masks mostly do not share: speakers, else conversations, else items."""
    for column in ("speaker", "conversation"):
        units = names_in(utterances, column)
        if units[held_out].isin(units[train]).mean() < 0.5 and units[train].nunique() > 2:
            return units
    return names_in(utterances, "item")


def with_val(split: Split, seed: int, answered: Sequence[np.ndarray] = ()) -> Split:
    """Moves 15% of train to val, by whole units, and one more for a question that those lack.

    `answered` has the indices of each question's items.
    """
    train = split.part == "train"
    units = pd.Series(split.unit).map(lambda unit: _shuffled(unit, seed))
    sizes = units[train].value_counts().sort_index()
    moved = sizes.index[sizes.cumsum() - sizes < SHARES[1] * train.sum()][: len(sizes) - 1]
    for items in answered:
        own = sizes.index.intersection(pd.Index(units.iloc[items[train[items]]]), sort=True)
        moved = moved.union(own[:1]) if len(own) > 1 and not own.isin(moved).any() else moved
    spare = train & units.isin(moved).to_numpy()
    return Split(np.where(spare, "val", split.part), spare, split.unit)


def deal_folds(utterances: pd.DataFrame, count: int, seed: int, source: str) -> np.ndarray:
    """Folds "1" to `count`, of like size, that keep apart speakers, or else conversations."""
    column = next(
        name
        for name in ("speaker", "conversation", "item")
        if name in utterances and (utterances[name] != "").any()
    )
    units = names_in(utterances, column)
    sizes = units.value_counts()
    if not 2 <= count <= len(sizes):
        raise InputError(
            f"{source}: config.folds is {count}, and with {counted(len(sizes), column)} to keep "
            f"apart it must be from 2 to {len(sizes):,}; or name a column"
        )
    filled, fold = np.zeros(count, int), {}
    for unit in sorted(sizes.index, key=lambda unit: (-sizes[unit], _shuffled(unit, seed))):
        fold[unit] = filled.argmin()
        filled[fold[unit]] += sizes[unit]
    return (units.map(fold) + 1).to_numpy(str)


def split_within_speakers(items: pd.Series, speakers: pd.Series) -> pd.Series:
    """Shares out each speaker's items by the rank of their ids' SHA-256 digests."""
    digests = items.map(lambda item: hashlib.sha256(item.encode()).hexdigest())
    return split_by_rank(digests.rank(), speakers)


def split_by_rank(numbers: pd.Series, groups: pd.Series) -> pd.Series:
    """In each group, the lowest numbers are train, the next val and the highest test."""
    rank = numbers.groupby(groups).rank(pct=True)
    return pd.cut(rank, [0, *np.cumsum(SHARES[:-1]), 1], labels=SPLITS).astype(str)


def _shuffled(name: str, seed: int) -> str:
    return hashlib.sha256(f"{seed}:{name}".encode()).hexdigest()
