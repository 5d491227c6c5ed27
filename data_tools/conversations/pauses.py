"""Tells pauses from utterances. Praat's tiers have no gaps, even once ELAN has imported them."""

import logging
from collections.abc import Collection, Sequence
from itertools import pairwise

from madjax.corpus.elan.reading import Mark, Tier
from madjax.corpus.elan.textgrid import SOUNDING, is_textgrid
from madjax.data_tools.conversations.documents import File
from madjax.errors import InputError

log = logging.getLogger(__name__)

# As Praat's own detectors and the common forced aligners write them.
_PAUSES = ("", "silent", "non-speech", "sil", "sp", "<p:>")
_WORDLESS = {SOUNDING, "speech"}


def without_pauses(files: Sequence[File], blank: str | None) -> list[File]:
    """One conversation's files. Where pauses are blanks, so is what an annotator left unmarked."""
    labelled = {m[:2] for file in files for t in file.labelled for m in t.tier.marks if m.value}
    cleared = []
    for file in files:
        path = file.document.path
        spoken, from_praat = [], is_textgrid(path)
        for tier, field in file.spoken:
            pauses = blank == "pause" if blank else _are_pauses(tier, labelled, is_textgrid(path))
            if pauses is None:
                raise InputError(
                    f"{path}: the blank intervals of tier {tier.name!r} may be pauses, or "
                    "utterances without a transcript; give --blank=pause or --blank=utterance"
                )
            from_praat |= pauses
            if pauses and not is_textgrid(path):
                log.info("%s: the blank intervals of %r are taken for pauses.", path, tier.name)
            spoken.append((tier._replace(marks=_speech(tier.marks)) if pauses else tier, field))
        filled = [
            own._replace(tier=own.tier._replace(marks=[m for m in own.tier.marks if m.value]))
            if from_praat and not own.tier.points
            else own
            for own in file.labelled
        ]
        cleared.append(file._replace(spoken=spoken, labelled=filled))
    return cleared


def _are_pauses(
    tier: Tier, labelled: Collection[tuple[float, float]], is_praats: bool
) -> bool | None:
    """Of its blanks. None where they could be either."""
    marks = sorted(tier.marks)
    blanks = [mark for mark in marks if mark.value in _PAUSES]
    if len(blanks) == len(marks):
        return None if is_praats and len(marks) > 1 else is_praats
    if not blanks:
        return is_praats
    gaps = [(before, after) for before, after in pairwise(marks) if before.end < after.start]
    if not is_praats and len(gaps) >= len(set(blanks).difference(*gaps)):
        return False
    in_a_row = any(a.value in _PAUSES and b.value in _PAUSES for a, b in pairwise(marks))
    as_praat_writes = is_praats or not (gaps or in_a_row or marks[0].start)
    return True if as_praat_writes and not any(m[:2] in labelled for m in blanks) else None


def _speech(marks: Sequence[Mark]) -> list[Mark]:
    spoken = [mark for mark in marks if mark.value not in _PAUSES]
    wordless = _WORDLESS if all(mark.value in _WORDLESS for mark in spoken) else {SOUNDING}
    return [mark._replace(value="") if mark.value in wordless else mark for mark in spoken]
