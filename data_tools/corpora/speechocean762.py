"""speechocean762: learners reading English, scored by five experts (Zhang et al., 2021).

The source is a checkout of github.com/jimbozhang/speechocean762. The corpus refers to the audio
where it lies.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from madjax.answers.labels import join_labels
from madjax.corpus.splits import split_within_speakers
from madjax.data_tools.corpora import Imported, rating_layout
from madjax.errors import InputError
from madjax.files import read_json

ASPECTS = {"accuracy": "accuracy", "fluency": "fluency", "prosodic": "prosody"}  # theirs: ours
GRADES = {"perfect": (10, 10), "poor": (0, 4)}
AGE_BANDS = {"05-08": 8, "09-15": 15, "16-22": 22, "23up": np.inf}


def load(source: Path, ratings: bool = False) -> Imported:
    """An annotator is a position in the score lists. `group` is gender by age band."""
    utterances = pd.concat(_part(source, name) for name in ("train", "test"))
    utterances = utterances.sort_index().rename_axis("item").reset_index()
    bands = pd.cut(utterances["age"], [0, *AGE_BANDS.values()], labels=list(AGE_BANDS))
    utterances.insert(2, "group", utterances["gender"] + "_" + bands.astype(str))
    utterances.insert(3, "split", split_within_speakers(utterances["item"], utterances["speaker"]))
    scores = _scores(source, list(utterances["item"]))
    if ratings:
        return Imported(utterances, scores, layout=rating_layout(ASPECTS.values()))
    return Imported(utterances, _graded(scores))


def _part(source: Path, name: str) -> pd.DataFrame:
    folder = source / name
    audio = _pairs(folder / "wav.scp")
    speaker = _look_up(folder / "utt2spk", audio.index.to_series())
    age = pd.to_numeric(_look_up(folder / "spk2age", speaker), errors="coerce")
    if not (age > 0).all():
        raise InputError(f"{folder / 'spk2age'}: speaker {speaker[~(age > 0)].iloc[0]} has no age")
    columns = {
        "speaker": speaker,
        "official_split": name,
        "audio": [str((source / path).resolve()) for path in audio],
        "text": _look_up(folder / "text", audio.index.to_series()),
        "gender": _look_up(folder / "spk2gender", speaker),
        "age": age,
    }
    return pd.DataFrame(columns)


def _pairs(path: Path) -> pd.Series:
    """A Kaldi table: a key, white space, and the rest of the line."""
    lines = [line.split(maxsplit=1) for line in path.read_text("utf-8").splitlines()]
    return pd.Series({line[0]: "".join(line[1:]).strip() for line in lines if line}, dtype=str)


def _look_up(path: Path, keys: pd.Series) -> pd.Series:
    found = keys.map(_pairs(path))
    if found.isna().any():
        raise InputError(f"{path}: has no line for {keys[found.isna()].iloc[0]}")
    return found


def _scores(source: Path, items: list[str]) -> pd.DataFrame:
    path = source / "resource" / "scores-detail.json"
    detail = read_json(path)
    rows = []
    for item in items:
        try:
            experts = zip(*(detail[item][aspect] for aspect in ASPECTS), strict=True)
            rows += [(item, f"e{n}", *map(float, scores)) for n, scores in enumerate(experts, 1)]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: {item} lacks each expert's three scores") from error
    return pd.DataFrame(rows, columns=["item", "annotator", *ASPECTS.values()]).convert_dtypes()


def _graded(scores: pd.DataFrame) -> pd.DataFrame:
    chosen = {
        f"{aspect}_{grade}": scores[aspect].between(*ends).to_numpy(bool)
        for aspect in ASPECTS.values()
        for grade, ends in GRADES.items()
    }
    labels = join_labels(np.column_stack(list(chosen.values())), list(chosen))
    return scores[["item", "annotator"]].assign(labels=labels)
