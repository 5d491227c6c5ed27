"""Where each utterance stands in its conversation."""

import numpy as np
import pandas as pd

from madjax.corpus.utterances import UTTERANCES, parse_seconds
from madjax.types import Context

_REACH = 3


def context_of(utterances: pd.DataFrame) -> Context:
    """A conversation is ordered by `start`, and then by id, with numbers in ids read as numbers."""
    table = utterances.reindex(columns=["conversation", "start", "item"], fill_value="")
    starts = [
        parse_seconds(text, f"{UTTERANCES}, row {row}: start")
        for row, text in table["start"].items()
    ]
    table = table.assign(start=np.array(starts, float), index=np.arange(len(table)))
    table = table[table["conversation"] != ""]
    counted = table["item"].str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True)
    table = table.assign(counted=counted).sort_values(["conversation", "start", "counted", "item"])

    order, talks = table["index"].to_numpy(), table.groupby("conversation", sort=False)
    before, after = (talks.cumcount(ascending).to_numpy() for ascending in (True, False))
    steps = np.arange(-_REACH, _REACH + 1).clip(-before[:, None], after[:, None])
    nearby = np.tile(np.arange(len(utterances))[:, None], 2 * _REACH + 1)
    nearby[order] = order[np.arange(len(order))[:, None] + steps]
    progress = np.full(len(utterances), 0.5, np.float32)
    progress[order] = (before + 0.5) / (before + after + 1)
    return Context(nearby, progress)
