"""Reads finished runs, and gathers those that differ only in seed into the rows of a report."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from madjax.errors import InputError
from madjax.evaluation.record import RECORD, Record, stored_record
from madjax.files import digest, read_arrays
from madjax.questions import Kind
from madjax.runs.folder import finished_identity


class Run(NamedTuple):
    folder: Path
    identity: dict[str, Any]
    record: Record

    @property
    def seed(self) -> int:
        return self.identity["config.seed"]


class Row(NamedTuple):
    name: str
    runs: list[Run]  # by seed
    missing: str = ""  # why there are none

    @property
    def records(self) -> dict[int, Record]:
        return {run.seed: run.record for run in self.runs}


def read_rows(folders: Sequence[Path]) -> list[Row]:
    """In the order given. A run that is given twice counts once."""
    methods: dict[str, dict[int, Run]] = {}
    for folder in folders:
        run = Run(folder, finished_identity(folder), stored_record(read_arrays(folder / RECORD)))
        methods.setdefault(digest(run.identity | {"config.seed": 0}), {})[run.seed] = run
    groups = [[runs[seed] for seed in sorted(runs)] for runs in methods.values()]
    return distinctly_named([Row(runs[0].identity["config.name"], runs) for runs in groups])


def distinctly_named(rows: Sequence[Row]) -> list[Row]:
    """Adds to a name that several rows share the settings in which they differ."""
    uses = Counter(row.name for row in rows)

    def name(row: Row) -> str:
        if uses[row.name] == 1 or not row.runs:
            return row.name
        twins = [other.runs[0].identity for other in rows if other.name == row.name and other.runs]
        own = row.runs[0].identity
        differing = [
            f"{key.removeprefix('config.')}={value[:6] if not key.startswith('config.') else value}"
            for key, value in own.items()
            if key != "config.seed" and any(twin.get(key) != value for twin in twins)
        ]
        return f"{row.name} ({', '.join(differing)})" if differing else row.name

    return [row._replace(name=name(row)) for row in rows]


def baseline(rows: Sequence[Row]) -> Row:
    """ERM, or else the first row."""
    trained = [row for row in rows if row.runs]
    if not trained:
        raise InputError(f"no row has a run to report: {rows[0].name} {rows[0].missing}")
    return next(
        (row for row in trained if row.runs[0].identity["config.name"] == "ERM"), trained[0]
    )


def comparable(rows: Sequence[Row]) -> list[Row]:
    """The rows, all scored on the baseline's test items and labels. Refuses those of other data.

    Runs on one corpus differ in their labels where their aggregators differ, and in their items
    where only some kept a val part, whose repeats are not scored.
    """
    first = baseline(rows).runs[0]
    records = [run.record for row in rows for run in row.runs]
    test = first.record.part("test")
    if not test.truth.any() and np.isnan(test.rating_truth).all():
        raise InputError(f"{first.folder}: no test item has any label, so there is no score")
    common = reduce(np.intersect1d, (own.items[own.split == "test"] for own in records))

    def on_common(record: Record) -> Record:
        return record.rows((record.split == "val") | np.isin(record.items, common))

    base = on_common(first.record)
    wanted = base.part("test")

    def rescored(run: Run) -> Run:
        _check_kinds(run, first)
        if run.identity["data"] != first.identity["data"]:
            _check_alike(run, first)
        record = on_common(run.record)
        test, labels = record.split == "test", {}
        for name in ("truth", "answered", "rating_truth"):
            labels[name] = getattr(record, name).copy()
            labels[name][test] = getattr(wanted, name)
        return run._replace(
            record=record._replace(**labels, training_positives=base.training_positives)
        )

    return [row._replace(runs=list(map(rescored, row.runs))) for row in rows]


def of_kind(rows: Sequence[Row], kind: Kind) -> list[Row]:
    """With the questions of one kind alone."""
    return [
        row._replace(runs=[run._replace(record=run.record.of_kind(kind)) for run in row.runs])
        for row in rows
    ]


def _check_kinds(run: Run, first: Run) -> None:
    ours, theirs = (", ".join(q.kind for q in own.record.asked) for own in (run, first))
    if ours != theirs:
        raise InputError(
            f"{run.folder} reads the answers as {ours}, and {first.folder} as {theirs}, so they "
            "cannot share a report; train both with one config.kind"
        )


def _check_alike(run: Run, first: Run) -> None:
    ours, theirs = (own.record.part("test") for own in (run, first))
    for field in ("items", "classes", "speakers", "speaker", "truth", "rating_truth"):
        pair = getattr(ours, field), getattr(theirs, field)
        if not np.array_equal(*pair, equal_nan=field == "rating_truth"):
            raise InputError(
                f"{run.folder} and {first.folder} were scored on different {field}, so they "
                "cannot share a report"
            )
