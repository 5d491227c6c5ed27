"""MAD-GP's parts, against dense algebra, simulation and scikit-learn."""

from functools import reduce

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from madjax.learners.logistic import fit_logistic
from madjax.learners.mad_gp import recognition, regression
from madjax.learners.mad_gp.decisions import best_cuts, expected_f1
from madjax.learners.mad_gp.kernel import Kernel, covariance, fit_kernel
from madjax.learners.summaries import Utterances, fit_quantiles, normal_scores, summarise
from madjax.types import Context, Ragged

KERNEL = Kernel(0.6, np.array([2.0, 0.05]), np.array([0.1, 0.02]), 0.3, 0.2)


def dense(kernel, views):
    distances = np.array([cdist(views[name], views[name], "sqeuclidean") for name in sorted(views)])
    joint = kernel.joint * np.exp(-np.tensordot(kernel.reach, distances, 1))
    return joint + np.tensordot(kernel.single, np.exp(-distances), 1)


@pytest.fixture(scope="module")
def drawn():
    """Views, speakers and targets drawn from the model."""
    rng = np.random.default_rng(0)
    views = {name: rng.normal(0, 0.4, (200, 3)).astype(np.float32) for name in "ab"}
    speakers = np.eye(20, dtype=np.float32)[rng.integers(20, size=200)]
    targets = rng.multivariate_normal(np.zeros(200), full(KERNEL, views, speakers), 8).T
    return views, speakers, targets.astype(np.float32)


def full(kernel, views, speakers):
    rest = kernel.speaker * speakers @ speakers.T + kernel.noise * np.eye(len(speakers))
    return dense(kernel, views) + rest


def test_the_fitted_kernel_is_about_as_likely_as_the_true_one(drawn):
    views, speakers, targets = drawn
    fitted = jax.device_get(fit_kernel(*jax.tree.map(lambda x: x[None], drawn)))
    ours, true = (
        multivariate_normal(cov=full(k, views, speakers)).logpdf(targets.T).mean()
        for k in (fitted, KERNEL)
    )
    assert ours > true - 1.5
    assert fitted.reach[0] > 5 * fitted.reach[1]
    assert fitted.noise == pytest.approx(KERNEL.noise, rel=0.25)


def test_the_regression_in_pieces_is_the_exact_posterior_mean(drawn):
    views, speakers, targets = drawn
    among = covariance(KERNEL, views, views)
    np.testing.assert_allclose(among, dense(KERNEL, views), atol=1e-5)
    root = regression.root_of(among)
    pieces = [
        regression.sums(root, among[rows], speakers[rows], targets[rows])
        for rows in np.array_split(np.arange(200), 3)
    ]
    sums = reduce(lambda a, b: jax.tree.map(np.add, a, b), pieces)
    weights, effects = regression.solve(root, sums, KERNEL.noise, KERNEL.speaker)
    exact = np.linalg.solve(full(KERNEL, views, speakers), targets)
    np.testing.assert_allclose(among @ weights, dense(KERNEL, views) @ exact, atol=0.02)
    np.testing.assert_allclose(effects, KERNEL.speaker * speakers.T @ exact, atol=0.02)


def test_the_discriminant_is_scikit_learns():
    rng = np.random.default_rng(0)
    who = np.arange(300) % 3
    view = (rng.normal(size=(300, 4)) + rng.normal(size=(3, 4))[who] + 2).astype(np.float32)
    ours = recognition.discriminant(recognition.sums(view, np.eye(3, dtype=np.float32)[who]))
    theirs = LinearDiscriminantAnalysis().fit(view, who).predict_proba(view)
    np.testing.assert_allclose(softmax(recognition.scores(view, ours), axis=1), theirs, atol=0.03)


def test_a_stranger_is_not_taken_for_a_known_speaker():
    rng = np.random.default_rng(0)
    who, voices = np.arange(600) % 12, rng.normal(0, 2, (12, 16))
    view = (voices[who] + rng.normal(size=(600, 16))).astype(np.float32)
    speakers, half = np.eye(12, 10, dtype=np.float32)[who], np.arange(600) < 300
    known, met = who < 10, np.ones((600, 10), bool)
    sums = recognition.sums(view[half & known], speakers[half & known])
    scores, held_out = recognition.scores(view, recognition.discriminant(sums)), ~half & known
    weight, intercept = recognition.fit_fusion(
        scores[None, held_out], met[held_out], speakers[held_out]
    )
    chance = recognition.posterior(weight * scores + intercept, met)
    assert (chance * speakers)[held_out].sum(axis=1).mean() > 0.9
    assert chance[~known].sum(axis=1).mean() < 0.2


def test_logistic_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 3))
    labels = rng.random((200, 2)) < expit(inputs[:, :2] - 1)
    ours = fit_logistic(inputs, labels.astype(float), 5.0)
    for column, label in zip(ours.T, labels.T, strict=True):
        theirs = LogisticRegression(C=0.2).fit(inputs, label)
        np.testing.assert_allclose(column, [*theirs.coef_[0], *theirs.intercept_], atol=2e-3)


@pytest.mark.parametrize(("items", "error"), [(20, 0.04), (200, 0.005)])
def test_expected_f1_is_just_below_that_of_drawn_cells(items, error):
    drawn = np.random.default_rng(0).multinomial(items, [0.15, 0.2, 0.1, 0.55], 100_000)
    hits, false_alarms, misses, _ = drawn.T
    f1 = 2 * hits / np.maximum(2 * hits + false_alarms + misses, 1)
    assert 0 < f1.mean() - expected_f1(0.15, 0.35, 0.25, items) < error


def test_no_other_cut_scores_better_on_calibrated_probabilities():
    rng = np.random.default_rng(0)
    log_odds = rng.normal([-3, 0], 1.5, (40_000, 2))
    truth = rng.random(log_odds.shape) < expit(log_odds)

    def f1(cut):
        return 2 * ((log_odds > cut) & truth).sum(0) / ((log_odds > cut).sum(0) + truth.sum(0))

    cut, _ = best_cuts(log_odds, np.zeros(40_000, int))
    assert (f1(cut) > np.max([f1(c) for c in np.arange(-4, 2, 0.1)], axis=0) - 0.005).all()


@given(arrays(np.float32, (9, 2), elements=st.integers(-20, 20)))
def test_normal_scores_depend_on_ranks_alone(values):
    scores = [normal_scores(x, fit_quantiles(x)) for x in (values, np.exp(values))]
    np.testing.assert_array_equal(*scores)


def test_summaries_skip_an_utterance_that_lacks_the_stream():
    stream = Ragged(
        np.array([[1.0], [3], [8]], np.float32), np.array([0, 2, 2]), np.array([2, 0, 1])
    )
    context = Context(np.array([[0, 0, 1], [0, 1, 2], [1, 2, 2]]), np.zeros(3))
    expected = {
        "0.mean": [2, np.nan, 8],
        "0.spread": [1, np.nan, 0],
        "0.last": [3, np.nan, 8],
        "0.length": [2, 0, 1],
        "0.previous": [2, 2, np.nan],
        "0.around": [2, 5, 8],
    }
    found = summarise(Utterances([stream], context), np.arange(3), list(expected))
    np.testing.assert_equal({name: list(view[:, 0]) for name, view in found.items()}, expected)
