"""What results of every kind say: how the method ended, and which items need another vote."""

import numpy as np
import pandas as pd

from madjax.answers.gold import Gold
from madjax.answers.votes import VoteTable


def unlabelled_items(table: VoteTable, gold: Gold | None) -> np.ndarray:
    """[N] whether an item has neither votes nor gold."""
    unlabelled = np.ones(len(table.items), bool)
    unlabelled[table.votes.item] = False
    unlabelled[gold.item if gold else []] = False
    return unlabelled


def rank_items(
    table: VoteTable,
    gold: Gold | None,
    worth: np.ndarray,
    tied: np.ndarray | bool = False,
    *,
    guessed: bool = False,
    overruled: np.ndarray | bool = False,
    **more: np.ndarray,
) -> pd.DataFrame:
    """Every item, the most worth another vote first, marked as unlabelled, tie, overruled or gold.

    Unlabelled items come first, unless features have `guessed` them and so tell their worth.
    """
    unlabelled, worth = unlabelled_items(table, gold), worth.round(6)
    status = np.select([unlabelled, tied, overruled], ["unlabelled", "tie", "overruled"], "")
    status[gold.item if gold else []] = "gold"
    votes = np.bincount(table.votes.item, minlength=len(table.items))
    columns = {"votes": votes, "worth": worth, "status": status, **more}
    order = np.lexsort((votes, status == "gold", -worth, ~unlabelled | guessed))
    return pd.DataFrame(columns, table.items.rename("item")).iloc[order]


def tell_outcome(
    table: VoteTable, gold: Gold | None, method: str, rounds: int, converged: bool
) -> list[str]:
    """What was read and done, in sentences."""
    ending = "converged" if converged else "had not converged when it stopped"
    how = f", which {ending} at round {rounds}" if rounds else ""
    lines = [*table.account, f"Method: {method}{how}."]
    if np.bincount(table.votes.item).max() < 2:
        lines.append("No item has two votes, so annotators cannot be compared.")
    if unlabelled := unlabelled_items(table, gold).sum():
        lines.append(f"Items left unlabelled, as nobody saw them: {unlabelled:,}.")
    return lines
