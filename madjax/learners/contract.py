"""What a learner provides, and what it is given. docs/learners.md has an example.

Axes: N training items, M items asked about, K the questions' columns (see `madjax.questions`).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from madjax.answers.votes import Votes
from madjax.questions import Question
from madjax.types import Array, Context, Ragged


class Utterances(NamedTuple):
    """All that a learner sees at test time. Items are indices into it."""

    streams: dict[str, Ragged]
    context: Context


class Training(NamedTuple):
    """What is known of the training items. A question that nobody answered for an item is NaN."""

    questions: tuple[Question, ...]
    items: np.ndarray  # [N]
    targets: np.ndarray  # [N, K] 1 or 0 for a class; the aggregated value of a rating
    shares: np.ndarray  # [N, K] the mean vote: a class's share, or the plain mean of the ratings
    variance: np.ndarray  # [N, K] of a rating's target about the truth; 0 for a class
    votes: tuple[Votes, ...]  # for each question, with the items numbered from 0 to N
    speaker: np.ndarray  # [N] who speaks, from 0; all 0 where the corpus names nobody
    group: np.ndarray  # [N] `config.speaker_column`, by which F1 is averaged, from 0
    unit: np.ndarray  # [N] items that a learner's own cross-validation must keep together
    # Whether the targets are `auto`'s by the user's choice, so that features may improve them.
    revisable: bool = False


class Setting(NamedTuple):
    """The rest of what a fit may use."""

    seed: int
    folder: Path  # the run's, for checkpoints and logs
    shared: Path | None  # for work in common with a sweep's runs on the same data, targets and seed
    val_items: np.ndarray  # at least one, unless the learner is `calibrated`
    val_targets: np.ndarray  # [val items, K]
    # Who judged whom, without their answers: rows of item, annotator and group, held-out items too.
    judges: np.ndarray
    # In cross-validation: the only items that this model will be asked about,
    asked: np.ndarray | None = None
    # and one dict for all folds, where a learner may keep work that reads `Utterances` alone.
    memo: dict[str, Any] | None = None


class Model(NamedTuple):
    """A fitted learner, as the run folder stores it."""

    arrays: dict[str, Any]  # nested dicts of arrays
    sizes: Mapping[str, Any] = MappingProxyType({})  # whatever else it needs, as JSON can hold it
    bias_logits: np.ndarray | None = None  # [utterances, K] of a bias model; for reports only


class Scores(NamedTuple):
    """What a model says of each item."""

    # [M, K]. Multi-label: log-odds. Single-label: inputs of a softmax, in which "none" has 0.
    # Rating: the estimate.
    values: Array
    # [M, K] from a calibrated learner. A multi-label class is given where this is positive; by
    # default, where `values` is. Other columns are not read.
    margins: Array | None = None
    # [M, K] from a calibrated learner: a rating's standard error, for the mean of a panel like
    # those of the training items. Other columns are not read.
    deviations: Array | None = None
    attention: Array | None = None  # [M, streams, streams]; for reports only
    # [M, K] from a calibrated learner: as `values`, but for the share of annotators who would
    # choose each class. A rating's column is not read.
    shares: Array | None = None


@dataclass(frozen=True)
class Learner:
    """A way to learn answers from features."""

    # A NamedTuple whose fields, each with a default, are the learner's settings. If it has a
    # method `check`, that is called with no arguments, and raises an InputError for a wrong value.
    options: Any
    fit: Callable[[Any, Utterances, Training, Setting], Model]  # the first is the options
    predict: Callable[[Model, tuple[Question, ...], Utterances, np.ndarray], Scores]
    # Whether its scores need no tuning. If so it reads no val part, and none is made for it.
    # If not, the run fits probabilities, thresholds and intervals on val.
    calibrated: bool = False
    # Whether every host calls `fit` and `predict`. If not, the first host does, alone.
    all_hosts: bool = False
    # Whether its options are fields at the top of the config, as in `config.epochs`. If not, they
    # are in its own section, `config.learner`.
    top_level: bool = False
    # Given the options, the streams' names and the questions: why it cannot be fitted, or "".
    unsuited: Callable[[Any, list[str], tuple[Question, ...]], str] = lambda *_: ""
