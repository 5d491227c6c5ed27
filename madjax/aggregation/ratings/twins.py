"""Raters who copy each other count as one, or their agreement would pass for precision."""

import numpy as np

from madjax.aggregation.copies import find_copies
from madjax.aggregation.ratings.agreement import alphas
from madjax.aggregation.ratings.panel import Panel, gather_panel, linked_groups

_SAME = 0.85  # of a pair's ratings
_WITNESSES = 0.2  # the alpha of the raters who are not suspected


def find_twins(panel: Panel) -> np.ndarray:
    """[A] whom each rater copies or is copied by, or -1.

    Two good raters among careless ones also agree far more than the rest. So a pair must be
    almost always equal, or the rest must agree well enough to speak against it.
    """
    twin = find_copies(panel.item, panel.rater, panel.value[:, None], len(panel.raters)).twin
    suspected = twin[panel.rater] >= 0
    if (
        not suspected.any()
        or alphas(panel.item[~suspected], panel.value[~suspected])[1] > _WITNESSES
    ):
        return twin
    item, rater, value = (field[suspected] for field in panel[:3])
    own, wanted = item * np.int64(len(twin)) + [rater, twin[rater]]
    place = np.searchsorted(own, wanted).clip(max=len(own) - 1)
    shared = own[place] == wanted
    same = np.bincount(rater, shared & (value[place] == value), len(twin))
    return np.where(same >= _SAME * np.bincount(rater, shared, len(twin)), twin, -1)


def merge_twins(panel: Panel, twin: np.ndarray) -> tuple[Panel, np.ndarray]:
    """The panel with one rater for each set of twins, and each rater's place [A] in it."""
    if not len(copies := np.flatnonzero(twin >= 0)):
        return panel, np.arange(len(twin))
    place = linked_groups(copies, twin[copies], len(twin))
    order = np.lexsort((place[panel.rater], panel.item))
    merged = gather_panel(panel.item[order], place[panel.rater[order]], panel.value[order])
    return merged._replace(items=panel.items), place
