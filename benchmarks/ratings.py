"""Scores the aggregation of ratings against gold and against other raters. Needs [peers].

python -m benchmarks.ratings DATA
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import timing
from benchmarks.ratings_sureal import sureal_ratings
from madjax.aggregation import aggregate
from madjax.data_tools.corpora import hazumi

_GOLD_ITEMS, _GOLD_DRAWS = 30, 20


def ours(method: str, frame: pd.DataFrame, gold: pd.Series | None = None) -> pd.DataFrame:
    found = aggregate(frame, method, kind="rating", gold=gold).ratings
    assert found is not None
    return found


_METHODS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    **{f"`{name}`": partial(ours, name) for name in ("auto", "mean", "median")},
    "sureal": sureal_ratings,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    against_gold(data / "ratings")
    against_other_raters(data)


def against_gold(folder: Path) -> None:
    title = f"`auto` with {_GOLD_ITEMS} gold items"
    timing.print_header("RMSE against gold (intervals that hold it)", *_METHODS, title)
    for name in ("movie_reviews", "emotion"):
        frame = pd.read_csv(folder / name / "annotations.csv")
        gold = pd.read_csv(folder / name / "gold.csv", index_col="item")["labels"]
        scores = [score(method(frame), gold) for method in _METHODS.values()]
        known = (gold.sample(_GOLD_ITEMS, random_state=draw) for draw in range(_GOLD_DRAWS))
        helped = [score(ours("auto", frame, some), gold.drop(some.index)) for some in known]
        timing.print_row(f"`{name}`", *map(_cell, [*scores, np.mean(helped, 0)]))
    print()


def against_other_raters(data: Path) -> None:
    """Each item keeps a few ratings, drawn at random, and is scored on the mean of its others."""
    video = pd.read_csv(data / "ratings" / "video_quality" / "annotations.csv")
    speech = pd.read_csv(data / "speechocean762" / "scores.csv")
    talk = hazumi.load(data / "upstream" / "hazumi1902", ratings=True).annotations
    assert talk is not None
    cases = [("`video_quality`", video, kept, 100) for kept in (4, 8)]
    for name, table in (("speechocean762", speech), ("Hazumi1902", talk)):
        for scale in table.columns[2:]:
            frame = table[["item", "annotator"]].assign(labels=table[scale].astype(float))
            cases += [(f"{name}, {scale}", frame.reset_index(drop=True), 2, 2)]

    timing.print_header("RMSE against the other raters (intervals)", "Ratings kept", *_METHODS)
    for name, frame, kept, draws in cases:
        scores = []
        for draw in range(draws):
            given = frame.sample(frac=1, random_state=draw).groupby("item").head(kept)
            rest = frame.drop(given.index).groupby("item")["labels"]
            # The others' mean has an error of its own, which an interval must be widened by.
            margin = 1.96 * np.sqrt(rest.var().mean() / rest.size())
            scores.append([score(of(given), rest.mean(), margin) for of in _METHODS.values()])
        timing.print_row(name, kept, *map(_cell, np.mean(scores, 0)))
    print()


def score(found: pd.DataFrame, truth: pd.Series, margin: np.ndarray | float = 0) -> np.ndarray:
    """The root mean squared error, and the share of intervals that hold the truth."""
    value, low, high = found.loc[truth.index].to_numpy(float).T
    error = truth.to_numpy() - value
    reach = np.hypot(np.where(error > 0, high - value, value - low), margin)
    return np.array([np.sqrt(np.mean(error**2)), np.mean(abs(error) <= reach)])


def _cell(scores: np.ndarray) -> str:
    return f"{scores[0]:.{2 if scores[0] > 10 else 3}f} ({scores[1]:.0%})"


if __name__ == "__main__":
    main()
