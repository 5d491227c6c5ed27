"""Keeps a spreadsheet from running text as a formula, by an apostrophe that reading takes off."""

import pyarrow as pa
import pyarrow.compute as pc

_OPENING = "'*[=+\\-@\uff1d\uff0b\uff0d\uff20]"
# Numbers, and words such as the video id -abc or the handle @ann: neither can call a function.
_NUMBER = r"[+\-](\d*\.?\d+([eE][+\-]?\d+)?)?"
_WORD = r"[+\-@][\pN./\-]*[\pL_][\pL\pN_./\-]*"


def escape(cells: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(cells, f"^{_OPENING}")
    if not pc.any(risky).as_py():
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, f"^({_NUMBER}|{_WORD})$"))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescape(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_OPENING})", r"\1")
