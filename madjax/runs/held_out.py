"""What models say of items that they did not learn from: val and test, or each fold in turn."""

import io
import logging
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from madjax import hosts
from madjax.corpus.corpus import Corpus
from madjax.corpus.splits import Split, kept_apart, with_val
from madjax.errors import InputError, some_of
from madjax.evaluation.decisions import Decided, widened
from madjax.files import read_arrays, write_arrays
from madjax.learners.choice import Chosen
from madjax.runs.asking import ask
from madjax.runs.fitting import Room, fit, utterances_of
from madjax.runs.model_file import Trained
from madjax.runs.targets import Targets

log = logging.getLogger(__name__)


class HeldOut(NamedTuple):
    """Every array has a row for each of `items`, and the corpus's columns."""

    items: np.ndarray
    scored: np.ndarray  # False for an item whose features the model had met
    bias_logits: np.ndarray  # NaN without a bias model
    decided: Decided


def held_out(chosen: Chosen, trained: Trained, corpus: Corpus, *parts: str) -> HeldOut:
    items = corpus.part(*(parts or ("val", "test")))
    decided = ask(chosen.learner, trained, utterances_of(corpus), items)
    bias = trained.model.bias_logits
    bias = np.full_like(decided.logits, np.nan) if bias is None else bias[items]
    widen = partial(widened, own=trained.questions, wanted=corpus.questions)
    return HeldOut(items, ~corpus.repeats()[items], widen(bias, -30.0), decided.widened(widen))


def cross_validate(chosen: Chosen, corpus: Corpus, targets: Targets, room: Room) -> HeldOut:
    """Each fold's answers are stored, so a run that was stopped goes on with the next."""
    assert corpus.fold is not None
    names, answers = sorted(set(corpus.fold.tolist())), []
    for number, name in enumerate(names, 1):
        own, folder = corpus.fold == name, room.folder / "folds" / str(number)
        path = folder / "held_out.npz"
        if stored := _stored(path, everywhere=chosen.learner.all_hosts):
            log.info("Fold %d of %d is already finished.", number, len(names))
            answers.append(stored)
            continue
        log.info("Fold %d of %d: holding out %s.", number, len(names), some_of([name]))
        units = kept_apart(corpus.utterances[: len(own)], ~own, own)
        split = Split.all_training(corpus.voted, units)
        fold = with_split(chosen, corpus, split._replace(part=np.where(own, "test", split.part)))
        shared = room.shared and room.shared / f"fold{number}"
        trained = fit(chosen, fold, targets, Room(folder, shared, own.nonzero()[0], room.memo))
        answers.append(held_out(chosen, trained, fold, "test"))
        if hosts.is_first():
            fields = answers[-1]._asdict()
            write_arrays(path, fields.pop("decided")._asdict() | fields)
    order = np.concatenate([own.items for own in answers]).argsort()
    return jax.tree.map(lambda *folds: np.concatenate(folds)[order], *answers)


def with_split(chosen: Chosen, corpus: Corpus, split: Split) -> Corpus:
    """With a val part too, if the learner reads one."""
    if not chosen.learner.calibrated:
        split = with_val(split, chosen.config["split_seed"], [own.item for own in corpus.votes])
    return corpus._replace(split=split)


def _stored(path: Path, everywhere: bool) -> HeldOut | None:
    """The first host alone has the file. With `everywhere`, every host asks and is told."""
    content = np.frombuffer(path.read_bytes() if hosts.is_first() and path.is_file() else b"", "u1")
    try:
        arrays = read_arrays(
            io.BytesIO((hosts.sent_by_first(content) if everywhere else content).tobytes())
        )
    except InputError:
        return None
    decided = Decided(**{name: arrays.pop(name) for name in Decided._fields})
    return HeldOut(**arrays, decided=decided)
