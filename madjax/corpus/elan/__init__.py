"""Files of tiers: ELAN's .eaf, and Praat's TextGrid."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from madjax.corpus.elan.textgrid import textgrid_files
from madjax.corpus.elan.writing import elan_files

_WRITERS = {"elan": elan_files, "textgrid": textgrid_files}


def tier_files(
    formats: Iterable[str],
    corpus: Path,
    utterances: pd.DataFrame,
    out: Path,
    labels: pd.Series | None = None,
    ratings: pd.DataFrame | None = None,
) -> dict[Path, bytes]:
    """Their contents, for a folder in `out` named after each format."""
    return {
        path: content
        for name in formats
        for path, content in _WRITERS[name](corpus, utterances, out / name, labels, ratings).items()
    }
