"""Fills a corpus's feature store, from its audio, video and text or from your own arrays.

Run it again to resume, or to redo what has changed. A stream keeps the encoder and settings that
it was made with until a flag changes them.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

lazy import pandas as pd

from madjax import cli, host_flags
from madjax.data_tools.streams import (
    KINDS,
    choose_streams,
    get_extraction_config,
    possible_streams,
    stream_settings,
)
from madjax.errors import InputError, some_of
from madjax.flags import describe, override, parse_with_overrides
lazy from madjax import hosts
lazy from madjax.corpus import store
lazy from madjax.corpus.store import Encoder
lazy from madjax.corpus.utterances import ANNOTATIONS, read_utterances
lazy from madjax.data_tools.arrays import store_arrays
lazy from madjax.data_tools.encoders.pretrained import asked_precision
lazy from madjax.data_tools.extraction import Target, extract_streams
lazy from madjax.data_tools.readers import Reader, load_reader
lazy from madjax.data_tools.sharing import told_by_first
lazy from madjax.runs.model_file import read_model
lazy from madjax.tables import find_table

log = logging.getLogger("madjax")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=cli.program("extract"),
        description=__doc__,
        epilog=describe(get_extraction_config()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("corpus", type=Path, help="a folder with utterances.csv")
    parser.add_argument(
        "--streams",
        help=f"which to make, joined by commas: {', '.join(KINDS)}; by default, each with a column",
    )
    parser.add_argument(
        "--like",
        type=Path,
        metavar="RUN",
        help="use the streams, encoders and settings that this run was trained on",
    )
    parser.add_argument(
        "--arrays",
        action="append",
        default=[],
        metavar="NAME=FILE.npz",
        help="store FILE's arrays, one per item id, as stream NAME, and encode nothing; repeatable",
    )
    parser.add_argument(
        "--encoder",
        help="a name for what made the arrays; predict refuses arrays stored under another name",
    )
    host_flags.add_to(parser)
    return parser


def main() -> None:
    flags, overrides = parse_with_overrides(_parser())
    override(get_extraction_config(), overrides)
    if flags.encoder and not flags.arrays:
        raise InputError("--encoder only names --arrays; use --config.speech.encoder and the like")
    if flags.arrays and (overrides or flags.streams or flags.like or host_flags.given(flags)):
        raise InputError("--arrays encodes nothing; give the other flags in a call of their own")
    files = defaultdict(list)
    for argument in flags.arrays:
        name, _, path = argument.partition("=")
        if not path:
            raise InputError(f"--arrays={argument}: write it as --arrays=NAME=FILE.npz")
        files[name].append(Path(path).expanduser())

    with host_flags.joined(flags):
        utterances = hosts.together(partial(read_utterances, flags.corpus))
        for name, paths in files.items():
            encoder = flags.encoder or "your own arrays"
            store_arrays(flags.corpus, list(utterances["item"]), name, paths, encoder)
        if not files:
            encode(flags.corpus, utterances, flags.streams or "*", flags.like, overrides)
    if not hosts.is_first():
        return
    if flags.like and not flags.streams:
        words = flags.like, flags.corpus, f"--out={flags.corpus / 'predictions'}"
        print(f"Next: {cli.command_line('predict', *words)}")
    elif find_table(flags.corpus / ANNOTATIONS).exists():
        print(f"Next: {training_line(flags.corpus)}")


def encode(
    corpus: Path,
    utterances: pd.DataFrame,
    streams: str,
    like: Path | None,
    overrides: dict[str, str],
) -> None:
    with needing_media():
        settings = told_by_first(partial(_settings, corpus, utterances, streams, like, overrides))
        readers = hosts.together(partial(_readers, settings))
    faults = extract_streams(corpus, utterances, readers)
    hosts.from_first(partial(_refuse_faults, corpus, faults))


def _settings(
    corpus: Path,
    utterances: pd.DataFrame,
    streams: str,
    like: Path | None,
    overrides: dict[str, str],
) -> dict[str, dict[str, Any]]:
    """Of each stream that is to be made."""
    store.restore_streams(corpus)
    found = {name: store.find_stream(store.stream_folder(corpus, name)) for name in KINDS}
    known = {name: stream.encoder for name, stream in found.items() if stream}
    names = choose_streams(corpus, utterances, streams, known)
    if like:
        trained = _prepare_like(like, corpus, utterances)
        names = [name for name in names if name in trained]
        # A stream that holds more layers than the run read need not lose them.
        known |= {
            name: learned._replace(layers=known[name].layers)
            if name in known and known[name].serves(learned)
            else learned
            for name, learned in trained.items()
        }
        if not names:
            raise InputError(f"{like}: was trained on no stream that {corpus} can give")
    for field in overrides:
        if field.partition(".")[0] not in map(KINDS.get, names):
            raise InputError(f"--config.{field} changes nothing: the streams are {some_of(names)}")
    precision = "" if like else asked_precision()
    return {name: stream_settings(name, known, overrides, precision) for name in names}


def _readers(settings: dict[str, dict[str, Any]]) -> dict[str, Reader]:
    """Streams with equal settings share a reader, and so one pass over each recording."""
    load = cache(lambda kind, **own: load_reader(kind, own))
    return {name: load(KINDS[name], **own) for name, own in settings.items()}


def _refuse_faults(corpus: Path, faults: Mapping[Target, str]) -> None:
    items = defaultdict(list)
    for (stream, item), fault in faults.items():
        items[stream, fault].append(item)
    for (stream, fault), failed in items.items():
        log.error("%s of item %s: %s", stream, some_of(failed, 20), fault)
    if faults:
        raise InputError(f"{corpus}: {len(faults)} clips failed, as listed; the others are stored")


@contextmanager
def needing_media() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{error}; this needs madjax's [media] extra") from error


def training_line(corpus: Path) -> str:
    return cli.command_line("train", "--config=experiments/best.py", f"--config.data={corpus}")


def _prepare_like(run: Path, corpus: Path, utterances: pd.DataFrame) -> dict[str, Encoder]:
    """The run's encoders. A stream for which the corpus has no input is stored empty."""
    model = read_model(run)
    trained = {name: encoder for name, encoder in model.encoders.items() if encoder.weights}
    widths = dict(zip(model.encoders, model.widths, strict=True))
    lacking = set(trained) - {*possible_streams(utterances), *store.stream_names(corpus)}
    for name in sorted(lacking) if lacking != set(trained) else ():
        with store.replace_stream(store.stream_folder(corpus, name), trained[name], widths[name]):
            log.warning(
                "%s: %s learned from it, and %s has none, so it will be masked. A run trained "
                "without it (--config.streams) suits this corpus better.",
                *(name, run, corpus),
            )
    return trained


if __name__ == "__main__":
    cli.run(main)
