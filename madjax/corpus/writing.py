"""Writes a new corpus folder."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from madjax.corpus import store
from madjax.corpus.utterances import ANNOTATIONS, UTTERANCES
from madjax.errors import InputError
from madjax.tables import find_table, write_table


def check_new(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a new folder")
    if any(find_table(folder / name).exists() for name in (UTTERANCES, ANNOTATIONS)):
        raise InputError(f"{folder}: already holds a corpus; name a new folder")


def write_corpus(
    folder: Path,
    utterances: pd.DataFrame,
    annotations: pd.DataFrame | None,
    arrays: Mapping[str, Mapping[str, np.ndarray]],
    encoder: str,
) -> None:
    """`arrays` maps stream, then item, to [time, width]. `encoder` says what made them."""
    check_new(folder)
    for name, frames in arrays.items():
        width = next(iter(frames.values())).shape[1]
        target = store.stream_folder(folder, name)
        with store.replace_stream(target, store.Encoder(encoder, "", {}), width) as writer:
            for item, values in frames.items():
                writer.add(item, values)
    if annotations is not None:
        write_table(folder / ANNOTATIONS, annotations)
    # Last, so that its presence marks a whole corpus.
    write_table(folder / UTTERANCES, utterances)
