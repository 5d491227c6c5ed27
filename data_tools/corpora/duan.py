"""The votes of Duan, Oyama, Sato and Kurihara on the 78 sentences of a Japanese story.

The source is a checkout of github.com/duanbb/Emotion-Interoperability. It has neither the
sentences nor who speaks them, so the corpus serves aggregation only.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from madjax.answers.labels import join_labels
from madjax.data_tools.corpora import Imported
from madjax.errors import InputError

# In the order of each sentence's columns. One more column follows, for neutral.
AFFECTS = {
    "yorokobi": "happiness",
    "suki": "fondness",
    "yasu": "relief",
    "ikari": "anger",
    "aware": "sadness",
    "kowa": "fear",
    "haji": "shame",
    "iya": "disgust",
    "takaburi": "excitement",
    "odoroki": "surprise",
}
_WORDS = (*AFFECTS, "mu")
_FILE_NAME = re.compile(r"Apple_Naka_(\d+)_(\d+)_30workers\.csv")
_WORKER_COLUMN = 2


def load(source: Path) -> Imported:
    """Neutral is no class: a worker who ticked only that chose no label."""
    parts = [
        _read_votes(path, range(int(found[1]), int(found[2]) + 1))
        for path in sorted([*source.glob("*.csv"), *source.glob("Input/*.csv")])
        if (found := _FILE_NAME.fullmatch(path.name))
    ]
    if not parts:
        raise InputError(f"{source}: no files like Input/Apple_Naka_1_25_30workers.csv")
    annotations = pd.concat(parts).sort_values(["item", "annotator"], ignore_index=True)
    utterances = pd.DataFrame({"item": annotations["item"].unique(), "speaker": "unknown"})
    return Imported(utterances, annotations)


def _read_votes(path: Path, sentences: range) -> pd.DataFrame:
    try:
        rows = pd.read_csv(path, dtype=str, na_filter=False, encoding="cp932").to_numpy(str)
    except ValueError as error:
        raise InputError(f"{path}: not a table in cp932: {error}") from error
    words = np.tile(_WORDS, len(sentences))
    cells = rows[:, _WORKER_COLUMN + 1 :]
    if cells.shape[1] != len(words):
        raise InputError(
            f"{path}: {len(sentences)} sentences need {len(words)} columns of answers, and it has "
            f"{cells.shape[1]}"
        )
    for row, column in np.argwhere((cells != "") & (cells != words))[:1]:
        raise InputError(
            f"{path}, row {row + 2}: '{cells[row, column]}' stands in a column for "
            f"'{words[column]}'"
        )
    ticked = (cells != "").reshape(-1, len(_WORDS))[:, : len(AFFECTS)]
    return pd.DataFrame(
        {
            "item": [f"s{number:02}" for number in sentences] * len(rows),
            "annotator": np.repeat(rows[:, _WORKER_COLUMN], len(sentences)),
            "labels": join_labels(ticked, list(AFFECTS.values())),
        }
    )
