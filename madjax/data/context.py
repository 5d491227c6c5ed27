"""Where each utterance stands in its conversation."""

import numpy as np
import pandas as pd

from madjax.data.utterances import UTTERANCES, parse_seconds


def neighbours(utterances: pd.DataFrame) -> np.ndarray:
    """The positions [N, 2] of the utterances just before and after each; its own where none is.

    A conversation is ordered by `start`, and then by id, with numbers in ids read as numbers.
    """
    table = utterances.reindex(columns=["conversation", "start", "item"], fill_value="")
    found = np.tile(np.arange(len(table))[:, None], 2)
    if (table["conversation"] == "").all():
        return found
    starts = [
        parse_seconds(text, f"{UTTERANCES}, row {row}: start")
        for row, text in table["start"].items()
    ]
    table = table.assign(
        start=np.array(starts, float),
        counted=table["item"].str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True),
    )
    table = table.reset_index(drop=True).sort_values(["conversation", "start", "counted", "item"])
    order, conversation = table.index.to_numpy(), table["conversation"].to_numpy()
    joined = (conversation[:-1] == conversation[1:]) & (conversation[1:] != "")
    before, after = order[:-1][joined], order[1:][joined]
    found[after, 0], found[before, 1] = before, after
    return found
