"""Who rated what, with nothing unused and one rating for each pair of item and rater."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from madjax.answers.ids import rank_numbers


class Panel(NamedTuple):
    item: np.ndarray  # [V], sorted
    rater: np.ndarray  # [V]
    value: np.ndarray  # [V] float64
    items: np.ndarray  # [N] their codes in the votes
    raters: np.ndarray  # [A] likewise
    per_item: np.ndarray  # [N]
    per_rater: np.ndarray  # [A]
    group: np.ndarray  # [A] raters in different groups are linked by no chain of shared items

    @property
    def item_group(self) -> np.ndarray:
        return self.group[self.rater[self.per_item.cumsum() - 1]]

    def item_means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.item, values) / self.per_item

    def rater_means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.rater, values) / self.per_rater


def gather_panel(item: np.ndarray, rater: np.ndarray, value: np.ndarray) -> Panel:
    """From ratings sorted by item and rater. A rater's repeats count once, by their mean."""
    starts = np.flatnonzero(np.diff(item, prepend=-1) | np.diff(rater, prepend=-1))
    value = np.add.reduceat(value.astype(float), starts) / np.diff(starts, append=len(item))
    item, items = rank_numbers(item[starts])
    rater, raters = rank_numbers(rater[starts])
    neighbours = item[1:] == item[:-1]
    group = linked_groups(rater[1:][neighbours], rater[:-1][neighbours], len(raters))
    return Panel(item, rater, value, items, raters, np.bincount(item), np.bincount(rater), group)


def linked_groups(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """[size] a number from 0 for each set of raters that these pairs link."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    # SciPy loads csgraph on first use, so votes on classes do not wait for it.
    return sparse.csgraph.connected_components(links, directed=False)[1]
