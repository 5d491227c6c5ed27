"""Who made each tier of labels, whom it is about, and which question it answers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from madjax.answers.cells import split_cell
from madjax.answers.spellings import label_key
from madjax.corpus.elan.reading import Mark
from madjax.data_tools.conversations.documents import LabelTier
from madjax.data_tools.conversations.patterns import word_around
from madjax.errors import InputError, some_of


class Speaker(NamedTuple):
    names: set[str]  # their tiers' names, participants and {speaker} fields
    turns: list[Mark]


class Sitting(NamedTuple):
    """An annotator's tiers on one question and about the same speakers were filled in together."""

    conversation: str
    annotator: str
    question: str
    about: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.annotator} on {' and '.join(self.about)} in {self.conversation}"


def find_sittings(
    tiers: Mapping[str, Sequence[LabelTier]], speakers: Mapping[str, Mapping[str, Speaker]]
) -> dict[Sitting, list[LabelTier]]:
    """Both are by conversation."""
    by_attribute = _named_by_attribute([found for own in tiers.values() for found in own])
    sittings: dict[Sitting, list[LabelTier]] = defaultdict(list)
    for name, own in tiers.items():
        for found in own:
            about = tuple(s for s in _about(found, speakers[name]) if speakers[name][s].turns)
            annotator = _annotator(found, by_attribute)
            sittings[Sitting(name, annotator, found.question, about)].append(found)
    return sittings


def check_one_person_each(
    sittings: Mapping[Sitting, Sequence[LabelTier]], rated: Sequence[str], separator: str
) -> None:
    """Refuses tiers that get one annotator's name, and may be two people's."""
    by_role: dict[tuple[str, ...], list[tuple[Sitting, LabelTier]]] = defaultdict(list)
    words: dict[str, set[str]] = defaultdict(set)
    for sitting, own in sittings.items():
        for found in own:
            role = sitting.annotator, sitting.question, found.fields.get("label", "")
            by_role[role].append((sitting, found))
            cells = (split_cell(mark.value, separator) for mark in found.tier.marks)
            words[found.tier.name] |= {label_key(label) for cell in cells for label in cell}
    for (annotator, question, label), placed in by_role.items():
        alike = bool(label) or question in rated
        for first, second in [
            *_cut_from_two_words(annotator, placed),
            *_rivals(placed, words, alike),
        ]:
            raise InputError(
                f"{first} and {second} would both be by {annotator!r}. If they are two people's or "
                "two questions, put {annotator} or {question} over the part of their names that "
                "differs; if one person's, give --merge-tiers; or leave one out with --exclude"
            )


def _cut_from_two_words(
    annotator: str, placed: Sequence[tuple[Sitting, LabelTier]]
) -> Iterator[tuple[LabelTier, LabelTier]]:
    """As when F2 and M2 are both called 2."""
    by_word: dict[str, dict[str, LabelTier]] = defaultdict(dict)
    for _, found in placed:
        if word := word_around(annotator, found.tier.name):
            by_word[found.fields.get("speaker", "")][word] = found
    return (pair for own in by_word.values() for pair in combinations(own.values(), 2))


def _rivals(
    placed: Sequence[tuple[Sitting, LabelTier]], words: Mapping[str, set[str]], alike: bool
) -> Iterator[tuple[LabelTier, LabelTier]]:
    """Tiers about the same utterances with labels in common. Others are one person's aspects."""
    by_speaker = defaultdict(list)
    for sitting, found in placed:
        for speaker in sitting.about if found.tier.marks else ():
            by_speaker[sitting.conversation, speaker].append(found)
    for own in by_speaker.values():
        for first, second in combinations(own, 2):
            if alike or words[first.tier.name] & words[second.tier.name]:
                yield first, second


def _about(found: LabelTier, speakers: Mapping[str, Speaker]) -> list[str]:
    """The speaker that the tier names or depends on; failing that, all."""
    known = {label_key(name): speaker for speaker, own in speakers.items() for name in own.names}
    known |= {label_key(speaker): speaker for speaker in speakers}
    if (field := found.fields.get("speaker")) and label_key(field) not in known:
        raise InputError(
            f"{found.path}: tier {found.tier.name!r} is about {field!r}, who is none of the "
            f"speakers {some_of(speakers)}; check {{speaker}} in --utterances and --annotators"
        )
    for name in (field, *found.tier.ancestors, found.tier.participant):
        if name and label_key(name) in known:
            return [known[label_key(name)]]
    return list(speakers)


def _annotator(found: LabelTier, by_attribute: bool) -> str:
    if name := found.fields.get("annotator") or by_attribute * found.tier.annotator:
        return name
    if found.fields.keys() & {"speaker", "label", "question"}:
        raise InputError(
            f"{found.path}: cannot tell who made tier {found.tier.name!r}; put {{annotator}} in "
            "--annotators or --files"
        )
    return found.tier.name


def _named_by_attribute(tiers: Sequence[LabelTier]) -> bool:
    """Whether ELAN's annotator field tells them apart. Copied tiers all keep their maker's."""
    unnamed = [found for found in tiers if "annotator" not in found.fields]
    roles = {
        (path, tier.annotator, tier.participant, tier.ancestors, *fields.items())
        for path, tier, fields, _ in unnamed
        if tier.annotator
    }
    return len(roles) == len(unnamed)
