"""Which items each step reads, in which folds, and in arrays of which sizes.

A row is a place in `Training.items`. Sizes are few and fixed, so that questions, folds and
corpora share compiled programs.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from madjax.answers.votes import Votes
from madjax.errors import InputError
from madjax.learners.contract import Setting, Training, Utterances
from madjax.learners.mad_gp.options import Options
from madjax.learners.numerics import padded, rounded_up
from madjax.learners.summaries import reads_context, view_names
from madjax.questions import RATING, Question, spans

CHUNK, LARGE_CHUNK = 128, 640  # rows at a time: to rank, and at most to compare with the landmarks
MAIN, LONE = "main", "lone"
_MOST_SPEAKERS, _FEWEST_ITEMS = 1000, 3  # other speakers count as strangers
_MOST_HELD_OUT = 16_384
_FEWEST_LONE = 0.2  # the share of lone training items at which one model serves both kinds


class Plan(NamedTuple):
    views: list[str]
    order: np.ndarray  # [N] the rows, shuffled
    fold: np.ndarray  # [N]
    folds: int
    speaker: np.ndarray  # [N] among those who can be recognised; -1 for the rest
    speakers: int  # S, padded
    size: int  # N, padded
    landmarks: np.ndarray  # [M] rows, repeated as padding

    @property
    def chunk(self) -> int:
        """Rows that split a fold evenly. Large chunks make better use of each pass over memory."""
        pieces = self.folds * math.ceil(self.size / (self.folds * LARGE_CHUNK))
        return rounded_up(math.ceil(self.size / pieces), CHUNK // 2)


class Task(NamedTuple):
    """A question, to be answered from some of the views."""

    question: Question
    views: list[str]
    rows: np.ndarray  # those with an answer, shuffled
    votes: Votes | None  # if the answers are to be inferred anew, with the features
    targets: np.ndarray  # [N, K] these three are `Training`'s, for the question's columns
    shares: np.ndarray
    variance: np.ndarray


class Chunk(NamedTuple):
    rows: np.ndarray  # [plan.chunk] all of one fold, and repeated as padding
    real: np.ndarray  # false for padding
    fold: int


def make_plan(
    options: Options, utterances: Utterances, training: Training, setting: Setting
) -> Plan:
    rng, count = np.random.default_rng(setting.seed), len(training.items)
    order = rng.permutation(count)
    # Units are dealt out speaker by speaker, so that every fold has its share of each.
    _, first, unit = np.unique(training.unit, return_index=True, return_inverse=True)
    turn = np.lexsort((rng.random(len(first)), training.speaker[first])).argsort()
    fold = turn[unit] % options.inner_folds

    # A speaker who is all in one fold cannot be recognised when held out. An effect of their own
    # would only take from the evidence what it could say of the next stranger.
    pairs = np.unique(training.speaker * options.inner_folds + fold)
    items = np.bincount(training.speaker) * (np.bincount(pairs // options.inner_folds) > 1)
    known = min(_MOST_SPEAKERS, int((items >= _FEWEST_ITEMS).sum()))
    known *= options.speakers and bool(training.speaker.any())
    rank = np.argsort(-items, kind="stable").argsort()[training.speaker]
    # The run's own folds differ in size, so all are padded to the whole corpus.
    size = rounded_up(count if setting.asked is None else len(utterances.context.progress), CHUNK)
    return Plan(
        views=view_names(utterances, training.items, options.context),
        order=order,
        fold=fold,
        folds=options.inner_folds,
        speaker=np.where(rank < known, rank, -1).astype(np.int32),
        speakers=rounded_up(int(known), 32),
        size=size,
        landmarks=np.resize(order, min(size, options.landmarks)),
    )


def make_tasks(
    options: Options, plan: Plan, utterances: Utterances, training: Training, setting: Setting
) -> dict[str, Task]:
    """By "QUESTION.main". If few items lack neighbours, a twin "QUESTION.lone" reads none."""
    lone, views = utterances.context.lone, {MAIN: plan.views}
    alone = [view for view in plan.views if not reads_context(view)]
    needed = setting.asked is None or lone[setting.asked].any()
    if needed and alone != plan.views and lone[training.items].mean() < _FEWEST_LONE:
        views[LONE] = alone
    tasks: dict[str, Task] = {}
    for index, (question, span) in enumerate(spans(training.questions)):
        known = [
            x[:, span].astype(np.float32)
            for x in (training.targets, training.shares, training.variance)
        ]
        rows = plan.order[~np.isnan(known[0][plan.order, 0])]
        if len(rows) < 2:
            raise InputError(
                "MAD-GP cross-validates, so it needs at least two training items with an answer "
                f"to {question.name!r}"
            )
        # A rating's target has a variance, with which the regression already weighs it.
        joint = options.joint and training.revisable and question.kind != RATING
        votes = training.votes[index] if joint else None
        for twin in views:
            tasks[f"{index}.{twin}"] = Task(question, views[twin], rows, votes, *known)
    return tasks


def chunks_of(plan: Plan, rows: np.ndarray) -> list[Chunk]:
    """Within a fold the rows are in order, as they lie on disk."""
    chunks, size = [], plan.chunk
    for fold in range(plan.folds):
        own = np.sort(rows[plan.fold[rows] == fold])
        for start in range(0, len(own), size):
            some = own[start : start + size]
            chunks.append(Chunk(np.resize(some, size), np.arange(size) < len(some), fold))
    return chunks


def held_out_chunks(plan: Plan, task: Task) -> tuple[list[Chunk], list[Chunk]]:
    """The items whose cross-validated predictions are kept, and the rest.

    The first hold every landmark too, as padding if need be.
    """
    kept, rest = task.rows[:_MOST_HELD_OUT], task.rows[_MOST_HELD_OUT:]
    chunks = chunks_of(plan, np.union1d(kept, plan.landmarks))
    is_kept = np.isin(np.arange(len(plan.order)), kept)
    return [c._replace(real=c.real & is_kept[c.rows]) for c in chunks], chunks_of(plan, rest)


def joined(plan: Plan, chunks: Sequence[Chunk], parts: Iterable[np.ndarray]) -> np.ndarray:
    """The real rows of a part for each held-out chunk, followed by zeros."""
    real = [np.asarray(part)[chunk.real] for chunk, part in zip(chunks, parts, strict=True)]
    return padded(np.concatenate(real), min(rounded_up(plan.size, 1024), _MOST_HELD_OUT))


def held_out_rows(plan: Plan, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `joined` gives, and which are real. The padding repeats one that is."""
    chunks, _ = held_out_chunks(plan, task)
    rows, real, _ = zip(*chunks, strict=True)
    is_real = joined(plan, chunks, real)
    return np.where(is_real, joined(plan, chunks, rows), task.rows[0]), is_real


def with_progress[Step](steps: Sequence[Step], doing: str) -> Iterable[Step]:
    """A bar appears on a terminal, once the work has taken a second."""
    return tqdm(steps, doing, leave=False, disable=None, delay=1, unit="chunk")
