"""MAD-GP: votes as evidence in the utterance plus a bias towards its speaker.

A Gaussian process separates the two on training items, whose speakers are known. At test time the
bias is averaged over whoever the features suggest is speaking. Everything that turns these into
probabilities and labels is fitted on cross-validated predictions. docs/best.md has the reasons.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import starmap
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import pandas as pd

from madjax.learners import contract
from madjax.learners.logistic import apply_logistic, fit_logistic
from madjax.learners.mad_gp import recognition, regression
from madjax.learners.mad_gp.decisions import best_cuts
from madjax.learners.mad_gp.kernel import Kernel, covariance, fit_kernel
from madjax.learners.summaries import (
    OF_CONTEXT,
    Utterances,
    Views,
    fit_quantiles,
    normal_scores,
    rows_of,
    summarise,
    view_names,
)
from madjax.questions import Question

_FOLDS = 5
_LANDMARKS = 2048
_BLOCKS, _BLOCK_SIZE = 3, 512
_CHUNK = 1024
_MOST_SPEAKERS, _FEWEST_ITEMS = 1000, 3  # other speakers count as strangers
_USUAL_SLOPE, _OWN_PENALTY, _OTHER_PENALTY = 2.5, 10.0, 15.0
_LINK_ITEMS = 20_000
_MAIN, LONE = "main", "lone"
_FEWEST_LONE = 0.2  # the share of lone training items at which one model serves both kinds


class Options(NamedTuple):
    votes: float = 0.5  # the vote share's part in the target; the label has the rest
    speakers: bool = True  # model and recognise the training speakers
    context: bool = True  # read the neighbouring utterances, and the place in the conversation
    own_threshold: float = 0.5  # how far a speaker's threshold moves from the shared to their own


class Training(NamedTuple):
    """The training items, and what is known of them alone."""

    items: np.ndarray  # [N] indices into the utterances
    labels: np.ndarray  # [N, K]
    vote_share: np.ndarray  # [N, K]
    person: np.ndarray  # [N] who speaks
    cell: np.ndarray  # [N] the metric's speaker, which may be a group of people
    unit: np.ndarray  # [N] items of one unit are held out together


class _Fit(NamedTuple):
    """What is learned from some folds."""

    weights: np.ndarray  # [landmarks, K]
    effects: np.ndarray  # [S, K]
    discriminants: Views  # each [width + 1, S]
    met: np.ndarray  # [S] the speakers in those folds


_Sums: TypeAlias = tuple[regression.Sums, dict[str, recognition.Sums]]


class Model(NamedTuple):
    quantiles: Views
    landmarks: Views
    kernel: dict[str, np.ndarray]
    fitted: dict[str, Any]  # the fields of `_Fit`
    link: np.ndarray  # [3 K + 1, K] from evidence and bias to log-odds
    cut: np.ndarray  # [K] in log-odds
    cut_shifts: np.ndarray  # [S, K]


def fit(
    utterances: Utterances, training: Training, seed: int, options: Options
) -> dict[str, Model]:
    """A model that has seldom gone without neighbours gets a twin that reads none."""
    models = {_MAIN: _fit(utterances, training, seed, options)}
    if options.context and utterances.context.lone[training.items].mean() < _FEWEST_LONE:
        models[LONE] = _fit(utterances, training, seed, options._replace(context=False))
    return models


def predict(
    models: dict[str, Model], utterances: Utterances, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each label's score, which is positive where it is given, and its calibrated log-odds."""
    chosen = np.where(utterances.context.lone[items] & (LONE in models), LONE, _MAIN)
    scores, log_odds = np.zeros((2, len(items), len(models[_MAIN].cut)))
    for name, model in models.items():
        for rows in _chunked(np.flatnonzero(chosen == name)):
            views = _views(utterances, items[rows], model.quantiles)
            across = covariance(Kernel(**model.kernel), views, model.landmarks)
            terms, chance = _terms(_Fit(**model.fitted), views, across)
            log_odds[rows] = apply_logistic(terms, model.link)
            scores[rows] = log_odds[rows] - model.cut - chance @ model.cut_shifts
    return scores, log_odds


def _fit(utterances: Utterances, training: Training, seed: int, options: Options) -> Model:
    """Reads the features twice, a chunk at a time, so that memory does not grow with them."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(training.items))
    sample = order[:_LANDMARKS]
    names = view_names(utterances, training.items, options.context)
    raw = summarise(utterances, training.items[sample], names)
    quantiles = {name: fit_quantiles(view) for name, view in raw.items()}
    landmarks = {name: normal_scores(raw.pop(name), quantiles[name]) for name in names}
    targets = _standardised(
        options.votes * training.vote_share + (1 - options.votes) * training.labels
    )
    known = _known_speakers(training.person, _MOST_SPEAKERS if options.speakers else 0)
    fold = _folds(rng, training)

    def speakers(rows: np.ndarray) -> np.ndarray:
        return (training.person[rows, None] == known).astype(np.float32)

    blocks = _blocks(len(sample))
    kernel = jax.device_get(
        fit_kernel(rows_of(landmarks, blocks), speakers(sample)[blocks], targets[sample][blocks])
    )
    among = covariance(kernel, landmarks, landmarks)
    root = regression.root_of(among)
    others = np.setdiff1d(np.arange(len(fold)), sample)

    def chunks(number: int) -> Iterator[tuple[np.ndarray, Views, np.ndarray]]:
        """A fold's rows, with their views and their covariances with the landmarks."""
        own = fold[sample] == number
        yield sample[own], rows_of(landmarks, own), among[own]
        for rows in _chunked(others[fold[others] == number]):
            views = _views(utterances, training.items[rows], quantiles)
            yield rows, views, covariance(kernel, views, landmarks)

    def sums(rows: np.ndarray, views: Views, across: np.ndarray) -> _Sums:
        who = speakers(rows)
        by_view = {name: recognition.sums(views[name], who) for name in names if _telling(name)}
        return regression.sums(root, across, who, targets[rows]), by_view

    by_fold = [reduce(_add, starmap(sums, chunks(f))) for f in range(fold.max() + 1)]
    # A fit without each fold, and last the one on all items.
    fits = [
        _solve(kernel, root, reduce(_add, by_fold[:f] + by_fold[f + 1 :]))
        for f in range(len(by_fold) + 1)
    ]
    fits = _fuse(fits, landmarks, speakers(sample), fold[sample])

    terms = np.zeros((len(fold), 3 * targets.shape[1]), np.float32)
    for number, without in enumerate(fits[:-1]):
        for rows, views, across in chunks(number):
            terms[rows] = _terms(without, views, across)[0]
    link = _fit_link(terms[order[:_LINK_ITEMS]], training.labels[order[:_LINK_ITEMS]])
    cut, own = best_cuts(apply_logistic(terms, link), training.cell)
    shifts = pd.DataFrame(own[training.cell] - cut).groupby(training.person).mean().loc[known]
    return Model(
        quantiles=quantiles,
        landmarks=landmarks,
        kernel=kernel._asdict(),
        fitted=fits[-1]._asdict(),
        link=link,
        cut=cut,
        cut_shifts=options.own_threshold * shifts.to_numpy(),
    )


def _chunked(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]


def _views(utterances: Utterances, items: np.ndarray, quantiles: Views) -> Views:
    raw = summarise(utterances, items, list(quantiles))
    return {name: normal_scores(view, quantiles[name]) for name, view in raw.items()}


def _standardised(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)).astype(np.float32)


def _known_speakers(person: np.ndarray, most: int) -> np.ndarray:
    """Those with enough items to be recognised."""
    counts = np.bincount(person)
    return np.argsort(-counts, kind="stable")[: min(most, (counts >= _FEWEST_ITEMS).sum())]


def _folds(rng: np.random.Generator, training: Training) -> np.ndarray:
    """Deals out the units speaker by speaker, so that every fold has its share of each."""
    _, first, unit = np.unique(training.unit, return_index=True, return_inverse=True)
    turn = np.lexsort((rng.random(len(first)), training.person[first])).argsort()
    return turn[unit] % _FOLDS


def _blocks(landmarks: int) -> np.ndarray:
    """Equal blocks of the first landmarks, on which the kernel is fitted."""
    size = min(landmarks, _BLOCKS * _BLOCK_SIZE)
    count = -(-size // _BLOCK_SIZE)
    return np.arange(size // count * count).reshape(count, -1)


def _telling(view: str) -> bool:
    """Whether a view may help to recognise the speaker."""
    return not view.endswith((*OF_CONTEXT, "length"))


def _add(first: _Sums, second: _Sums) -> _Sums:
    return jax.tree.map(np.add, first, second)


def _solve(kernel: Kernel, root: np.ndarray, sums: _Sums) -> _Fit:
    weights, effects = regression.solve(root, sums[0], kernel.noise, kernel.speaker)
    discriminants = {name: recognition.discriminant(view) for name, view in sums[1].items()}
    return _Fit(weights, effects, discriminants, met=sums[0].speaker_items > 0)


def _fuse(fits: list[_Fit], views: Views, speakers: np.ndarray, fold: np.ndarray) -> list[_Fit]:
    """Weights each view's discriminants by how well they recognise held-out items."""
    names = list(fits[0].discriminants)
    by_view = np.zeros((len(names), *speakers.shape), np.float32)
    for number, without in enumerate(fits[:-1]):
        rows = fold == number
        by_view[:, rows] = [
            recognition.scores(views[name][rows], without.discriminants[name]) for name in names
        ]
    met = np.array([without.met for without in fits])[fold]
    *weights, intercept = recognition.fit_fusion(by_view, met, speakers)

    def weighted(discriminant: np.ndarray, weight: float) -> np.ndarray:
        return np.vstack(
            [weight * discriminant[:-1], weight * discriminant[-1] + intercept / len(names)]
        )

    by_name = dict(zip(names, weights, strict=True))
    return [
        f._replace(discriminants=jax.tree.map(weighted, f.discriminants, by_name)) for f in fits
    ]


def _terms(fitted: _Fit, views: Views, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The link's inputs [N, 3 K], and the chance [N, S] of each speaker."""
    scores = [recognition.scores(views[name], d) for name, d in fitted.discriminants.items()]
    chance = recognition.posterior(np.sum(scores, axis=0), fitted.met)
    evidence, bias = across @ fitted.weights, chance @ fitted.effects
    # These estimate rates, whose logarithms are nearer to log-odds where a class is rare.
    return np.arcsinh(np.hstack([evidence + bias, evidence, bias])), chance


def _fit_link(terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A class leans on its own prediction, and on the rest only as far as the data insist.

    The usual slope stands where cross-validation says nothing, as when all positives share a fold.
    """
    own = np.eye(terms.shape[1] + 1, labels.shape[1])
    penalty = np.where(own[:-1], _OWN_PENALTY, _OTHER_PENALTY)
    usual = _USUAL_SLOPE * own
    return usual + fit_logistic(terms, labels, penalty, apply_logistic(terms, usual))


def _fit_learner(
    options: Options,
    utterances: contract.Utterances,
    training: contract.Training,
    setting: contract.Setting,
) -> contract.Model:
    listed = Utterances(list(utterances.streams.values()), utterances.context)
    labels, shares = np.nan_to_num(training.targets).astype(float), np.nan_to_num(training.shares)
    known = Training(
        training.items, labels, shares, training.speaker, training.group, training.unit
    )
    models = fit(listed, known, setting.seed, options)
    return contract.Model({name: model._asdict() for name, model in models.items()})


def _predict_learner(
    model: contract.Model,
    questions: tuple[Question, ...],
    utterances: contract.Utterances,
    items: np.ndarray,
) -> contract.Scores:
    listed = Utterances(list(utterances.streams.values()), utterances.context)
    models = {name: Model(**arrays) for name, arrays in model.arrays.items()}
    margins, log_odds = predict(models, listed, items)
    return contract.Scores(log_odds, margins, np.ones_like(log_odds))


LEARNER = contract.Learner(Options, _fit_learner, _predict_learner, calibrated=True)
