"""Tells a text file's encoding."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from madjax.errors import InputError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
# What Excel writes in Western, Japanese, Chinese, Korean and Cyrillic locales.
_LEGACY = ("cp1252", "cp932", "gb18030", "cp949", "cp1251")
_SAMPLE = re.compile(rb"[\x80-\xff].{0,1000000}[^\r\n]*", re.DOTALL)
_NON_ASCII_WORD = re.compile(rb"[A-Za-z]{0,20}+[\x80-\xff][^,;\t\r\n]*")
_KANA_OR_KANJI = re.compile(rb"(?<![A-Za-z])[\x81-\x9f][\x40-\xfc](?![A-Za-z])")
_HALF_WIDTH_KANA = re.compile(rb"[\0-\x7f\xa6-\xdf]*")
_VOICED_KANA = re.compile(rb"[\xb6-\xc4\xca-\xce]\xde|[\xca-\xce]\xdf")
_NOT_LATIN = re.compile(rb"[\x80-\xff]{3}")


def detect_encoding(path: Path) -> str:
    raw = path.read_bytes()
    if raw.isascii() or not (sample := _SAMPLE.search(raw)):
        return "utf-8"
    import chardet

    # Each word once: a few labels repeated among ASCII ids look like no language to the detector.
    found = _NON_ASCII_WORD.findall(raw, max(sample.start() - 20, 0), sample.end())
    words = b" ".join(dict.fromkeys(found))
    legacy = _plausible(words)
    guess = chardet.detect(words, include_encodings=_UNICODE + legacy, no_match_encoding=legacy[0])
    return (guess["encoding"] or "utf-8").lower()


def encoding_note(encoding: str) -> list[str]:
    note = f"Read as {encoding}; if names look wrong, save the file as UTF-8."
    return [] if encoding.startswith("utf") else [note]


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Without a byte-order mark, and with every line end as a line feed."""
    try:
        with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            yield file
    except UnicodeError as error:
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8") from error


def read_text(path: Path) -> str:
    with open_text(path, detect_encoding(path)) as file:
        return file.read()


def _plausible(words: bytes) -> tuple[str, ...]:
    """On a few labels, the detector alone takes katakana and Spanish for Cyrillic."""
    half_width = _HALF_WIDTH_KANA.fullmatch(words) and len(_VOICED_KANA.findall(words)) > 1
    if (half_width or _KANA_OR_KANJI.search(words)) and "\ufffd" not in words.decode(
        "cp932", "replace"
    ):
        return ("cp932",)
    return _LEGACY if _NOT_LATIN.search(words) else ("cp1252",)
