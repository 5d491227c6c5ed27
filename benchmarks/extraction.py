"""Times `extract`: speech beside PyTorch, and video beside decoding alone."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import pandas as pd

from benchmarks import timing
from benchmarks.extraction_media import (
    TURN,
    Clip,
    read_clip,
    repeat_recording,
    write_conversation,
)
from madjax.corpus.utterances import UTTERANCES
from madjax.data_tools.streams import get_extraction_config
lazy from benchmarks import extraction_speech

PARTS = ("speech", "video")
_LOOP = 2 * TURN  # seconds, which a conversation repeats
# Width, height and kilobits a second.
_FORMATS = {"360x288": (360, 288, 500), "720p": (1280, 720, 3000), "1080p": (1920, 1080, 6000)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with ravdess/ and clips/")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--turns", type=int, default=1)
    parser.add_argument("--formats", nargs="+", choices=_FORMATS, default=list(_FORMATS))
    parser.add_argument("--minutes", nargs="+", type=int, default=[1], help="of conversation")
    flags = parser.parse_args()
    print(timing.hardware("jax", "av", "torch", "transformers"), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "speech" in flags.parts:
            extraction_speech.compare(flags.data / "ravdess", folder / "ravdess", flags.turns)
        if "video" in flags.parts:
            cases = product(flags.formats, flags.minutes)
            time_video(flags.data / "clips", folder, cases, flags.turns)


def time_video(clips: Path, folder: Path, cases: Iterable[tuple[str, int]], turns: int) -> None:
    """Whole commands, with the compilation cache warm. Utterances cover all of the time."""
    people = [read_clip(clips / name) for name in ("grid_bbaf2n.mpg", "grid_swiz3n.mpg")]
    (folder / "conversations.csv").write_text("conversation,speaker,video\nc,a,a.mp4\nc,b,b.mp4\n")
    loops, made = [folder / "loop_a.mp4", folder / "loop_b.mp4"], None
    times = "`convert`, s", "`extract`, s", "Decoding alone, s", "Over decoding alone"
    timing.print_header("Video", "Minutes", *times, "Times real time", "Peak GB")
    for name, minutes in cases:
        if name != made:
            width, height, kilobits = _FORMATS[name]
            filmed = [_filmed(clip, width, height) for clip in people]
            write_conversation(loops, filmed, _LOOP // TURN, b=f"{kilobits}k", g="50")
        if made is None:
            _join(loops, folder, _LOOP)
            _extract(folder)
        made = name
        _join(loops, folder, 60 * minutes)
        shutil.rmtree(folder / "cut", ignore_errors=True)
        cut = _command("convert", "recordings", folder, folder / "cut")
        sides = {"extract": partial(_extract, folder), "decode": partial(_decode, folder, minutes)}
        runs = timing.alternate(sides, turns)
        whole, decoding = ([run.seconds for run in side] for side in runs.values())
        timing.print_row(
            *(name, minutes, f"{cut.seconds:.1f}", f"{median(whole):.1f}"),
            *(f"{median(decoding):.1f}", f"{timing.speedup(decoding, whole):.2f}"),
            f"{60 * minutes / median(whole):.1f}",
            f"{max(run.peak_gb for run in (cut, *runs['extract'])):.2f}",
        )


def _filmed(clip: Clip, width: int, height: int) -> Clip:
    """Enlarged and widened, with a sensor's noise for the codec to spend its bits on."""
    side = round(360 * height / 288)
    noise = np.random.default_rng(0).integers(0, 8, (7, height, width, 3), np.uint8)
    pictures = []
    for number, picture in enumerate(clip.pictures):
        left = (width - side) // 2
        large = cv2.resize(picture, (side, height), interpolation=cv2.INTER_CUBIC)
        wide = cv2.copyMakeBorder(large, 0, 0, left, width - side - left, cv2.BORDER_REPLICATE)
        pictures.append(cv2.add(wide, noise[number % len(noise)]))
    return clip._replace(pictures=pictures)


def _join(loops: Sequence[Path], folder: Path, seconds: int) -> None:
    names = ["a.mp4", "b.mp4"]
    for loop, name in zip(loops, names, strict=True):
        repeat_recording(loop, folder / name, _LOOP, seconds // _LOOP)
    rows = [
        (n, n * TURN, (n + 1) * TURN, names[n % 2], names[n % 2], names[1 - n % 2])
        for n in range(seconds // TURN)
    ]
    columns = ["item", "start", "end", "audio", "video", "listener_video"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / UTTERANCES, index=False)


def _extract(corpus: Path) -> timing.Process:
    shutil.rmtree(corpus / "features", ignore_errors=True)
    return _command("extract", corpus)


def _decode(corpus: Path, minutes: int) -> timing.Process:
    words = 60 * minutes, get_extraction_config().video.frame_rate, *corpus.glob("[ab].mp4")
    return timing.run_process([sys.executable, "-m", "benchmarks.extraction_decoding", *words])


def _command(name: str, *arguments: object) -> timing.Process:
    return timing.run_process([sys.executable, "-m", f"madjax.data_tools.{name}", *arguments])


if __name__ == "__main__":
    main()
