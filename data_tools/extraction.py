"""Fills streams from recordings and text, redoing only what is missing, changed or damaged."""

import logging
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from tqdm import tqdm

from madjax import hosts
from madjax.corpus import store
from madjax.corpus.digests import Digests
from madjax.corpus.utterances import STREAM_COLUMNS, Segment, Source, Text, sources
from madjax.data_tools.encoders import Encoded
from madjax.data_tools.readers import Reader
from madjax.data_tools.sharing import Done, check_alike, gathered, told_by_first
from madjax.data_tools.workers import results_of
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)

_TEXTS_PER_JOB = 1024

type Wanted = Mapping[str, Mapping[str, Source]]  # by stream and item


class Target(NamedTuple):
    stream: str
    item: str


class Job(NamedTuple):
    """One pass of one encoder over a recording's track, or over some texts."""

    reader: Reader
    file: str  # in the corpus; empty for texts
    content: str  # the recording's digest
    targets: Sequence[tuple[Source, list[Target]]]


def extract_streams(
    corpus: Path, utterances: pd.DataFrame, readers: Mapping[str, Reader]
) -> dict[Target, str]:
    """Stores every utterance that can be read. The first host returns each other one's fault."""
    wanted = hosts.together(
        lambda: {name: sources(corpus, utterances, STREAM_COLUMNS[name]) for name in readers}
    )
    streams = {name: (r.encoder.identity, r.encoder.width) for name, r in readers.items()}
    check_alike("utterances", wanted)
    check_alike("encoders", {name: own._replace(name="") for name, (own, _) in streams.items()})
    with ExitStack() as stack:

        def begin() -> _Ledger:
            for name, (identity, _) in streams.items():
                _check_redoable(corpus, name, wanted[name], identity)
            return _Ledger(corpus, stack.enter_context(store.extend_streams(corpus, streams)))

        ledger = hosts.from_first(begin)
        stale = told_by_first(lambda: _stale(corpus, list(utterances["item"]), wanted, ledger))
        _run(corpus, _jobs(stale, readers, wanted), ledger)
        hosts.from_first(stack.close)
    if ledger is None:
        return {}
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


def _stale(
    corpus: Path, items: list[str], wanted: Wanted, ledger: _Ledger
) -> list[tuple[str, str, str]]:
    """The stream, item and recording's digest of all that must be encoded."""
    by_file = defaultdict(list)
    for name, found in wanted.items():
        for item in items:
            if item in found:
                by_file[_recording(found[item])].append((Target(name, item), found[item]))
            else:
                ledger.forget(Target(name, item))
    stale, digests = [], Digests(corpus)
    for file, uses in tqdm(by_file.items(), "checking", unit="file", leave=False, disable=None):
        try:
            content = digests.of(file) if file else ""
        except OSError as error:
            ledger.faults |= {target: f"{corpus / file}: {error.strerror}" for target, _ in uses}
            continue
        for target, source in uses:
            if not ledger.is_current(target, source, content):
                stale.append((target.stream, target.item, content))
    digests.save()
    return stale


def _jobs(
    stale: Sequence[tuple[str, str, str]], readers: Mapping[str, Reader], wanted: Wanted
) -> list[Job]:
    """A recording is one job for all streams of an encoder: as the speaker's and the listener's."""
    passes: dict[tuple[Reader, str, str, int], dict[Source, list[Target]]] = defaultdict(dict)
    for name, item, content in stale:
        source = wanted[name][item]
        track = source.track if isinstance(source, Segment) else 0
        own = passes[readers[name], _recording(source), content, track]
        own.setdefault(source, []).append(Target(name, item))
    jobs = []
    for (reader, file, content, _), targets in passes.items():
        if file:
            jobs.append(Job(reader, file, content, list(targets.items())))
        else:  # Texts of one length fill their batches.
            texts = sorted(targets.items(), key=lambda pair: len(cast(Text, pair[0]).words))
            jobs += [
                Job(reader, "", "", part) for part in batched(texts, _TEXTS_PER_JOB, strict=False)
            ]
    # Long jobs first, so that no worker is left alone with one at the end. Hosts take turns along
    # the list, so each encoder's jobs stand together.
    order = list(readers.values())
    return sorted(jobs, key=lambda job: (-len(job.targets), order.index(job.reader)))


def _run(corpus: Path, jobs: list[Job], ledger: _Ledger) -> None:
    """Each utterance is stored as it is done, so an interruption loses little of a long file."""

    def record(batch: list[Done]) -> None:
        for number, place, result in batch:
            source, targets = jobs[number].targets[place]
            for target in targets:
                ledger.record(target, source, jobs[number].content, result)
        progress.update(len(batch))

    total, hidden = sum(len(job.targets) for job in jobs), None if hosts.is_first() else True
    own = list(enumerate(jobs))[hosts.own_share()]
    with (
        tqdm(desc="encoding", total=total, unit="clip", leave=False, disable=hidden) as progress,
        closing(results_of(partial(_encode, corpus, Digests(corpus)), own)) as results,
    ):
        for batch in gathered(results):
            hosts.from_first(partial(record, batch))


def _encode(corpus: Path, digests: Digests, numbered: tuple[int, Job]) -> Generator[Done]:
    number, job = numbered
    path = corpus / job.file if job.file else None
    places = {source: place for place, (source, _) in enumerate(job.targets)}
    try:
        same = hosts.is_first() or not job.file or digests.of(job.file) == job.content
        fault = "" if same else "differs from host 0's copy"
    except OSError as error:
        fault = str(error.strerror)
    if fault:
        yield from (Done(number, i, InputError(f"{path}: {fault}")) for i in places.values())
    else:
        yield from (Done(number, places[s], own) for s, own in job.reader.read(path, list(places)))


def _recording(source: Source) -> str:
    return source.path if isinstance(source, Segment) else ""
