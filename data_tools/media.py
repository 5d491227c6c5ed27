"""What reading sound and pictures share: opening a recording, its clock and its length."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from madjax.corpus.utterances import Segment
from madjax.errors import InputError

# How far stated times may pass a track's end: containers and annotation tools both round.
SLACK_SECONDS = 0.25
LONGEST_SECONDS = 1800  # of one utterance, which is held in memory

Kind = Literal["audio", "video"]


@contextmanager
def open_recording(path: Path) -> Iterator[InputContainer]:
    try:
        # Absolute, or FFmpeg would take the start of a name such as 10:30.mp4 for a protocol.
        with av.open(str(path.absolute())) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be decoded: {error.strerror}") from error


def tracks(container: InputContainer, kind: Kind) -> list[Stream]:
    """Without cover pictures, which FFmpeg lists as video."""
    streams = getattr(container.streams, kind)
    return [stream for stream in streams if not stream.disposition & Disposition.attached_pic]


def chosen_track(container: InputContainer, kind: Kind, number: int, path: Path) -> Stream:
    """`number` counts from 1. With 0, the file must leave no choice."""
    if not (found := tracks(container, kind)):
        raise InputError(f"{path}: has no {kind} track")
    if number > len(found):
        raise InputError(f"{path}: has no {kind} track {number}, only {len(found)}")
    # Phones add tracks, such as spatial sound, that only their maker can decode.
    readable = [t for t in (found[number - 1 : number] if number else found) if t.codec_context]
    if not readable:
        raise InputError(f"{path}: its {kind} is in a format that FFmpeg cannot decode")
    if len(readable) > 1:
        column = "audio_track" if kind == "audio" else "video_track or listener_video_track"
        raise InputError(
            f"{path}: has {len(found)} {kind} tracks; say which is meant, from 1, in a column "
            f"{column} (for convert elan, of --recordings)"
        )
    return readable[0]


def origin(container: InputContainer) -> float:
    """The timestamp that a player shows as 0."""
    return (container.start_time or 0) / av.time_base


def kinds(path: Path) -> list[Kind]:
    with open_recording(path) as container:
        return [kind for kind in get_args(Kind) if tracks(container, kind)]


def count_tracks(path: Path, kind: Kind) -> int:
    """Of those that can be decoded."""
    with open_recording(path) as container:
        return sum(bool(track.codec_context) for track in tracks(container, kind))


def track_end(path: Path, kind: Kind, number: int = 0) -> float:
    """When a track ends, by its packets: headers may only estimate it."""
    with open_recording(path) as container:
        seconds = 0.0
        for packet in container.demux(chosen_track(container, kind, number, path)):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = float((stamp + (packet.duration or 0)) * packet.time_base)
                seconds = max(seconds, end - origin(container))
    return seconds


def check_whole(track: Stream, seconds: float, path: Path) -> None:
    """A container with a frame count states its length exactly; others may only estimate it."""
    stated = float((track.duration or 0) * (track.time_base or 0)) if track.frames else 0
    if seconds < stated - SLACK_SECONDS:
        raise InputError(f"{path}: is cut short: {seconds:.2f} s of {stated:.2f} s are there")


def times_fault(segment: Segment, reached: float = 0) -> str:
    """Why the times can be no utterance, if so. An open end has `reached` that far."""
    start, end = segment.start or 0.0, segment.end
    if start < 0 or (end is not None and end <= start):
        return f"{_span(segment)} does not run forwards from 0 or later"
    if (reached if end is None else end) - start > LONGEST_SECONDS:
        return f"{_span(segment)} is longer than {LONGEST_SECONDS} s; cut it into utterances"
    return ""


def end_fault(segment: Segment, seconds: float, kind: Kind) -> str:
    """Why the segment does not fit a track of that length, if so."""
    if (segment.start or 0) >= seconds or (segment.end or 0) > seconds + SLACK_SECONDS:
        return f"{_span(segment)} passes the end of the {kind}, at {seconds:.2f} s"
    return ""


def _span(segment: Segment) -> str:
    return f"[{segment.start or 0:g}, {'end' if segment.end is None else f'{segment.end:g}'}] s"
