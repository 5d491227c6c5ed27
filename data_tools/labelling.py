"""Lets `predict` take recordings: finds their speech, and encodes it as the run's corpus was."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from madjax.corpus.elan import tier_files
from madjax.corpus.utterances import UTTERANCES, read_utterances
from madjax.data_tools.extract import encode, needing_media
from madjax.data_tools.folders import files_in, is_recording
from madjax.errors import InputError
from madjax.files import write_results
from madjax.runs.model_file import read_model
from madjax.runs.predictions import Predictions
from madjax.tables import find_table, write_table


def holds_recordings(source: Path) -> bool:
    return source.is_file() or (source.is_dir() and not find_table(source / UTTERANCES).exists())


def corpus_of(source: Path, run: Path, out: Path, pause: float, formats: list[str]) -> Path:
    """Makes OUT/encoded from a recording, a folder of them, or a table of participants."""
    corpus, table = out / "encoded", source
    if source.is_dir():
        table = find_table(source / "conversations.csv")
    listed = table.is_file() and not is_recording(table)
    recordings = {} if listed else _named_recordings(source)
    for stream, encoder in read_model(run).encoders.items():
        if not encoder.weights:
            raise InputError(
                f"{run}: learned stream {stream!r} from {encoder}, which madjax cannot make from "
                "recordings; give a corpus that holds it"
            )
    with needing_media():
        from madjax.data_tools.conversations.recordings import cut_each, cut_recordings

    if listed:
        utterances = cut_recordings(table, corpus, pause)
    else:
        utterances = cut_each(recordings, source, corpus, pause)
    tier_files(formats, corpus, utterances, out)  # If they are refused, then before the long part.
    write_results(corpus, "predict", {UTTERANCES: partial(write_table, table=utterances)})
    encode(corpus, read_utterances(corpus), "*", run, {})
    return corpus


def with_times(predictions: Predictions, utterances: pd.DataFrame) -> Predictions:
    """Each row says where and when it was spoken."""
    places = utterances.filter(["item", "conversation", "speaker", "start", "end"])
    index = pd.MultiIndex.from_frame(places)
    tables = {name: table for name, table in vars(predictions).items() if table is not None}
    return replace(predictions, **{name: table.set_axis(index) for name, table in tables.items()})


def _named_recordings(source: Path) -> dict[str, Path]:
    """By their path in the folder, with the suffix only where it tells two apart."""
    if source.is_file():
        return {source.stem: source}
    paths = [path.relative_to(source) for path in files_in(source) if is_recording(path)]
    if not paths:
        raise InputError(f"{source}: holds neither a corpus's {UTTERANCES} nor recordings")
    uses = Counter(str(path.with_suffix("")).casefold() for path in paths)
    names = (p if uses[str(p.with_suffix("")).casefold()] > 1 else p.with_suffix("") for p in paths)
    return {name.as_posix(): source / path for name, path in zip(names, paths, strict=True)}
