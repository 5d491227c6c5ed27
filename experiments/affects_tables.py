"""The multiple-affects paper's tables, with its values beside ours."""

from itertools import product

import numpy as np
import pandas as pd
from tqdm import tqdm

from madjax.answers.votes import Votes, VoteTable
from madjax.experiments.affects_measure import (
    GROUP_SIZES,
    MODELS,
    PAPER_TABLE_4,
    PAPER_TABLE_5,
    accuracy,
    places,
    select,
)
from madjax.reports.formats import markdown_table

_PAPER_TABLE_1 = {
    "anger": 623,
    "relief": 362,
    "neutral": 352,
    "happiness": 306,
    "sadness": 298,
    "excitement": 270,
    "disgust": 265,
    "surprise": 243,
    "fondness": 226,
    "fear": 107,
    "shame": 68,
    "total": 3120,
}
_TOP_SENTENCES = 4
_ORDERS = {"One order": False, "Fresh orders": True}
_TABLES = {
    "Table 4: all sentences": PAPER_TABLE_4,
    "Table 5: the four sentences with most labels, fitted on all": PAPER_TABLE_5,
    "Table 5: the four sentences with most labels, fitted on those alone": PAPER_TABLE_5,
}


def label_counts(table: VoteTable) -> pd.DataFrame:
    counts = dict(zip(table.classes, table.votes.chosen.sum(0), strict=True))
    counts["neutral"] = (~table.votes.chosen.any(1)).sum()
    counts["total"] = sum(counts.values())
    rows = [(name, paper, counts.get(name, 0)) for name, paper in _PAPER_TABLE_1.items()]
    return pd.DataFrame(rows, columns=["Affect", "Paper", "Ours"])


def accuracies(votes: Votes, groupings: int) -> pd.DataFrame:
    """One row per table, model, order of annotators, group size and random grouping."""
    top = np.sort(np.argsort(-np.bincount(votes.item, votes.chosen.sum(1)))[:_TOP_SENTENCES])
    in_top = np.isin(votes.item, top)
    alone = select(votes._replace(item=np.searchsorted(top, votes.item)), in_top)
    rows = []
    runs = list(product(MODELS, _ORDERS, GROUP_SIZES, range(groupings)))
    for model, order, size, seed in tqdm(runs, disable=None):
        place = places(votes, seed, _ORDERS[order])
        of_item = accuracy(votes, MODELS[model], size, place)
        found = (of_item, of_item[top], accuracy(alone, MODELS[model], size, place[in_top]))
        rows += [
            (table, model, order, size, seed, values.mean())
            for table, values in zip(_TABLES, found, strict=True)
        ]
    return pd.DataFrame(rows, columns=["table", "model", "order", "size", "grouping", "cosine"])


def as_markdown(counts: pd.DataFrame, cosines: pd.DataFrame, groupings: int) -> str:
    spread = cosines.groupby(["table", "model", "order", "size"])["cosine"].agg(["mean", "std"])
    cells = {key: f"{mean:.3f} ± {std:.3f}" for key, mean, std in spread.itertuples()}
    parts = [
        "## Table 1: how often each label was chosen",
        markdown_table(counts.astype(str)),
        f"Below: mean cosine ± standard deviation over {groupings} random groupings. Annotators "
        "are put in one random order for all sentences, or in a fresh order for each.",
    ]
    for table, paper in _TABLES.items():
        rows = []
        for model, (n, size) in product(MODELS, enumerate(GROUP_SIZES)):
            printed = f"{paper[model][n]:.3f}" if model in paper else ""
            rows.append(
                [model, str(size), printed, *(cells[table, model, o, size] for o in _ORDERS)]
            )
        shown = pd.DataFrame(rows, columns=["Model", "Annotators", "Paper", *_ORDERS])
        parts += [f"## {table}", markdown_table(shown)]
    return "\n\n".join(parts) + "\n"
