"""Reads a number as people type it, with a decimal point or a decimal comma."""

import math
import re
import unicodedata

NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d+)(?:[eE][+-]?\d{1,2})?"
_EITHER_COMMA = r"[+-]?[1-9]\d{0,2},\d{3}"


def as_number(text: str) -> float:
    """NaN for any other text, and for 1,500, which may be 1.5 or 1500."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(_EITHER_COMMA, text):
        text = text.replace(",", ".")
    return float(text) if re.fullmatch(NUMBER, text) else math.nan


def why_no_number(text: str) -> str:
    either = re.fullmatch(_EITHER_COMMA, text)
    return "may have a decimal comma or a thousands comma" if either else "is no number"
