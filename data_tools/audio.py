"""Decodes a recording's sound piece by piece, with no system ffmpeg."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from madjax.corpus.utterances import Segment
from madjax.data_tools import media
from madjax.errors import InputError

SAMPLE_RATE = 16_000
_BLOCK_SECONDS = 4
_LEAST_GAP = 0.06  # seconds; smaller jumps are the rounding of timestamps
_CANCELLED = 0.25  # of the power that the mean of unrelated channels has
_SILENCE = 10 ** (-70 / 20)  # of full scale


def sound_blocks(path: Path, number: int = 0) -> Iterator[np.ndarray]:
    """An audio track at 16 kHz as [channels, samples], from the recording's start.

    It keeps time with the picture: a gap is silence, samples that run ahead of their timestamps
    are dropped, and a stretch that cannot be decoded is NaN.
    """
    with media.open_recording(path) as container:
        track, zero = media.chosen_track(container, "audio", number, path), media.origin(container)
        resampler, queue = av.AudioResampler("fltp", rate=SAMPLE_RATE), av.AudioFifo()
        seconds, form = 0.0, None
        for frame, after_damage in _decode(container.demux(track)):
            gap = 0 if frame.time is None else frame.time - zero - seconds
            this_form = frame.format.name, frame.layout.name, frame.sample_rate
            if form and this_form != form:
                raise InputError(f"{path}: its sound changes format at {seconds:.2f} s")
            if not -1 < gap < media.LONGEST_SECONDS:
                raise InputError(f"{path}: its timestamps jump by {gap:.0f} s at {seconds:.2f} s")
            if form and gap < -_LEAST_GAP:
                continue
            if gap > (_LEAST_GAP if form and not after_damage else 0):
                filling = math.nan if after_damage and gap > _LEAST_GAP else 0
                yield from _drained(queue)
                yield from _filled(frame.layout.nb_channels, round(gap * SAMPLE_RATE), filling)
                seconds += gap
            frame.pts, form = None, this_form
            seconds += frame.samples / frame.sample_rate
            _queue(queue, resampler.resample(frame))
            if queue.samples >= _BLOCK_SECONDS * SAMPLE_RATE:
                yield from _drained(queue)
        if form is None:
            raise InputError(f"{path}: holds no sound")
        _queue(queue, resampler.resample(None))
        yield from _drained(queue)
        media.check_whole(track, seconds, path)


def cut_sound(
    path: Path, segments: Sequence[Segment]
) -> Iterator[tuple[Segment, np.ndarray | InputError]]:
    """Each segment's samples or fault, in one pass that holds only the segments under way.

    The segments are of one track.
    """
    ahead = deque(sorted(segments, key=lambda segment: segment.start or 0))
    pieces: dict[Segment, list[np.ndarray]] = {}
    position = 0
    with closing(sound_blocks(path, segments[0].track)) as blocks:  # type: ignore[type-var]
        for block in blocks:
            offset, position = position, position + block.shape[1]
            while ahead and _sample_range(ahead[0])[0] < position:
                pieces[ahead.popleft()] = []
            for segment in list(pieces):
                fault = media.times_fault(segment, position / SAMPLE_RATE)
                if segment.channel > len(block):
                    fault = f"has no channel {segment.channel}, only {len(block)}"
                first, last = _sample_range(segment)
                part = block[:, max(first - offset, 0) : min(last, position) - offset]
                if not np.isfinite(part).all():
                    sample = max(first, offset) + np.isfinite(part).all(axis=0).argmin()
                    fault = f"is damaged at {sample / SAMPLE_RATE:.2f} s"
                if fault:
                    del pieces[segment]
                    yield segment, InputError(f"{path}: {fault}")
                    continue
                pieces[segment].append(part[[segment.channel - 1]] if segment.channel else part)
                if last <= position:
                    yield segment, mixed_down(np.hstack(pieces.pop(segment)))
            if not ahead and not pieces:
                return
    for segment in (*pieces, *ahead):
        if fault := media.end_fault(segment, position / SAMPLE_RATE, "audio"):
            yield segment, InputError(f"{path}: {fault}")
        else:
            yield (
                segment,
                mixed_down(np.hstack(pieces.get(segment, [np.zeros((1, 0), np.float32)]))),
            )


def mixed_down(channels: np.ndarray) -> np.ndarray:
    """Their mean. Where they would cancel, those wired against the loudest are inverted first."""
    mean = channels.mean(axis=0)
    if len(channels) == 1 or not mean.size:
        return mean
    powers = channels.var(axis=1)
    if mean.var() >= _CANCELLED * powers.mean() / len(channels):
        return mean
    loudest = channels[powers.argmax()]
    against = channels @ (loudest - loudest.mean()) < 0
    return np.where(against[:, None], -channels, channels).mean(axis=0)


def is_silent(samples: np.ndarray) -> bool:
    return not samples.size or bool(samples.std() < _SILENCE)


def _sample_range(segment: Segment) -> tuple[int, float]:
    last = math.inf if segment.end is None else round(segment.end * SAMPLE_RATE)
    return round((segment.start or 0) * SAMPLE_RATE), last


def _queue(queue: av.AudioFifo, pieces: Sequence[av.AudioFrame]) -> None:
    for piece in pieces:
        piece.pts = None
        queue.write(piece)


def _drained(queue: av.AudioFifo) -> Iterator[np.ndarray]:
    if piece := queue.read():
        yield piece.to_ndarray()


def _filled(channels: int, samples: int, value: float) -> Iterator[np.ndarray]:
    step = _BLOCK_SECONDS * SAMPLE_RATE
    for first in range(0, samples, step):
        yield np.full((channels, min(step, samples - first)), value, np.float32)


def _decode(packets: Iterable[av.Packet]) -> Iterator[tuple[av.AudioFrame, bool]]:
    """Each frame, and whether packets just before it could not be decoded."""
    damaged = False
    for packet in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            damaged = True
            continue
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            yield frame, damaged
            damaged = False
