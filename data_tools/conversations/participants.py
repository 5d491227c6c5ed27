"""Who took part in a conversation, in which recordings, and the rows of their utterances."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from madjax.corpus.elan.reading import Mark, relative_path
from madjax.corpus.utterances import (
    Segment,
    parse_channel,
    parse_seconds,
    parse_track,
    track_columns,
    with_decimal_points,
)
from madjax.data_tools import media
from madjax.errors import InputError, some_of
from madjax.tables import read_table

log = logging.getLogger(__name__)

_LONGEST_OFFSET = 86_400  # seconds
_RECORDINGS = ("audio", "video", "listener_video")
_READ = ["audio", "video", "channel", "side", "tier"]
_READ += ["audio_offset", "video_offset", "audio_track", "video_track"]
_WRITTEN = ["item", "speaker", "conversation", "start", "end", "text"]
_WRITTEN += [name for column in _RECORDINGS for name in (column, *track_columns(column))]


class Track(NamedTuple):
    path: Path
    offset: float | None = None  # the time in the file at which the conversation's clock starts
    part: int = 0  # a channel, or a half of the picture, from 1
    number: int = 0  # among the file's tracks of its kind, from 1


class Participant(NamedTuple):
    speaker: str
    audio: Track | None = None
    video: Track | None = None
    tier: str = ""  # of their utterances in ELAN
    details: Mapping[str, str] = {}  # more columns for their utterances


def read_participants(path: Path) -> dict[str, list[Participant]]:
    """By conversation, from a table with a row for each."""
    table = with_decimal_points(read_table(path, ["conversation", "speaker"], _READ))
    if table.empty:
        raise InputError(f"{path}: needs a row per participant")
    others = [name for name in table.columns if name not in ("conversation", "speaker", *_READ)]
    for name in set(others) & {*_WRITTEN, "eaf", "textgrid"}:
        raise InputError(f"{path}: a column {name!r} has no use here; take it out or rename it")
    conversations: dict[str, list[Participant]] = defaultdict(list)
    for row, cells in table.iterrows():
        place, speaker = f"{path}, row {row}", cells["speaker"]
        if not cells["conversation"] or not speaker:
            raise InputError(f"{place}: conversation or speaker is empty")
        if speaker in (other.speaker for other in conversations[cells["conversation"]]):
            raise InputError(f"{place}: {speaker!r} is listed twice in this conversation")
        video = _track(path, place, cells, "video", "side")
        audio = _track(path, place, cells, "audio", "channel")
        if video and not cells.get("audio") and "audio" in media.kinds(video.path):
            channel = parse_channel(cells.get("channel", ""), f"{place}: channel")
            number = parse_track(cells.get("audio_track", ""), f"{place}: audio_track")
            offset = _offset(cells, "audio", place)
            audio = Track(video.path, video.offset if offset is None else offset, channel, number)
        elif video and audio and audio.path == video.path and audio.offset is None:
            audio = audio._replace(offset=video.offset)
        person = Participant(speaker, audio, video, cells.get("tier", ""), dict(cells[others]))
        conversations[cells["conversation"]].append(person)
    for name, people in conversations.items():
        videos = [person.video for person in people if person.video]
        if len(set(videos)) < len(videos):
            raise InputError(
                f"{path}: two people in {name!r} share a video; say who is on the left and who on "
                "the right in a column 'side'"
            )
    return conversations


def utterance_rows(
    corpus: Path,
    conversation: str,
    people: Sequence[Participant],
    turns: Mapping[str, Iterable[Mark]],
) -> list[dict[str, str]]:
    """`turns` is by speaker. A recording that does not cover an utterance is not in its row."""
    rows, uncovered, ends = [], defaultdict(list), cache(media.track_end)
    for person in people:
        others = [other for other in people if other.speaker != person.speaker]
        tracks = person.audio, person.video, others[0].video if len(others) == 1 else None
        for start, end, text in turns.get(person.speaker, ()):
            item = "_".join(
                filter(None, [conversation, person.speaker, f"{round(start * 1000):08}"])
            )
            cells = item, person.speaker, conversation, f"{start:.3f}", f"{end:.3f}", text
            rows.append(dict(zip(_WRITTEN, cells, strict=False)) | dict(person.details))
            for column, track in zip(_RECORDINGS, tracks, strict=True):
                if track is None:
                    continue
                kind: media.Kind = "audio" if column == "audio" else "video"
                offset = track.offset or 0
                segment = Segment("", start + offset, end + offset)
                seconds = ends(track.path, kind, track.number)
                if start + offset < 0 or media.end_fault(segment, seconds, kind):
                    uncovered[track.path, kind].append(item)
                else:
                    place = [relative_path(track.path, corpus), *(str(n or "") for n in track[1:])]
                    rows[-1] |= zip((column, *track_columns(column)), place, strict=True)
    for (path, kind), items in uncovered.items():
        log.warning("%s: its %s does not cover %s, where it is masked.", path, kind, some_of(items))
    if len(people) > 2:
        log.warning(
            "%s: has %d participants, so no one is the listener.", conversation, len(people)
        )
    return sorted(rows, key=lambda row: float(row["start"]))


def utterance_table(rows: Sequence[Mapping[str, str]], source: Path) -> pd.DataFrame:
    """Without the columns that no row fills."""
    if not rows:
        raise InputError(f"{source}: has no utterances")
    table = pd.DataFrame(rows).fillna("")
    for item in table["item"][table["item"].duplicated()]:
        raise InputError(f"{source}: two utterances have one speaker and start, as {item!r}")
    names = dict.fromkeys([*_WRITTEN, *table.columns])
    return table[[name for name in names if name in table and any(table[name])]]


def _track(table: Path, place: str, cells: pd.Series, kind: media.Kind, part: str) -> Track | None:
    if cells.get(kind, "") in ("", "-"):
        return None
    path = table.parent / cells[kind].replace("\\", "/")
    if not path.is_file():
        raise InputError(f"{place}: {path}: no such file")
    if kind not in media.kinds(path):
        raise InputError(f"{place}: {path}: has no {kind} track")
    number = parse_track(cells.get(f"{kind}_track", ""), f"{place}: {kind}_track")
    part_number = parse_channel(cells.get(part, ""), f"{place}: {part}")
    return Track(path, _offset(cells, kind, place), part_number, number)


def _offset(cells: pd.Series, kind: media.Kind, place: str) -> float | None:
    offset = parse_seconds(cells.get(f"{kind}_offset", ""), f"{place}: {kind}_offset")
    if abs(offset or 0) > _LONGEST_OFFSET:
        raise InputError(f"{place}: {kind}_offset is more than a day; give it in seconds")
    return offset
