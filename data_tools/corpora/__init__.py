"""One importer per public corpus: a `load(source)` function that returns `Imported`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd


class Imported(NamedTuple):
    """The parts of a corpus folder."""

    utterances: pd.DataFrame  # item, speaker and optional columns
    annotations: pd.DataFrame | None  # item, annotator, labels
    arrays: Mapping[str, Mapping[str, np.ndarray]] = {}  # stream, then item
