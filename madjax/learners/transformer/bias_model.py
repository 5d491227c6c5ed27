"""The first stage: fits a bias model on the training items, and asks it about every item."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from madjax import hosts
from madjax.answers.votes import Votes
from madjax.corpus.features import matching
from madjax.corpus.reading import Corpus
from madjax.errors import InputError
from madjax.evaluation.metrics import sum_by_group
from madjax.files import read_arrays, sole_writer, write_arrays
from madjax.learners.transformer.batching.row_plan import plan_rows
from madjax.learners.transformer.forward import infer
from madjax.learners.transformer.loop import Draw, Schedule, Task, fit
from madjax.learners.transformer.network.classifiers import BiasOnly, Classifier, Fusion
from madjax.learners.transformer.step import Recipe
from madjax.learners.transformer.tasks import epoch_batches, feature_task, plain_labels
from madjax.methods.bias import FromIds, FromStreams
from madjax.methods.objective import plain_losses
from madjax.methods.samplers import shuffle
from madjax.types import Ragged


def missing_input(source: FromIds | FromStreams | None, corpus: Corpus) -> str:
    """What the bias model needs and the corpus lacks; empty if nothing."""
    if isinstance(source, FromStreams) and not matching(list(corpus.features), source.streams):
        return f"needs a {source.streams.strip('*')} stream"
    return ""


def bias_logits(
    source: FromIds | FromStreams,
    config: ConfigDict,
    corpus: Corpus,
    targets: np.ndarray,
    folder: Path,
) -> np.ndarray:
    """The bias model's logits [N, K]. They are stored, and so frozen by construction."""
    path = folder / "logits.npz"
    unknown = np.full((len(corpus.items), len(corpus.classes)), np.nan, np.float32)

    def stored() -> np.ndarray:
        try:
            return read_arrays(path)["logits"]
        except (InputError, FileNotFoundError, KeyError):  # The checkpoint gives them again.
            return unknown

    with hosts.held_by_first(sole_writer(folder)):
        logits = hosts.from_first(stored, like=unknown)
        if np.isnan(logits).all():
            if isinstance(source, FromIds):
                logits = _from_ids(source, config, corpus, targets, folder)
            else:
                logits = _from_streams(source, config, corpus, targets, folder)
            hosts.from_first(lambda: write_arrays(path, {"logits": logits}))
    return logits


def _from_streams(
    source: FromStreams,
    config: ConfigDict,
    corpus: Corpus,
    targets: np.ndarray,
    folder: Path,
) -> np.ndarray:
    names = matching(list(corpus.features), source.streams)
    streams = [corpus.features[name].frames for name in names]
    train = corpus.part("train")
    task = feature_task("bias model", config, streams, train, plain_labels(targets), shuffle)
    model = Fusion(len(corpus.classes), **config.model)
    return _fitted_logits(model, task, config, folder)


def _from_ids(
    source: FromIds,
    config: ConfigDict,
    corpus: Corpus,
    targets: np.ndarray,
    folder: Path,
) -> np.ndarray:
    """The largest logit among the annotators who voted on each item."""
    votes, train = corpus.votes, corpus.part("train")
    if not source.annotator:
        # One vote per item, its target. Only those of training items are ever read.
        chosen = np.zeros((len(corpus.items), len(corpus.classes)))
        chosen[train] = targets
        votes = Votes(np.arange(len(chosen)), np.zeros(len(chosen), int), chosen)
    ids = np.column_stack([votes.annotator, corpus.speaker[votes.item]])[:, list(source)]
    pairs, pair_of_vote = np.unique(ids, axis=0, return_inverse=True)
    trained = pairs[np.unique(pair_of_vote[np.isin(votes.item, train)])]
    streams, id_counts = zip(*map(_id_stream, pairs.T, trained.T), strict=True)

    task = _vote_task(config, list(streams), votes, pair_of_vote, train, targets)
    model = BiasOnly(len(corpus.classes), **config.model, id_counts=id_counts)
    logits = _fitted_logits(model, task, config, folder)
    first_vote = np.searchsorted(votes.item, np.arange(len(corpus.items)))
    return np.maximum.reduceat(logits[pair_of_vote], first_vote)


def _fitted_logits(model: Classifier, task: Task, config: ConfigDict, folder: Path) -> np.ndarray:
    """Fits `model`, and asks it about every example in the task's streams."""
    # Another seed than the main model's, which would otherwise start as its twin.
    schedule = Schedule(2**31 - 1 - config.seed, config.epochs, config.checkpoint_steps)
    weights = fit(Recipe(model, plain_losses, None, config.learning_rate), task, schedule, folder)
    examples = np.arange(len(task.plan.shape_of))
    return np.asarray(infer(model, weights, task.plan, examples).logits)


def _id_stream(ids: np.ndarray, trained: np.ndarray) -> tuple[Ragged, int]:
    """One token per example, masked where training never met the id; and the number of ids."""
    known = np.unique(trained)
    codes = np.searchsorted(known, ids).astype(np.int32)[:, None]
    return Ragged(codes, np.arange(len(ids)), np.isin(ids, known).astype(int)), len(known)


def _vote_task(
    config: ConfigDict,
    streams: list[Ragged],
    votes: Votes,
    pair_of_vote: np.ndarray,
    train: np.ndarray,
    targets: np.ndarray,
) -> Task:
    """A batch is every vote on a batch of items.

    Votes with the same ids have the same input, so they are one example: its target is their mean
    and its weight their number. That leaves the loss as it is, for a fraction of the work.
    """
    first, last = np.searchsorted(votes.item, train), np.searchsorted(votes.item, train + 1)

    def draws(epoch: int) -> Iterator[Draw]:
        for batch in epoch_batches(config, shuffle, targets, epoch):
            cast = np.concatenate([range(first[item], last[item]) for item in batch])
            pairs, place, count = np.unique(
                pair_of_vote[cast], return_inverse=True, return_counts=True
            )
            chosen = sum_by_group(votes.chosen[cast], place, len(pairs))
            yield Draw(pairs, plain_labels(chosen / count[:, None]), count / count.sum())

    most_votes = np.sort(last - first)[-config.batch_size :].sum()
    size = int(min(len(streams[0].length), most_votes))
    plan = plan_rows(streams, size, config.micro_batch_tokens)
    return Task("bias model", plan, (), len(epoch_batches(config, shuffle, targets, 0)), draws)
