"""Writes a new corpus folder."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from madjax.data import store
from madjax.data.tables import write_table
from madjax.data.utterances import ANNOTATIONS, UTTERANCES
from madjax.errors import InputError


def write_corpus(
    folder: Path,
    utterances: pd.DataFrame,
    annotations: pd.DataFrame,
    arrays: Mapping[str, Mapping[str, np.ndarray]],
    encoder: str,
) -> None:
    """`arrays` maps stream, then item, to [time, width]. `encoder` says what made them."""
    if (folder / UTTERANCES).exists() or (folder / ANNOTATIONS).exists():
        raise InputError(f"{folder}: already holds a corpus; name a new folder")
    for name, frames in arrays.items():
        width = next(iter(frames.values())).shape[1]
        target = store.stream_folder(folder, name)
        with store.replace_stream(target, store.Encoder(encoder, "", {}), width) as writer:
            for item, values in frames.items():
                writer.add(item, values)
    write_table(folder / ANNOTATIONS, annotations)
    # Last, so that its presence marks a whole corpus.
    write_table(folder / UTTERANCES, utterances)
