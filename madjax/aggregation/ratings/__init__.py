"""From several raters' ratings of each item to one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from madjax.aggregation.em import Stopping
from madjax.answers.gold import Gold
from madjax.answers.votes import Votes, VoteTable
from madjax.errors import InputError, some_of

RATING_METHODS = ("auto", "mean", "median")


def rating_targets(votes: Votes, num_items: int, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Each item's rating [N] and its variance about the truth [N]; NaN without a vote."""
    if method not in RATING_METHODS:
        raise InputError(f"the method {method!r} is for classes; choose {some_of(RATING_METHODS)}")
    by_item = pd.Series(votes.chosen[:, 0], dtype=float).groupby(votes.item)
    middle = by_item.median() if method == "median" else by_item.mean()
    variance = np.nan_to_num(by_item.var().mean()) / by_item.size()
    return middle.reindex(range(num_items)).to_numpy(), variance.reindex(
        range(num_items)
    ).to_numpy()


def aggregate_ratings(
    table: VoteTable, method: str, gold: Gold | None, stopping: Stopping | None
) -> "RatingResult":
    return RatingResult(table, *rating_targets(table.votes, len(table.items), method))


@dataclass(frozen=True)
class RatingResult:
    table: VoteTable
    estimate: np.ndarray
    variance: np.ndarray
    converged: bool = True
    shares: pd.DataFrame | None = None

    @cached_property
    def ratings(self) -> pd.DataFrame:
        name, half = self.table.question.name, 1.96 * np.sqrt(self.variance)
        ends = {f"{name}_low": self.estimate - half, f"{name}_high": self.estimate + half}
        return pd.DataFrame({name: self.estimate} | ends, self.table.items.rename("item"))

    @property
    def annotators(self) -> pd.DataFrame:
        names = self.table.annotators.rename("annotator")
        votes = np.bincount(self.table.votes.annotator, minlength=len(names))
        return pd.DataFrame({"votes": votes}, names)

    @property
    def agreement(self) -> pd.DataFrame:
        return pd.DataFrame(index=pd.Index([self.table.question.name], name="class"))

    @property
    def review(self) -> pd.DataFrame:
        table = pd.DataFrame({"worth": self.variance}, self.table.items.rename("item"))
        return table.sort_values("worth", ascending=False)

    @property
    def account(self) -> tuple[str, ...]:
        return self.table.account
