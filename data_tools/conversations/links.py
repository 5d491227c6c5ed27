"""Decides whose each recording of an .eaf file is."""

import logging
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from madjax.data.elan.reading import Document, Link
from madjax.data_tools import media
from madjax.data_tools.conversations.participants import Participant, Track
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


def linked_participants(
    document: Document, names: Mapping[str, Collection[str]]
) -> list[Participant]:
    """A recording is that of the one speaker whom its file name names. `names` is by speaker."""
    if lost := [link.name for link in document.links if not link.path]:
        log.warning("%s: not found, and left out: %s.", document.path, some_of(lost))
    tracks = [Track(link.path, link.offset) for link in document.links if link.path]
    kinds = {track: media.kinds(track.path) for track in tracks}
    owner = {track: _owner(track.path, document.path, names) for track in tracks}
    videos = [track for track in tracks if "video" in kinds[track]]
    # A file of sound alone was made for listening to.
    sounds = sorted((t for t in tracks if "audio" in kinds[t]), key=videos.__contains__)

    def only(found: Sequence[Track]) -> Track | None:
        if len(found) > 1:
            raise InputError(
                f"{document.path}: cannot tell who of {some_of(names)} is in which of "
                f"{some_of(track.path.name for track in found)}; say so with --recordings=TABLE"
            )
        return found[0] if found else None

    spare, people = only([track for track in videos if not owner[track]]), []
    for speaker in names:
        video = only([track for track in videos if owner[track] == speaker])
        if len(names) == 1 and not video and not lost:
            video, spare = spare, None
        heard = [t for t in sounds if owner[t] == speaker] or [t for t in sounds if not owner[t]]
        audio = only([track for track in heard if (track in videos) == (heard[0] in videos)])
        people.append(Participant(speaker, audio, video))
    if spare and len(people) == 1 and people[0].video:
        people.append(Participant("", video=spare))  # Someone who only listens.
    elif spare:
        log.warning(
            "%s: %r is left out as video, since its name fits no one speaker; see --recordings.",
            *(document.path, spare.path.name),
        )
    return people


def with_origins(people: Sequence[Participant], links: Sequence[Link]) -> list[Participant]:
    """Where the table gives no offset, ELAN's synchronisation holds."""
    origins = {link.name: link.offset for link in links}

    def placed(track: Track | None) -> Track | None:
        if track and track.offset is None:
            return track._replace(offset=origins.get(track.path.name))
        return track

    return [p._replace(audio=placed(p.audio), video=placed(p.video)) for p in people]


def _owner(path: Path, eaf: Path, names: Mapping[str, Collection[str]]) -> str:
    stem, shared = (unicodedata.normalize("NFKC", file.stem).casefold() for file in (path, eaf))
    for text in (stem.removeprefix(shared), stem):
        named = [speaker for speaker in names if any(_holds(text, n) for n in names[speaker])]
        if len(named) == 1:
            return named[0]
    return ""


def _holds(text: str, name: str) -> bool:
    """As a word: A is in c1_a and in c1a, and not in camera."""
    name = unicodedata.normalize("NFKC", name).casefold()
    before, after = (r"\d" if end.isdigit() else "[a-z]" for end in (name[0], name[-1]))
    return bool(re.search(f"(?<!{before}){re.escape(name)}(?!{after})", text))
