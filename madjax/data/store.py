"""The feature store: one folder per stream, holding one ragged, memory-mapped array.

Frames are appended to the values file, and then a line per item to the index, so a process killed
at any moment leaves a store that is valid. docs/formats.md describes the files.
"""

import json
import os
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from madjax.data.files import naming_failures, read_json, sole_writer, write_json
from madjax.errors import InputError
from madjax.types import Ragged

FORMAT_VERSION = 1
_MANIFEST, _INDEX, _VALUES = "stream.json", "index.jsonl", "values.f32"
_DTYPE = np.dtype("<f4")
_ITEMS_PER_COMMIT = 64


class Encoder(NamedTuple):
    """What made a stream. Features are comparable only if weights and settings are equal."""

    name: str
    weights: str  # a digest of them, so that a hub name and a folder can be the same encoder
    settings: dict[str, float]

    def matches(self, other: "Encoder") -> bool:
        return (self.weights or self.name, self.settings) == (
            other.weights or other.name,
            other.settings,
        )

    def __str__(self) -> str:
        details = [f"weights {self.weights[:8]}"] if self.weights else []
        details += [f"{name} {value:g}" for name, value in self.settings.items()]
        return self.name + (f" ({', '.join(details)})" if details else "")


class Entry(NamedTuple):
    start: int
    length: int
    checksum: int  # CRC-32 of the frames
    segment: str = ""  # the part of a recording that was encoded; empty for the user's own arrays
    content: str = ""  # a digest of that recording


class Stream(NamedTuple):
    """A stored stream's description and index."""

    folder: Path
    encoder: Encoder
    width: int
    complete: bool  # False from the start of an extraction to its end
    entries: dict[str, Entry]


def stream_folder(corpus: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"{name!r} cannot name a stream: use letters, digits, '_' and '-'")
    return corpus / "features" / name


def stream_names(corpus: Path) -> list[str]:
    return sorted(path.parent.name for path in corpus.glob(f"features/[!.]*/{_MANIFEST}"))


def open_stream(folder: Path) -> Stream:
    manifest = read_json(folder / _MANIFEST, FORMAT_VERSION)
    try:
        lines = _whole_lines(folder / _INDEX).splitlines()
        entries = {item: Entry(*rest) for item, *rest in json.loads(b"[%b]" % b",".join(lines))}
        encoder = Encoder(**manifest["encoder"])
        return Stream(folder, encoder, manifest["width"], manifest["complete"], entries)
    except (ValueError, TypeError, KeyError, FileNotFoundError) as error:
        raise _damaged(folder, f"its index cannot be read ({error})") from error


def read_items(stream: Stream, items: Sequence[str]) -> Ragged:
    """Maps the frames of `items`, and checks them. An item that the stream lacks has none."""
    if not stream.complete:
        raise InputError(f"{stream.folder}: extraction has not finished; run extract again")
    path = stream.folder / _VALUES
    frames = path.stat().st_size // (_DTYPE.itemsize * stream.width)
    values = np.zeros((0, stream.width), _DTYPE)
    if frames:
        values = np.asarray(np.memmap(path, _DTYPE, "r", shape=(frames, stream.width)))
    entries = [stream.entries.get(item, Entry(0, 0, 0)) for item in items]
    start, length = (np.array([entry[field] for entry in entries], np.int64) for field in (0, 1))
    ragged = Ragged(values, start, length)
    for index, (item, entry) in enumerate(zip(items, entries, strict=True)):
        if zlib.crc32(ragged.item(index).data) != entry.checksum:
            _check_finite(ragged.item(index), item, stream.folder.name)
            raise _damaged(stream.folder, f"the features of item {item!r} are not as written")
    return ragged


class StreamWriter:
    """Appends items to a stream. An item written again replaces its earlier frames."""

    def __init__(self, name: str, width: int, values: BinaryIO, index: BinaryIO) -> None:
        self._name, self._width, self._values, self._index = name, width, values, index
        self._pending: list[bytes] = []

    def add(self, item: str, frames: np.ndarray, segment: str = "", content: str = "") -> None:
        with np.errstate(over="ignore"):
            frames = np.ascontiguousarray(frames, _DTYPE)
        if frames.ndim != 2 or frames.shape[1] != self._width:
            raise InputError(
                f"item {item!r} in stream {self._name!r} has shape {frames.shape}, "
                f"and the stream holds [time, {self._width}]"
            )
        _check_finite(frames, item, self._name)
        start = self._values.tell() // (_DTYPE.itemsize * self._width)
        self._values.write(frames.data)
        entry = Entry(start, len(frames), zlib.crc32(frames.data), segment, content)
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
def extend_stream(folder: Path, encoder: Encoder, width: int) -> Iterator[StreamWriter]:
    """Adds to the stream in `folder`, starting it afresh if another encoder made it."""
    with sole_writer(folder.parent):
        stored = find_stream(folder)
        if stored is None or not stored.encoder.matches(encoder):
            with _replacing(folder) as fresh:
                (fresh / _INDEX).touch()
                _write_manifest(fresh, encoder, width, complete=False)
        with _appending(folder, folder.name, encoder, width) as writer:
            yield writer


@contextmanager
def replace_stream(folder: Path, encoder: Encoder, width: int) -> Iterator[StreamWriter]:
    """Writes a whole stream. What `folder` held stays until the new stream is complete."""
    with (
        sole_writer(folder.parent),
        _replacing(folder) as fresh,
        _appending(fresh, folder.name, encoder, width) as writer,
    ):
        yield writer


def find_stream(folder: Path) -> Stream | None:
    return open_stream(folder) if (folder / _MANIFEST).is_file() else None


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    if folder.exists() and any(folder.iterdir()) and not (folder / _MANIFEST).is_file():
        raise InputError(f"{folder}: holds files that extract did not write; move them away")
    fresh, old = (folder.with_name(f".{folder.name}.{role}") for role in ("new", "old"))
    for leftover in (fresh, old):
        shutil.rmtree(leftover, ignore_errors=True)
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
        values.truncate(values.tell() - values.tell() % (_DTYPE.itemsize * width))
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
    write_json(folder / _MANIFEST, {"format_version": FORMAT_VERSION, **manifest})


def _whole_lines(path: Path) -> bytes:
    content = path.read_bytes()
    return content[: content.rfind(b"\n") + 1]


def _check_finite(frames: np.ndarray, item: str, stream: str) -> None:
    if not np.isfinite(frames).all():
        time, feature = np.argwhere(~np.isfinite(frames))[0]
        raise InputError(
            f"item {item!r} in stream {stream!r} has a non-finite feature: "
            f"{frames[time, feature]} as float32 at [{time}, {feature}]"
        )


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder}: damaged: {cause}; delete this folder and run extract again")
