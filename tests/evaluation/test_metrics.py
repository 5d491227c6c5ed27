import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from sklearn.metrics import average_precision_score, f1_score

from madjax.evaluation.calibration import best_threshold, fit_calibration, sigmoid
from madjax.evaluation.decisions import decide
from madjax.evaluation.metrics import Groups, frequency_groups, summarise
from madjax.questions import Question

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


def calibrated(kind, scores, truth, none=False):
    questions = [Question("q", kind, tuple(range(scores.shape[1])), none)]
    rule = fit_calibration(questions, scores, truth.astype(float))
    return decide(questions, rule, scores, None, None, np.zeros(0))


@pytest.mark.parametrize("none", [False, True])
def test_single_label_calibration_recovers_the_true_probabilities(none):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (20_000, 3))
    chances = softmax(np.pad(logits, [(0, 0), (0, int(none))]), axis=1)
    truth = rng.multinomial(1, chances)[:, :3]
    found = calibrated("single-label", 3 * logits + [5, 6, 7], truth, none)
    np.testing.assert_allclose(found.estimates, chances[:, :3], atol=0.03)
    assert (found.chosen.sum(axis=1) <= 1).all() and found.chosen.any(axis=1).all() != none


def test_rating_intervals_from_val_hold_fresh_items():
    rng = np.random.default_rng(0)
    signal = rng.normal(3, 1, (4000, 1))
    truth = signal + rng.normal(0, 0.5, signal.shape)
    found = calibrated("rating", 2 * signal - 1, truth)
    assert ((found.low <= truth) & (truth <= found.high)).mean() == pytest.approx(0.95, abs=0.01)
    np.testing.assert_allclose(found.estimates, signal, atol=0.1)


def test_calibration_recovers_the_true_probability_from_logits_that_run_high():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1.5, 1.5, (20_000, 1))
    truth, raw = rng.random(log_odds.shape) < sigmoid(log_odds), 4 * log_odds + 9
    probability = calibrated("multi-label", raw, truth).estimates
    np.testing.assert_allclose(probability, sigmoid(log_odds), atol=0.02)


def test_a_class_without_val_positives_is_not_given_to_everything():
    logits = np.linspace(1, 3, 50)[:, None]
    assert not calibrated("multi-label", logits, logits < 0).chosen.any()
