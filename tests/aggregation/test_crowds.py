"""`auto` on seeded, simulated crowds. Most have 1,000 items, so that they share compilations."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from madjax.aggregation import Stopping, aggregate
from madjax.aggregation.auto import model
from madjax.aggregation.auto.crowd import describe_crowd
from madjax.aggregation.auto.habits import Habits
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
    result = aggregate(ticked_frame(ticks))
    assert result.probabilities.to_numpy()[ticks.sum(1) == 1].max() < 0.5
    given = result.parts[0].estimate.chosen.sum(0)
    assert (given >= (ticks.sum(1) >= 3).sum(0)).all() and (
        given <= (ticks.sum(1) >= 2).sum(0)
    ).all()


def test_a_round_is_bayes_rule_on_the_annotators_confusions(monkeypatch):
    problem = problem_of(simulate("single", per_item=3)[0])
    crowd, ballots = describe_crowd(problem, problem.ticks()), one_question(problem)
    known = np.random.default_rng(0).normal(size=ballots.counts.shape).astype(np.float32)
    halves = jnp.full(ballots.num_annotators, 0.5)
    typical = jnp.asarray(crowd.confusion[0].T)[ballots.cell_answer, None]
    fixed = Habits(None, lambda *_: (None, typical, halves))
    monkeypatch.setattr(model, "choosing_habits", lambda *_: fixed)
    fit = model.fit_truth.__wrapped__(ballots, crowd, halves, Stopping(1), known)
    common = problem.ticks().sum(0) / 3 + 50 * crowd.shares[0]
    for item, said in enumerate(problem.sets.argmax(1)[problem.answer].reshape(-1, 3)):
        mass = common * crowd.confusion[0][:, said].prod(1) ** 0.5 * np.exp(known[item, 0])
        assert_allclose(np.asarray(fit.posterior)[item, 0], mass / mass.sum(), rtol=1e-4)


def ticked_frame(ticks, seen=None):
    """`ticks` are [items, annotators, 3]."""
    labels = np.asarray(join_labels(ticks.reshape(-1, 3), "abc"))
    return frame_from(labels.reshape(ticks.shape[:2]), seen)


def label_gain(frame, truth):
    """In macro F1, over majority vote."""
    auto, vote = (aggregate(frame, m).parts[0].estimate.chosen for m in ("auto", "vote"))
    auto, vote = (2 * (said & truth).sum(0) / (1 * said + truth).sum(0) for said in (auto, vote))
    return (auto - vote).mean()


def graded_ticks(random, noise, leniency):
    level, cuts = random.normal(size=(ITEMS, 1, 3)), [0.5, 1.2, 1.8]
    felt = level + leniency[:, None] + random.normal(0, noise, (ITEMS, len(leniency), 3))
    return felt > cuts, level[:, 0] > cuts


@pytest.mark.parametrize(("annotators", "per_item"), [(5, 5), (20, 3), (20, 5), (20, 15)])
def test_graded_labels_are_no_worse_than_the_majoritys(annotators, per_item):
    random = np.random.default_rng(0)
    for noise, spread in [(0.3, 0.2), (0.6, 0), (0.6, 0.6), (1, 0.4)]:
        ticks, truth = graded_ticks(random, noise, np.linspace(-spread, spread, annotators))
        assert label_gain(ticked_frame(ticks, some(random, annotators, per_item)), truth) > -0.02


@pytest.mark.parametrize("per_item", [2, 3, 5])
def test_overlooked_labels_are_restored(per_item):
    random = np.random.default_rng(0)
    truth = random.random((ITEMS, 3)) < [0.3, 0.2, 0.1]
    rates = np.where(truth[:, None], random.uniform(0.25, 0.65, (20, 1)), 0.01)
    frame = ticked_frame(random.random(rates.shape) < rates, some(random, 20, per_item))
    assert label_gain(frame, truth) > 0.08


def test_classes_keep_labels_where_a_majority_hardly_ever_forms():
    random = np.random.default_rng(0)
    level = random.normal(size=(ITEMS, 1, 3))
    ticks = level + random.normal(0, 1.4, (ITEMS, 10, 3)) > 3.2
    given = aggregate(ticked_frame(ticks)).parts[0].estimate.chosen
    assert (ticks.sum(1) > 5).sum() < 8 and given.sum(0).min() > 15
    assert level[:, 0][given].mean() > level[:, 0][ticks.any(1)].mean() + 0.2


def test_gold_can_show_that_graded_raters_are_strict():
    random = np.random.default_rng(0)
    ticks, truth = graded_ticks(random, 0.6, np.full(20, -0.6))
    frame = ticked_frame(ticks, some(random, 20, 5))
    gold = pd.Series(np.asarray(join_labels(truth[:300], "abc")))
    without, given = (aggregate(frame, gold=known).parts[0].estimate for known in (None, gold))
    assert (given.chosen != truth)[300:].sum() < 0.8 * (without.chosen != truth)[300:].sum()


def test_many_good_annotators_who_agree_are_all_but_certain():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=ITEMS)
    answers = noisy(random, truth, random.uniform(0.8, 0.95, 9), 2)
    result = aggregate(frame_from(answers))
    sure = result.probabilities.max(axis="columns") > 0.99
    assert sure[np.ptp(answers, axis=1) == 0].all() and (result.labels == truth)[sure].all()
