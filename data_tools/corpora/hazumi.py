"""Hazumi: Japanese conversations with an agent, rated by five people (Komatani and Okada, 2021).

The source is a checkout of a release such as github.com/ouktlab/Hazumi1902. It holds features and
no recordings.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from madjax.answers.labels import join_labels
from madjax.corpus.splits import split_within_speakers
from madjax.data_tools.corpora import Imported, rating_layout
from madjax.errors import InputError

RATERS, SCALES = 5, ("TS", "TC")
# A class is a range of one scale, from 1 to 7: TS is sentiment, TC the wish to continue the topic.
CLASSES = {
    "sentiment_high": ("TS", 6, 7),
    "sentiment_top": ("TS", 7, 7),
    "sentiment_low": ("TS", 1, 2),
    "continue_top": ("TC", 7, 7),
    "continue_low": ("TC", 1, 2),
    "continue_bottom": ("TC", 1, 1),
}
_SPEECH_FIRST, _SPEECH_LAST = "pcm_RMSenergy_sma_max", "F0_sma_de_kurtosis"
_VIDEO_FIRST = "17_acceleration_max"


def load(source: Path, ratings: bool = False) -> Imported:
    """Rater n of both scales is taken for one annotator."""
    paths = sorted(source.glob("dumpfiles/*.csv")) or sorted(source.glob("*.csv"))
    if not paths:
        raise InputError(f"{source}: no files like dumpfiles/1902F2001.csv")
    tables = {path.stem: _read(path) for path in paths}
    for path in paths:
        if not tables[path.stem].columns.equals(tables[paths[0].stem].columns):
            raise InputError(f"{path}: has other columns than {paths[0].name}")
    rows = pd.concat(tables)
    items = pd.Series([f"{speaker}-{row}" for speaker, row in rows.index])
    speakers = pd.Series(rows.index.get_level_values(0))
    utterances = pd.DataFrame({"item": items, "speaker": speakers, "conversation": speakers})
    utterances["split"] = split_within_speakers(items, speakers)

    annotations = []
    for rater in range(1, RATERS + 1):
        answers = {scale: rows[f"{scale}{rater}"].to_numpy(int) for scale in SCALES}
        if not ratings:
            chosen = [np.isin(answers[scale], range(a, b + 1)) for scale, a, b in CLASSES.values()]
            answers = {"labels": join_labels(np.column_stack(chosen), list(CLASSES))}
        annotations.append(pd.DataFrame({"item": items, "annotator": f"r{rater}", **answers}))

    # By name, since releases differ in their words.
    first_word = rows.columns[rows.columns.str.startswith("word#")][0]
    streams = {
        "speech": rows.loc[:, _SPEECH_FIRST:_SPEECH_LAST],
        "text": rows.loc[:, first_word:_VIDEO_FIRST].iloc[:, :-1],
        "video": rows.loc[:, _VIDEO_FIRST:],
    }
    arrays = {
        name: dict(zip(items, columns.to_numpy(float)[:, None], strict=True))
        for name, columns in streams.items()
    }
    layout = rating_layout(SCALES) if ratings else {}
    return Imported(utterances, pd.concat(annotations).sort_index(kind="stable"), arrays, layout)


def _read(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, dtype=float)
    except ValueError as error:
        raise InputError(f"{path}: is not a table of numbers: {error}") from error
    ratings = [f"{scale}{rater + 1}" for scale in SCALES for rater in range(RATERS)]
    for name in (*ratings, _SPEECH_FIRST, _SPEECH_LAST, "word#", _VIDEO_FIRST):
        if not table.columns.str.startswith(name).any():
            raise InputError(f"{path}: has no column {name!r}")
    for row, column in np.argwhere(~table[ratings].isin(range(1, 8)))[:1]:
        raise InputError(f"{path}, row {row + 2}: {ratings[column]} is not a rating from 1 to 7")
    return table
