"""What the score tables share: a method's test scores over its seeds, and its gain over another."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.errors import counted
from madjax.evaluation.answers import answers_of, checkable
from madjax.evaluation.bootstrap import Resamples, as_observed, difference_interval
from madjax.evaluation.classes import class_tallies, speaker_by_class_f1
from madjax.evaluation.metrics import members
from madjax.evaluation.record import Record
from madjax.evaluation.scoring import score_classes
from madjax.evaluation.summary import context
from madjax.reports.rows import Row, Run


class Measured(NamedTuple):
    seeds: list[int]
    scores: pd.DataFrame  # a row per seed, with dotted names
    resampled: dict[str, np.ndarray]  # [resamples, seeds], of the scores that can be compared


def measured(
    seeds: Sequence[int],
    scores: Sequence[dict[str, Any]],
    resampled: Sequence[Mapping[str, np.ndarray]],
    resamples: Resamples,
) -> Measured:
    """From each seed's scores, plain and resampled."""
    columns = {
        name: np.column_stack([resamples.adjusted(own[name]) for own in resampled])
        for name in resampled[0]
    }
    return Measured(list(seeds), pd.json_normalize(list(scores)).astype(float), columns)


def measure(records: Mapping[int, Record], resamples: Resamples) -> Measured:
    """Of one method's records of multi-label questions, by seed."""
    scores, resampled = [], []
    for test in (record.part("test") for record in records.values()):
        cuts = {"f1": 0.5, "f1_tuned": test.thresholds}
        tallies = {name: class_tallies(test.truth, test.scores > cut) for name, cut in cuts.items()}
        resampled.append(
            {name: speaker_by_class_f1(own, test.truth, resamples) for name, own in tallies.items()}
        )
        scores.append(score_classes(test))
        if test.cross_validated:
            folds = pd.Series(
                _f1_on(tallies["f1_tuned"], test, items) for items in members(test.fold).values()
            )
            scores[-1]["folds"] = {"mean.f1_tuned": folds.mean(), "sd.f1_tuned": folds.std()}
    return measured(list(records), scores, resampled, resamples)


def _f1_on(tallies: np.ndarray, test: Record, items: np.ndarray) -> float:
    return float(speaker_by_class_f1(tallies, test.truth, as_observed(test.speaker, items))[0])


def mean_and_spread(own: Measured, name: str) -> dict[str, float]:
    return {name: own.scores[name].mean(), f"{name}_sd": own.scores[name].std()}


def over_folds(own: Measured, name: str) -> dict[str, float]:
    """The mean and standard deviation over folds, each a mean over seeds. Empty without folds."""
    columns = {f"{name}_folds": f"folds.mean.{name}", f"{name}_folds_sd": f"folds.sd.{name}"}
    return {new: own.scores[old].mean() for new, old in columns.items() if old in own.scores}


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
    return re.sub(r"\b0\.", ".", "".join(form.format(x) for x, form in parts if not np.isnan(x)))


def shown_over_folds(values: Mapping[Any, Any], name: str, head: str) -> dict[str, str]:
    return (
        {f"{head} over folds": shown(values, f"{name}_folds")} if f"{name}_folds" in values else {}
    )


def bootstrap_words(resamples: Resamples) -> str:
    drawn = f"the {resamples.people:,} test speakers" if resamples.people else "test items"
    return f"over {drawn} and seeds"


def controls_in_words(test: Record) -> str:
    """What a multi-label table is read against."""
    each = [(own, checkable(own)) for own in answers_of(test)]
    tallies = np.concatenate([own.annotators(checked) for own, checked in each], axis=-1)
    f1 = _f1_on(tallies, test, np.arange(len(test.items)))
    truth = "gold" if test.gold.any() else "the others"
    panel = "" if np.isnan(f1) else f" One annotator scores {f1:.3f} against {truth}."
    return context(score_classes(test)) + panel


def setting(rows: Sequence[Row], base: Row) -> str:
    """What a reader needs in order to read a table, and to tell it from another."""
    run, trained = base.runs[0], [row.runs[0] for row in rows if row.runs]
    seeds = " or ".join(map(str, sorted({len(row.runs) for row in rows if row.runs})))
    text = (
        f"Seeds: {seeds}. Streams: {', '.join(run.record.streams)}. "
        f"Speaker column: {run.identity['config.speaker_column']}."
    )
    if run.record.cross_validated:
        folds = counted(len(set(run.record.fold.tolist())), "fold")
        text += f" Scores pool the {folds} of config.folds={run.identity['config.folds']}"
        others = sorted(
            {own.identity["config.folds"] for own in trained} - {run.identity["config.folds"]}
        )
        text += f", and some rows have other folds ({', '.join(others)})." if others else "."
    if len(aggregators := set(map(_aggregators, trained))) > 1:
        text += (
            f" The rows learned from different aggregators ({', '.join(sorted(aggregators))}), and "
            f"all are scored here on the labels of {base.name}, which favours its own."
        )
    forms = {
        own.identity.get("config.ensemble.form", "printed").replace("_", "-")
        for own in trained
        if own.identity.get("config.bias.name") == "ids"
    }
    return text + (f" MAD's equations: {' and '.join(sorted(forms))} form." if forms else "")


def _aggregators(run: Run) -> str:
    """Formats 1 and 2 name theirs in the config alone."""
    stated = run.identity["config.eval_targets"] or run.identity["config.targets"]
    return " and ".join(dict.fromkeys(run.record.aggregators.tolist())) or stated
