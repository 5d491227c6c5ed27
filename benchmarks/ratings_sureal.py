"""sureal's model of raters' bias and inconsistency (ITU-T P.910), by its faster solver.

As a script it is what `aggregate` is timed against. Arguments: RATINGS.csv FOLDER.
"""

import contextlib
import io
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sureal.subjective_model import SubjectMLEModelProjectionSolver


def sureal_ratings(frame: pd.DataFrame) -> pd.DataFrame:
    """By item, as `aggregate` gives them. The table is handed over whole: its reader loops."""
    (item, items), (rater, raters) = (pd.factorize(frame[key]) for key in ("item", "annotator"))
    table = np.full((len(items), len(raters), 1), np.nan)
    table[item, rater, 0] = frame["labels"]
    reader = SimpleNamespace(opinion_score_3darray=table)
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        found = SubjectMLEModelProjectionSolver._run_modeling(reader)
    value, margin = np.array(found["quality_scores"]), np.array(found["quality_scores_ci95"][0])
    ends = {"labels_low": value - margin, "labels_high": value + margin}
    return pd.DataFrame({"labels": value} | ends, items.rename("item"))


if __name__ == "__main__":
    ratings, out = map(Path, sys.argv[1:])
    sureal_ratings(pd.read_csv(ratings)).to_csv(out / "ratings.csv")
