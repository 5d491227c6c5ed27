"""One run: from a config to a fitted learner, its evaluation and its files."""

import logging
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from madjax import hosts
from madjax.corpus.corpus import Corpus
from madjax.corpus.splits import SPLITS
from madjax.errors import InputError
from madjax.evaluation.record import RECORD
from madjax.files import check_local, digest, read_arrays, read_json
from madjax.learners.choice import Chosen, choose_learner
from madjax.runs import folder, inputs
from madjax.runs.fitting import Room, fit
from madjax.runs.held_out import HeldOut, cross_validate, held_out, with_split
from madjax.runs.identity import CODE, identity, plain_config
from madjax.runs.model_file import Trained, read_model
from madjax.runs.results import HELD_OUT, REPORT, write_run
from madjax.runs.targets import Targets, methods_for, scoring_methods

log = logging.getLogger(__name__)


class Shared(NamedTuple):
    """What the runs of a sweep work out once between them."""

    targets: Targets
    folder: Path | None  # None keeps each run's work in its own


def train(config: ConfigDict, workdir: Path | str | None = None) -> Path:
    """Trains, or resumes, the run that `config` describes, and returns its folder.

    Without `workdir`, the folder is under `runs/` and named after the config and the corpus.
    """
    hosts.use_all_cores()
    chosen = choose_learner(config)  # A wrong config is refused before the corpus is read.
    check_local(Path(workdir or "runs"))
    corpus = hosts.together(lambda: inputs.load_corpus(config))
    run = Path(workdir) if workdir else Path("runs") / run_name(chosen, corpus)
    train_on(corpus, chosen, run, Shared(Targets(corpus.questions, corpus.votes), None))
    return run


def train_on(corpus: Corpus, chosen: Chosen, run: Path, shared: Shared) -> None:
    config, which = chosen.config, identity(chosen.config, corpus)
    if why := unsuited(chosen, corpus):
        raise InputError(f"{config['name']} {why}")
    if len(np.unique(hosts.from_each(np.array(digest(which), "S")))) > 1:
        raise InputError("the hosts differ in their config or corpus; give all the same")
    holds_run = hosts.from_each(np.array((run / folder.RUN).is_file()))
    if holds_run.any() and not holds_run[0]:  # A TPU pod numbers its hosts afresh at each start.
        raise InputError(
            f"{run}: is on host {holds_run.argmax()}, and host 0 cannot see it; put it in a folder "
            "that all hosts share, and repeat the command to resume"
        )
    if chosen.learner.calibrated:
        corpus = corpus._replace(split=corpus.split.without_spare())
    methods = {
        "targets": methods_for(corpus.questions, config["targets"]),
        "eval_targets": scoring_methods(
            corpus.questions, config["targets"], config["eval_targets"]
        ),
    }
    _announce(corpus, methods)
    common = (
        "data",
        "surroundings",
        "kinds",
        CODE,
        "config.targets",
        "config.seed",
        "config.split_seed",
    )
    room = Room(run, shared.folder and shared.folder / digest([which[name] for name in common]))

    with hosts.held_by_first(folder.claim(run, plain_config(config), which)):
        if is_finished(run):
            log.info("%s already holds this run, finished.", run)
            return
        hosts.from_first(partial((run / folder.METRICS).unlink, missing_ok=True))
        work = partial(_fit_and_test, chosen, corpus, shared.targets, room)
        results = work() if chosen.learner.all_hosts else hosts.from_first(work)
        hosts.from_first(lambda: write_run(run, corpus, shared.targets, methods, *results))


def _fit_and_test(
    chosen: Chosen, corpus: Corpus, targets: Targets, room: Room
) -> tuple[Trained, HeldOut]:
    """The model to keep, and what was said of items by a model that had not seen them."""
    if corpus.fold is None:
        trained = fit(chosen, corpus, targets, room)
        return trained, held_out(chosen, trained, corpus)
    room = room._replace(memo={})
    answers = cross_validate(chosen, corpus, targets, room)
    return fit(chosen, with_split(chosen, corpus, corpus.split), targets, room), answers


def unsuited(chosen: Chosen, corpus: Corpus) -> str:
    """Why the learner cannot be fitted on this corpus; empty if it can."""
    return chosen.learner.unsuited(chosen.options, list(corpus.features), corpus.questions)


def run_name(chosen: Chosen, corpus: Corpus) -> str:
    """Differs between runs that differ."""
    words = re.findall(r"\w+", chosen.config["name"].lower())
    which = digest(identity(chosen.config, corpus))
    return "-".join([*words, f"seed{chosen.config['seed']}", which])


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
        for name in (HELD_OUT, REPORT):
            (run / name).stat()
    except InputError, FileNotFoundError:
        log.warning("%s: some of its results are damaged or missing.", run)
        return False
    return True


def _announce(corpus: Corpus, methods: dict[str, tuple[str, ...]]) -> None:
    if corpus.fold is None:
        counts = ", ".join(f"{len(corpus.part(name)):,} {name}" for name in SPLITS)
        chosen = ", with val taken from the rest" if corpus.split.spare.any() else ""
        log.info("Split: %s%s.", counts, chosen)
    else:
        log.info("Cross-validation over %d folds.", len(np.unique(corpus.fold)))
    gold = "gold where it is known, else " * bool(np.isfinite(corpus.gold).any())
    for question, learned, scored in zip(corpus.questions, *methods.values(), strict=True):
        log.info(
            "%r (%s) is learned from the aggregator %r, and scored on %s%r.",
            *(question.name, question.kind, learned, gold, scored),
        )
