"""Reads a text file as UTF-8, whatever it was saved in."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

lazy import chardet

from madjax.errors import InputError

# Damaged UTF-8, and what Excel writes in Western, Japanese, Chinese, Korean and Cyrillic locales.
_ENCODINGS = ("utf-8", "cp1252", "cp932", "gb18030", "cp949", "cp1251")
_NON_ASCII_CELL = re.compile(rb"[ -!#-+\--:<-~]{0,20}+[\x80-\xff][^,;\t\r\n]*")
# On a word or two the detector is often wrong, and then seldom surer than this.
_LEAST_CONFIDENCE, _LEAST_LEAD = 0.0025, 3
_ADVICE = "save it as UTF-8 or, for votes, give --encoding (cp1252 in the West, cp932 in Japan)"


def read_text(path: Path, encoding: str | None = None) -> str:
    return read_utf8(path, encoding)[0].decode()


def read_utf8(path: Path, encoding: str | None = None) -> tuple[bytes, list[str]]:
    """The content, and a note on any guess. `encoding` is for a file that is not Unicode."""
    content, notes = path.read_bytes(), []
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" not in content[:2]:
        with suppress(UnicodeError):
            if content.isascii() or content.decode():
                return content.removeprefix(codecs.BOM_UTF8), []
    if not encoding:
        encoding = _detect(path, content)
        notes = [f"Read as {encoding}; if names look wrong, give --encoding."]
    try:
        return content.decode(encoding).encode(), notes
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path}: not text in {encoding} ({error}); {_ADVICE}") from error


def _detect(path: Path, content: bytes) -> str:
    # Each cell once: a few labels repeated among ASCII ids look like no language to the detector.
    start = found.start() if (found := re.search(rb"[\x80-\xff]", content)) else 0
    cells = dict.fromkeys(_NON_ASCII_CELL.findall(content, max(start - 20, 0), start + 10**6))
    guesses = chardet.detect_all(
        b" ".join(cells), True, include_encodings=_ENCODINGS, no_match_encoding=None
    )
    first, second, *_ = [guess["confidence"] for guess in guesses] + [0]
    name = guesses[0]["encoding"]
    if not (cells and name and first >= max(_LEAST_CONFIDENCE, _LEAST_LEAD * second)):
        raise InputError(f"{path}: not UTF-8, and its encoding is in doubt; {_ADVICE}")
    return codecs.lookup(name).name
