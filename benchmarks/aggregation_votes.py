"""Simulated votes for timing."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_PER_ITEM, _LABEL_RATE = 5, 0.2


class Crowd(NamedTuple):
    votes: int
    classes: int
    annotators: int = 2000
    text_ids: bool = False  # integers are crowd-kit's fastest input
    uneven: bool = False  # log-normal votes per item and per annotator, rather than 5 per item
    multi_label: bool = False

    def __str__(self) -> str:
        return (
            f"{self.votes:,}{' uneven' * self.uneven}, {self.classes} "
            f"{'labels' if self.multi_label else 'classes'}, "
            f"{'text' if self.text_ids else 'integer'} ids"
        )


def simulate(crowd: Crowd, seed: int = 0) -> pd.DataFrame:
    """Shuffled rows. Annotators know the answer 55% to 95% of the time, and else guess."""
    random = np.random.default_rng(seed)
    item, annotator = _who_saw_what(crowd, random)
    knows = random.random(crowd.votes) < random.uniform(0.55, 0.95, crowd.annotators)[annotator]
    names: pd.Index
    if crowd.multi_label:
        sets = np.arange(2**crowd.classes)[:, None] >> np.arange(crowd.classes) & 1
        chances = np.where(sets, _LABEL_RATE, 1 - _LABEL_RATE).prod(1)
        names = pd.Index(["|".join(f"c{k}" for k in row.nonzero()[0]) for row in sets])
    else:
        chances, names = np.full(crowd.classes, 1 / crowd.classes), pd.Index(range(crowd.classes))
    truth, guess = (random.choice(len(names), n, p=chances) for n in (item.max() + 1, len(item)))
    label = names.take(np.where(knows, truth[item], guess))
    frame = pd.DataFrame({"task": item, "worker": annotator, "label": label})
    frame = frame.take(random.permutation(len(frame))).reset_index(drop=True)
    return frame.astype(str) if crowd.text_ids else frame


def _who_saw_what(crowd: Crowd, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """No annotator sees an item twice, since the tools treat repeats differently."""
    num_items = crowd.votes // _PER_ITEM
    if not crowd.uneven:
        gaps = random.integers(1, crowd.annotators // _PER_ITEM, (num_items, _PER_ITEM)).cumsum(1)
        picked = gaps + random.integers(crowd.annotators, size=(num_items, 1))
        return np.arange(num_items).repeat(_PER_ITEM), picked.ravel() % crowd.annotators
    item, annotator = (
        random.choice(len(weights), 2 * crowd.votes, p=weights / weights.sum())
        for weights in (random.lognormal(size=n) for n in (num_items, crowd.annotators))
    )
    return np.divmod(
        pd.unique(item * crowd.annotators + annotator)[: crowd.votes], crowd.annotators
    )
