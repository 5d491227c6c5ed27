"""A corpus's streams, gathered for a list of items."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.cli import command_line
from madjax.corpus import store
from madjax.corpus.digests import Digests
from madjax.corpus.utterances import STREAM_COLUMNS, UTTERANCES, Segment, sources
from madjax.errors import InputError, some_of
from madjax.types import Ragged

log = logging.getLogger(__name__)

# Over all streams of one utterance. Attention needs memory in the square of this.
MOST_FRAMES = 8192


class Feature(NamedTuple):
    """One stream's frames, in the order of the items."""

    frames: Ragged
    encoder: store.Encoder
    checksums: list[int]


def matching(names: Sequence[str], patterns: str) -> list[str]:
    """The names that fit any of the comma-separated shell patterns."""
    wanted = [pattern.strip().casefold() for pattern in patterns.split(",")]
    return [name for name in names if any(fnmatchcase(name.casefold(), p) for p in wanted)]


def choose_streams(corpus: Path, patterns: str) -> list[str]:
    stored = store.stream_names(corpus)
    if not stored:
        raise InputError(f"{corpus}: has no features; run {command_line('extract', corpus)}")
    for pattern in patterns.split(","):
        if not matching(stored, pattern):
            raise InputError(f"{corpus}: no stream is named {pattern!r}; it has {some_of(stored)}")
    return matching(stored, patterns)


def stored_items(corpus: Path, names: Sequence[str]) -> set[str]:
    """Those with frames in any of these streams."""
    streams = filter(None, (store.find_stream(store.stream_folder(corpus, n)) for n in names))
    return {item for stream in streams for item, entry in stream.entries.items() if entry.length}


def read_features(
    corpus: Path,
    names: Sequence[str],
    utterances: pd.DataFrame,
    checked: slice = slice(None),
    skipping: str = "give --skip-missing",
) -> dict[str, Feature]:
    """Every item must have frames in some stream. A stream that it lacks is masked.

    The stored frames of the `checked` items are verified. `skipping` says how to leave items out.
    """
    items, features, digests = list(utterances["item"]), {}, Digests(corpus)
    for name in names:
        stream = store.find_stream(store.stream_folder(corpus, name))
        if stream is None:
            raise InputError(
                f"{corpus}: has no stream {name!r}; run extract with --like or --arrays"
            )
        _check_fresh(stream, corpus, utterances, digests)
        checksums = [stream.entries[i].checksum if i in stream.entries else 0 for i in items]
        stored = store.read_items(stream, items, checked)
        features[name] = Feature(stored, stream.encoder, checksums)

    ids = np.array(items, object)
    frames = np.sum([feature.frames.length for feature in features.values()], axis=0)
    if (frames == 0).any():
        raise InputError(
            f"{corpus}: no features for item {some_of(ids[frames == 0])} in stream "
            f"{some_of(names)}; run extract, or {skipping} to leave them out"
        )
    if frames.max() > MOST_FRAMES:
        raise InputError(
            f"{corpus}: item {ids[frames.argmax()]!r} has {frames.max():,} frames, and the limit "
            f"is {MOST_FRAMES:,}; cut it shorter or lower the frame rate"
        )
    for name, feature in features.items():
        lacking = ids[feature.frames.length == 0]
        if len(lacking):
            log.warning("Stream %r is masked where it is missing: %s.", name, some_of(lacking))
    return features


def first_alike(features: Mapping[str, Feature], count: int) -> np.ndarray:
    """For each of the first `count` items, the first whose frames are the same in every stream."""
    checksums = pd.DataFrame({name: own.checksums[:count] for name, own in features.items()})
    first: dict[tuple[bytes, ...], int] = {}
    original = np.arange(count)
    # Among many items, checksums of 32 bits also meet by chance.
    for item in np.flatnonzero(checksums.duplicated(keep=False)).tolist():
        frames = (np.ascontiguousarray(own.frames.item(item)) for own in features.values())
        digests = tuple(hashlib.sha256(own.tobytes()).digest() for own in frames)
        original[item] = first.setdefault(digests, item)
    return original


def _check_fresh(
    stream: store.Stream, corpus: Path, utterances: pd.DataFrame, digests: Digests
) -> None:
    """Compares with the table, and with those recordings that are on this host."""
    encoded = {item: e for item, e in stream.entries.items() if e.segment and e.length}
    column = STREAM_COLUMNS.get(stream.folder.name)
    if not encoded or column is None or column not in utterances:
        return
    current, recordings = sources(corpus, utterances, column), {}
    for item in filter(encoded.__contains__, utterances["item"]):
        entry, source = encoded[item], current.get(item, f"without {column}")
        if entry.segment != str(source):
            change = f"is now {source}, and its features are of {entry.segment}"
            if column == "text":
                change = "has another text than its features were made from"
            raise InputError(f"{corpus / UTTERANCES}: item {item!r} {change}; run extract again")
        if isinstance(source, Segment):
            recordings[source.path, entry.content] = item
    for (path, content), item in recordings.items():
        with suppress(OSError):
            if digests.of(path) != content:
                raise InputError(
                    f"{corpus / path}: has changed since the features of item {item!r} were made; "
                    "run extract again"
                )
