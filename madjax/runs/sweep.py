"""Many runs on one corpus, in one process, so that they share compilations and bias models."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

from ml_collections import ConfigDict

from madjax import hosts
from madjax.corpus.corpus import Corpus
from madjax.learners.choice import choose_learner
from madjax.runs.targets import Targets
from madjax.runs.trainer import Shared, is_finished, run_name, train_on, unsuited

log = logging.getLogger(__name__)


class Swept(NamedTuple):
    """One config's runs, or why it has none."""

    name: str
    runs: list[Path]
    missing: str


def sweep(corpus: Corpus, configs: Sequence[ConfigDict], seeds: int, folder: Path) -> list[Swept]:
    """Runs each config from its own seed upwards.

    A run's folder is named after its config and data, so a finished one is found and skipped, a
    killed one resumes, and a change to either gives new runs beside the old.
    """
    hosts.use_all_cores()
    swept, waiting = [], []
    for config in configs:
        missing = unsuited(choose_learner(config), corpus)
        runs = []
        for seed in range(0 if missing else seeds):
            seeded = deepcopy(config)
            seeded.seed += seed
            chosen = choose_learner(seeded)
            runs.append(folder / "runs" / run_name(chosen, corpus))
            if not is_finished(runs[-1]):
                waiting.append((chosen, runs[-1]))
        swept.append(Swept(config.name, runs, missing))

    total = sum(len(row.runs) for row in swept)
    log.info("%d of %d runs are already finished.", total - len(waiting), total)
    shared = Shared(Targets(corpus.questions, corpus.votes), folder / "bias_models")
    for number, (chosen, run) in enumerate(waiting, total - len(waiting) + 1):
        log.info(
            "Run %d of %d: %s, seed %d", number, total, *map(chosen.config.get, ("name", "seed"))
        )
        train_on(corpus, chosen, run, shared)
    return swept
