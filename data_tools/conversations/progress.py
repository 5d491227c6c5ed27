"""How far each annotator got. Up to there, an utterance without a mark is a vote for no label."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from madjax.answers.spellings import label_key
from madjax.corpus.utterances import parse_seconds
from madjax.errors import InputError, some_of

END, LAST = "end", "last"
_UNLIKELY = 0.01
_FEWEST_UNMARKED = 10  # A shorter unmarked half is no sign of anything.


class Statement(NamedTuple):
    text: str
    who: str  # the key of ANNOTATOR or CONVERSATION:ANNOTATOR; empty for all who marked anything
    reached: str | float  # END, LAST or seconds


class Progress:
    """Takes it from --reached, and gathers the annotators for whom that has to be asked."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._statements = [_parse(text) for text in flags]
        self._idle = {statement.text for statement in self._statements if statement.who}
        self._doubts: dict[str, str] = {}

    def seen(
        self, conversation: str, annotator: str, starts: np.ndarray, marked: np.ndarray
    ) -> np.ndarray:
        """Which utterances they looked at, given those that they marked. `starts` rise."""
        last = int(np.flatnonzero(marked).max(initial=-1))
        whom = [f"{conversation}:{annotator}", annotator, *[""] * (last >= 0)]
        fitting = [s for who in whom for s in self._statements[::-1] if s.who == label_key(who)]
        self._idle -= {statement.text for statement in fitting}
        if not fitting and last >= 0 and _may_have_stopped(marked, last):
            self._doubts[whom[0]] = f"{starts[last]:g} s of {starts[-1]:g} s"
        reached = fitting[0].reached if fitting else END if last >= 0 else LAST
        if isinstance(reached, float):
            return starts < reached
        return np.arange(len(starts)) <= (last if reached == LAST else len(starts))

    def check(self, source: object) -> None:
        for text in sorted(self._idle):
            raise InputError(
                f"{source}: --reached={text!r} names no ANNOTATOR or CONVERSATION:ANNOTATOR whose "
                "unmarked utterances could be votes"
            )
        if self._doubts:
            places = some_of((f"{who} at {time}" for who, time in self._doubts.items()), 12)
            example = f"{next(iter(self._doubts))}={LAST}"
            raise InputError(
                f"{source}: marks end early ({places}), so the rest was either not seen or has no "
                f"label; give --reached={END} if all finished, or for each who stopped their last "
                f"mark or a time, as in --reached={example!r}"
            )


def _may_have_stopped(marked: np.ndarray, last: int) -> bool:
    """Whether the second half has no mark, or chance would seldom put every mark so early."""
    total, count = len(marked), int(marked.sum())
    if total - last - 1 >= max(total / 2, _FEWEST_UNMARKED):
        return True
    return math.comb(last + 1, count) / math.comb(total, count) < _UNLIKELY


def _parse(text: str) -> Statement:
    who, _, reached = text.rpartition("=")
    if (word := reached.strip().casefold()) in (END, LAST):
        return Statement(text, label_key(who), word)
    if (seconds := parse_seconds(word, f"--reached, unless {END!r} or {LAST!r},")) is None:
        raise InputError(f"--reached={text!r}: give {END}, {LAST} or a time")
    return Statement(text, label_key(who), seconds)
