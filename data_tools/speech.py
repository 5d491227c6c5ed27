"""Fills the speech stream from the `audio` column, redoing only what is missing or changed."""

import hashlib
import logging
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from madjax.data import store
from madjax.data.utterances import UTTERANCES
from madjax.data_tools.audio import cut, decode_audio
from madjax.data_tools.encoders.whisper import Whisper
from madjax.errors import InputError

log = logging.getLogger(__name__)

STREAM = "speech"
_WORKERS = 2


class Segment(NamedTuple):
    item: str
    start: float | None
    end: float | None


class Outcome(NamedTuple):
    item: str
    source: str  # empty where the file could not be read at all
    frames: np.ndarray | None  # None where the stored ones are up to date, or on a fault
    fault: str = ""


def extract_speech(corpus: Path, utterances: pd.DataFrame, encoder: Whisper) -> dict[str, str]:
    """Stores every clip that can be read, and returns the fault of each other item."""
    recordings = _recordings(corpus, utterances)
    folder = store.stream_folder(corpus, STREAM)
    _check_redoable(folder, recordings, encoder)
    faults, encoded, no_frames = {}, 0, np.zeros((0, encoder.width))
    with store.extend_stream(folder, encoder.identity, encoder.width) as writer:
        stored = store.open_stream(folder).entries
        done = {item: entry.source for item, entry in stored.items() if entry.length}
        for item in filter(done.__contains__, utterances["item"][utterances["audio"] == ""]):
            writer.add(item, no_frames)
        total = sum(map(len, recordings.values()))
        outcomes = _outcomes(recordings, done, encoder)
        for item, source, frames, fault in tqdm(outcomes, STREAM, total, unit="clip", disable=None):
            if frames is not None:
                writer.add(item, frames, source)
                encoded += 1
            elif fault:
                faults[item] = fault
                if source and item in done:  # The recording changed, so its old features are wrong.
                    writer.add(item, no_frames)
    kept = total - encoded - len(faults)
    log.info("%s: %d clips encoded, %d up to date, by %s.", STREAM, encoded, kept, encoder.identity)
    return faults


def _check_redoable(
    folder: Path, recordings: Mapping[Path, list[Segment]], encoder: Whisper
) -> None:
    """Another encoder empties the stream, which must not lose features whose audio is gone."""
    stored = store.find_stream(folder)
    if stored is None or stored.encoder.matches(encoder.identity):
        return
    for path, segments in recordings.items():
        if not path.is_file() and any(segment.item in stored.entries for segment in segments):
            raise InputError(
                f"{path}: is missing, so its features from {stored.encoder} cannot be redone; "
                f"restore it, or delete {folder}"
            )


def _recordings(corpus: Path, utterances: pd.DataFrame) -> dict[Path, list[Segment]]:
    """The segments of each file. An item with an empty `audio` cell has no speech."""

    def seconds(row: int, column: str, text: str) -> float | None:
        value = pd.to_numeric(text.replace(",", "."), errors="coerce") if text else None
        if value is not None and not math.isfinite(value):
            raise InputError(f"{corpus / UTTERANCES}, row {row}: {column} is {text!r}, not seconds")
        return value if value is None else float(value)

    recordings = defaultdict(list)
    table = utterances.reindex(columns=["item", "audio", "start", "end"], fill_value="")
    for row, item, audio, start, end in table[table["audio"] != ""].itertuples():
        segment = Segment(item, seconds(row, "start", start), seconds(row, "end", end))
        recordings[corpus / audio.replace("\\", "/")].append(segment)
    return recordings


def _outcomes(
    recordings: Mapping[Path, list[Segment]], done: Mapping[str, str], encoder: Whisper
) -> Iterator[Outcome]:
    """In order. One thread decodes while another encodes."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        waiting: deque[Future[list[Outcome]]] = deque()
        for path, segments in recordings.items():
            waiting.append(pool.submit(_encode_recording, path, segments, done, encoder))
            if len(waiting) > _WORKERS:
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()


def _encode_recording(
    path: Path, segments: list[Segment], done: Mapping[str, str], encoder: Whisper
) -> list[Outcome]:
    """Decodes the file once, and only if some segment needs it."""
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        return [Outcome(item, "", None, f"{path}: {error.strerror}") for item, _, _ in segments]
    sources = {item: f"{content} {start} {end}" for item, start, end in segments}
    outcomes = {item: Outcome(item, source, None) for item, source in sources.items()}
    stale = [segment for segment in segments if done.get(segment.item) != sources[segment.item]]
    samples, fault = np.zeros(0), ""
    try:
        samples = decode_audio(path) if stale else samples
    except InputError as error:
        fault = str(error)
    for item, start, end in stale:
        try:
            frames = None if fault else encoder(cut(samples, start, end))
            outcomes[item] = Outcome(item, sources[item], frames, fault)
        except InputError as error:
            outcomes[item] = Outcome(item, sources[item], None, f"{path}: {error}")
    return list(outcomes.values())
