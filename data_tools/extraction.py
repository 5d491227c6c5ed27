"""Fills streams from recordings and text, redoing only what is missing, changed or damaged."""

import logging
import threading
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from madjax.corpus import store
from madjax.corpus.digests import Digests
from madjax.corpus.utterances import STREAM_COLUMNS, Segment, Source, sources
from madjax.data_tools.readers import Encoded, Reader
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)

# Each holds one open recording. JAX and FFmpeg spread their work over more cores by themselves.
_WORKERS = 4


class Target(NamedTuple):
    stream: str
    item: str


class Job(NamedTuple):
    """One pass of one encoder over a recording's track, or over the texts."""

    reader: Reader
    path: Path | None
    content: str  # the recording's digest
    targets: dict[Source, list[Target]]


def extract_streams(
    corpus: Path, utterances: pd.DataFrame, readers: Mapping[str, Reader]
) -> dict[Target, str]:
    """Stores every utterance that can be read, and returns the fault of each other one."""
    wanted = {name: sources(corpus, utterances, STREAM_COLUMNS[name]) for name in readers}
    streams = {name: (r.encoder.identity, r.encoder.width) for name, r in readers.items()}
    for name, (identity, _) in streams.items():
        _check_redoable(corpus, name, wanted[name], identity)
    with store.extend_streams(corpus, streams) as writers:
        ledger = _Ledger(corpus, writers)
        for name in readers:
            for item in utterances["item"]:
                if item not in wanted[name]:
                    ledger.forget(Target(name, item))
        _run(_plan(corpus, readers, wanted, ledger), ledger)
    for name, (identity, _) in streams.items():
        ledger.report(name, len(wanted[name]), identity)
    return dict(sorted(ledger.faults.items()))


class _Ledger:
    """What the streams hold, and what this run has added."""

    def __init__(self, corpus: Path, writers: Mapping[str, store.StreamWriter]) -> None:
        self._writers = writers
        self._streams = {n: store.open_stream(store.stream_folder(corpus, n)) for n in writers}
        self._damaged = {name: store.damaged_items(s) for name, s in self._streams.items()}
        self._counts: dict[str, dict[str, tuple[int, int]]] = {name: {} for name in writers}
        self._silent: dict[str, list[str]] = {name: [] for name in writers}
        self.faults: dict[Target, str] = {}

    def is_current(self, target: Target, source: Source, content: str) -> bool:
        entry = self._streams[target.stream].entries.get(target.item)
        if entry is None or not entry.length or target.item in self._damaged[target.stream]:
            return False
        return (entry.segment, entry.content) == (str(source), content)

    def forget(self, target: Target) -> None:
        stream = self._streams[target.stream]
        if target.item in stream.entries and stream.entries[target.item].length:
            self._writers[target.stream].add(target.item, np.zeros((0, stream.width)))

    def record(
        self, target: Target, source: Source, content: str, result: Encoded | InputError
    ) -> None:
        if isinstance(result, InputError):
            self.faults[target] = str(result)
            self.forget(target)  # The input changed, so its old features are wrong.
        else:
            frames, layers = result.features
            self._writers[target.stream].add(target.item, frames, str(source), content, layers)
            self._counts[target.stream][target.item] = len(frames), result.faceless
            self._silent[target.stream] += [target.item] * result.silent

    def report(self, name: str, wanted: int, identity: store.Encoder) -> None:
        counts = self._counts[name]
        kept = wanted - len(counts) - sum(target.stream == name for target in self.faults)
        log.info(
            "%s: %d utterances encoded, %d up to date, by %s.", name, len(counts), kept, identity
        )
        if faceless := sorted(item for item, (_, count) in counts.items() if count):
            frames, whole = np.sum(list(counts.values()), axis=0)
            log.warning(
                "%s: no face in %d of the %d new frames, which were encoded whole: in %s.",
                *(name, whole, frames, some_of(faceless)),
            )
        if silent := sorted(self._silent[name]):
            note = "%s: silent, so check their times, audio_channel and audio_track: %s."
            log.warning(note, name, some_of(silent, 20))


def _check_redoable(
    corpus: Path, name: str, wanted: Mapping[str, Source], identity: store.Encoder
) -> None:
    """Another encoder empties the stream, which must not lose features whose recording is gone."""
    stored = store.find_stream(store.stream_folder(corpus, name))
    if stored is None or stored.encoder.matches(identity):
        return
    for item, source in wanted.items():
        file = _recording(source)
        if item in stored.entries and file and not (path := corpus / file).is_file():
            raise InputError(
                f"{path}: is missing, so its features from {stored.encoder} cannot be redone; "
                f"restore it, or delete {stored.folder}"
            )


def _plan(
    corpus: Path,
    readers: Mapping[str, Reader],
    wanted: Mapping[str, Mapping[str, Source]],
    ledger: _Ledger,
) -> list[Job]:
    """A recording is one job for all streams of an encoder: as the speaker's and the listener's."""
    by_file = defaultdict(list)
    for name, found in wanted.items():
        for item, source in found.items():
            by_file[_recording(source)].append((Target(name, item), source))
    jobs, digests = [], Digests(corpus)
    for file, uses in tqdm(by_file.items(), "checking", unit="file", leave=False, disable=None):
        path = corpus / file if file else None
        try:
            content = digests.of(file) if file else ""
        except OSError as error:
            ledger.faults |= {target: f"{path}: {error.strerror}" for target, _ in uses}
            continue
        stale: dict[tuple[Reader, int], dict[Source, list[Target]]] = defaultdict(dict)
        for target, source in uses:
            if not ledger.is_current(target, source, content):
                track = source.track if isinstance(source, Segment) else 0
                stale[readers[target.stream], track].setdefault(source, []).append(target)
        jobs += [Job(reader, path, content, targets) for (reader, _), targets in stale.items()]
    digests.save()
    # Long jobs first, so that no worker is left alone with one at the end.
    return sorted(jobs, key=lambda job: -len(job.targets))


def _run(jobs: list[Job], ledger: _Ledger) -> None:
    """Each utterance is stored as it is done, so an interruption loses little of a long file."""
    writing, stop = threading.Lock(), threading.Event()
    total = sum(len(job.targets) for job in jobs)

    def work(job: Job) -> None:
        for source, result in job.reader.read(job.path, list(job.targets)):
            with writing:
                if stop.is_set():
                    return
                for target in job.targets[source]:
                    ledger.record(target, source, job.content, result)
                progress.update()

    with tqdm(desc="encoding", total=total, unit="clip", leave=False, disable=None) as progress:
        pool = ThreadPoolExecutor(_WORKERS)
        try:
            for future in as_completed([pool.submit(work, job) for job in jobs]):
                future.result()
        finally:
            with writing:
                stop.set()
            pool.shutdown(cancel_futures=True)


def _recording(source: Source) -> str:
    return source.path if isinstance(source, Segment) else ""
