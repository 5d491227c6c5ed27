"""Makes recordings for the benchmark and the tests, by joining clips of talking faces."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from madjax.data_tools.audio import SAMPLE_RATE, sound_blocks
from madjax.data_tools.video import Video

RATE, TURN = 25, 3  # pictures a second, and the seconds of a clip


class Clip(NamedTuple):
    pictures: list[np.ndarray]
    sound: np.ndarray


def read_clip(path: Path) -> Clip:
    video = Video(path)
    pictures = [video.picture(frame) for frame in video.frames_at(np.arange(RATE * TURN) / RATE)]
    sound = np.hstack(list(sound_blocks(path))).mean(axis=0)
    return Clip(pictures, np.resize(sound, TURN * SAMPLE_RATE))


def write_recording(
    path: Path,
    pictures: Iterable[tuple[float, np.ndarray]] = (),
    sound: np.ndarray | None = None,
    sample_rate: int = SAMPLE_RATE,
    rotation: int = 0,
    mirrored: bool = False,
    **options: str,
) -> Path:
    """H.264 of RGB `pictures`, each with its time; `sound` [channels, samples] as AAC or PCM."""
    with av.open(str(path), "w") as container:
        audio: Any = None
        video: Any = None
        if sound is not None:
            layout = "mono" if len(sound) == 1 else "stereo"
            # FFmpeg's default AAC coder can loop for ever on a pure tone.
            quick = {"aac_coder": "fast", "b": str(3 * sample_rate * len(sound))}
            codec, settings = ("pcm_s16le", {}) if path.suffix == ".wav" else ("aac", quick)
            audio = container.add_stream(codec, sample_rate, settings, layout=layout)
        for time, picture in pictures:
            if video is None:
                video = container.add_stream("libx264", RATE, {"preset": "veryfast"} | options)
                video.codec_context.height, video.codec_context.width = picture.shape[:2]
                video.codec_context.time_base = Fraction(1, 600)
                video.set_display_rotation(rotation, hflip=mirrored)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = round(time * 600), Fraction(1, 600)
            container.mux(video.encode(frame))
        if sound is not None:
            samples = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound, "f4"), "fltp", layout)
            samples.sample_rate, samples.pts = sample_rate, 0
            container.mux(audio.encode(samples))
        for track in filter(None, (video, audio)):
            container.mux(track.encode(None))
    return path


def write_conversation(
    paths: Sequence[Path], clips: Sequence[Clip], turns: int, **options: Any
) -> None:
    """A file for each of two people, who take turns. Each microphone hears the other faintly."""
    speaks = np.arange(turns * TURN * SAMPLE_RATE) // (TURN * SAMPLE_RATE) % 2
    voices = [np.tile(clip.sound, turns) * (speaks == n) for n, clip in enumerate(clips)]
    for path, clip, own, other in zip(paths, clips, voices, voices[::-1], strict=True):
        timed = ((n / RATE, picture) for n, picture in enumerate(clip.pictures * turns))
        write_recording(path, timed, (own + other / 8)[None], **options)


def repeat_recording(source: Path, path: Path, seconds: int, times: int) -> None:
    """Copies the packets of its first `seconds` again and again, which needs no encoding."""
    with av.open(str(source)) as original, av.open(str(path), "w") as container:
        tracks = [container.add_stream_from_template(track) for track in original.streams]
        packets = [
            packet
            for packet in original.demux()
            if packet.pts is not None and 0 <= packet.pts * packet.time_base < seconds
        ]
        for round_ in range(times):
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), int(round_ * seconds / packet.time_base)
                copy.pts, copy.dts = (packet.pts or 0) + shift, (packet.dts or 0) + shift
                copy.time_base, copy.duration = packet.time_base, packet.duration or 0
                copy.stream, copy.is_keyframe = tracks[packet.stream_index], packet.is_keyframe
                container.mux(copy)
