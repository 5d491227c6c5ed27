"""The feature store: one folder per stream, holding one ragged array.

Frames are appended to the values file, and then a line per item to the index, so a process killed
at any moment leaves a store that is valid. docs/formats.md describes the files.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32  # zlib's checksum, five times as fast

from madjax.corpus.encoder import Encoder
from madjax.corpus.frames import DTYPE, StoredFrames
from madjax.errors import InputError
from madjax.files import naming_failures, read_json, sole_writer, write_json
from madjax.types import Ragged, layer_rows

FORMAT_VERSION = 3
_MANIFEST, _INDEX, _VALUES = "stream.json", "index.jsonl", "values.f32"
_ITEMS_PER_COMMIT = 64
_MOST_WASTE = 0.1  # the share of the values file that replaced frames may take


class Entry(NamedTuple):
    start: int
    length: int
    checksum: int  # CRC-32 of the frames, and of the layers' summaries after them
    segment: str = ""  # the text or part of a recording; empty for the user's own arrays
    content: str = ""  # a digest of that recording


class Stream(NamedTuple):
    """A stored stream's description and index."""

    folder: Path
    encoder: Encoder
    width: int
    complete: bool  # False from the start of an extraction to its end, or if the index changed
    entries: dict[str, Entry]

    def rows(self, entry: Entry) -> slice:
        """Those of an item's frames and summaries."""
        more = layer_rows(sum(self.encoder.layers), self.width) if entry.length else 0
        return slice(entry.start, entry.start + entry.length + more)


def stream_folder(corpus: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"{name!r} cannot name a stream: use letters, digits, '_' and '-'")
    return corpus / "features" / name


def stream_names(corpus: Path) -> list[str]:
    names = {path.parent.name for path in corpus.glob(f"features/[!.]*/{_MANIFEST}")}
    for old in corpus.glob("features/.*.old"):
        if old.stem[1:] not in names:
            raise _unfinished(old.with_name(old.stem[1:]))
    return sorted(names)


def open_stream(folder: Path) -> Stream:
    manifest = read_json(folder / _MANIFEST, FORMAT_VERSION)
    try:
        index = _whole_lines(folder / _INDEX)
        lines = json.loads(b"[%b]" % b",".join(index.splitlines()))
        entries = {item: Entry(*rest) for item, *rest in lines}
        complete = manifest["complete"] and manifest.get("index") in (None, crc32(index))
        return Stream(folder, Encoder(**manifest["encoder"]), manifest["width"], complete, entries)
    except (ValueError, TypeError, KeyError, FileNotFoundError) as error:
        raise InputError(
            f"{folder}: damaged: its index cannot be read ({error}); "
            "delete this folder and run extract again"
        ) from error


def read_items(stream: Stream, items: Sequence[str], checked: slice = slice(None)) -> Ragged:
    """Opens the frames of `items`, and verifies `items[checked]`. A lacking item has none."""
    if not stream.complete:
        raise _unfinished(stream.folder)
    values = StoredFrames(stream.folder / _VALUES, stream.width)
    entries = [stream.entries.get(item, Entry(0, 0, 0)) for item in items]
    for item, entry in zip(items[checked], entries[checked], strict=True):
        if crc32((rows := values[stream.rows(entry)]).data) != entry.checksum:
            _check_finite(rows[: entry.length], item, stream.folder.name)
            remedy = "run extract again" if entry.segment else "store its arrays again"
            raise InputError(
                f"{stream.folder}: damaged: the features of item {item!r} are not as written; "
                + remedy
            )
    start, length = (np.array([entry[field] for entry in entries], np.int64) for field in (0, 1))
    return Ragged(values, start, length, tuple(stream.encoder.layers))


def damaged_items(stream: Stream) -> set[str]:
    with _opened(stream) as values:
        return {
            item
            for item, entry in stream.entries.items()
            if crc32(values[stream.rows(entry)].data) != entry.checksum
        }


def _opened(stream: Stream) -> closing[StoredFrames]:
    """Windows renames no folder in which a file is open."""
    return closing(StoredFrames(stream.folder / _VALUES, stream.width))


class StreamWriter:
    """Appends items to a stream. An item written again replaces its earlier frames."""

    def __init__(self, name: str, width: int, values: BinaryIO, index: BinaryIO) -> None:
        self._name, self._width, self._values, self._index = name, width, values, index
        self._pending: list[bytes] = []

    def add(
        self,
        item: str,
        frames: np.ndarray,
        segment: str = "",
        content: str = "",
        layers: np.ndarray | None = None,
    ) -> None:
        """Frames come with the summaries of as many `layers` as the stream's encoder states."""
        with np.errstate(over="ignore"):
            frames = np.ascontiguousarray(frames, DTYPE)
        if frames.ndim != 2 or frames.shape[1] != self._width:
            raise InputError(
                f"item {item!r} in stream {self._name!r} has shape {frames.shape}, "
                f"and the stream holds [time, {self._width}]"
            )
        _check_finite(frames, item, self._name)
        rows = frames if layers is None else np.vstack([frames, _packed(layers, self._width)])
        start = self._values.tell() // (DTYPE.itemsize * self._width)
        with naming_failures(Path(self._values.name)):
            self._values.write(rows.data)
        entry = Entry(start, len(frames), crc32(rows.data), segment, content)
        self._pending.append(json.dumps([item, *entry]).encode() + b"\n")
        if len(self._pending) >= _ITEMS_PER_COMMIT:
            self.commit()

    def commit(self) -> None:
        """Frames reach the disk before the index names them."""
        self._values.flush()
        os.fsync(self._values.fileno())
        lines, self._pending = self._pending, []
        self._index.writelines(lines)
        self._index.flush()


@contextmanager
def extend_streams(
    corpus: Path, streams: Mapping[str, tuple[Encoder, int]]
) -> Iterator[dict[str, StreamWriter]]:
    """Adds to streams, given each one's encoder and width. One of another encoder starts afresh.

    All count as unfinished until the last is, so that nothing trains on only the first few.
    """
    folders = {name: stream_folder(corpus, name) for name in streams}
    with _locked(corpus / "features"):
        with ExitStack() as stack:
            writers = {}
            for name, (encoder, width) in streams.items():
                stored = find_stream(folders[name])
                if stored is None or not stored.encoder.matches(encoder):
                    with _replacing(folders[name]) as fresh:
                        (fresh / _INDEX).touch()
                        _write_manifest(fresh, encoder, width, complete=False)
                writers[name] = stack.enter_context(_appending(folders[name], name, encoder, width))
            yield writers
        for folder in folders.values():
            _compact(open_stream(folder))


@contextmanager
def replace_stream(folder: Path, encoder: Encoder, width: int) -> Iterator[StreamWriter]:
    """Writes a whole stream. What `folder` held stays until the new stream is complete."""
    with (
        _locked(folder.parent),
        _replacing(folder) as fresh,
        _appending(fresh, folder.name, encoder, width) as writer,
    ):
        yield writer


def find_stream(folder: Path) -> Stream | None:
    return open_stream(folder) if (folder / _MANIFEST).is_file() else None


def restore_streams(corpus: Path) -> None:
    """Undoes a replacement that was killed halfway. Refuses a store that is being written."""
    with _locked(corpus / "features"):
        pass


@contextmanager
def _locked(features: Path) -> Iterator[None]:
    with sole_writer(features):
        for leftover in (*features.glob(".*.old"), *features.glob(".*.new")):
            folder = leftover.with_name(leftover.stem[1:])
            if leftover.suffix == ".old" and not folder.exists():
                leftover.rename(folder)
            else:
                shutil.rmtree(leftover)
        yield


def _compact(stream: Stream) -> None:
    """Rewrites the stream without the frames that were replaced, once they take up much of it."""
    live = sum(rows.stop - rows.start for rows in map(stream.rows, stream.entries.values()))
    stored = (stream.folder / _VALUES).stat().st_size // (DTYPE.itemsize * stream.width)
    # A copy would give damaged frames a good checksum.
    if live >= (1 - _MOST_WASTE) * stored or damaged_items(stream):
        return
    with (
        _replacing(stream.folder) as fresh,
        _opened(stream) as values,
        _appending(fresh, stream.folder.name, stream.encoder, stream.width) as writer,
    ):
        for item, entry in stream.entries.items():
            frames, layers = np.split(values[stream.rows(entry)], [entry.length])
            writer.add(item, frames, entry.segment, entry.content, layers.ravel().view("<f2"))


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    if folder.exists() and any(folder.iterdir()) and not (folder / _MANIFEST).is_file():
        raise InputError(f"{folder}: holds files that extract did not write; move them away")
    fresh, old = (folder.with_name(f".{folder.name}.{role}") for role in ("new", "old"))
    fresh.mkdir()
    try:
        yield fresh
        if folder.exists():
            folder.rename(old)
        fresh.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(fresh, ignore_errors=True)


@contextmanager
def _appending(folder: Path, name: str, encoder: Encoder, width: int) -> Iterator[StreamWriter]:
    _write_manifest(folder, encoder, width, complete=False)
    with (
        naming_failures(folder),
        (folder / _VALUES).open("ab") as values,
        (folder / _INDEX).open("ab") as index,
    ):
        # A kill can leave part of a frame, or part of a line.
        values.truncate(values.tell() - values.tell() % (DTYPE.itemsize * width))
        values.seek(0, os.SEEK_END)
        index.truncate(len(_whole_lines(folder / _INDEX)))
        writer = StreamWriter(name, width, values, index)
        try:
            yield writer
        finally:
            writer.commit()
        os.fsync(index.fileno())
    _write_manifest(folder, encoder, width, complete=True)


def _write_manifest(folder: Path, encoder: Encoder, width: int, complete: bool) -> None:
    manifest = {"encoder": encoder._asdict(), "width": width, "complete": complete}
    if complete:
        manifest["index"] = crc32(_whole_lines(folder / _INDEX))
    write_json(folder / _MANIFEST, {"format_version": FORMAT_VERSION, **manifest})


def _whole_lines(path: Path) -> bytes:
    content = path.read_bytes()
    return content[: content.rfind(b"\n") + 1]


def _packed(layers: np.ndarray, width: int) -> np.ndarray:
    halves = np.pad(layers.astype("<f2"), (0, -len(layers) % (2 * width)))
    return halves.view(DTYPE).reshape(-1, width)


def _check_finite(frames: np.ndarray, item: str, stream: str) -> None:
    if not np.isfinite(frames).all():
        time, feature = np.argwhere(~np.isfinite(frames))[0]
        raise InputError(
            f"item {item!r} in stream {stream!r} has a non-finite feature: "
            f"{frames[time, feature]} as float32 at [{time}, {feature}]"
        )


def _unfinished(folder: Path) -> InputError:
    return InputError(
        f"{folder}: extraction has not finished, or its index is damaged; run extract again"
    )
