"""Prints the tables of docs/aggregation-results.md. Needs the extra [peers].

python -m benchmarks.aggregation DATA
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import aggregation_gold as gold
from madjax.answers.layouts import read_votes
from madjax.experiments import affects_measure as measure

_MANY_VOTES = ("duan_apple", "duan_apple_ekman", "ct_openrel_cf")
_ORDERS = 20


def main() -> None:
    parts = {
        "pooling": gold.pooling,
        "single": gold.single_label,
        "peers": gold.slow_peers,
        "sparse": gold.little_overlap,
        "multi": gold.multi_label,
        "annotators": gold.annotators,
        "replay": gold.replay,
        "shares": shares,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds votes/")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    flags = parser.parse_args()
    for name in flags.only:
        print(f"## {str(parts[name].__doc__).splitlines()[0]}\n")
        for table in parts[name](flags.data / "votes"):
            print(_markdown(table), flush=True)


def shares(folder: Path) -> list[pd.DataFrame]:
    """Cosines of shares with the votes after an item's first six, where those tick any."""
    entries = [("auto", 3), *(("vote", size) for size in (3, 5, 6))]
    rows = {}
    for name in _MANY_VOTES:
        table = read_votes(folder / name / "annotations.csv")
        votes, num_items, draws = table.votes, len(table.items), []
        for seed in range(_ORDERS):
            place = measure.places(votes, seed, fresh_order=True)
            unseen = measure.scores(measure.select(votes, place >= 6), num_items, "vote")
            estimates = (
                measure.scores(measure.select(votes, place < size), num_items, method)
                for method, size in entries
            )
            draws.append([measure.cosines(e, unseen)[unseen.any(1)].mean() for e in estimates])
        rows[name] = np.mean(draws, 0)
    return [pd.DataFrame(rows, [f"{method} from {size}" for method, size in entries]).T]


def _markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1)]
    for name, *values in table.itertuples():
        rows.append([name, *("" if np.isnan(value) else f"{value:.3f}" for value in values)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    main()
