import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from madjax.aggregation import aggregate
from madjax.aggregation.alpha import agreement
from madjax.aggregation.diagnostics import Rate, Record
from madjax.aggregation.doubt import measure_doubt
from madjax.answers.votes import Votes
from tests.aggregation.simulated import frame_of, simulate


@given(st.integers(0, 1000))
def test_alpha_equals_the_krippendorff_package(seed):
    krippendorff = pytest.importorskip("krippendorff")
    frame = simulate("multi", seed)[0].sample(frac=0.6, random_state=seed)
    for name, alpha in aggregate(frame, "vote").agreement["alpha"][:-1].items():
        ticks = frame.assign(labels=frame["labels"].str.contains(name).astype(float))
        matrix = ticks.pivot(index="annotator", columns="item", values="labels")
        assert alpha == pytest.approx(krippendorff.alpha(matrix, level_of_measurement="nominal"))


def test_the_whole_question_has_krippendorffs_published_alpha():
    """The example with gaps in his "Computing Krippendorff's Alpha-Reliability". 3 is "none"."""
    coders = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}
    rows = [(i, who, said[i]) for who, said in coders.items() for i in range(12) if said[i] != "."]
    for frame in (frame_of(*rows), frame_of(*rows).replace({"labels": {"3": ""}})):
        whole = aggregate(frame, "vote").agreement.loc["labels"]
        assert whole["alpha"] == pytest.approx(0.743, abs=5e-4)
        assert whole["raw_agreement"] == pytest.approx(0.8)


@pytest.mark.parametrize("exclusive", [True, False])
def test_intervals_for_alpha_hold_the_true_value_19_times_in_20(exclusive):
    random, item = np.random.default_rng(0), np.arange(150).repeat(3)

    def holds():
        size = len(item) + 150
        drawn = np.eye(3, dtype=bool)[random.choice(3, size, p=[0.6, 0.3, 0.1])]
        drawn = drawn if exclusive else random.random((size, 3)) < [0.5, 0.3, 0.1]
        chosen = np.where(random.random((len(item), 1)) < 0.7, drawn[item], drawn[150:])
        found = agreement(Votes(item, item, chosen), 150, exclusive)
        return found.alpha_low[-1] < 0.7**2 < found.alpha_high[-1]

    assert np.mean([holds() for _ in range(300)]) == pytest.approx(0.95, abs=0.03)


def test_votes_that_nothing_can_check_give_no_rates_and_no_estimate():
    result = aggregate(frame_of(*((i, i % 2, "xyz"[i % 3]) for i in range(40))))
    assert result.annotators[["quality", "sensitivity"]].isna().all(axis=None)
    assert not result.annotators["flags"].any() and "wrong" not in str(result)


def test_items_that_are_all_alike_say_nothing_of_quality():
    rows = [(i, who, "x") for i in range(20) for who in "ab"]
    rows += [(20 + i, who, "xyz"[i % 3]) for i in range(20) for who in "cd"]
    table = aggregate(frame_of(*rows)).annotators
    assert table["quality"].isna().tolist() == [True, True, False, False]
    assert not table["flags"].any()


def test_alpha_is_undefined_without_variation_or_overlap():
    frame = frame_of(("u", "a", "joy"), ("u", "b", ""))
    row = aggregate(frame, "vote", classes=["joy", "sad"]).agreement.loc["sad"]
    assert np.isnan(row["alpha"])
    assert list(row[["note", "raw_agreement", "prevalence"]]) == ["Undefined: no variation", 1, 0]
    assert "no item has two votes" in aggregate(frame[:1], "vote").agreement["note"]["joy"]


@pytest.mark.parametrize(("hits", "trials"), [(0, 4), (7, 9), (30, 30)])
def test_intervals_are_wilsons(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert_allclose(Rate(*np.array([hits, trials, 0])).interval(), expected, atol=1e-6)


def test_rates_and_leniency_by_hand():
    said = {"a": ["x|y", "x|y", "x", "x"], "b": ["x", "", "", ""]}
    frame = frame_of(*((i, a, labels) for a in said for i, labels in enumerate(said[a])))
    table = aggregate(frame, "vote", gold=pd.Series(["x", "x", "x|y", ""])).annotators
    assert_allclose(table["leniency"], [6, 1 / 6])
    assert_allclose(table["sensitivity[x]"], [1, 1 / 3])
    assert_allclose(table["specificity[y]"], [1 / 3, 1])
    assert_allclose(table["sensitivity"], [3 / 4, 1 / 4])
    assert_allclose(table["quality"], [0, 1 / 6])  # The mean of each class's two rates, less 1.


@pytest.mark.parametrize("exclusive", [True, False])
@pytest.mark.parametrize("chance", [0.3, 0.6, 0.99])
def test_the_gains_of_a_vote_equal_sums_over_both_possible_votes(exclusive, chance, monkeypatch):
    monkeypatch.setattr("madjax.aggregation.doubt._TEMPER", 1)
    joint = np.array([[chance], [1 - chance]]) * [[0.7, 0.3], [0.1, 0.9]]  # truth by vote
    after, wrong = joint[0] / joint.sum(0), min(chance, 1 - chance)
    columns = slice(1 + exclusive)
    hit, pass_over = (np.array([rates])[:, columns] for rates in ([0.7, 0.9], [0.9, 0.7]))
    rates = (Rate(1e9 * rate, 1e9 + 0 * rate, 0 * rate) for rate in (hit, pass_over))
    chances = np.array([[chance, 1 - chance]])[:, columns]
    found = measure_doubt(chances, chances > 0.5, Record(*rates, *[None] * 4), exclusive)
    fall = chance * (1 - chance) - joint.sum(0) @ (after * (1 - after))
    assert found.worth.item() == pytest.approx(fall * (1 + exclusive))
    assert found.wrong.item() == pytest.approx(wrong)
    assert found.mended.item() == pytest.approx(wrong - joint.min(0).sum(), abs=1e-8)


def test_review_puts_the_disputed_item_first_and_gold_last():
    said = {"agreed": "xxx", "disputed": "xxy", "known": "xyy", "other": "yyy"}
    frame = frame_of(*((i, a, label) for i in said for a, label in enumerate(said[i])))
    review = aggregate(frame, "vote", gold=pd.Series({"known": "x"})).review
    assert (review.index[0], review.index[-1]) == ("disputed", "known")
