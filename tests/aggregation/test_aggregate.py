import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from madjax.aggregation import METHODS, aggregate, training_targets
from madjax.answers.votes import Votes, code_votes
from madjax.errors import InputError
from tests.aggregation.simulated import frame_of, simulate

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize("kind", ["single", "multi"])
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), names=st.permutations("abcdefgh"))
def test_row_order_and_annotator_names_change_nothing(method, kind, seed, names):
    frame = simulate(kind, seed)[0]
    other = frame.assign(annotator=np.array(names)[frame["annotator"]]).sample(
        frac=1, random_state=seed
    )
    first, second = aggregate(frame, method), aggregate(other, method)
    assert first.probabilities.stack().between(0, 1 + 1e-6).all()
    assert_frame_equal(first.probabilities, second.probabilities, check_exact=True)
    assert_frame_equal(first.shares, second.shares, check_exact=True)
    numbers = [result.annotators.drop(columns="flags") for result in (first, second)]
    assert_allclose(numbers[0], numbers[1].loc[names], atol=1e-9)
    assert first.kind == f"{kind}-label"


@pytest.mark.parametrize("method", ["auto", "vote", "ds", "dds"])
def test_two_opposed_votes_are_a_marked_tie(method):
    frame = frame_of(("u", "a", "joy"), ("u", "b", "sad"))
    for rows in (frame, frame[::-1]):
        result = aggregate(rows, method)
        assert_allclose(result.probabilities, 0.5, atol=1e-6)
        assert_allclose(result.shares, 0.5, atol=1e-3)
        assert (result.labels["u"], result.review["status"]["u"]) == ("joy", "tie")


def test_an_empty_vote_counts_and_an_absent_one_does_not():
    frame = frame_of(("u", "a", "joy|sad"), ("u", "b", ""), ("v", "c", "joy"))
    result = aggregate(frame, "vote")
    assert result.shares.loc["u", "joy"] == 0.5
    assert result.labels.to_dict() == {"u": "", "v": "joy"}
    assert result.review["status"].to_dict() == {"u": "tie", "v": ""}


@every_method
@pytest.mark.parametrize("classes", [None, ["joy"]])
def test_only_empty_votes_give_every_item_no_labels(method, classes):
    result = aggregate(frame_of(("u", "a", ""), ("v", "a", None)), method, classes=classes)
    assert result.labels.to_dict() == {"u": "", "v": ""}
    assert (result.probabilities == 0).all(axis=None)


def test_a_few_empty_votes_leave_the_classes_exclusive():
    frame = simulate("single")[0]
    frame.loc[frame["item"] == 0, "labels"] = ""
    result = aggregate(frame, "vote")
    assert result.kind == "single-label"
    assert result.labels[0] == "" and result.labels[1:].isin(result.questions[0].classes).all()


def test_unused_items_annotators_and_classes_change_nothing():
    frame = simulate("single")[0]
    spare = frame.astype(
        {"item": pd.CategoricalDtype(range(-1, 60)), "annotator": pd.CategoricalDtype(range(-1, 8))}
    )
    plain, result = aggregate(frame), aggregate(spare, classes=["c00", "never", "c01", "c02"])
    for table in ("probabilities", "shares"):
        assert_frame_equal(
            getattr(result, table).drop(-1).drop(columns="never"), getattr(plain, table)
        )
        assert getattr(result, table).loc[-1].isna().all()
    assert result.annotators["votes"][-1] == 0
    assert -1 not in result.labels
    assert result.review["status"].iloc[0] == result.review["status"][-1] == "unlabelled"


def test_repeats_of_one_answer_do_not_outvote_others():
    result = aggregate(frame_of(*[("u", "a", "joy")] * 3, ("u", "b", "sad"), ("u", "c", "sad")))
    assert result.labels["u"] == "sad"
    assert "2 repeats" in str(result)


def test_voting_with_a_threshold():
    frame = frame_of(("u", "a", "x|y|z"), ("u", "b", "x|y"), ("u", "c", "x"), ("u", "d", ""))
    found = [aggregate(frame, "vote", min_votes=n).labels["u"] for n in (None, 1, 2, 4)]
    assert found == ["x", "x|y|z", "x|y", ""]
    assert aggregate(frame, "any").labels["u"] == "x|y|z"


@every_method
@pytest.mark.parametrize("kind", ["single", "multi"])
def test_gold_is_pinned_and_teaches_the_models_who_is_wrong(method, kind):
    frame, truth = simulate(kind)
    # Six of the eight annotators swap two classes, so that the majority is wrong.
    swapped = frame["labels"].str.translate(str.maketrans("12", "21"))
    frame["labels"] = swapped.where(frame["annotator"] < 6, frame["labels"])
    gold = pd.Series([[f"c0{k}" for k in row.nonzero()[0]] for row in truth[:40]])
    without, result = aggregate(frame, method), aggregate(frame, method, gold=gold)
    assert (result.probabilities[:40] == truth[:40]).all(axis=None)
    errors = [np.abs(r.probabilities - truth)[40:].to_numpy().sum() for r in (result, without)]
    assert errors[0] == errors[1] if method in ("vote", "any") else errors[0] < errors[1]


def test_gold_overrules_a_unanimous_vote_and_lowers_specificity():
    frame = frame_of(*((i, a, said) for i, said in (("u", "joy"), ("v", "")) for a in "abc"))
    before, after = aggregate(frame), aggregate(frame, gold=pd.Series({"u": ""}))
    assert (before.labels["u"], after.labels["u"]) == ("joy", "")
    assert (
        after.annotators["specificity[joy]"] < before.annotators["specificity[joy]"] - 0.3
    ).all()


def test_crowd_kits_columns_keep_their_types():
    frame = pd.DataFrame({"task": [10, 10, 2], "worker": [1, 2, 1], "label": [7, 7, 10]})
    assert aggregate(frame, "vote").labels.to_dict() == {2: 10, 10: 7}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "best"}, "unknown method 'best'; choose 'auto'"), ({"min_votes": 2}, "'vote'")],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        aggregate(frame_of(("u", "a", "x")), **options)


def test_missing_columns_are_named():
    with pytest.raises(InputError, match=r"'annotator' among 'item', 'rater'"):
        aggregate(pd.DataFrame({"item": [1], "rater": [1], "labels": [1]}))


@pytest.mark.parametrize("method", ["any", "auto", "dds"])
def test_training_targets_come_from_the_given_votes_alone(method):
    frame = simulate("multi", items=70)[0]
    votes = code_votes(frame, "test").votes
    targets = training_targets(Votes(*(part[votes.item >= 10] for part in votes)), 70, method)
    assert targets.dtype == np.float32 and not targets[:10].any()
    assert (
        targets[10:] == aggregate(frame[frame["item"] >= 10], method).parts[0].estimate.chosen
    ).all()


def test_ebcc_refuses_many_classes_at_once():
    with pytest.raises(InputError, match="at most 30 classes, and these votes have 31"):
        aggregate(frame_of(*((item, "a", f"c{item}") for item in range(31))), "ebcc")
