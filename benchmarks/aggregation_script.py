"""The crowd-kit script that `aggregate` is timed against. Arguments: VOTES.csv FOLDER."""

import sys
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene

if __name__ == "__main__":
    votes, out = map(Path, sys.argv[1:])
    model = DawidSkene().fit(pd.read_csv(votes, header=0, names=["task", "worker", "label"]))
    pd.DataFrame(model.labels_).to_csv(out / "labels.csv")
    pd.DataFrame(model.probas_).to_csv(out / "probabilities.csv")
