"""The words that mark annotators who should not be trusted, for every kind of question."""

import numpy as np
import pandas as pd

from madjax.answers.cells import SEPARATOR


def join_flags(
    constant: np.ndarray,
    random: np.ndarray,
    contrary: np.ndarray,
    twin: np.ndarray,
    names: pd.Index,
) -> list[str]:
    """Each annotator's flags. `twin` holds places in `names`, or -1; the other arrays are bool."""
    habits = np.select([constant, contrary, random], ["constant", "contrary", "random"], "")
    copies = [f"copy of {names[other]}" if other >= 0 else "" for other in twin.tolist()]
    return [SEPARATOR.join(filter(None, own)) for own in zip(habits.tolist(), copies, strict=True)]
