"""One run: from a config to a fitted learner, its evaluation and its files."""

import logging
import re
import zlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from madjax import hosts
from madjax.corpus.reading import Corpus
from madjax.errors import InputError, some_of
from madjax.evaluation.record import RECORD
from madjax.files import read_arrays, read_json
from madjax.learners.transformer.axes import build_method
from madjax.learners.transformer.bias_model import missing_input
from madjax.learners.transformer.learner import fit_network, training_labels
from madjax.runs import folder, inputs, pooled_stage
from madjax.runs.model_file import read_model
from madjax.runs.results import write_results

log = logging.getLogger(__name__)


class Shared(NamedTuple):
    """What the runs of a sweep work out once between them."""

    targets: inputs.Targets
    bias_models: Path | None  # None keeps each in its run's folder


def train(config: ConfigDict, workdir: Path | str | None = None) -> Path:
    """Trains, or resumes, the run that `config` describes, and returns its folder.

    Without `workdir`, the folder is under `runs/` and named after the config and the corpus.
    """
    hosts.use_all_cores()
    build_method(config)  # A wrong config is refused before the corpus is read.
    corpus = hosts.together(lambda: inputs.load_corpus(config))
    run = Path(workdir) if workdir else Path("runs") / run_name(config, corpus)
    train_on(corpus, config, run, Shared(inputs.Targets(corpus), None))
    return run


def run_name(config: ConfigDict, corpus: Corpus) -> str:
    """Differs between runs that differ."""
    words = re.findall(r"\w+", config.name.lower())
    identity = folder.identity(folder.plain_config(config), _data_digest(config, corpus))
    return "-".join([*words, f"seed{config.seed}", folder.digest(identity)])


def train_on(corpus: Corpus, config: ConfigDict, run: Path, shared: Shared) -> None:
    method = build_method(config)
    if missing := missing_input(method.bias, corpus):
        raise InputError(f"config.bias {missing}, and the corpus has {some_of(corpus.features)}")
    plain, data = folder.plain_config(config), _data_digest(config, corpus)
    _check_hosts_agree(folder.digest([plain | {"data": data}]).encode())
    targets = shared.targets.train(config.targets)
    truth = shared.targets.truth(config.eval_targets or config.targets)
    _check_hosts_agree(targets.tobytes())
    if method.mad_gp is not None:
        fit = partial(pooled_stage.fit_mad_gp, method.mad_gp, config.seed, corpus, targets)
    elif config.learner.name == "logistic":
        fit = partial(pooled_stage.fit_baseline, corpus, targets, truth)
    else:
        labels = training_labels(method, config, corpus, targets)
        fit = partial(fit_network, method, config, corpus, labels, truth, run, shared.bias_models)
    with hosts.held_by_first(folder.claim(run, plain, data)):
        if is_finished(run):
            log.info("%s already holds this run, finished.", run)
            return
        hosts.from_first(partial((run / folder.METRICS).unlink, missing_ok=True))
        # A pooled learner takes seconds, on one host.
        fitted = fit() if config.learner.name == "transformer" else hosts.from_first(fit)
        hosts.from_first(lambda: write_results(run, config.learner.name, corpus, truth, fitted))


def is_finished(run: Path) -> bool:
    """Whether `run` holds whole results. Damaged ones count as none, and so are made again."""
    return bool(hosts.from_first(lambda: np.int32(_has_results(run)), like=np.int32(0)))


def _has_results(run: Path) -> bool:
    if not (run / folder.METRICS).is_file():
        return False
    try:
        read_json(run / folder.METRICS)
        read_arrays(run / RECORD)
        read_model(run)
    except (InputError, FileNotFoundError):
        log.warning("%s: some of its results are damaged or missing.", run)
        return False
    return True


def _check_hosts_agree(content: bytes) -> None:
    if len(np.unique(hosts.from_each(np.uint32(zlib.crc32(content))))) > 1:
        raise InputError("the hosts differ in their config or corpus; give all the same")


def _data_digest(config: ConfigDict, corpus: Corpus) -> str:
    reads_more = config.learner.name == "mad_gp"
    return pooled_stage.mad_gp_digest(corpus) if reads_more else corpus.digest()
