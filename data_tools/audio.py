"""Decodes a recording's sound, with no system ffmpeg."""

from pathlib import Path

import av
import numpy as np

from madjax.errors import InputError

SAMPLE_RATE = 16_000
# How far stated times may pass the sound's end: containers and annotation tools both round.
_SLACK_SECONDS = 0.25


def decode_audio(path: Path) -> np.ndarray:
    """The first audio track as 16 kHz mono, with sample 0 at the start of the recording."""
    try:
        with av.open(str(path)) as container:
            if not container.streams.audio:
                raise InputError(f"{path}: has no audio track")
            return _decode_track(container, path)
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be decoded: {error.strerror}") from error


def cut(samples: np.ndarray, start: float | None, end: float | None) -> np.ndarray:
    """The samples from `start` to `end`, in seconds."""
    seconds = len(samples) / SAMPLE_RATE
    start, end = start or 0.0, seconds if end is None else end
    if start >= seconds or end > seconds + _SLACK_SECONDS:
        raise InputError(f"[{start:g}, {end:g}] s passes the end of the sound, at {seconds:.2f} s")
    if not 0 <= start < end:
        raise InputError(f"[{start:g}, {end:g}] s does not run forwards from 0 or later")
    return samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


def _decode_track(container: av.container.InputContainer, path: Path) -> np.ndarray:
    track = container.streams.audio[0]
    resampler = av.AudioResampler(format="fltp", rate=SAMPLE_RATE)
    pieces, delay = [], None
    for frame in container.decode(track):
        if delay is None:
            delay = max((frame.time or 0) - (container.start_time or 0) / av.time_base, 0)
        pieces += [piece.to_ndarray() for piece in resampler.resample(frame)]
    pieces += [piece.to_ndarray() for piece in resampler.resample(None)]
    if not pieces:
        raise InputError(f"{path}: holds no sound")
    samples = np.concatenate(pieces, axis=1).mean(axis=0)
    if not np.isfinite(samples).all():
        raise InputError(f"{path}: has samples that are not finite")
    # A container with a frame count states its length exactly; others may only estimate it.
    stated = float((track.duration or 0) * (track.time_base or 0)) if track.frames else 0
    if len(samples) / SAMPLE_RATE < stated - _SLACK_SECONDS:
        raise InputError(
            f"{path}: is cut short: {len(samples) / SAMPLE_RATE:.2f} s of {stated:.2f} s are there"
        )
    return np.pad(samples, (round((delay or 0) * SAMPLE_RATE), 0))
