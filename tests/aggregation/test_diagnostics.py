import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from madjax.aggregation import aggregate
from madjax.aggregation.diagnostics import Rate, worth_of_a_vote
from tests.aggregation.simulated import frame_of, simulate


@given(st.integers(0, 1000))
def test_alpha_equals_the_krippendorff_package(seed):
    krippendorff = pytest.importorskip("krippendorff")
    frame = simulate("multi", seed)[0].sample(frac=0.6, random_state=seed)
    for name, alpha in aggregate(frame, "vote").agreement["alpha"].items():
        ticks = frame.assign(labels=frame["labels"].str.contains(name).astype(float))
        matrix = ticks.pivot(index="annotator", columns="item", values="labels")
        assert alpha == pytest.approx(krippendorff.alpha(matrix, level_of_measurement="nominal"))


def test_alpha_is_undefined_without_variation_or_overlap():
    frame = frame_of(("u", "a", "joy"), ("u", "b", ""))
    row = aggregate(frame, "vote", classes=["joy", "sad"]).agreement.loc["sad"]
    assert np.isnan(row["alpha"])
    assert list(row[["note", "raw_agreement", "prevalence"]]) == ["Undefined: no variation", 1, 0]
    assert "no item has two votes" in aggregate(frame[:1], "vote").agreement["note"]["joy"]


@pytest.mark.parametrize(("hits", "trials"), [(0, 4), (7, 9), (30, 30)])
def test_intervals_are_wilsons(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert_allclose(Rate(np.array(hits), np.array(trials)).interval(), expected, atol=1e-6)


def test_rates_and_leniency_by_hand():
    said = {"a": ["x|y", "x|y", "x", "x"], "b": ["x", "", "", ""]}
    frame = frame_of(*((i, a, labels) for a in said for i, labels in enumerate(said[a])))
    table = aggregate(frame, "vote", gold=pd.Series(["x", "x", "x|y", ""])).annotators
    assert_allclose(table["leniency"], [6, 1 / 6])
    assert_allclose(table["sensitivity[x]"], [1, 1 / 3])
    assert_allclose(table["specificity[y]"], [1 / 3, 1])
    assert_allclose(table["sensitivity"], [3 / 4, 1 / 4])


def test_worth_equals_the_fall_in_error_over_both_possible_votes():
    chance, sensitivity, specificity = 0.3, 0.7, 0.9
    joint = np.array([[chance], [1 - chance]]) * [[0.7, 0.3], [0.1, 0.9]]  # truth by vote
    after = joint[0] / joint.sum(0)
    expected = chance * (1 - chance) - joint.sum(0) @ (after * (1 - after))
    rates = (Rate(np.array([[r * 1e9]]), np.array([[1e9]])) for r in (sensitivity, specificity))
    assert worth_of_a_vote(np.array([[chance]]), *rates).item() == pytest.approx(expected)


def test_review_puts_the_disputed_item_first_and_gold_last():
    said = {"agreed": "xxx", "disputed": "xxy", "known": "xyy", "other": "yyy"}
    frame = frame_of(*((i, a, label) for i in said for a, label in enumerate(said[i])))
    review = aggregate(frame, "vote", gold=pd.Series({"known": "x"})).review
    assert (review.index[0], review.index[-1]) == ("disputed", "known")
