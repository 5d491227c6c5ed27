"""One importer per public corpus: a `load(source)` function that returns `Imported`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.questions import RATING


class Imported(NamedTuple):
    """The parts of a corpus folder."""

    utterances: pd.DataFrame  # item, speaker and optional columns
    annotations: pd.DataFrame | None  # item, annotator, and labels or the layout's columns
    arrays: Mapping[str, Mapping[str, np.ndarray]] = {}  # stream, then item
    layout: Mapping[str, str | Sequence[str]] = {}  # the keys of layout.toml


def rating_layout(columns: Iterable[str]) -> dict[str, str | Sequence[str]]:
    return {"labels": ",".join(columns), "kind": RATING}
