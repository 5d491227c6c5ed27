"""Decodes a recording's sound piece by piece, with no system ffmpeg."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from madjax.data.utterances import Segment
from madjax.data_tools import media
from madjax.errors import InputError

SAMPLE_RATE = 16_000
_BLOCK_SECONDS = 4
_LEAST_GAP = 0.1  # seconds; smaller jumps are the rounding of timestamps


def sound_blocks(path: Path) -> Iterator[np.ndarray]:
    """The first audio track at 16 kHz as [channels, samples], from the recording's start.

    Where the track starts late or drops out there is silence, so it keeps time with the picture.
    """
    with media.open_recording(path) as container:
        track, zero = media.first_track(container, "audio", path), media.origin(container)
        resampler, queue = av.AudioResampler("fltp", rate=SAMPLE_RATE), av.AudioFifo()
        seconds, form = 0.0, None
        for frame in container.decode(track):
            assert isinstance(frame, av.AudioFrame)
            gap = (frame.time or 0) - zero - seconds
            this_form = frame.format.name, frame.layout.name, frame.sample_rate
            if form and this_form != form:
                raise InputError(f"{path}: its sound changes format at {seconds:.2f} s")
            if gap > (_LEAST_GAP if form else 0):
                yield from _drained(queue, path)
                yield from _silence(frame.layout.nb_channels, round(gap * SAMPLE_RATE))
                seconds += gap
            frame.pts, form = None, this_form
            seconds += frame.samples / frame.sample_rate
            _queue(queue, resampler.resample(frame))
            if queue.samples >= _BLOCK_SECONDS * SAMPLE_RATE:
                yield from _drained(queue, path)
        if form is None:
            raise InputError(f"{path}: holds no sound")
        _queue(queue, resampler.resample(None))
        yield from _drained(queue, path)
        media.check_whole(track, seconds, path)


def cut_sound(
    path: Path, segments: Sequence[Segment]
) -> Iterator[tuple[Segment, np.ndarray | InputError]]:
    """Each segment's samples or fault, in one pass that holds only the segments under way."""
    ahead = deque(sorted(segments, key=lambda segment: segment.start or 0))
    pieces: dict[Segment, list[np.ndarray]] = {}
    position = 0
    with closing(sound_blocks(path)) as blocks:  # type: ignore[type-var]
        for block in blocks:
            offset, position = position, position + block.shape[1]
            while ahead and _sample_range(ahead[0])[0] < position:
                pieces[ahead.popleft()] = []
            for segment in list(pieces):
                fault = media.times_fault(segment, position / SAMPLE_RATE)
                if segment.channel > len(block):
                    fault = f"has no channel {segment.channel}, only {len(block)}"
                if fault:
                    del pieces[segment]
                    yield segment, InputError(f"{path}: {fault}")
                    continue
                first, last = _sample_range(segment)
                part = block[:, max(first - offset, 0) : min(last, position) - offset]
                pieces[segment].append(one_channel(part, segment.channel))
                if last <= position:
                    yield segment, np.concatenate(pieces.pop(segment))
            if not ahead and not pieces:
                return
    for segment in (*pieces, *ahead):
        if fault := media.end_fault(segment, position / SAMPLE_RATE, "audio"):
            yield segment, InputError(f"{path}: {fault}")
        else:
            yield segment, np.concatenate(pieces.get(segment, [np.zeros(0, np.float32)]))


def one_channel(block: np.ndarray, channel: int) -> np.ndarray:
    return block[channel - 1] if channel else block.mean(axis=0)


def _sample_range(segment: Segment) -> tuple[int, float]:
    last = math.inf if segment.end is None else round(segment.end * SAMPLE_RATE)
    return round((segment.start or 0) * SAMPLE_RATE), last


def _queue(queue: av.AudioFifo, pieces: Sequence[av.AudioFrame]) -> None:
    for piece in pieces:
        piece.pts = None
        queue.write(piece)


def _drained(queue: av.AudioFifo, path: Path) -> Iterator[np.ndarray]:
    if piece := queue.read():
        if not np.isfinite(block := piece.to_ndarray()).all():
            raise InputError(f"{path}: has samples that are not finite")
        yield block


def _silence(channels: int, samples: int) -> Iterator[np.ndarray]:
    step = _BLOCK_SECONDS * SAMPLE_RATE
    for first in range(0, samples, step):
        yield np.zeros((channels, min(step, samples - first)), np.float32)
