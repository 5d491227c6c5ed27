"""A model's answers as tables, and the files that hold them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from madjax.answers.labels import join_labels
from madjax.evaluation.decisions import Decided
from madjax.questions import RATING, Question, column_names, columns_of
from madjax.tables import write_table


@dataclass(frozen=True)
class Predictions:
    """Indexed by item. A table is None where no question is of its kind."""

    labels: pd.Series | None  # joined by a vertical bar
    probabilities: pd.DataFrame | None  # calibrated, a column per class
    ratings: pd.DataFrame | None  # NAME, NAME_low and NAME_high for each rating question
    # The expected share of annotators who would choose each class; None if the run has no rule.
    shares: pd.DataFrame | None = None

    def __iter__(self) -> Iterator[pd.Series | pd.DataFrame | None]:
        return iter((self.labels, self.probabilities))

    def files(self) -> dict[str, Callable[[Path], None]]:
        """For `write_results`."""
        return {
            f"{name}.csv": partial(write_table, table=table.reset_index(allow_duplicates=True))
            for name, table in vars(self).items()
            if table is not None
        }


def as_tables(questions: Sequence[Question], decided: Decided, items: pd.Index) -> Predictions:
    rated, names = columns_of(questions, RATING), pd.Index(column_names(questions))
    classes, items = names[~rated], items.rename("item")
    labels = probabilities = shares = None
    if len(classes):
        labels = pd.Series(join_labels(decided.chosen[:, ~rated], classes), items, name="labels")
        probabilities = pd.DataFrame(decided.estimates[:, ~rated], items, classes)
        if not np.isnan(decided.shares).any():
            shares = pd.DataFrame(decided.shares[:, ~rated], items, classes)
    ends = {"": decided.estimates, "_low": decided.low, "_high": decided.high}
    columns = {
        f"{names[k]}{end}": x[:, k]
        for k in np.flatnonzero(rated).tolist()
        for end, x in ends.items()
    }
    ratings = pd.DataFrame(columns, items) if columns else None
    return Predictions(labels, probabilities, ratings, shares)
