"""An aggregator's result on one question with classes, as pandas objects."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from madjax.aggregation import diagnostics, summary
from madjax.aggregation.aggregators import Estimate, estimate, estimate_shares
from madjax.aggregation.alpha import agreement
from madjax.aggregation.copies import find_copies
from madjax.aggregation.diagnostics import Rate, Record
from madjax.aggregation.doubt import Doubt, measure_doubt
from madjax.aggregation.flags import join_flags
from madjax.aggregation.outcome import rank_items, tell_outcome, unlabelled_items
from madjax.aggregation.summary import Outlook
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
    by_votes: np.ndarray | None = None  # [N, K] the votes' own labels, where features were used too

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
        """Votes, quality, flags, leniency, and rates with 95% intervals: overall, then by class."""
        votes, names, record = self.table.votes, self.table.annotators, self._record
        columns = {
            "votes": np.bincount(votes.annotator, minlength=len(names)),
            "quality": record.quality,
            "flags": self._flags,
            "leniency": diagnostics.leniency(votes, len(names)),
        }
        overall = _rate_columns(record.sensitivity.pooled(1), record.specificity.pooled(1))
        by_class = _rate_columns(record.sensitivity, record.specificity)
        for k, name in enumerate(self.table.classes):
            overall |= {f"{key}[{name}]": values[:, k] for key, values in by_class.items()}
        return pd.DataFrame(columns | overall, names.rename("annotator"))

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """By class, then for the question: Krippendorff's alpha, and what is needed to read it."""
        found = agreement(self.table.votes, len(self._items), self.kind == SINGLE_LABEL)
        chosen = self.estimate.chosen
        note = np.select(
            [np.isnan(found.raw_agreement), np.isnan(found.alpha)],
            ["Undefined: no item has two votes", "Undefined: no variation"],
            "",
        )
        rest = {"items_labelled": np.append(chosen.sum(0), chosen.any(1).sum()), "note": note}
        rows = pd.Index([*self.table.classes, self.table.question.name], name="class")
        return pd.DataFrame(found._asdict() | rest, rows)

    @cached_property
    def review(self) -> pd.DataFrame:
        """Every item, the most worth another vote first, with its status and its doubt."""
        doubt = self._doubt
        wrong = doubt.wrong.clip(0).round(4)
        ranked = partial(rank_items, self.table, self.gold, doubt.worth, self.estimate.tied)
        if self.by_votes is None:
            return ranked(doubt=wrong)
        before = np.asarray(join_labels(self.by_votes, self.table.classes))
        return ranked(guessed=True, overruled=self._overruled, doubt=wrong, by_votes=before)

    @cached_property
    def outlook(self) -> Outlook:
        """How many labels are likely wrong: now, and with one more vote on the doubtful items."""
        doubt, unseen = self._doubt, np.isnan(self._doubt.wrong)
        count, wrong = int(doubt.doubtful.sum()), float(np.nansum(doubt.wrong))
        first = np.argsort(np.where(unseen, 1, -doubt.worth), kind="stable")[:count]
        if self.by_votes is not None:  # Then unlabelled items are ranked among the others.
            unseen &= doubt.worth >= doubt.worth[first].min(initial=np.inf)
        return Outlook(wrong, count + int(unseen.sum()), wrong - float(doubt.mended[first].sum()))

    @cached_property
    def summary(self) -> tuple[str, ...]:
        """How far to trust the labels, who is flagged and what to relabel, in sentences."""
        if not self._checked.any():
            return ()
        counts = len(self.labels), int(self.estimate.chosen.sum())
        return (
            *summary.on_agreement(self.agreement.iloc[-1]),
            summary.on_wrong_labels(self.outlook, *counts, self.kind == SINGLE_LABEL),
            summary.on_flags(pd.Series(self._flags, self.table.annotators)),
            summary.on_more_votes(self.outlook),
        )

    @cached_property
    def account(self) -> tuple[str, ...]:
        """What was read, done and found, in sentences."""
        found = self.estimate
        lines = tell_outcome(self.table, self.gold, self.method, found.rounds, found.converged)
        if found.tied.any():
            lines.append(f"Items with a tie: {found.tied.sum():,}.")
        if self.by_votes is not None:
            lines.append(f"Items on which features overruled the votes: {self._overruled.sum():,}.")
        return (*lines, *self.summary)

    @cached_property
    def _overruled(self) -> np.ndarray:
        return (self.estimate.chosen != self.by_votes).any(1)

    @cached_property
    def _items(self) -> pd.Index:
        return self.table.items.rename("item")

    @cached_property
    def _chances(self) -> np.ndarray:
        """`auto`'s probabilities, as other methods' are too sure to judge annotators or labels."""
        if self.method == "auto":
            return self.estimate.probabilities
        return estimate(self.table.votes, len(self._items), self.kind, gold=self.gold).probabilities

    @cached_property
    def _checked(self) -> np.ndarray:
        """[N] whether a vote on the item can be held against another, or against gold."""
        checked = np.bincount(self.table.votes.item, minlength=len(self._items)) > 1
        checked[self.gold.item if self.gold else []] = True
        return checked

    @cached_property
    def _record(self) -> Record:
        votes, count = self.table.votes, len(self.table.annotators)
        exclusive = self.kind == SINGLE_LABEL
        return diagnostics.judge_annotators(votes, self._chances, self._checked, count, exclusive)

    @cached_property
    def _flags(self) -> list[str]:
        record, names = self._record, self.table.annotators
        twin = find_copies(*self.table.votes, len(names)).twin
        return join_flags(record.constant, record.random, record.contrary, twin, names)

    @cached_property
    def _doubt(self) -> Doubt:
        exclusive = self.kind == SINGLE_LABEL
        found = measure_doubt(self._chances, self.estimate.chosen, self._record, exclusive)
        unseen = unlabelled_items(self.table, self.gold)  # A guess is no label, so is not wrong.
        found.wrong[unseen], found.doubtful[unseen], found.mended[unseen] = np.nan, False, 0
        return found


def _rate_columns(sensitivity: Rate, specificity: Rate) -> dict[str, np.ndarray]:
    return {
        name + suffix: values
        for name, rate in (("sensitivity", sensitivity), ("specificity", specificity))
        for suffix, values in zip(
            ("", "_low", "_high"), (rate.value(), *rate.interval()), strict=True
        )
    }
