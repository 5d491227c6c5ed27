"""MAD-GP: votes as evidence in the utterance plus a bias towards its speaker.

A Gaussian process separates the two on training items, whose speakers are known. At test time the
bias is averaged over whoever the features suggest is speaking. Everything that turns these into
probabilities and labels is fitted on cross-validated predictions. docs/best.md has the reasons.
"""

from typing import NamedTuple

import jax
import numpy as np

from madjax.pooled import recognition
from madjax.pooled.decisions import best_cuts
from madjax.pooled.kernel import Kernel, covariance, fit_kernel, regress
from madjax.pooled.logistic import apply_logistic, fit_logistic
from madjax.pooled.summaries import (
    NEIGHBOURS,
    Utterances,
    Views,
    fit_quantiles,
    normal_scores,
    summarise,
    view_names,
)

_FOLDS = 5
_LANDMARKS = 2048
_BLOCKS, _BLOCK_SIZE = 3, 512  # the items on which the kernel is fitted
_CHUNK = 1024
_MOST_SPEAKERS, _FEWEST_ITEMS = 1000, 3  # other speakers count as strangers
_OWN_PENALTY, _OTHER_PENALTY = 1.0, 30.0


class Options(NamedTuple):
    votes: float = 0.5  # the vote share's part in the target; the label has the rest
    speakers: bool = True  # model and recognise the training speakers
    context: bool = True  # read the neighbouring utterances
    own_threshold: float = 0.5  # how far a speaker's threshold moves from the shared to their own


class Training(NamedTuple):
    """The training items, and what is known of them alone."""

    items: np.ndarray  # [N] indices into the utterances
    labels: np.ndarray  # [N, K]
    vote_share: np.ndarray  # [N, K]
    person: np.ndarray  # [N] who speaks
    cell: np.ndarray  # [N] the metric's speaker, which may be a group of people
    unit: np.ndarray  # [N] items of one unit are held out together


class Model(NamedTuple):
    quantiles: Views
    landmarks: Views
    kernel: dict[str, np.ndarray]
    weights: np.ndarray  # [landmarks, K]
    discriminants: Views  # each [width + 1, S], already weighted
    effects: np.ndarray  # [S, K]
    link: np.ndarray  # [3 K + 1, K] from evidence and bias to log-odds
    cut: np.ndarray  # [K] in log-odds
    cut_shifts: np.ndarray  # [S, K]

    @property
    def reads_context(self) -> bool:
        return any(name.endswith(NEIGHBOURS) for name in self.landmarks)


def fit(utterances: Utterances, training: Training, seed: int, options: Options) -> Model:
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(training.items))
    sample = order[:_LANDMARKS]
    names = view_names(utterances, training.items, options.context)
    views = summarise(utterances, training.items, names)
    quantiles = {name: fit_quantiles(view[sample]) for name, view in views.items()}
    views = {name: normal_scores(views.pop(name), quantiles[name]) for name in names}
    targets = _standardised(
        options.votes * training.vote_share + (1 - options.votes) * training.labels
    )
    speakers = _one_hot(training.person, _MOST_SPEAKERS if options.speakers else 0)
    fold = _folds(rng, training)
    # A fit without each fold, and last the one on all items.
    used = (fold != np.arange(fold.max() + 2)[:, None]).astype(np.float32)

    blocks = order[: _BLOCKS * _BLOCK_SIZE]
    count = -(-len(blocks) // _BLOCK_SIZE)
    blocks = blocks[: len(blocks) // count * count].reshape(count, -1)
    landmarks = _rows(views, sample)
    with jax.default_matmul_precision("highest"):
        kernel = fit_kernel(_rows(views, blocks), speakers[blocks], targets[blocks])
        across = _covariances(kernel, views, landmarks)
        weights, effects = jax.device_get(
            regress(kernel, across[sample], across, speakers, targets, used)
        )
        discriminants, chance = _recognise(views, speakers, fold, used, sample)

    evidence, bias = np.zeros((2, *targets.shape))
    for held_out in range(len(used) - 1):
        rows = fold == held_out
        evidence[rows] = across[rows] @ weights[held_out]
        bias[rows] = chance[rows] @ effects[held_out]
    link = _fit_link(_link_inputs(evidence, bias), training.labels)
    cut, own = best_cuts(apply_logistic(_link_inputs(evidence, bias), link), training.cell)
    shifts = speakers.T @ (own[training.cell] - cut) / speakers.sum(axis=0)[:, None]
    return Model(
        quantiles=quantiles,
        landmarks=landmarks,
        kernel=jax.device_get(kernel)._asdict(),
        weights=weights[-1],
        discriminants=discriminants,
        effects=effects[-1],
        link=link,
        cut=cut,
        cut_shifts=options.own_threshold * shifts,
    )


def predict(
    model: Model, utterances: Utterances, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each label's score, which is positive where it is given, and its calibrated log-odds."""
    parts = []
    for chunk in np.split(items, range(_CHUNK, len(items), _CHUNK)):
        raw = summarise(utterances, chunk, list(model.quantiles))
        views = {name: normal_scores(view, model.quantiles[name]) for name, view in raw.items()}
        with jax.default_matmul_precision("highest"):
            across = _covariances(Kernel(**model.kernel), views, model.landmarks)
        chance = recognition.posterior(
            np.sum([recognition.scores(views[n], d) for n, d in model.discriminants.items()], 0)
        )
        inputs = _link_inputs(across @ model.weights, chance @ model.effects)
        log_odds = apply_logistic(inputs, model.link)
        parts.append((log_odds - model.cut - chance @ model.cut_shifts, log_odds))
    scores, log_odds = map(np.concatenate, zip(*parts, strict=True))
    return scores, log_odds


def _rows(views: Views, rows: np.ndarray) -> Views:
    return {name: view[rows] for name, view in views.items()}


def _standardised(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)).astype(np.float32)


def _one_hot(person: np.ndarray, most: int) -> np.ndarray:
    """[N, S], for the speakers with enough items to be recognised."""
    counts = np.bincount(person)
    known = np.argsort(-counts, kind="stable")[: min(most, (counts >= _FEWEST_ITEMS).sum())]
    return (person[:, None] == known).astype(np.float32)


def _folds(rng: np.random.Generator, training: Training) -> np.ndarray:
    """Deals out the units speaker by speaker, so that every fold has its share of each."""
    _, first, unit = np.unique(training.unit, return_index=True, return_inverse=True)
    turn = np.lexsort((rng.random(len(first)), training.person[first])).argsort()
    return turn[unit] % _FOLDS


def _covariances(kernel: Kernel, views: Views, landmarks: Views) -> np.ndarray:
    """In chunks of one size, which compile once and bound the memory."""
    count = len(next(iter(views.values())))
    chunks = np.resize(np.arange(count), (-(-count // 256), 256))
    landmarks = jax.device_put(landmarks)
    return np.concatenate([covariance(kernel, _rows(views, c), landmarks) for c in chunks])[:count]


def _recognise(
    views: Views, speakers: np.ndarray, fold: np.ndarray, used: np.ndarray, sample: np.ndarray
) -> tuple[Views, np.ndarray]:
    """The final discriminants, and each item's speaker [N, S] as guessed without its fold."""
    maps = {
        name: np.asarray(recognition.discriminants(view, speakers, used))
        for name, view in views.items()
        if not name.endswith((*NEIGHBOURS, "length"))
    }

    def held_out_scores(name: str, rows: np.ndarray) -> np.ndarray:
        found = np.zeros((len(rows), speakers.shape[1]), np.float32)
        for index, discriminant in enumerate(maps[name][:-1]):
            own = fold[rows] == index
            found[own] = recognition.scores(views[name][rows[own]], discriminant)
        return found

    candidate = (used @ speakers > 0)[fold]
    by_view = np.stack([held_out_scores(name, sample) for name in maps])
    *weights, intercept = recognition.fit_fusion(by_view, candidate[sample], speakers[sample])
    for name, weight in zip(maps, weights, strict=True):
        maps[name] = weight * maps[name]
        maps[name][:, -1] += intercept / len(maps)
    total = sum(held_out_scores(name, np.arange(len(fold))) for name in maps)
    return {name: m[-1] for name, m in maps.items()}, recognition.posterior(total, candidate)


def _link_inputs(evidence: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return np.hstack([evidence + bias, evidence, bias])


def _fit_link(inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A class leans on its own prediction, and on the rest only as far as the data insist."""
    own = np.eye(inputs.shape[1], labels.shape[1], dtype=bool)
    # One unit for all, so that a term that hardly varies cannot be blown up.
    unit = np.tile(inputs[:, : labels.shape[1]].std(axis=0), 3) + 1e-3
    link = fit_logistic(inputs / unit, labels, np.where(own, _OWN_PENALTY, _OTHER_PENALTY))
    return link / np.r_[unit, 1][:, None]
