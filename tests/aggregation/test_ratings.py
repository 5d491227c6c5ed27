"""Aggregating ratings. The data is simulated, and small enough to share one compilation."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from madjax.aggregation import aggregate
from madjax.aggregation.ratings import lines, rating_targets
from madjax.errors import InputError


def simulate(items=600, raters=12, each=5, seed=0, stepped=True, noise=0.7):
    """Ratings about 4, each item's truth, and each rater's bias, spread and noise."""
    random = np.random.default_rng(seed)
    truth = random.normal(4, 1, items)
    own = {
        "bias": random.normal(0, 0.4, raters),
        "spread": random.normal(1, 0.15, raters),
        "noise": noise * np.exp(random.normal(0, 0.4, raters)),
    }
    item = np.repeat(np.arange(items), each)
    rater = random.random((items, raters)).argsort(1)[:, :each].ravel()
    bias, spread, scatter = (values[rater] for values in own.values())
    value = 4 + bias + spread * (truth[item] - 4) + scatter * random.normal(size=len(item))
    value = value.round().clip(1, 7) if stepped else value
    return pd.DataFrame({"item": item, "annotator": rater, "labels": value}), truth, own


def rate(frame, method="auto", **options):
    return aggregate(frame, method, kind="rating", **options)


def error(result, truth):
    return np.sqrt(np.mean((result.ratings["labels"] - truth) ** 2))


def coverage(table, name, truth):
    return ((table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"])).mean()


@pytest.mark.parametrize(
    ("raters", "each", "stepped"), [(5, 5, True), (30, 4, True), (200, 3, False), (20, 2, False)]
)
def test_auto_beats_the_mean_and_its_intervals_hold_the_truth(raters, each, stepped):
    frame, truth, _ = simulate(raters=raters, each=each, stepped=stepped)
    result = rate(frame)
    assert result.converged and error(result, truth) < 0.98 * error(rate(frame, "mean"), truth)
    assert 0.92 <= coverage(result.ratings, "labels", truth) <= 0.99
    assert (result.annotators["flags"] == "").all()


def test_raters_intervals_hold_their_lines():
    frame, _, own = simulate(items=800, raters=100, stepped=False)
    found = rate(frame).annotators
    own["bias"] -= own["bias"].mean()
    for name, truth in own.items():
        assert coverage(found, name, truth) >= 0.88
        assert np.corrcoef(found[name], truth)[0, 1] > 0.6


def test_a_line_and_its_type_against_the_closed_forms():
    x, y = np.array([-1.0, 0.2, 0.5, 1.4]), np.array([0.3, 0.1, 1.1, 0.6])
    d = y - x
    sums = lines.Sums(*np.array([[4, 0, x.sum(), x @ x, d.sum(), x @ d, d @ d]]).T)
    found = jax.device_get(jax.jit(lambda: lines.fit_lines(sums, lines.first_crowd(0.3)))())

    def student(spread, noise, freedom, of_bias, of_spread):
        shape = noise * np.eye(4) + of_bias + of_spread * np.outer(x, x)
        return stats.multivariate_t(spread * x, shape, freedom).pdf(y)

    odds = 0.86 * student(1, 0.3, 6, 0.09, 0.04) / (0.09 * student(0, 1, 4, 1, 0.15**2))
    chance = found.chance[:, 0]
    assert chance[lines.CAREFUL] / chance[lines.CARELESS] == pytest.approx(odds, 1e-3)
    design = np.column_stack([np.ones(4), x])
    bias, tilt = np.linalg.solve(design.T @ design + np.diag([0.3 / 0.09, 0.3 / 0.04]), d @ design)
    assert [found.bias[0, 0], found.spread[0, 0]] == pytest.approx([bias, 1 + tilt], 1e-4)


def test_careless_raters_are_flagged_and_a_narrow_one_is_not():
    frame, truth, _ = simulate()
    who, value = frame["annotator"], frame["labels"]
    spoilt = [7, np.random.default_rng(1).integers(1, 8, len(frame)), 8 - value, 4 + (value > 4)]
    result = rate(frame.assign(labels=np.select([who == n for n in range(4)], spoilt, value)))
    found = result.annotators
    assert found["flags"].tolist() == ["constant", "random", "contrary", *[""] * 9]
    assert found["quality"].iloc[:3].max() < 0.15 < 0.4 < found["quality"].iloc[3:].min()
    assert error(result, truth) < 1.1 * error(rate(frame[who > 1]), truth) + 0.03


def test_five_equal_ratings_stand():
    frame, _, _ = simulate(items=800, raters=5, noise=1.2)
    frame.loc[frame["item"] < 7, "labels"] = frame["item"] + 1
    assert rate(frame).ratings["labels"].iloc[:7].tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_lone_ratings_stand_and_one_more_changes_next_to_nothing():
    frame, _, _ = simulate(each=1)
    assert rate(frame).ratings["labels"].tolist() == frame["labels"].tolist()
    assert rate(frame).annotators["quality"].isna().all()
    more = pd.concat([frame, pd.DataFrame({"item": [0], "annotator": [99], "labels": [1.0]})])
    assert (rate(more).ratings["labels"] - frame["labels"]).abs().iloc[1:].max() < 0.02


@pytest.mark.parametrize("linked", [0, 3])
def test_groups_with_different_items_keep_their_difference(linked):
    frame, _, _ = simulate(raters=4, each=4, stepped=False)
    second = frame["item"] >= 300
    link = frame[frame["item"] < linked].add([0, 4, 0])
    frame = pd.concat([frame[~second], link, frame[second].add([0, 4, 2])])
    result = rate(frame)
    gap = result.ratings["labels"].iloc[300:].mean() - result.ratings["labels"].iloc[:300].mean()
    assert gap == pytest.approx(2, abs=0.25)
    assert ("2 groups that share no item" in str(result)) == (not linked)


def test_units_names_and_order_change_nothing():
    frame, _, _ = simulate()
    other = frame.assign(labels=1000 - 20 * frame["labels"], annotator=-frame["annotator"])
    ours, theirs = rate(frame), rate(other.sample(frac=1, random_state=0))
    np.testing.assert_allclose(
        1000 - 20 * ours.ratings.to_numpy()[:, [0, 2, 1]], theirs.ratings, atol=0.02
    )


def test_gold_is_kept_and_shows_what_the_whole_crowd_gets_wrong():
    frame, seen, _ = simulate(stepped=False)
    truth = 0.8 * seen + 1.5 + np.random.default_rng(1).normal(0, 0.6, len(seen))
    result = rate(frame, gold=pd.Series(truth[:40]))
    np.testing.assert_allclose(result.ratings.iloc[:40].T, [truth[:40]] * 3, 1e-6)
    assert (result.review["status"].iloc[-40:] == "gold").all()
    assert error(result, truth) < 0.7 * error(rate(frame), truth)
    assert 0.9 < coverage(result.ratings.iloc[40:], "labels", truth[40:]) < 0.99
    assert result.annotators["bias"].mean() == pytest.approx(-0.85, abs=0.3)


def test_shares_foretell_other_raters_better_than_the_votes_do():
    frame, _, _ = simulate(raters=30, each=9)
    given = frame.groupby("item").cumcount() < 3
    held_out = pd.crosstab(frame["item"][~given], frame["labels"][~given], normalize="index")
    ours, plain = (rate(frame[given], method).shares for method in ("auto", "mean"))
    assert list(ours) == list("1234567") and np.allclose(ours.sum(axis=1), 1)
    brier = [((shares.to_numpy() - held_out.to_numpy()) ** 2).sum() for shares in (ours, plain)]
    assert brier[0] < 0.5 * brier[1]
    assert rate(simulate(stepped=False)[0]).shares is None


def test_mean_and_median_by_hand():
    words = ["no", "maybe", "yes", "very"]
    frame = pd.DataFrame({"item": list("uuuvv"), "annotator": list("abcab")})
    frame["labels"] = ["no", "no", "yes", "maybe", "yes"]
    mean, median = (rate(frame, method, classes=words) for method in ("mean", "median"))
    assert mean.ratings["labels"].tolist() == pytest.approx([5 / 3, 2.5])
    assert median.ratings["labels"].tolist() == [1, 2.5]
    assert mean.shares.loc["v"].to_dict() == {"no": 0, "maybe": 0.5, "yes": 0.5, "very": 0}
    assert mean.review.index.tolist() == ["v", "u"]
    with pytest.raises(InputError, match="'ds' is for classes"):
        rate(frame, "ds", classes=words)


def test_training_trusts_an_item_with_more_or_better_raters():
    frame, _, own = simulate(stepped=False)
    best, worst = np.argsort(own["noise"] / own["spread"])[[0, -1]]
    extra = pd.DataFrame({"item": [600, 601], "annotator": [best, worst], "labels": 4.0})
    votes = rate(pd.concat([frame, extra]), "mean").parts[0].table.votes
    value, variance = rating_targets(votes, 603, "auto")
    assert np.median(variance[:600]) < variance[600] < variance[601] and np.isnan(value[602])


def test_several_scales_name_their_steps():
    frame, _, _ = simulate(items=20)
    result = rate(frame.assign(ease=frame["labels"] % 2), labels="labels,ease")
    assert list(result.shares)[-2:] == ["ease:0", "ease:1"]
    assert list(result.ratings)[3:] == ["ease", "ease_low", "ease_high"]


@pytest.mark.parametrize(("name", "most"), [("movie_reviews", 0.53), ("emotion", 17.83)])
def test_public_ratings_against_gold(real_data, name, most):
    folder = real_data / "ratings" / name
    gold = pd.read_csv(folder / "gold.csv", index_col="item")["labels"]
    assert error(rate(pd.read_csv(folder / "annotations.csv")), gold) < most


@pytest.mark.parametrize(("stepped", "stray"), [(True, 55), (True, -99), (False, 999)])
def test_a_slip_or_a_code_for_no_answer_is_named(stepped, stray):
    frame, _, _ = simulate(items=20, stepped=stepped)
    frame.loc[7, "labels"] = stray
    with pytest.raises(InputError, match=rf"row 7: the rating '{stray}.* is far from the rest"):
        rate(frame, "mean")


def test_a_long_tail_is_no_slip():
    frame, _, _ = simulate(items=100, stepped=False)
    for skewed in np.exp(frame["labels"]).round(), np.exp(2 * frame["labels"]):
        assert rate(frame.assign(labels=skewed), "mean").ratings.notna().all(axis=None)


@pytest.mark.parametrize("copied", [1, 0.9])
def test_a_copied_rater_is_flagged_and_counts_once(copied):
    frame, truth, _ = simulate(raters=4, each=4)
    random, source = np.random.default_rng(1), frame["annotator"] == 0
    frame.loc[source, "labels"] = (truth + random.normal(0, 1.3, 600)).round().clip(1, 7)
    own = np.where(random.random(600) < copied, frame["labels"][source], truth.round())
    result = rate(pd.concat([frame, frame[source].assign(annotator=4, labels=own)]))
    assert result.annotators["flags"].tolist() == ["copy of 4", "", "", "", "copy of 0"]
    assert error(result, truth) < 1.03 * error(rate(frame), truth)


@pytest.mark.parametrize(("good", "flag"), [(2, "random"), (1, "constant")])
def test_a_small_panel_outlives_one_useless_rater(good, flag):
    frame, truth, _ = simulate(raters=good + 1, each=good + 1, noise=0.5)
    useless = frame["annotator"] == good
    frame.loc[useless, "labels"] = np.random.default_rng(1).integers(1, 8, 600) if good > 1 else 4
    result = rate(frame)
    assert result.annotators["flags"].tolist() == [""] * good + [flag]
    assert error(result, truth) < 1.05 * error(rate(frame[~useless], "mean"), truth)
