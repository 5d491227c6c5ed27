"""Decodes a recording's pictures by timestamp, upright and in their true proportions."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from madjax.data_tools import media
from madjax.errors import InputError

# A frame stamped this much after a time still counts as on screen: both are rounded.
_ROUNDING = 1e-3
_LONGEST_SIDE = 1920
_MOST_PACKETS = 300  # held at once
# Decoding resumes this long before the next wanted frame, which may draw on earlier ones.
_RUN_UP_SECONDS = 2


class Video:
    """One pass over a video track."""

    def __init__(self, path: Path, number: int = 0) -> None:
        self.path, self._number = path, number
        self.reached = 0.0  # seconds; the track's length, once `frames_at` has run out
        self.damaged: list[tuple[float, float]] = []  # between the keyframes about a bad packet
        self._converter, self._pixel_aspect = VideoReformatter(), 1.0
        self._matrices: dict[float, np.ndarray] = {}

    def frames_at(self, times: np.ndarray) -> Iterator[av.VideoFrame]:
        """The frame on screen at each of the rising `times`, until the track ends."""
        times, done = times + _ROUNDING, 0
        with media.open_recording(self.path) as container:
            track = media.chosen_track(container, "video", self._number, self.path)
            zero = media.origin(container)
            assert isinstance(track, av.VideoStream)
            # Both people's videos are decoded at once, and spare threads only cost time.
            track.codec_context.thread_type = "AUTO"
            track.codec_context.thread_count = min(max((os.cpu_count() or 1) // 2, 1), 8)
            self._pixel_aspect = float(track.sample_aspect_ratio or 1)
            shown, tick = None, float(track.time_base or 1)

            def spoil(first: float, last: float) -> None:
                self.damaged.append((first * tick - zero, last * tick - zero))

            for frame in chain(_decode(track, container.demux(track), times + zero, spoil), [None]):
                if frame is not None:
                    if frame.pts is None or frame.pts * tick - zero < self.reached - 1:
                        raise InputError(
                            f"{self.path}: its timestamps are missing or run backwards after "
                            f"{self.reached:.2f} s; save it again as MP4"
                        )
                    self.reached = frame.pts * tick - zero
                elif shown is None:
                    raise InputError(f"{self.path}: holds no picture")
                else:
                    last = shown.duration * tick or 1 / (track.average_rate or 25)
                    self.reached += float(last)
                while shown is not None and done < len(times) and times[done] < self.reached:
                    done += 1
                    yield shown
                shown = frame
            media.check_whole(track, self.reached, self.path)

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        """RGB [height, width, 3], as a player shows it."""
        size = np.array([frame.width * self._pixel_aspect, frame.height])
        width, height = (size * min(_LONGEST_SIDE / size.max(), 1)).round().astype(int).tolist()
        pixels = self._converter.reformat(frame, width, height, "rgb24").to_ndarray()
        # Kept, since a frame whose side data was read is freed only by the garbage collector.
        if frame.rotation not in self._matrices:
            self._matrices[frame.rotation] = _display_matrix(frame)
        return np.ascontiguousarray(_displayed(pixels, self._matrices[frame.rotation]))


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """The part that turns and mirrors: a stored pixel (x, y) is shown at (x, y) @ matrix."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if stated is None else np.frombuffer(bytes(stated), "i4").reshape(3, 3)[:2, :2]


def _displayed(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """To the nearest quarter turn."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    across, down = (-1 if scale < 0 else 1 for scale in matrix.diagonal())
    return pixels[::down, ::across]


def _decode(
    track: av.VideoStream,
    packets: Iterable[av.Packet],
    times: np.ndarray,
    spoil: Callable[[float, float], None],
) -> Iterator[av.VideoFrame]:
    """The frames that are on screen at `times`, and as few others as the codec allows."""
    codec = track.codec_context
    ticks = np.append(times / float(track.time_base or 1), math.inf)
    run_up = _RUN_UP_SECONDS / float(track.time_base or 1)
    for group, following in pairwise(chain(_groups(packets), [[]])):
        stamps = np.array([packet.pts for packet in group + following[:1]], float)
        ordered = np.append(np.sort(stamps), math.inf)
        next_wanted = ticks[np.searchsorted(ticks, np.nan_to_num(stamps))]
        if following and following[0].is_keyframe and next_wanted.min() > stamps.max() + run_up:
            yield from track.decode(None)
            codec.flush_buffers()
            continue
        # Only reordered stamps show that the container knows each packet's time on screen.
        known = not np.isnan(stamps).any() and (np.diff(stamps) < 0).any()
        replaced = ordered[np.searchsorted(ordered[:-1], stamps, "right")]
        for packet, unwanted in zip(group, replaced < next_wanted, strict=False):
            codec.skip_frame = "NONREF" if known and unwanted and following else "DEFAULT"
            try:
                yield from packet.decode()
            except av.FFmpegError:
                spoil(np.nanmin(stamps), np.nanmax(stamps))
    yield from track.decode(None)


def _groups(packets: Iterable[av.Packet]) -> Iterator[list[av.Packet]]:
    """From one keyframe to the next."""
    group: list[av.Packet] = []
    for packet in packets:
        if group and (packet.is_keyframe or len(group) == _MOST_PACKETS):
            yield group
            group = []
        if packet.size:
            group.append(packet)
    if group:
        yield group
