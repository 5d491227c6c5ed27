"""Fills a corpus's feature store, from its audio or from your own arrays.

Run it again to resume, or to redo what has changed. A stream keeps the encoder and frame rate that
it was made with until a flag changes them.
"""

import argparse
import logging
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from madjax import cli
from madjax.config import get_extraction_config
from madjax.errors import InputError
from madjax.flags import describe, override, parse_with_overrides

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("madjax")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m madjax.data_tools.extract",
        description=__doc__,
        epilog=describe(get_extraction_config()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("corpus", type=Path, help="a folder with utterances.csv")
    parser.add_argument(
        "--arrays",
        action="append",
        default=[],
        metavar="NAME=FILE.npz",
        help="store FILE's arrays, one per item id, as stream NAME, and skip audio; repeatable",
    )
    parser.add_argument(
        "--encoder",
        help="a name for what made the arrays; predict refuses arrays stored under another name",
    )
    flags, overrides = parse_with_overrides(parser)
    override(get_extraction_config(), overrides)
    if flags.encoder and not flags.arrays:
        raise InputError("--encoder only names --arrays; for audio, use --config.speech.encoder")
    if overrides and flags.arrays:
        raise InputError("--arrays encodes no audio; give --config flags in a call of their own")
    files = defaultdict(list)
    for argument in flags.arrays:
        name, _, path = argument.partition("=")
        if not path:
            raise InputError(f"--arrays={argument}: write it as --arrays=NAME=FILE.npz")
        files[name].append(Path(path).expanduser())

    from madjax.data.utterances import read_utterances
    from madjax.data_tools.arrays import store_arrays

    utterances = read_utterances(flags.corpus)
    for name, paths in files.items():
        encoder = flags.encoder or "your own arrays"
        store_arrays(flags.corpus, list(utterances["item"]), name, paths, encoder)
    if not files:
        _from_media(flags.corpus, utterances, overrides)


def _from_media(corpus: Path, utterances: "pd.DataFrame", overrides: dict[str, str]) -> None:
    from madjax.data import store

    if "audio" not in utterances or (utterances["audio"] == "").all():
        raise InputError(f"{corpus}: utterances.csv names no audio; give features with --arrays")
    try:
        from madjax.data_tools.encoders.whisper import Whisper
        from madjax.data_tools.speech import STREAM, extract_speech
    except ModuleNotFoundError as error:
        raise InputError(f"{error}; audio needs madjax's [media] extra") from error

    config = get_extraction_config()
    if stored := store.find_stream(store.stream_folder(corpus, STREAM)):
        if not stored.encoder.weights:
            raise InputError(
                f"{stored.folder}: holds {stored.encoder}; move it away to encode the audio"
            )
        config.speech.update(stored.encoder.settings, encoder=stored.encoder.name)
    speech = override(config, overrides).speech
    if others := [name for name in ("video", "listener_video", "text") if name in utterances]:
        log.info("No encoder reads %s; --arrays takes features of your own.", ", ".join(others))
    faults = extract_speech(corpus, utterances, Whisper(speech.encoder, speech.frame_rate))
    for item, fault in faults.items():
        log.error("item %r: %s", item, fault)
    if faults:
        raise InputError(f"{corpus}: {len(faults)} clips failed, as listed; the others are stored")


if __name__ == "__main__":
    cli.run(main)
