"""Reads a column per class, ticked with 1 and 0 or the other marks that people and tools use."""

import numpy as np
import pandas as pd

from madjax.answers.spellings import label_key
from madjax.errors import InputError, at

# Excel saves TRUE and FALSE in its own language.
_TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "falsch", "faux", "falso", "onwaar")
_YES = {"1", *_TRUE, "yes", "y", "on", *"\u2713\u2714\u25cb\u25ef\u3007\u25cf"}
_NO = {"0", *_FALSE, "no", "n", "off", "\N{MULTIPLICATION SIGN}"}
_CROSS = "x"  # a tick where it is the only mark, and otherwise as likely a no


def read_ticks(cells: pd.DataFrame, source: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """[rows, K] chosen; [rows] skipped, as wholly empty in a table that writes its noes; notes."""
    coded = {name: pd.factorize(column) for name, column in cells.items()}
    marks = {name: [label_key(text) for text in texts] for name, (_, texts) in coded.items()}
    used = {mark for column in marks.values() for mark in column}
    chosen = np.zeros(cells.shape, bool)
    for position, (name, (codes, texts)) in enumerate(coded.items()):
        yes = {_CROSS} if used <= {_CROSS, ""} else (_YES | {label_key(name)}) - _NO
        for code, mark in enumerate(marks[name]):
            if mark and mark not in yes and mark not in _NO:
                raise InputError(
                    f"{at(source, cells.index[codes == code][0])}: {name} is {texts[code]!r}, "
                    "not 1 or 0; ratings on a scale need a --rule, and a gap needs --skip"
                )
        chosen[:, position] = np.array([mark in yes for mark in marks[name]], bool)[codes]
    gaps = (cells == "").to_numpy() & bool(used & _NO)
    skipped = gaps.all(axis=1)
    count = gaps[~skipped].sum()
    return chosen, skipped, [f"Empty cells among 1 and 0, taken as 0: {count:,}."] if count else []
