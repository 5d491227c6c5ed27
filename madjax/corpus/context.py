"""Where each utterance stands in its conversation."""

import logging
import math
import re
from itertools import pairwise

import numpy as np
import pandas as pd

from madjax.corpus.utterances import UTTERANCES, parse_seconds
from madjax.types import Context

log = logging.getLogger(__name__)

_REACH = 3
_LONGEST_STEP = 3  # from one id to the next, since some utterances may have been left out
_NUMBER = re.compile(r"\d+")


def context_of(utterances: pd.DataFrame) -> Context:
    """The index of `utterances` is their row number."""
    table = _in_order(utterances)
    order, talks = table["index"].to_numpy(), table.groupby("conversation", sort=False)
    before, after = (talks.cumcount(ascending).to_numpy() for ascending in (True, False))
    steps = np.arange(-_REACH, _REACH + 1).clip(-before[:, None], after[:, None])
    nearby = np.tile(np.arange(len(utterances))[:, None], 2 * _REACH + 1)
    nearby[order] = order[np.arange(len(order))[:, None] + steps]
    progress = np.full(len(utterances), 0.5, np.float32)
    progress[order] = (before + 0.5) / (before + after + 1)
    return Context(nearby, progress)


def _in_order(utterances: pd.DataFrame) -> pd.DataFrame:
    """By `start`. Where that cannot tell: by ids that count up, else by rows that are listed
    conversation by conversation. A conversation with no evident order is left out.
    """
    table = utterances.reindex(columns=["conversation", "start", "item"], fill_value="")
    starts = [
        parse_seconds(text, f"{UTTERANCES}, row {row}: start")
        for row, text in table["start"].items()
    ]
    table = table.assign(start=np.array(starts, float), index=np.arange(len(table)))
    table = table[table["conversation"] != ""].rename_axis("row").sort_index(kind="stable")
    counted = table["item"].str.replace(_NUMBER, lambda digits: digits[0].zfill(20), regex=True)
    by_id = table.assign(counted=counted).sort_values(["conversation", "start", "counted", "item"])
    tied = by_id.duplicated(["conversation", "start"])
    # Two people may well start at once, which leaves the rest of the order as it is.
    open_talks = tied.groupby(by_id["conversation"]).transform("mean").to_numpy() >= 0.25
    pairs = [
        pair
        for pair, on in zip(pairwise(by_id["item"]), (tied & open_talks)[1:], strict=True)
        if on
    ]
    steps = [step for step in (_step(*pair) for pair in pairs) if step]
    unit = math.gcd(*steps)
    if 2 * sum(step <= _LONGEST_STEP * unit for step in steps) >= len(pairs):
        return by_id

    numbered = 2 * len(steps) >= len(pairs)
    talks = by_id.sort_values("counted")["conversation"]
    if numbered and talks.nunique() > 1 and _grouped(talks):  # As in talk3-0005731, with a time.
        return by_id

    grouped = _grouped(table["conversation"])
    by_row = table.sort_values(["conversation", "start", "row"])
    ids = by_row.groupby("conversation")["item"]
    # Rows sorted by ids that are not even numbers show no order either.
    if grouped and (numbered or not ids.is_monotonic_increasing.all()):
        log.info("With no start times, conversations are taken in the order of their rows.")
        return by_row
    log.warning(
        "Neither ids nor rows show the order of the conversations, so their utterances stand "
        "alone; a column 'start' would give them context."
    )
    return by_id[~open_talks]


def _grouped(talks: pd.Series) -> bool:
    return bool((talks != talks.shift()).sum() == talks.nunique())


def _step(first: str, second: str) -> int:
    """How far an id counts up from another that differs in its numbers alone; else 0."""
    if _NUMBER.sub("0", first) != _NUMBER.sub("0", second):
        return 0
    numbers = zip(_NUMBER.findall(first), _NUMBER.findall(second), strict=True)
    return next((abs(int(b[-18:]) - int(a[-18:])) for a, b in numbers if a != b), 0)
