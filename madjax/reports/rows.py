"""Reads finished runs, and gathers those that differ only in seed into the rows of a report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from madjax.errors import InputError
from madjax.evaluation.record import RECORD, Record, stored_record
from madjax.files import read_arrays
from madjax.runs.folder import digest, finished_identity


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
            f"{key.removeprefix('config.')}={value[:6] if key == 'data' else value}"
            for key, value in own.items()
            if key != "config.seed" and any(twin.get(key) != value for twin in twins)
        ]
        return f"{row.name} ({', '.join(differing)})" if differing else row.name

    return [row._replace(name=name(row)) for row in rows]


def baseline(rows: Sequence[Row]) -> Row:
    """ERM, or else the first row. Refuses rows whose scores cannot be compared with it."""
    trained = [row for row in rows if row.runs]
    base = next(
        (row for row in trained if row.runs[0].identity["config.name"] == "ERM"), trained[0]
    )
    first = base.runs[0]
    if not first.record.truth[first.record.split == "test"].any():
        raise InputError(f"{first.folder}: no test item has any label, so there is no score")
    for run in (run for row in trained for run in row.runs):
        for field in ("items", "split", "classes", "speakers", "speaker", "truth"):
            if not np.array_equal(getattr(run.record, field), getattr(first.record, field)):
                raise InputError(
                    f"{run.folder} and {first.folder} were scored on different {field}, so they "
                    "cannot share a report"
                )
    return base
