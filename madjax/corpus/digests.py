"""Tells whether a recording has changed, without reading those that were left alone."""

import hashlib
from contextlib import suppress
from pathlib import Path

from madjax.errors import InputError
from madjax.files import read_json, write_json

FORMAT_VERSION = 1


class Digests:
    """Of a corpus's recordings. Each is remembered with the size and times that its file had."""

    def __init__(self, corpus: Path) -> None:
        self._corpus, self._path = corpus, corpus / "features" / "recordings.json"
        self._known: dict[str, list[str]] = {}
        with suppress(InputError, FileNotFoundError, KeyError):  # It only saves time.
            self._known = read_json(self._path, FORMAT_VERSION)["recordings"]

    def of(self, name: str) -> str:
        """`name` is relative to the corpus."""
        path = self._corpus / name
        status = path.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if self._known.get(name, [""])[0] != stamp:
            with path.open("rb") as file:
                self._known[name] = [stamp, hashlib.file_digest(file, "sha256").hexdigest()[:16]]
        return self._known[name][1]

    def save(self) -> None:
        write_json(self._path, {"format_version": FORMAT_VERSION, "recordings": self._known})
