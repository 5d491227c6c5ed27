"""The few sentences that open a report: how far to trust the labels, and what to do next."""

from typing import NamedTuple

import pandas as pd

from madjax.errors import counted

_NAMED = 8
_RELIABLE, _TENTATIVE = 0.8, 0.667  # Krippendorff's thresholds for alpha


class Outlook(NamedTuple):
    """Expected counts of wrong labels. In multi-label data, missing ones count too."""

    wrong: float
    doubtful: int  # so many items, from the top of the review list, are worth another vote
    wrong_after: float  # once each of those has had it


def on_agreement(whole: pd.Series) -> list[str]:
    """From the question's row of the agreement table."""
    alpha, low, high = whole[["alpha", "alpha_low", "alpha_high"]]
    if pd.isna(low):
        return []
    level = "well" if alpha >= _RELIABLE else "fairly well" if alpha >= _TENTATIVE else ""
    verdict = f"agree {level}" if level else "often disagree"
    interval = f"95% interval {low:z.2f} to {high:z.2f}"
    return [f"Annotators {verdict}: alpha is {alpha:z.2f} ({interval})."]


def on_reliability(row: pd.Series) -> list[str]:
    """From a rating's row of the agreement table."""
    if row[["icc2", "icc2k"]].isna().any():
        return []
    return [
        f"Absolute agreement, as ICC(2), is {row['icc2']:z.2f} for one rater and "
        f"{row['icc2k']:z.2f} for the mean of {row['k']:.3g}."
    ]


def on_wrong_labels(outlook: Outlook, items: int, labels: int, exclusive: bool) -> str:
    wrong = _about(outlook.wrong)
    if exclusive:
        return f"About {wrong} of the {items:,} labels ({outlook.wrong / items:.0%}) may be wrong."
    return f"About {wrong} labels may be wrong or missing, where {labels:,} were given."


def on_flags(flags: pd.Series) -> str:
    flagged = flags[flags != ""]
    if flagged.empty:
        return "No annotator is flagged."
    named = ", ".join(f"{name} ({said})" for name, said in flagged.head(_NAMED).items())
    rest = f", and {len(flagged) - _NAMED:,} more" * (len(flagged) > _NAMED)
    pairs = "; keep one of each set of copies" * bool(flagged.str.contains("copy of").any())
    return f"Flagged: {named}{rest}. --exclude leaves an annotator out{pairs}."


def on_more_votes(outlook: Outlook) -> str:
    if not outlook.doubtful:
        return "No label is in much doubt."
    return (
        f"One more vote on the top {counted(outlook.doubtful, 'item')} in review.csv "
        f"would leave about {_about(outlook.wrong_after)} wrong."
    )


def _about(count: float) -> str:
    """Three digits at most, since more would promise too much."""
    return f"{float(f'{count:.3g}'):,.0f}"
