"""Reads a number as people type it, with a decimal point or a decimal comma."""

import math
import re
import unicodedata

NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d+)(?:[eE][+-]?\d{1,2})?"


def as_number(text: str) -> float:
    """NaN for any other text, and for 1,500, which may be 1.5 or 1500."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    return float(text) if re.fullmatch(NUMBER, text) else math.nan
