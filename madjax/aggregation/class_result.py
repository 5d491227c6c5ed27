"""An aggregator's result on one question with classes, as pandas objects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from madjax.aggregation import diagnostics
from madjax.aggregation.aggregators import Estimate, estimate_shares
from madjax.aggregation.diagnostics import Rate
from madjax.aggregation.outcome import rank_items, tell_outcome, unlabelled_items
from madjax.answers.gold import Gold
from madjax.answers.labels import join_labels
from madjax.answers.votes import VoteTable
from madjax.questions import SINGLE_LABEL, Kind


@dataclass(frozen=True)
class ClassResult:
    """Each table is computed when first asked for."""

    method: str
    table: VoteTable
    gold: Gold | None
    estimate: Estimate

    @property
    def kind(self) -> Kind:
        return self.table.question.kind

    @property
    def converged(self) -> bool:
        return self.estimate.converged

    @cached_property
    def labels(self) -> pd.Series:
        """By item: its class, or its classes joined by a bar. An item nobody saw has no row."""
        seen = ~unlabelled_items(self.table, self.gold)
        chosen, classes = self.estimate.chosen.compress(seen, axis=0), self.table.classes
        item, label = np.divmod(np.flatnonzero(chosen), max(len(classes), 1))
        one_each = self.kind == SINGLE_LABEL and np.array_equal(item, np.arange(len(chosen)))
        labels = classes[label] if one_each else join_labels(chosen, classes)
        return pd.Series(labels, self._items[seen], name="labels")

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """By item and class: the chance that the label is true."""
        return pd.DataFrame(self.estimate.probabilities, self._items, self.table.classes)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """By item and class: the expected share of all annotators who would choose it."""
        shares = estimate_shares(self.table.votes, len(self._items), self.kind, self.method)
        return pd.DataFrame(shares, self._items, self.table.classes)

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """Votes, leniency, and rates with 95% intervals: over all classes, then for each."""
        votes, names = self.table.votes, self.table.annotators
        columns = {
            "votes": np.bincount(votes.annotator, minlength=len(names)),
            "leniency": diagnostics.leniency(votes, len(names)),
        }
        overall = _rate_columns(*(rate.pooled(1) for rate in self._rates))
        by_class = _rate_columns(*self._rates)
        for k, name in enumerate(self.table.classes):
            overall |= {f"{key}[{name}]": values[:, k] for key, values in by_class.items()}
        return pd.DataFrame(columns | overall, names.rename("annotator"))

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """By class: Krippendorff's alpha, and what is needed to read it."""
        found = diagnostics.agreement(self.table.votes, len(self._items))
        note = np.select(
            [np.isnan(found.raw), np.isnan(found.alpha)],
            ["Undefined: no item has two votes", "Undefined: no variation"],
            "",
        )
        columns = {
            "alpha": found.alpha,
            "raw_agreement": found.raw,
            "prevalence": found.prevalence,
            "items_labelled": self.estimate.chosen.sum(0),
            "note": note,
        }
        return pd.DataFrame(columns, self.table.classes.rename("class"))

    @cached_property
    def review(self) -> pd.DataFrame:
        """Every item, the most worth another vote first, marked as unlabelled, tie or gold."""
        worth = diagnostics.worth_of_a_vote(self.estimate.probabilities, *self._rates)
        return rank_items(self.table, self.gold, worth, self.estimate.tied)

    @cached_property
    def account(self) -> tuple[str, ...]:
        """What was read and done, in sentences."""
        found = self.estimate
        lines = tell_outcome(self.table, self.gold, self.method, found.rounds, found.converged)
        if found.tied.any():
            lines.append(f"Items with a tie: {found.tied.sum():,}.")
        return tuple(lines)

    @cached_property
    def _items(self) -> pd.Index:
        return self.table.items.rename("item")

    @cached_property
    def _rates(self) -> tuple[Rate, Rate]:
        return diagnostics.annotator_rates(
            self.table.votes, self.estimate.probabilities, len(self.table.annotators)
        )


def _rate_columns(sensitivity: Rate, specificity: Rate) -> dict[str, np.ndarray]:
    return {
        name + suffix: values
        for name, rate in (("sensitivity", sensitivity), ("specificity", specificity))
        for suffix, values in zip(
            ("", "_low", "_high"), (rate.value(), *rate.interval()), strict=True
        )
    }
