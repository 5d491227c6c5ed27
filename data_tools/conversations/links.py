"""Decides whose each recording of an .eaf file or a TextGrid is."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from madjax.corpus.elan.reading import WHOSE, Document, Link
from madjax.corpus.elan.textgrid import is_textgrid
from madjax.corpus.utterances import parse_channel, parse_track
from madjax.data_tools import media
from madjax.data_tools.conversations.participants import Participant, Track
from madjax.data_tools.conversations.patterns import plain
from madjax.data_tools.folders import is_recording
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


def linked_participants(
    document: Document, names: Mapping[str, Collection[str]], shared: str
) -> list[Participant]:
    """As the file itself says, or else by the recordings' names. `names` is by speaker.

    A recording's name may start with the `shared` text, which names nobody.
    """
    if lost := [link.name for link in document.links if not link.path]:
        log.warning("%s: not found, and left out: %s.", document.path, some_of(lost))
    tracks = [Track(link.path, link.offset) for link in document.links if link.path]
    stated = partial(_stated, document, tracks)
    people = [
        Participant(speaker, stated("audio", own), stated("video", own))
        for speaker, own in names.items()
    ]
    if all(person.audio or person.video for person in people):
        listener = stated("listener_video", names[people[0].speaker])
        return [*people, Participant("", video=listener)] if len(people) == 1 else people
    people = _by_file_names(document, tracks, names, shared)
    sounds = [person.audio for person in people if person.audio]
    if len(set(sounds)) < len(sounds):
        log.warning(
            "%s: its speakers share one sound track. If each has a channel, see --recordings.",
            document.path,
        )
    return people


class Nearby:
    """The recordings among some files. A TextGrid links none, so its own are found by name."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._with_grids = {path.parent for path in paths if is_textgrid(path)}
        self._by_name = defaultdict(list)
        for path in filter(is_recording, paths):
            self._by_name[_key(path.stem)].append(path)

    def links(self, grid: Path, conversation: str, speakers: Collection[str]) -> list[Link]:
        """They lie beside it, or else in a folder that has no TextGrids of its own."""
        base = conversation.rpartition("/")[2]
        stems = {grid.stem, base, *(f"{base}{mark}{name}" for name in speakers for mark in "_-. ")}
        found = sorted(path for key in set(map(_key, stems)) for path in self._by_name.get(key, ()))
        beside = [path for path in found if path.parent == grid.parent]
        elsewhere = [path for path in found if path.parent not in self._with_grids]
        return [Link(path.name, path, 0) for path in beside or elsewhere]


def _stated(
    document: Document, tracks: Sequence[Track], column: str, names: Collection[str]
) -> Track | None:
    for name in sorted(names):
        if value := document.properties.get(WHOSE.format(column=column, speaker=name)):
            file, _, part = value.rpartition("#")
            found = [track for track in tracks if track.path.name == Path(file).name]
            if len(found) > 1:
                found = [t for t in found if t.path.parent.resolve().name == Path(file).parent.name]
            for track in found:
                place = f"{document.path}: {name}'s {column}"
                number = document.properties.get(
                    WHOSE.format(column=f"{column}_track", speaker=name)
                )
                return track._replace(
                    part=parse_channel(part, place), number=parse_track(number or "", place)
                )
    return None


def _by_file_names(
    document: Document, tracks: Sequence[Track], names: Mapping[str, Collection[str]], shared: str
) -> list[Participant]:
    """A recording is that of the one speaker whom its file name names."""
    kinds = {track: media.kinds(track.path) for track in tracks}
    owner = {track: _owner(track.path, shared, names) for track in tracks}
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
        if len(names) == 1 and not video and len(tracks) == len(document.links):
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

    def placed(track: Track | None) -> Track | None:
        if track is None or track.offset is not None:
            return track
        # Cameras number their files alike, so a name counts only for a link that was not found.
        same = (link for link in links if link.path and link.path.samefile(track.path))
        namesakes = (link for link in links if not link.path and link.name == track.path.name)
        return track._replace(offset=next((link.offset for link in chain(same, namesakes)), None))

    return [p._replace(audio=placed(p.audio), video=placed(p.video)) for p in people]


def _owner(path: Path, shared: str, names: Mapping[str, Collection[str]]) -> str:
    text = _key(path.stem).removeprefix(_key(shared))
    named = [speaker for speaker in names if any(_holds(text, name) for name in names[speaker])]
    return named[0] if len(named) == 1 else ""


def _holds(text: str, name: str) -> bool:
    """As a word: A is in c1_a and c1a, and not in camera. 1 is in c_1, and not in take1."""
    name = _key(name)
    before, after = (r"[a-z\d]" if end.isdigit() else "[a-z]" for end in (name[0], name[-1]))
    return bool(re.search(f"(?<!{before}){re.escape(name)}(?!{after})", text))


def _key(name: str) -> str:
    return plain(name).casefold()
