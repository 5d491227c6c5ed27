from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from madjax.aggregation import (
    Stopping,
    aggregate,
    logit_normal,
    moments,
    shares,
)
from madjax.aggregation.auto import habits
from madjax.answers.labels import join_labels
from tests.aggregation.simulated import frame_of, problem_of, simulate


@pytest.mark.parametrize("kind", ["single", "multi"])
def test_labels_beat_voting_and_dawid_skene_when_annotators_give_few_votes(kind):
    frame, truth = simulate(kind, items=1000, annotators=250, per_item=5)
    wrong = {
        method: (aggregate(frame, method).parts[0].estimate.chosen != truth).mean()
        for method in ("auto", "vote", "ds")
    }
    assert wrong["auto"] < 0.9 * min(wrong["vote"], wrong["ds"])


def test_margins_equal_those_of_the_full_table():
    random = np.random.default_rng(0)
    crowd, skill, leaning, weights = map(random.random, [(3, 3), (5, 1), (5, 3), (5, 3)])
    full = weights[..., None] * crowd * np.exp(leaning[:, None] + skill[..., None] * np.eye(3))
    found = habits._margins(habits._Confusions(crowd, skill, leaning), weights)
    expected = (np.einsum("acc->ac", full), full.sum(2), full.sum(1), full.sum(0))
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5)


def test_moments_equal_sums_over_all_pairs_of_votes(monkeypatch):
    monkeypatch.setattr(moments, "_shrink", lambda covariance, *_: covariance)
    monkeypatch.setattr(moments, "common_axes", lambda *covariances: covariances)
    monkeypatch.setattr("madjax.aggregation.problem._SLICE", 12)
    problem = problem_of(simulate("multi")[0].sample(frac=0.6, random_state=0))
    found = moments.measure_moments(problem)
    centred = problem.sets[problem.answer] - found.mean
    total = centred.T @ centred / len(centred)
    partners = (problem.item[:, None] == problem.item) & ~np.eye(len(centred), dtype=bool)
    weights = partners / np.maximum(partners.sum(1), 1)
    between = (centred.T @ weights @ centred + 4 * total / 2) / (partners.any(1).sum() + 4)
    assert_allclose(found.axes, [between, total - between], atol=1e-12)


def test_the_linear_estimate_equals_conditioning_a_normal():
    random = np.random.default_rng(0)
    between, within = (np.cov(random.normal(size=(3, 9))) for _ in range(2))
    total, votes = random.normal(size=3), 4
    found = shares._predict(moments.common_axes(between, within), total, votes)
    assert_allclose(
        found, between @ np.linalg.solve(between + within / votes, total / 4), atol=1e-5
    )


@pytest.mark.parametrize(("ticks", "votes"), [(0, 3), (3, 3), (1, 10), (400, 500)])
def test_quadrature_equals_a_fine_grid(ticks, votes):
    grid = np.linspace(-15, 15, 30001)
    mass = stats.norm.pdf(grid, -2, 1.5) * stats.binom.pmf(ticks, votes, special.expit(grid))
    start = np.full((1, 1), special.logit((ticks + 0.2) / (votes + 1)))
    share, _, mean, _ = jax.jit(logit_normal._with_own_count)(ticks, votes, -2, 1.5**-2, start)
    assert share.item() == pytest.approx(np.average(special.expit(grid), weights=mass), abs=2e-3)
    assert mean.item() == pytest.approx(np.average(grid, weights=mass), abs=0.02)


def votes_from_shares(true_shares, per_item, leniency):
    random = np.random.default_rng(1)
    item = np.repeat(np.arange(len(true_shares)), per_item)
    annotator = random.random((len(true_shares), len(leniency))).argsort(1)[:, :per_item].ravel()
    chosen = random.random((len(item), 4)) < true_shares[item] * leniency[annotator, None]
    return pd.DataFrame(
        {"item": item, "annotator": annotator, "labels": join_labels(chosen, "abcd")}
    )


TRUE_SHARES = np.random.default_rng(0).dirichlet([0.5] * 5, 300)[:, :4] * 0.55


def test_shares_from_three_votes_beat_vote_shares_from_six():
    def error(method, per_item):
        frame = votes_from_shares(TRUE_SHARES, per_item, np.linspace(0.2, 1.8, 20))
        return ((aggregate(frame, method).shares - TRUE_SHARES) ** 2).to_numpy().mean()

    assert error("auto", 3) < 0.8 * error("vote", 6)


def test_shares_approach_vote_shares_as_votes_grow():
    result = aggregate(votes_from_shares(TRUE_SHARES[:30], 1000, np.ones(1000)))
    assert_allclose(result.shares, TRUE_SHARES[:30], atol=0.05)


def test_single_label_shares_and_probabilities_sum_to_one():
    result = aggregate(simulate("single")[0])
    assert_allclose(result.shares.sum(axis="columns"), 1, atol=1e-5)
    assert_allclose(result.probabilities.sum(axis="columns"), 1, atol=1e-5)


def test_a_prior_learned_from_a_sample_serves_all_items(monkeypatch):
    ticks = np.random.default_rng(0).binomial(3, np.tile(TRUE_SHARES, (9, 1))).astype(np.float32)
    measured = moments.measure_moments(problem_of(votes_from_shares(TRUE_SHARES, 20, np.ones(20))))
    given = (ticks, np.full((len(ticks), 1), 3.0), len(ticks), measured)

    def fit():
        return jax.jit(partial(logit_normal.logit_normal_shares))(*given, Stopping()).posterior

    from_all = fit()
    monkeypatch.setattr(logit_normal, "_BLOCK", 400)
    assert np.abs(fit() - from_all).mean() < 0.02 < np.abs(from_all - from_all.mean(0)).mean() / 2


@pytest.mark.parametrize("answers", [["x"] * 9 + ["y"], ["x", "x|y", "", "z"] * 8])
def test_votes_that_nothing_can_check_stand_as_given(answers):
    result = aggregate(frame_of(*((i, i % 4, said) for i, said in enumerate(answers))))
    assert result.labels.tolist() == answers
    assert "No item has two votes" in str(result)


def test_a_label_that_nobody_gave_is_not_invented():
    rows = [(i, a, "x|y") for i in range(29) for a in "ab"] + [(i, "idle", "") for i in range(30)]
    result = aggregate(frame_of(*rows), "ds")
    assert result.probabilities.loc[29, "x"] > 0.5
    assert result.labels[29] == ""


@pytest.mark.parametrize(("keen", "expected"), [("ab", "x|y"), ("a", "")])
def test_the_majority_decides_where_votes_do_not_vary(keen, expected):
    rows = [(i, a, "x|y" if a in keen else "") for i in range(30) for a in "abc"]
    assert set(aggregate(frame_of(*rows)).labels) == {expected}


def test_a_split_between_two_annotators_goes_to_the_commoner_class():
    """The counts of two annotators who are right nine times in ten, on classes of 90% and 10%."""
    pairs = ["cc"] * 219 + ["cr"] * 27 + ["rc"] * 27 + ["rr"] * 27
    rows = [(item, who, pair[who]) for item, pair in enumerate(pairs) for who in (0, 1)]
    rare = aggregate(pd.DataFrame(rows, columns=["item", "annotator", "labels"])).probabilities["r"]
    assert rare[219] == pytest.approx(rare[246])
    assert rare[219] < 0.45 and rare[299] > 0.8
