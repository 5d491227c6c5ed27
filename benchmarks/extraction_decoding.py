"""Decodes what `extract` needs of some recordings, and does nothing with it.

Usage: python -m benchmarks.extraction_decoding SECONDS FRAME_RATE FILE...
"""

import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from madjax.data_tools.audio import sound_blocks
from madjax.data_tools.video import Video


def main(seconds: str, frame_rate: str, *files: str) -> None:
    times = np.arange(0, float(seconds), 1 / float(frame_rate))
    tracks = [
        track
        for path in map(Path, files)
        for track in (Video(path).frames_at(times), sound_blocks(path))
    ]
    with ThreadPoolExecutor(len(tracks)) as pool:
        list(pool.map(lambda track: deque(track, maxlen=0), tracks))


if __name__ == "__main__":
    main(*sys.argv[1:])
