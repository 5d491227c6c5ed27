"""Table 2: each method's F1 by group, with the controls and intervals that the paper lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from madjax.evaluation.bootstrap import resample
from madjax.evaluation.metrics import GROUPS
from madjax.evaluation.record import Record, with_logits
from madjax.reports.formats import Table
from madjax.reports.measures import (
    Measured,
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

_BY_GROUP = [(axis, group) for axis in ("class", "speaker") for group in GROUPS]


def score_table(rows: Sequence[Row]) -> Table:
    """Of multi-label questions."""
    rows = comparable(rows)
    base = baseline(rows)
    test = base.runs[0].record.part("test")
    resamples = resample(test)
    reference = measure(base.records, resamples)
    lines = [
        {"method": row.name, "note": row.missing}
        | (
            _values(reference if row is base else measure(row.records, resamples), reference)
            if row.runs
            else {}
        )
        for row in rows
    ]
    lines += [
        {"method": name, "note": ""} | _values(measure(records, resamples), reference)
        for name, records in _controls(rows, base.runs[0].record).items()
    ]
    values = pd.DataFrame(lines)
    values["note"] = values.pop("note")
    caption = (
        f"Speaker-by-class F1 on test: mean ± standard deviation over seeds. Gains are over "
        f"{base.name}, with 95% paired bootstrap intervals {bootstrap_words(resamples)}. Tuned "
        "thresholds are chosen on val; MAD-GP's own are already at 0.5. "
        f"{controls_in_words(test)} {setting(rows, base)}"
    )
    return Table(values, pd.DataFrame(map(_shown, values.to_dict("records"))), caption)


def _controls(rows: Sequence[Row], record: Record) -> dict[str, dict[int, Record]]:
    """Always-yes, and each kind of bias model alone. Those of ids are given the test items' ids."""
    yes = record._replace(logits=np.ones_like(record.logits), thresholds=0 * record.thresholds)
    controls = {"Always yes": {0: yes}}
    for row in rows:
        if row.runs and len(row.runs[0].record.bias_logits) and "val" in row.runs[0].record.split:
            settings = row.runs[0].identity
            ids = [n for n in ("annotator", "speaker") if settings.get(f"config.bias.{n}", True)]
            sees = settings.get("config.bias.streams", " and ".join(ids)).strip("*")
            records = {seed: with_logits(r, r.bias_logits) for seed, r in row.records.items()}
            controls.setdefault(f"Bias model alone ({sees})", records)
    return controls


def _values(own: Measured, reference: Measured) -> dict[str, Any]:
    means = own.scores.mean()
    values = {"seeds": float(len(own.seeds))}
    values |= {f"{axis}_{group}": means[f"by_{axis}.{group}"] for axis, group in _BY_GROUP}
    for name in ("f1", "f1_tuned"):
        values |= mean_and_spread(own, name) | gain(own, reference, name, f"{name}_gain")
    return (
        values
        | {name: means[name] for name in ("map", "predicted_positive_rate")}
        | over_folds(own, "f1_tuned")
    )


def _shown(values: dict[Any, Any]) -> dict[str, str]:
    return {
        "Method": values["method"],
        **{
            f"{axis.title()} {group}": shown(values, f"{axis}_{group}") for axis, group in _BY_GROUP
        },
        "ALL": shown(values, "f1"),
        "Gain": values["note"] or shown(values, "f1_gain", "{:+.3f}"),
        "Tuned": shown(values, "f1_tuned"),
        "Tuned gain": shown(values, "f1_tuned_gain", "{:+.3f}"),
        **shown_over_folds(values, "f1_tuned", "Tuned"),
        "mAP": shown(values, "map"),
        "Labels given": shown(values, "predicted_positive_rate", "{:.2f}"),
    }
