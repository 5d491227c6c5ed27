"""Cuts unannotated conversations into utterances, by voice activity."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from madjax.corpus.elan.reading import Mark
from madjax.data_tools import media
from madjax.data_tools.conversations import participants
from madjax.data_tools.conversations.participants import Participant, Track
from madjax.data_tools.conversations.voices import find_turns, listen
from madjax.errors import InputError
from madjax.tables import find_table

log = logging.getLogger(__name__)


def cut_recordings(source: Path, corpus: Path, pause: float) -> pd.DataFrame:
    """`source` is the table of participants, or a folder that holds it as conversations.csv."""
    source = find_table(source / "conversations.csv") if source.is_dir() else source
    conversations = participants.read_participants(source)
    for name, people in conversations.items():
        tracks = [person.audio._replace(offset=None) for person in people if person.audio]
        if not tracks:
            raise InputError(f"{source}: conversation {name!r} has no recording with sound")
        if len(set(tracks)) < len(tracks):
            raise InputError(
                f"{source}: two people in {name!r} share a sound track; say who is left and who is "
                "right in a column 'channel', or give each their 'audio_track'"
            )
    return _cut(conversations, source, corpus, pause)


def cut_each(
    recordings: Mapping[str, Path], source: Path, corpus: Path, pause: float
) -> pd.DataFrame:
    """Each recording, by its name, is a conversation with one speaker, who has none."""
    conversations = {}
    for name, path in recordings.items():
        sounds, pictures = (media.count_tracks(path, kind) for kind in ("audio", "video"))
        if not sounds:
            raise InputError(f"{path}: has no sound in which to find the speech")
        if max(sounds, pictures) > 1:
            raise InputError(
                f"{path}: has several tracks; say which is meant in a table with the columns "
                "conversation, speaker, audio or video, and audio_track or video_track"
            )
        conversations[name] = [Participant("", Track(path), Track(path) if pictures else None)]
    return _cut(conversations, source, corpus, pause)


def _cut(
    conversations: Mapping[str, Sequence[Participant]], source: Path, corpus: Path, pause: float
) -> pd.DataFrame:
    if not 0 < pause <= 10:
        raise InputError("--pause must be above 0 and at most 10 seconds")
    rows = []
    for name, people in tqdm(conversations.items(), "listening", leave=False, disable=None):
        turns = _turns(people, pause, f"{source}, conversation {name!r}")
        for person in people:
            if not turns.get(person.speaker):
                whose = person.speaker and f" of {person.speaker!r}"
                log.warning("%s: no speech%s was found.", name, whose)
        rows += participants.utterance_rows(corpus, name, people, turns)
    return participants.utterance_table(rows, source)


def _turns(people: Sequence[Participant], pause: float, place: str) -> dict[str, list[Mark]]:
    tracks = {person.speaker: person.audio for person in people if person.audio}
    channels = defaultdict(list)
    for track in tracks.values():
        channels[track.path, track.number].append(track.part)
    heard = {source: listen(*source, parts) for source, parts in channels.items()}
    voices = [heard[track.path, track.number][track.part] for track in tracks.values()]
    offsets = {speaker: track.offset or 0 for speaker, track in tracks.items()}
    return find_turns(voices, offsets, pause, place)
