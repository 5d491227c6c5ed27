"""Writes that a crash or a second process cannot leave half done."""

import hashlib
import io
import json
import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import numpy as np

from madjax.errors import InputError

LOCK_FILE = ".lock"
_WRITERS = ".madjax.json"  # in a folder of results: the command that wrote each file


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Names `path` in errors that name no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno is not None:
            error.filename = str(path)
        raise


def check_local(folder: Path) -> None:
    """A path would take the address gs://bucket for a local folder named "gs:"."""
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:([/\\]|$)", str(folder)):
        raise InputError(
            f"{str(folder).replace(':/', '://', 1)}: madjax writes to local and mounted folders "
            "only; mount the bucket, or copy the results there afterwards"
        )
    if folder.is_file():
        raise InputError(f"{folder}: is a file, and a folder is needed")


def make_folder(folder: Path) -> None:
    check_local(folder)
    folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step, so that readers see the old content or the new."""
    make_folder(path.parent)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with naming_failures(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    # NumPy 2.1 would store `allow_pickle=False` as one more array.
    assert not any(np.asarray(array).dtype.hasobject for array in arrays.values())
    np.savez(buffer, **arrays)
    write_whole(path, buffer.getvalue())


def read_arrays(path: Path | BinaryIO) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: damaged, or not an .npz file of plain arrays") from error


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def digest(value: Any) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def read_json(path: Path, version: int | None = None) -> dict[str, Any]:
    """Reads a JSON object; with `version`, a stored format of ours, up to that version."""
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: damaged: {error}") from error
    if not isinstance(value, dict):
        raise InputError(f"{path}: damaged: not a JSON object")
    if version is not None:
        stored = value.get("format_version")
        if type(stored) is not int or stored < 1:
            raise InputError(f"{path}: damaged: its format_version is {stored!r}")
        if stored > version:
            raise InputError(
                f"{path}: has format version {stored}, and this madjax reads up to version "
                f"{version}; upgrade madjax"
            )
    return value


def protect_results(folder: Path, command: str, names: Collection[str]) -> None:
    """Refuses to replace any file but those that the same command wrote."""
    check_local(folder)
    writers = _writers(folder)
    for name in names:
        if (folder / name).exists() and writers.get(name) != command:
            whose = f"is from {writers[name]}, and " if name in writers else ""
            raise InputError(
                f"{folder / name}: {whose}the results would overwrite it; choose another --out"
            )


def write_results(folder: Path, command: str, files: Mapping[str, Callable[[Path], None]]) -> None:
    """Has each function write its file. What the command wrote before, and not now, is removed."""
    protect_results(folder, command, files)
    with sole_writer(folder):
        writers = _writers(folder)
        for name in [n for n, writer in writers.items() if writer == command and n not in files]:
            (folder / Path(name).name).unlink(missing_ok=True)
            del writers[name]
        writers |= dict.fromkeys(files, command)
        write_json(folder / _WRITERS, {"format_version": 1, "files": writers})
        for name, write in files.items():
            write(folder / name)


def _writers(folder: Path) -> dict[str, str]:
    if (folder / _WRITERS).is_file():
        return dict(read_json(folder / _WRITERS, 1).get("files", {}))
    # Without the list, as after a copy that skips hidden files, a whole set shows its writer.
    predicted = ["labels.csv", "probabilities.csv"]
    aggregated = ["shares.csv", "annotators.csv", "agreement.csv", "review.csv", "report.html"]
    present = {name for name in (*predicted, *aggregated) if (folder / name).exists()}
    if present == {*predicted, *aggregated}:
        writers = dict.fromkeys(present, "aggregate")
    else:
        whole = present - {"shares.csv"} == set(predicted)
        writers = dict.fromkeys(present, "predict") if whole else {}
    tables = ("table2", "table3", "ranking", "ablation")
    parts = {part: [f"{part}.{kind}" for kind in ("csv", "md", "tex")] for part in tables}
    parts["figures"] = [f"figure{n}.{kind}" for n in (1, 3) for kind in ("pdf", "png")]
    for part, names in parts.items():
        if all((folder / name).exists() for name in names):
            writers |= dict.fromkeys(names, f"report ({part})")
    return writers


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Creates `folder` and keeps other madjax processes out. The lock dies with its process."""
    make_folder(folder)
    lock = filelock.FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another madjax process is writing here") from None
    try:
        yield
    finally:
        lock.release()
