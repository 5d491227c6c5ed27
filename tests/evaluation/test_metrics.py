import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from sklearn import metrics
from sklearn.metrics import average_precision_score, f1_score

from madjax.evaluation.answers import rating_scores, single_label_scores
from madjax.evaluation.bootstrap import difference_interval, resampled_f1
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
    scores = rating_scores(truth[:, 0], np.hstack([found.estimates, found.low, found.high]))
    assert scores["coverage"] == pytest.approx(0.95, abs=0.01)
    assert scores["rmse"] == pytest.approx(0.5, abs=0.02)
    assert scores["r"] == pytest.approx(np.corrcoef(signal.T, truth.T)[0, 1])


def test_concordance_by_hand():
    found = rating_scores(np.array([1, 2, 3]), np.array([[2.0] * 3, [3] * 3, [4] * 3]))
    assert (found["r"], found["ccc"]) == pytest.approx((1, 4 / 7))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(arrays(int, (2, 12), elements=st.integers(0, 3)))
def test_single_label_scores_match_scikit_learn(answers):
    truth, said = np.eye(4, 3, dtype=bool)[answers]  # The fourth answer is "none".
    found = single_label_scores(truth, said, 0.6 * said + 0.1)
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(*answers))
    assert found["unweighted_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*answers))
    assert found["macro_f1"] == pytest.approx(f1_score(*answers, average="macro"))
    chances = 0.6 * np.eye(4)[answers[1]] + 0.1
    assert found["log_loss"] == pytest.approx(
        metrics.log_loss(answers[0], chances, labels=range(4))
    )


def test_calibration_recovers_the_true_probability_from_logits_that_run_high():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1.5, 1.5, (20_000, 1))
    truth, raw = rng.random(log_odds.shape) < sigmoid(log_odds), 4 * log_odds + 9
    probability = calibrated("multi-label", raw, truth).estimates
    np.testing.assert_allclose(probability, sigmoid(log_odds), atol=0.02)


def test_a_class_without_val_positives_is_not_given_to_everything():
    logits = np.linspace(1, 3, 50)[:, None]
    assert not calibrated("multi-label", logits, logits < 0).chosen.any()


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
