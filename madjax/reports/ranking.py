"""Methods as `predict` applies them, with tuned thresholds, ranked against the leader."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy.special import logit

from madjax.evaluation.bootstrap import resample
from madjax.evaluation.record import with_logits
from madjax.reports.formats import Table
from madjax.reports.measures import (
    bootstrap_words,
    controls_in_words,
    gain,
    mean_and_spread,
    measure,
    over_folds,
    setting,
    shown,
    shown_over_folds,
)
from madjax.reports.rows import Row, baseline, comparable

_ENDS = [(axis, group) for axis in ("class", "speaker") for group in ("head", "tail")]


def ranking_table(rows: Sequence[Row], reference: str = "") -> Table:
    """Margins are those of the row named `reference`, by default the best."""
    rows = comparable(rows)
    base = baseline(rows)
    test = base.runs[0].record.part("test")
    resamples = resample(test)
    measured = {row.name: measure(row.records, resamples) for row in rows if row.runs}
    names = sorted(measured, key=lambda name: -measured[name].scores["f1_tuned"].mean())
    reference, lines = reference or names[0], []
    for name in names:
        own, means = measured[name], measured[name].scores.mean()
        lines.append(
            {"method": name}
            | mean_and_spread(own, "f1_tuned")
            | gain(measured[reference], own, "f1_tuned", "behind")
            | {f"{axis}_{group}": means[f"by_{axis}_tuned.{group}"] for axis, group in _ENDS}
            | {"map": means["map"], "ece": means["ece"]}
            | over_folds(own, "f1_tuned")
        )
    caption = (
        "Speaker-by-class F1 on test at tuned thresholds: mean ± standard deviation over seeds, "
        f"and the lead of {reference} with its 95% paired bootstrap interval "
        f"{bootstrap_words(resamples)}. ECE is the probabilities' expected calibration error. "
        f"{controls_in_words(test)} {setting(rows, base)}"
    )
    return Table(pd.DataFrame(lines), pd.DataFrame(map(_shown, lines)), caption)


def tuned_on_val(row: Row) -> list[Row]:
    """A learner that sets its own thresholds, with those of every other method in their place.

    There is no such row where it kept no val part.
    """
    runs = [
        run._replace(record=with_logits(run.record, logit(run.record.probabilities)))
        for run in row.runs
        if "val" in run.record.split
    ]
    return [Row("Thresholds tuned on val", runs)] if runs else []


def _shown(values: dict[str, Any]) -> dict[str, str]:
    return {
        "Method": values["method"],
        "F1": shown(values, "f1_tuned"),
        "Behind by": shown(values, "behind", "{:+.3f}"),
        **shown_over_folds(values, "f1_tuned", "F1"),
        **{f"{axis.title()} {group}": shown(values, f"{axis}_{group}") for axis, group in _ENDS},
        "mAP": shown(values, "map"),
        "ECE": shown(values, "ece"),
    }
