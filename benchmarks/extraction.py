"""Times `extract`: speech beside PyTorch, and video against the clock."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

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
from madjax.corpus import store
from madjax.corpus.utterances import UTTERANCES, read_utterances
from madjax.data_tools.extraction import extract_streams
from madjax.data_tools.readers import load_reader
from madjax.data_tools.streams import get_extraction_config

PARTS = ("speech", "video")
_STOCK_EVERY = 10  # Stock transformers takes as long for any clip, so it does a tenth of them.
_LOOP = 2 * TURN  # seconds, which a conversation repeats
# Width, height and kilobits a second.
_FORMATS = {"360x288": (360, 288, 500), "720p": (1280, 720, 3000), "1080p": (1920, 1080, 6000)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with speechocean762/ and clips/")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--clips", type=int, default=200, help="of speech")
    parser.add_argument("--formats", nargs="+", choices=_FORMATS, default=list(_FORMATS))
    parser.add_argument("--minutes", nargs="+", type=int, default=[3], help="of conversation")
    flags = parser.parse_args()
    print(timing.hardware("jax", "av", "torch", "transformers"), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "speech" in flags.parts:
            time_speech(flags.data / "speechocean762", folder, flags.clips, flags.turns)
        if "video" in flags.parts:
            cases = product(flags.formats, flags.minutes)
            time_video(flags.data / "clips", folder, cases, flags.turns)


def time_speech(source: Path, corpus: Path, count: int, turns: int) -> None:
    """From files to features, with the models loaded and compiled."""
    from benchmarks import extraction_torch

    table = read_utterances(source)
    table = table.iloc[:: len(table) // count][:count]
    paths = [source.resolve() / name for name in table["audio"]]
    table = table.assign(audio=list(map(str, paths)))
    settings = get_extraction_config().speech.to_dict()
    settings |= {"encoder": "openai/whisper-tiny", "layers": False}  # The peer's work, and no more.
    readers = {"speech": load_reader("speech", settings)}
    peer = extraction_torch.Peer(settings["encoder"], settings["frame_rate"])

    def ours() -> None:
        shutil.rmtree(corpus / "features", ignore_errors=True)
        assert not extract_streams(corpus, table, readers)

    ours()
    stored = store.read_items(store.open_stream(corpus / "features/speech"), list(table["item"]))
    for number, frames in enumerate(peer.unpadded(paths[:8], workers=1)):
        np.testing.assert_allclose(stored.item(number), frames, atol=5e-3)
    peer.stock(paths[:1])
    work: dict[str, Callable[[], object]] = {
        "madjax": ours,
        "Unpadded PyTorch, a clip on all cores": partial(peer.unpadded, paths, workers=1),
        "Unpadded PyTorch, a clip on each core": partial(peer.unpadded, paths),
        "Stock transformers": partial(peer.stock, paths[::_STOCK_EVERY]),
    }
    times = timing.alternate({n: partial(timing.seconds, call) for n, call in work.items()}, turns)
    share = len(paths[::_STOCK_EVERY]) / len(paths)
    times["Stock transformers"] = [seconds / share for seconds in times["Stock transformers"]]
    minutes = stored.length.sum() / settings["frame_rate"] / 60
    timing.print_header(f"{len(paths)} clips, {minutes:.0f} minutes", "Seconds", "Over madjax's")
    for name, seconds in times.items():
        ratio = timing.speedup(times["madjax"], seconds)
        timing.print_row(name, f"{timing.spread(seconds):.1f}", f"{ratio:.2f}")
    print()


def time_video(clips: Path, folder: Path, cases: Iterable[tuple[str, int]], turns: int) -> None:
    """Whole commands, with the compilation cache warm. Utterances cover all of the time."""
    people = [read_clip(clips / name) for name in ("grid_bbaf2n.mpg", "grid_swiz3n.mpg")]
    (folder / "conversations.csv").write_text("conversation,speaker,video\nc,a,a.mp4\nc,b,b.mp4\n")
    loops, made = [folder / "loop_a.mp4", folder / "loop_b.mp4"], None
    columns = "Video", "Minutes", "`convert`, s", "`extract`, s", "Times real time", "Peak GB"
    timing.print_header(*columns)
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
        runs = [_extract(folder) for _ in range(turns)]
        timing.print_row(
            *(name, minutes, f"{cut.seconds:.1f}"),
            f"{timing.spread([run.seconds for run in runs]).median:.1f}",
            f"{timing.spread([60 * minutes / run.seconds for run in runs]):.1f}",
            f"{max(run.peak_gb for run in (cut, *runs)):.2f}",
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


def _command(name: str, *arguments: object) -> timing.Process:
    return timing.run_process([sys.executable, "-m", f"madjax.data_tools.{name}", *arguments])


if __name__ == "__main__":
    main()
