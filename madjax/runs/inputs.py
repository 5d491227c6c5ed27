"""The corpus and the labels that a config asks for."""

import logging
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import filelock
import numpy as np
from ml_collections import ConfigDict

from madjax import cli, hosts
from madjax.aggregation import training_targets
from madjax.answers.votes import Votes
from madjax.corpus import simulate
from madjax.corpus.reading import Corpus, read_corpus
from madjax.corpus.splits import SPLITS
from madjax.corpus.utterances import ANNOTATIONS, UTTERANCES
from madjax.errors import InputError
from madjax.evaluation.metrics import sum_by_group
from madjax.types import Panel

log = logging.getLogger(__name__)


def load_corpus(config: ConfigDict) -> Corpus:
    return read_corpus(
        Path(config.data).expanduser() if config.data else _simulated_folder(),
        speaker_column=config.speaker_column,
        split_column=config.split_column,
        split_seed=config.split_seed,
        streams=config.streams,
        checked=hosts.own_share(),
    )


def load_shared_corpus(configs: Sequence[ConfigDict]) -> Corpus:
    """The one corpus that all of `configs` read."""
    for config in configs:
        for field in ("data", "speaker_column", "split_column", "split_seed", "streams"):
            if config[field] != configs[0][field]:
                raise InputError(
                    f"{config.name} and {configs[0].name} differ in config.{field}; "
                    "the rows of a sweep share one corpus"
                )
    return load_corpus(configs[0])


class Targets:
    """A corpus's labels by any aggregator. Each is worked out once, however many runs ask."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._aggregated = corpus, cache(partial(_aggregated, corpus))

    def train(self, method: str) -> np.ndarray:
        """The training items' labels, from their votes alone."""
        targets = self._aggregated(SPLITS[:1], method)
        if not targets.any():
            raise InputError(f"no training item has any label under config.targets={method!r}")
        return targets.copy()

    def truth(self, method: str) -> np.ndarray:
        """All items' labels. Each split's come from its own votes and those of earlier splits."""
        truth = np.zeros((len(self._corpus.items), len(self._corpus.classes)), bool)
        for count in range(len(SPLITS), 0, -1):
            truth[self._corpus.part(*SPLITS[:count])] = self._aggregated(SPLITS[:count], method)
        return truth


def vote_shares(votes: Votes) -> np.ndarray:
    """The share [N, K] of each item's annotators who chose each class."""
    counts = np.bincount(votes.item)
    return sum_by_group(votes.chosen, votes.item, len(counts)) / counts[:, None]


def vote_panel(votes: Votes) -> Panel:
    """Annotators are numbered afresh, so that those who cast none of `votes` leave no trace."""
    counts = np.bincount(votes.item)
    seat = np.arange(counts.max())
    seated = seat < counts[:, None]
    vote = (counts.cumsum() - counts)[:, None] + seat * seated
    annotator = np.unique(votes.annotator, return_inverse=True)[1].astype(np.int32)
    return Panel(annotator[vote], votes.chosen[vote], seated / counts[:, None])


def _aggregated(corpus: Corpus, splits: tuple[str, ...], method: str) -> np.ndarray:
    items = corpus.part(*splits)
    return training_targets(corpus.votes_on(items), len(items), method)


def _simulated_folder() -> Path:
    folder = cli.cache_folder() / simulate.NAME
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not (folder / UTTERANCES).is_file():
            (folder / ANNOTATIONS).unlink(missing_ok=True)
            simulate.write_simulated(folder)
    log.info("No --config.data was given, so this uses the simulated corpus in %s.", folder)
    return folder
