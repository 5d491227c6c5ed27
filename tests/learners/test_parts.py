"""MAD-GP's parts, against dense algebra, simulation and scikit-learn."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize, rosen
from scipy.spatial.distance import cdist
from scipy.special import expit, ndtri, softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge

from madjax.compiling import compiled
from madjax.learners.contract import Utterances
from madjax.learners.linear import Examples, Likelihood, fit_linear, fit_scaling
from madjax.learners.mad_gp import evidence, speakers
from madjax.learners.mad_gp.kernel import Block, Kernel, covariance, fit_kernel, products
from madjax.learners.mad_gp.thresholds import Known, best_cuts, expected_f1
from madjax.learners.mad_gp.views import fit_quantiles, normal_scores, twice_ranks
from madjax.learners.numerics import minimise, padded
from madjax.learners.summaries import Summaries, view_names
from madjax.questions import KINDS, MULTI_LABEL, RATING, SINGLE_LABEL
from madjax.types import Context, Ragged

KERNEL = Kernel(
    0.6, np.array([1.2, 0.05]), np.array([0.1, 0.02]), 0.1, 0.3, 0.2, 1.0, np.array([1.5, 1.4])
)


def dense(kernel, views):
    apart = np.array([cdist(views[name], views[name], "sqeuclidean") for name in sorted(views)])
    apart /= np.asarray(kernel.unit)[:, None, None]
    joint = kernel.joint * np.exp(-np.tensordot(kernel.reach, apart, 1))
    inner = np.array([views[name] @ views[name].T for name in sorted(views)])
    linear = kernel.linear * np.tensordot(kernel.reach / kernel.unit, inner, 1)
    return joint + linear + np.tensordot(kernel.single, np.exp(-apart), 1)


def full(kernel, views, speaker, variance):
    noise = np.diag(1e-3 + kernel.noise + kernel.doubt * variance)
    return dense(kernel, views) + kernel.speaker * (speaker[:, None] == speaker) + noise


@pytest.fixture(scope="module")
def drawn():
    """Views, and speakers, targets and variances, drawn from the model."""
    rng = np.random.default_rng(0)
    views = {name: rng.normal(0, 0.5, (120, 3)).astype(np.float32) for name in "ab"}
    speaker, variance = rng.integers(12, size=120), rng.exponential(0.3, 120)
    targets = rng.multivariate_normal(np.zeros(120), full(KERNEL, views, speaker, variance), 8).T
    return views, evidence.Rows(speaker, targets, variance)


def test_the_fitted_kernel_maximises_the_documented_posterior(drawn):
    views, (speaker, targets, variance) = drawn
    rows = np.resize(np.arange(120), 128)
    inner = np.array([view[rows] @ view[rows].T for view in views.values()])
    block = Block(inner, speaker[rows], targets[rows], variance[rows], np.arange(128) < 120)
    fitted = fit_kernel(jax.tree.map(lambda x: x[None], block), np.ones(2, bool))
    start = np.array([0.3, 0.5, 0.5, 0.1, 0.1, 0.1, 0.05, 0.6, 1])

    def cost(logs):
        x = start * np.exp(logs)
        model = multivariate_normal(
            cov=full(Kernel(x[0], x[1:3], x[3:5], *x[5:], fitted.unit), views, speaker, variance)
        )
        prior = logs @ logs / 1.5**2 + (np.log(x[1:3].sum()) / 0.2) ** 2
        return prior / 2 - model.logpdf(targets.T).mean()

    logs = np.log(np.hstack(fitted[:-1], dtype=float) / start)
    assert cost(logs) < minimize(cost, logs, options={"maxiter": 4}).fun + 0.1
    np.testing.assert_allclose(fitted.unit, [2 * v.var(0).sum() for v in views.values()], atol=2e-3)
    assert fitted.reach[0] > 3 * fitted.reach[1]


def regression(drawn, landmarks, used, size):
    """The evidence in all items and the effects, from the `used` of three folds."""
    (views, rows), fold = drawn, np.arange(120) % 3
    found = covariance(KERNEL, products(views, {n: v[:landmarks] for n, v in views.items()}))
    root, sums = evidence.root_of(found.across[:landmarks]), evidence.no_sums(3, 12, landmarks)
    totals = np.zeros((landmarks, 8)), np.zeros((12, 8))
    for number in range(3):
        sums, precision = evidence.add_chunk(
            sums, KERNEL, root, found, rows, fold == number, number
        )
        if used[number]:
            totals = evidence.add_targets(totals, found.across, precision, *rows[:2])
    weights, effects = evidence.solve(KERNEL, root, sums, np.array(used), totals, size)
    return np.asarray(found.across) @ np.asarray(weights), effects


@pytest.mark.parametrize("used", [[False, True, True], [True, False, False], [True] * 3], ids=str)
def test_the_regression_is_the_exact_posterior_mean_with_and_without_a_fold(drawn, used):
    (views, rows), kept = drawn, np.tile(used, 40)
    found, effects = regression(drawn, 120, used, 120)
    matrix = full(KERNEL, views, rows.speaker, rows.variance)
    exact = np.linalg.solve(matrix[kept][:, kept], rows.targets[kept])
    np.testing.assert_allclose(found, dense(KERNEL, views)[:, kept] @ exact, atol=0.02)
    who = np.eye(12)[rows.speaker[kept]]
    np.testing.assert_allclose(effects, KERNEL.speaker * who.T @ exact, atol=0.02)


@pytest.mark.parametrize("rough", [False, True])
def test_what_few_landmarks_cannot_express_is_noise_unless_the_fit_is_rough(drawn, rough):
    (views, rows), among = drawn, dense(KERNEL, drawn[0])
    few = among[:, :20] @ np.linalg.solve(among[:20, :20], among[:20])
    matrix = full(KERNEL, views, rows.speaker, rows.variance) - among + few
    exact = np.linalg.solve(matrix + (not rough) * np.diag(np.diag(among - few)), rows.targets)
    found, _ = regression(drawn, 120 if rough else 20, [True] * 3, 20)
    np.testing.assert_allclose(found, few @ exact, atol=0.03)


@pytest.fixture(scope="module")
def voices():
    """Twelve speakers, and discriminants fitted on ten of them, without each half and with both."""
    rng, who = np.random.default_rng(0), np.arange(600) % 12
    views = {"a": (rng.normal(0, 2, (12, 16))[who] + rng.normal(size=(600, 16))).astype("f")}
    sums, half = {"a": speakers.no_sums(views["a"], 2, 10)}, np.arange(600) // 300
    for fold in range(2):
        sums = speakers.add_chunk(sums, views, who, (half == fold) & (who < 10), fold)
    return views, who, jax.device_get(speakers.discriminate(sums))


def test_the_discriminant_is_scikit_learns(voices):
    views, who, fits = voices
    slopes, intercepts = np.split(fits.discriminants["a"][-1], [-1])
    known = views["a"][who < 10]
    theirs = LinearDiscriminantAnalysis("lsqr", 0.05 / 1.05).fit(known, who[who < 10])
    ours = softmax(1.05 * (views["a"] @ slopes + intercepts), axis=1)
    np.testing.assert_allclose(ours, theirs.predict_proba(views["a"]), atol=0.01)


def test_a_stranger_is_not_taken_for_a_known_speaker(voices):
    views, who, fits = voices
    slopes, intercepts = np.split(fits.discriminants["a"][0], [-1])
    held_out = np.flatnonzero(who[:300] < 10)
    scores = (views["a"][held_out] @ slopes + intercepts)[None]
    fused = speakers.fuse(fits, scores, np.ones((250, 10), bool), who[held_out], 0.2)
    chance = compiled(speakers.guess, True)(jax.tree.map(lambda x: np.array(x)[0], fused), views)
    assert np.asarray(chance)[held_out, who[held_out]].mean() > 0.9
    assert np.asarray(chance)[who >= 10].sum(axis=1).mean() < 0.2


def test_the_minimiser_finds_the_bottom_of_rosenbrocks_valley():
    def valley(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    assert rosen(compiled(lambda x: minimise(valley, x), True)(np.array([-1.2, 1]))) < 1e-5


@pytest.mark.parametrize("kind", KINDS)
def test_linear_models_are_scikit_learns(kind):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 3))
    noisy = inputs + rng.gumbel(size=(200, 3))
    if kind == RATING:
        targets, peers = noisy, [Ridge(5).fit(inputs, noisy)]
    elif kind == MULTI_LABEL:
        targets = noisy > 1
        peers = [LogisticRegression(alpha=5).fit(inputs, column) for column in targets.T]
    else:
        targets = np.eye(3)[noisy.argmax(axis=1)]
        peers = [LogisticRegression(alpha=5).fit(inputs, noisy.argmax(axis=1))]
    examples = Examples(padded(inputs, 210), padded(1.0 * targets, 210), np.arange(210) < 200)
    fit = compiled(fit_linear, True, static_argnums=0)
    ours = np.array(fit(Likelihood(kind), examples, 5.0, np.zeros((4, 3))))
    theirs = np.vstack([np.c_[peer.coef_, peer.intercept_] for peer in peers])
    np.testing.assert_allclose(ours.T, theirs, atol=2e-3)


def test_many_rare_classes_stretch_the_prior_slope_together():
    rng = np.random.default_rng(0)
    inputs, own = rng.normal(size=(400, 100)), np.eye(101, 100)
    targets = np.eye(100)[(3 * inputs + rng.gumbel(size=inputs.shape)).argmax(axis=1)]
    fit = compiled(fit_linear, True, static_argnums=0)
    weights = fit(Likelihood(SINGLE_LABEL), Examples(inputs, targets, np.ones(400)), 100.0, own)
    assert np.diag(weights).mean() == pytest.approx(3, rel=0.2)


def test_scaling_takes_huge_constant_and_missing_features():
    values = np.array([[1e30, 0.1, np.nan, 1], [3e30, 0.1, np.nan, np.nan], [2e30, 0.1, np.nan, 3]])
    mean, factor = compiled(fit_scaling, True)(values)
    np.testing.assert_allclose(mean, [2e30, 0.1, 0, 2], rtol=1e-5)
    np.testing.assert_allclose(factor, [1.5**0.5 * 1e-30, 0, 0, 1], rtol=1e-5)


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

    everyone = np.zeros(40_000, int)
    cut = np.asarray(
        best_cuts(Known(log_odds, truth, everyone == 0, everyone, everyone), 0.5, 2, 2).cut
    )
    assert (f1(cut) > np.max([f1(c) for c in np.arange(-4, 2, 0.1)], axis=0) - 0.005).all()


@given(arrays(np.float32, (9, 2), elements=st.sampled_from([np.nan, -3e9, -2, -0.5, 0, 1, 7])))
def test_normal_scores_are_those_of_the_mid_ranks_among_the_quantiles(values):
    quantiles = fit_quantiles(values[:7])
    scores = normal_scores({"a": np.asarray(twice_ranks(values, quantiles))}, {"a": quantiles})["a"]
    for column, known, found in zip(values.T, quantiles, scores.T, strict=True):
        present = column[:7][~np.isnan(column[:7])]
        assert set(known) == (set(present) or {0}) and (np.diff(known) >= 0).all()
        ranks = sum(np.searchsorted(known, column, side) for side in ("left", "right"))
        expected = np.where(np.isnan(column), 0, ndtri((ranks + 1) / 256) / 2)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_each_layer_is_a_view():
    layers = np.array([[1, 2, 3, 0], [4, 5, 6, 0]], "<f2").view("<f4")
    values = np.vstack([[9, 9], layers[0], [8, 8], [7, 7], layers[1]], dtype="<f4")
    stream = Ragged(values, np.array([0, 0, 2]), np.array([1, 0, 2]), (2, 1))
    utterances = Utterances({"": stream}, Context(np.arange(3)[:, None], np.zeros(3)))
    names = view_names(utterances, np.arange(3), context=False)
    found = Summaries(utterances).views(np.arange(3), names)
    np.testing.assert_equal(found["0.layer0"], [[1, 2], [np.nan, np.nan], [4, 5]])
    np.testing.assert_equal(found["0.layer1"], [[3], [np.nan], [6]])
    np.testing.assert_equal(found["0.last"][:, 0], [9, np.nan, 7])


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
    found = Summaries(Utterances({"": stream}, context)).views(np.arange(3), list(expected))
    np.testing.assert_equal({name: list(view[:, 0]) for name, view in found.items()}, expected)
