"""What the score tables share: a method's test scores over its seeds, and its gain over another."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.evaluation.bootstrap import difference_interval, resampled_f1
from madjax.evaluation.record import Record, score, score_items
from madjax.evaluation.summary import context
from madjax.reports.rows import Row


class Measured(NamedTuple):
    seeds: list[int]
    scores: pd.DataFrame  # a row per seed, with the dotted names of `test` in metrics.json
    resampled: dict[str, np.ndarray]  # "f1" and "f1_tuned"


def measure(records: Mapping[int, Record]) -> Measured:
    """Of one method's records, by seed."""
    tests = [record.rows(record.split == "test") for record in records.values()]
    first = tests[0]
    scores, tuned = (
        np.stack([getattr(t, name) for t in tests]) for name in ("scores", "thresholds")
    )
    return Measured(
        list(records),
        pd.json_normalize([score_items(test) for test in tests])
        .filter(regex="^(?!questions)")
        .astype(float),
        {
            name: resampled_f1(scores > cut, first.truth, first.speaker)
            for name, cut in (("f1", 0.5), ("f1_tuned", tuned))
        },
    )


def mean_and_spread(own: Measured, name: str) -> dict[str, float]:
    return {name: own.scores[name].mean(), f"{name}_sd": own.scores[name].std()}


def gain(own: Measured, other: Measured, name: str, column: str) -> dict[str, float]:
    """In score `name`, with its 95% paired interval."""
    if own is other:
        return {}
    low, high = difference_interval(
        own.resampled[name], own.seeds, other.resampled[name], other.seeds
    )
    difference = own.scores[name].mean() - other.scores[name].mean()
    return {column: difference, f"{column}_low": low, f"{column}_high": high}


def shown(values: Mapping[Any, Any], name: str, form: str = "{:.3f}") -> str:
    """A number, with the spread or the interval that `values` has for it."""
    forms = {"": form, "_sd": " ± {:.3f}", "_low": " [{:+.3f},", "_high": " {:+.3f}]"}
    parts = ((values.get(name + suffix, np.nan), form) for suffix, form in forms.items())
    return "".join(form.format(x).replace("0.", ".") for x, form in parts if not np.isnan(x))


def setting(rows: Sequence[Row], base: Row) -> str:
    """What a reader needs in order to read a table, and to tell it from another."""
    run, trained = base.runs[0], [row for row in rows if row.runs]
    seeds = " or ".join(map(str, sorted({len(row.runs) for row in trained})))
    text = (
        f"{context(score(run.record)['test'])} Seeds: {seeds}. "
        f"Streams: {', '.join(run.record.streams)}. "
        f"Speaker column: {run.identity['config.speaker_column']}."
    )
    aggregators = {
        row.runs[0].identity["config.eval_targets"] or row.runs[0].identity["config.targets"]
        for row in trained
    }
    if len(aggregators) > 1:
        text += (
            f" The rows learned from different aggregators ({', '.join(sorted(aggregators))}), and "
            f"all are scored here on the labels of {base.name}, which favours its own."
        )
    forms = {
        settings.get("config.ensemble.form", "printed").replace("_", "-")
        for settings in (row.runs[0].identity for row in trained)
        if settings.get("config.bias.name") == "ids"
    }
    return text + (f" MAD's equations: {' and '.join(sorted(forms))} form." if forms else "")
