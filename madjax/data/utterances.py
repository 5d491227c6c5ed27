"""Reads a corpus folder's `utterances.csv`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from madjax.data.tables import read_table
from madjax.errors import InputError

UTTERANCES, ANNOTATIONS = "utterances.csv", "annotations.csv"


def read_utterances(corpus: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """One row per item, indexed by row number. Every `required` column is there and filled."""
    path = corpus / UTTERANCES
    table = read_table(path, ["item", *required])
    if table.empty:
        raise InputError(f"{path}: there are no utterances")
    for column in ("item", *required):
        if (empty := table[column] == "").any():
            raise InputError(f"{path}, row {empty.idxmax()}: {column} is empty")
    for row, item in table["item"][table["item"].duplicated()].items():
        raise InputError(f"{path}, row {row}: item {item!r} is listed twice")
    return table
