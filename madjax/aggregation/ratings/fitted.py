"""Every method for ratings by name: coded votes in, estimates out."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np

from madjax.aggregation.em import Stopping
from madjax.aggregation.ratings import plain
from madjax.aggregation.ratings.auto import Modelled, fit_auto
from madjax.aggregation.ratings.informed import with_guesses
from madjax.aggregation.ratings.panel import Panel, gather_panel
from madjax.aggregation.ratings.plain import Estimates
from madjax.aggregation.ratings.twins import find_twins, merge_twins
from madjax.answers.gold import Gold
from madjax.answers.votes import Votes
from madjax.errors import InputError

RATING_METHODS = ("auto", "mean", "median")


@dataclass(frozen=True)
class FittedRatings:
    """Each part is computed when first asked for."""

    votes: Votes
    num_items: int
    method: str
    gold: Gold | None = None
    stopping: Stopping | None = None
    guesses: np.ndarray | None = None  # [N] from the items' features

    def __post_init__(self) -> None:
        if self.method not in RATING_METHODS:
            raise InputError(
                f"the method {self.method!r} is for classes; auto takes every kind of question"
            )

    @cached_property
    def panel(self) -> Panel:
        return gather_panel(self.votes.item, self.votes.annotator, self.votes.chosen[:, 0])

    @cached_property
    def twins(self) -> np.ndarray:
        return find_twins(self.panel)

    @cached_property
    def independent(self) -> tuple[Panel, np.ndarray]:
        """The panel that the model sees, and each rater's place in it."""
        return merge_twins(self.panel, self.twins)

    @cached_property
    def modelled(self) -> Modelled:
        """The model of the raters, which describes them whatever the method."""
        panel, place = self.independent
        gold = len(panel.raters)  # as one more rater
        if self.gold and (voted := np.isin(self.gold.item, panel.items)).any():
            known = np.searchsorted(panel.items, self.gold.item[voted])
            rows = np.searchsorted(panel.item, known, side="right")
            panel = gather_panel(
                np.insert(panel.item, rows, known),
                np.insert(panel.rater, rows, gold),
                np.insert(panel.value, rows, self.gold.chosen[voted, 0]),
            )
        found = fit_auto(panel, len(panel.raters) > gold, self.stopping)
        raters = jax.tree.map(lambda values: values[place], found.raters)
        return found._replace(others=found.others[panel.rater < gold], raters=raters)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The lowest and highest rating given."""
        values = np.append(self.votes.chosen, self.gold.chosen if self.gold else [])
        return values.min(), values.max()

    @cached_property
    def estimates(self) -> Estimates:
        """For every item: NaN without a vote or a guess, and exact where there is gold."""
        arrays = np.full((3, self.num_items), np.nan)
        if not len(self.votes.item):
            return Estimates(arrays[0], arrays[1], arrays[2], 1)
        if self.method == "auto":
            found = self.modelled.estimates
        else:
            found = (plain.mean if self.method == "mean" else plain.median)(
                self.panel.item, self.panel.value
            )
        arrays[:, self.panel.items] = found.value.clip(*self.ends), found.variance, found.shared
        if self.guesses is not None:
            wide = found._replace(value=arrays[0], variance=arrays[1], shared=arrays[2])
            informed = with_guesses(wide, self.guesses)
            arrays[:] = informed.value.clip(*self.ends), informed.variance, informed.shared
        if self.gold:
            arrays[0, self.gold.item], arrays[1:, self.gold.item] = self.gold.chosen[:, 0], 0
        return Estimates(arrays[0], arrays[1], arrays[2], found.freedom)
