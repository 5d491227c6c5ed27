"""Fits users' names into the room that a figure or a page has."""

import unicodedata


def text_width(text: str) -> int:
    """In Latin letters."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def shorten(name: object, width: int = 28) -> str:
    """A long name loses its middle, since names often share a start or an end."""
    text = " ".join(str(name).split())
    if text_width(text) <= width:
        return text
    half = len(text) * (width - 1) // (2 * text_width(text))
    return f"{text[:half]}…{text[-half:]}"
