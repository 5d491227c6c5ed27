"""One run: from a config to a fitted learner, its evaluation and its files."""

import logging
import re
from functools import partial
from pathlib import Path

from ml_collections import ConfigDict

from madjax.build import build_method
from madjax.data.corpus import Corpus
from madjax.errors import InputError, some_of
from madjax.runs import folder, inputs, pooled_stage
from madjax.runs.bias_stage import missing_input
from madjax.runs.network_stage import fit_network, training_labels
from madjax.runs.results import write_results

log = logging.getLogger(__name__)


def train(config: ConfigDict, workdir: Path | str | None = None) -> Path:
    """Trains, or resumes, the run that `config` describes, and returns its folder.

    Without `workdir`, the folder is under `runs/` and named after the config and the corpus.
    """
    build_method(config)  # A wrong config is refused before the corpus is read.
    corpus = inputs.load_corpus(config)
    run = Path(workdir) if workdir else Path("runs") / run_name(config, corpus)
    train_on(corpus, config, run)
    return run


def run_name(config: ConfigDict, corpus: Corpus) -> str:
    """Differs between runs that differ."""
    words = re.findall(r"\w+", config.name.lower())
    identity = folder.identity(folder.plain_config(config), _data_digest(config, corpus))
    return "-".join([*words, f"seed{config.seed}", folder.digest(identity)])


def train_on(corpus: Corpus, config: ConfigDict, run: Path, shared: Path | None = None) -> None:
    """Runs that name one `shared` folder fit each bias model once between them."""
    method = build_method(config)
    if missing := missing_input(method.bias, corpus):
        raise InputError(f"config.bias {missing}, and the corpus has {some_of(corpus.features)}")
    targets = inputs.train_targets(corpus, config.targets)
    truth = inputs.eval_truth(corpus, config.eval_targets or config.targets)
    if method.mad_gp is not None:
        fit = partial(pooled_stage.fit_mad_gp, method.mad_gp, config.seed, corpus, targets)
    elif config.learner.name == "logistic":
        fit = partial(pooled_stage.fit_baseline, corpus, targets, truth)
    else:
        labels = training_labels(method, config, corpus, targets)
        fit = partial(fit_network, method, config, corpus, labels, truth, run, shared)
    with folder.claim(run, folder.plain_config(config), _data_digest(config, corpus)):
        if (run / folder.METRICS).is_file():
            log.info("%s already holds this run, finished.", run)
        else:
            write_results(run, config.learner.name, corpus, truth, fit())


def _data_digest(config: ConfigDict, corpus: Corpus) -> str:
    reads_more = config.learner.name == "mad_gp"
    return pooled_stage.mad_gp_digest(corpus) if reads_more else corpus.digest()
