"""The flags of `convert elan`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Rules(NamedTuple):
    files: str
    utterances: Sequence[str]
    annotators: Sequence[str]
    exclude: Sequence[str]
    blank: str | None  # "pause" or "utterance"
    recordings: Path | None
    kind: Sequence[str]
    classes: Sequence[str]
    separator: str
    skip: Sequence[str]
    unmarked: str  # "none" or "unseen"
    reached: Sequence[str]
    merge_tiers: bool
    drop_strays: bool
