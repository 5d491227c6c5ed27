"""Turns a text file into UTF-8."""

import codecs
import re
from pathlib import Path

from madjax.errors import InputError

# What Excel writes in Western, Japanese, Chinese, Korean and Cyrillic locales.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp932", "gb18030", "cp949", "cp1251")
_NON_ASCII_WORD = re.compile(rb"[A-Za-z]{0,20}+[\x80-\xff][^,;|\t\r\n]*")
_SAMPLE = re.compile(rb"[\x80-\xff].{0,1000000}[^\r\n]*", re.DOTALL)


def read_utf8(path: Path) -> tuple[bytes, list[str]]:
    """The content without a byte-order mark, and a note if its encoding is a guess."""
    raw = path.read_bytes()
    if raw.isascii() or not (sample := _SAMPLE.search(raw)):
        return raw, []
    import chardet

    # Each word once: a few labels repeated among ASCII ids look like no language to the detector.
    words = _NON_ASCII_WORD.findall(raw, max(sample.start() - 20, 0), sample.end())
    found = chardet.detect(b" ".join(dict.fromkeys(words)), include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"
    try:
        data = raw.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8") from error
    if encoding.lower().startswith("utf"):
        return data, []
    return data, [f"Read as {encoding}; if names look wrong, save the file as UTF-8."]
