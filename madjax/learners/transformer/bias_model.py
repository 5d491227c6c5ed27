"""The first stage: fits a bias model on the training items, and asks it about every item."""

from collections.abc import Callable, Iterator

import numpy as np

from madjax import hosts
from madjax.answers.votes import Votes
from madjax.corpus.features import matching
from madjax.errors import InputError
from madjax.evaluation.metrics import sum_by_group
from madjax.files import digest, read_arrays, sole_writer, write_arrays
from madjax.learners.contract import Setting, Training, Utterances
from madjax.learners.transformer.axes import Options
from madjax.learners.transformer.batching.row_plan import plan_rows
from madjax.learners.transformer.forward import infer
from madjax.learners.transformer.labels import plain_labels, stacked_votes
from madjax.learners.transformer.loop import Draw, Schedule, Task, fit
from madjax.learners.transformer.network.classifiers import BiasOnly, Classifier, Fusion
from madjax.learners.transformer.step import Recipe
from madjax.learners.transformer.tasks import epoch_batches, feature_task
from madjax.methods.bias import FromIds, FromStreams
from madjax.methods.objective import plain_losses
from madjax.methods.samplers import shuffle
from madjax.types import Ragged

_Fitted = Callable[
    [Classifier, Task], np.ndarray
]  # fits a network, and asks it about every example


def bias_logits(
    source: FromIds | FromStreams,
    options: Options,
    utterances: Utterances,
    training: Training,
    setting: Setting,
) -> np.ndarray:
    """The bias model's logits for every utterance. They are stored, and so frozen."""
    read = [options.epochs, options.batch_size, options.learning_rate, options.model, options.bias]
    folder = setting.shared / digest(read) if setting.shared else setting.folder / "bias"
    path = folder / "logits.npz"
    unknown = np.full((len(utterances.context.progress), training.targets.shape[1]), np.nan, "f4")

    def stored() -> np.ndarray:
        try:
            return read_arrays(path)["logits"]
        except InputError, FileNotFoundError, KeyError:  # The checkpoint gives them again.
            return unknown

    def fitted(network: Classifier, task: Task) -> np.ndarray:
        # Another seed than the main model's, which would otherwise start as its twin.
        schedule = Schedule(2**31 - 1 - setting.seed, options.epochs, options.checkpoint_steps)
        recipe = Recipe(network, plain_losses, None, options.learning_rate)
        weights, examples = fit(recipe, task, schedule, folder), np.arange(len(task.plan.shape_of))
        return np.asarray(infer(network, weights, task.plan, examples).logits)

    with hosts.held_by_first(sole_writer(folder)):
        logits = hosts.from_first(stored, like=unknown)
        if np.isnan(logits).all():
            if isinstance(source, FromIds):
                logits = _from_ids(source, options, training, setting, fitted, len(unknown))
            else:
                logits = _from_streams(source, options, utterances, training, setting.seed, fitted)
            hosts.from_first(lambda: write_arrays(path, {"logits": logits}))
    return logits


def _from_streams(
    source: FromStreams,
    options: Options,
    utterances: Utterances,
    training: Training,
    seed: int,
    fitted: _Fitted,
) -> np.ndarray:
    names = matching(list(utterances.streams), source.streams)
    streams, labels = [utterances.streams[name] for name in names], plain_labels(training.targets)
    task = feature_task("bias model", options, seed, streams, training.items, labels, shuffle)
    return fitted(Fusion(training.targets.shape[1], **options.model), task)


def _from_ids(
    source: FromIds,
    options: Options,
    training: Training,
    setting: Setting,
    fitted: _Fitted,
    num_utterances: int,
) -> np.ndarray:
    """The largest logit among the annotators who voted on each item; 0 where nobody did."""
    item, annotator, group = setting.judges.T
    votes, group_of = stacked_votes(training.votes), np.zeros(num_utterances, int)
    group_of[item] = group
    if not source.annotator:  # One vote for each item: its target.
        votes = Votes(np.arange(len(training.items)), 0 * training.items, training.targets)
    ids = np.column_stack(
        [np.r_[votes.annotator, annotator], group_of[np.r_[training.items[votes.item], item]]]
    )
    pairs, pair = np.unique(ids[:, list(source)], axis=0, return_inverse=True)
    pair_of_vote, pair_of_judge = np.split(pair, [len(votes.item)])
    trained = pairs[np.unique(pair_of_vote)]
    streams, id_counts = zip(*map(_id_stream, pairs.T, trained.T, strict=True), strict=True)

    task = _vote_task(options, setting.seed, list(streams), votes, pair_of_vote, training.targets)
    by_pair = fitted(BiasOnly(votes.chosen.shape[1], **options.model, id_counts=id_counts), task)
    logits = np.full((num_utterances, by_pair.shape[1]), -np.inf, np.float32)
    np.maximum.at(logits, item, by_pair[pair_of_judge])
    return np.nan_to_num(logits, neginf=0)


def _id_stream(ids: np.ndarray, trained: np.ndarray) -> tuple[Ragged, int]:
    """One token per example, masked where training never met the id; and the number of ids."""
    known = np.unique(trained)
    codes = np.searchsorted(known, ids).astype(np.int32)[:, None]
    return Ragged(codes, np.arange(len(ids)), np.isin(ids, known).astype(int)), len(known)


def _vote_task(
    options: Options,
    seed: int,
    streams: list[Ragged],
    votes: Votes,
    pair_of_vote: np.ndarray,
    targets: np.ndarray,
) -> Task:
    """A batch is every vote on a batch of items.

    Votes with the same ids have the same input, so they are one example: its target is their mean
    and its weight their number. That leaves the loss as it is, for a fraction of the work.
    """
    ends = np.searchsorted(votes.item, np.arange(len(targets) + 1))
    first, last = ends[:-1], ends[1:]
    answered, chosen = ~np.isnan(votes.chosen), np.nan_to_num(votes.chosen)

    def draws(epoch: int) -> Iterator[Draw]:
        for batch in epoch_batches(options, seed, shuffle, targets, epoch):
            cast = np.concatenate([range(first[item], last[item]) for item in batch])
            pairs, place, count = np.unique(
                pair_of_vote[cast], return_inverse=True, return_counts=True
            )
            ticks, asked = (sum_by_group(x[cast], place, len(pairs)) for x in (chosen, answered))
            labels = plain_labels(ticks / asked.clip(1))._replace(weights=asked / count[:, None])
            yield Draw(pairs, labels, count / count.sum())

    most_votes = np.sort(last - first)[-options.batch_size :].sum()
    size = min(len(streams[0].length), int(most_votes))
    plan = plan_rows(streams, size, options.micro_batch_tokens)
    return Task(
        "bias model", plan, (), len(epoch_batches(options, seed, shuffle, targets, 0)), draws
    )
