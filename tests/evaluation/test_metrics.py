import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import average_precision_score, f1_score

from madjax.evaluation.bootstrap import difference_interval, resampled_f1
from madjax.evaluation.calibration import best_threshold, calibrated, fit_calibration, sigmoid
from madjax.evaluation.metrics import Groups, frequency_groups, summarise

SCORES = arrays(float, (12, 3), elements=st.sampled_from([0, 0.2, 0.4, 0.5, 0.7, 1]))
TRUTH = arrays(bool, (12, 3)).filter(np.any)
SPEAKER = np.arange(12) % 3


@given(SCORES, TRUTH)
def test_scores_match_scikit_learn(scores, truth):
    cuts = np.array([0.1, 0.3, 0.6])
    summary = summarise(scores, cuts, truth, SPEAKER, Groups(np.arange(3), np.arange(3)))
    scored = [(s, k) for s in range(3) for k in range(3) if truth[s == SPEAKER, k].any()]

    def mean_f1(said, cells):
        each = [f1_score(truth[s == SPEAKER, k], said[s == SPEAKER, k]) for s, k in cells]
        return pytest.approx(np.mean(each)) if each else None

    assert summary["f1"] == mean_f1(scores > 0.5, scored)
    assert summary["f1_tuned"] == mean_f1(scores > cuts, scored)
    assert summary["f1_always_yes"] == mean_f1(scores > -1, scored)
    assert summary["by_class"]["tail"] == mean_f1(scores > 0.5, [c for c in scored if c[1] == 2])
    assert summary["by_speaker"]["mid"] == mean_f1(scores > 0.5, [c for c in scored if c[0] == 1])
    assert summary["cells_left_out"] == 9 - len(scored)
    some = np.flatnonzero(truth.any(axis=0))
    precision = [average_precision_score(truth[:, k], scores[:, k]) for k in some]
    assert summary["map"] == pytest.approx(np.mean(precision))


def test_groups_have_the_papers_sizes_and_unheard_speakers_are_tail():
    groups = frequency_groups(np.outer([8, 1, 7, 2, 6, 3, 5, 4, 0], [1, 2, 3, 4, 5, 6, 7, 8]))
    assert list(groups.of_speaker) == [0, 2, 0, 2, 1, 2, 1, 1, 2]
    assert list(groups.of_class) == [2, 2, 1, 1, 1, 0, 0, 0]
    assert list(frequency_groups(np.array([[1], [2]])).of_speaker) == [1, 0]


@given(SCORES, TRUTH)
def test_the_threshold_is_the_best_of_all_cuts(scores, truth):
    scores, truth = scores.ravel(), truth.ravel()
    best = max(f1_score(truth, scores >= level) for level in set(scores))
    assert f1_score(truth, scores > best_threshold(scores, truth)) == pytest.approx(best)


def test_calibration_recovers_the_true_probability_from_logits_that_run_high():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1.5, 1.5, (20_000, 1))
    truth, raw = rng.random(log_odds.shape) < sigmoid(log_odds), 4 * log_odds + 9
    probability = calibrated(raw, fit_calibration(raw, truth))
    np.testing.assert_allclose(probability, sigmoid(log_odds), atol=0.02)


def test_a_class_without_val_positives_is_not_given_to_everything():
    logits = np.linspace(1, 3, 50)[:, None]
    assert (sigmoid(logits) <= fit_calibration(logits, logits < 0).threshold).all()


def test_bootstrap_spread_matches_the_spread_over_fresh_test_sets():
    rng, speaker = np.random.default_rng(0), np.arange(400) % 2

    def draw():
        truth = rng.random((400, 2)) < 0.3
        return truth ^ (rng.random((400, 2)) < 0.2), truth

    def metric(said, truth):
        return np.mean([f1_score(truth[s::2], said[s::2], average="macro") for s in (0, 1)])

    said, truth = draw()
    resampled = resampled_f1(said[None], truth, speaker)
    assert resampled.mean() == pytest.approx(metric(said, truth), abs=0.003)
    assert resampled.std() == pytest.approx(np.std([metric(*draw()) for _ in range(150)]), rel=0.2)


def test_intervals_are_paired_over_items_and_seeds():
    rng = np.random.default_rng(0)
    truth, said = rng.random((12, 3)) < 0.5, rng.random((3, 12, 3)) < 0.5
    ours, theirs = (resampled_f1(said, truth, SPEAKER) for _ in range(2))
    assert difference_interval(ours, [0, 1, 2], theirs, [0, 1, 2]) == (0, 0)
    low, high = difference_interval(ours, [0, 1, 2], theirs, [3, 4, 5])
    assert low < 0 < high


def test_resampling_does_not_flatter_always_yes_on_sparse_cells():
    truth, speaker = np.arange(200)[:, None] % 20 == 0, np.arange(200) // 20
    assert resampled_f1(np.ones((1, 200, 1), bool), truth, speaker).mean() == pytest.approx(2 / 21)
