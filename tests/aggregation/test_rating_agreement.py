"""Agreement on ratings, against published examples, pingouin and least squares by brute force."""

import numpy as np
import pandas as pd
import pytest

from madjax.aggregation import aggregate
from madjax.aggregation.ratings.agreement import intraclass
from madjax.aggregation.ratings.panel import gather_panel

# Shrout and Fleiss (1979), table 2: six targets by four judges.
SHROUT = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
# Krippendorff (2011), "Computing Krippendorff's alpha-reliability": four observers by twelve units.
KRIPPENDORFF = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
ICCS = ["icc1", "icc2", "icc3", "icc1k", "icc2k", "icc3k"]


def agreement(table):
    """Of an array of items by raters, with NaN for a gap."""
    item, rater = np.nonzero(~np.isnan(table := np.asarray(table, float)))
    frame = pd.DataFrame({"item": item, "annotator": rater, "labels": table[item, rater]})
    return aggregate(frame, "mean", kind="rating").agreement.iloc[0]


def crossed(random, items, raters, kept=1.0):
    """The variances of items, raters and noise are 1, 0.25 and 0.64."""
    table = random.normal(size=(items, 1)) + random.normal(0, 0.5, raters)
    table += random.normal(0, 0.8, table.shape)
    return np.where(random.random(table.shape) < kept, table.round(2), np.nan)


def test_krippendorffs_example():
    rows = [[np.nan if cell == "." else int(cell) for cell in row] for row in KRIPPENDORFF]
    found = agreement(np.transpose(rows))
    assert [found["alpha_ordinal"], found["alpha_interval"]] == pytest.approx([0.815, 0.849], 1e-3)


def test_shrout_and_fleisss_example():
    found = agreement(SHROUT)
    assert found[ICCS].astype(float).round(2).tolist() == [0.17, 0.29, 0.71, 0.44, 0.62, 0.91]
    assert [found["raters_needed"], found["raters_needed_consistency"]] == [10, 2]


def test_the_summary_gives_shrout_and_fleisss_absolute_agreement():
    votes = pd.DataFrame(SHROUT).stack().rename_axis(["item", "annotator"]).rename("labels")
    told = str(aggregate(votes.reset_index(), kind="rating"))
    assert "0.29 for one rater and 0.62 for the mean of 4." in told


def test_intervals_equal_pingouins():
    """Its intraclass_corr, version 0.7.0, on Shrout and Fleiss's table."""
    theirs = [[-0.13, 0.72], [0.02, 0.76], [0.34, 0.95], [-0.88, 0.91], [0.07, 0.93], [0.68, 0.99]]
    found = agreement(SHROUT)
    ours = [[found[f"{name}_low"], found[f"{name}_high"]] for name in ICCS]
    np.testing.assert_allclose(ours, theirs, atol=0.005)


def test_gaps_against_least_squares():
    table = crossed(np.random.default_rng(0), 30, 8, kept=0.7)
    table[:15, :4] = table[15:, 4:] = np.nan  # two groups that share no item
    item, rater = np.nonzero(~np.isnan(table))
    value, items, raters = table[item, rater], np.eye(30)[item], np.eye(8)[rater]

    def beyond(*effects):
        design = np.hstack(effects)
        return np.eye(len(value)) - design @ np.linalg.pinv(design, rtol=1e-10)

    full = beyond(items, raters)
    noise = value @ full @ value / np.trace(full)

    def variance(own, other):
        gain = beyond(other) - full
        return (value @ gain @ value - noise * np.trace(gain)) / np.trace(own.T @ gain @ own)

    of_items, of_raters = variance(items, raters), variance(raters, items)
    found = agreement(table)
    assert found["icc2"] == pytest.approx(of_items / (of_items + of_raters + noise), 1e-5)
    assert found["icc3"] == pytest.approx(of_items / (of_items + noise), 1e-5)


def test_intervals_with_gaps_hold_the_truth():
    random = np.random.default_rng(1)
    tables = [crossed(random, 60, 12, kept=0.3) for _ in range(200)]
    found = [intraclass(gather_panel(*np.nonzero(t == t), t[t == t])) for t in tables]
    for name, truth in (("icc2", 1 / 1.89), ("icc3", 1 / 1.64)):
        assert 0.9 < np.mean([own[name].low < truth < own[name].high for own in found]) < 0.99


@pytest.mark.parametrize(
    ("table", "note"),
    [([[1, np.nan], [np.nan, 2]], "no item has two votes"), ([[3, 3], [3, 3]], "no variation")],
)
def test_undefined_agreement_says_why(table, note):
    found = agreement(table)
    assert note in found["note"] and found[["alpha", *ICCS, "raters_needed"]].isna().all()
