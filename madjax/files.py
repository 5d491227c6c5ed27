"""Writes that a crash or a second process cannot leave half done."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import numpy as np

from madjax.errors import InputError

LOCK_FILE = ".lock"


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Names `path` in errors that name no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno is not None:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step, so that readers see the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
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
    np.savez(buffer, allow_pickle=False, **arrays)
    write_whole(path, buffer.getvalue())


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: damaged, or not an .npz file of plain arrays") from error


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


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


def protect_foreign(folder: Path, names: Sequence[str]) -> None:
    """Refuses to replace files of the user's own. Our results begin with the first of `names`."""
    if folder.is_file():
        raise InputError(f"{folder}: is a file, and --out needs a folder")
    for name in () if (folder / names[0]).exists() else names:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name}: the results would overwrite it; choose another --out"
            )


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Creates `folder` and keeps other madjax processes out. The lock dies with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another madjax process is writing here") from None
    try:
        yield
    finally:
        lock.release()
