"""Fills the speech stream from the `audio` column, redoing only what is missing or changed."""

import hashlib
import logging
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from madjax.data import store
from madjax.data.utterances import Segment, audio_segments
from madjax.data_tools.audio import cut, decode_audio
from madjax.data_tools.encoders.whisper import Whisper
from madjax.errors import InputError

log = logging.getLogger(__name__)

STREAM = "speech"
_WORKERS = 2

Recordings = Mapping[Path, Mapping[str, Segment]]  # each file's segments, by item


class Outcome(NamedTuple):
    item: str
    content: str  # the recording's digest; empty where it could not be read at all
    frames: np.ndarray | None = None  # None where the stored ones are up to date, or on a fault
    fault: str = ""


def extract_speech(corpus: Path, utterances: pd.DataFrame, encoder: Whisper) -> dict[str, str]:
    """Stores every clip that can be read, and returns the fault of each other item."""
    segments = audio_segments(corpus, utterances)
    recordings: dict[Path, dict[str, Segment]] = defaultdict(dict)
    for item, segment in segments.items():
        recordings[corpus / segment.path][item] = segment
    folder = store.stream_folder(corpus, STREAM)
    _check_redoable(folder, recordings, encoder)
    faults, encoded, no_frames = {}, 0, np.zeros((0, encoder.width))
    with store.extend_stream(folder, encoder.identity, encoder.width) as writer:
        done = {item: e for item, e in store.open_stream(folder).entries.items() if e.length}
        for item in filter(done.__contains__, utterances["item"][utterances["audio"] == ""]):
            writer.add(item, no_frames)
        outcomes = _outcomes(recordings, done, encoder)
        progress = tqdm(outcomes, STREAM, len(segments), unit="clip", disable=None)
        for item, content, frames, fault in progress:
            if frames is not None:
                writer.add(item, frames, str(segments[item]), content)
                encoded += 1
            elif fault:
                faults[item] = fault
                if content and item in done:  # The input changed, so its old features are wrong.
                    writer.add(item, no_frames)
    kept = len(segments) - encoded - len(faults)
    log.info("%s: %d clips encoded, %d up to date, by %s.", STREAM, encoded, kept, encoder.identity)
    return faults


def _check_redoable(folder: Path, recordings: Recordings, encoder: Whisper) -> None:
    """Another encoder empties the stream, which must not lose features whose audio is gone."""
    stored = store.find_stream(folder)
    if stored is None or stored.encoder.matches(encoder.identity):
        return
    for path, segments in recordings.items():
        if not path.is_file() and any(item in stored.entries for item in segments):
            raise InputError(
                f"{path}: is missing, so its features from {stored.encoder} cannot be redone; "
                f"restore it, or delete {folder}"
            )


def _outcomes(
    recordings: Recordings, done: Mapping[str, store.Entry], encoder: Whisper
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
    path: Path, segments: Mapping[str, Segment], done: Mapping[str, store.Entry], encoder: Whisper
) -> list[Outcome]:
    """Decodes the file once, and only if some segment needs it."""
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        return [Outcome(item, "", fault=f"{path}: {error.strerror}") for item in segments]
    outcomes, stale = [], {}
    for item, segment in segments.items():
        if item in done and (done[item].segment, done[item].content) == (str(segment), content):
            outcomes.append(Outcome(item, content))
        else:
            stale[item] = segment
    try:
        samples = decode_audio(path) if stale else np.zeros(0)
    except InputError as error:
        return outcomes + [Outcome(item, content, fault=str(error)) for item in stale]
    for item, (_, start, end) in stale.items():
        try:
            outcomes.append(Outcome(item, content, encoder(cut(samples, start, end))))
        except InputError as error:
            outcomes.append(Outcome(item, content, fault=f"{path}: {error}"))
    return outcomes
