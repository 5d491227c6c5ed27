"""Patterns for the names of tiers and files, such as `labels_{annotator}_*`."""

import re
import unicodedata
from collections.abc import Sequence

from madjax.errors import InputError


class Patterns:
    """`*` stands for any text, and `{field}` for some that is kept. Case and width do not count."""

    def __init__(self, flag: str, patterns: Sequence[str], fields: Sequence[str]) -> None:
        self._expressions, self._shown = [], " ".join(f"{flag}={text!r}" for text in patterns)
        for pattern in patterns:
            parts = re.split(r"(\*+|\{[^{}]*\})", plain(pattern))
            named = [part[1:-1] for part in parts[1::2] if part.startswith("{")]
            if len(set(named) & set(fields)) < len(named):
                allowed = ", ".join(f"{{{field}}}" for field in fields)
                raise InputError(f"{flag}={pattern!r}: it may hold * and, once each, {allowed}")
            parts[::2] = map(re.escape, parts[::2])
            parts[1::2] = (".*" if "*" in part else f"(?P<{part[1:-1]}>.+)" for part in parts[1::2])
            self._expressions.append(re.compile("".join(parts), re.IGNORECASE | re.DOTALL))

    def match(self, name: str) -> dict[str, str] | None:
        """The fields of the first pattern that fits. An earlier field takes as much as it can."""
        for expression in self._expressions:
            if found := expression.fullmatch(plain(name)):
                return {field: text.strip() for field, text in found.groupdict().items()}
        return None

    def __str__(self) -> str:
        return self._shown


def word_around(field: str, name: str) -> str:
    """The field with the letters that adjoin it in the name: F2 for the 2 of UI_F2."""
    pattern = rf"[a-z]*(?<!\d){re.escape(field)}(?!\d)[a-z]*"
    return min(re.findall(pattern, plain(name), re.IGNORECASE), key=len, default="").casefold()


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()
