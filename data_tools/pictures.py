"""Gives each utterance of a video its crops, in one pass over the file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from madjax.corpus.utterances import Segment
from madjax.data_tools import media
from madjax.data_tools.faces import Crop, FaceTrack, crop
from madjax.data_tools.video import Video
from madjax.errors import InputError

# Seconds before an utterance at which the face is looked for too, so that a short one in which
# the head is turned still finds it. Tracking on from the last utterance would make features
# depend on which others were extracted with them.
_LEAD_IN = (2.0, 1.0)


class Piece(NamedTuple):
    """More of a segment's crops. Its last piece says so, or brings its fault."""

    segment: Segment
    crops: list[Crop]
    last: bool = False
    fault: InputError | None = None


def cut_pictures(
    path: Path, segments: Sequence[Segment], frame_rate: float, size: int, crop_faces: bool
) -> Iterator[Piece]:
    """A segment has a crop at its start, and one every 1 / `frame_rate` seconds to its end.

    The segments are of one track.
    """
    seconds, video = 0.0, Video(path, segments[0].track)
    if any(segment.end is None for segment in segments):
        seconds = media.track_end(path, "video", segments[0].track)
    tracks = {}
    for segment in segments:
        fault = "has only a left and a right side" if segment.channel > 2 else ""
        if fault := fault or media.times_fault(segment, seconds):
            yield _last_piece(path, segment, [], fault)
        else:
            tracks[segment] = FaceTrack(size)
    segments = list(tracks)
    moments = sorted(
        (time, closing, number)
        for number, segment in enumerate(segments)
        for time, closing in _moments(segment, seconds, frame_rate, crop_faces)
    )
    frames = video.frames_at(np.array([time for time, _, _ in moments]))
    for (time, closing, number), frame in zip(moments, frames, strict=False):
        segment = segments[number]
        if closing:
            yield _last_piece(path, segment, tracks.pop(segment).finish(), _damage(segment, video))
            continue
        picture = video.picture(frame)
        if segment.channel:
            picture = np.array_split(picture, 2, axis=1)[segment.channel - 1]
        if time < (segment.start or 0):
            tracks[segment].look(time, picture)
        elif crop_faces:
            yield Piece(segment, tracks[segment].add(time, picture))
        else:
            yield Piece(segment, [crop(picture, None, size)])
    for segment, track in tracks.items():
        fault = media.end_fault(segment, video.reached, "video") or _damage(segment, video)
        yield _last_piece(path, segment, track.finish(), fault)


def _moments(
    segment: Segment, seconds: float, frame_rate: float, lead_in: bool
) -> list[tuple[float, bool]]:
    """When to take a picture; and, marked, a time that the video must reach."""
    start = segment.start or 0.0
    # An open end runs past the last picture, so that the track is checked to be whole.
    end = seconds + 1 if segment.end is None else segment.end
    count = max(math.ceil((end - start) * frame_rate - 1e-6), 1)
    times = [start - lead for lead in _LEAD_IN if lead_in and lead <= start]
    times += [start + step / frame_rate for step in range(count)]
    closing = max(end - media.SLACK_SECONDS, times[-1])
    return [*((time, False) for time in times), (closing, True)]


def _damage(segment: Segment, video: Video) -> str:
    for first, last in video.damaged:
        if (segment.start or 0) < last and first < (segment.end or math.inf):
            return f"is damaged between {first:.2f} and {last:.2f} s"
    return ""


def _last_piece(path: Path, segment: Segment, crops: list[Crop], fault: str) -> Piece:
    return Piece(segment, crops, True, InputError(f"{path}: {fault}") if fault else None)
