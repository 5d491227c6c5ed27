"""A corpus in memory: its items, their answers and features, and the part that each is in."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.votes import Votes
from madjax.corpus.features import Feature
from madjax.corpus.splits import Split
from madjax.questions import Question, column_names
from madjax.types import Context

# Features of which so few are distinct are coarse, and being equal says nothing of their source.
_COARSE = 0.1


def has_votes(votes: Sequence[Votes], count: int) -> np.ndarray:
    """[count] whether anybody answered any question about each item."""
    return np.bincount(np.concatenate([own.item for own in votes]), minlength=count) > 0


class Corpus(NamedTuple):
    """The N items that have votes or gold, sorted by id, so that the order of rows changes nothing.

    `utterances`, `features` and `context` go on with the unlabelled rest of their conversations.
    """

    items: list[str]
    split: Split
    fold: np.ndarray | None  # [N] the name of each item's fold, under cross-validation
    questions: tuple[Question, ...]
    votes: tuple[Votes, ...]  # for each question
    gold: np.ndarray  # [N, K]; NaN where it is not known
    annotators: list[str]
    speaker: np.ndarray  # [N] index into `speakers`, which are those of `config.speaker_column`
    speakers: list[str]
    original: np.ndarray  # [N] the first item with the very same features
    utterances: pd.DataFrame
    features: dict[str, Feature]
    context: Context

    @property
    def voted(self) -> np.ndarray:
        return has_votes(self.votes, len(self.items))

    def part(self, *names: str) -> np.ndarray:
        """The indices of the items in these parts."""
        return np.flatnonzero(np.isin(self.split.part, names))

    def repeats(self) -> np.ndarray:
        """[N] the val and test items whose features are those of an item in an earlier part."""
        train, val, test = (self.split.part == name for name in ("train", "val", "test"))
        if len(np.unique(self.original[train])) < _COARSE * train.sum():
            return np.zeros(len(train), bool)
        return (val & np.isin(self.original, self.original[train])) | (
            test & np.isin(self.original, self.original[train | val])
        )

    def digests(self) -> dict[str, str]:
        """They change when anything that a run reads does, and not when the folder moves."""
        count = len(self.items)
        streams = {
            name: (feature.encoder.weights or feature.encoder.name, feature.checksums[:count])
            for name, feature in self.features.items()
        }
        names = [self.items, self.split.part.tolist(), self.speakers, self.annotators]
        data = hashlib.sha256(
            json.dumps([[*names, column_names(self.questions)], streams]).encode()
        )
        for array in (self.speaker, *(array for votes in self.votes for array in votes)):
            data.update(array.astype("<f4" if array.dtype.kind == "f" else "<i4").tobytes())
        people = self.utterances.reindex(columns=["speaker"], fill_value="")["speaker"][:count]
        rest: list[Any] = [people, self.split.unit, self.split.spare, self.gold, *self.context]
        rest += [np.array(feature.checksums[count:]) for feature in self.features.values()]
        listed = [array.tolist() for array in (*rest, *([] if self.fold is None else [self.fold]))]
        setting = hashlib.sha256(json.dumps(listed).encode())
        return {"data": data.hexdigest(), "surroundings": setting.hexdigest()}
