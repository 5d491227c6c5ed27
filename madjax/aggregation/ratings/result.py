"""An aggregator's result on one rating question, as pandas objects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from madjax.aggregation import summary
from madjax.aggregation.diagnostics import Z, ratio
from madjax.aggregation.flags import join_flags
from madjax.aggregation.outcome import rank_items, tell_outcome
from madjax.aggregation.ratings import agreement
from madjax.aggregation.ratings.fitted import FittedRatings
from madjax.aggregation.ratings.steps import expected_shares, nearest_step, step_counts
from madjax.answers.ratings import MOST_STEPS, parse_numbers
from madjax.answers.votes import VoteTable

_ENDS = np.array([[0], [-1], [1]])  # a value, and the ends of its interval


@dataclass(frozen=True)
class RatingResult:
    """Each table is computed when first asked for."""

    table: VoteTable
    fitted: FittedRatings

    @property
    def converged(self) -> bool:
        return self.fitted.method != "auto" or self.fitted.modelled.converged

    @cached_property
    def steps(self) -> pd.Series | None:
        """Each step's value, rising, by its name. A slider has none."""
        if classes := self.table.question.classes:
            values = parse_numbers(pd.Series(classes), self.table.question.name, classes)
            return pd.Series(values, list(classes)).sort_values()
        used = np.sort(pd.unique(self.table.votes.chosen[:, 0]))
        recur = 2 * len(used) <= len(self.table.votes.item)
        if len(used) > MOST_STEPS or ((used % 1).any() and not recur):
            return None
        return pd.Series(used, [np.format_float_positional(v + 0, trim="-") for v in used], float)

    @cached_property
    def ratings(self) -> pd.DataFrame:
        """By item: the estimate, and the ends of its 95% interval."""
        found, name = self.fitted.estimates, self.table.question.name
        known = [*self.fitted.ends, *([] if self.steps is None else self.steps)]
        values = found.value + found.margin() * _ENDS
        columns = _with_ends(name, *values.clip(min(known), max(known)).astype(np.float32))
        return pd.DataFrame(columns, self._items)

    @cached_property
    def shares(self) -> pd.DataFrame | None:
        """By item and step: the expected share of all raters who would choose it."""
        if self.steps is None:
            return None
        votes, steps = self.table.votes, self.steps.to_numpy()
        if self.fitted.method == "auto" and len(steps) > 1 and self.fitted.panel.per_item.max() > 1:
            found, (panel, _) = self.fitted.modelled, self.fitted.independent
            shares = np.full((len(self._items), len(steps)), np.nan, np.float32)
            shares[panel.items] = expected_shares(panel, found.estimates.value, found.others, steps)
        else:
            step = nearest_step(votes.chosen[:, 0], steps)
            counts = step_counts(votes.item, step, len(self._items), len(steps))
            shares = ratio(counts, counts.sum(1, keepdims=True))
        return pd.DataFrame(shares, self._items, self.steps.index)

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """Votes, quality, flags, mean rating, and bias, spread and noise with 95% intervals."""
        panel, raters = self.fitted.panel, self.fitted.modelled.raters
        measures = {"bias": raters.bias, "spread": raters.spread, "noise": raters.log_noise}
        columns: dict[str, np.ndarray | float] = {}
        for name, (value, variance) in measures.items():
            ends = value + Z * np.sqrt(variance) * _ENDS
            columns |= _with_ends(name, *(np.exp(ends) if name == "noise" else ends))
        habits = raters.constant, raters.random, raters.contrary
        flags = join_flags(*habits, self.fitted.twins, self.table.annotators[panel.raters])
        found = pd.DataFrame({"quality": raters.quality, "flags": flags} | columns, panel.raters)
        # A rater whom nobody can be compared with would only show the prior.
        judged = ((raters.compared > 0) | raters.constant) & (np.ptp(panel.value) > 0)
        found.loc[~judged, found.columns != "flags"] = np.nan
        found = found.reindex(range(len(self.table.annotators)))
        found.insert(0, "votes", np.bincount(self.table.votes.annotator, minlength=len(found)))
        found.insert(3, "mean", pd.Series(panel.rater_means(panel.value), panel.raters))
        return found.fillna({"flags": ""}).set_axis(self.table.annotators.rename("annotator"))

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """One row: Krippendorff's alphas, the ICCs with 95% intervals, and the raters needed."""
        votes, panel = self.table.votes, self.fitted.panel
        ordinal, interval = agreement.alphas(votes.item, votes.chosen[:, 0].astype(float))
        row: dict[str, object] = {
            "alpha": interval,
            "alpha_ordinal": ordinal,
            "alpha_interval": interval,
        }
        iccs = agreement.intraclass(panel)
        for name, icc in iccs.items():
            row |= _with_ends(name, *icc)
        row["k"] = agreement.usual_raters(panel)
        # Where nobody rated twice, raters' levels cannot be told from noise, and ICC 1 holds both.
        absolute = iccs["icc1" if np.isnan(iccs["icc2"].value) else "icc2"]
        row["raters_needed"] = agreement.raters_needed(absolute.value)
        row["raters_needed_consistency"] = agreement.raters_needed(iccs["icc3"].value)
        why = "no item has two votes" if len(votes.item) == len(panel.items) else "no variation"
        row["note"] = f"Undefined: {why}" if np.isnan(interval) else ""
        return pd.DataFrame([row], pd.Index([self.table.question.name], name="class"))

    @cached_property
    def review(self) -> pd.DataFrame:
        """Every item, the most worth another rating first, marked as unlabelled or gold."""
        found, panel = self.fitted.estimates, self.fitted.panel
        noise = np.mean(found.variance[panel.items] * panel.per_item)
        variance = np.where(np.isnan(found.value), panel.value.var(), found.variance)
        worth = np.nan_to_num(ratio(variance**2, (variance + noise) * panel.value.var()))
        return rank_items(
            self.table, self.fitted.gold, worth, guessed=self.fitted.guesses is not None
        )

    @cached_property
    def summary(self) -> tuple[str, ...]:
        """How far the raters agree and who is flagged, in sentences."""
        if self.fitted.panel.per_item.max() < 2:
            return ()
        reliability = summary.on_reliability(self.agreement.iloc[0])
        return (*reliability, summary.on_flags(self.annotators["flags"]))

    @cached_property
    def account(self) -> tuple[str, ...]:
        """What was read and done, in sentences."""
        fitted, panel = self.fitted, self.fitted.panel
        compared = panel.per_item.max() > 1
        rounds = fitted.modelled.rounds if fitted.method == "auto" and compared else 0
        lines = tell_outcome(self.table, fitted.gold, fitted.method, rounds, self.converged)
        if compared and panel.group.any():
            lines.append(
                f"The annotators fall into {panel.group.max() + 1:,} groups that share no item. "
                "A difference between the groups is taken to lie in their items."
            )
        return (*lines, *self.summary)

    @cached_property
    def _items(self) -> pd.Index:
        return self.table.items.rename("item")


def _with_ends(name: str, *values: np.ndarray | float) -> dict[str, np.ndarray | float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
