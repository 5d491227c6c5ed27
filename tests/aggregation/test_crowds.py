"""`auto` on seeded, simulated crowds. Most have 1,000 items, so that they share compilations."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from madjax.aggregation import Stopping, aggregate
from madjax.aggregation.auto.crowd import describe_crowd
from madjax.aggregation.auto.model import fit_states
from madjax.aggregation.ballots import one_question
from madjax.aggregation.copies import find_copies
from madjax.answers.labels import join_labels
from tests.aggregation.simulated import problem_of, simulate

ITEMS = 1000


def frame_from(answers, seen=None):
    """`answers` and `seen` are [items, annotators]."""
    item, annotator = np.nonzero(np.ones(answers.shape) if seen is None else seen)
    return pd.DataFrame({"item": item, "annotator": annotator, "labels": answers[item, annotator]})


def noisy(random, truth, accuracies, classes):
    shape = (len(truth), len(accuracies))
    wrong = (truth[:, None] + random.integers(1, classes, shape)) % classes
    return np.where(random.random(shape) < accuracies, truth[:, None], wrong)


def some(random, annotators, per_item):
    """Who saw what, given each item's number of votes."""
    return random.random((ITEMS, annotators)).argsort(1) < np.reshape(per_item, (-1, 1))


def scores(chances, truth):
    """Accuracy and macro F1. Tied classes share the credit."""
    best = np.isclose(chances, chances.max(axis="columns").to_numpy()[:, None], atol=1e-6)
    said, true = best / best.sum(1, keepdims=True), truth[:, None] == chances.columns.to_numpy()
    hits, present = (said * true).sum(0), true.any(0)
    return np.array([hits.sum() / len(truth), (2 * hits / (said + true).sum(0))[present].mean()])


def gain(frame, truth):
    auto, vote = (scores(aggregate(frame, m).probabilities, truth) for m in ("auto", "vote"))
    return auto - vote


def hard_crowd(seed, classes):
    """Rare classes, items with a tempting wrong answer, spammers, a copy and uneven overlap."""
    random = np.random.default_rng(seed)
    prevalence = 1 / np.arange(1, classes + 1) ** random.uniform(0, 1 + 2 / classes)
    truth = random.choice(classes, ITEMS, p=prevalence / prevalence.sum())
    truth[:classes] = np.arange(classes)
    answers = noisy(random, truth, random.uniform(0.65, 0.95, 12), classes)
    tempted = random.random(answers.shape) < random.uniform(0, 0.5, (ITEMS, 1)) ** 2 * 2
    answers = np.where(tempted, (truth[:, None] + 1) % classes, answers)
    answers[:, : seed % 4] = random.integers(classes, size=(ITEMS, seed % 4))
    seen = some(random, 12, random.integers(1, 8, ITEMS))
    answers[:, 4], seen[:, 4] = answers[:, 5], seen[:, 5]
    seen[~seen.any(1), -1] = True
    return frame_from(answers, seen), truth


@pytest.mark.parametrize(("classes", "seeds"), [(2, 8), (5, 8), (200, 1)])
def test_never_clearly_below_majority(classes, seeds):
    gains = np.array([gain(*hard_crowd(seed, classes)) for seed in range(1, seeds + 1)])
    assert gains.min() > -0.02 and gains.mean() > 0


@pytest.mark.parametrize("classes", [2, 5])
def test_one_more_vote_changes_little(classes):
    for seed in range(3):
        frame = hard_crowd(seed, classes)[0]
        for votes in (frame, frame.drop_duplicates("item")):
            extra = pd.DataFrame({"item": [0], "annotator": [99], "labels": [1]})
            before, after = (aggregate(f).probabilities for f in (votes, pd.concat([votes, extra])))
            assert (before - after)[1:].abs().max(axis=None) < 0.1
            assert (before.idxmax(axis=1) != after.idxmax(axis=1)).mean() < 0.01


@pytest.mark.parametrize("twice", [0, 0.05, 0.2, 0.5])
def test_little_overlap_keeps_rare_classes(twice):
    random = np.random.default_rng(0)
    truth = random.choice(5, ITEMS, p=[0.7, 0.15, 0.07, 0.05, 0.03])
    answers = noisy(random, truth, random.uniform(0.7, 0.95, 40), 5)
    seen = some(random, 40, 1 + (random.random(ITEMS) < twice))
    assert gain(frame_from(answers, seen), truth).min() > -0.02


def test_more_votes_help_on_graded_items():
    random = np.random.default_rng(0)
    level = random.normal(size=ITEMS)
    answers = 1 * (level[:, None] + random.normal(0, 0.6, (ITEMS, 20)) > 1.64)
    few, many = (frame_from(answers, some(random, 20, count)) for count in (3, 20))
    truth = 1 * (level > 1.64)
    assert min(gain(few, truth).min(), gain(many, truth).min()) > -0.02
    f1 = [scores(aggregate(frame).probabilities, truth)[1] for frame in (few, many)]
    assert f1[1] > f1[0] + 0.05


def test_five_equal_votes_stand_on_a_scale_that_raters_use_differently():
    random = np.random.default_rng(0)
    level = random.normal(size=(ITEMS, 1)) + random.normal(0, 0.5, (ITEMS, 5))
    answers = np.digitize(level + np.linspace(-0.6, 0.8, 5), [-1.8, -0.9, 0, 1.5])
    same = np.ptp(answers, axis=1) == 0
    assert same.sum() > 50
    assert (aggregate(frame_from(answers)).labels[same] == answers[same, 0]).all()


def test_three_different_votes_are_a_toss_up_and_lead_the_review():
    random = np.random.default_rng(0)
    truth = np.arange(ITEMS) % 200
    frame = frame_from(noisy(random, truth, [0.7] * 12, 200), some(random, 12, 3))
    result, split = aggregate(frame), frame.groupby("item")["labels"].nunique() == 3
    assert result.probabilities[split].max(axis="columns").mean() == pytest.approx(1 / 3, abs=0.08)
    assert split[result.review.index[: split.sum()]].mean() > 0.95


@pytest.mark.parametrize(("copies", "faithful"), [(1, 1), (1, 0.9), (3, 1)])
def test_copies_count_once_and_are_flagged(copies, faithful):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=ITEMS)
    answers = noisy(random, truth, [0.8] * 3 + [0.65] * (1 + copies), 2)
    answers[:, 4:] = np.where(
        random.random((ITEMS, copies)) < faithful, answers[:, 3:4], answers[:, 4:]
    )
    result, without = aggregate(frame_from(answers)), aggregate(frame_from(answers[:, :4]))
    assert (result.labels == truth).mean() > (without.labels == truth).mean() - 0.015
    table = result.annotators
    assert table["flags"].str.startswith("copy of").tolist() == [False] * 3 + [True] * (1 + copies)
    assert table["quality"][3:].max() < table["quality"][:3].min() - 0.15


def test_experts_who_agree_are_no_copies():
    random = np.random.default_rng(0)
    answers = noisy(random, random.integers(2, size=ITEMS), [1, 1, 0.7, 0.7, 0.7], 2)
    table = aggregate(frame_from(answers)).annotators
    assert not table["flags"].any() and table["quality"][:2].min() > 0.9


def test_copies_are_found_among_ratings_and_in_a_sample_of_items(monkeypatch):
    monkeypatch.setattr("madjax.aggregation.copies._MOST_PAIRS_OF_VOTES", 5000)
    random = np.random.default_rng(0)
    ratings = random.normal(size=(ITEMS, 1)) + random.normal(size=(ITEMS, 5))
    ratings[:, 4] = 2 * ratings[:, 1] + 3
    found = find_copies(*np.indices(ratings.shape).reshape(2, -1), ratings.reshape(-1, 1), 5)
    assert found.twin.tolist() == [-1, 4, -1, -1, 1]
    assert_allclose(found.weight, [1, 0.5, 1, 1, 0.5], atol=0.02)


@pytest.mark.parametrize("classes", [2, 5])
def test_each_kind_of_bad_annotator_gets_its_flag_and_nobody_else_any(classes):
    for seed in range(3):
        random = np.random.default_rng(seed)
        truth = random.choice(classes, ITEMS, p=np.r_[3, np.ones(classes - 1)] / (classes + 2))
        answers = noisy(random, truth, [0, 1 / classes, 0, *random.uniform(0.75, 0.95, 9)], classes)
        answers[:, 0] = 0
        frame = frame_from(answers, some(random, 12, 5))
        table = aggregate(frame, "vote").annotators
        assert table["flags"].tolist() == ["constant", "random", "contrary", *[""] * 9]
        assert table["quality"][:3].max() < 0.15 < 0.3 < table["quality"][3:].min()
    assert not aggregate(frame, exclude=[0, 1, 2]).annotators["flags"].any()


def test_the_estimates_of_wrong_labels_follow_the_truth():
    wrong, estimated = [], []
    for accuracy in (0.6, 0.75, 0.95):
        random = np.random.default_rng(0)
        truth = random.integers(5, size=ITEMS)
        answers = noisy(random, truth, [accuracy] * 12, 5)
        three = aggregate(frame_from(answers[:, :3]))
        outlook, seen = three.parts[0].outlook, np.ones((ITEMS, 4), bool)
        seen[three.review.index[outlook.doubtful :], 3] = False
        four = aggregate(frame_from(answers[:, :4], seen))
        wrong.append([(result.labels != truth).sum() for result in (three, four)])
        estimated.append([outlook.wrong, outlook.wrong_after])
        assert three.review["doubt"].sum() == pytest.approx(outlook.wrong, abs=0.1)
    # The estimates allow for shared errors, of which this crowd has none.
    assert (np.less(wrong, estimated) & (estimated < 2.2 * np.array(wrong) + 25)).all()
    assert_allclose(np.diff(estimated), np.diff(wrong), rtol=0.8, atol=10)


def test_dense_raters_keep_rare_labels_and_no_lone_tick_is_believed():
    random = np.random.default_rng(0)
    level, cuts = random.normal(size=(ITEMS, 1, 3)), [0.5, 1.5, 2]
    leniency = np.array([-0.5, -0.3, 0, 0.3, 0.7])[:, None]
    ticks = level + leniency + random.normal(0, 0.6, (ITEMS, 5, 3)) > cuts
    labels = join_labels(ticks.reshape(-1, 3), "abc")
    result = aggregate(frame_from(np.reshape(np.asarray(labels), (ITEMS, 5))))
    assert result.probabilities.to_numpy()[ticks.sum(1) == 1].max() < 0.5
    given = result.parts[0].estimate.chosen.sum(0)
    assert (given >= (ticks.sum(1) >= 3).sum(0)).all() and (
        given <= (ticks.sum(1) >= 2).sum(0)
    ).all()


def test_the_first_round_equals_a_sum_over_all_that_each_look_may_see():
    problem = problem_of(simulate("single", per_item=3)[0])
    crowd, ballots = describe_crowd(problem, problem.ticks()), one_question(problem)
    known = np.random.default_rng(0).normal(size=ballots.counts.shape).astype(np.float32)
    fit = fit_states(ballots, crowd, jnp.ones(ballots.num_annotators), Stopping(1), known)
    looks, confusion = np.vstack([np.eye(3), crowd.borderline]), crowd.confusion[0]
    for item, (x, y, z) in enumerate(problem.sets.argmax(1)[problem.answer].reshape(-1, 3)):
        factors = (crowd.states[0], looks, looks, looks, *confusion.T[[x, y, z]])
        mass = np.bincount(looks.argmax(1), np.einsum("s,sa,sb,sc,a,b,c->s", *factors))
        mass *= np.exp(known[item, 0])
        assert_allclose(np.asarray(fit.posterior)[item, 0], mass / mass.sum(), rtol=1e-4)
