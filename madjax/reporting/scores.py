"""Table 2: each method's F1 by group, with the controls and intervals that the paper lacks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.evaluation.bootstrap import difference_interval, resampled_f1
from madjax.evaluation.calibration import sigmoid
from madjax.evaluation.metrics import GROUPS, frequency_groups, summarise
from madjax.evaluation.record import Record, val_calibration
from madjax.evaluation.summary import context
from madjax.reporting.formats import Table
from madjax.reporting.rows import Row, baseline

_ALWAYS_YES = "Always yes"
_BY_GROUP = [(axis, group) for axis in ("class", "speaker") for group in GROUPS]


class Entry(NamedTuple):
    """A method or a control."""

    name: str
    logits: dict[int, np.ndarray]  # by seed, on val and test
    missing: str = ""


def score_table(rows: Sequence[Row]) -> Table:
    base = baseline(rows)
    record = base.runs[0].record
    methods = [
        Entry(r.name, {run.seed: run.record.logits for run in r.runs}, r.missing) for r in rows
    ]
    entries = [*methods, *_controls(rows, record)]
    measured = [_measure(entry, record) if entry.logits else None for entry in entries]
    reference = next(m for m, row in zip(measured, rows, strict=False) if row is base)
    assert reference is not None
    values = pd.DataFrame(
        {"method": entry.name, **(_values(m, reference) if m else {}), "note": entry.missing}
        for entry, m in zip(entries, measured, strict=True)
    )
    caption = (
        f"Speaker-by-class F1 on test: mean ± standard deviation over seeds. Gains are over "
        f"{base.name}, with 95% paired bootstrap intervals over test items and seeds. Tuned "
        f"thresholds are chosen on val. {context(reference.summaries[0])} {_setting(rows, base)}"
    )
    return Table(values, pd.DataFrame(map(_shown, values.to_dict("records"))).fillna(""), caption)


def _setting(rows: Sequence[Row], base: Row) -> str:
    """What a reader needs in order to tell this table from another."""
    run, trained = base.runs[0], [row for row in rows if row.runs]
    seeds = " or ".join(map(str, sorted({len(row.runs) for row in trained})))
    text = (
        f"Seeds: {seeds}. Streams: {', '.join(run.record.streams)}. "
        f"Speaker column: {run.identity['config.speaker_column']}."
    )
    forms = {
        settings.get("config.ensemble.form", "printed").replace("_", "-")
        for settings in (row.runs[0].identity for row in trained)
        if settings["config.bias.name"] == "ids"
    }
    return text + (f" MAD's equations: {' and '.join(sorted(forms))} form." if forms else "")


class Measured(NamedTuple):
    seeds: list[int]
    summaries: list[dict[str, Any]]
    resampled: list[np.ndarray]  # at 0.5, and at tuned thresholds


def _controls(rows: Sequence[Row], record: Record) -> list[Entry]:
    """Always-yes, and each kind of bias model alone. Those of ids are given the test items' ids."""
    controls = {_ALWAYS_YES: {0: np.ones_like(record.logits)}}
    for row in rows:
        if row.runs and len(row.runs[0].record.bias_logits):
            settings = row.runs[0].identity
            ids = [n for n in ("annotator", "speaker") if settings.get(f"config.bias.{n}", True)]
            sees = settings.get("config.bias.streams", " and ".join(ids)).strip("*")
            logits = {run.seed: run.record.bias_logits for run in row.runs}
            controls.setdefault(f"Bias model alone ({sees})", logits)
    return [Entry(name, logits) for name, logits in controls.items()]


def _measure(entry: Entry, record: Record) -> Measured:
    test = record.split == "test"
    truth, speaker = record.truth[test], record.speaker[test]
    groups = frequency_groups(record.training_positives)
    scores = np.stack([sigmoid(logits[test]) for logits in entry.logits.values()])
    cuts = np.stack([val_calibration(record, logits).threshold for logits in entry.logits.values()])
    if entry.name == _ALWAYS_YES:
        cuts[:] = 0.5
    return Measured(
        list(entry.logits),
        [summarise(s, cut, truth, speaker, groups) for s, cut in zip(scores, cuts, strict=True)],
        [resampled_f1(scores > cut, truth, speaker) for cut in (0.5, cuts[:, None])],
    )


def _values(own: Measured, reference: Measured) -> dict[str, float]:
    seeds, theirs = (pd.json_normalize(m.summaries).astype(float) for m in (own, reference))
    values = {"seeds": float(len(seeds))}
    values |= {f"{axis}_{group}": seeds[f"by_{axis}.{group}"].mean() for axis, group in _BY_GROUP}
    for index, name in enumerate(("f1", "f1_tuned")):
        values |= {name: seeds[name].mean(), f"{name}_sd": seeds[name].std()}
        if own is not reference:
            low, high = difference_interval(
                own.resampled[index], own.seeds, reference.resampled[index], reference.seeds
            )
            gain = values[name] - theirs[name].mean()
            values |= {f"{name}_gain": gain, f"{name}_gain_low": low, f"{name}_gain_high": high}
    return values | {name: seeds[name].mean() for name in ("map", "predicted_positive_rate")}


def _shown(values: dict[Any, Any]) -> dict[str, str]:
    def number(name: str, form: str = "{:.3f}") -> str:
        value = values.get(name, np.nan)
        return "" if np.isnan(value) else form.format(value).replace("0.", ".")

    def gain(name: str) -> str:
        parts = {"gain": "{:+.3f}", "gain_low": " [{:+.3f},", "gain_high": " {:+.3f}]"}
        return "".join(number(f"{name}_{part}", form) for part, form in parts.items())

    return {
        "Method": values["method"],
        **{f"{axis.title()} {group}": number(f"{axis}_{group}") for axis, group in _BY_GROUP},
        "ALL": number("f1") + number("f1_sd", " ± {:.3f}"),
        "Gain": values["note"] or gain("f1"),
        "Tuned": number("f1_tuned") + number("f1_tuned_sd", " ± {:.3f}"),
        "Tuned gain": gain("f1_tuned"),
        "mAP": number("map"),
        "Says yes": number("predicted_positive_rate", "{:.2f}"),
    }
